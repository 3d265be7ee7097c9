"""What a Rust `&dyn Trait`, `Box`, `Rc` or `Arc` points to. Its vtable tells the type."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from contextlib import suppress

import gdb

from . import memory
from .console import console
from .forms import GARBAGE, Wrapper, short_name
from .problems import BadValueError
from .records import bare

# The types that hold a trait object as their last field, and add nothing worth showing.
_HOLDERS = ("RcInner", "RcBox", "ArcInner", "RefCell", "Cell", "UnsafeCell", "Mutex", "RwLock")
_DYN = re.compile(r"\(?dyn ")
# A vtable has the destructor, the size, the alignment, and then the methods.
_SIZE, _ALIGNMENT, _FIRST_METHOD = 8, 16, 24
_OWN_METHOD = re.compile(r"<(.*) as [^<>]*(?:<.*>)?>::\w+")
_DESTRUCTOR = re.compile(r"core::ptr::drop_in_place(?:::)?<(.*)>")
_HASH = re.compile(r"::h[0-9a-f]{16}$|\[[0-9a-f]{8,16}\]")


def shape_of(value: gdb.Value) -> Wrapper | None:
    name = bare(value).name or ""
    if "dyn " not in name:
        return None
    if name.startswith(("alloc::rc::Rc<", "alloc::sync::Arc<")):
        value = value["ptr"]["pointer"]
    if [each.name for each in bare(value).fields()] != ["pointer", "vtable"]:
        return None
    if (offsets := _offsets_of_the_tail(bare(value["pointer"]).target())) is None:
        return None
    address, vtable = int(value["pointer"]), int(value["vtable"])
    try:
        size, alignment = memory.word(vtable + _SIZE), memory.word(vtable + _ALIGNMENT)
    except gdb.MemoryError:
        raise BadValueError(GARBAGE) from None
    address += sum(memory.aligned(each, alignment) for each in offsets)
    inner = _followed(gdb.Value(struct.pack("<2Q", address % (1 << 64), vtable), value.type))
    if inner is None or inner.type.sizeof != size:
        kind = _type_by_functions(vtable, size)
        inner = None if kind is None else memory.object_at(address, kind)
    return None if inner is None else Wrapper("dyn", inner, hides_type=True)


def _offsets_of_the_tail(kind: gdb.Type) -> list[int] | None:
    """Where each holder has the next. They move up to the alignment of the concrete type."""
    offsets = []
    while not _DYN.match(kind.name or ""):
        if short_name(kind) not in _HOLDERS:
            return None
        last = kind.fields()[-1]
        assert last.type is not None
        offsets.append((last.bitpos or 0) // 8)
        kind = last.type
    return offsets


def _followed(pointer: gdb.Value) -> gdb.Value | None:
    # gdb's Python cannot find a symbol by its address, but its Rust mode does.
    gdb.set_convenience_variable("_invivo_object", pointer)
    with suppress(gdb.error), gdb.with_parameter("language", "rust"):
        return gdb.parse_and_eval("*$_invivo_object")
    return None


def _type_by_functions(vtable: int, size: int) -> gdb.Type | None:
    """The standard library's vtables have no debug information, but their functions have names."""
    for offset, pattern in ((_FIRST_METHOD, _OWN_METHOD), (0, _DESTRUCTOR)):
        place = console(f"info symbol {memory.word(vtable + offset)}")
        function = _HASH.sub("", place.partition(" in section ")[0])
        if (named := pattern.fullmatch(function)) is None:
            continue
        # It is what `"text".into()` makes a `Box<dyn Error>` of.
        is_message = named[1].startswith("<alloc::boxed::") and named[1].endswith("::StringError")
        for found in types_named("alloc::string::String" if is_message else named[1]):
            if found.code != gdb.TYPE_CODE_NAMESPACE and found.sizeof == size:
                return found
    return None


def types_named(name: str) -> Iterator[gdb.Type]:
    """The first can be the namespace of the type's methods. A search for all is much slower."""
    domain = getattr(gdb, "SYMBOL_TYPE_DOMAIN", gdb.SYMBOL_STRUCT_DOMAIN)
    if (first := gdb.lookup_static_symbol(name, domain)) and first.type is not None:
        yield first.type
    symbols = gdb.lookup_static_symbols(name, domain)
    yield from (each.type for each in symbols if each.type is not None)
