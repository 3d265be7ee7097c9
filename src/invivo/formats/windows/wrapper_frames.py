"""Unwinds a thread out of a trace's wrapper and recorder, which are in no module.

The thread is shown where the program itself is: at the entry of the traced function, at an
instruction that the jump displaced, or after the call.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from invivo.formats.binary import DamagedError, Read, read_as
from invivo.formats.windows import wrappers
from invivo.formats.windows.registers import Registers

# A wrapper begins a page. hooks.js puts this near its end: the mark, the function, the size of
# the wrapper's code, and that of the displaced instructions.
PAGE = 4096
TRAILER_AT = PAGE - 64
_TRAILER = struct.Struct("<8sQ2I")
_DEEPEST_IN_THE_RECORDER = 6


class _Wrapper(NamedTuple):
    start: int
    function: int
    code: bytes
    displaced: int


def in_a_wrapper(now: Registers, size: int, read: Read) -> Registers | None:
    """The program's registers, if the thread is stopped in a wrapper's own page."""
    if (wrapper := _wrapper_at(now["rip"], read)) is None:
        return None
    at, end, sp = now["rip"] - wrapper.start, len(wrapper.code), now["rsp"]
    if at >= end:
        return {**now, "rip": wrapper.function + min(at - end, wrapper.displaced)}
    if at <= 1:
        # It has no frame yet, and has pushed at most the frame pointer.
        return {**now, "rip": wrapper.function, "rsp": sp + size * at}
    if at == end - 1 or (size == 4 and at == end - 2):
        # The frame is gone. On x86, the place of the return address is still on the stack.
        slot = sp if at == end - 1 else _word(sp, size, read)
        return {**now, "rip": _word(slot, size, read), "rsp": slot + size}
    frame, returned = now["rbp"], wrapper.code.index(wrappers.MARK)
    outer = {**now, "rbp": _word(frame, size, read)}
    if at >= returned:
        return {**outer, "rip": _word(frame + size, size, read), "rsp": frame + 2 * size}
    if at >= wrappers.saving_ends(size):
        block = wrappers.saved_size(size)
        outer |= wrappers.saved_registers(read(frame - block, block), size)
    return {**outer, "rip": wrapper.function, "rsp": frame + size}


def in_the_recorder(now: Registers, size: int, read: Read) -> Registers | None:
    """The program's registers, if the frame pointers lead to a wrapper that has made a call."""
    # On x86 it pushes two arguments.
    above = size if size == 8 else 3 * size
    for slot, frame in _return_slots(now, size, read):
        address = _word(slot, size, read)
        wrapper = _wrapper_at(address, read)
        # A stack is full of old return addresses. This one must end the wrapper's frame.
        if wrapper and slot + above == frame - wrappers.frame_size(wrapper.code, size):
            if read(address, len(wrappers.MARK)) == wrappers.MARK:
                return None
            return in_a_wrapper({**now, "rip": address, "rbp": frame}, size, read)
    return None


def _return_slots(now: Registers, size: int, read: Read) -> Iterator[tuple[int, int]]:
    """Where a return address may be, each with the caller's frame pointer."""
    frame = now.get("rbp", 0)
    # In a prologue or an epilogue, the frame pointer is the caller's.
    yield from ((now["rsp"], frame), (now["rsp"] + size, frame))
    for _depth in range(_DEEPEST_IN_THE_RECORDER):
        slot, frame = frame + size, _word(frame, size, read)
        yield slot, frame


def _wrapper_at(address: int, read: Read) -> _Wrapper | None:
    start = address - address % PAGE
    trailer = read(start + TRAILER_AT, _TRAILER.size)
    if len(trailer) < _TRAILER.size or not trailer.startswith(wrappers.MARK):
        return None
    _mark, function, length, displaced = _TRAILER.unpack(trailer)
    code = read(start, min(length, PAGE))
    return _Wrapper(start, function, code, displaced) if wrappers.MARK in code else None


def _word(address: int, size: int, read: Read) -> int:
    try:
        return int(read_as("I" if size == 4 else "Q", read, address)[0])
    except DamagedError:
        return 0
