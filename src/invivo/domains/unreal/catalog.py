"""A cache of a program's types and constants, valid while its modules stay the same."""

import dataclasses
import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import itemgetter

from invivo.core.errors import Code, InvivoError
from invivo.core.text import clip
from invivo.domains.unreal import type_names
from invivo.domains.unreal.errors import UnknownLayoutError
from invivo.targets.api.model import Layout, LayoutField, Module
from invivo.targets.api.protocols import Types

POINTER = 8
_ABSENT = (Code.NOT_FOUND, Code.UNSUPPORTED, Code.BAD_ARGUMENTS)

_FORMATS = {1: "B", 2: "H", 4: "I", 8: "Q"}


@dataclass(frozen=True)
class Type:
    """A C++ type, with its base classes flattened.

    `members` has the inherited ones after its own, with offsets from the start of the whole.
    `bases` has the type itself and all that it derives from, by the names of their templates.
    """

    name: str
    size: int
    members: Mapping[str, LayoutField] = field(default_factory=dict)
    bases: Mapping[str, Layout] = field(default_factory=dict)
    constants: tuple[tuple[str, int], ...] = ()
    pointee: str | None = None

    def member(self, name: str) -> LayoutField:
        if name not in self.members:
            raise UnknownLayoutError(f"this engine's {self.template} has no member {name}")
        return self.members[name]

    def offset(self, name: str) -> int:
        return self.member(name).offset or 0

    def number(self, data: bytes, name: str, signed: bool = False) -> int:
        """A member of the object in `data`. A struct around one number counts as that number."""
        member = self.member(name)
        start, bits = member.offset or 0, member.bit_size
        if member.size > POINTER:
            raise UnknownLayoutError(f"this engine's {self.template}::{name} is not a number")
        if not bits:
            return int.from_bytes(data[start : start + member.size], "little", signed=signed)
        word = int.from_bytes(data[start : start + POINTER], "little")
        return word >> member.bit_offset & (1 << bits) - 1

    def unpacker(self, *names: str) -> Callable[[bytes], tuple[int, ...]]:
        """`number` for two or more whole members at once, several times quicker."""
        ordered = sorted(names, key=self.offset)
        layout, end = "<", 0
        for member in map(self.member, ordered):
            start = member.offset or 0
            if member.size not in _FORMATS or member.bit_size or start < end:
                what = f"this engine's {self.template}::{member.name} is not a number of its own"
                raise UnknownLayoutError(what)
            layout += f"{start - end}x{_FORMATS[member.size]}"
            end = start + member.size
        unpack, pick = struct.Struct(layout).unpack_from, itemgetter(*map(ordered.index, names))
        return lambda data: pick(unpack(data))

    @property
    def template(self) -> str:
        return type_names.template_of(self.name)


@dataclass
class Catalog:
    """The types and numbers that have been looked up in a program with these `modules`."""

    modules: Sequence[Module] = ()
    types: dict[str, Type | None] = field(default_factory=dict)
    numbers: dict[str, int | None] = field(default_factory=dict)


class TypeFinder:
    """Looks types up in the target's debug information, through a `Catalog`."""

    def __init__(self, target: Types, catalog: Catalog) -> None:
        self._target = target
        self._known = catalog.types

    async def find(self, name: str) -> Type | None:
        if name not in self._known:
            self._known[name] = await self._load(type_names.bare(name))
        return self._known[name]

    async def get(self, *names: str) -> Type:
        """The first of these types that exists."""
        for name in names:
            if found := await self.find(name):
                return found
        raise UnknownLayoutError(f"the debug information has no type {clip(names[0], 80)}")

    async def _load(self, name: str) -> Type | None:
        if (pointee := type_names.pointee(name)) is not None:
            return Type(name, POINTER, pointee=pointee)
        is_array = name.endswith("]")
        if not name or is_array:
            return None
        try:
            layout = await self._target.layout(name)
        except InvivoError as error:
            if error.code in _ABSENT:
                return None
            raise
        real = type_names.bare(layout.name)
        if type_names.pointee(real) is not None:
            return await self.find(real)
        return await self._flatten(dataclasses.replace(layout, name=real))

    async def _flatten(self, layout: Layout) -> Type:
        placed = [each for each in layout.members if each.offset is not None]
        # The pointer to the vtable is listed under a name that no program can use.
        members = {x.name: x for x in placed if x.name.isidentifier() and x.name != "__vfptr"}
        bases = {type_names.template_of(layout.name): layout}
        for each in placed:
            if each.base and (base := await self.find(each.type)):
                for name, member in base.members.items():
                    offset = (each.offset or 0) + base.offset(name)
                    members.setdefault(name, dataclasses.replace(member, offset=offset))
                bases |= {name: x for name, x in base.bases.items() if name not in bases}
        return Type(layout.name, layout.size, members, bases, layout.constants)
