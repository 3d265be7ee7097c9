"""Looks a key up in Rust's `BTreeMap`, `HashMap` and their sets."""

from __future__ import annotations

import re
from collections.abc import Iterator

import gdb

from . import hashes, memory, records
from .cpp_nodes import Entry
from .forms import short_name
from .records import bare
from .rust_tables import Table
from .searches import Key, ReadKey, Search, as_key_of, order

CONTAINER = re.compile(r"alloc::collections::btree::\w+::BTree|std::collections::hash::\w+::Hash")

_STRING = re.compile(r"alloc::string::String$|&str$|alloc::(?:boxed::Box|rc::Rc|sync::Arc)<str[,>]")
_USUAL_HASHER = re.compile(r"std::(?:hash::random|collections::hash::map)::RandomState$")
_DEEPEST = 64
# A table is probed in groups of control bytes.
_GROUP, _EMPTY = 16, 0xFF
_MAX_GROUPS = 256

_Pair = tuple[gdb.Value, gdb.Value]


def search(container: gdb.Value, wanted: Key | None, read_key: ReadKey) -> Search:
    label, key_type = short_name(bare(container)), bare(container).template_argument(0)
    # A reference is compared and hashed as what it refers to.
    is_text = bool(_STRING.match(key_type.name or ""))
    is_reference = (key_type.name or "").startswith(("&", "alloc::boxed::")) and not is_text
    key = None if is_reference else as_key_of(key_type, wanted, is_text)
    if key is None:
        return Search()
    if label.startswith("BTree"):
        found = list(
            _in_tree(container["map"] if label == "BTreeSet" else container, key, read_key)
        )
        is_sure = True
    else:
        found, is_sure = _in_table(Table(container), key, read_key)
    is_set = label.endswith("Set")
    entries: list[Entry] = [(None, each[0]) if is_set else each for each in found]
    # A program can implement `Ord` and `Hash` for its own enum.
    return Search(entries, is_sure and key_type.code != gdb.TYPE_CODE_ENUM)


def _in_tree(tree: gdb.Value, key: Key, read_key: ReadKey) -> Iterator[_Pair]:
    root = records.variant(tree["root"])
    if root is None or root[0] == "None":
        return
    top, value_type = root[1]["__0"], bare(tree).template_argument(1)
    key_type, pointer = bare(tree).template_argument(0), top["node"]["pointer"]
    # An inner node is a leaf followed by its children.
    children = memory.aligned(bare(pointer).target().sizeof, 8)
    for height in reversed(range(min(int(top["height"]), _DEEPEST) + 1)):
        node = pointer.dereference()
        keys, index = int(records.pointer_to(node["keys"])), 0
        while index < int(node["len"]):
            stored = memory.object_at(keys + index * key_type.sizeof, key_type)
            if (relation := order(read_key(stored), key)) == 0:
                values = int(records.pointer_to(node["vals"]))
                yield stored, memory.object_at(values + index * value_type.sizeof, value_type)
                return
            if relation > 0:
                break
            index += 1
        if height:
            pointer = gdb.Value(memory.word(int(pointer) + children + 8 * index)).cast(pointer.type)


def _in_table(table: Table, key: Key, read_key: ReadKey) -> tuple[list[_Pair], bool]:
    """The entry with this key, and whether a miss is sure."""
    if not table.total or not _USUAL_HASHER.match(bare(table.hasher).name or ""):
        return [], not table.total
    if (found := _probe(table, key, read_key)) is None or found:
        return found or [], False
    # Rust does not promise this hash function, so it must find a key that is known to be there.
    sample = next((read_key(table.entry(each)[0]) for each in table.used_slots()), None)
    return [], sample is not None and bool(_probe(table, sample, read_key))


def _probe(table: Table, key: Key, read_key: ReadKey) -> list[_Pair] | None:
    """None if the search gave up."""
    hash_keys = (int(table.hasher[each]) for each in ("k0", "k1"))
    hashed = hashes.siphash13(_written(key, table.key_type), *hash_keys)
    position = hashed & table.mask
    for step in range(1, _MAX_GROUPS):
        group = memory.read(table.controls + position, _GROUP)
        slots = (position + at for at, each in enumerate(group) if each == hashed >> 57)
        for entry in (table.entry(each & table.mask) for each in slots):
            if read_key(entry[0]) == key:
                return [entry]
        if _EMPTY in group:
            return []
        position = position + step * _GROUP & table.mask
    return None


def _written(key: Key, kind: gdb.Type) -> bytes:
    """What `Hash` gives the hasher. A derived one writes an enum as an `isize`."""
    if isinstance(key, bytes):
        return key + b"\xff"
    size = 8 if kind.code == gdb.TYPE_CODE_ENUM else kind.sizeof
    return (key % (1 << 8 * size)).to_bytes(size, "little")
