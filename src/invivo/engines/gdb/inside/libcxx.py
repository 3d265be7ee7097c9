"""The library types of LLVM's libc++, for which few machines have pretty-printers.

Its members have been renamed over the years, so each has several spellings here.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import Callable

import gdb

from . import forms, memory
from .cpp_nodes import Entries, Entry, Table, Tree, linked
from .forms import GARBAGE, Items, Shape, Wrapper, plausible, short_name, span, stride_of
from .problems import BadValueError
from .records import bare, is_static, pointer_to

NAME = re.compile(r"std::__(?:1|2|ndk1|Cr)::\w+<.*>$")
STRING_SIZE = 24
VECTOR_ENDS = (("__begin_",), ("__end_",), ("__cap_", "__end_cap_"))

_ANY_EXTENT = (1 << 64) - 1


def is_known(kind: gdb.Type) -> bool:
    return short_name(kind) in _SHAPES


def shape_of(value: gdb.Value) -> Shape | None:
    reader = _SHAPES.get(short_name(bare(value)))
    try:
        return reader(value) if reader else None
    except _UnknownLayoutError:
        return None


class _UnknownLayoutError(Exception):
    """A member has none of the known names, so the value is shown as a plain record."""


def member(value: gdb.Value, *names: str) -> gdb.Value:
    """The first of these members. Before version 20, many are paired with an empty object."""
    for name in names:
        with suppress(gdb.error):
            found = value[name]
            if short_name(bare(found)) == "__compressed_pair":
                return found[bare(found).fields()[0]]["__value_"]
            return found
    raise _UnknownLayoutError


def unit_of(string: gdb.Type) -> gdb.Type:
    """From the name, because a type that is only declared has no template arguments."""
    return gdb.lookup_type(re.split("[<,>]", string.name or "")[1])


@cache
def has_data_first(string: str) -> bool:
    """Whether a string has the other layout, which is that of the second ABI."""
    with suppress(gdb.error, IndexError):
        return gdb.lookup_type(f"{string}::__long").fields()[0].name == "__data_"
    return string.startswith(("std::__2::", "std::__Cr::"))


def is_of_bits(vector: gdb.Type) -> bool:
    return (vector.name or "").partition("<")[2].startswith("bool,")


def _string(value: gdb.Value) -> Shape:
    if value.address is None:
        raise BadValueError("", "optimized_out")
    unit, address = unit_of(bare(value)), int(value.address)
    raw = memory.read(address, STRING_SIZE)
    words = [int.from_bytes(raw[at : at + 8], "little") for at in (0, 8, 16)]
    if has_data_first(bare(value).name or ""):
        is_long, short, inline = raw[-1] >> 7, raw[-1], address
        data, length, capacity = words[0], words[1], words[2] % (1 << 63)
    else:
        is_long, short, inline = raw[0] & 1, raw[0] >> 1, address + unit.sizeof
        capacity, length, data = words
    if not is_long:
        data, length, capacity = inline, short, (STRING_SIZE - 1) // unit.sizeof
    if length > capacity:
        raise BadValueError(GARBAGE)
    return span("", gdb.Value(data).cast(unit.pointer()), length, text=True)


def _string_view(value: gdb.Value) -> Shape:
    length = int(member(value, "__size_", "__size"))
    return span("", member(value, "__data_", "__data"), length, text=True)


def _span(value: gdb.Value) -> Shape:
    extent = re.search(r"(\d+)[ULul]*>$", bare(value).name or "")
    is_fixed = extent and int(extent[1]) != _ANY_EXTENT
    length = extent[1] if extent and is_fixed else member(value, "__size_", "__size")
    return span(short_name(bare(value)), member(value, "__data_", "__data"), int(length))


def _vector(value: gdb.Value) -> Shape:
    if not is_of_bits(bare(value)):
        return forms.vector(*(member(value, *each) for each in VECTOR_ENDS))
    words = int(member(value, "__begin_"))

    def bit(index: int) -> gdb.Value:
        return gdb.Value(bool(memory.word(words + index // 8, 1) >> index % 8 & 1))

    return forms.indexed("vector", plausible(int(member(value, "__size_"))), bit)


def _array(value: gdb.Value) -> Shape:
    is_empty = re.search(r" 0[ULul]*>$", bare(value).name or "")
    return _listed("", []) if is_empty else Wrapper("", member(value, "__elems_"))


def _deque(value: gdb.Value) -> Shape:
    item = bare(value).template_argument(0)
    size, start = stride_of(item), plausible(int(member(value, "__start_")))
    per_block = 4096 // size if size < 256 else 16
    blocks = int(member(member(value, "__map_"), "__begin_"))

    def item_at(index: int) -> gdb.Value:
        block, at = divmod(start + index, per_block)
        return memory.object_at(memory.word(blocks + 8 * block) + at * size, item)

    return forms.indexed("deque", plausible(int(member(value, "__size_"))), item_at)


def _list(value: gdb.Value) -> Shape:
    end = int(pointer_to(member(value, "__end_")))
    total = int(member(value, "__size_", "__size_alloc_"))
    return _linked(
        value, total, lambda: linked(memory.word(end + 8), 8, end), Entries(bare(value), 16)
    )


def _forward_list(value: gdb.Value) -> Shape:
    first = memory.word(int(pointer_to(value)))
    return _linked(value, None, lambda: linked(first), Entries(bare(value), 8))


def tree_of(value: gdb.Value) -> Tree:
    end = member(member(value, "__tree_"), "__end_node_", "__pair1_")
    # Three links and a colour, whose padding the entry can use.
    return Tree(memory.word(int(pointer_to(end))), 0, Entries(bare(value), 25))


def table_of(value: gdb.Value) -> Table:
    table = member(value, "__table_")
    # This is a `unique_ptr`, whose deleter has the number of buckets.
    buckets = int(pointer_to(member(table, "__bucket_list_")))
    first = memory.word(int(pointer_to(member(table, "__first_node_", "__p1_"))))
    return Table(memory.word(buckets), memory.word(buckets + 8), first, Entries(bare(value), 16))


def _ordered(value: gdb.Value) -> Shape:
    tree, total = tree_of(value), int(member(member(value, "__tree_"), "__size_", "__pair3_"))
    return _linked(value, total, tree.nodes, tree.entries)


def _unordered(value: gdb.Value) -> Shape:
    table, total = table_of(value), int(member(member(value, "__table_"), "__size_", "__p2_"))
    return _linked(value, total, lambda: linked(table.first), table.entries)


def _linked(
    value: gdb.Value, total: int | None, nodes: Callable[[], Iterator[int]], entries: Entries
) -> Items:
    def start_at(start: int) -> Iterator[Entry]:
        return map(entries.at, islice(nodes(), start, total))

    label = short_name(bare(value))
    kind = "map" if label.endswith("map") else "sequence"
    return Items(kind, label, total and plausible(total), start_at, container=value)


def _listed(label: str, items: list[gdb.Value]) -> Items:
    return forms.indexed(label, len(items), items.__getitem__)


def _tuple(value: gdb.Value) -> Shape:
    items = []
    base = member(value, "__base_") if bare(value).fields() else value
    for leaf in (base[each] for each in bare(base).fields() if each.is_base_class):
        # A leaf derives from an item of an empty class.
        items += [leaf[each] for each in bare(leaf).fields() if not is_static(each)][-1:]
    return _listed("tuple", items)


def _optional(value: gdb.Value) -> Shape:
    if (is_engaged := int(member(value, "__engaged_"))) not in (0, 1):
        raise BadValueError(GARBAGE)
    return Wrapper("optional", member(value, "__val_") if is_engaged else None)


def _variant(value: gdb.Value) -> Shape:
    state = member(value, "__impl_", "__impl")
    index, union = member(state, "__index"), member(state, "__data")
    if int(index) == (1 << 8 * index.type.sizeof) - 1:
        return Wrapper("variant", None)
    try:
        for _each in range(int(index)):
            union = union["__tail"]
        return Wrapper("variant", union["__head"]["__value"])
    except gdb.error:
        raise BadValueError(GARBAGE) from None


def _counted(value: gdb.Value) -> Shape:
    counts = int(member(value, "__cntrl_"))
    # After the vtable comes the number of owners, less one.
    has_expired = counts and memory.word(counts + 8) == (1 << 64) - 1
    return Wrapper(short_name(bare(value)), None if has_expired else member(value, "__ptr_"))


def _holder(*path: tuple[str, ...], label: str = "") -> Callable[[gdb.Value], Shape]:
    def held(value: gdb.Value) -> Shape:
        for names in path:
            value = member(value, *names)
        return Wrapper(label, value)

    return held


_MAPS = ("map", "multimap", "set", "multiset")
_SHAPES: dict[str, Callable[[gdb.Value], Shape]] = {
    "basic_string": _string,
    "basic_string_view": _string_view,
    "vector": _vector,
    "array": _array,
    "span": _span,
    "deque": _deque,
    "list": _list,
    "forward_list": _forward_list,
    **dict.fromkeys(_MAPS, _ordered),
    **dict.fromkeys((f"unordered_{each}" for each in _MAPS), _unordered),
    **dict.fromkeys(("stack", "queue", "priority_queue"), _holder(("c",))),
    "tuple": _tuple,
    "optional": _optional,
    "variant": _variant,
    "unique_ptr": _holder(("__ptr_",), label="unique_ptr"),
    **dict.fromkeys(("shared_ptr", "weak_ptr"), _counted),
    "atomic": _holder(("__a_",), ("__a_value",)),
    "reference_wrapper": _holder(("__f_",)),
    "__wrap_iter": _holder(("__i_", "__i")),
}
