"""Members, items, keys and sizes of Unreal's values. None means that a value is not Unreal's."""

from invivo.core.values import Status
from invivo.domains.unreal import nodes
from invivo.domains.unreal.decoder import Decoder
from invivo.domains.unreal.errors import BadValueError, UnknownMemberError
from invivo.domains.unreal.nodes import Items, Shape, Text, Typed, ValueNode

MAX_SEARCHED = 200_000

_MAX_LISTED = 16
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
    for entry in map(items.entry, range(min(items.total, MAX_SEARCHED))):
        if await _equals(decoder, await decoder.shape_of(entry.key or entry.value), wanted):
            return entry
    if items.total > MAX_SEARCHED:
        what = f"it is not among the first {MAX_SEARCHED:,} entries; search a range, as in x[a..b]"
        raise BadValueError(what, Status.UNSUPPORTED)
    return None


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
