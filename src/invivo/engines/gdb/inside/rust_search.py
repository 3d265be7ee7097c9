"""Looks a key up in Rust's `BTreeMap`, `HashMap` and their sets."""

from __future__ import annotations

import re
from collections.abc import Iterator

import gdb

from . import hashes, memory, records
from .cpp_nodes import Entry
from .forms import short_name
from .records import bare
from .searches import Key, ReadKey, Search, as_key_of, order

CONTAINER = re.compile(r"alloc::collections::btree::\w+::BTree|std::collections::hash::\w+::Hash")

_STRING = re.compile(r"alloc::string::String$|&str$|alloc::(?:boxed::Box|rc::Rc|sync::Arc)<str[,>]")
_USUAL_HASHER = re.compile(r"std::(?:hash::random|collections::hash::map)::RandomState$")
_DEEPEST = 64
# The table has a control byte for each slot, and is probed in groups of them.
_GROUP, _EMPTY, _FIRST_VACANT = 16, 0xFF, 0x80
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
        base = container["base"]
        table = _Table(base["map"] if label == "HashSet" else base, key_type, read_key)
        found, is_sure = table.search(key)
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


class _Table:
    """A table of the `hashbrown` crate. Its entries lie backwards from its control bytes."""

    def __init__(self, table: gdb.Value, key_type: gdb.Type, read_key: ReadKey) -> None:
        raw, self._hasher = table["table"], table["hash_builder"]
        self._entry_type = bare(raw).template_argument(0)
        self._controls = int(raw["table"]["ctrl"]["pointer"])
        self._mask = int(raw["table"]["bucket_mask"])
        self._is_empty = not int(raw["table"]["items"])
        self._key_type = key_type
        self._read_key = read_key

    def search(self, key: Key) -> tuple[list[_Pair], bool]:
        """The entry with this key, and whether a miss is sure."""
        if self._is_empty or not _USUAL_HASHER.match(bare(self._hasher).name or ""):
            return [], self._is_empty
        if (found := self._find(key)) is None or found:
            return found or [], False
        # Rust does not promise this hash function, so it must find a key that is known to be there.
        controls = memory.read(self._controls, min(self._mask + 1, _GROUP * _MAX_GROUPS))
        slot = next((at for at, each in enumerate(controls) if each < _FIRST_VACANT), None)
        sample = None if slot is None else self._read_key(self._entry(slot)["__0"])
        return [], sample is not None and bool(self._find(sample))

    def _find(self, key: Key) -> list[_Pair] | None:
        """None if the search gave up."""
        hashed = hashes.siphash13(self._written(key), *(int(self._hasher[x]) for x in ("k0", "k1")))
        position = hashed & self._mask
        for step in range(1, _MAX_GROUPS):
            group = memory.read(self._controls + position, _GROUP)
            slots = (position + at for at, each in enumerate(group) if each == hashed >> 57)
            for entry in (self._entry(each & self._mask) for each in slots):
                if self._read_key(entry["__0"]) == key:
                    return [(entry["__0"], entry["__1"])]
            if _EMPTY in group:
                return []
            position = position + step * _GROUP & self._mask
        return None

    def _written(self, key: Key) -> bytes:
        """What `Hash` gives the hasher. A derived one writes an enum as an `isize`."""
        if isinstance(key, bytes):
            return key + b"\xff"
        size = 8 if self._key_type.code == gdb.TYPE_CODE_ENUM else self._key_type.sizeof
        return (key % (1 << 8 * size)).to_bytes(size, "little")

    def _entry(self, slot: int) -> gdb.Value:
        address = self._controls - (slot + 1) * self._entry_type.sizeof
        return memory.object_at(address, self._entry_type)
