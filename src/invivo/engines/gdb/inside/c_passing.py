"""How the System V ABI for x86-64 passes a type of C or C++."""

from __future__ import annotations

import re

import gdb

from . import records
from .console import console
from .trace_shapes import data_fields, held_by_optional

_OWNING = re.compile(
    r"std::(?:__cxx11::|__1::)?(?:basic_string|vector|(?:unique|shared|weak)_ptr|function|list"
    r"|(?:unordered_)?(?:multi)?(?:map|set)|deque)<"
)
# Their special members are defaulted where those of what they hold are trivial.
_AS_THEIR_CONTENT = re.compile(r"std::(?:__1::)?(?:optional|pair|array)<")
_ALWAYS_TRIVIAL = re.compile(r"std::(?:__1::)?(?:basic_string_view|span|chrono::duration)<")


def passing(kind: gdb.Type, is_result: bool) -> list[str]:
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


def _is_exotic(kind: gdb.Type) -> bool:
    is_vector = kind.code == gdb.TYPE_CODE_ARRAY and "vector_size" in str(kind)
    is_long_double = kind.code == gdb.TYPE_CODE_FLT and kind.sizeof > 8
    return is_vector or is_long_double or kind.code == gdb.TYPE_CODE_COMPLEX


def _leaves(kind: gdb.Type, start: int) -> list[tuple[int, gdb.Type]]:
    kind = kind.strip_typedefs()
    if kind.code in records.RECORDS:
        byte = gdb.lookup_type("char")
        parts = ((at, byte if x.bitsize else x.type) for at, x in data_fields(kind, start))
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
    if kind.code not in records.RECORDS or _ALWAYS_TRIVIAL.match(name):
        return True
    if _AS_THEIR_CONTENT.match(name) and (content := _content_of(kind)):
        held = [_is_trivial(each) for each in content]
        return False if False in held else None if None in held else True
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


def _content_of(kind: gdb.Type) -> list[gdb.Type]:
    if (held := held_by_optional(kind)) is not None:
        return [held[0]]
    return [field.type for _offset, field in data_fields(kind) if field.type is not None]
