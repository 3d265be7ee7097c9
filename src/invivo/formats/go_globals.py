"""Finds the global variables of a Go program by their address, in its ELF symbol table."""

import struct
from contextlib import suppress

from invivo.formats.sections import sections_of

_SYMBOL = struct.Struct("<IB3xQQ")
_OBJECT = 1
# A pointer, a channel or a `sync.Mutex` is the smallest, and a `sync.Cond` the largest.
_SIZES = range(8, 57)


class GoGlobals:
    """The small variables of one program, whose code is loaded at `text`."""

    def __init__(self, path: str, text: int) -> None:
        self._names = symbols = b""
        sections = sections_of(path)
        with suppress(OSError, KeyError), open(path, "rb") as file:
            file.seek(sections[".strtab"].offset)
            self._names = file.read(sections[".strtab"].size)
            file.seek(sections[".symtab"].offset)
            symbols = file.read(sections[".symtab"].size)
        whole = symbols[: len(symbols) - len(symbols) % _SYMBOL.size]
        name_of_text = self._names.find(b"\0runtime.text\0") + 1
        self._bias = 0
        self._by_address: dict[int, tuple[int, int]] = {}
        for name, kind, address, size in _SYMBOL.iter_unpack(whole):
            if kind & 15 == _OBJECT and size in _SIZES:
                self._by_address[address] = name, size
            elif name and name == name_of_text:
                self._bias = text - address

    def name_at(self, address: int, size: int) -> str:
        """The name, without its package, of the variable that is exactly there. Else empty."""
        name, own_size = self._by_address.get(address - self._bias, (0, 0))
        if own_size != size:
            return ""
        text = self._names[name : self._names.find(b"\0", name)].decode(errors="replace")
        own = text.rpartition("/")[2].partition(".")[2]
        return own if own.isidentifier() else ""
