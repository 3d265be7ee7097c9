"""The global array of objects. An address is an object only if its slot there points back to it."""

from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import NamedTuple

from invivo.domains.unreal.catalog import POINTER, Type
from invivo.domains.unreal.errors import BadValueError, CorruptError, UnknownLayoutError, check
from invivo.domains.unreal.names import Names
from invivo.domains.unreal.program import Program, Struct

MAX_OBJECTS = 1 << 24

_MAX_OUTER_DEPTH = 64
_BATCH = 1 << 14
_POINTERS = ("GObjectArrayForDebugVisualizers", "GCoreObjectArrayForDebugVisualizers")
_MARKS = {
    "default": ("RF_ClassDefaultObject",),
    "garbage": ("RF_MirroredGarbage", "RF_Garbage", "RF_PendingKill", "RF_BeginDestroyed"),
}


class Header(NamedTuple):
    """The fields that every object begins with. `name` has the bytes of its FName."""

    address: int
    slot: int
    of_class: int
    outer: int
    flags: int
    name: bytes


@dataclass(frozen=True)
class _Table:
    chunks: int
    per_chunk: int
    length: int
    item: Type
    base: Type
    unpack: Callable[[bytes], tuple[int, ...]]
    name_offset: int
    marks: dict[str, int]

    def header(self, address: int, data: bytes) -> Header:
        index, of_class, outer, flags = self.unpack(data)
        return Header(address, index, of_class, outer, flags, data[self.name_offset :])


class Objects:
    """Validates, names and enumerates the engine's objects."""

    def __init__(self, program: Program, names: Names) -> None:
        self._program = program
        self._names = names
        self._table: _Table | None = None

    async def header(self, address: int) -> Header:
        table = await self._open()
        header = table.header(address, await self._program.memory.read(address, table.base.size))
        index = header.slot
        is_listed = index < table.length and (await self._item(index)).number("Object") == address
        check(is_listed, f"{address:#x} is not in the object array: freed, or no object")
        return header

    async def is_object(self, address: int) -> bool:
        try:
            return bool(await self.header(address))
        except BadValueError:
            return False

    async def name(self, address: int) -> str:
        return await self._names.of((await self.header(address)).name)

    async def masks(self) -> dict[str, int]:
        """The flags that make an object a `default` one, or `garbage`."""
        return (await self._open()).marks

    async def marks(self, header: Header) -> tuple[str, ...]:
        return tuple(name for name, mask in (await self.masks()).items() if header.flags & mask)

    async def path(self, address: int) -> str:
        """An object's path, as the engine writes it: `/Package.Asset:Part.Part`."""
        names: list[str] = []
        while address:
            check(len(names) < _MAX_OUTER_DEPTH, "its outer objects form a cycle")
            header = await self.header(address)
            names.insert(0, await self._names.of(header.name))
            address = header.outer
        asset, within = ".".join(names[:2]), ".".join(names[2:])
        return f"{asset}:{within}" if within else asset

    async def weak_target(self, weak: Struct) -> int | None:
        """The object of a weak pointer: 0 if it never had one, and None if that is gone."""
        weak = await weak.part("WeakPtr") if weak.has("WeakPtr") else weak
        index, serial = weak.signed("ObjectIndex"), weak.signed("ObjectSerialNumber")
        if serial == 0:
            return 0
        is_possible = serial > 0 and 0 <= index < (await self._open()).length
        check(is_possible, f"a weak pointer has index {index} and serial number {serial}")
        item = await self._item(index)
        return (item.signed("SerialNumber") == serial and item.number("Object")) or None

    async def scan(self) -> AsyncIterator[tuple[list[Header], int]]:
        """All objects, some thousands at a time, with the number of those that fail the check."""
        table, memory = await self._open(), self._program.memory
        size, unpack = table.item.size, table.item.unpacker("Object", "SerialNumber")
        start = 0
        while start < table.length:
            count = min(table.length - start, table.per_chunk - start % table.per_chunk, _BATCH)
            items = await memory.read(await self._slot(start), count * size)
            slots = (unpack(items[at : at + size]) for at in range(0, len(items), size))
            used = [(index, address) for index, (address, _) in enumerate(slots, start) if address]
            found = await memory.gather((address for _, address in used), table.base.size)
            read = ((index, table.header(x, found[x])) for index, x in used if x in found)
            headers = [header for index, header in read if header.slot == index]
            yield headers, len(used) - len(headers)
            start += count

    async def _slot(self, index: int) -> int:
        table = await self._open()
        chunk, within = divmod(index, table.per_chunk)
        first = await self._program.memory.number(table.chunks + chunk * POINTER)
        return first + within * table.item.size

    async def _item(self, index: int) -> Struct:
        return await self._program.struct((await self._open()).item, await self._slot(index))

    async def _open(self) -> _Table:
        if self._table is None:
            types, array = self._program.types, await self._array()
            if array.type.member("Objects").size != POINTER:
                raise UnknownLayoutError("only 64-bit programs are decoded")
            length, room = array.signed("NumElements"), array.signed("MaxElements")
            chunks = array.signed("MaxChunks")
            if not 0 <= length <= min(room, MAX_OBJECTS) or not 0 < chunks <= room or room % chunks:
                sizes = f"{length:,} of {room:,} objects in {chunks:,} chunks"
                raise CorruptError(f"the object array has {sizes}")
            item, base = await types.get("FUObjectItem"), await types.get("UObjectBase")
            name = await types.get(base.member("NamePrivate").type)
            offset = base.offset("NamePrivate")
            if name.name != "FName":
                offset += name.offset("Name")
            flags = await types.find(base.member("ObjectFlags").type)
            constants = dict(flags.constants if flags else ())
            marks = {x: sum({constants.get(y, 0) for y in each}) for x, each in _MARKS.items()}
            unpack = base.unpacker("InternalIndex", "ClassPrivate", "OuterPrivate", "ObjectFlags")
            first = array.number("Objects")
            self._table = _Table(first, room // chunks, length, item, base, unpack, offset, marks)
        return self._table

    async def _array(self) -> Struct:
        program = self._program
        for name in _POINTERS:
            if address := await program.pointer_in(name):
                return await program.struct("FChunkedFixedUObjectArray", address)
        if address := await program.address_of("GUObjectArray"):
            return await (await program.struct("FUObjectArray", address)).part("ObjObjects")
        raise UnknownLayoutError(f"no module with debug information has set {_POINTERS[0]}")
