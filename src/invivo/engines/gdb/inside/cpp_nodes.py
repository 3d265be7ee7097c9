"""The nodes of C++'s linked containers, by the layouts that the ABIs of both libraries fix.

The types of the nodes are not used: clang often leaves them out of the debug information.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, Optional

import gdb

from . import memory
from .forms import alignment_of, short_name, stride_of

# A key and its value. A set's entry has only the second.
Entry = tuple[Optional[gdb.Value], gdb.Value]


class Entries:
    """Finds the entry in a node of one container, after `links` bytes of the node's own."""

    def __init__(self, container: gdb.Type, links: int) -> None:
        self.key_type = container.template_argument(0)
        is_map = short_name(container).endswith("map")
        self._value_type = container.template_argument(1) if is_map else None
        kinds = [self.key_type, *([self._value_type] if self._value_type is not None else [])]
        self._offset = memory.aligned(links, max(map(alignment_of, kinds)))

    def key_at(self, node: int) -> gdb.Value:
        return memory.object_at(node + self._offset, self.key_type)

    def at(self, node: int) -> Entry:
        if self._value_type is None:
            return None, self.key_at(node)
        offset = memory.aligned(stride_of(self.key_type), alignment_of(self._value_type))
        return self.key_at(node), memory.object_at(node + self._offset + offset, self._value_type)


class Tree(NamedTuple):
    """A search tree. A node has its right child just after the one at `left`."""

    root: int
    left: int
    entries: Entries

    def child(self, node: int, on_the_right: bool) -> int:
        return memory.word(node + self.left + (8 if on_the_right else 0))

    def nodes(self) -> Iterator[int]:
        above: list[int] = []
        node = self.root
        while node or above:
            if node:
                above.append(node)
                node = self.child(node, False)
            else:
                yield above[-1]
                node = self.child(above.pop(), True)


class Table(NamedTuple):
    """A hash table. All nodes are in one list, and a bucket has the node before its first."""

    buckets: int
    bucket_count: int
    first: int
    entries: Entries

    def bucket(self, index: int) -> Iterator[int]:
        """The nodes from the bucket's first to the end of the whole list."""
        before = memory.word(self.buckets + 8 * index)
        return linked(memory.word(before)) if before else iter(())


def linked(node: int, link: int = 0, end: int = 0) -> Iterator[int]:
    while node != end:
        yield node
        node = memory.word(node + link)
