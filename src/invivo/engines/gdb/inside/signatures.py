"""Describes a function's signature, in the form of `formats.signatures`, and its callers."""

from __future__ import annotations

import re
from contextlib import suppress

import gdb

from . import locations, records, storage, symbols
from .console import console
from .problems import Json
from .values import type_name

_MAX_MEMBERS = 16
_CHARACTERS = ("char", "char8_t")
_STRINGS = re.compile(
    r"std::(?:__cxx11::basic_string<char,|(?:__1::)?basic_string_view<char,)|&(?:mut )?str$"
)
_OWNING = re.compile(
    r"std::(?:__cxx11::|__1::)?(?:basic_string|vector|(?:unique|shared|weak)_ptr|function|list"
    r"|(?:unordered_)?(?:multi)?(?:map|set)|deque)<"
)
# The names of a string's pointer and length, in the libraries of C++ and Rust.
_DATA_FIELDS = "_M_dataplus", "_M_str", "__data_", "__data", "data_ptr"
_LENGTH_FIELDS = "_M_string_length", "_M_len", "__size_", "__size", "length"
_CLONE = re.compile(r"\.(?:isra|constprop|llvm|argprom|specialized)\b")
_SCOPE_ENTRY = re.compile(r"^Symbol (\S+) is (.*?)(?:, length \d+)?\.$", re.MULTILINE | re.DOTALL)
_RANGE = re.compile(r"Range (0x\w+)-(0x\w+): (.*?)(?=\n *(?:Range|Base)|\Z)", re.DOTALL)
_IN_A_REGISTER = re.compile(r"a variable in \$(\w+)(?: \[\d+-byte piece\])?")


def describe(functions: list[tuple[str, int]]) -> list[Json]:
    """Return the `file` and `signature` of each function that has debug information."""
    found: list[Json] = [{} for _function in functions]
    for entry, (name, address) in zip(found, functions):
        symbol = symbols.function_at(address)
        with suppress(gdb.error, RuntimeError):
            if symbol and symbol.symtab and not symbol.symtab.filename.endswith((".S", ".s")):
                signature = _signature(symbol, address, bool(_CLONE.search(name)))
                entry.update(file=symbol.symtab.fullname(), signature=signature)
    return found


def callers(address: int) -> list[Json]:
    """The place of the call that returns to `address`, then those that it was inlined into."""
    place, block = gdb.find_pc_line(address - 1), gdb.block_for_pc(address - 1)
    symtab, line, found = place.symtab, place.line, []
    while block is not None:
        if function := block.function:
            where = {"file": symtab.fullname(), "line": line} if symtab and line else {}
            found.append({"function": locations.bare_name(function), **where})
            # gdb gives an inlined function the place of its call.
            symtab, line = function.symtab, function.line
        block = block.superblock
    return found or [{"function": symbols.linker_symbol(address - 1)[0]}]


def _signature(function: gdb.Symbol, address: int, is_clone: bool) -> Json:
    block = gdb.block_for_pc(address)
    while block is not None and block.superblock is not None and not block.superblock.is_static:
        block = block.superblock
    producer = (function.symtab.producer or "") if function.symtab else ""
    is_rust = "rustc" in producer
    places = _places(block, address) if block else {}
    # LLVM drops the arguments and results of a private function without renaming it.
    is_private = "clang" in producer and gdb.lookup_global_symbol(function.name) is None
    is_optimised = bool(places) or not (is_rust or _has_a_plain_start(address))
    is_rearranged = is_clone or (is_private and is_optimised)
    parameters = []
    for symbol in (each for each in block or () if each.is_argument and each.type):
        assert symbol.type is not None
        parameter = _parameter(symbol.name, symbol.type, is_rust)
        stated = places.get(symbol.name)
        fits = stated and len(stated) == -(-symbol.type.sizeof // 8)
        if stated and fits and parameter["passing"] != ["reference"]:
            parameter["stated"] = stated
        elif is_rearranged:
            parameter["stated"] = stated if stated == ["optimized_out"] else ["unknown"]
        parameters.append(parameter)
    assert function.type is not None
    returned = function.type.target()
    if returned.strip_typedefs().code == gdb.TYPE_CODE_VOID or (is_rust and not returned.sizeof):
        return {"parameters": parameters, "result": None}
    result = _parameter("result", returned, is_rust, is_result=True)
    result["stated"] = ["unknown"] if is_rearranged else []
    return {"parameters": parameters, "result": result}


def _has_a_plain_start(address: int) -> bool:
    """Whether the function sets up its frame first, as clang's do without optimisation."""
    code = bytes(gdb.selected_inferior().read_memory(address, 8))
    return b"\x55\x48\x89\xe5" in code


def _places(block: gdb.Block, address: int) -> dict[str, list[str]]:
    """The registers of those parameters that the debug information places at the very entry."""
    found: dict[str, list[str]] = {}
    try:
        scopes = console(f"info scope *{address:#x}")
    except gdb.error:
        # gdb cannot print every expression that it can evaluate.
        return found
    # The scopes come innermost first, and an inlined call can begin at the entry too.
    for name, text in _SCOPE_ENTRY.findall(scopes):
        found.pop(name, None)
        if text.startswith("multi-location"):
            ranges = _RANGE.findall(text)
            text = next((x for a, b, x in ranges if int(a, 16) <= address < int(b, 16)), "")
        parts = [_IN_A_REGISTER.fullmatch(each.strip()) for each in text.split(", and ")]
        if all(parts):
            found[name] = [each[1].replace("ymm", "xmm") for each in parts if each]
        elif text.startswith("optimized out"):
            found[name] = ["optimized_out"]
    names = {each.name for each in block if each.is_argument}
    return {name: place for name, place in found.items() if name in names}


def _parameter(name: str, declared: gdb.Type, is_rust: bool, is_result: bool = False) -> Json:
    kind = declared.strip_typedefs()
    passing = _rust_passing(kind, is_result) if is_rust else _passing(kind, is_result)
    shape = _shape(declared, may_follow=True, may_open=True)
    return {"name": name, "shape": shape, "passing": passing, "alignment": kind.alignof}


def _shape(declared: gdb.Type, may_follow: bool, may_open: bool) -> Json:
    kind = declared.strip_typedefs()
    shape: Json = {"kind": "opaque", "type": type_name(declared), "size": kind.sizeof}
    if kind.code in (gdb.TYPE_CODE_PTR, *records.REFERENCES):
        target = kind.target().strip_typedefs()
        if kind.code == gdb.TYPE_CODE_PTR and target.name in _CHARACTERS and target.sizeof == 1:
            return {**shape, "kind": "c_string"}
        inner = _shape(kind.target(), may_follow=False, may_open=True) if may_follow else shape
        is_a_buffer = kind.code == gdb.TYPE_CODE_PTR and target.sizeof == 1
        if inner["kind"] != "opaque" and not is_a_buffer:
            return {**shape, "kind": "pointer", "target": inner}
        slot = {"type": shape["type"], "size": 8, "encoding": "pointer"}
        return {**shape, "kind": "scalar", "slot": slot}
    if kind.code == gdb.TYPE_CODE_ARRAY and kind.target().strip_typedefs().name in _CHARACTERS:
        return {**shape, "kind": "characters"} if kind.sizeof else shape
    if kind.code == gdb.TYPE_CODE_STRUCT:
        return {**shape, **_struct(kind, may_open)}
    slot = storage.encoding_of(declared)
    return shape if slot["encoding"] == "bytes" else {**shape, "kind": "scalar", "slot": slot}


def _struct(kind: gdb.Type, may_open: bool) -> Json:
    # clang leaves out the members of libc++'s string, whose layout is fixed by its ABI.
    if (kind.name or "").startswith("std::__1::basic_string<char,"):
        return {"kind": "string", "size": 24, "data_at": 16, "length_at": 8, "may_be_short": True}
    fields = _fields(kind)
    if _STRINGS.match(kind.name or ""):
        at = {field.name: offset for offset, field in fields}
        data = (at[x] for x in _DATA_FIELDS if x in at)
        length = (at[x] for x in _LENGTH_FIELDS if x in at)
        places = next(zip(data, length), None)
        return {"kind": "string", "data_at": places[0], "length_at": places[1]} if places else {}
    # A library's class means nothing by its raw members, and a Rust enum has them all at once.
    is_library = (kind.name or "").startswith(("std::", "core::", "alloc::"))
    if not may_open or not fields or is_library or kind.dynamic:
        return {}
    members = []
    for offset, field in fields[:_MAX_MEMBERS]:
        assert field.type is not None
        shape = _shape(field.type, may_follow=False, may_open=False)
        if field.bitsize and "slot" in shape:
            shape["slot"].update(bit_offset=(field.bitpos or 0) % 8, bit_size=field.bitsize)
        if shape["kind"] != "opaque":
            members.append((records.field_name(field), offset, shape))
    return {"kind": "record", "members": members, "is_whole": len(members) == len(fields)}


def _fields(kind: gdb.Type, start: int = 0) -> list[tuple[int, gdb.Field]]:
    """List the data members with their offsets, inherited ones too, but not a virtual base's."""
    found = []
    for field in kind.fields():
        if records.is_static(field) or field.type is None or (field.bitpos or 0) < 0:
            continue
        if field.bitpos is not None and field.is_base_class:
            found += _fields(field.type.strip_typedefs(), start + field.bitpos // 8)
        elif field.bitpos is not None and not field.artificial:
            found.append((start + field.bitpos // 8, field))
    return found


def _passing(kind: gdb.Type, is_result: bool) -> list[str]:
    if kind.code in records.RECORDS:
        is_trivial = _is_trivial(kind)
        if is_trivial is None:
            return ["memory" if is_result and kind.sizeof > 16 else "unknown"]
        if not is_trivial:
            return ["reference"]
    if kind.sizeof > 16 and not _is_exotic(kind):
        return ["memory"]
    classes = [""] * -(-kind.sizeof // 8)
    for offset, leaf in _leaves(kind, 0):
        if _is_exotic(leaf) or offset % max(leaf.alignof, 1):
            return ["unknown"]
        for word in range(offset // 8, -(-(offset + leaf.sizeof) // 8)):
            is_float = leaf.code == gdb.TYPE_CODE_FLT and classes[word] != "integer"
            classes[word] = "float" if is_float else "integer"
    return classes if classes and all(classes) else ["unknown"]


def _rust_passing(kind: gdb.Type, is_result: bool) -> list[str]:
    """Classify a Rust type. It has no stable ABI, but scalars and slices have never changed."""
    if kind.code not in (*records.RECORDS, gdb.TYPE_CODE_ARRAY):
        return _passing(kind, is_result)
    if (kind.name or "").startswith("&") and kind.sizeof == 16:
        return ["integer", "integer"]
    return ["reference" if kind.sizeof > 16 and (is_result or not kind.dynamic) else "unknown"]


def _is_exotic(kind: gdb.Type) -> bool:
    is_vector = kind.code == gdb.TYPE_CODE_ARRAY and "vector_size" in str(kind)
    is_long_double = kind.code == gdb.TYPE_CODE_FLT and kind.sizeof > 8
    return is_vector or is_long_double or kind.code == gdb.TYPE_CODE_COMPLEX


def _leaves(kind: gdb.Type, start: int) -> list[tuple[int, gdb.Type]]:
    kind = kind.strip_typedefs()
    if kind.code in records.RECORDS:
        byte = gdb.lookup_type("char")
        parts = ((at, byte if x.bitsize else x.type) for at, x in _fields(kind, start))
        return [each for at, part in parts if part for each in _leaves(part, at)]
    if kind.code == gdb.TYPE_CODE_ARRAY and not _is_exotic(kind):
        places = range(start, start + kind.sizeof, max(kind.target().sizeof, 1))
        return [each for at in places for each in _leaves(kind.target(), at)]
    return [(start, kind)]


def _is_trivial(kind: gdb.Type) -> bool | None:
    """Whether it is copied as bytes. None if unsure: to gdb, a defaulted member looks written."""
    kind, name = kind.strip_typedefs(), kind.strip_typedefs().name or ""
    if kind.code == gdb.TYPE_CODE_ARRAY:
        return _is_trivial(kind.target())
    if kind.code not in records.RECORDS or re.match(r"std::(?:__1::)?basic_string_view<", name):
        return True
    if _OWNING.match(name) or any((x.name or "").startswith("_vptr") for x in kind.fields()):
        return False
    parts = [_is_trivial(x.type) for x in kind.fields() if x.type and not records.is_static(x)]
    if False in parts and kind.code == gdb.TYPE_CODE_STRUCT:
        return False
    if not all(parts) or not kind.sizeof:
        return None
    short = re.escape(name.partition("<")[0].rpartition("::")[2])
    try:
        text = console(f"ptype/r {name}") if name else ""
    except gdb.error:
        # C has its own namespace for the names of structs, and no such members.
        return True if re.fullmatch(r"\w+", name) else None
    pattern = rf"~{short}\(|\b{short}\((?:const )?[^,()]*{short}[^()]*&\)"
    return None if re.search(pattern, text) else True
