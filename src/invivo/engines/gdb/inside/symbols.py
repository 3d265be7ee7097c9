"""Requests about symbols and types."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress

import gdb

from . import names, records
from .console import console
from .problems import BadValueError, Json, RefusedError
from .values import type_name, whole_type_name

_TABLE_ENTRY = re.compile(
    r"^\[ *\d+\] ([TtDdBb]) (0x[0-9a-f]+) (\S+) section (\S+)(?:  (.*?))?(?:  .*)?$", re.MULTILINE
)
_RUST_HASH = re.compile(r"::h[0-9a-f]{16}$|\[[0-9a-f]{8,16}\]")
_PLACE = re.compile(r"(.*?)(?: \+ (\d+))? in section ")
_LISTED_TYPE = re.compile(r"^(?:\d+:)?\t+(.*?);?$", re.MULTILINE)
_KINDS = {gdb.TYPE_CODE_STRUCT: "struct", gdb.TYPE_CODE_UNION: "union", gdb.TYPE_CODE_ENUM: "enum"}


def symbol_table(module: str) -> list[tuple[str, int, bool]]:
    """List (name, address, is a function) of each linker symbol. `info functions` is slower."""
    entries = set()
    for objfile in gdb.objfiles():
        if names.module_of(objfile) != module:
            continue
        path = (objfile.filename or "").replace("\\", "\\\\").replace('"', '\\"')
        listing = console(f'maintenance print msymbols -objfile "{path}"')
        for kind, address, name, section, readable in _TABLE_ENTRY.findall(listing):
            if "@" in name and section.startswith((".plt", ".got")):
                continue
            if name.startswith(("_Z", "_R")) and readable:
                name = _RUST_HASH.sub("", readable)
            entries.add((name.partition("@")[0], int(address, 16), kind in "Tt"))
    return sorted(entries)


def describe(symbols: list[tuple[str, int, bool]]) -> list[Json]:
    """Return the type and source line of each symbol, where debug information has them."""
    described: list[Json] = []
    for name, address, is_function in symbols:
        symbol = function_at(address) if is_function else variable_at(name, address)
        if symbol is None or symbol.symtab is None:
            described.append({})
        else:
            place = {"file": symbol.symtab.fullname(), "line": symbol.line or None}
            described.append({"type": type_name(symbol.type), **place})
    return described


def function_at(address: int) -> gdb.Symbol | None:
    """The function whose code this is, not one that was inlined into it."""
    try:
        block = gdb.block_for_pc(address)
    except RuntimeError:
        return None
    function = None
    while block is not None:
        function, block = block.function or function, block.superblock
    return function


def function_block(address: int) -> gdb.Block | None:
    """The outermost block of the function whose code this is."""
    block = gdb.block_for_pc(address) if function_at(address) else None
    while block is not None and block.superblock is not None and not block.superblock.is_static:
        block = block.superblock
    return block


def variable_at(name: str, address: int) -> gdb.Symbol | None:
    for symbol in filter(None, [gdb.lookup_global_symbol(name), *gdb.lookup_static_symbols(name)]):
        with suppress(gdb.error, BadValueError):
            if symbol.is_variable and int(records.pointer_to(symbol.value())) == address:
                return symbol
    return None


def linker_symbol(address: int) -> tuple[str, int]:
    """The symbol at or before an address, or "", and the offset from it."""
    found = _PLACE.match(console(f"info symbol {address:#x}"))
    return (_RUST_HASH.sub("", found[1]), int(found[2] or 0)) if found else ("", 0)


def object_at(address: int) -> str:
    """The global, and the member of it, that is at `address`."""
    name, offset = linker_symbol(address)
    if not name:
        return ""
    variable = variable_at(name, address - offset)
    if variable and variable.type is not None:
        path = records.path_to(variable.type, offset)
        if path is not None:
            return name + path
    return f"{name}+{offset}" if offset else name


def symbol_at(address: int) -> Json:
    result: Json = {"symbol": object_at(address)}
    place = gdb.find_pc_line(address)
    if place.symtab is not None and place.line and function_at(address):
        result.update(file=place.symtab.fullname(), line=place.line)
    return result


def layout(name: str) -> Json:
    try:
        kind = names.find_type(name).strip_typedefs()
    except BadValueError as problem:
        raise RefusedError("not_found", problem.note, f"Search with type='*{name}*'") from None
    result: Json = {"name": whole_type_name(kind), "size": kind.sizeof}
    result["kind"] = _KINDS.get(kind.code, "")
    if kind.code == gdb.TYPE_CODE_ENUM:
        result["constants"] = [(field.name, field.enumval) for field in kind.fields()]
    elif kind.code in records.RECORDS:
        if not kind.sizeof and not kind.fields():
            what = f"`{name}` is only declared in the debug information"
            raise RefusedError("not_found", what, "Build the code that defines it with -g")
        result["fields"] = list(_fields(kind, 0))
    return result


def _fields(kind: gdb.Type, start: int) -> Iterator[Json]:
    """Yield the members. Those of an unnamed union or struct take its place."""
    for field in kind.fields():
        if records.is_static(field):
            continue
        inner = field.type.strip_typedefs() if field.type is not None else None
        if inner is not None and inner.code in records.RECORDS and not (field.name or inner.name):
            yield from _fields(inner, start + (field.bitpos or 0) // 8)
        else:
            yield _field(field, start)


def _field(field: gdb.Field, start: int) -> Json:
    result: Json = {
        "name": "" if field.is_base_class else records.field_name(field),
        "type": whole_type_name(field.type),
        "size": field.type.sizeof if field.type is not None else 0,
        "base": field.is_base_class,
    }
    # Where a virtual base lies depends on the object.
    if field.bitpos is not None and field.bitpos >= 0:
        result["offset"] = start + field.bitpos // 8
        if field.bitsize:
            result.update(bit_offset=field.bitpos % 8, bit_size=field.bitsize)
    return result


def find_types(fragment: str) -> list[str]:
    """The names of the types that contain `fragment`, which holds only word characters."""
    found = set()
    for line in _LISTED_TYPE.findall(console(f"info types -q {fragment}")):
        if line.startswith("typedef "):
            line = (re.findall(r"\(\*+([\w:]+)\)", line) or [line.rpartition(" ")[2]])[0]
        found.add(re.sub(r"^(?:struct|union|enum|class) ", "", line))
    return sorted(found)
