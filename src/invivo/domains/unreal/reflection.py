"""The engine's reflection data on classes and structs. A Blueprint has no other description."""

import re
from dataclasses import dataclass

from invivo.domains.unreal.catalog import Type
from invivo.domains.unreal.errors import check
from invivo.domains.unreal.names import Names
from invivo.domains.unreal.objects import Objects
from invivo.domains.unreal.program import Program

MAX_CLASS_DEPTH = 64
MAX_PROPERTIES = 10_000

# The editor makes the members of a Blueprint struct unique in this way.
_GENERATED_ENDING = re.compile(r"_\d+_[0-9A-F]{32}$")
_MAX_ALIGNMENT = 16


@dataclass(frozen=True)
class Property:
    """A reflected member. `kinds` is its class chain, such as `ClassProperty`, `ObjectProperty`."""

    address: int
    name: str
    kinds: tuple[str, ...]
    offset: int
    size: int
    count: int


@dataclass(frozen=True)
class Class:
    """A class or a struct."""

    address: int
    name: str
    size: int
    first_property: int
    package: int


class Reflection:
    """Reads classes and their properties, and matches them with C++ types."""

    def __init__(self, program: Program, names: Names, objects: Objects) -> None:
        self._program = program
        self._names = names
        self._objects = objects
        self._lineages: dict[int, list[Class]] = {}
        self._properties: dict[int, list[Property]] = {}
        self._kinds: dict[int, tuple[str, ...]] = {}

    async def class_chain(self, address: int) -> list[Class]:
        """A class, and then those that it derives from."""
        if address not in self._lineages:
            check(address, "it has no class")
            found: list[Class] = []
            current = address
            while current:
                check(len(found) < MAX_CLASS_DEPTH, "its base classes form a cycle")
                header = await self._objects.header(current)
                struct = await self._program.struct("UStruct", current)
                name, size = await self._names.of(header.name), struct.signed("PropertiesSize")
                first_property = struct.number("ChildProperties")
                found.append(Class(current, name, size, first_property, header.outer))
                current = struct.number("SuperStruct")
            self._lineages[address] = found
        return self._lineages[address]

    async def class_of(self, address: int) -> list[Class]:
        """The class chain of the object at `address`."""
        return await self.class_chain((await self._objects.header(address)).of_class)

    async def properties(self, class_chain: list[Class]) -> list[Property]:
        """All properties of a class. Those of the most derived class come first."""
        return [each for owner in class_chain for each in await self._own_properties(owner)]

    async def property(self, address: int) -> Property:
        field = await self._program.struct("FProperty", address)
        kinds = await self._kinds_of(field.number("ClassPrivate"))
        check("Property" in kinds, f"{address:#x} is no property")
        name = _GENERATED_ENDING.sub("", await self._names.member(field, "NamePrivate"))
        numbers = (field.signed(each) for each in ("Offset_Internal", "ElementSize", "ArrayDim"))
        found = Property(address, name, kinds, *numbers)
        check(found.size > 0 and found.count > 0, f"the property at {address:#x} has no size")
        return found

    async def native_class(self, class_chain: list[Class]) -> Type:
        """The nearest C++ class that debug information has."""
        for position, each in enumerate(class_chain):
            is_actor = any(base.name == "Actor" for base in class_chain[position:])
            if found := await self.native_type(each, "A" if is_actor else "U"):
                return found
        return await self._program.types.get("UObjectBase")

    async def native_type(self, reflected: Class, prefix: str) -> Type | None:
        """The C++ type. None also if it disagrees with the engine, as after a hot reload."""
        if not (await self._objects.name(reflected.package)).startswith("/Script/"):
            return None
        found = await self._program.types.find(prefix + reflected.name)
        if found is None or not 0 <= found.size - reflected.size < _MAX_ALIGNMENT:
            return None
        for each in await self._own_properties(reflected):
            member = found.members.get(each.name)
            if member and not member.bit_size and member.offset != each.offset:
                return None
        return found

    async def _own_properties(self, owner: Class) -> list[Property]:
        if owner.address not in self._properties:
            found: dict[int, Property] = {}
            address = owner.first_property
            while address:
                is_endless = address in found or len(found) >= MAX_PROPERTIES
                check(not is_endless, "the list of properties does not end")
                found[address] = await self.property(address)
                address = (await self._program.struct("FField", address)).number("Next")
            self._properties[owner.address] = list(found.values())
        return self._properties[owner.address]

    async def _kinds_of(self, address: int) -> tuple[str, ...]:
        if address not in self._kinds:
            kinds: list[str] = []
            current = address
            while current:
                check(len(kinds) < MAX_CLASS_DEPTH, "the classes of a property form a cycle")
                kind = await self._program.struct("FFieldClass", current)
                kinds.append(await self._names.member(kind, "Name"))
                current = kind.number("SuperClass")
            self._kinds[address] = tuple(kinds)
        return self._kinds[address]
