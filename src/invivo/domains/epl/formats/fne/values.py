"""The arguments and the result of a command: eight bytes of data each, and then a type's code."""

import struct
from collections.abc import Iterator

from invivo.core.text import octets
from invivo.core.values import Kind, Limits, Status, Value
from invivo.domains.epl.formats.fne.model import Basic, Command, Library, Takes
from invivo.domains.epl.formats.project.printing import literal
from invivo.domains.epl.formats.project.tree import Date
from invivo.formats.binary import DamagedError, Read, read_as

_SIZE = 12
# In a type's code, it marks an array or a variable where the parameter also takes a plain value.
_IS_INDIRECT = 0x20000000
_INDIRECT = Takes.VARIABLE | Takes.ARRAY_VARIABLE | Takes.ANY_VARIABLE | Takes.ARRAY
_NUMBERS: dict[int, str] = {
    Basic.BYTE: "B",
    Basic.SHORT: "h",
    Basic.INTEGER: "i",
    Basic.LONG: "q",
    Basic.FLOAT: "f",
    Basic.DOUBLE: "d",
}


class Decoder:
    """Decodes the arguments and the result of one command from target memory."""

    def __init__(self, library: Library, command: Command, read: Read, limits: Limits) -> None:
        self._library, self._command, self._read, self._limits = library, command, read, limits

    def arguments(self, count: int, address: int) -> Iterator[Value]:
        """The arguments, without the object that a member command gets first."""
        signature, skipped = self._command.signature, int(self._command.is_member)
        parameters = signature.parameters if signature else ()
        for at in range(min(count, self._limits.nodes) - skipped):
            if not parameters:
                yield Value("…", status=Status.UNSUPPORTED, note="it has no signature")
                return
            parameter = parameters[min(at, len(parameters) - 1)]
            place = address + _SIZE * (at + skipped)
            yield self._value(parameter.name, place, None, bool(parameter.takes & _INDIRECT))

    def result(self, address: int) -> Value | None:
        if not ((signature := self._command.signature) and signature.returns):
            return None
        code = None if signature.returns == Basic.ANY else signature.returns
        return self._value(self._command.name, address, code, signature.returns_array)

    def _value(self, name: str, address: int, code: int | None, is_indirect: bool) -> Value:
        try:
            data, stated = read_as("8sI", self._read, address)
            code = stated if code is None else code
            type_name = self._library.type_name(code & ~_IS_INDIRECT)
            if not code:
                return Value(name, status=Status.NOT_PASSED)
            if is_indirect or code & _IS_INDIRECT:
                return Value(name, type_name, Status.UNSUPPORTED, note="an array or a reference")
            return self._plain(name, type_name, code, data)
        except DamagedError:
            return Value(name, status=Status.UNREADABLE)

    def _plain(self, name: str, type_name: str, code: int, data: bytes) -> Value:
        word, limit = int.from_bytes(data[:4], "little"), self._limits.text
        if code in _NUMBERS:
            (number,) = struct.unpack_from("<" + _NUMBERS[code], data)
            text = f"{number:.7g}" if code == Basic.FLOAT else repr(number)
            return Value(name, type_name, text=text)
        if code == Basic.BOOL:
            return Value(name, type_name, text="真" if word else "假")
        if code == Basic.DATE:
            return Value(name, type_name, text=literal(Date(*struct.unpack("<d", data))))
        if code == Basic.TEXT:
            content, end, _ = (self._read(word, limit + 1) if word else b"\0").partition(b"\0")
            if not (content or end):
                return Value(name, type_name, Status.UNREADABLE)
            text = content[:limit].decode(self._library.encoding, "backslashreplace")
            more = None if end else len(text)
            return Value(name, type_name, kind=Kind.TEXT, text=text, next_offset=more)
        if code != Basic.BYTES:
            return Value(name, type_name, Status.UNSUPPORTED)
        # The number of dimensions comes before the length.
        (size,) = read_as("4xI", self._read, word) if word else (0,)
        content = self._read(word + 8, min(size, limit)) if size else b""
        more = len(content) if len(content) < size else None
        text = octets(content)
        return Value(name, type_name, kind=Kind.BYTES, text=text, total=size, next_offset=more)
