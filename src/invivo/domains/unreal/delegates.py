"""What is bound to dynamic, sparse and native delegates."""

import re
from functools import partial

from invivo.core.text import clip
from invivo.core.values import Status
from invivo.domains.unreal import containers, type_names
from invivo.domains.unreal.catalog import POINTER
from invivo.domains.unreal.errors import BadValueError, CorruptError, UnknownLayoutError, check
from invivo.domains.unreal.names import Names
from invivo.domains.unreal.nodes import Items, Lazy, Null, Number, Record, ValueNode, at, listed
from invivo.domains.unreal.objects import Objects
from invivo.domains.unreal.program import Program, Struct
from invivo.domains.unreal.reflection import Reflection
from invivo.targets.api.model import Place

MAX_BINDINGS = 10_000
MAX_OWNERS = 200_000

_STORAGE = "FSparseDelegateStorage::SparseDelegates"
_VTABLE = re.compile(r"vtable for (.+?)(?:\+\d+)?$")
_UNBOUND = Null("unbound")
_LIST = "bindings"
_KINDS = {
    "TBaseUObjectMethodDelegateInstance": "UObject method",
    "TBaseUFunctionDelegateInstance": "UFunction",
    "TBaseRawMethodDelegateInstance": "raw method",
    "TBaseSPMethodDelegateInstance": "shared method",
    "TBaseStaticDelegateInstance": "static",
    "TBaseFunctorDelegateInstance": "lambda",
    "TBaseSPLambdaDelegateInstance": "shared lambda",
    "TWeakBaseFunctorDelegateInstance": "weak lambda",
}
_SHOWN_AS = {
    "FunctionName": "function",
    "UserObject": "object",
    "UserObjectPtr": "object",
    "ContextObject": "object",
    "Functor": "functor",
}
# MSVC points to a thunk, with the offset in its name.
_THUNK = re.compile(r"\?\?_9.*\$B(?:(\d)|([A-P]+)@)AA")
_LETTERS_AS_HEX = str.maketrans("ABCDEFGHIJKLMNOP", "0123456789abcdef")
_MAX_VTABLE = 1 << 16


class Delegates:
    """Decodes delegates into the functions and objects that are bound to them."""

    def __init__(
        self, program: Program, names: Names, objects: Objects, reflection: Reflection
    ) -> None:
        self._program = program
        self._names = names
        self._objects = objects
        self._reflection = reflection
        self._owners: dict[int, ValueNode] | None = None

    async def dynamic(self, delegate: Struct) -> ValueNode:
        if await self._names.member(delegate, "FunctionName") == "None":
            return _UNBOUND
        function, receiver = delegate.member("FunctionName"), delegate.member("Object")
        return Record("", [("function", function), ("object", receiver)], always=2)

    async def dynamic_list(self, delegate: Struct) -> ValueNode:
        bindings = await self._invocations(delegate)
        return listed(_LIST, [Lazy("", x.address, partial(self.dynamic, x)) for x in bindings])

    async def native(self, delegate: Struct) -> ValueNode:
        size = delegate.signed("DelegateSize")
        if size == 0:
            return _UNBOUND
        address = await containers.allocation(await delegate.part("DelegateAllocator"))
        check(size > 0 and address, f"a delegate of size {size:,} has its binding at {address:#x}")
        place = await self._program.place(await self._program.memory.number(address))
        if not (vtable := _VTABLE.match(place.symbol)):
            check(not place.symbol and place.region != "not mapped", "its binding has no vtable")
            raise UnknownLayoutError(f"it is bound, but no symbol says to what ({place.region})")
        template = type_names.template_of(vtable[1])
        check("Delegate" in template, f"its binding is a {clip(template, 60)}")
        label = _KINDS.get(template, template)
        if (kind := await self._program.types.find(vtable[1])) is None:
            # A lambda has one name for the linker and another in the debug information.
            return Record(label, [("class", Number(clip(vtable[1], 300), address))], always=1)
        binding = await self._program.struct(kind, address)
        members: list[tuple[str, ValueNode]] = [
            ("function", Lazy("", None, partial(self._code, binding, name)))
            for name in ("MethodPtr", "StaticFuncPtr")
            if binding.has(name)
        ]
        members += [(x, binding.member(name)) for name, x in _SHOWN_AS.items() if binding.has(name)]
        return Record(label, members, always=len(members)) if members else at(address, kind.name)

    async def native_list(self, delegate: Struct) -> ValueNode:
        # A removed binding stays in the list until the engine compacts it.
        bound = [x for x in await self._invocations(delegate) if x.signed("DelegateSize")]
        return listed(_LIST, [Lazy("", x.address, partial(self.native, x)) for x in bound])

    async def sparse(self, delegate: Struct) -> ValueNode:
        """It holds only a flag. Its bindings are in a global map, by object and name."""
        flag = delegate.number("bIsBound")
        check(flag <= 1, f"its flag bIsBound is {flag}")
        if not flag:
            return listed(_LIST, [])
        owners = await self._storage()
        if owner := max((each for each in owners if each <= delegate.address), default=0):
            fields = await self._reflection.properties(await self._reflection.class_of(owner))
            names = {x.name.lower() for x in fields if owner + x.offset == delegate.address}
            delegates = await containers.map_items(await self._program.struct_of(owners[owner]))
            for key, shared in map(delegates.entry, range(min(delegates.total, MAX_BINDINGS))):
                name = await self._names.of((await self._program.struct_of(key)).data)
                if name.lower() in names:
                    holder = await self._program.struct_of(shared)
                    kind = await self._program.types.get(holder.type.member("Object").type)
                    return at(holder.number("Object"), kind.pointee or "")
        raise CorruptError("it says that it is bound, but the engine has no bindings for it")

    async def _storage(self) -> dict[int, ValueNode]:
        if self._owners is None:
            if (storage := await self._program.variable(_STORAGE)) is None:
                raise UnknownLayoutError("it is bound; its bindings need CoreUObject's symbols")
            items = await containers.map_items(await self._program.struct_of(storage))
            _limit(items, MAX_OWNERS, "objects have sparse delegates")
            self._owners = {
                int.from_bytes((await self._program.struct_of(key)).data, "little"): value
                for key, value in map(items.entry, range(items.total))
            }
        return self._owners

    async def _invocations(self, delegate: Struct) -> list[Struct]:
        items = await containers.array_items(await delegate.part("InvocationList"))
        _limit(items, MAX_BINDINGS, "functions are bound")
        return [await self._program.struct_of(items.entry(n).value) for n in range(items.total)]

    async def _code(self, binding: Struct, name: str) -> ValueNode:
        memory, start = self._program.memory, binding.address + binding.type.offset(name)
        place = await self._program.place(await memory.number(start))
        if (slot := _virtual_slot(place)) is not None:
            if not (this := await self._receiver(await binding.part("UserObject"))):
                return Null("a virtual method")
            if binding.type.member(name).size > POINTER:
                this += await memory.number(start + POINTER, 4, signed=True)
            place = await self._program.place(await memory.number(await memory.number(this) + slot))
        check(place.region != "not mapped", f"there is no code at {place.address:#x}")
        return Number(place.symbol or f"{place.address:#x} in {place.region}", place.address)

    async def _receiver(self, user: Struct) -> int | None:
        if user.type.pointee is not None:
            return int.from_bytes(user.data, "little")
        if user.has("Object"):
            return user.number("Object")
        return await self._objects.weak_target(user)


def _virtual_slot(place: Place) -> int | None:
    """The vtable offset that a pointer to a method stands for, if the method is virtual."""
    if thunk := _THUNK.fullmatch(place.symbol):
        return int(thunk[1]) + 1 if thunk[1] else int(thunk[2].translate(_LETTERS_AS_HEX), 16)
    # In the Itanium ABI, it is one more than that offset.
    return place.address - 1 if place.address & 1 and place.address < _MAX_VTABLE else None


def _limit(items: Items, limit: int, what: str) -> None:
    if items.total > limit:
        raise BadValueError(f"over {limit:,} {what}", Status.UNSUPPORTED)
