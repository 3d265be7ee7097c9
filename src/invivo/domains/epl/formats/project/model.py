"""A project as it is stored. Items refer to each other by id, never by name.

`address`, `excess` and `spare` mean nothing, and are kept so that writing back is exact.
"""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple, TypeAlias

from invivo.domains.epl.formats.fne.model import BASIC_NAMES
from invivo.domains.epl.formats.project.container import Section

ROOT_CLASS, SERIAL = 0xFFFFFFFF, 0xFFFFFF

METHOD_PUBLIC, METHOD_IMPORTED = 0x08, 0x80
STATIC, BY_REFERENCE, OPTIONAL, ARRAY = 0x01, 0x02, 0x04, 0x08
GLOBAL_PUBLIC, GLOBAL_IMPORTED = 0x100, 0x200
# Of classes and structs.
TYPE_PUBLIC, TYPE_IMPORTED = 1, 2
# Of DLL commands and constants.
ITEM_PUBLIC, ITEM_IMPORTED = 2, 4
UNPARSED_VALUE, LONG_TEXT = 0x01, 0x10

BASIC_TYPES = {code: name for code, name in BASIC_NAMES.items() if code}
WINDOW_TYPE, MENU_TYPE = 0x00010001, 0x00010003


class Kind(IntEnum):
    """The top byte of an id."""

    METHOD = 0x04
    GLOBAL = 0x05
    FIELD = 0x15
    LOCAL = 0x25
    MEMBER = 0x35
    DLL_PARAMETER = 0x45
    DLL = 0x0A
    FORM = 0x52
    WINDOW = 0x06
    CONTROL = 0x16
    MENU = 0x26
    CONSTANT = 0x18
    IMAGE = 0x28
    SOUND = 0x38
    ASSEMBLY = 0x09
    WINDOW_ASSEMBLY = 0x19
    CLASS = 0x49
    STRUCT = 0x41


def kind_of(item: int) -> int:
    return item >> 24


class Variable(NamedTuple):
    """A global, a field, a struct's member, a parameter or a local."""

    id: int
    name: str
    type: int = 0
    flags: int = 0
    bounds: tuple[int, ...] = ()
    comment: str = ""
    excess: int = 0
    spare: bytes = b""


class Body(NamedTuple):
    """The code, after five tables of offsets into it. See `code.read_code`."""

    lines: bytes
    blocks: bytes
    method_references: bytes
    variable_references: bytes
    constant_references: bytes
    code: bytes


class Method(NamedTuple):
    """A method (子程序) of the assembly `owner`."""

    id: int
    name: str
    owner: int
    body: Body
    returns: int = 0
    flags: int = 0
    comment: str = ""
    parameters: tuple[Variable, ...] = ()
    locals: tuple[Variable, ...] = ()
    address: int = 0


class Assembly(NamedTuple):
    """An assembly or a class. Only a window's has a `form`. Flags are in `Project.visibility`."""

    id: int
    name: str
    base: int = 0
    comment: str = ""
    methods: tuple[int, ...] = ()
    variables: tuple[Variable, ...] = ()
    form: int = 0
    address: int = 0


class Struct(NamedTuple):
    """A data type that the project declares."""

    id: int
    name: str
    flags: int = 0
    comment: str = ""
    members: tuple[Variable, ...] = ()
    address: int = 0


class Dll(NamedTuple):
    """A function that is imported from a DLL."""

    id: int
    name: str
    returns: int = 0
    flags: int = 0
    comment: str = ""
    file: str = ""
    entry: str = ""
    parameters: tuple[Variable, ...] = ()
    address: int = 0


class Constant(NamedTuple):
    """A constant or a resource. `value` is as it is stored: see `code.read_value`."""

    id: int
    name: str
    value: bytes
    flags: int = 0
    comment: str = ""
    excess: int = 0


class Element(NamedTuple):
    """A form's own window, a control or a menu item. `depth` and `caption` are a menu item's."""

    id: int
    name: str
    type: int
    comment: str = ""
    parent: int = 0
    box: tuple[int, ...] = ()
    is_visible: bool = True
    is_disabled: bool = False
    is_checked: bool = False
    depth: int = 0
    caption: str = ""
    # Only a compiled module has them here: pairs of an event's number and a method.
    handlers: tuple[tuple[int, int], ...] = ()


class Form(NamedTuple):
    """A window's design. Only `assembly` can change; it is at `assembly_at` in `Kept.forms`."""

    id: int
    name: str
    assembly: int
    comment: str
    elements: tuple[Element, ...]
    assembly_at: int


class Binding(NamedTuple):
    """An event's handler. Events from 0 are the element type's; negative ones are common."""

    form: int
    element: int
    event: int
    method: int


class LibraryUse(NamedTuple):
    """A support library that the project uses. `file` has no suffix."""

    file: str
    guid: str
    major: int
    minor: int
    title: str


class Module(NamedTuple):
    """An imported `.ec`, and the serials of its declarations' ids. A run can mix their kinds."""

    name: str
    path: str
    serials: tuple[range, ...]


class Needs(NamedTuple):
    """For each library, how many of its commands, types and constants the project needs."""

    commands: tuple[int, ...]
    types: tuple[int, ...]
    constants: tuple[int, ...]


class Project(NamedTuple):
    """The contents of a `.e` or `.ec` file."""

    # What `write_project` writes.
    last_serial: int
    needs: Needs
    assemblies: tuple[Assembly, ...]
    methods: tuple[Method, ...]
    globals: tuple[Variable, ...]
    structs: tuple[Struct, ...]
    dlls: tuple[Dll, ...]
    constants: tuple[Constant, ...]
    visibility: tuple[tuple[int, int], ...]
    bindings: tuple[Binding, ...]
    # Pairs of a method and the name of its package, for those that have one.
    packages: tuple[tuple[int, bytes], ...]
    # What is only read: it is written back from `sections` and `kept`.
    encoding: str
    is_compiled: bool
    target: int
    libraries: tuple[LibraryUse, ...]
    modules: tuple[Module, ...]
    forms: tuple[Form, ...]
    # Pairs of an id and the name that it had. The IDE links code that has such an id by that name.
    deleted: tuple[tuple[int, str], ...]
    sections: tuple[Section, ...]
    kept: "Kept"


class Kept(NamedTuple):
    """The parts of the two large sections that no edit changes."""

    stamp: int
    settings: bytes
    program_tail: bytes
    forms: bytes
    resources_tail: bytes


Item: TypeAlias = Assembly | Method | Variable | Struct | Dll | Constant | Form | Element


def parts_of(item: Item) -> Sequence[Variable | Element]:
    match item:
        case Method():
            return (*item.parameters, *item.locals)
        case Assembly():
            return item.variables
        case Struct():
            return item.members
        case Dll():
            return item.parameters
        case Form():
            return item.elements
    return ()


def top_items(project: Project) -> Iterator[Item]:
    p = project
    for items in (p.assemblies, p.methods, p.globals, p.structs, p.dlls, p.constants, p.forms):
        yield from items
