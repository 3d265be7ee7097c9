"""The members of structs, classes, unions and Rust enums."""

from __future__ import annotations

import re
from collections.abc import Iterator

import gdb

from .problems import BadValueError

RECORDS = (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION)
REFERENCES = (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF)

_polymorphic: dict[str, bool] = {}


def bare(value: gdb.Value) -> gdb.Type:
    return value.type.strip_typedefs()


def pointer_to(value: gdb.Value) -> gdb.Value:
    if value.address is None:
        raise BadValueError("it is not in memory, so it has no address", "unsupported")
    return value.address


def addresses_of(value: gdb.Value) -> list[int]:
    """Its address, if it takes up memory."""
    address = value.address
    return [int(address)] if address is not None and value.type.sizeof else []


def is_synthetic(pointer: gdb.Value) -> bool:
    """Whether the optimiser kept only what it points to. gdb reads such a pointer as null."""
    is_null = bare(pointer).code == gdb.TYPE_CODE_PTR and not int(pointer)
    return is_null and "<synthetic pointer>" in pointer.format_string(raw=True)


def is_static(field: gdb.Field) -> bool:
    return not hasattr(field, "bitpos")


def field_name(field: gdb.Field) -> str:
    """Return a field's name. Rust calls the fields of a tuple `__0`, `__1` and so on."""
    return re.sub(r"^__(?=\d+$)", "", field.name or "")


def members(value: gdb.Value) -> list[tuple[str, gdb.Value]]:
    """All data members, inherited ones first. A hidden one is called `Base::name`."""
    found = list(_members(value, set()))
    if "_env#" in (bare(value).name or ""):
        # A future lists its locals, and then again the arguments that they were moved from.
        found = [x for at, x in enumerate(found) if all(x[0] != y[0] for y in found[:at])]
    last = {name: position for position, (name, _owner, _value) in enumerate(found)}
    return [
        (name if last[name] == position else f"{owner}::{name}", member)
        for position, (name, owner, member) in enumerate(found)
    ]


def _members(value: gdb.Value, seen: set[object]) -> Iterator[tuple[str, str, gdb.Value]]:
    kind = bare(value)
    for field in kind.fields():
        if is_static(field) or (field.artificial and not field.is_base_class):
            continue
        member = value[field]
        if field.is_base_class:
            # A virtual base is reached along each path that inherits it.
            key = (field.name, int(member.address)) if member.address is not None else object()
            if key not in seen:
                seen.add(key)
                yield from _members(member, seen)
        elif field.name:
            yield field_name(field), kind.name or "", member
        elif bare(member).code in RECORDS:
            yield from _members(member, seen)


def find_field(record: gdb.Value, name: str) -> tuple[gdb.Value, gdb.Field] | None:
    """A data member's field, and the part of `record` that declares it."""
    owner, _, name = name.rpartition("::")
    return _find_field(record, name, owner) or _find_field(most_derived(record), name, owner)


def _find_field(record: gdb.Value, name: str, owner: str) -> tuple[gdb.Value, gdb.Field] | None:
    if f"::{bare(record).name}".endswith(f"::{owner}"):
        owner = ""
    fields = [each for each in bare(record).fields() if not is_static(each)]
    for field in fields:
        if field.name == name and not field.is_base_class and not owner:
            return record, field
    for field in fields:
        is_inner = (field.is_base_class or not field.name) and bare(record[field]).code in RECORDS
        if is_inner and (found := _find_field(record[field], name, owner)):
            return found
    return None


def declares(kind: gdb.Type, name: str) -> bool:
    """Whether a record, or one of its bases, has this member."""
    return any(
        declares(field.type, name)
        if field.type is not None and (field.is_base_class or not field.name)
        else field.name == name
        for field in (kind.fields() if kind.strip_typedefs().code in RECORDS else ())
    )


def has_variants(fields: list[gdb.Field]) -> bool:
    """Whether they are those of a Rust enum, or of a future with its states."""
    return bool(fields) and fields[0].artificial and fields[0].name in (None, "", "__state")


def variant(value: gdb.Value) -> tuple[str, gdb.Value] | None:
    """The active variant of a Rust enum, which is the one field that gdb leaves in its type."""
    kind = bare(value)
    fields = kind.fields() if kind.code == gdb.TYPE_CODE_STRUCT else []
    if not has_variants(fields):
        return None
    if len(fields) != 2:
        if value[fields[0]].is_optimized_out:
            raise BadValueError("", "optimized_out")
        raise BadValueError("not a valid variant: moved, or not yet initialised")
    # The states of a future are only numbered, but their types have names such as `Suspend0`.
    name, content = fields[1].name or "", value[fields[1]]
    return (bare(content).name or "").rpartition("::")[2] if name.isdigit() else name, content


def most_derived(value: gdb.Value) -> gdb.Value:
    """Cast to the dynamic type. gdb goes by the vtable's symbol, so this needs no RTTI."""
    if not _is_polymorphic(bare(value)):
        return value
    try:
        dynamic = value.dynamic_type
        return value if dynamic.name == bare(value).name else value.cast(dynamic)
    except gdb.error:
        return value


def _is_polymorphic(kind: gdb.Type) -> bool:
    if kind.code != gdb.TYPE_CODE_STRUCT or not kind.name:
        return False
    if kind.name not in _polymorphic:
        _polymorphic[kind.name] = any(
            _is_polymorphic(field.type.strip_typedefs())
            if field.is_base_class and field.type is not None
            else (field.name or "").startswith("_vptr")
            for field in kind.fields()
        )
    return _polymorphic[kind.name]


def path_to(kind: gdb.Type, offset: int) -> str | None:
    """The members and indexes that lead to byte `offset`, as in `.items[2].name`."""
    path = ""
    while True:
        kind = kind.strip_typedefs()
        if not 0 <= offset < kind.sizeof:
            return None
        if kind.code == gdb.TYPE_CODE_ARRAY and kind.target().sizeof:
            index, offset = divmod(offset, kind.target().sizeof)
            path, kind = f"{path}[{index}]", kind.target()
            continue
        holders = [
            (field, field.type, field.bitpos // 8)
            for field in (kind.fields() if kind.code == gdb.TYPE_CODE_STRUCT else [])
            if not is_static(field) and field.bitpos is not None and field.type is not None
            if 0 <= offset - field.bitpos // 8 < field.type.sizeof
        ]
        if not holders:
            break
        field, kind, start = holders[-1]
        offset -= start
        if field.name and not field.is_base_class:
            path += f".{field_name(field)}"
    return path
