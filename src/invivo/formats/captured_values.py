"""Decodes the pieces that a trace captured of a call into values."""

import bisect
import codecs
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from invivo.core.values import Kind, Status, Value
from invivo.formats.signatures import Shape

WORD = 8
RECORD_BYTES = 512

# Each step of a plan gives one piece: bytes, or None where memory could not be read.
Pieces = Sequence[bytes | None]
Decode = Callable[[Pieces], Value]


class Position(NamedTuple):
    """Where a value lies among the pieces.

    One in registers spans a piece for each, and `starts` has the offset of each in the value.
    """

    piece: int
    offset: int = 0
    starts: tuple[int, ...] = (0,)

    def plus(self, offset: int) -> "Position":
        return self._replace(offset=self.offset + offset)

    @property
    def in_its_piece(self) -> tuple[int, int]:
        """The piece that has its first byte, and the offset there."""
        more = bisect.bisect(self.starts, self.offset) - 1
        return self.piece + more, self.offset - self.starts[more]

    def content(self, pieces: Pieces, size: int) -> bytes | None:
        data = b""
        for start, piece in zip(self.starts, pieces[self.piece :], strict=False):
            data = data[:start] + (piece or b"")
        return data[self.offset : self.offset + size] if len(data) >= self.offset + size else None

    def number(self, pieces: Pieces, size: int = WORD, signed: bool = False) -> int | None:
        data = self.content(pieces, size)
        return None if data is None else int.from_bytes(data, "little", signed=signed)


def text_value(name: str, type_name: str, data: bytes, total: int | None, is_cut: bool) -> Value:
    """Make a text value if the data is UTF-8, and otherwise one of escaped bytes."""
    try:
        kind, text = Kind.TEXT, codecs.getincrementaldecoder("utf-8")().decode(data, not is_cut)
    except UnicodeDecodeError:
        kind, text = Kind.BYTES, repr(b'"' + data)[3:-1].replace("\\'", "'").replace('"', '\\"')
    following = len(data) if is_cut else None
    return Value(name, type_name, kind=kind, text=text, total=total, next_offset=following)


def constant(value: Value) -> Decode:
    return lambda pieces: value


def unreadable(name: str, shape: Shape, pieces: Pieces, position: Position) -> Value:
    note = "the call did not return" if position.piece >= len(pieces) else ""
    return Value(name, shape.type, Status.UNREADABLE, note=note)


def scalar(name: str, shape: Shape, position: Position) -> Decode:
    slot = shape.slot
    assert slot is not None

    def decode(pieces: Pieces) -> Value:
        if (stored := position.content(pieces, slot.stored_size)) is None:
            return unreadable(name, shape, pieces, position)
        return slot.show(name, slot.extract(stored))

    return decode


def characters(name: str, shape: Shape, position: Position) -> Decode:
    def decode(pieces: Pieces) -> Value:
        if (stored := position.content(pieces, min(shape.size, RECORD_BYTES))) is None:
            return unreadable(name, shape, pieces, position)
        return text_value(name, shape.type, stored.partition(b"\0")[0], None, is_cut=False)

    return decode


def pointer(name: str, shape: Shape, position: Position, target: Decode | None) -> Decode:
    def decode(pieces: Pieces) -> Value:
        if (address := position.number(pieces)) is None:
            return unreadable(name, shape, pieces, position)
        if not address:
            return Value(name, shape.type, kind=Kind.NULL, text="nullptr")
        children = (target(pieces),) if target else ()
        # A reference is what it refers to.
        if children and shape.type.endswith("&"):
            return replace(children[0], name=name, type=shape.type)
        return Value(name, shape.type, kind=Kind.POINTER, text=hex(address), children=children)

    return decode


def optional(name: str, shape: Shape, position: Position, held: Decode) -> Decode:
    def decode(pieces: Pieces) -> Value:
        if (flag := position.plus(shape.tag_at).number(pieces, 1)) is None:
            return unreadable(name, shape, pieces, position)
        value = held(pieces) if flag else Value(kind=Kind.NULL, text="empty optional")
        return replace(value, name=name, type=shape.type)

    return decode


def variant(name: str, shape: Shape, position: Position, variants: Mapping[str, Decode]) -> Decode:
    slot, names = shape.slot, {tag: each for each, tag in shape.tags.items()}
    assert slot is not None

    def decode(pieces: Pieces) -> Value:
        if (stored := position.plus(shape.tag_at).content(pieces, slot.stored_size)) is None:
            return unreadable(name, shape, pieces, position)
        active = names.get(int.from_bytes(slot.extract(stored), "little"), shape.untagged)
        if not active:
            return Value(name, shape.type, Status.UNSUPPORTED, note="its variant is not known")
        value = variants[active](pieces)
        total = len(value.children) if value.next_offset is None else None
        return replace(value, name=name, text=active, total=total)

    return decode


def sequence(name: str, shape: Shape, position: Position, items: Sequence[Decode]) -> Decode:
    """`items` decode the first ones, where they were captured."""
    assert shape.target is not None
    size = shape.target.size

    def decode(pieces: Pieces) -> Value:
        start, total = (position.plus(x).number(pieces) for x in (shape.data_at, shape.length_at))
        if start is None or total is None:
            return unreadable(name, shape, pieces, position)
        if shape.length_is_an_end:
            total = (total - start) // size
        if not 0 <= total * size < 1 << 47:
            return Value(name, shape.type, Status.UNREADABLE, note="its size is not valid")
        children = tuple(each(pieces) for each in items[:total])
        following = len(children) if len(children) < total else None
        value = Value(name, shape.type, kind=Kind.SEQUENCE, text=shape.label, children=children)
        return replace(value, total=total, next_offset=following)

    return decode
