"""Chooses a value's decoder by its type. Types that are not Unreal's are left to the target."""

import re
from collections.abc import Awaitable, Callable

from invivo.domains.unreal import containers, nodes, type_names
from invivo.domains.unreal.catalog import POINTER, Type
from invivo.domains.unreal.delegates import Delegates
from invivo.domains.unreal.errors import UnknownLayoutError
from invivo.domains.unreal.names import Names
from invivo.domains.unreal.nodes import Text, Typed, ValueNode
from invivo.domains.unreal.objects import Objects
from invivo.domains.unreal.program import Program, Struct
from invivo.domains.unreal.properties import Properties
from invivo.domains.unreal.reflection import Reflection

Decode = Callable[[Struct], Awaitable[ValueNode]]

_HANDLES = ("TObjectPtr", "FObjectPtr", "TSubclassOf", "TNonAccessTrackedObjectPtr")
_LIKE_AN_OBJECT = re.compile(r"[AU][A-Z]\w+")


class Decoder:
    """Decodes the engine's values, for the length of one call."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.names = Names(program)
        self.objects = Objects(program, self.names)
        self.reflection = Reflection(program, self.names, self.objects)
        self.properties = Properties(program, self.names, self.objects, self.reflection)
        delegates = Delegates(program, self.names, self.objects, self.reflection)
        by_names: dict[tuple[str, ...], Decode] = {
            ("FName",): self._name,
            ("FNameAndObjectHashIndex",): _only("Name"),
            ("FString", "FUtf8String", "FAnsiString"): _string,
            ("TArray",): containers.array_items,
            containers.SETS: containers.set_items,
            ("TMapBase", "TMap"): containers.map_items,
            ("TEnumAsByte",): self._enum,
            _HANDLES: self._handle,
            ("FWeakObjectPtr", "TWeakObjectPtr"): self._weak,
            ("TSoftObjectPtr", "TSoftClassPtr"): _only("SoftObjectPtr"),
            ("FSoftObjectPtr",): _soft,
            ("FSoftObjectPath",): self._soft_path,
            ("TScriptDelegate", "FScriptDelegate"): delegates.dynamic,
            ("TMulticastScriptDelegate", "FMulticastScriptDelegate"): delegates.dynamic_list,
            ("FSparseDelegate",): delegates.sparse,
            ("TDelegateBase", "FDelegateBase"): delegates.native,
            ("TMulticastDelegateBase",): delegates.native_list,
        }
        self._decoders = {name: each for names, each in by_names.items() for name in names}

    async def shape_of(self, node: ValueNode) -> nodes.Shape | Typed:
        """Decodes `node`. A `Typed` result is not Unreal's, and the target must evaluate it."""
        while isinstance(node, nodes.Lazy | Typed):
            inner = await (node.decode() if isinstance(node, nodes.Lazy) else self._decode(node))
            if inner is None:
                assert isinstance(node, Typed)
                return node
            node = inner
        return node

    async def knows(self, type_name: str) -> bool:
        """Whether a type is one of the engine's containers or wrappers, or points to one."""
        kind = await self.program.types.find(type_name)
        if kind and kind.pointee:
            kind = await self.program.types.find(kind.pointee)
        return kind is not None and self._decoder_of(kind) is not None

    def _decoder_of(self, kind: Type) -> Decode | None:
        # A class that adds members to one of these is a class of its own.
        names = (name for name, base in kind.bases.items() if base.size == kind.size)
        return next((self._decoders[name] for name in names if name in self._decoders), None)

    async def _decode(self, typed: Typed) -> ValueNode | None:
        kind = await self.program.types.find(typed.type)
        if kind and kind.pointee is not None:
            return await self._pointer(typed, kind.pointee)
        if typed.address is None:
            return None
        if kind is None:
            return await self._undefined(typed.address, type_names.bare(typed.type))
        if "UObjectBase" in kind.bases:
            return self.properties.object_at(typed.address)
        decode = self._decoder_of(kind)
        return await decode(await self.program.struct(kind, typed.address)) if decode else None

    async def _undefined(self, address: int, name: str) -> ValueNode | None:
        """Decodes an object whose class is only declared here, as most of other modules are."""
        is_object = _LIKE_AN_OBJECT.fullmatch(name) and await self.objects.is_object(address)
        return self.properties.object_at(address) if is_object else None

    async def _pointer(self, typed: Typed, pointee: str) -> ValueNode | None:
        kind = await self.program.types.find(pointee) if pointee != "void" else None
        if not ("UObjectBase" in kind.bases if kind else _LIKE_AN_OBJECT.fullmatch(pointee)):
            return None
        address = typed.points_to
        if address is None and typed.address is not None:
            address = await self.program.memory.number(typed.address)
        if address is None or not (kind or await self.objects.is_object(address)):
            return None
        return self.properties.pointer_to(address)

    async def _name(self, name: Struct) -> ValueNode:
        return Text(await self.names.of(name.data))

    async def _enum(self, enum: Struct) -> ValueNode:
        arguments = type_names.arguments_of(enum.type.bases["TEnumAsByte"].name)
        kind = await self.program.types.find(arguments[0])
        return nodes.enumerator(enum.number("Value"), kind.constants if kind else ())

    async def _handle(self, handle: Struct) -> ValueNode:
        if handle.type.size != POINTER:
            raise UnknownLayoutError(f"this engine's {handle.type.template} is not one pointer")
        return await self.properties.handle_at(handle.address)

    async def _weak(self, weak: Struct) -> ValueNode:
        address = await self.objects.weak_target(weak)
        return nodes.Null("stale") if address is None else self.properties.pointer_to(address)

    async def _soft_path(self, path: Struct) -> ValueNode:
        if path.has("AssetPathName"):
            names = [await self.names.of((await path.part("AssetPathName")).data)]
        else:
            asset = await path.part("AssetPath")
            parts = [await asset.part(each) for each in ("PackageName", "AssetName")]
            names = [await self.names.of(each.data) for each in parts]
        within = await containers.string(await path.part("SubPathString"))
        asset_path = ".".join(x for x in names if x != "None")
        return Text(f"{asset_path}:{within}" if within else asset_path)


def _only(member: str) -> Decode:
    async def decode(wrapper: Struct) -> ValueNode:
        return wrapper.member(member)

    return decode


async def _string(text: Struct) -> ValueNode:
    return Text(await containers.string(text))


async def _soft(soft: Struct) -> ValueNode:
    cached, path = soft.member("WeakPtr"), soft.member("ObjectID")
    return nodes.Record("", [("path", path), ("cached", cached)], 2, through=cached)
