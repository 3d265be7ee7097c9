"""A value's place in memory and its encoding: text to bytes and back, with the range checked."""

import math
import struct
from dataclasses import dataclass, field
from typing import Literal

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions import nodes, parse
from invivo.core.text import clip
from invivo.core.values import Kind, Value

_FLOATS = {4: "<f", 8: "<d"}


@dataclass(frozen=True)
class Slot:
    """A variable in memory. Its content is `size` little-endian bytes, even for a bitfield."""

    type: str
    size: int
    encoding: Literal["integer", "bool", "enum", "pointer", "float", "bytes"]
    address: int = 0
    signed: bool = False
    constants: dict[str, int] = field(default_factory=dict)
    bit_offset: int = 0
    bit_size: int = 0

    @property
    def stored_size(self) -> int:
        return (self.bit_offset + self.bit_size + 7) // 8 if self.bit_size else self.size

    def extract(self, stored: bytes) -> bytes:
        if not self.bit_size:
            return stored
        bits = int.from_bytes(stored, "little") >> self.bit_offset & (1 << self.bit_size) - 1
        if self.signed and bits >> self.bit_size - 1:
            bits -= 1 << self.bit_size
        return self._pack(bits)

    def merge(self, stored: bytes, content: bytes) -> bytes:
        """`stored` with this slot's bits replaced, and its neighbours' kept."""
        if not self.bit_size:
            return content
        mask = (1 << self.bit_size) - 1 << self.bit_offset
        bits = int.from_bytes(content, "little") << self.bit_offset & mask
        return (int.from_bytes(stored, "little") & ~mask | bits).to_bytes(len(stored), "little")

    def parse(self, text: str) -> bytes:
        text = text.strip()
        if text.startswith("hex:"):
            return self._from_hex(text[4:])
        if self.encoding == "bytes":
            raise self._error(text, f"Write hex: and exactly {self.size} bytes, or set a member")
        if self.encoding == "float":
            return self._from_float(text)
        names = {"bool": {"false": 0, "true": 1}, "pointer": {"nullptr": 0, "NULL": 0}}
        known = names.get(self.encoding, self.constants)
        named = [value for name, value in known.items() if f"::{name}".endswith(f"::{text}")]
        number = named[0] if named else _integer(text)
        if number is None or not self._bounds[0] <= number <= self._bounds[1]:
            choices = [*list(known)[:12], "a whole number from {} to {}".format(*self._bounds)]
            raise self._error(text, f"Give {' or '.join(choices)}")
        return self._pack(number)

    def show(self, name: str, content: bytes) -> Value:
        if self.encoding == "bytes":
            escaped = "".join(f"\\x{byte:02x}" for byte in content)
            return Value(name, self.type, kind=Kind.BYTES, text=escaped)
        number = int.from_bytes(content, "little", signed=self.signed)
        if self.encoding == "pointer":
            kind, text = (Kind.POINTER, hex(number)) if number else (Kind.NULL, "nullptr")
            return Value(name, self.type, kind=kind, text=text)
        if self.encoding == "float":
            return Value(name, self.type, text=self._float_text(content))
        known = {"false": 0, "true": 1} if self.encoding == "bool" else self.constants
        text = next((each for each, value in known.items() if value == number), str(number))
        return Value(name, self.type, text=text)

    @property
    def _bounds(self) -> tuple[int, int]:
        bits = 1 if self.encoding == "bool" else self.bit_size or 8 * self.size
        return (-(1 << bits - 1), (1 << bits - 1) - 1) if self.signed else (0, (1 << bits) - 1)

    def _pack(self, number: int) -> bytes:
        return number.to_bytes(self.size, "little", signed=number < 0)

    def _from_hex(self, digits: str) -> bytes:
        try:
            content = bytes.fromhex(digits)
        except ValueError:
            content = b""
        blank = bytes(self.stored_size)
        if len(content) != self.size or self.extract(self.merge(blank, content)) != content:
            next_step = f"Give exactly {self.size} bytes that fit, lowest first"
            raise self._error(f"hex:{digits}", next_step)
        return content

    def _from_float(self, text: str) -> bytes:
        try:
            number = float(text if text.endswith("inf") else text.rstrip("fF"))
            if math.isinf(number) and "inf" not in text.lower():
                raise OverflowError
            return struct.pack(_FLOATS[self.size], number)
        except (ValueError, OverflowError):
            raise self._error(text, "Give a number within its range") from None

    def _float_text(self, content: bytes) -> str:
        (number,) = struct.unpack(_FLOATS[self.size], content)
        if self.size == 4 and abs(number) < 1e38:
            for digits in range(1, 10):
                if struct.pack("<f", rounded := float(f"{number:.{digits}g}")) == content:
                    return repr(rounded)
        return repr(number)

    def _error(self, text: str, next_step: str) -> InvivoError:
        width = f" : {self.bit_size}" if self.bit_size else ""
        what = f"`{clip(text, 40)}` is no {self.type}{width}"
        return InvivoError(Code.BAD_ARGUMENTS, what, next_step)


def _integer(text: str) -> int | None:
    sign = -1 if text.startswith("-") else 1
    if (digits := text.removeprefix("-")).isdecimal() and digits[0] != "0" and len(digits) < 50:
        # Wider than any literal of C, for 128-bit integers.
        return sign * int(digits)
    try:
        tree = parse(digits).tree
    except InvivoError:
        return None
    if isinstance(tree, nodes.Constant) and tree.type not in ("bool", "null"):
        return sign * tree.value if isinstance(tree.value, int) else None
    return None
