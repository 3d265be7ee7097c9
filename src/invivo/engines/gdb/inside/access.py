"""Reaching into values: members, items, lengths and text, through pointers and wrappers."""

from __future__ import annotations

from contextlib import nullcontext, suppress
from itertools import chain

import gdb

from . import arithmetic, cpp_search, memory, names, numbers, records, rust_search, texts
from .forms import is_only_declared, size_of
from .problems import BadValueError, UnknownNameError, time_limit
from .records import RECORDS, REFERENCES, bare, pointer_to
from .searches import Key, Search
from .shapes import Items, Text, Wrapper, shape_of
from .values import type_name

_LONGEST_COMPARED = 1 << 20


def as_scalar(value: gdb.Value) -> gdb.Value:
    """Unwrap a value for arithmetic: the number in an atomic, the pointer in a smart pointer."""
    kind = bare(value)
    if kind.code == gdb.TYPE_CODE_ARRAY and value.address is not None:
        return pointer_to(value[0])
    if records.is_synthetic(value):
        raise BadValueError("only what it points to was kept", "optimized_out")
    if kind.code not in (*RECORDS, gdb.TYPE_CODE_ARRAY):
        return value
    shape = shape_of(value)
    if isinstance(shape, Wrapper) and shape.inner is not None:
        return as_scalar(shape.inner)
    raise BadValueError(f"{type_name(value.type)} is not a number or a pointer", "unsupported")


def inside(value: gdb.Value) -> gdb.Value | None:
    """What a pointer, smart pointer or wrapper holds."""
    kind = bare(value)
    if kind.code in REFERENCES:
        return value.referenced_value()
    if kind.code == gdb.TYPE_CODE_PTR:
        return value.dereference()
    if kind.code == gdb.TYPE_CODE_ARRAY:
        return value[0]
    shape = shape_of(value)
    if not isinstance(shape, Wrapper):
        return None
    if shape.inner is None:
        raise BadValueError(f"the {shape.label} is empty")
    is_bare_pointer = not shape.label and bare(shape.inner).code == gdb.TYPE_CODE_PTR
    points = shape.label.endswith("_ptr") or is_bare_pointer
    return shape.inner.dereference() if points else shape.inner


def member_of(value: gdb.Value, name: str) -> gdb.Value:
    return find_member(value, name)[1]


def find_member(value: gdb.Value, name: str) -> tuple[gdb.Value, gdb.Value]:
    """Find a member through any pointers and wrappers (`.` is `->`). Return its record and it."""
    known: list[str] = []
    current: gdb.Value | None = value
    for _level in range(16):
        if current is None:
            break
        value = current
        if active := records.variant(value):
            if name == active[0]:
                return value, active[1]
            value = active[1]
        if bare(value).code in RECORDS:
            if (found := _own_member(value, name)) is not None:
                return value, found
            known = [each for each, _value in records.members(records.most_derived(value))]
            if active and known == ["0"]:
                current = value["__0"]
                continue
        current = inside(value)
    listed = ", ".join([*known[:16], "…"] if len(known) > 16 else known)
    listing = f"; it has {listed}" if known else ""
    raise UnknownNameError("", f"{type_name(value.type)} has no member `{name}`{listing}")


def _own_member(value: gdb.Value, name: str) -> gdb.Value | None:
    owner, _, name = name.rpartition("::")
    if owner:
        value = value.cast(names.find_type(owner))
    for candidate in (value, records.most_derived(value)):
        try:
            member = candidate[f"__{name}" if name.isdigit() else name]
        except gdb.MemoryError:
            raise
        except gdb.error as error:
            if "ambiguous" in str(error):
                raise
            continue
        if bare(member).code not in (gdb.TYPE_CODE_METHOD, gdb.TYPE_CODE_FUNC):
            return member
    return None


def _collection(value: gdb.Value) -> Text | Items | None:
    """The string or container that `value` is, or that it refers to."""
    for _level in range(16):
        shape = shape_of(value)
        if isinstance(shape, (Text, Items)):
            return shape
        if not (shape or _is_reference(value)) or (inner := inside(value)) is None:
            break
        value = inner
    return None


def _is_reference(value: gdb.Value) -> bool:
    """Whether it is a Rust reference or box, or points to a container: not indexed as an array."""
    kind = bare(value)
    if kind.code != gdb.TYPE_CODE_PTR:
        return kind.code in REFERENCES
    if (kind.name or "").startswith(("&", "alloc::boxed::Box")):
        return True
    is_record = kind.target().strip_typedefs().code in RECORDS
    return is_record and shape_of(value.dereference()) is not None


def _required(value: gdb.Value) -> Text | Items:
    if (found := _collection(value)) is None:
        raise BadValueError(f"{type_name(value.type)} is not a known container", "unsupported")
    return found


def is_array_pointer(kind: gdb.Type) -> bool:
    """Whether `[number]` counts whole records from it, as in C++, even if they are containers."""
    # Each of Rust's pointer types has a name.
    is_plain = kind.code == gdb.TYPE_CODE_PTR and not kind.name
    return is_plain and kind.target().strip_typedefs().code in RECORDS


def subscript(value: gdb.Value, key: gdb.Value) -> gdb.Value:
    if is_array_pointer(bare(value)) and numbers.is_integral(key.type):
        item, first = bare(value).target(), int(as_scalar(value))
        return memory.object_at(first + numbers.integer_in(key) * size_of(item), item)
    return item_of(value, key)


def item_of(value: gdb.Value, key: gdb.Value) -> gdb.Value:
    kind = bare(value)
    # The items of an array of declared strings have no size that gdb knows.
    is_array = kind.code == gdb.TYPE_CODE_ARRAY and not is_only_declared(kind.target())
    if is_array or (kind.code == gdb.TYPE_CODE_PTR and not _is_reference(value)):
        index = int(as_scalar(key))
        length = kind.sizeof // max(kind.target().sizeof, 1) if is_array else 0
        # Old C declares a trailing array of any length with one element.
        if length > 1:
            _check_index(index, length)
            return value[index]
        return (as_scalar(value) + index).dereference()
    shape = _required(value)
    if isinstance(shape, Text):
        index = int(as_scalar(key))
        _check_index(index, length_of(value))
        in_array = bare(shape.first).code == gdb.TYPE_CODE_ARRAY
        return (shape.first if in_array else pointer_to(shape.first))[index]
    with nullcontext() if shape.indexed else time_limit():
        if shape.kind == "map":
            found = _entry_of(shape, key)
        else:
            index = int(as_scalar(key))
            _check_index(index, shape.total)
            found = next((item for _key, item in shape.start_at(index)), None)
    if found is None:
        raise BadValueError("there is no such entry")
    return found


def _entry_of(items: Items, key: gdb.Value) -> gdb.Value | None:
    """A map's value for this key, or else the item that equals it."""
    search = _search(items.container, key)
    walk = () if search.is_complete else items.start_at(0)
    for candidate, item in chain(search.candidates, walk):
        if compare_values("==", item if candidate is None else candidate, key):
            return item
    if search.has_own_comparison:
        note = "no key is equal to it, but the container's own comparison might accept one"
        raise BadValueError(note, "unsupported")
    return None


def _search(container: gdb.Value | None, key: gdb.Value) -> Search:
    for library in (cpp_search, rust_search):
        # With a layout that is not the known one, the entries can still be walked.
        with suppress(gdb.error, RuntimeError):
            if container is not None and library.CONTAINER.match(bare(container).name or ""):
                stored = bare(container).template_argument(0).strip_typedefs()
                read_key = _number_in if stored.code not in RECORDS else _narrow_text_in
                found: Search = library.search(container, read_key(key), read_key)
                return found
    return Search()


def _number_in(key: gdb.Value) -> Key | None:
    if numbers.is_integral(key.type):
        return numbers.integer_in(key)
    return int(key) if bare(key).code == gdb.TYPE_CODE_PTR else None


def _narrow_text_in(key: gdb.Value) -> Key | None:
    shape = _collection(key)
    return bytes_of(key) if isinstance(shape, Text) and shape.unit == 1 else None


def _as_utf8(value: gdb.Value) -> bytes:
    """So that a wide string can be compared with a literal."""
    shape = _collection(value)
    return texts.as_utf8(bytes_of(value), shape.unit if isinstance(shape, Text) else 1)


def _check_index(index: int, length: int | None) -> None:
    if index < 0 or (length is not None and index >= length):
        raise BadValueError(f"index {index} is out of range: the length is {length}")


def length_of(value: gdb.Value) -> int:
    shape = _required(value)
    if isinstance(shape, Text):
        return shape.length if shape.length is not None else len(bytes_of(value)) // shape.unit
    if shape.total is not None:
        return shape.total
    with time_limit():
        return sum(1 for _each in shape.start_at(0))


def contains(value: gdb.Value, wanted: gdb.Value) -> bool:
    shape = _required(value)
    if isinstance(shape, Text):
        return _as_utf8(wanted) in _as_utf8(value)
    with time_limit():
        return _entry_of(shape, wanted) is not None


def bytes_of(value: gdb.Value) -> bytes:
    shape = _collection(value)
    if not isinstance(shape, Text):
        raise BadValueError(f"{type_name(value.type)} is not a string", "unsupported")
    if value.address is None and bare(value).code == gdb.TYPE_CODE_ARRAY:
        shape = shape._replace(capacity=bare(value).sizeof // shape.unit)
    data, ended = texts.read(shape, 0, _LONGEST_COMPARED)
    if not ended:
        raise BadValueError("the string is longer than 1 MiB", "unsupported")
    return data


def compare_values(sign: str, left: gdb.Value, right: gdb.Value, language: str = "c++") -> bool:
    """Compare two values. Two strings compare by content."""
    if isinstance(_collection(left), Text) and isinstance(_collection(right), Text):
        return arithmetic.COMPARISONS[sign](_as_utf8(left), _as_utf8(right))
    return arithmetic.compare(sign, as_scalar(left), as_scalar(right), language)
