"""What a trace reads of each type, as the `Shape` of `formats.signatures`."""

from __future__ import annotations

import re
from collections.abc import Iterator

import gdb

from . import records, rust_enums, storage
from .problems import Json
from .values import type_name

_MAX_MEMBERS = 16
_CHARACTERS = ("char", "char8_t")
_STRINGS = re.compile(
    r"std::(?:__cxx11::basic_string<char,|(?:__1::)?basic_string_view<char,)|&(?:mut )?str$"
)
# The names of a string's pointer and length, in the libraries of C++ and Rust.
_DATA_FIELDS = "_M_dataplus", "_M_str", "__data_", "__data", "data_ptr"
_LENGTH_FIELDS = "_M_string_length", "_M_len", "__size_", "__size", "length"
_OPTIONAL = re.compile(r"std::(?:__1::)?optional<")
_VECTOR = re.compile(r"std::(?:__1::)?vector<(?!bool,)")
_SLICE = re.compile(r"&(?:mut )?\[")
_DEEPEST_VARIANT = 4

_tags: dict[str, dict[str, int]] = {}


def shape_of(declared: gdb.Type, is_rust: bool) -> Json:
    return _Shapes(is_rust).of(declared, may_follow=True, may_open=True)


def data_fields(kind: gdb.Type, start: int = 0) -> list[tuple[int, gdb.Field]]:
    """List the data members with their offsets, inherited ones too, but not a virtual base's."""
    found = []
    for field in kind.fields():
        if records.is_static(field) or field.type is None or (field.bitpos or 0) < 0:
            continue
        if field.bitpos is not None and field.is_base_class:
            found += data_fields(field.type.strip_typedefs(), start + field.bitpos // 8)
        elif field.bitpos is not None and not field.artificial:
            found.append((start + field.bitpos // 8, field))
    return found


def held_by_optional(kind: gdb.Type) -> tuple[gdb.Type, int] | None:
    """The type that a `std::optional` holds at its start, and the offset of its flag."""
    if not _OPTIONAL.match(kind.name or ""):
        return None
    held, flag = _member(kind, "_M_value", "__val_"), _member(kind, "_M_engaged", "__engaged_")
    return (held[1], flag[0]) if held and flag and not held[0] else None


def _members(kind: gdb.Type, start: int = 0) -> Iterator[tuple[str, int, gdb.Type]]:
    """The name, offset and type of each member at any depth, the outer ones first."""
    kind = kind.strip_typedefs()
    fields = data_fields(kind, start) if kind.code in records.RECORDS else []
    typed = [(x.name or "", offset, x.type) for offset, x in fields if x.type is not None]
    yield from typed
    for _name, offset, inner in typed:
        yield from _members(inner, offset)


def _member(kind: gdb.Type, *names: str) -> tuple[int, gdb.Type] | None:
    return next(((at, inner) for name, at, inner in _members(kind) if name in names), None)


def _pointers(kind: gdb.Type) -> list[tuple[int, gdb.Type]]:
    found = ((at, inner.strip_typedefs()) for _name, at, inner in _members(kind))
    return [each for each in found if each[1].code == gdb.TYPE_CODE_PTR]


class _Shapes:
    """Follows one pointer and opens one struct. Optionals and enums cost no level."""

    def __init__(self, is_rust: bool) -> None:
        self._is_rust = is_rust
        self._variants_open = 0

    def of(self, declared: gdb.Type, may_follow: bool, may_open: bool) -> Json:
        kind = declared.strip_typedefs()
        shape: Json = {"kind": "opaque", "type": type_name(declared), "size": kind.sizeof}
        if self._is_rust and not kind.sizeof:
            return {**shape, "kind": "unit"}
        if kind.code in (gdb.TYPE_CODE_PTR, *records.REFERENCES):
            return {**shape, **self._pointer(declared, may_follow)}
        if kind.code == gdb.TYPE_CODE_ARRAY and self._is_a_character(kind.target()):
            return {**shape, "kind": "characters"} if kind.sizeof else shape
        if kind.code == gdb.TYPE_CODE_STRUCT:
            known = self._string(kind) or self._sequence(kind)
            return {**shape, **(known or self._struct(kind, may_follow, may_open))}
        slot = storage.encoding_of(declared)
        if self._is_rust and slot["encoding"] == "bool":
            # In a pair's register, only the lowest bit is defined.
            slot["bit_size"] = 1
        return shape if slot["encoding"] == "bytes" else {**shape, "kind": "scalar", "slot": slot}

    def _is_a_character(self, kind: gdb.Type) -> bool:
        return kind.strip_typedefs().name in _CHARACTERS and kind.sizeof == 1

    def _pointer(self, declared: gdb.Type, may_follow: bool) -> Json:
        kind = declared.strip_typedefs()
        is_plain = kind.code == gdb.TYPE_CODE_PTR
        if is_plain and self._is_a_character(kind.target()):
            return {"kind": "c_string"}
        is_a_buffer = is_plain and kind.target().strip_typedefs().sizeof == 1
        if may_follow and not is_a_buffer:
            inner = self.of(kind.target(), may_follow=False, may_open=True)
            if inner["kind"] not in ("opaque", "unit"):
                return {"kind": "pointer", "target": inner}
        slot = {"type": type_name(declared), "size": 8, "encoding": "pointer"}
        return {"kind": "scalar", "slot": slot}

    def _string(self, kind: gdb.Type) -> Json:
        name = kind.name or ""
        # clang leaves out the members of libc++'s string, whose layout is fixed by its ABI.
        if name.startswith("std::__1::basic_string<char,"):
            places = {"data_at": 16, "length_at": 8}
            return {"kind": "string", "size": 24, **places, "may_be_short": True}
        if name == "alloc::string::String":
            return {"kind": "string", **found} if (found := _in_a_vec(kind)) else {}
        if not _STRINGS.match(name):
            return {}
        data, length = _member(kind, *_DATA_FIELDS), _member(kind, *_LENGTH_FIELDS)
        if not (data and length):
            return {}
        return {"kind": "string", "data_at": data[0], "length_at": length[0]}

    def _sequence(self, kind: gdb.Type) -> Json:
        name = kind.name or ""
        if name.startswith("alloc::vec::Vec<") and (found := _in_a_vec(kind)):
            try:
                item = kind.template_argument(0)
            except RuntimeError:
                return {}
            found["label"] = "Vec"
        elif _SLICE.match(name) or _VECTOR.match(name):
            data = _member(kind, "data_ptr", "_M_start", "__begin_")
            length = _member(kind, "length", "_M_finish", "__end_")
            if not (data and length) or data[1].strip_typedefs().code != gdb.TYPE_CODE_PTR:
                return {}
            item = data[1].strip_typedefs().target()
            found = {"data_at": data[0], "length_at": length[0]}
            if not self._is_rust:
                found.update(label="vector", length_is_an_end=True)
        else:
            return {}
        if not isinstance(item, gdb.Type) or not item.sizeof:
            return {}
        target = self.of(item, may_follow=False, may_open=False)
        return {"kind": "sequence", "target": target, **found}

    def _struct(self, kind: gdb.Type, may_follow: bool, may_open: bool) -> Json:
        if held := held_by_optional(kind):
            target = self.of(held[0], may_follow, may_open)
            return {"kind": "optional", "target": target, "tag_at": held[1]}
        if enum := rust_enums.enum_of(kind):
            return self._enum(kind, enum, may_follow, may_open)
        fields = data_fields(kind)
        is_overlaid = kind.dynamic and len({at for at, _field in fields}) < len(fields)
        # A library's class means nothing by its raw members, unless it is Rust's and plain data.
        is_library = (kind.name or "").startswith(("std::", "core::", "alloc::"))
        is_private = is_library and (not self._is_rust or _pointers(kind))
        if not may_open or not fields or is_private or is_overlaid:
            return {}
        return self._record(kind, may_follow=False, may_open=False)

    def _record(self, kind: gdb.Type, may_follow: bool, may_open: bool) -> Json:
        fields, members = data_fields(kind), []
        for offset, field in fields[:_MAX_MEMBERS]:
            assert field.type is not None
            shape, name = self.of(field.type, may_follow, may_open), records.field_name(field)
            if field.bitsize and "slot" in shape:
                shape["slot"].update(bit_offset=(field.bitpos or 0) % 8, bit_size=field.bitsize)
            # A tuple's members are known by their places.
            if shape["kind"] != "opaque" or name.isdigit():
                members.append((name, offset, shape))
        return {"kind": "record", "members": members, "is_whole": len(members) == len(fields)}

    def _enum(
        self, kind: gdb.Type, enum: rust_enums.Enum, may_follow: bool, may_open: bool
    ) -> Json:
        if self._variants_open >= _DEEPEST_VARIANT:
            return {}
        key = f"{kind.name} {kind.sizeof} {enum.tag_offset} {list(enum.variants)}"
        tags = _tags.get(key) or _tags.setdefault(key, rust_enums.tags_of(kind, enum))
        # Any value that is no tag would pass for the niche's variant.
        if enum.niche and len(tags) < len(enum.variants) - 1:
            return {}
        self._variants_open += 1
        members = []
        for name, variant in enum.variants.items():
            record = self._record(variant, may_follow, may_open)
            members.append((name, 0, {"type": type_name(kind), "size": kind.sizeof, **record}))
        self._variants_open -= 1
        slot = {"type": "", "size": enum.tag_size, "encoding": "integer"}
        if not enum.niche and sorted(tags.values()) == [0, 1] and len(members) == 2:
            # It is passed as a `bool` is.
            slot.update(size=1, bit_size=1)
        places = {"tag_at": enum.tag_offset, "tags": tags, "untagged": enum.niche or ""}
        return {"kind": "variant", "slot": slot, "members": members, **places}


def _in_a_vec(kind: gdb.Type) -> Json:
    """Where a `Vec` has its pointer and its length. The structs around them change often."""
    pointers, length = _pointers(kind), _member(kind, "len")
    return {"data_at": pointers[0][0], "length_at": length[0]} if pointers and length else {}
