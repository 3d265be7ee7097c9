"""Sees through the library types of C++ and Rust: strings, containers and wrappers.

Contiguous types are read directly, so that any page of them costs the same and garbage is
recognised. The rest goes through the pretty-printers that ship with libstdc++ and Rust.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import gdb

from . import io_errors, libcxx, rust_tables, tokio_locks, trait_objects
from .forms import (
    Items,
    Shape,
    Text,
    Wrapper,
    indexed,
    is_character,
    is_octet,
    is_only_declared,
    plausible,
    short_name,
    span,
    vector,
)
from .problems import BadValueError
from .records import RECORDS, bare, is_static, pointer_to

__all__ = ["Items", "Text", "Wrapper", "shape_of", "short_name"]

TRANSPARENT = re.compile(
    r"std::(?:array|atomic|__atomic_base|__atomic_float|reference_wrapper)<|__gnu_cxx::__normal_iterator<"
    r"|core::(?:cell::(?:Unsafe)?Cell|sync::atomic::Atomic|ptr::non_null::NonNull"
    r"|ptr::unique::Unique|mem::manually_drop::ManuallyDrop|num::niche_types::|pin::Pin)"
    r"|std::path::PathBuf$|std::ffi::os_str::OsString$|std::sys::os_str::bytes::Buf$"
)
STRING = re.compile(r"std::__cxx11::basic_string<(\w+),.*>$")
_SIZE = re.compile(r"(?:with |size=|of length )(-?\d+)")


def shape_of(value: gdb.Value) -> Shape | None:
    kind = bare(value)
    if kind.code == gdb.TYPE_CODE_PTR:
        is_text = points_to_text(kind) and int(value)
        return Text(value.dereference(), kind.target().sizeof, None) if is_text else None
    if kind.code == gdb.TYPE_CODE_ARRAY:
        return _array(value, kind)
    if kind.code not in RECORDS:
        return None
    if libcxx.NAME.match(kind.name or ""):
        return libcxx.shape_of(value)
    return trait_objects.shape_of(value) or _known(value, kind) or _printed(value, kind)


def points_to_text(pointer: gdb.Type) -> bool:
    # C also keeps strings behind `unsigned char *`, but not behind `uint8_t *`.
    is_unsigned_char = pointer.target().unqualified().name == "unsigned char"
    return is_unsigned_char or is_character(pointer.target().strip_typedefs())


def is_text_slice(name: str) -> bool:
    return bool(re.search(r"(?:[&< ]str\b|::(?:Path|OsStr)\b)(?:, .*>)?$", name))


def _array(value: gdb.Value, kind: gdb.Type) -> Shape:
    unit = kind.target().strip_typedefs()
    if is_only_declared(unit):
        first = pointer_to(value).cast(kind.target().pointer())
        return span("", first, kind.range()[1] + 1)
    length = kind.sizeof // unit.sizeof if unit.sizeof else 0
    if not length and "[variable length]" in str(kind):
        raise BadValueError("its length is not known")
    if is_character(unit):
        # Old C declares a trailing array of any length with one element.
        return Text(value, unit.sizeof, None, capacity=length if length > 1 else None)
    if is_octet(unit):
        return Text(value, 1, length, binary=True)
    return indexed("", length, lambda index: value[index])


def _known(value: gdb.Value, kind: gdb.Type) -> Shape | None:
    name = kind.name or ""
    fields = [field for field in kind.fields() if not is_static(field)]
    names = [field.name for field in fields]
    if TRANSPARENT.match(name):
        return Wrapper("", value[fields[-1]]) if fields else None
    if (string := STRING.match(name)) and value.address is not None:
        # clang leaves the definition to libstdc++, whose ABI fixes a pointer and then a length.
        words = pointer_to(value).cast(gdb.lookup_type(string[1]).pointer().pointer())
        return span("", words[0], int(words[1]), text=True)
    if name.startswith("std::vector<") and not name.startswith("std::vector<bool,"):
        data = value["_M_impl"]
        return vector(data["_M_start"], data["_M_finish"], data["_M_end_of_storage"])
    if names == ["data_ptr", "length"]:
        text = is_text_slice(name)
        first = value["data_ptr"]
        first = first.cast(gdb.lookup_type("unsigned char").pointer()) if text else first
        return span("", first, int(value["length"]), text)
    if io_errors.NAME.match(name):
        return io_errors.shape_of(value)
    if tokio_locks.NAME.match(name):
        return tokio_locks.shape_of(value)
    if name == "alloc::string::String":
        return _rust_vector(value["vec"], text=True)
    if name.startswith("alloc::vec::Vec<"):
        return _rust_vector(value, text=False)
    return rust_tables.shape_of(value)


def _rust_vector(value: gdb.Value, text: bool) -> Shape:
    # Each release of Rust wraps the pointer in other layers.
    pointer = value["buf"]
    while bare(pointer).code != gdb.TYPE_CODE_PTR:
        fields = bare(pointer).fields()
        pointer = pointer[next((each for each in fields if each.name == "ptr"), fields[0])]
    first = pointer.cast(bare(value).template_argument(0).pointer())
    return span("Vec", first, int(value["len"]), text)


def _printed(value: gdb.Value, kind: gdb.Type) -> Shape | None:
    printer: Any = gdb.default_visualizer(value)
    label = short_name(kind)
    # The printer of a pair would hide the names of its members.
    if printer is None or label == "pair":
        return None
    if label in ("optional", "variant", "any"):
        held = getattr(printer, "contained_value", getattr(printer, "_contained_value", None))
        return Wrapper(label, held)
    hint = printer.display_hint() if hasattr(printer, "display_hint") else None
    summary = printer.to_string() if hasattr(printer, "to_string") else None
    if type(summary).__name__ == "LazyString":
        lazy: Any = summary
        unit = lazy.type.strip_typedefs().target()
        return span("", gdb.Value(lazy.address).cast(unit.pointer()), lazy.length, text=True)
    if not hasattr(printer, "children"):
        return Wrapper("", summary) if isinstance(summary, gdb.Value) else None
    if label in ("unique_ptr", "shared_ptr", "weak_ptr", "Rc", "Arc", "RefCell", "Ref", "RefMut"):
        expired = "expired" in str(summary).rpartition("(")[2]
        return Wrapper(label, None if expired else next(iter(printer.children()))[1])
    counted = _SIZE.search(summary) if isinstance(summary, str) else None
    total = int(counted[1]) if counted else _list_size(value, label)
    if total is not None:
        plausible(total)

    def start_at(start: int) -> Iterator[tuple[Any, gdb.Value]]:
        children = (_as_value(child) for _name, child in printer.children())
        pairs = zip(children, children) if hint == "map" else ((None, each) for each in children)
        return islice(pairs, start, total)

    return Items("map" if hint == "map" else "sequence", label, total, start_at, container=value)


def _list_size(value: gdb.Value, label: str) -> int | None:
    try:
        return int(value["_M_impl"]["_M_node"]["_M_size"]) if label == "list" else None
    except gdb.error:
        return None


def _as_value(child: Any) -> gdb.Value:
    if isinstance(child, str):
        raise BadValueError(child)
    return child if isinstance(child, gdb.Value) else gdb.Value(child)
