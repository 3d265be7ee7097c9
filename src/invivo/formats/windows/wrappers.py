"""Machine code that a traced function's calls are sent through.

A wrapper is an ordinary caller of the function, with a frame pointer and unwind information. So
exceptions pass through it, which they would not through a return address that was replaced.
"""

import struct
from typing import NamedTuple

from invivo.formats.windows.registers import Registers

# A no-op after the call, by which an unwinder knows the frame.
MARK = b"\x0f\x1f\x80invo"
# `push rbp` and `mov rbp, rsp`, as UNWIND_INFO.
UNWIND_INFO = bytes.fromhex("0104020504030150")
# All that a function may change. An optimiser that sees both sides can rely on any of them.
SAVED = {4: ("rax", "rcx", "rdx"), 8: ("rax", "rcx", "rdx", "r8", "r9", "r10", "r11")}

_NUMBERS = 0, 1, 2, 8, 9, 10, 11
_WORDS, _VECTORS = 8, 6
_FLOAT_RESULT = 3


class Wrapper(NamedTuple):
    """A wrapper's code, with `holes` for named addresses. The displaced instructions follow."""

    code: bytes
    holes: list[tuple[int, str]]


def saved_size(size: int) -> int:
    return _WORDS * size + 16 * _VECTORS


def saving_ends(size: int) -> int:
    """The offset in every wrapper by which it has saved the registers, and changed none."""
    # It goes on with `lea` and the `mov` whose operand is the first hole.
    return wrapper(size, 0, False).holes[0][0] - (9 if size == 8 else 7)


def frame_size(code: bytes, size: int) -> int:
    """The operand of the wrapper's `sub`."""
    return int.from_bytes(code[7 if size == 8 else 5 :][:4], "little")


def saved_registers(data: bytes, size: int) -> Registers:
    """Decode the registers that a wrapper saved. `double` is the result of an x86 function."""
    places = {name: (n * size, size) for n, name in enumerate(SAVED[size])}
    places |= {f"xmm{n}": (_WORDS * size + 16 * n, 16) for n in range(_VECTORS)}
    places |= {"double": (_FLOAT_RESULT * size, 8)}
    return {x: int.from_bytes(data[at : at + width], "little") for x, (at, width) in places.items()}


def wrapper(size: int, stack_words: int, returns_a_float: bool) -> Wrapper:
    code, holes = bytearray(), []
    wide = b"\x48" if size == 8 else b""
    home = 32 if size == 8 else 0
    block = -saved_size(size)
    # The stack stays aligned as it was.
    frame = -block + home + size * max(stack_words, 2)
    frame += -(frame + 2 * size) % 16

    def at_frame(operation: bytes, register: int, offset: int) -> bytes:
        return operation + struct.pack("<Bi", 0x85 | register % 8 << 3, offset)

    def move_all(of_words: bytes, of_vectors: bytes) -> None:
        for n, number in enumerate(_NUMBERS[: len(SAVED[size])]):
            prefix = b"\x4c" if number > 7 else wide
            code.extend(at_frame(prefix + of_words, number, block + n * size))
        for n in range(_VECTORS):
            code.extend(at_frame(of_vectors, n, block + _WORDS * size + 16 * n))

    def load(operation: bytes, name: str) -> None:
        code.extend(wide + operation)
        holes.append((len(code), name))
        code.extend(bytes(size))

    def record(recorder: str) -> None:
        code.extend(at_frame(wide + b"\x8d", 1, block))
        load(b"\xba", "plan")
        load(b"\xb8", recorder)
        # On x86: push edx, push ecx, call eax, add esp 8.
        code.extend(b"\xff\xd0" if size == 8 else b"\x52\x51\xff\xd0\x83\xc4\x08")

    code += b"\x55" + wide + b"\x89\xe5" + wide + b"\x81\xec" + struct.pack("<I", frame)
    move_all(b"\x89", b"\x0f\x11")
    record("on_enter")
    for n in range(stack_words):
        code += at_frame(wide + b"\x8b", 0, 2 * size + home + n * size)
        code += wide + b"\x89\x84\x24" + struct.pack("<I", home + n * size)
    move_all(b"\x8b", b"\x0f\x10")
    code += b"\xe8" + bytes(4)
    after_the_call = len(code)
    code += MARK
    move_all(b"\x89", b"\x0f\x11")
    if size == 4 and returns_a_float:
        code += at_frame(b"\xdd", 2, block + _FLOAT_RESULT * size)
    record("on_leave")
    if size == 8:
        move_all(b"\x8b", b"\x0f\x10")
        code += b"\x48\x8d\x65\x00\x5d\xc3"
    else:
        # The return address moves up by as much as the function has popped.
        code += b"\x8d\x84\x24" + struct.pack("<I", frame + 4) + b"\x8b\x4d\x04\x89\x08\x50"
        move_all(b"\x8b", b"\x0f\x10")
        code += b"\x8b\x6d\x00\x5c\xc3"
    code[after_the_call - 4 : after_the_call] = struct.pack("<i", len(code) - after_the_call)
    return Wrapper(bytes(code), holes)
