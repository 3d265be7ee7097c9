"""Sees through the library types of C++ and Rust: strings, containers and wrappers.

Contiguous types are read directly, so that any page of them costs the same and garbage is
recognised. The rest goes through the pretty-printers that ship with the libraries.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, Callable, NamedTuple, Union

import gdb

from .problems import BadValueError
from .records import RECORDS, bare, is_static, pointer_to

_GARBAGE = "not valid: not yet constructed, moved or corrupt"
_LARGEST_PLAUSIBLE = 1 << 36
_CHARACTERS = {"char", "wchar_t", "char8_t", "char16_t", "char32_t"}
_OCTETS = {"unsigned char", "u8", "std::byte"}
TRANSPARENT = re.compile(
    r"std::(?:array|atomic|__atomic_base|__atomic_float|reference_wrapper)<"
    r"|core::(?:cell::(?:Unsafe)?Cell|sync::atomic::Atomic|ptr::non_null::NonNull"
    r"|ptr::unique::Unique|mem::manually_drop::ManuallyDrop|num::niche_types::|pin::Pin)"
    r"|std::path::PathBuf$|std::ffi::os_str::OsString$|std::sys::os_str::bytes::Buf$"
)
STRING = re.compile(r"std::__cxx11::basic_string<(\w+),.*>$")
_SIZE = re.compile(r"(?:with |size=|of length )(-?\d+)")


class Text(NamedTuple):
    """A string. `first` is its first unit or an array of them. Without a `length`, NUL ends it."""

    first: gdb.Value
    unit: int
    length: int | None
    capacity: int | None = None
    binary: bool = False


class Items(NamedTuple):
    """A container. `start_at(n)` yields (key, value) from the nth on; a sequence has no keys."""

    kind: str
    label: str
    total: int | None
    start_at: Callable[[int], Iterator[tuple[Any, gdb.Value]]]
    indexed: bool = False


class Wrapper(NamedTuple):
    """A smart pointer, cell or optional. `inner` is None if it holds nothing."""

    label: str
    inner: gdb.Value | None


Shape = Union[Text, Items, Wrapper]


def shape_of(value: gdb.Value) -> Shape | None:
    kind = bare(value)
    if kind.code == gdb.TYPE_CODE_PTR:
        is_text = points_to_text(kind) and int(value)
        return Text(value.dereference(), kind.target().sizeof, None) if is_text else None
    if kind.code == gdb.TYPE_CODE_ARRAY:
        return _array(value, kind)
    if kind.code not in RECORDS:
        return None
    return _known(value, kind) or _printed(value, kind)


def short_name(kind: gdb.Type) -> str:
    return (kind.name or "").partition("<")[0].rpartition("::")[2]


def points_to_text(pointer: gdb.Type) -> bool:
    # C also keeps strings behind `unsigned char *`, but not behind `uint8_t *`.
    is_unsigned_char = pointer.target().unqualified().name == "unsigned char"
    return is_unsigned_char or is_character(pointer.target().strip_typedefs())


def is_character(unit: gdb.Type) -> bool:
    name = unit.unqualified().name
    return name in _CHARACTERS and not (name == "char" and unit.sizeof == 4)  # That is Rust's.


def is_octet(unit: gdb.Type) -> bool:
    return unit.unqualified().name in _OCTETS


def has_byte_items(unit: gdb.Type) -> bool:
    """Whether a vector or slice of this type counts as a string."""
    return unit.sizeof == 1 and (is_octet(unit) or is_character(unit))


def is_text_slice(name: str) -> bool:
    return bool(re.search(r"(?:[&< ]str\b|::(?:Path|OsStr)\b)(?:, .*>)?$", name))


def _array(value: gdb.Value, kind: gdb.Type) -> Shape:
    unit = kind.target().strip_typedefs()
    length = kind.sizeof // unit.sizeof if unit.sizeof else 0
    if not length and "[variable length]" in str(kind):
        raise BadValueError("its length is not known")
    if is_character(unit):
        # Old C declares a trailing array of any length with one element.
        return Text(value, unit.sizeof, None, capacity=length if length > 1 else None)
    if is_octet(unit):
        return Text(value, 1, length, binary=True)
    return _indexed("", length, lambda index: value[index])


def _indexed(label: str, total: int, item: Callable[[int], gdb.Value]) -> Items:
    def start_at(start: int) -> Iterator[tuple[Any, gdb.Value]]:
        return ((None, item(index)) for index in range(start, total))

    return Items("sequence", label, total, start_at, indexed=True)


def _span(label: str, first: gdb.Value, length: int, text: bool = False) -> Shape:
    unit = bare(first).target().strip_typedefs()
    if not 0 <= length <= _LARGEST_PLAUSIBLE:
        raise BadValueError(_GARBAGE)
    if length and unit.sizeof:
        try:
            for address in (int(first), int(first) + length * unit.sizeof - 1):
                gdb.selected_inferior().read_memory(address, 1)
        except (gdb.error, OverflowError):
            raise BadValueError(_GARBAGE) from None
    if text or has_byte_items(unit):
        return Text(first.dereference(), unit.sizeof, length, binary=not text)
    return _indexed(label, length, lambda index: (first + index).dereference())


def _known(value: gdb.Value, kind: gdb.Type) -> Shape | None:
    name = kind.name or ""
    fields = [field for field in kind.fields() if not is_static(field)]
    names = [field.name for field in fields]
    if TRANSPARENT.match(name):
        return Wrapper("", value[fields[-1]]) if fields else None
    if (string := STRING.match(name)) and value.address is not None:
        # clang leaves the definition to libstdc++, whose ABI fixes a pointer and then a length.
        words = pointer_to(value).cast(gdb.lookup_type(string[1]).pointer().pointer())
        return _span("", words[0], int(words[1]), text=True)
    if name.startswith("std::vector<") and not name.startswith("std::vector<bool,"):
        return _vector(value["_M_impl"])
    if names == ["data_ptr", "length"]:
        text = is_text_slice(name)
        first = value["data_ptr"]
        first = first.cast(gdb.lookup_type("unsigned char").pointer()) if text else first
        return _span("", first, int(value["length"]), text)
    if name == "alloc::string::String":
        return _rust_vector(value["vec"], text=True)
    if name.startswith("alloc::vec::Vec<"):
        return _rust_vector(value, text=False)
    return None


def _vector(data: gdb.Value) -> Shape:
    start, finish, end = (data[name] for name in ("_M_start", "_M_finish", "_M_end_of_storage"))
    length, rest = divmod(int(finish) - int(start), bare(start).target().sizeof)
    if rest or not int(start) <= int(finish) <= int(end) or (int(end) and not int(start)):
        raise BadValueError(_GARBAGE)
    return _span("vector", start, length)


def _rust_vector(value: gdb.Value, text: bool) -> Shape:
    # Each release of Rust wraps the pointer in other layers.
    pointer = value["buf"]
    while bare(pointer).code != gdb.TYPE_CODE_PTR:
        fields = bare(pointer).fields()
        pointer = pointer[next((each for each in fields if each.name == "ptr"), fields[0])]
    first = pointer.cast(bare(value).template_argument(0).pointer())
    return _span("Vec", first, int(value["len"]), text)


def _printed(value: gdb.Value, kind: gdb.Type) -> Shape | None:
    printer: Any = gdb.default_visualizer(value)
    if printer is None:
        return None
    label = short_name(kind)
    if label in ("optional", "variant", "any"):
        held = getattr(printer, "contained_value", getattr(printer, "_contained_value", None))
        return Wrapper(label, held)
    hint = printer.display_hint() if hasattr(printer, "display_hint") else None
    summary = printer.to_string() if hasattr(printer, "to_string") else None
    if type(summary).__name__ == "LazyString":
        lazy: Any = summary
        unit = lazy.type.strip_typedefs().target()
        return _span("", gdb.Value(lazy.address).cast(unit.pointer()), lazy.length, text=True)
    if not hasattr(printer, "children"):
        return Wrapper("", summary) if isinstance(summary, gdb.Value) else None
    if label in ("unique_ptr", "shared_ptr", "weak_ptr", "Rc", "Arc", "RefCell", "Ref", "RefMut"):
        expired = "expired" in str(summary).rpartition("(")[2]
        return Wrapper(label, None if expired else next(iter(printer.children()))[1])
    counted = _SIZE.search(summary) if isinstance(summary, str) else None
    total = int(counted[1]) if counted else _list_size(value, label)
    if total is not None and not 0 <= total <= _LARGEST_PLAUSIBLE:
        raise BadValueError(_GARBAGE)

    def start_at(start: int) -> Iterator[tuple[Any, gdb.Value]]:
        children = (_as_value(child) for _name, child in printer.children())
        pairs = zip(children, children) if hint == "map" else ((None, each) for each in children)
        return islice(pairs, start, total)

    return Items("map" if hint == "map" else "sequence", label, total, start_at)


def _list_size(value: gdb.Value, label: str) -> int | None:
    try:
        return int(value["_M_impl"]["_M_node"]["_M_size"]) if label == "list" else None
    except gdb.error:
        return None


def _as_value(child: Any) -> gdb.Value:
    if isinstance(child, str):
        raise BadValueError(child)
    return child if isinstance(child, gdb.Value) else gdb.Value(child)
