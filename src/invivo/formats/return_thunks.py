"""A tiny shared library through which traced calls reach the recorder, and return.

Frida's own way to see a return replaces the return address with one that no unwinder can pass,
so a C++ exception or `longjmp` through a traced function ends the program. Here each return
address gets a thunk of its own, which holds no state and has unwind information. The library
stays loaded, so a call that is still under way when tracing ends returns as it would have.
"""

import struct
from functools import cache

from invivo.formats.recorder_calls import ON_ENTRY, ON_RETURN, RecorderCall

NAME = "invivo-thunks"
SONAME = f"lib{NAME}.so.1"
PATH = f"/memfd:{NAME}"
THUNKS = 16384
THUNK_SIZE = 16
PUSH_SIZE = 6

# From the start of the library. A call returns to the second byte of its thunk.
THUNKS_AT = 0x1000
TABLE_AT = THUNKS_AT + THUNKS * THUNK_SIZE
CONTROL_AT = TABLE_AT + THUNKS * 8
_DYNAMIC_AT = CONTROL_AT + 64
_NAMES_AT, _SYMBOLS_AT, _HASH_AT, _HEADER_AT, _FRAMES_AT = range(0x200, 0x700, 0x100)
# A trampoline pushes its function's number, and calls the first. Thunks jump to the other.
ENTRY_AT, _RETURN_AT = 0x800, 0xC00


@cache
def recorder_calls() -> tuple[RecorderCall, RecorderCall]:
    return (
        RecorderCall(ENTRY_AT, CONTROL_AT, ON_ENTRY, arguments=8),
        RecorderCall(_RETURN_AT, CONTROL_AT, ON_RETURN, arguments=0),
    )


def library() -> bytes:
    tags = {5: _NAMES_AT, 10: len(SONAME) + 2, 6: _SYMBOLS_AT, 11: 24, 4: _HASH_AT, 14: 1, 0: 0}
    dynamic = b"".join(struct.pack("<2Q", *each) for each in tags.items())
    # The header of the unwind information has no table, only the way to it.
    header = struct.pack("<4Bi", 1, 0x1B, 0xFF, 0xFF, _FRAMES_AT - _HEADER_AT - 4)
    image = bytearray(_DYNAMIC_AT + len(dynamic))
    at_entry, at_return = recorder_calls()
    parts = {
        0: _headers(len(image)),
        _NAMES_AT + 1: SONAME.encode(),
        _HASH_AT: struct.pack("<2I", 1, 1),
        _HEADER_AT: header,
        _FRAMES_AT: _unwind_information(),
        ENTRY_AT: bytes(at_entry.code),
        _RETURN_AT: bytes(at_return.code),
        THUNKS_AT: b"".join(map(_thunk, range(THUNKS))),
        _DYNAMIC_AT: dynamic,
    }
    for at, content in parts.items():
        image[at : at + len(content)] = content
    return bytes(image)


def table_entry(base: int, address: int) -> int | None:
    """Where the true return address is kept, if this one is a thunk of the library at `base`."""
    number, rest = divmod(address - base - THUNKS_AT, THUNK_SIZE)
    return base + TABLE_AT + 8 * number if 0 <= number < THUNKS and rest == 1 else None


def _headers(size: int) -> bytes:
    load, dynamic, unwinding, stack = 1, 2, 0x6474E550, 0x6474E551
    segments = [
        (load, 5, 0, TABLE_AT, 0x1000),
        (load, 6, TABLE_AT, size - TABLE_AT, 0x1000),
        (dynamic, 6, _DYNAMIC_AT, size - _DYNAMIC_AT, 8),
        (unwinding, 4, _HEADER_AT, 8, 4),
        (stack, 6, 0, 0, 16),
    ]
    fields = (3, 62, 1, 0, 64, 0, 0, 64, 56, len(segments), 64, 0, 0)
    return struct.pack("<16s2HI3QI6H", b"\x7fELF\2\1\1", *fields) + b"".join(
        struct.pack("<2I6Q", kind, flags, at, at, at, length, length, alignment)
        for kind, flags, at, length, alignment in segments
    )


def _thunk(number: int) -> bytes:
    """`nop; push [its entry in the table]; jmp _RETURN_AT`"""
    at = THUNKS_AT + number * THUNK_SIZE
    entry, onward = TABLE_AT + 8 * number - (at + 7), _RETURN_AT - (at + 12)
    return struct.pack("<3si1si4x", b"\x90\xff\x35", entry, b"\xe9", onward)


def _unwind_information() -> bytes:
    """A thunk is a frame of no size, whose caller is in the table.

    libgcc tells frames apart by their stack pointer, and would take the thunk for its caller.
    So it is marked as a signal frame. The caller's address is then used as it is, and must lie
    inside the call: one byte before the return address.
    """

    def entry(content: bytes) -> bytes:
        content += bytes(-(len(content) + 4) % 8)
        return struct.pack("<I", len(content)) + content

    common = entry(bytes(4) + b"\1zRS\0" + bytes.fromhex("01 78 10 01 1b 0c0700"))
    # The word that the callee returned through still holds the thunk's address.
    expression = bytes.fromhex("77 78 06 31 1c")  # *(rsp - 8) - 1: the start of the thunk
    expression += bytes.fromhex("12 23 03 94 04")  # and the distance in its `push`
    expression += bytes.fromhex("22 23 07 06 31 1c")  # *(start + distance + 7) - 1
    start = THUNKS_AT - (_FRAMES_AT + len(common) + 8)
    covered = struct.pack("<IiIB", len(common) + 4, start, THUNKS * THUNK_SIZE, 0)
    return common + entry(covered + bytes([0x16, 16, len(expression)]) + expression) + bytes(4)
