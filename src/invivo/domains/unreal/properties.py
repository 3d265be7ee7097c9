"""The values of reflected properties, and objects with theirs."""

from contextlib import suppress
from functools import partial

from invivo.core.values import Status
from invivo.domains.unreal import containers, nodes
from invivo.domains.unreal.catalog import POINTER
from invivo.domains.unreal.errors import BadValueError, UnknownLayoutError, check
from invivo.domains.unreal.names import Names
from invivo.domains.unreal.nodes import Entry, Items, Lazy, Record, Text, ValueNode
from invivo.domains.unreal.objects import Objects
from invivo.domains.unreal.program import Program, Struct
from invivo.domains.unreal.reflection import Class, Property, Reflection

MAX_ENUMERATORS = 10_000

_SIGNED = ("Int8", "Int16", "Int", "Int64")
_UNSIGNED = ("UInt16", "UInt32", "UInt64")
_MODES = ("FNotThreadSafeDelegateMode", "FWeakObjectPtr")
# The C++ type of each other kind of property, under the names that it has had.
_NATIVE = {
    "Float": ("float",),
    "Double": ("double",),
    "Name": ("FName",),
    "Str": ("FString",),
    "Utf8Str": ("FUtf8String",),
    "AnsiStr": ("FAnsiString",),
    "Text": ("FText",),
    "WeakObject": ("FWeakObjectPtr",),
    "SoftObject": ("FSoftObjectPtr",),
    "Interface": ("FScriptInterface",),
    "Delegate": (*(f"TScriptDelegate<{each}>" for each in _MODES), "FScriptDelegate"),
    "MulticastInlineDelegate": (
        *(f"TMulticastScriptDelegate<{each}>" for each in _MODES),
        "FMulticastScriptDelegate",
    ),
    "MulticastSparseDelegate": ("FSparseDelegate",),
}


class Properties:
    """Decodes objects, and their properties by the engine's reflection data."""

    def __init__(
        self, program: Program, names: Names, objects: Objects, reflection: Reflection
    ) -> None:
        self._program = program
        self._names = names
        self._objects = objects
        self._reflection = reflection
        self._described = {
            "Bool": self._bool,
            "Byte": self._enum,
            "Enum": self._enum,
            "Struct": self._struct,
            "Array": self._array,
            "Set": self._set,
            "Map": self._map,
        }

    def object_at(self, address: int) -> Lazy:
        return Lazy("UObject", address, partial(self._object, address))

    def pointer_to(self, address: int) -> nodes.Pointer | nodes.Null:
        return nodes.Pointer(address, self.object_at(address)) if address else nodes.Null()

    async def handle_at(self, address: int) -> nodes.Pointer | nodes.Null:
        """Decodes a TObjectPtr, which in an editor can stand for an object that is not loaded."""
        handle = await self._program.memory.number(address)
        if handle & 1:
            raise BadValueError("the engine has not resolved this pointer yet", Status.UNSUPPORTED)
        return self.pointer_to(handle)

    async def _object(self, address: int) -> Record:
        header = await self._objects.header(address)
        class_chain = await self._reflection.class_chain(header.of_class)
        name = ("name", Text(await self._names.of(header.name)))
        marks = "".join(f" ({each})" for each in await self._objects.marks(header))

        async def path() -> Text:
            return Text(await self._objects.path(address))

        native = await self._reflection.native_class(class_chain)
        whole = nodes.at(address, native.name)
        members = [
            name,
            *(x for x in await self._members(address, class_chain) if x[0] not in native.members),
            *((each.name, whole.member(each)) for each in native.members.values()),
        ]
        return Record(class_chain[0].name + marks, members, 1, [("path", Lazy("", None, path))])

    async def _members(self, address: int, class_chain: list[Class]) -> list[tuple[str, ValueNode]]:
        return [
            (each.name, self._inside(address, class_chain[0].size, each))
            for each in await self._reflection.properties(class_chain)
        ]

    def _inside(self, owner: int, room: int, field: Property) -> Lazy:
        start = owner + field.offset

        async def decode() -> ValueNode:
            fits = 0 <= field.offset <= room - field.size * field.count
            check(fits, f"the property is at {field.offset:,} in an object of {room:,} bytes")
            if field.count == 1:
                return await self._decode(start, field)
            slots = containers.Slots(field.count, lambda index: start + index * field.size)
            return self._sequence("", slots, field)

        return Lazy(field.kinds[0], start, decode)

    def _value(self, address: int, field: Property) -> Lazy:
        return Lazy(field.kinds[0], address, partial(self._decode, address, field))

    def _sequence(self, label: str, slots: containers.Slots, field: Property) -> Items:
        value_at = partial(self._value, field=field)
        return Items(label, slots.total, lambda n: Entry(None, value_at(slots.address(n))))

    async def _decode(self, address: int, field: Property) -> ValueNode:
        for kind in (each.removesuffix("Property") for each in field.kinds):
            if kind in _SIGNED + _UNSIGNED:
                number = await self._integer(address, field)
                return nodes.Number(str(number), number)
            if kind in _NATIVE:
                return await self._native(address, field, *_NATIVE[kind])
            if kind == "Object":
                _check_size(field, POINTER)
                return await self.handle_at(address)
            if kind in self._described:
                details = await self._program.struct(f"F{kind}Property", field.address)
                return await self._described[kind](address, field, details)
        raise BadValueError(f"a {field.kinds[0]} is not decoded", Status.UNSUPPORTED)

    async def _integer(self, address: int, field: Property) -> int:
        check(field.size in (1, 2, 4, 8), f"an integer property has {field.size:,} bytes")
        is_signed = field.kinds[0].removesuffix("Property") in _SIGNED
        return await self._program.memory.number(address, field.size, is_signed)

    async def _native(self, address: int, field: Property, *names: str) -> nodes.Typed:
        kind = await self._program.types.get(*names)
        _check_size(field, kind.size)
        return nodes.at(address, kind.name)

    async def _container(self, address: int, field: Property, name: str) -> Struct:
        native = await self._native(address, field, name)
        return await self._program.struct(native.type, address)

    async def _bool(self, address: int, field: Property, details: Struct) -> ValueNode:
        offset, mask = details.number("ByteOffset"), details.number("FieldMask")
        check(offset < field.size and mask, "a bool property has no bit")
        return nodes.boolean(bool(await self._program.memory.number(address + offset, 1) & mask))

    async def _enum(self, address: int, field: Property, details: Struct) -> ValueNode:
        stored = field
        if details.has("UnderlyingProp"):
            stored = await self._reflection.property(details.number("UnderlyingProp"))
            _check_size(field, stored.size)
        number, enum = await self._integer(address, stored), details.number("Enum")
        return nodes.enumerator(number, await self._enumerators(enum) if enum else ())

    async def _enumerators(self, address: int) -> list[tuple[str, int]]:
        await self._objects.header(address)
        enum = await self._program.struct("UEnum", address)
        with suppress(UnknownLayoutError):
            items = await containers.array_items(await enum.part("Names"))
            check(items.total <= MAX_ENUMERATORS, f"its enum has {items.total:,} names")
            entries = map(items.entry, range(items.total))
            pairs = [await self._program.struct_of(each.value) for each in entries]
            return [(await self._names.member(x, "Key"), x.signed("Value")) for x in pairs]
        # From 5.7 on the names are kept in another way, but those of a C++ enum are known anyway.
        native = await self._program.types.find(await containers.string(await enum.part("CppType")))
        return list(native.constants) if native else []

    async def _struct(self, address: int, field: Property, details: Struct) -> ValueNode:
        class_chain = await self._reflection.class_chain(details.number("Struct"))
        check(class_chain[0].size <= field.size, "a struct is larger than its property")
        native = await self._reflection.native_type(class_chain[0], "F")
        if native and native.size == field.size:
            return nodes.at(address, native.name)
        return Record("", await self._members(address, class_chain))

    async def _array(self, address: int, field: Property, details: Struct) -> ValueNode:
        inner = await self._reflection.property(details.number("Inner"))
        array = await self._container(address, field, "FScriptArray")
        return self._sequence("TArray", await containers.array_slots(array, inner.size), inner)

    async def _set(self, address: int, field: Property, details: Struct) -> ValueNode:
        inner = await self._reflection.property(details.number("ElementProp"))
        of_set = await self._container(address, field, "FScriptSet")
        layout = await details.part("SetLayout")
        slots = await containers.set_slots(of_set, _stride(layout, inner.size))
        return containers.hashed(
            "TSet", of_set, slots, _link(layout), lambda x: Entry(None, self._value(x, inner))
        )

    async def _map(self, address: int, field: Property, details: Struct) -> ValueNode:
        key = await self._reflection.property(details.number("KeyProp"))
        value = await self._reflection.property(details.number("ValueProp"))
        layout = await details.part("MapLayout")
        offset = layout.signed("ValueOffset")
        check(offset >= key.size, "a map's values overlap its keys")
        set_layout = await layout.part("SetLayout")
        stride = _stride(set_layout, offset + value.size)
        pairs = await (await self._container(address, field, "FScriptMap")).part("Pairs")
        slots = await containers.set_slots(pairs, stride)

        def entry(start: int) -> Entry:
            return Entry(self._value(start, key), self._value(start + offset, value))

        return containers.hashed("TMap", pairs, slots, _link(set_layout), entry)


def _link(set_layout: Struct) -> int | None:
    return set_layout.signed("HashNextIdOffset") if set_layout.has("HashNextIdOffset") else None


def _check_size(field: Property, size: int) -> None:
    check(field.size == size, f"a {field.kinds[0]} has {field.size:,} bytes and not {size}")


def _stride(layout: Struct, content: int) -> int:
    stride = layout.signed("Size")
    check(stride >= content, f"slots of {stride:,} bytes hold elements of {content:,}")
    return stride
