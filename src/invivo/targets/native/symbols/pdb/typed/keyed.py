"""Finds a key in a standard map or set as the program would: down its tree, or in its bucket.

Only the links are known here. Where a node has its key and its value is taken from the first item
that the container's natvis rule lists, so that any rule gives the same answer as its listing.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from invivo.formats import natvis
from invivo.formats.cpp_types import VOID, Type, TypeKind
from invivo.targets.native.symbols.pdb.typed import hashes, objects, records
from invivo.targets.native.symbols.pdb.typed.objects import MisfitError, Object, Program
from invivo.targets.native.symbols.pdb.typed.shapes import Entry, Items, Text

# A number, or the code units of a string.
Key = int | float | tuple[int, ...]
TextOf = Callable[[Object], Text | None]

_TREES, _TABLES = ("std::_Tree", "std::_Rb_tree"), ("std::_Hash", "std::_Hashtable")
_STANDARD = re.compile(r"std::(less|greater|equal_to|hash)<.*")
_STRING = re.compile(r"std::(?:__cxx11::)?basic_string(?:_view)?<\w+,std::char_traits<")
_DEEPEST_TREE, _LONGEST_BUCKET, _LARGEST_NODE = 128, 1000, 1 << 16


class Search(NamedTuple):
    """The `entry` that was found. Without one, the key is not there if the search `is_final`."""

    entry: Entry | None = None
    is_final: bool = False


class Structure(NamedTuple):
    """A tree or a hash table. `relation` and `hasher` are the types that it compares keys with."""

    core: Object
    stem: str
    relation: str
    hasher: str = ""

    @property
    def has_its_own_equality(self) -> bool:
        """Whether it may take keys for the same that `==` does not."""
        return not _STANDARD.fullmatch(self.relation)


def structure_of(program: Program, items: Items) -> Structure | None:
    found = (_structure(program, each) for each in items.owners if each)
    return next(filter(None, found), None)


def _structure(program: Program, owner: Object) -> Structure | None:
    for path in ((), *(x for x in records.paths(owner.type) if x[-1].is_base)):
        name = natvis.tidy(objects.plain_name(path[-1].name if path else owner.type.name))
        stem, arguments, _ = natvis.split_template(name)
        if stem not in _TREES + _TABLES or not arguments:
            continue
        core = records.along(program, owner, path) if path else owner
        if stem == "std::_Rb_tree" and arguments[3:]:
            return Structure(core, stem, arguments[3])
        if stem == "std::_Hashtable" and arguments[5:]:
            return Structure(core, stem, arguments[4], arguments[5])
        # Microsoft's traits end with the comparison, the allocator, and whether keys can repeat.
        if len(traits := natvis.split_template(arguments[0])[1]) < 4:
            continue
        if stem == "std::_Tree":
            return Structure(core, stem, traits[-3])
        if len(both := natvis.split_template(traits[-3])[1]) == 3:
            return Structure(core, stem, both[2], both[1])
    return None


def search(
    program: Program, structure: Structure, items: Items, wanted: Object, text_of: TextOf
) -> Search:
    """What is found has an equal key, whatever the container compares or hashes with."""
    if (first := next(items.entries(0), None)) is None:
        return Search(is_final=True)
    try:
        nodes = _Nodes(program, structure, first, text_of)
        if (key := nodes.key_for(wanted)) is None:
            return Search()
        return nodes.in_tree(key) if structure.stem in _TREES else nodes.in_table(key)
    except MisfitError:
        # Another version of the library has other names.
        return Search()


class _Nodes:
    def __init__(
        self, program: Program, structure: Structure, first: Entry, text_of: TextOf
    ) -> None:
        self._program, self._structure, self._text_of = program, structure, text_of
        self._first, self._first_key = first, first.key or first.shown.item
        self._size, self._kind = program.pointer_size, self._first_key.type
        self._is_microsofts = structure.stem in ("std::_Tree", "std::_Hash")
        self._head, self._first_node = self._ends()
        for each in (self._first_key, first.shown.item):
            if not 0 < (each.address or 0) - self._first_node < _LARGEST_NODE:
                raise MisfitError("the rule shows what is not in the nodes")
        is_string = _STRING.match(natvis.tidy(objects.plain_name(self._kind.name)))
        self._text = text_of(self._first_key) if is_string else None

    def key_for(self, wanted: Object) -> Key | None:
        """Convert to the container's type of key. None if keys of this kind are not understood."""
        if self._text and (text := self._text_of(wanted)):
            content, unit = text.whole(self._program), self._text.first.type.size
            if unit > 1:
                content = content.decode(errors="replace").encode(f"utf-{8 * unit}-le")
            return _units(content, unit)
        if not (_is_a_number(self._kind) and _is_a_number(wanted.type)):
            return None
        number = objects.number_of(self._program, wanted)
        if isinstance(number, float) and self._kind.kind is not TypeKind.FLOAT:
            return None
        key = objects.number_of(self._program, objects.made(self._kind, number))
        is_exact = key == number or (isinstance(key, int) and wanted.type.size <= self._kind.size)
        return key if is_exact else None

    def in_tree(self, key: Key) -> Search:
        relation = _STANDARD.fullmatch(self._structure.relation)
        # A comparator of the program's own often sorts in one of the usual ways all the same.
        for is_falling in [relation[1] == "greater"] if relation else [False, True]:
            if node := self._lowest_equal(key, is_falling):
                return Search(self._entry(node))
        return Search(is_final=bool(relation) and self._is_built_in)

    def in_table(self, key: Key) -> Search:
        if node := next((x for x in self._bucket_of(key) if self._key_of(x) == key), None):
            return Search(self._entry(node))
        structure = self._structure
        is_standard = _STANDARD.fullmatch(structure.hasher) and not structure.has_its_own_equality
        # The first item shows whether this version of the library hashes as is assumed here.
        is_known = self._first_node in self._bucket_of(self._key_of(self._first_node))
        return Search(is_final=bool(is_standard) and self._is_built_in and is_known)

    @property
    def _is_built_in(self) -> bool:
        """A program can specialise `std::less` and `std::hash` only for its own types."""
        return self._kind.kind not in (TypeKind.ENUM, TypeKind.POINTER)

    def _ends(self) -> tuple[int, int]:
        """The node that stands for the end, and the first one."""
        match self._structure.stem:
            case "std::_Tree":
                head = self._number("_Mypair._Myval2._Myval2._Myhead")
                return head, self._link(head, 0)
            case "std::_Hash":
                head = self._number("_List._Mypair._Myval2._Myhead")
                return head, self._link(head, 0)
            case "std::_Rb_tree":
                return 0, self._number("_M_impl._M_header._M_left")
        return 0, self._number("_M_before_begin._M_nxt")

    def _lowest_equal(self, key: Key, is_falling: bool) -> int | None:
        if self._is_microsofts:
            node, left, right = self._link(self._head, 1), 0, 2
        else:
            node, left, right = self._number("_M_impl._M_header._M_parent"), 2, 3
        found = None
        for _level in range(_DEEPEST_TREE):
            if node == self._head:
                return found
            if (own := self._key_of(node)) == key:
                found = node
            is_before = _is_less(key, own) if is_falling else _is_less(own, key)
            node = self._link(node, right if is_before else left)
        raise objects.BadValueError("its nodes form a cycle: changing, or corrupt")

    def _bucket_of(self, key: Key) -> Iterator[int]:
        if self._is_microsofts:
            ends = self._number("_Vec._Mypair._Myval2._Myfirst")
            bucket = self._hash(key) & self._number("_Mask")
            node, last = self._link(ends, 2 * bucket), self._link(ends, 2 * bucket + 1)
        else:
            count = self._number("_M_bucket_count") or 1
            bucket = self._hash(key) % count
            before = self._link(self._number("_M_buckets"), bucket)
            node, last = before and self._link(before, 0), 0
        for _step in range(_LONGEST_BUCKET):
            if node == self._head:
                return
            if not self._is_microsofts and self._hash(self._key_of(node)) % count != bucket:
                return
            yield node
            node = self._head if node == last else self._link(node, 0)
        raise MisfitError("the bucket is too long")

    def _hash(self, key: Key) -> int:
        if isinstance(key, tuple):
            unit = self._text.first.type.size if self._text else 1
            data = b"".join(each.to_bytes(unit, "little") for each in key)
        else:
            # Zero and minus zero are equal.
            data = objects.made(self._kind, key or 0).data
        if self._is_microsofts:
            return hashes.fnv_1a(data, self._size)
        if isinstance(key, int):
            return key % (1 << 8 * self._size)
        return 0 if key == 0 else hashes.murmur(data, self._size)

    def _key_of(self, node: int) -> Key:
        item = self._moved(self._first_key, node)
        if self._text and (text := self._text_of(item)):
            return _units(text.raw(self._program), text.first.type.size)
        return objects.number_of(self._program, item)

    def _entry(self, node: int) -> Entry:
        first = self._first
        shown = first.shown._replace(item=self._moved(first.shown.item, node))
        return Entry("", shown, first.key and self._moved(first.key, node))

    def _moved(self, item: Object, node: int) -> Object:
        return item._replace(address=(item.address or 0) - self._first_node + node)

    def _link(self, node: int, position: int) -> int:
        pointer = Object(VOID.pointer(self._size), node + position * self._size)
        return objects.integer_of(self._program, pointer)

    def _number(self, path: str) -> int:
        item = self._structure.core
        for name in path.split("."):
            if (found := records.member(self._program, item, name)) is None:
                raise MisfitError(f"it has no {name}")
            item = found
        return objects.integer_of(self._program, item)


def _is_a_number(type_: Type) -> bool:
    if type_.kind is TypeKind.POINTER:
        # `==` compares C strings by their text here, and a map by their address.
        return type_.target.kind is not TypeKind.CHARACTER
    return type_.is_integral or type_.kind is TypeKind.FLOAT


def _units(data: bytes, unit: int) -> tuple[int, ...]:
    return tuple(int.from_bytes(data[at : at + unit], "little") for at in range(0, len(data), unit))


def _is_less(left: Key, right: Key) -> bool:
    return left < right  # type: ignore[operator]
