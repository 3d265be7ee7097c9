"""Unwinds a thread out of a trace's own code, for which no debugger has unwind information.

A thread that crashes, hangs or is stopped there is shown where the program itself is: at the
entry of the traced function, at an instruction that the hook displaced, or after the call.
"""

import struct

from invivo.formats import return_thunks
from invivo.formats.binary import Read
from invivo.formats.recorder_calls import FRAME_SIZE, MARK, SAVED, VECTORS_SIZE
from invivo.formats.x86_64 import PAGE, Registers

# agent.js aligns each trampoline to its size. It begins with `TRAMPOLINE_MARK`, and has a row for
# each of its instructions: the offset, the bytes on the stack by then, and the program's address.
TRAMPOLINE_SIZE = 256
TRAMPOLINE_MARK = b"\xccinvivo\xcc"
TRAMPOLINE_ROWS = 10
_ROW = struct.Struct("<2IQ")

# The kernel saves these for a signal's handler, and after them the segment registers.
IN_CONTEXT = (
    *(f"r{number}" for number in range(8, 16)),
    *("rdi", "rsi", "rbp", "rbx", "rdx", "rax", "rcx", "rsp", "rip", "eflags"),
)
_CONTEXT = struct.Struct(f"<{len(IN_CONTEXT)}Q")
_SEGMENTS = struct.pack("<4H", 0x33, 0, 0, 0x2B)
# How far past some bytes a signal's context can reach, if it begins in them.
CONTEXT_REACH = _CONTEXT.size + len(_SEGMENTS)

_RECORDERS_STACK = 2560
# The recorder calls the C library, which can have a hook too.
_DEEPEST = 6


def program_registers(registers: Registers, base: int, read: Read) -> Registers:
    """The same object if the thread is in no hook. `base` is where the thunks' library is."""
    if "rip" not in registers or "rsp" not in registers:
        return registers
    for _frame in range(_DEEPEST):
        outer = (
            _from_the_library(registers, base, read)
            or _from_a_trampoline(registers, read)
            or _from_the_recorder(registers, read)
        )
        if outer is None:
            break
        registers = registers | outer
    return registers


def with_program_contexts(address: int, data: bytes, base: int, read: Read) -> bytes:
    """Memory, with the program's registers wherever a signal has interrupted a hook."""
    end = _CONTEXT.size - 1
    while (end := data.find(_SEGMENTS, end + 1)) >= 0:
        start = end - _CONTEXT.size
        saved = dict(zip(IN_CONTEXT, _CONTEXT.unpack_from(data, start), strict=True))
        if (address + start) % 8 or (own := program_registers(saved, base, read)) is saved:
            continue
        data = data[:start] + _CONTEXT.pack(*(own[x] % (1 << 64) for x in IN_CONTEXT)) + data[end:]
    return data


def _from_the_library(registers: Registers, base: int, read: Read) -> Registers | None:
    pc, sp = registers["rip"], registers["rsp"]
    if entry := return_thunks.table_entry(base, pc):
        return _returned(entry, read, sp)
    if return_thunks.table_entry(base, pc - return_thunks.PUSH_SIZE):
        return _returned(sp, read, sp + 8)
    for call in return_thunks.recorder_calls():
        if (state := call.states.get(pc - base)) is None:
            continue
        frame = registers.get("rbx", 0) if state.pushed is None else sp + state.pushed - FRAME_SIZE
        top = frame + FRAME_SIZE
        saved = _words(frame, len(SAVED), read) if state.are_saved else ()
        after = _returned(top, read, top + 8 + call.arguments)
        if after and (saved or not state.are_saved):
            return dict(zip(SAVED, saved, strict=False)) | after
    return None


def _from_a_trampoline(registers: Registers, read: Read) -> Registers | None:
    offset = registers["rip"] % TRAMPOLINE_SIZE
    size = len(TRAMPOLINE_MARK) + TRAMPOLINE_ROWS * _ROW.size
    header = read(registers["rip"] - offset, size)
    if len(header) == size and header.startswith(TRAMPOLINE_MARK):
        for at, pushed, address in _ROW.iter_unpack(header[len(TRAMPOLINE_MARK) :]):
            if at == offset and address:
                return {"rip": address, "rsp": registers["rsp"] + pushed}
    return None


def _from_the_recorder(registers: Registers, read: Read) -> Registers | None:
    """Back to the instruction that called it, whose address is just below the vector registers."""
    start = registers["rsp"] & ~7
    # After an overflow, the stack pointer is in a page that is not there.
    missing = 0 if read(start, 8) else PAGE - start % PAGE
    stack = bytes(missing) + read(start + missing, _RECORDERS_STACK)
    for at in range(0, min(len(stack), _RECORDERS_STACK) - 7, 8):
        word, frame = stack[at : at + 8], start + at + 8
        if word == _SEGMENTS:
            # It is in a signal's handler, which is the program's own code.
            return None
        if int.from_bytes(word, "little") == MARK ^ frame:
            vectors = (frame - 8 & ~15) - VECTORS_SIZE
            caller = _returned(vectors - 8, read, vectors)
            return caller and caller | {"rbx": frame}
    return None


def _returned(slot: int, read: Read, sp: int) -> Registers | None:
    found = _words(slot, 1, read)
    return {"rip": found[0], "rsp": sp} if found else None


def _words(address: int, count: int, read: Read) -> tuple[int, ...]:
    data = read(address, 8 * count)
    return struct.unpack(f"<{count}Q", data) if len(data) == 8 * count else ()
