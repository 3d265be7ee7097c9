"""The layout of a Rust enum: where its tag is, and which value stands for which variant."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import gdb

from . import scratch

# A niche begins just past the values of a `char`, or of a duration's nanoseconds.
_NICHES = (0x110000, 1_000_000_000)


class Enum(NamedTuple):
    """An enum with data. If it has a `niche`, that variant's own fields hold the tag."""

    tag_offset: int
    tag_size: int
    variants: dict[str, gdb.Type]
    niche: str | None


def enum_of(kind: gdb.Type) -> Enum | None:
    fields = kind.fields() if kind.code == gdb.TYPE_CODE_STRUCT and kind.dynamic else []
    if not fields or not fields[0].artificial or fields[0].name or fields[0].type is None:
        return None
    offset, size = (fields[0].bitpos or 0) // 8, fields[0].type.sizeof
    variants = {x.name: x.type for x in fields[1:] if x.name and x.type is not None}
    holders = (
        name
        for name, variant in variants.items()
        for at, field in sized_fields(variant)
        if at <= offset < at + field.sizeof
    )
    return Enum(offset, size, variants, next(holders, None))


def sized_fields(kind: gdb.Type) -> list[tuple[int, gdb.Type]]:
    """The offset and type of each field that takes room, in the order of the offsets."""
    fields = (((x.bitpos or 0) // 8, x.type) for x in kind.fields())
    return sorted(((at, x) for at, x in fields if x is not None and x.sizeof), key=lambda x: x[0])


def tags_of(kind: gdb.Type, enum: Enum) -> dict[str, int]:
    """The tag of each variant but the niche's. One that is not found is left out.

    gdb's Python does not give the tags, so gdb is shown likely ones and asked for the variant.
    """
    tags: dict[str, int] = {}
    for tag in _likely_tags(enum):
        if len(tags) == len(enum.variants) - (enum.niche is not None):
            break
        content = bytes(enum.tag_offset) + tag.to_bytes(enum.tag_size, "little")
        with suppress(gdb.error):
            _tag, *active = scratch.value_of(content.ljust(kind.sizeof, b"\0"), kind).type.fields()
            if len(active) == 1 and active[0].name and active[0].name != enum.niche:
                tags[active[0].name] = tag
    return tags


def _likely_tags(enum: Enum) -> Iterator[int]:
    end = 1 << 8 * enum.tag_size
    for step in range(len(enum.variants) + 256):
        yield step % end
        if enum.niche and step < len(enum.variants) + 16:
            yield from (x % end for x in (end // 2 + step, -1 - step, *(y + step for y in _NICHES)))
