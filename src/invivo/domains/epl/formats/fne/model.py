"""What a support library declares. Every `number` is a position, from 0, as projects store it."""

from dataclasses import dataclass
from enum import IntEnum, IntFlag

CORE_NAME, CORE_GUID = "krnln", "d09f2340818511d396f6aaf844c7e325"

Literal = int | float | bool | str | None


class Basic(IntEnum):
    """The type codes that belong to no library."""

    NONE = 0
    ANY = 0x80000000
    BYTE = 0x80000101
    SHORT = 0x80000201
    INTEGER = 0x80000301
    LONG = 0x80000401
    FLOAT = 0x80000501
    DOUBLE = 0x80000601
    BOOL = 0x80000002
    DATE = 0x80000003
    TEXT = 0x80000004
    BYTES = 0x80000005
    METHOD = 0x80000006
    STATEMENT = 0x80000008


BASIC_NAMES: dict[int, str] = {
    Basic.NONE: "",
    Basic.ANY: "通用型",
    Basic.BYTE: "字节型",
    Basic.SHORT: "短整数型",
    Basic.INTEGER: "整数型",
    Basic.LONG: "长整数型",
    Basic.FLOAT: "小数型",
    Basic.DOUBLE: "双精度小数型",
    Basic.BOOL: "逻辑型",
    Basic.DATE: "日期时间型",
    Basic.TEXT: "文本型",
    Basic.BYTES: "字节集",
    Basic.METHOD: "子程序指针",
    Basic.STATEMENT: "条件语句型",
}


class Takes(IntFlag):
    """What a parameter accepts."""

    DEFAULT = 1
    NOTHING = 2
    VARIABLE = 4
    ARRAY_VARIABLE = 8
    ANY_VARIABLE = 0x10
    ARRAY = 0x20
    ARRAY_OR_SCALAR = 0x40
    VARIABLE_OR_VALUE = 0x200


@dataclass(frozen=True, slots=True)
class Parameter:
    """A parameter of a command or an event. For its `type`, see `Catalog.project_type`."""

    name: str
    type: int
    takes: Takes
    default: Literal = None
    help: str = ""

    @property
    def is_optional(self) -> bool:
        return bool(self.takes & (Takes.DEFAULT | Takes.NOTHING))


@dataclass(frozen=True, slots=True)
class Signature:
    """Parameters and a return type. If it `repeats`, the last parameter is variadic."""

    parameters: tuple[Parameter, ...]
    returns: int
    returns_array: bool = False
    repeats: bool = False


@dataclass(frozen=True, slots=True)
class Entry:
    """A row of one of a library's tables."""

    number: int
    name: str
    english: str
    help: str


@dataclass(frozen=True, slots=True)
class Command(Entry):
    """A library function. One that is unusable, or has a damaged table, has no `signature`.

    A member is called on a value of each type that has it among its `methods`.
    """

    signature: Signature | None
    is_member: bool = False
    is_hidden: bool = False
    is_unusable: bool = False
    is_debug_only: bool = False


@dataclass(frozen=True, slots=True)
class Property(Entry):
    """A property of a control. `type` is that of its value; 0 if only the designer sets it."""

    type: int
    choices: tuple[str, ...] = ()
    is_read_only: bool = False
    is_hidden: bool = False


@dataclass(frozen=True, slots=True)
class Event:
    """An event of a control. A parameter that is passed by reference takes a `VARIABLE`."""

    number: int
    name: str
    help: str
    signature: Signature
    is_hidden: bool = False


@dataclass(frozen=True, slots=True)
class LibraryField(Entry):
    """A field of a record, or a `value` of an enumeration."""

    type: int
    bounds: tuple[int, ...] = ()
    value: Literal = None
    is_hidden: bool = False


@dataclass(frozen=True, slots=True)
class DataType(Entry):
    """A control with `properties`, or a type with `members`. `methods` are command numbers."""

    methods: tuple[int, ...] = ()
    properties: tuple[Property, ...] = ()
    events: tuple[Event, ...] = ()
    members: tuple[LibraryField, ...] = ()
    is_control: bool = False
    is_enumeration: bool = False
    is_hidden: bool = False


@dataclass(frozen=True, slots=True)
class Constant(Entry):
    """A named value of a library."""

    value: Literal


@dataclass(frozen=True, eq=False)
class Library:
    """A support library. `guid` is in lower case. `gaps` say what could not be read.

    One that `is_unfinished` writes whole tables only when it starts.
    """

    name: str
    guid: str
    major: int
    minor: int
    build: int
    help: str
    encoding: str
    commands: tuple[Command, ...]
    types: tuple[DataType, ...]
    constants: tuple[Constant, ...]
    gaps: tuple[str, ...] = ()
    is_unfinished: bool = False
    is_for_run_time: bool = False

    @property
    def has_names(self) -> bool:
        """False for the run-time build, `.fnr`, which leaves the names out."""
        others: list[DataType | Constant] = [*self.types, *self.constants]
        named = self.commands or others
        return not self.is_for_run_time and (not named or any(each.name for each in named))

    def type_name(self, code: int, core: "Library | None" = None) -> str:
        """Besides its own types, a library can name only those of the core library."""
        if code in BASIC_NAMES:
            return BASIC_NAMES[code]
        scope, number = code >> 16, (code & 0xFFFF) - 1
        owner = self if scope == 0 or (scope == 1 and self.guid == CORE_GUID) else core
        if scope <= 1 and owner and 0 <= number < len(owner.types) and owner.types[number].name:
            return owner.types[number].name
        return f"_Lib0Type{number}" if scope == 1 else f"<type {code:#x}>"

    def owners(self) -> dict[int, list[DataType]]:
        """The types that have each member command."""
        found: dict[int, list[DataType]] = {}
        for each in self.types:
            for number in dict.fromkeys(each.methods):
                found.setdefault(number, []).append(each)
        return found
