"""Typed objects in the target, and how to read numbers and follow pointers from them."""

import math
import struct
from typing import NamedTuple, Protocol

from invivo.core.values import Status
from invivo.formats.cpp_types import PRIMITIVES, Type, TypeKind
from invivo.formats.pdb.types import wrapped

_FLOATS = {4: "<f", 8: "<d"}
_NUMBER_KINDS = TypeKind.FLOAT, TypeKind.POINTER, TypeKind.REFERENCE


class BadValueError(Exception):
    """One value cannot be read, and gets this status instead of `ok`."""

    def __init__(self, note: str, status: Status = Status.UNREADABLE) -> None:
        super().__init__(note)
        self.note, self.status = note, status


class MisfitError(BadValueError):
    """The expression does not fit these types, whatever is in memory."""

    def __init__(self, note: str) -> None:
        super().__init__(note, Status.UNSUPPORTED)


class UnknownNameError(MisfitError):
    """No variable, member or type has this name."""

    def __init__(self, note: str) -> None:
        super().__init__(note)
        self.status = Status.UNREADABLE


class Object(NamedTuple):
    """A typed value: in memory at `address`, or else in `data`, as a register or a result is.

    Bit n of `holes` is set if byte n of `data` is not known.
    """

    type: Type
    address: int | None = None
    data: bytes = b""
    bit_offset: int = 0
    bit_size: int = 0
    holes: int = 0

    def part(self, type_: Type, offset: int) -> "Object":
        if self.address is None:
            holes = self.holes >> max(offset, 0) & (1 << min(type_.size, len(self.data))) - 1
            data = self.data[offset : offset + type_.size] if offset >= 0 else b""
            return Object(type_, None, data, holes=holes)
        return Object(type_, self.address + offset)


class Program(Protocol):
    """The memory and the symbols of the process or dump that is being read."""

    pointer_size: int

    def read(self, address: int, size: int) -> bytes: ...

    def find_type(self, name: str) -> Type | None:
        """Find a type. Its name may begin with `module!`."""

    def find_global(self, name: str, module: str = "") -> Object | None: ...

    def completions(self, name: str) -> list[str]:
        """The qualified names of variables that end in this one."""

    def classes_with_vtable(self, address: int) -> list[Type]: ...

    def function_at(self, address: int) -> str: ...

    def is_freed(self, address: int, size: int) -> bool:
        """Whether the object there is certain to have been freed."""


def made(type_: Type | str, number: float) -> Object:
    """Make an object from a number, converted as C would."""
    type_ = PRIMITIVES[type_] if isinstance(type_, str) else type_
    try:
        if type_.kind is TypeKind.FLOAT:
            return Object(type_, None, _packed(number, type_.size))
        whole = bool(number) if type_.kind is TypeKind.BOOL else int(number)
        if isinstance(number, float) and whole != wrapped(whole, 8 * type_.size, type_.is_signed):
            raise OverflowError
    except (OverflowError, ValueError):
        raise BadValueError(f"{number} does not fit {type_.name}") from None
    return Object(type_, None, wrapped(whole, 8 * type_.size, False).to_bytes(type_.size, "little"))


def _packed(number: float, size: int) -> bytes:
    if size == 4 and isinstance(number, int) and (excess := number.bit_length() - 53) > 0:
        # On the way through a double it would be rounded twice, unless that keeps an odd last bit.
        is_inexact = bool(number & (1 << excess) - 1)
        number = (number >> excess | is_inexact) << excess
    try:
        return struct.pack(_FLOATS[size], number)
    except OverflowError:
        return struct.pack(_FLOATS[size], math.copysign(math.inf, number))


def size_type(pointer_size: int, is_signed: bool = False) -> Type:
    """`size_t`, or else `ptrdiff_t`."""
    name = "long long" if pointer_size == 8 else "int"
    return PRIMITIVES[name if is_signed else f"unsigned {name}"]


def read_exactly(program: Program, address: int, size: int) -> bytes:
    data = program.read(address, size) if 0 <= address < 1 << 64 else b""
    if len(data) < size:
        raise BadValueError(f"no memory at {address + len(data):#x}")
    return data


def number_of(program: Program, item: Object) -> int | float:
    type_ = item.type
    if type_.kind in (TypeKind.ARRAY, TypeKind.FUNCTION) and item.address is not None:
        return item.address
    if not type_.is_integral and type_.kind not in _NUMBER_KINDS:
        raise MisfitError(f"{type_.name} is not a number or a pointer")
    data = item.data if item.address is None else read_exactly(program, item.address, type_.size)
    if len(data) < type_.size or item.holes:
        raise BadValueError("", Status.OPTIMIZED_OUT)
    if type_.kind is TypeKind.FLOAT:
        return float(struct.unpack(_FLOATS[type_.size], data)[0])
    bits = int.from_bytes(data, "little") >> item.bit_offset
    return wrapped(bits, item.bit_size or 8 * type_.size, type_.is_signed)


def integer_of(program: Program, item: Object) -> int:
    if isinstance(number := number_of(program, item), float):
        raise MisfitError(f"{item.type.name} is not a whole number")
    return number


def pointer_to(program: Program, item: Object) -> Object:
    if item.address is None or item.bit_size:
        raise MisfitError("it has no address")
    return made(item.type.pointer(program.pointer_size), item.address)


def target_of(program: Program, type_: Type) -> Type:
    """Return the type pointed to. Another module may define what this one only declares."""
    target = type_.target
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
