"""The members, bases and true class of a record."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from invivo.formats.cpp_types import Field, Type, TypeKind
from invivo.targets.native.symbols.pdb.typed import objects
from invivo.targets.native.symbols.pdb.typed.objects import BadValueError, Object, Program

# The fields that lead from a record to one of its members or bases.
Path = tuple[Field, ...]

_DEEPEST_BASE, _MAX_FIELDS = 40, 10_000
_FARTHEST_VIRTUAL_BASE = 4096


def paths(type_: Type) -> Iterator[Path]:
    """Yield its own fields and bases first, and then theirs. A virtual base comes once."""
    level: list[Path] = [()]
    shared, room = set(), _MAX_FIELDS
    for _depth in range(_DEEPEST_BASE):
        bases = []
        for path in level:
            for field in (path[-1].type if path else type_).body.fields:
                if (room := room - 1) < 0:
                    return
                if not (field.virtual and field.name in shared):
                    shared.add(field.name if field.virtual else "")
                    if field.is_base:
                        bases.append((*path, field))
                    yield (*path, field)
        level = bases


def along(program: Program, record: Object, path: Path) -> Object:
    for field in path:
        offset = _virtual_offset(program, record, field) if field.virtual else field.offset
        record = record.part(field.type, offset)
    last = path[-1]
    return record._replace(bit_offset=last.bit_offset, bit_size=last.bit_size)


def member(program: Program, record: Object, name: str) -> Object | None:
    """Find a member. `Base::name` reaches one that a derived class hides."""
    owner, _, own = name.rpartition("::")
    if owner:
        base = as_base(program, record, owner)
        return base and member(program, base, own)
    found = (x for x in paths(record.type) if x[-1].name == name and not x[-1].is_base)
    return along(program, record, path) if (path := next(found, None)) else None


def members(type_: Type) -> list[tuple[str, Path]]:
    """List the members in the order of their declaration, those of bases first."""
    named: dict[str, Path] = {}
    for path in paths(type_):
        if not path[-1].is_base:
            name = path[-1].name
            named[f"{path[-2].name}::{name}" if name in named and path[1:] else name] = path
    return sorted(named.items(), key=lambda x: [(bool(y.virtual), y.offset) for y in x[1]])


def path_to(
    type_: Type, offset: int, is_enough: Callable[[Type], bool] = lambda type_: False
) -> str:
    """Name what lies at an offset, such as `.items[2].name`."""
    text = ""
    while len(text) < 200 and 0 <= offset < type_.size and (offset or not is_enough(type_)):
        if type_.kind is TypeKind.ARRAY and type_.target.size:
            index, offset = divmod(offset, type_.target.size)
            text, type_ = f"{text}[{index}]", type_.target
            continue
        placed = (
            (name, x[-1].type, sum(y.offset for y in x))
            for name, x in members(type_)
            if not any(y.virtual for y in x)
        )
        if (found := next((x for x in placed if 0 <= offset - x[2] < x[1].size), None)) is None:
            break
        text, type_, offset = f"{text}.{found[0]}", found[1], offset - found[2]
        # What a library's class has inside is of no interest.
        if type_.name.startswith("std::"):
            break
    return text


def base_paths(type_: Type, name: str) -> list[Path]:
    return [x for x in paths(type_) if x[-1].is_base and x[-1].name == objects.plain_name(name)]


def as_base(program: Program, record: Object, name: str) -> Object | None:
    if objects.plain_name(record.type.name) == objects.plain_name(name):
        return record
    found = base_paths(record.type, name)
    return along(program, record, found[0]) if found else None


def most_derived(program: Program, record: Object) -> Object:
    """Cast to the dynamic type by the vtable's symbol. In any doubt, keep the declared type."""
    if record.address is None or not _has_vtable(record.type):
        return record
    with suppress(BadValueError):
        classes = program.classes_with_vtable(_word(program, record.address))
        wholes = [x for type_ in classes for x in _wholes(program, type_, record)]
        declared = objects.plain_name(record.type.name)
        if len(wholes) == 1 and all(x.name != declared for x in classes):
            return wholes[0]
    return record


def _wholes(program: Program, type_: Type, part: Object) -> Iterator[Object]:
    address = part.address or 0
    for path in base_paths(type_, part.type.name):
        if not any(each.virtual for each in path):
            yield Object(type_, address - sum(each.offset for each in path))
            continue
        # Each class that shares the base leads to it, and the whole begins with the first of them.
        distances = range(0, min(type_.size, _FARTHEST_VIRTUAL_BASE), program.pointer_size)
        for distance in reversed(distances):
            with suppress(BadValueError):
                if along(program, whole := Object(type_, address - distance), path) == part:
                    yield whole
                    break


def _has_vtable(type_: Type) -> bool:
    bases = (x[-1].type for x in paths(type_) if x[-1].is_base and not x[-1].virtual)
    return type_.kind is TypeKind.RECORD and any(each.body.has_vtable for each in (type_, *bases))


def _virtual_offset(program: Program, record: Object, base: Field) -> int:
    if record.address is None or base.virtual is None:
        raise objects.MisfitError("a virtual base can be found only in memory")
    pointer, entry = base.virtual
    if record.type.unique.startswith("_Z"):
        # The Itanium ABI, which mingw uses, keeps the offsets before the vtable.
        return _word(program, _word(program, record.address) - 4 * entry, signed=True)
    table = _word(program, record.address + pointer)
    offset = objects.read_exactly(program, table + 4 * entry, 4)
    return pointer + int.from_bytes(offset, "little", signed=True)


def _word(program: Program, address: int, signed: bool = False) -> int:
    data = objects.read_exactly(program, address, program.pointer_size)
    return int.from_bytes(data, "little", signed=signed)
