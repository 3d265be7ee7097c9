"""The machine code that calls a trace's recorder, and where it has the program's registers.

It saves every register, since an optimised caller may rely on any that its callee leaves alone.
"""

import struct
from typing import NamedTuple

# From the lowest address up, as recorder.c reads them. The flags follow.
SAVED = (
    *("rdi", "rsi", "rdx", "rcx", "r8", "r9", "rbx", "rax", "rbp"),
    *(f"r{number}" for number in range(10, 16)),
)
FRAME_SIZE = 8 * len(SAVED) + 8
# While the recorder runs, the word below the saved registers is this, xor their address.
MARK = 0x6F7669766E69_9D3B
# The words of the control block. `BUSY` counts the threads that may be in the recorder.
IS_ENABLED, BUSY, ON_ENTRY, ON_RETURN = range(4)

_NUMBERS = (
    *("rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi"),
    *(f"r{number}" for number in range(8, 16)),
)
_VECTORS = 16
VECTORS_SIZE = 16 * _VECTORS


class State(NamedTuple):
    """The stack before one instruction.

    `pushed` is how many bytes the code has on it, or None while rbx points at the saved registers.
    Unless they `are_saved`, the registers themselves still have the program's values.
    """

    pushed: int | None
    are_saved: bool


class RecorderCall:
    """Code at `start` that calls the `handler` of the control block, if that is enabled.

    It ends at the address on top of the stack, which it removes with `arguments` more bytes.
    """

    def __init__(self, start: int, control: int, handler: int, arguments: int) -> None:
        self.arguments = arguments
        self.code = bytearray()
        self.states: dict[int, State] = {}
        self._start, self._control = start, control
        self._add(State(0, False), "9c")  # pushfq
        self._on_word(State(8, False), "f0 48 ff 05", BUSY)  # lock inc
        self._on_word(State(8, False), "48 83 3d", IS_ENABLED, b"\0")  # cmp with 0
        self._add(State(8, False), "0f 84", bytes(4))  # je past the call
        jump = len(self.code)
        for count, name in enumerate(reversed(SAVED), 1):
            self._add(State(8 * count, False), "", _with_register(0x50, name))  # push
        self._add(State(FRAME_SIZE, True), "48 89 e3")  # mov rbx, rsp
        self._call(handler)
        for count, name in enumerate(SAVED):
            self._add(State(FRAME_SIZE - 8 * count, True), "", _with_register(0x58, name))  # pop
        self.code[jump - 4 : jump] = struct.pack("<i", len(self.code) - jump)
        self._on_word(State(8, False), "f0 48 ff 0d", BUSY)  # lock dec
        self._add(State(8, False), "9d")  # popfq
        if arguments:
            self._add(State(0, False), "c2", struct.pack("<H", arguments))  # ret
        else:
            # No call led here, so a `ret` would have the processor mispredict every outer one.
            self._add(State(0, False), "48 8d 64 24 08")  # lea rsp, [rsp + 8]
            self._add(State(-8, False), "ff 64 24 f8")  # jmp [rsp - 8]

    def _call(self, handler: int) -> None:
        """`handler(saved registers, vector registers)`"""
        framed = State(None, True)
        self._add(framed, "48 b8", struct.pack("<Q", MARK))  # mov rax, MARK
        # xor rax, rbx; push rax; and rsp, -16; sub rsp, 256
        for each in ("48 31 d8", "50", "48 83 e4 f0", "48 81 ec 00 01 00 00"):
            self._add(framed, each)
        for number in range(_VECTORS):
            self._add(framed, "", _move_vector(0x11, number))
        self._add(framed, "48 89 df")  # mov rdi, rbx
        self._add(framed, "48 89 e6")  # mov rsi, rsp
        self._on_word(framed, "ff 15", handler)  # call
        for number in range(_VECTORS):
            self._add(framed, "", _move_vector(0x10, number))
        self._add(framed, "48 c7 43 f8", bytes(4))  # mov qword [rbx - 8], 0
        self._add(framed, "48 89 dc")  # mov rsp, rbx

    def _add(self, state: State, opcode: str, operands: bytes = b"") -> None:
        self.states[self._start + len(self.code)] = state
        self.code += bytes.fromhex(opcode) + operands

    def _on_word(self, state: State, opcode: str, word: int, operand: bytes = b"") -> None:
        end = self._start + len(self.code) + len(bytes.fromhex(opcode)) + 4 + len(operand)
        self._add(state, opcode, struct.pack("<i", self._control + 8 * word - end) + operand)


def _with_register(opcode: int, name: str) -> bytes:
    is_extended, number = divmod(_NUMBERS.index(name), 8)
    return (b"\x41" if is_extended else b"") + bytes([opcode + number])


def _move_vector(opcode: int, number: int) -> bytes:
    """`movups` between an xmm register and `[rsp + 16 * number]`."""
    operands = struct.pack("<4Bi", 0x0F, opcode, 0x84 + 8 * (number % 8), 0x24, 16 * number)
    return (b"\x44" if number >= 8 else b"") + operands
