"""Rust objects in raw memory. Through gdb, each field would cost a hundred times as much."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from invivo.formats.binary import Read
from invivo.formats.rust_types import Type, Variant

MAX_ITEMS = 10_000
_LARGEST_COPY = 1 << 20
_LARGEST_MODULE = 1 << 32
_ALIGNMENT_IN_A_VTABLE = 16


class UnreadableError(Exception):
    """Memory is gone, or is not what its type says. A running process changes under the reader."""


class UnknownLayoutError(Exception):
    """A type lacks what is read from it. The message says what."""


class Memory:
    """The memory of a process, with what is known about the types of one of its modules."""

    def __init__(self, read: Read, bias: int, members: "Members") -> None:
        self._read = read
        self.bias = bias
        self.members = members
        self._start, self._copy = 0, b""

    def with_copy(self, address: int, size: int) -> "Memory":
        """Read these bytes now, so that they are all of one moment."""
        other = Memory(self._read, self.bias, self.members)
        other._start, other._copy = address, self._read(address, min(size, _LARGEST_COPY))
        return other

    def read(self, address: int, size: int) -> bytes:
        if 0 <= (at := address - self._start) <= len(self._copy) - size:
            return self._copy[at : at + size]
        if len(data := self._read(address, size)) < size:
            raise UnreadableError(f"there is no memory at {address:#x}")
        return data

    def number(self, address: int, size: int = 8) -> int:
        return int.from_bytes(self.read(address, size), "little")


class Members:
    """Finds a member however many wrappers it is in, which is what differs between versions."""

    def __init__(self) -> None:
        self._found: dict[tuple[Type, str], tuple[int, Type] | None] = {}

    def find(self, kind: Type, wanted: str) -> tuple[int, Type] | None:
        """The nearest with this name, or of the type `::Name`, or for `*` the nearest pointer."""
        if (kind, wanted) not in self._found:
            self._found[kind, wanted] = self._search(kind, wanted)
        return self._found[kind, wanted]

    def _search(self, kind: Type, wanted: str) -> tuple[int, Type] | None:
        queue = [("", 0, kind)]
        for name, offset, each in queue:
            is_of_the_type = wanted.startswith("::") and each.template.endswith(wanted)
            if name == wanted or is_of_the_type or (wanted == "*" and each.is_pointer):
                return offset, each
            queue += [(x.name, offset + x.offset, x.type) for x in each.fields]
        return None


@dataclass(slots=True)
class Object:
    """A typed place in memory. `[...]` takes what `Members.find` does."""

    memory: Memory
    type: Type
    address: int

    def get(self, wanted: str) -> "Object | None":
        found = self.memory.members.find(self.type, wanted)
        return found and Object(self.memory, found[1], self.address + found[0])

    def __getitem__(self, wanted: str) -> "Object":
        if (found := self.get(wanted)) is None:
            what = "pointer" if wanted == "*" else f"`{wanted.removeprefix('::')}`"
            raise UnknownLayoutError(f"{self.type.template} has no {what}")
        return found

    def part(self, offset: int, kind: Type) -> "Object":
        return Object(self.memory, kind, self.address + offset)

    @property
    def number(self) -> int:
        """That of an integer or a pointer, also in a wrapper or an `Option`."""
        return self.memory.number(self.address, min(self.type.size, 8))

    @property
    def variant(self) -> Variant:
        if (enum := self.type.enum) is None:
            raise UnknownLayoutError(f"{self.type.template} is not an enum")
        tag = enum.tag and self.memory.number(self.address + enum.tag.offset, enum.tag.type.size)
        if (found := enum.variants.get(tag) or enum.variants.get(None)) is None:
            raise UnreadableError(f"a {self.type.template} is in no valid state")
        return found

    def content(self, variant: str = "Some") -> "Object | None":
        """The first field of an enum, if it is of this variant."""
        kind = self.variant.type
        if kind.short_name != variant or not kind.fields:
            return None
        return self.part(kind.fields[0].offset, kind.fields[0].type)

    @property
    def target(self) -> "Object":
        """What a reference, a `Box`, an `Arc` or a `NonNull` points to."""
        pointer = self["*"]
        if pointer.type.target is None:
            raise UnknownLayoutError(f"{self.type.template} points to no known type")
        return Object(self.memory, pointer.type.target, pointer.number)

    @property
    def concrete(self) -> "Object | None":
        """What a pointer to a trait object points to, if the debug information has its vtable."""
        vtable = self["vtable"].number
        # The search takes time, so it is only for what can be a vtable of this module.
        if not 0 < vtable - self.memory.bias < _LARGEST_MODULE:
            return None
        if self.memory.number(vtable + _ALIGNMENT_IN_A_VTABLE).bit_count() != 1:
            return None
        kind = self.type.types.behind_vtable(vtable - self.memory.bias)
        return Object(self.memory, kind, self["pointer"].number) if kind else None

    def parts(self) -> Iterator[tuple[str, "Object"]]:
        """What is directly in it or behind it, each with the name of its field if it has one."""
        kind = self.type
        if kind.is_pointer:
            if (target := self.target).address:
                yield "", target
        elif is_trait_object(kind):
            if found := self.concrete:
                yield "", found
        elif (item := item_type(kind)) is not None:
            start, count = self._span()
            for index in range(min(count, MAX_ITEMS) if item.size else 0):
                yield "", Object(self.memory, item, start + index * item.size)
        else:
            for each in (self.variant.type if kind.enum else kind).fields:
                yield each.name, self.part(each.offset, each.type)

    def _span(self) -> tuple[int, int]:
        if self.type.length is not None:
            return self.address, self.type.length
        return self["*"].number, (self.get("length") or self["len"]).number


def is_trait_object(kind: Type) -> bool:
    return len(kind.fields) == 2 and kind.fields[1].name == "vtable" and "dyn " in kind.name


def item_type(kind: Type) -> Type | None:
    """That of an array, a slice or a `Vec`."""
    if kind.length is not None:
        return kind.target
    if kind.template == "alloc::vec::Vec":
        return next(iter(kind.arguments), None)
    is_slice = len(kind.fields) == 2 and kind.fields[0].name == "data_ptr"
    return kind.fields[0].type.target if is_slice else None


class Found(NamedTuple):
    """An object that a `Search` wanted, and the names of the fields that lead to it."""

    object: Object
    path: tuple[str, ...]


class Search:
    """Finds the objects of some types inside others, and skips the types that cannot have any.

    `follows` says which pointers lead on, and which unions: a `MaybeUninit` may hold nothing.
    """

    def __init__(self, wants: Callable[[Type], bool], follows: Callable[[Type], bool]) -> None:
        self._wants = wants
        self._follows = follows
        self._wanted: set[Type] = set()
        self._leads: dict[Type, bool] = {}

    def find(self, start: Object) -> Iterator[Found]:
        pending, seen = [Found(start, ())], set[tuple[Type, int]]()
        while pending and len(seen) < 4 * MAX_ITEMS:
            each = pending.pop()
            key = each.object.type, each.object.address
            if not self.may_find_in(key[0]) or key in seen:
                continue
            seen.add(key)
            if key[0] in self._wanted:
                yield each
                continue
            try:
                parts = [Found(x, (*each.path, name)) for name, x in each.object.parts()]
            except UnreadableError:
                # What has been moved away can leave anything behind.
                continue
            pending += reversed(parts)

    def may_find_in(self, kind: Type) -> bool:
        if kind not in self._leads:
            self._explore(kind)
        return self._leads[kind]

    def _explore(self, start: Type) -> None:
        """Types can contain each other, so all that `start` leads to are decided together."""
        holders: dict[Type, list[Type]] = {start: []}
        queue, leading = [start], []
        for kind in queue:
            if kind in self._leads:
                leading += [kind] if self._leads[kind] else []
            elif self._wants(kind):
                self._wanted.add(kind)
                leading.append(kind)
            elif is_trait_object(kind):
                leading += [kind] if self._follows(kind) else []
            else:
                for each in self._inner_types(kind):
                    queue += [] if each in holders else [each]
                    holders.setdefault(each, []).append(kind)
        found = set(leading)
        for kind in leading:
            new = set(holders[kind]) - found
            found |= new
            leading += new
        self._leads |= {each: each in found for each in holders}

    def _inner_types(self, kind: Type) -> list[Type]:
        if kind.is_pointer:
            return [kind.target] if kind.target and self._follows(kind) else []
        if item := item_type(kind):
            is_owned = kind.length is not None or kind.template == "alloc::vec::Vec"
            return [item] if is_owned or self._follows(kind) else []
        if kind.enum:
            return [x.type for each in kind.enum.variants.values() for x in each.type.fields]
        return (
            [] if kind.is_union and not self._follows(kind) else [each.type for each in kind.fields]
        )
