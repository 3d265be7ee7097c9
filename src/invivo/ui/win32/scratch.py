"""Scratch memory in the program, for the messages whose structures Windows does not marshal."""

import ctypes
import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from ctypes import byref

from invivo.targets.api.surfaces import LONGEST_TEXT
from invivo.ui.win32.api import kernel32
from invivo.ui.win32.window import GoneError, UnansweredError, Window, denied, text_of

_PAGE, _TEXT_AT = 4096, 256
_VM_OPERATION_READ_WRITE, _QUERY_LIMITED_INFORMATION = 0x38, 0x1000
_MEM_COMMIT_RESERVE, _MEM_RELEASE, _PAGE_READWRITE = 0x3000, 0x8000, 0x4

# Each field's name and its letter for `struct`, where P is as wide as the program's pointers.
Layout = Mapping[str, str]


class Scratch:
    """Sends messages whose structure is in a page of the program's own memory."""

    def __init__(self, window: Window, process: int, address: int) -> None:
        self._window = window
        self._process = process
        self._address = address
        is_narrow = ctypes.c_int()
        kernel32.IsWow64Process(process, byref(is_narrow))
        self._pointer = "I" if is_narrow else "Q"

    def pointer(self, message: int, word: int = 0, number: int = 0) -> int:
        """Ask for a pointer. The answer of a 32-bit program is sign-extended, so it is masked."""
        bits = 8 * struct.calcsize(self._pointer)
        return self._window.ask_pointer(message, word, number) & (1 << bits) - 1

    def ask(
        self, message: int, word: int, layout: Layout, **fields: int
    ) -> tuple[str, dict[str, int]]:
        """The text and the fields that the control has filled in."""
        room = {"text": self._address + _TEXT_AT, "room": LONGEST_TEXT + 2}
        shape = self._write(layout, room | fields)
        self._window.ask(message, word, self._address)
        found = dict(zip(layout, shape.unpack(self._read(self._address, shape.size)), strict=True))
        return self._text_at(found["text"]), found

    def send(self, message: int, word: int, layout: Layout, **fields: int) -> None:
        self._write(layout, fields)
        self._window.send(message, word, self._address)

    def _write(self, layout: Layout, fields: Mapping[str, int]) -> struct.Struct:
        shape = struct.Struct("@" + "".join(layout.values()).replace("P", self._pointer))
        page = shape.pack(*(fields.get(name, 0) for name in layout)).ljust(_PAGE, b"\0")
        if not kernel32.WriteProcessMemory(self._process, self._address, page, _PAGE, None):
            raise GoneError
        return shape

    def _text_at(self, address: int) -> str:
        """Read a text page by page: a control may point to its own, with no page after it."""
        most = 2 * (LONGEST_TEXT + 2)
        data = self._read(address, min(most, _PAGE - address % _PAGE), b"")
        return text_of(data + self._read(address + len(data), most - len(data), b""))

    def _read(self, address: int, size: int, otherwise: bytes | None = None) -> bytes:
        data = ctypes.create_string_buffer(size)
        if not size or kernel32.ReadProcessMemory(self._process, address, data, size, None):
            return data.raw
        if otherwise is None:
            raise GoneError
        return otherwise


@contextmanager
def scratch_in(window: Window) -> Iterator[Scratch]:
    access = _VM_OPERATION_READ_WRITE | _QUERY_LIMITED_INFORMATION
    if not (process := kernel32.OpenProcess(access, False, window.pid)):
        raise denied(window.pid) if window.exists else GoneError()
    address = kernel32.VirtualAllocEx(process, None, _PAGE, _MEM_COMMIT_RESERVE, _PAGE_READWRITE)
    try:
        if not address:
            raise GoneError
        yield Scratch(window, process, address)
    except UnansweredError:
        # The program may yet write there, so the page stays.
        address = None
        raise
    finally:
        if address:
            kernel32.VirtualFreeEx(process, address, 0, _MEM_RELEASE)
        kernel32.CloseHandle(process)
