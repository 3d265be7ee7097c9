"""Locates the elements of strings, arrays, sets and maps. Reflected ones have the same layouts."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from invivo.core.values import Status
from invivo.domains.unreal import type_names
from invivo.domains.unreal.catalog import Type
from invivo.domains.unreal.errors import BadValueError, UnknownLayoutError, check
from invivo.domains.unreal.nodes import Entry, Items, Table, at
from invivo.domains.unreal.program import Struct

MAX_SLOTS = 1 << 22
MAX_STRING = 1 << 22
MAX_IN_A_BUCKET = 1000

_ENCODINGS = {1: "utf-8", 2: "utf-16-le", 4: "utf-32-le"}
SETS = ("TSparseSet", "TCompactSet", "TSet")


class Slots(NamedTuple):
    """The elements of a container. `address(n)` is the address of the nth.

    In a sparse one, `used(n)` is the address of the nth slot, or None if that is free.
    """

    total: int
    address: Callable[[int], int]
    used: Callable[[int], int | None] = lambda _index: None


async def allocation(allocator: Struct) -> int:
    """Where an allocator keeps its elements: on the heap, or until they outgrow it, in itself."""
    if not allocator.has("InlineData"):
        return allocator.number("Data")
    has_heap = allocator.has("SecondaryData")
    heap = await allocation(await allocator.part("SecondaryData")) if has_heap else 0
    return heap or allocator.address + allocator.type.offset("InlineData")


async def array_slots(array: Struct, stride: int) -> Slots:
    # A reflected array derives from its allocator.
    allocator = await array.part("AllocatorInstance") if array.has("AllocatorInstance") else array
    return await _dense(allocator, array.signed("ArrayNum"), array.signed("ArrayMax"), stride)


async def set_slots(of_set: Struct, stride: int) -> Slots:
    elements = await of_set.part("Elements")
    if elements.has("AllocationFlags"):
        return await _sparse_slots(elements, stride)
    total, room = of_set.signed("NumElements"), of_set.signed("MaxElements")
    return await _dense(elements, total, room, stride)


async def string(text: Struct) -> str:
    array = await text.part("Data")
    unit = (await _element(array, "TArray")).size
    if unit not in _ENCODINGS:
        raise UnknownLayoutError(f"this engine's characters have {unit} bytes")
    slots = await array_slots(array, unit)
    if not slots.total:
        return ""
    if slots.total > MAX_STRING:
        what = f"it has over {MAX_STRING:,} characters; page its member Data"
        raise BadValueError(what, Status.UNSUPPORTED)
    data = await text.program.memory.read(slots.address(0), slots.total * unit)
    check(not any(data[-unit:]), "the string does not end where its length says")
    return data[:-unit].decode(_ENCODINGS[unit], "backslashreplace")


async def array_items(array: Struct) -> Items:
    element = await _element(array, "TArray")
    slots = await array_slots(array, element.size)
    return Items("TArray", slots.total, lambda n: Entry(None, at(slots.address(n), element.name)))


async def set_items(of_set: Struct) -> Items:
    element, offset, link, slots = await _set_elements(of_set)
    label = of_set.type.template if of_set.type.template in SETS else "TSet"
    return hashed(label, of_set, slots, link, lambda x: Entry(None, at(x + offset, element.name)))


async def map_items(of_map: Struct) -> Items:
    pairs = await of_map.part("Pairs")
    pair, offset, link, slots = await _set_elements(pairs)
    members = pair.member("Key"), pair.member("Value")

    def entry(start: int) -> Entry:
        return Entry(*(at(start + offset + pair.offset(x.name), x.type) for x in members))

    return hashed("TMap", pairs, slots, link, entry)


def hashed(
    label: str, of_set: Struct, slots: Slots, link: int | None, entry_at: Callable[[int], Entry]
) -> Items:
    """The items of a set or a map. `link` is where a slot has the index of its bucket's next."""
    memory = of_set.program.memory

    async def bucket(number: int) -> list[Entry]:
        heads, found = await allocation(await of_set.part("Hash")), list[Entry]()
        index = await memory.number(heads + 4 * number, 4, signed=True)
        while index != -1 and link is not None:
            start = slots.used(index) or 0
            check(start and len(found) < MAX_IN_A_BUCKET, "its hash table is not in order")
            found.append(entry_at(start))
            index = await memory.number(start + link, 4, signed=True)
        return found

    size = of_set.signed("HashSize") if link is not None and of_set.has("HashSize") else 0
    table = Table(size, bucket) if size > 0 and size.bit_count() == 1 else None
    return Items(label, slots.total, lambda n: entry_at(slots.address(n)), label == "TMap", table)


async def _set_elements(of_set: Struct) -> tuple[Type, int, int | None, Slots]:
    """The type of the elements, where a slot has its element and its link, and the slots."""
    elements = await of_set.part("Elements")
    if not elements.has("AllocationFlags"):
        element = await _element(of_set, *SETS)
        return element, 0, None, await set_slots(of_set, element.size)
    # A slot holds a value with its hash links, or else a link of the free list, which is smaller.
    slot = await _element(elements, "TSparseArray")
    link = slot.offset("HashNextId") if "HashNextId" in slot.members else None
    slots = await set_slots(of_set, slot.size)
    element = await of_set.program.types.get(slot.member("Value").type)
    return element, slot.offset("Value"), link, slots


async def _element(container: Struct, *templates: str) -> Type:
    bases = container.type.bases
    for name in templates:
        if name in bases and (arguments := type_names.arguments_of(bases[name].name)):
            return await container.program.types.get(arguments[0])
    raise UnknownLayoutError(f"this engine's {container.type.template} is no {templates[0]}")


async def _dense(allocator: Struct, total: int, room: int, stride: int) -> Slots:
    check(0 <= total <= room, f"it has {total:,} elements and room for {room:,}")
    first = await allocation(allocator)
    if allocator.address <= first < allocator.address + allocator.type.size:
        inline = allocator.type.members.get("InlineData")
        fit = inline.size // stride if inline else 0
        check(total <= fit, f"it has {total:,} elements and room for {fit:,} in itself")
    for address in (first, first + total * stride - 1) if total else ():
        await allocator.program.memory.read(address, 1)
    return Slots(total, lambda index: first + index * stride)


async def _sparse_slots(sparse: Struct, stride: int) -> Slots:
    slots = await array_slots(await sparse.part("Data"), stride)
    flags, free = await sparse.part("AllocationFlags"), sparse.signed("NumFreeIndices")
    length = flags.signed("NumBits")
    check(length == slots.total, f"it has {slots.total:,} slots and {length:,} allocation flags")
    if length > MAX_SLOTS:
        raise BadValueError(f"it has over {MAX_SLOTS:,} slots", Status.UNSUPPORTED)
    first = await allocation(await flags.part("AllocatorInstance"))
    data = await sparse.program.memory.read(first, (length + 7) // 8) if length else b""
    bits = int.from_bytes(data, "little") & (1 << length) - 1
    used = bits.bit_count()
    check(used == length - free, f"{used:,} of its {length:,} slots are in use and {free:,} free")

    @cache
    def indexes() -> list[int]:
        return [index for index, bit in enumerate(reversed(f"{bits:b}")) if bit == "1"]

    def if_used(index: int) -> int | None:
        is_used = 0 <= index < length and data[index // 8] >> index % 8 & 1
        return slots.address(index) if is_used else None

    return Slots(used, lambda index: slots.address(indexes()[index]), if_used)
