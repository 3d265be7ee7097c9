"""Members, items, keys and sizes of Unreal's values. None means that a value is not Unreal's."""

from contextlib import suppress

from invivo.core.values import Status
from invivo.domains.unreal import nodes
from invivo.domains.unreal.decoder import Decoder
from invivo.domains.unreal.errors import BadValueError, CorruptError, UnknownMemberError
from invivo.domains.unreal.nodes import Items, Shape, Text, Typed, ValueNode

MAX_SEARCHED = 200_000

_MAX_LISTED = 16
_SAMPLED_BUCKETS, _LEAST_SAMPLES = 32, 8
_NARROW = ("IntProperty", "UInt32Property")
_NOT_INTEGERS = ("float", "double")


async def member_of(decoder: Decoder, node: ValueNode, name: str) -> ValueNode | None:
    shape = await decoder.shape_of(node)
    if isinstance(shape, nodes.Pointer):
        shape = await decoder.shape_of(shape.target)
    if isinstance(shape, nodes.Null):
        raise BadValueError(f"the pointer is {'null' if shape == nodes.Null() else shape.text}")
    if not isinstance(shape, nodes.Record):
        return None
    members = [*shape.members, *shape.details]
    # A property's name is an FName, which a game keeps in the case that it saw first.
    for fold in (str, str.lower):
        for each, member in members:
            if fold(each) == fold(name):
                return member
    if shape.through:
        return await member_of(decoder, shape.through, name)
    listing = ", ".join(each for each, _ in members[:_MAX_LISTED])
    if len(members) > _MAX_LISTED:
        listing += ", …"
    raise UnknownMemberError(f"{shape.label or 'it'} has no member `{name}`; it has {listing}")


async def collection(decoder: Decoder, node: ValueNode) -> Items | Text | None:
    """The container or string that `node` is or points to."""
    shape = await decoder.shape_of(node)
    if isinstance(shape, Typed) and (kind := await decoder.program.types.find(shape.type)):
        address = shape.points_to
        if kind.pointee and address is None and shape.address:
            address = await decoder.program.memory.number(shape.address)
        if kind.pointee and address is not None:
            shape = await decoder.shape_of(nodes.at(address, kind.pointee))
    return shape if isinstance(shape, Items | Text) else None


def item_of(items: Items, index: int) -> ValueNode:
    if not 0 <= index < items.total:
        raise BadValueError(f"index {index} is out of range: the length is {items.total}")
    return items.entry(index).value


def part_of(items: Items, start: int, end: int) -> Items:
    if not 0 <= start < end <= items.total:
        raise BadValueError(f"{start}..{end} is empty or out of range: the length is {items.total}")
    return Items(items.label, end - start, lambda n: items.entry(start + n), items.is_map)


async def find(decoder: Decoder, items: Items, wanted: str | int) -> nodes.Entry | None:
    """The first entry with this key, or for a set or an array with this value."""
    if items.table and isinstance(wanted, int) and -(1 << 31) <= wanted < 1 << 32:
        with suppress(CorruptError):
            for entry in await items.table.bucket(wanted % items.table.size):
                if await _equals(decoder, await decoder.shape_of(entry.key or entry.value), wanted):
                    return entry
            if items.total > _LEAST_SAMPLES and await _are_their_own_hashes(decoder, items.table):
                return None
    for entry in map(items.entry, range(min(items.total, MAX_SEARCHED))):
        if await _equals(decoder, await decoder.shape_of(entry.key or entry.value), wanted):
            return entry
    if items.total > MAX_SEARCHED:
        what = f"it is not among the first {MAX_SEARCHED:,} entries; search a range, as in x[a..b]"
        raise BadValueError(what, Status.UNSUPPORTED)
    return None


async def _are_their_own_hashes(decoder: Decoder, table: nodes.Table) -> bool:
    """Whether the keys are integers of up to 32 bits that lie in the buckets of their values."""
    samples = 0
    # An odd stride reaches buckets all over the table.
    for number in {n * 0x9E3779B1 % table.size for n in range(_SAMPLED_BUCKETS)}:
        for entry in await table.bucket(number):
            key = entry.key or entry.value
            shape = await decoder.shape_of(key)
            if isinstance(shape, Typed):
                data = (await decoder.program.struct_of(shape)).data
                own = int.from_bytes(data, "little") if len(data) == 4 else None
            else:
                is_narrow = isinstance(key, nodes.Lazy) and key.type in _NARROW
                own = number_in(shape) if is_narrow else None
            if own is None or own % table.size != number:
                return False
            samples += 1
    return samples >= _LEAST_SAMPLES


def same_text(left: str, right: str) -> bool:
    """FName and FString compare without regard to case."""
    return left.lower() == right.lower()


def number_in(shape: Shape | Typed) -> int | None:
    match shape:
        case nodes.Number():
            return shape.number
        case nodes.Pointer():
            return shape.address
        case nodes.Null():
            return 0
    return None


async def _equals(decoder: Decoder, shape: Shape | Typed, wanted: str | int) -> bool:
    if isinstance(shape, Typed):
        key = await decoder.program.struct_of(shape)
        if not key.type.members and key.type.name not in _NOT_INTEGERS:
            numbers = [int.from_bytes(key.data, "little", signed=x) for x in (True, False)]
            if isinstance(wanted, int):
                return wanted in numbers
            if key.type.constants:
                return any(_is_called(x, wanted) for x, n in key.type.constants if n in numbers)
    if isinstance(wanted, str):
        if isinstance(shape, Text):
            return same_text(shape.text, wanted)
        if isinstance(shape, nodes.Number):
            return _is_called(shape.text, wanted)
    elif (number := number_in(shape)) is not None:
        return number == wanted
    what = f"its keys cannot be compared with a {'string' if isinstance(wanted, str) else 'number'}"
    raise BadValueError(f"{what}; page it with `offset`", Status.UNSUPPORTED)


def _is_called(enumerator: str, name: str) -> bool:
    return enumerator.rpartition("::")[2] == name.rpartition("::")[2]
