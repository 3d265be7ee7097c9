"""How rustc passes a value on x86-64.

Rust promises no ABI. But it has long passed what it lays out as one scalar or two in a register for
each, other values of up to eight bytes as an integer, and the rest behind a pointer. Where the
debug information does not show which of these a type is, its passing is `unknown`.
"""

from __future__ import annotations

import re
from typing import NamedTuple

import gdb

from . import result_use
from .problems import Json
from .rust_enums import Enum, enum_of, sized_fields

_VERSION = re.compile(r"rustc version 1\.(\d+)")
# The oldest release for which these rules were checked.
_OLDEST = 64
# Between these, variants whose scalars differ in sign, or as pointers from integers, became pairs.
_LAST_UNMIXED, _FIRST_MIXED = 75, 80
_LIBRARY = ("core::", "alloc::", "std::")


class _Scalar(NamedTuple):
    offset: int
    size: int
    kind: str  # `float`, `pointer`, `signed` or `unsigned`.
    # It is in a struct of one field, which is plain memory if it is `repr(C)`. Nothing shows that.
    is_wrapped: bool = False


class _UnknownError(Exception):
    pass


def passing(kind: gdb.Type, producer: str, result_of: int | None) -> Json:
    """The `passing` of a value, and for a pair the `offsets` of its scalars.

    `result_of` is the address of the function that returns it, or None for a parameter.
    """
    if not kind.sizeof:
        return {"passing": []}
    found = _VERSION.search(producer)
    try:
        scalars = _Layouts(int(found[1]) if found else 0).scalars(kind)
    except _UnknownError:
        return {"passing": ["reference" if kind.sizeof > 32 else "unknown"]}
    if scalars is None:
        return {"passing": ["integer" if kind.sizeof <= 8 else "reference"]}
    classes = ["float" if each.kind == "float" else "integer" for each in scalars]
    if classes != ["integer"] and any(each.is_wrapped for each in scalars):
        is_a_pair = result_of and classes == ["integer"] * 2 and result_use.sets_rdx(result_of)
        if not is_a_pair:
            return {"passing": ["unknown"]}
    return {"passing": classes, "offsets": [each.offset for each in scalars]}


class _Layouts:
    """Follows the choices of one release of rustc."""

    def __init__(self, version: int) -> None:
        self._version = version

    def scalars(self, kind: gdb.Type) -> list[_Scalar] | None:
        """The one or two scalars that it is laid out as, or None if it is plain memory."""
        kind = kind.strip_typedefs()
        if kind.code == gdb.TYPE_CODE_ARRAY:
            return None
        if kind.code == gdb.TYPE_CODE_UNION:
            return self._undecided(kind)
        if kind.code != gdb.TYPE_CODE_STRUCT:
            return [_scalar(kind)]
        if self._version < _OLDEST and not (kind.name or "").startswith("&"):
            return self._undecided(kind)
        if enum := enum_of(kind):
            return self._of_a_niche(kind, enum) if enum.niche else self._of_a_tag(kind, enum)
        # An enum without a tag has one variant that can exist.
        fields = sized_fields(kind)
        if kind.dynamic and len(fields) > 1 and not any(at for at, _field in fields):
            return self._undecided(kind)
        found = self._of_fields(kind, fields)
        is_library = (kind.name or "").startswith((*_LIBRARY, "("))
        if found and len(fields) == 1 and not is_library:
            return [each._replace(is_wrapped=True) for each in found]
        return found

    def _undecided(self, kind: gdb.Type) -> list[_Scalar] | None:
        if kind.sizeof <= 16:
            raise _UnknownError
        return None

    def _of_fields(
        self, kind: gdb.Type, fields: list[tuple[int, gdb.Type]]
    ) -> list[_Scalar] | None:
        if len(fields) == 1 and fields[0][1].sizeof == kind.sizeof:
            return self.scalars(fields[0][1])
        if len(fields) != 2:
            return None
        first, second = (self._single(*each) for each in fields)
        return _pair(kind, first, second) if first and second else None

    def _single(self, offset: int, kind: gdb.Type) -> _Scalar | None:
        found = self.scalars(kind)
        return found[0]._replace(offset=offset) if found and len(found) == 1 else None

    def _of_a_niche(self, kind: gdb.Type, enum: Enum) -> list[_Scalar] | None:
        fields = {name: sized_fields(variant) for name, variant in enum.variants.items()}
        own = fields.pop(enum.niche or "")
        return None if any(fields.values()) else self._of_fields(kind, own)

    def _of_a_tag(self, kind: gdb.Type, enum: Enum) -> list[_Scalar] | None:
        tag = _Scalar(0, enum.tag_size, "unsigned")
        if enum.tag_size == kind.sizeof:
            return [tag]
        payloads = [found for found in map(sized_fields, enum.variants.values()) if found]
        if any(len(each) > 1 for each in payloads):
            return None
        singles = {self._single(*each[0]) for each in payloads}
        scalars = [each for each in singles if each]
        if len(scalars) != len(singles) or len({each[:2] for each in scalars}) != 1:
            return None
        if len({each.kind for each in scalars}) > 1:
            if self._version <= _LAST_UNMIXED or any(each.kind == "float" for each in scalars):
                return None
            if self._version < _FIRST_MIXED:
                raise _UnknownError
        return _pair(kind, tag, max(scalars, key=lambda each: each.is_wrapped))


def _scalar(kind: gdb.Type) -> _Scalar:
    if kind.sizeof > 8:
        raise _UnknownError
    if kind.code in (gdb.TYPE_CODE_FLT, gdb.TYPE_CODE_PTR):
        return _Scalar(0, kind.sizeof, "float" if kind.code == gdb.TYPE_CODE_FLT else "pointer")
    return _Scalar(0, kind.sizeof, "signed" if kind.is_signed else "unsigned")


def _pair(kind: gdb.Type, first: _Scalar, second: _Scalar) -> list[_Scalar] | None:
    """The two as a pair, if they lie as a pair does."""
    alignment = max(first.size, second.size)
    is_natural = (first.offset, second.offset, kind.sizeof) == (0, alignment, 2 * alignment)
    return [first, second] if is_natural and kind.alignof == alignment else None
