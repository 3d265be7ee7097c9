"""C and C++ types, whose parts are loaded when they are first asked for."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple


class TypeKind(Enum):
    """The category of a type."""

    VOID = auto()
    BOOL = auto()
    CHARACTER = auto()
    INTEGER = auto()
    FLOAT = auto()
    ENUM = auto()
    POINTER = auto()
    REFERENCE = auto()
    ARRAY = auto()
    RECORD = auto()
    FUNCTION = auto()
    # Declared and never defined, or of a kind that is not decoded.
    OPAQUE = auto()


class VirtualPlace(NamedTuple):
    """Locates a virtual base: the object's table is at `pointer`, and `entry` has the offset."""

    pointer: int
    entry: int


class Field(NamedTuple):
    """A data member or a base class."""

    name: str
    type: "Type"
    offset: int = 0
    bit_offset: int = 0
    bit_size: int = 0
    is_base: bool = False
    virtual: VirtualPlace | None = None
    is_indirect: bool = False  # A virtual base of a base.


class Body(NamedTuple):
    """The contents of a class or enum. `nested` has the types and typedefs declared in it."""

    fields: tuple[Field, ...] = ()
    constants: tuple[tuple[str, int], ...] = ()
    nested: tuple[tuple[str, Callable[[], "Type"]], ...] = ()
    has_vtable: bool = False
    methods: frozenset[str] = frozenset()
    virtual_methods: frozenset[str] = frozenset()
    has_private_fields: bool = False


@dataclass(eq=False)
class Type:
    """A C or C++ type."""

    kind: TypeKind
    name: str
    size: int = 0
    is_signed: bool = False
    keyword: str = ""  # Such as `class`.
    unique: str = ""  # Its decorated name, as the linker has it.
    load_target: Callable[[], "Type"] | None = None
    load_body: Callable[[], Body] = Body

    @cached_property
    def target(self) -> "Type":
        """The type that it points to, or its element type."""
        return self.load_target() if self.load_target else VOID

    @cached_property
    def body(self) -> Body:
        return self.load_body()

    @property
    def is_integral(self) -> bool:
        return self.kind in (TypeKind.BOOL, TypeKind.CHARACTER, TypeKind.INTEGER, TypeKind.ENUM)

    def pointer(self, size: int) -> "Type":
        name = self.name + ("*" if self.name.endswith("*") else " *")
        return Type(TypeKind.POINTER, name, size, load_target=lambda: self)

    def array(self, count: int) -> "Type":
        name = f"{self.name}[{count}]"
        return Type(TypeKind.ARRAY, name, self.size * count, load_target=lambda: self)


VOID = Type(TypeKind.VOID, "void")
_INTEGER_SIZES = {"short": 2, "int": 4, "long": 4, "long long": 8, "__int128": 16}
# As on Windows, where a long has four bytes and a wchar_t two.
PRIMITIVES = {
    each.name: each
    for each in (
        VOID,
        Type(TypeKind.BOOL, "bool", 1),
        *(Type(TypeKind.CHARACTER, name, 1, True) for name in ("char", "signed char")),
        *(Type(TypeKind.CHARACTER, name, 1) for name in ("unsigned char", "char8_t")),
        *(Type(TypeKind.CHARACTER, name, 2) for name in ("wchar_t", "char16_t")),
        Type(TypeKind.CHARACTER, "char32_t", 4),
        *(
            Type(TypeKind.INTEGER, sign + name, size, not sign)
            for name, size in _INTEGER_SIZES.items()
            for sign in ("", "unsigned ")
        ),
        Type(TypeKind.FLOAT, "float", 4, True),
        Type(TypeKind.FLOAT, "double", 8, True),
    )
}
