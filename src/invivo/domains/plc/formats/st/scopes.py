"""What a project declares, and which declaration a name means where it stands."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from invivo.domains.plc.formats.st import standard
from invivo.domains.plc.formats.st.cursor import MAX_DEPTH
from invivo.domains.plc.formats.st.nodes import Form, Problem, Tree, Type, Unit, Variable
from invivo.domains.plc.formats.st.pages import ANY, PATHS, Kind, Page, Project
from invivo.domains.plc.formats.st.parser import parse
from invivo.domains.plc.formats.st.standard import ELEMENTARY, TypeClass

STANDARD = Page("", standard.BLOCKS)
ROUTINES = (Kind.FUNCTION, Kind.METHOD)
_QUALIFIED = re.compile(r"attribute\s+'qualified_only'", re.IGNORECASE)
_TYPES = (Kind.TYPE, Kind.FUNCTION_BLOCK, Kind.INTERFACE, Kind.PROGRAM)


@dataclass(eq=False)
class Symbol:
    """An object or a variable, and the scope of what it declares."""

    name: str
    page: Page
    node: Unit | Variable
    parent: "Symbol | None" = None
    section: str = ""
    members: "dict[str, Symbol]" = field(default_factory=dict)

    @property
    def kind(self) -> Kind | None:
        return self.node.kind if isinstance(self.node, Unit) else None

    @property
    def noun(self) -> str:
        return self.kind.noun if self.kind else self.section or "variable"

    @property
    def offset(self) -> int:
        return self.node.name.start if self.node.name else self.node.start

    @property
    def title(self) -> str:
        return f"{self.parent.title}.{self.name}" if self.parent else self.name

    @property
    def is_whole_page(self) -> bool:
        return bool(self.kind and self.page.kind)

    def outwards(self) -> "Iterator[Symbol]":
        scope: Symbol | None = self
        while scope:
            yield scope
            scope = scope.parent


class Shape(NamedTuple):
    """A resolved type. `symbol` has its members."""

    type_class: TypeClass
    label: str = ""
    symbol: Symbol | None = None
    element: "Shape | None" = None

    @property
    def innermost(self) -> "Shape":
        """The type below all levels of arrays and pointers."""
        shape = self
        while shape.element:
            shape = shape.element
        return shape


UNKNOWN = Shape(TypeClass.UNKNOWN)


class Scopes:
    """The symbol tables of a project."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.provided = {each.upper() for each in project.provided}
        self.own_names = {each.upper() for each in project.names}
        # The enums and variable lists whose members must be written with their name.
        self.qualified: set[Symbol] = set()
        self.trees: dict[str, Tree] = {}
        self.units: dict[str, list[Symbol]] = {}
        self.duplicates: dict[str, list[Problem]] = {}
        self._objects: dict[str, list[Symbol]] = {}
        self._globals: dict[str, list[Symbol]] = {}
        self._lineages: dict[Symbol, tuple[list[Symbol], bool]] = {}
        self._shapes: dict[Symbol, Shape] = {}
        self._owners: dict[tuple[str, ...], Symbol] = {}
        self._first: dict[tuple[str, str, str], Symbol] = {}
        for page in sorted((*project.pages, STANDARD), key=lambda x: len(x.path) if x.kind else 0):
            self._add(page)
        self.has_open_globals = ANY in self.provided or any(
            x.kind is Kind.GLOBALS and isinstance(x.node, Unit) and x.node.is_open
            for x in self.all_units()
        )

    def all_units(self) -> Iterator[Symbol]:
        return (each for units in self.units.values() for each in units)

    def lookup(self, key: str, scope: Symbol) -> list[Symbol]:
        """A name's symbols in a scope: several if applications or enums each declare it."""
        for each in scope.outwards():
            if found := self.member(each, key):
                return [found]
        return self.global_named(key, scope.page)

    def global_named(self, key: str, page: Page) -> list[Symbol]:
        variables = _nearest(self._globals.get(key, []), page)
        return [x for x in variables if x.node.type] or self.objects(key, page) or variables

    def objects(self, key: str, page: Page) -> list[Symbol]:
        return _nearest(self._objects.get(key, []), page)

    def type_named(self, declared: Type, page: Page) -> Symbol | None:
        """Finds a type. A qualified one is a library's, unless the project has the namespace."""
        *qualifiers, name = (each.key for each in declared.path)
        if ".".join(qualifiers) in self.own_names:
            qualifiers, page = [], page._replace(application="")
        for found in self.objects(name, page):
            namespace = getattr(found.node, "namespace", "")
            if found.kind in _TYPES and (not qualifiers or namespace == ".".join(qualifiers)):
                return found
        return None

    def member(self, owner: Symbol, key: str) -> Symbol | None:
        return next((x.members[key] for x in self.lineage(owner)[0] if key in x.members), None)

    def is_open(self, owner: Symbol) -> bool:
        """Whether it may have members that are not known."""
        return self.lineage(owner)[1]

    def lineage(self, owner: Symbol) -> tuple[list[Symbol], bool]:
        """`owner`, then all that it extends or implements; and whether some of that is unknown."""
        if owner not in self._lineages:
            line, is_open = [owner], False
            for each in line:
                if not isinstance(unit := each.node, Unit):
                    continue
                is_open |= unit.is_open or len(line) > MAX_DEPTH
                if len(line) > MAX_DEPTH:
                    continue
                for declared in (*unit.extends, *unit.implements):
                    base = self.type_named(declared, each.page)
                    is_open |= base is None and declared in unit.extends
                    if base and base not in line:
                        line.append(base)
            self._lineages[owner] = line, is_open
        return self._lineages[owner]

    def shape(self, symbol: Symbol, depth: int = 0) -> Shape:
        """The type of a variable or of a function's result, or the one that a type defines."""
        if symbol not in self._shapes:
            self._shapes[symbol] = UNKNOWN
            if symbol.kind in (Kind.FUNCTION_BLOCK, Kind.INTERFACE, Kind.PROGRAM):
                self._shapes[symbol] = Shape(TypeClass.INSTANCE, symbol.name, symbol)
            elif symbol.kind is Kind.GLOBALS:
                self._shapes[symbol] = Shape(TypeClass.NAMESPACE, symbol.name, symbol)
            elif symbol.node.type:
                self._shapes[symbol] = self._resolve(symbol.node.type, symbol, depth)
            elif not symbol.kind and symbol.parent:
                self._shapes[symbol] = Shape(TypeClass.ENUM, symbol.parent.name, symbol.parent)
        return self._shapes[symbol]

    def _resolve(self, declared: Type, owner: Symbol, depth: int) -> Shape:
        label = " ".join(owner.page.text[declared.start : declared.stop][:60].split())
        if depth > MAX_DEPTH:
            return UNKNOWN
        if declared.form in (Form.STRUCT, Form.UNION, Form.ENUM):
            type_class = TypeClass.ENUM if declared.form is Form.ENUM else TypeClass.STRUCT
            return Shape(type_class, owner.name, owner)
        if declared.base:
            base = self._resolve(declared.base, owner, depth + 1)
            if declared.form in (Form.SUBRANGE, Form.REFERENCE):
                return base
            return Shape(TypeClass[declared.form.name], label, element=base)
        if elementary := ELEMENTARY.get(declared.path[0].key):
            return Shape(elementary, label)
        named = self.type_named(declared, owner.page)
        return self.shape(named, depth + 1) if named else UNKNOWN

    def _add(self, page: Page) -> None:
        tree = self.trees[page.name] = parse(page.text, page.kind)
        self.units[page.name], self.duplicates[page.name] = [], []
        path = page.application, *(each.upper() for each in page.path)
        marks = [x.start for x in tree.asides if x.text[0] == "{" and _QUALIFIED.search(x.text)]
        previous = 0
        for unit in tree.units:
            parent = self._owners.get(path[:-1]) if page.kind else None
            symbol = self._owners[path] = self._add_unit(unit, page, parent)
            is_qualified = bisect_left(marks, previous) < bisect_left(marks, _head(unit))
            previous = unit.stop
            if is_qualified:
                self.qualified.add(symbol)
            is_enum = unit.kind is Kind.TYPE and unit.type and unit.type.form is Form.ENUM
            if is_enum or (unit.kind is Kind.GLOBALS and not is_qualified):
                for key, member in symbol.members.items():
                    self._globals.setdefault(key, []).append(member)

    def _add_unit(self, unit: Unit, page: Page, parent: Symbol | None) -> Symbol:
        # A variable list in a file of its own has that file's name.
        name = unit.name.text if unit.name else page.path[-1 if page.kind else 0]
        symbol = Symbol(name, page, unit, parent)
        self.units[page.name].append(symbol)
        if parent and unit.kind is not Kind.ACCESSOR:
            self._declare(parent, symbol)
        elif not parent:
            self._objects.setdefault(name.upper(), []).append(symbol)
            place = page.application, unit.namespace, name.upper()
            if page is not STANDARD and (unit.name or page.kind):
                self._compare(self._first.setdefault(place, symbol), symbol)
        for block in unit.blocks:
            for each in block.variables if block.keyword not in PATHS else ():
                self._add_variable(each, symbol, block.keyword)
        self._add_fields(unit.type, symbol)
        for member in unit.members:
            self._add_unit(member, page, symbol)
        return symbol

    def _add_variable(self, variable: Variable, owner: Symbol, section: str) -> None:
        symbol = Symbol(variable.name.text, owner.page, variable, owner, section)
        self._declare(owner, symbol)
        self._add_fields(variable.type, symbol)
        if variable.type and variable.type.form is Form.ENUM:
            for key, value in symbol.members.items():
                owner.members.setdefault(key, value)

    def _add_fields(self, declared: Type | None, owner: Symbol) -> None:
        while declared:
            for each in declared.variables:
                self._add_variable(each, owner, "value" if declared.form is Form.ENUM else "field")
            declared = declared.base

    def _declare(self, owner: Symbol, symbol: Symbol) -> None:
        self._compare(owner.members.setdefault(symbol.name.upper(), symbol), symbol)

    def _compare(self, first: Symbol, symbol: Symbol) -> None:
        if first is not symbol:
            where = f"line {line_of(first.page.text, first.offset)}"
            where = where if first.page is symbol.page else first.page.name
            message = f"`{symbol.name}` is already declared in {where}"
            self.duplicates[symbol.page.name].append(Problem(symbol.offset, message, "duplicate"))


def line_of(text: str, offset: int) -> int:
    return 1 + bisect_left(_line_ends(text), offset)


@lru_cache(maxsize=8)
def _line_ends(text: str) -> list[int]:
    """Cached, since a rename asks for thousands of lines of one file."""
    return [each.start() for each in re.finditer(r"\r\n?|\n", text)]


def _head(unit: Unit) -> int:
    if unit.name:
        return unit.name.start
    return unit.blocks[0].start if unit.blocks else unit.start


def _nearest(symbols: list[Symbol], page: Page) -> list[Symbol]:
    """The symbols that are nearest to a page.

    A shared object is compiled into each application, and sees the names of each. Loose files have
    a folder as their application, and see all other folders too.
    """

    def distance(symbol: Symbol) -> int:
        if symbol.page is STANDARD:
            return 4
        if symbol.page.application == page.application:
            return 0 if symbol.page is page else 1
        if not symbol.page.application:
            return 2
        return 5 if page.application and page.kind else 3

    least = min(map(distance, symbols), default=5)
    return [each for each in symbols if distance(each) == least] if least < 5 else []
