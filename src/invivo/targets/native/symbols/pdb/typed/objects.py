"""An object of a type, and what can be read from one."""

import struct
from typing import NamedTuple, Protocol

from invivo.core.values import Status
from invivo.formats.cpp_types import PRIMITIVES, Type, TypeKind
from invivo.formats.pdb.types import wrapped

_FLOATS = {4: "<f", 8: "<d"}


class BadValueError(Exception):
    """One value has this status instead of `ok`."""

    def __init__(self, note: str, status: Status = Status.UNREADABLE) -> None:
        super().__init__(note)
        self.note, self.status = note, status


class MisfitError(BadValueError):
    """The expression does not fit these types, whatever is in memory."""

    def __init__(self, note: str) -> None:
        super().__init__(note, Status.UNSUPPORTED)


class UnknownNameError(MisfitError):
    def __init__(self, note: str) -> None:
        super().__init__(note)
        self.status = Status.UNREADABLE


class Object(NamedTuple):
    """It is at an `address`, or else is this `data`: a register's, or a result."""

    type: Type
    address: int | None = None
    data: bytes = b""
    bit_offset: int = 0
    bit_size: int = 0

    def part(self, kind: Type, offset: int) -> "Object":
        if self.address is None:
            return Object(kind, None, self.data[offset : offset + kind.size])
        return Object(kind, self.address + offset)


class Program(Protocol):
    pointer_size: int

    def read(self, address: int, size: int) -> bytes: ...

    def find_type(self, name: str) -> Type | None:
        """The name may begin with `module!`."""

    def find_global(self, name: str, module: str = "") -> Object | None: ...

    def completions(self, name: str) -> list[str]:
        """The qualified names of variables that end in this one."""

    def classes_with_vtable(self, address: int) -> list[Type]: ...

    def function_at(self, address: int) -> str: ...


def made(kind: Type | str, number: float) -> Object:
    """Converted as C would."""
    kind = PRIMITIVES[kind] if isinstance(kind, str) else kind
    try:
        if kind.kind is TypeKind.FLOAT:
            return Object(kind, None, struct.pack(_FLOATS[kind.size], number))
        whole = bool(number) if kind.kind is TypeKind.BOOL else int(number)
    except (OverflowError, ValueError):
        raise BadValueError(f"{number} does not fit {kind.name}") from None
    return Object(kind, None, wrapped(whole, 8 * kind.size, False).to_bytes(kind.size, "little"))


def read_exactly(program: Program, address: int, size: int) -> bytes:
    data = program.read(address, size) if 0 <= address < 1 << 64 else b""
    if len(data) < size:
        raise BadValueError(f"no memory at {address + len(data):#x}")
    return data


def number_of(program: Program, item: Object) -> int | float:
    kind = item.type
    if kind.kind in (TypeKind.ARRAY, TypeKind.FUNCTION) and item.address is not None:
        return item.address
    if not kind.is_integral and kind.kind not in (
        TypeKind.FLOAT,
        TypeKind.POINTER,
        TypeKind.REFERENCE,
    ):
        raise MisfitError(f"{kind.name} is not a number or a pointer")
    data = item.data if item.address is None else read_exactly(program, item.address, kind.size)
    if len(data) < kind.size:
        raise BadValueError("", Status.OPTIMIZED_OUT)
    if kind.kind is TypeKind.FLOAT:
        return float(struct.unpack(_FLOATS[kind.size], data)[0])
    bits = int.from_bytes(data, "little") >> item.bit_offset
    return wrapped(bits, item.bit_size or 8 * kind.size, kind.is_signed)


def integer_of(program: Program, item: Object) -> int:
    if isinstance(number := number_of(program, item), float):
        raise MisfitError(f"{item.type.name} is not a whole number")
    return number


def pointer_to(program: Program, item: Object) -> Object:
    if item.address is None or item.bit_size:
        raise MisfitError("it has no address")
    return made(item.type.pointer(program.pointer_size), item.address)


def target_of(program: Program, kind: Type) -> Type:
    """Another module may define what this one only declares."""
    target = kind.target
    is_declared = target.kind is TypeKind.OPAQUE and target.keyword
    return (is_declared and program.find_type(plain_name(target.name))) or target


def followed(program: Program, item: Object, index: int = 0) -> Object:
    """What a pointer or a reference leads to, or an element of an array."""
    target = target_of(program, item.type)
    if target.kind is TypeKind.VOID or (index and not target.size):
        raise MisfitError(f"what a {item.type.name} points to is not known")
    if item.type.kind is TypeKind.ARRAY:
        return item.part(target, index * target.size)
    return Object(target, integer_of(program, item) + index * target.size)


def unreferenced(program: Program, item: Object) -> Object:
    return followed(program, item) if item.type.kind is TypeKind.REFERENCE else item


def plain_name(name: str) -> str:
    while name.startswith(("const ", "volatile ", "class ", "struct ", "union ", "enum ")):
        name = name.partition(" ")[2]
    return name
