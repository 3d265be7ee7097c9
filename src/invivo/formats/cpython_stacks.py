"""Reads the stacks of a free-threaded CPython, 3.13 or 3.14, from its memory.

py-spy cannot read 3.13. In 3.14 each thread runs its own copy of the bytecode, and py-spy takes
its position in that for one in the main thread's copy, which gives wrong lines.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from invivo.formats.cpython_objects import BadObjectError, Memory, Objects

# The start of `_Py_DebugOffsets`, with which an interpreter tells debuggers its layout.
COOKIE = b"xdebugpy"
MAX_FRAMES = 4096

# The position of each offset in that structure, for 3.13 and 3.14.
_POSITIONS = {
    "interpreters": (5, 5),
    "next_interpreter": (8, 8),
    "threads": (9, 9),
    "next_thread": (21, 24),
    "frame": (23, 26),
    "thread_id": (24, 27),
    "native_id": (25, 28),
    "caller": (29, 32),
    "code": (30, 33),
    "instruction": (31, 34),
    "owner": (33, 36),
    "copy_index": (None, 38),
    "filename": (35, 40),
    "qualname": (37, 42),
    "line_table": (38, 43),
    "first_line": (39, 44),
    "bytecode": (43, 48),
    "copies": (None, 49),
}
_MINORS = (13, 14)
# From here on, a frame is the interpreter's own marker for a call from C.
_OWNED_BY_C = 3
_MAX_THREADS = 4096
_MAX_NAME, _MAX_TABLE = 4096, 1 << 24


class StackFrame(NamedTuple):
    """`line` is None where the instruction has none."""

    name: str
    filename: str
    line: int | None


class Stack(NamedTuple):
    """One thread's frames, the innermost first."""

    thread_id: int
    native_id: int
    frames: list[StackFrame]
    is_whole: bool


def is_free_threaded(data: bytes) -> bool:
    """Whether these bytes, which start with the cookie, are the offsets of such a build."""
    version, flag = struct.unpack_from("<QQ", data.ljust(24, b"\0"), 8)
    return bool(version >> 24 == 3 and flag == 1)


class Runtime:
    """The interpreters of a process. `address` is that of the cookie."""

    def __init__(self, memory: Memory, address: int) -> None:
        self._memory, self._address = memory, address
        words = memory.words(address, 50)
        if (minor := words[1] >> 16 & 0xFF) not in _MINORS:
            raise BadObjectError(f"the layout of Python 3.{minor} is not known")
        positions = {name: each[_MINORS.index(minor)] for name, each in _POSITIONS.items()}
        self._offsets = {name: words[at] for name, at in positions.items() if at}
        self._objects: Objects | None = None
        self._codes: dict[int, tuple[str, str, int, bytes]] = {}

    def stacks(self) -> list[Stack]:
        """The newest thread is first."""
        first = self._field(self._address, "interpreters")
        interpreters = self._chain(first, "next_interpreter", _MAX_THREADS)
        heads = [self._field(each, "threads") for each in interpreters]
        threads = [x for head in heads for x in self._chain(head, "next_thread", _MAX_THREADS)]
        return list(map(self._stack, threads[:_MAX_THREADS]))

    def _field(self, address: int, name: str, size: int = 8) -> int:
        return self._memory.word(address + self._offsets[name], size)

    def _chain(self, address: int, link: str, most: int) -> Iterator[int]:
        for _step in range(most):
            if not address:
                return
            yield address
            address = self._field(address, link)

    def _stack(self, thread: int) -> Stack:
        ids = self._field(thread, "thread_id"), self._field(thread, "native_id")
        frames: list[StackFrame] = []
        try:
            for address in self._chain(self._field(thread, "frame"), "caller", 2 * MAX_FRAMES + 2):
                if len(frames) == MAX_FRAMES:
                    return Stack(*ids, frames, False)
                if self._field(address, "owner", 1) < _OWNED_BY_C:
                    frames.append(self._frame(address))
        except (BadObjectError, UnicodeError):
            return Stack(*ids, frames, False)
        # Below a constructor, the interpreter has a frame of its own that checks the result.
        return Stack(*ids, [each for each in frames if each.filename != "__init__"], True)

    def _frame(self, address: int) -> StackFrame:
        # The low bits of a reference on the stack are a tag.
        code, instruction = self._field(address, "code") & ~3, self._field(address, "instruction")
        start = code + self._offsets["bytecode"]
        if "copies" in self._offsets and (index := self._field(address, "copy_index", 4)):
            start = self._memory.word(self._field(code, "copies") + 8 + 8 * index)
        if code not in self._codes:
            objects = self._objects = self._objects or Objects(self._memory, code)
            self._codes[code] = (
                objects.text(self._field(code, "qualname"), _MAX_NAME)[0],
                objects.text(self._field(code, "filename"), _MAX_NAME)[0],
                self._field(code, "first_line", 4),
                objects.blob(self._field(code, "line_table"), _MAX_TABLE)[0],
            )
        name, filename, first_line, table = self._codes[code]
        return StackFrame(name, filename, line_at(table, first_line, instruction - start))


def line_at(table: bytes, first_line: int, offset: int) -> int | None:
    """Decode `co_linetable`. Only the first byte of an entry has its top bit set."""
    line, end = first_line, 0
    for at, byte in enumerate(table if offset >= 0 else b""):
        if byte & 0x80:
            form, end = byte >> 3 & 15, end + 2 * ((byte & 7) + 1)
            if form in (13, 14):
                line += _signed_varint(table[at + 1 : at + 8])
            elif form in (11, 12):
                line += form - 10
            if offset < end:
                return None if form == 15 else line
    return None


def _signed_varint(data: bytes) -> int:
    number = 0
    for position, byte in enumerate(data):
        number |= (byte & 63) << 6 * position
        if not byte & 64:
            break
    return -(number >> 1) if number & 1 else number >> 1
