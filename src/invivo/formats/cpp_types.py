"""C and C++ types, whose parts are loaded when they are first asked for."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple


class TypeKind(Enum):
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
    """The object has a table's address at `pointer`, and its `entry` says where the base is."""

    pointer: int
    entry: int


class Field(NamedTuple):
    name: str
    type: "Type"
    offset: int = 0
    bit_offset: int = 0
    bit_size: int = 0
    is_base: bool = False
    virtual: VirtualPlace | None = None
    # A virtual base of a base.
    is_indirect: bool = False


class Body(NamedTuple):
    """`nested` has the types and typedefs that are declared in it."""

    fields: tuple[Field, ...] = ()
    constants: tuple[tuple[str, int], ...] = ()
    nested: tuple[tuple[str, Callable[[], "Type"]], ...] = ()
    has_vtable: bool = False


@dataclass(eq=False)
class Type:
    """`keyword` is such as `class`, and `unique` its name in the linker's spelling."""

    kind: TypeKind
    name: str
    size: int = 0
    is_signed: bool = False
    keyword: str = ""
    unique: str = ""
    load_target: Callable[[], "Type"] | None = None
    load_body: Callable[[], Body] = Body

    @cached_property
    def target(self) -> "Type":
        """What it points to, or its element."""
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
        return Type(
            TypeKind.ARRAY, f"{self.name}[{count}]", self.size * count, load_target=lambda: self
        )


VOID = Type(TypeKind.VOID, "void")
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
            for name, size in (
                ("short", 2),
                ("int", 4),
                ("long", 4),
                ("long long", 8),
                ("__int128", 16),
            )
            for sign in ("", "unsigned ")
        ),
        Type(TypeKind.FLOAT, "float", 4, True),
        Type(TypeKind.FLOAT, "double", 8, True),
    )
}
