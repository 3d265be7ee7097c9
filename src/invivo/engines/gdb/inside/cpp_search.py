"""Looks a key up in the maps and sets of libstdc++ and libc++."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from typing import Callable

import gdb

from . import hashes, libcxx, memory
from .cpp_nodes import Entries, Table, Tree
from .forms import short_name
from .records import bare, pointer_to
from .searches import Key, ReadKey, Search, as_key_of, order

CONTAINER = re.compile(r"std::(?:__\w+::)?(?:unordered_)?(?:multi)?(?:map|set)<")

_STRING = re.compile(r"std::(?:__\w+::)?basic_string(?:_view)?<char(?:8_t)?,")
_USUAL = re.compile(r"std::(?:__\w+::)?(?:ranges::)?(less|greater|equal_to|hash)\b")
_DEEPEST = 128
_LONGEST_BUCKET = 256


def search(container: gdb.Value, wanted: Key | None, read_key: ReadKey) -> Search:
    kind = bare(container)
    label, key_type = short_name(kind), kind.template_argument(0).strip_typedefs()
    is_hashed = label.startswith("unordered")
    first = 2 if label.endswith("map") else 1
    functions = [kind.template_argument(first + x) for x in range(2 if is_hashed else 1)]
    has_own_comparison = not _USUAL.match(functions[-1].strip_typedefs().name or "")
    key = as_key_of(key_type, wanted, is_text=bool(_STRING.match(key_type.name or "")))
    if key is None or container.address is None:
        return Search(has_own_comparison=has_own_comparison)
    if is_hashed:
        table = libcxx.table_of(container) if _is_of_libcxx(kind) else _table_of(container)
        nodes, is_sure = _in_table(table, key, read_key, _hashers(kind, key_type))
        found = [table.entries.at(each) for each in nodes]
    else:
        tree = libcxx.tree_of(container) if _is_of_libcxx(kind) else _tree_of(container)
        found = [tree.entries.at(each) for each in _in_tree(tree, key, read_key)]
        is_sure = True
    is_usual = all(_is_usual(each.strip_typedefs(), key_type) for each in functions)
    return Search(found, is_sure and is_usual, has_own_comparison)


def _is_of_libcxx(kind: gdb.Type) -> bool:
    return bool(libcxx.NAME.match(kind.name or ""))


def _is_usual(function: gdb.Type, key: gdb.Type) -> bool:
    """A program can overload `<` for its enum, and specialise a template for its pointers."""
    if not _USUAL.match(function.name or "") or key.code == gdb.TYPE_CODE_ENUM:
        return False
    bases = [each.name or "" for each in function.fields() if each.is_base_class]
    is_the_librarys = any(each.startswith("std::") for each in bases)
    return key.code != gdb.TYPE_CODE_PTR or is_the_librarys or "<void>" in (function.name or "")


def _tree_of(container: gdb.Value) -> Tree:
    # A node has a colour, a parent and two children. The header's parent is the root.
    header = int(pointer_to(container["_M_t"]["_M_impl"]["_M_header"]))
    return Tree(memory.word(header + 8), 16, Entries(bare(container), 32))


def _table_of(container: gdb.Value) -> Table:
    table = container["_M_h"]
    first = memory.word(int(pointer_to(table["_M_before_begin"])))
    count = int(table["_M_bucket_count"])
    return Table(int(table["_M_buckets"]), count, first, Entries(bare(container), 8))


def _in_tree(tree: Tree, key: Key, read_key: ReadKey) -> Iterator[int]:
    """The first node with this key, if the tree is in ascending or in descending order."""
    for direction in (1, -1):
        node, found = tree.root, 0
        for _level in range(_DEEPEST):
            if not node:
                break
            relation = direction * order(read_key(tree.entries.key_at(node)), key)
            found = found if relation else node
            node = tree.child(node, on_the_right=relation < 0)
        if found:
            yield found
            return


def _hashers(container: gdb.Type, key: gdb.Type) -> list[Callable[[Key], int]]:
    """The library's hash function, in each version that it has had."""

    def of_libstdcxx(plain: Key) -> int:
        return hashes.murmur(plain) if isinstance(plain, bytes) else plain % (1 << 64)

    def of_libcxx(drops_high_bits: bool) -> Callable[[Key], int]:
        def hashed(plain: Key) -> int:
            if isinstance(plain, int) and key.code != gdb.TYPE_CODE_PTR and key.sizeof <= 8:
                return plain % (1 << 64)
            if isinstance(plain, int):
                plain = plain.to_bytes(key.sizeof, "little", signed=plain < 0)
            return hashes.city(plain, drops_high_bits)

        return hashed

    return [of_libcxx(True), of_libcxx(False)] if _is_of_libcxx(container) else [of_libstdcxx]


def _in_table(
    table: Table, key: Key, read_key: ReadKey, hashers: list[Callable[[Key], int]]
) -> tuple[list[int], bool]:
    """The first node with this key, and whether a miss is sure."""
    if not table.first:
        return [], True

    def bucket_of(node: int, hasher: Callable[[Key], int]) -> int | None:
        stored = read_key(table.entries.key_at(node))
        return None if stored is None else hasher(stored) % table.bucket_count

    def find(sought: Key, hasher: Callable[[Key], int]) -> int | None:
        """The node, or 0 if there is none, or None if the bucket is too long to tell."""
        index = hasher(sought) % table.bucket_count
        for count, node in enumerate(islice(table.bucket(index), _LONGEST_BUCKET), 1):
            if read_key(table.entries.key_at(node)) == sought:
                return node
            # libc++ may have used the other function for that node, which is then of this bucket.
            if all(bucket_of(node, each) != index for each in hashers):
                return 0
            if count == _LONGEST_BUCKET:
                return None
        return 0

    results = [find(key, each) for each in hashers]
    if found := next(filter(None, results), None):
        return [found], True
    # The hash function must at least find a key that is known to be there.
    sample = read_key(table.entries.key_at(table.first))
    is_right = sample is not None and any(find(sample, each) for each in hashers)
    return [], is_right and None not in results
