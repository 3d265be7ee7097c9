"""Binds each name of a page to its declaration, and reports what is certainly wrong."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from invivo.domains.plc.formats.st import nodes as n
from invivo.domains.plc.formats.st.conversions import BOOL, chained, fits, literal
from invivo.domains.plc.formats.st.lexer import T, Token
from invivo.domains.plc.formats.st.pages import ANY, PARAMETERS, PATHS, Kind, Page
from invivo.domains.plc.formats.st.scopes import ROUTINES, UNKNOWN, Scopes, Shape, Symbol
from invivo.domains.plc.formats.st.standard import TypeClass, built_in

_IMPLICIT = ("EN", "ENO", "FB_INIT", "FB_REINIT", "FB_EXIT")
_STANDARD_LIBRARIES = {"STANDARD", "TC2_STANDARD"}
_SCALARS = (TypeClass.BOOL, TypeClass.REAL, TypeClass.INTEGER, TypeClass.DURATION)
_CONDITIONAL = re.compile(r"\{\s*(IF|END_IF)\b", re.IGNORECASE)
# What an unknown function or variable asks of a value. Its names may be the library's as well.
_FOREIGN = Shape(TypeClass.UNKNOWN, "foreign")


class Use(NamedTuple):
    """A name and its declarations. It has several where each application declares its own."""

    token: Token
    symbols: tuple[Symbol, ...]


@dataclass
class Findings:
    """The result of checking a page.

    `unchecked` has the names that are not declared here and may be declared elsewhere. `guesses`
    has the values that several enums have, where the code does not say which is meant.
    """

    problems: list[n.Problem] = field(default_factory=list)
    uses: list[Use] = field(default_factory=list)
    unchecked: list[n.Problem] = field(default_factory=list)
    guesses: list[Use] = field(default_factory=list)


def check(scopes: Scopes, page: Page) -> Findings:
    tree, found = scopes.trees[page.name], Findings()
    found.problems += scopes.duplicates[page.name]
    for symbol in scopes.units[page.name]:
        Checker(scopes, symbol, found).unit()
    found.uses += [
        Use(x, (*named,)) for x in tree.exports if (named := scopes.objects(x.key, page))
    ]
    # Which branch of {IF} is compiled depends on settings that are not in the project's text.
    depth = start = 0
    for pragma in tree.asides:
        if match := _CONDITIONAL.match(pragma.text):
            start = start if depth else pragma.start
            depth += 1 if match[1].upper() == "IF" else -1
            if not depth:
                found.problems = [x for x in found.problems if not start < x.offset < pragma.stop]
    found.problems = sorted({*tree.problems, *found.problems})
    by_start = {each.token.start: each for each in found.uses}
    found.uses = [by_start[start] for start in sorted(by_start)]
    return found


class Checker:
    """Binds and type-checks one unit, and adds to the page's `Findings`."""

    def __init__(self, scopes: Scopes, scope: Symbol, found: Findings) -> None:
        self._scopes, self._scope, self._found = scopes, scope, found
        self._page = scope.page
        libraries = scopes.project.libraries
        self._has_libraries = any(x.upper() not in _STANDARD_LIBRARIES for x in libraries or ())
        self._lacks_nothing = libraries is not None and not self._has_libraries

    def unit(self) -> None:
        scope, unit = self._scope, self._scope.node
        assert isinstance(unit, n.Unit)
        if unit.name:
            self._use(unit.name, scope)
        for declared in (*unit.extends, *unit.implements, unit.type):
            self._type(declared, scope)
        if unit.initial:
            self._check_assigned(unit.initial, self._scopes.shape(scope), scope.name)
        for block in unit.blocks:
            for each in block.variables:
                if block.keyword in PATHS and each.initial:
                    self.value(each.initial, _FOREIGN)
                else:
                    self._variable(each, scope)
        for statement in unit.code:
            self.value(statement)

    def value(self, node: n.Node, wanted: Shape = UNKNOWN) -> Shape:
        match node:
            case n.Literal():
                return literal(node.token)
            case n.Name() | n.MemberAccess():
                return self._named(node, "value", wanted)[1]
            case n.Call():
                return self._call(node, wanted)
            case n.Assignment():
                return self._assignment(node)
            case n.Chain():
                shapes = [self.value(node.operands[0], wanted)]
                for each in node.operands[1:]:
                    shapes.append(self.value(each, _expected_for(shapes[-1])))
                return chained(node.operators, shapes)
            case n.Index() | n.Dereference():
                return self._element(node)
            case n.Condition():
                self._check_assigned(node.value, BOOL, "a condition")
            case n.Case():
                selector = _expected_for(self.value(node.selector))
                for label in node.labels:
                    self.value(label, selector)
            case n.ArrayValue():
                for _, item in node.items:
                    element = wanted.element or UNKNOWN
                    if item and element.type_class is not TypeClass.ARRAY:
                        self._check_assigned(item, element, "an element")
                    elif item:
                        self.value(item, element)
            case n.StructValue():
                self._fields(node, wanted)
        return UNKNOWN

    def _variable(self, variable: n.Variable, owner: Symbol) -> None:
        symbol = owner.members[variable.name.key]
        self._use(variable.name, symbol)
        if symbol.node is not variable:
            return
        if symbol.section == "VAR_EXTERNAL":
            if outer := self._scopes.global_named(variable.name.key, self._page):
                self._use(variable.name, symbol, *outer)
            else:
                self._undeclared(variable.name, "type")
        self._type(variable.type, symbol)
        shape = self._scopes.shape(symbol)
        instance = shape.innermost
        for arguments in variable.arguments:
            start = instance.symbol and self._scopes.member(instance.symbol, "FB_INIT")
            self._arguments(arguments, start)
        if variable.initial:
            self._check_assigned(variable.initial, shape, f"`{symbol.name}`")

    def _type(self, declared: n.Type | None, owner: Symbol) -> None:
        while declared:
            for bound in (each for pair in declared.bounds for each in pair):
                self.value(bound)
            for each in declared.variables:
                self._variable(each, owner)
            if declared.form is n.Form.NAMED and built_in(declared.path[0].key) is None:
                if found := self._scopes.type_named(declared, self._page):
                    twins = self._scopes.objects(declared.path[-1].key, self._page)
                    self._use(declared.path[-1], *([found] if declared.path[1:] else twins))
                else:
                    self._undeclared(declared.path[0], "type")
            declared = declared.base

    def _named(
        self, node: n.Node, role: str, wanted: Shape = UNKNOWN
    ) -> tuple[list[Symbol], Shape]:
        if isinstance(node, n.MemberAccess):
            return self._member(node)
        if not isinstance(node, n.Name):
            return [], self.value(node, wanted)
        key, scopes = node.token.key, self._scopes
        if key in ("THIS", "SUPER"):
            *_, block = self._scope.outwards()
            bases = getattr(block.node, "extends", [])
            owner = block if key == "THIS" else bases and scopes.type_named(bases[0], block.page)
            element = scopes.shape(owner) if owner else UNKNOWN
            return [], Shape(TypeClass.POINTER, key, element=element)
        found = scopes.global_named(key, self._page) if node.is_global else None
        found = found or scopes.lookup(key, self._scope)
        if role == "call" and found and not self._is_callable(found[0]):
            # A variable may have the name of a function.
            found = scopes.objects(key, self._page) or ([] if built_in(key) else found)
        if found and found[0].section == "value":
            found = self._enum_value(node.token, found, wanted)
        if found:
            self._use(node.token, *found)
            return found, scopes.shape(found[0])
        if type_class := built_in(key):
            return [], Shape(type_class, type_class.name)
        self._undeclared(node.token, "foreign" if wanted is _FOREIGN and role == "value" else role)
        return [], UNKNOWN

    def _enum_value(self, token: Token, found: list[Symbol], wanted: Shape) -> list[Symbol]:
        if fitting := [each for each in found if each.parent is wanted.symbol]:
            return fitting
        found = [each for each in found if each.parent not in self._scopes.qualified] or found
        if found[1:]:
            self._found.guesses.append(Use(token, tuple(found)))
        return found[:1]

    def _member(self, node: n.MemberAccess) -> tuple[list[Symbol], Shape]:
        bases, shape = self._named(node.base, "qualifier")
        token, scopes = node.token, self._scopes
        if token.kind is not T.WORD:
            return [], BOOL if token.kind is T.NUMBER else UNKNOWN
        owners = [x.symbol for x in (shape, *map(scopes.shape, bases[1:])) if x.symbol]
        owners += [each for each in bases if each.kind in ROUTINES]
        if found := [x for each in owners if (x := scopes.member(each, token.key))]:
            self._use(token, *found)
            return found, scopes.shape(found[0])
        if shape.type_class is TypeClass.INTEGER:
            # A constant can number a bit.
            return [], BOOL if self._named(n.Name(0, 0, token), "value")[0] else UNKNOWN
        is_known = shape.type_class is not TypeClass.UNKNOWN and token.key not in _IMPLICIT
        if is_known and not any(self._may_have(each, token) for each in owners):
            hint = ": dereference it with `^`" if shape.type_class is TypeClass.POINTER else ""
            self._report(token.start, f"{shape.label} has no member `{token.text}`{hint}", "member")
        return [], UNKNOWN

    def _element(self, node: n.Index | n.Dereference) -> Shape:
        shape = self._named(node.base, "qualifier")[1]
        for index in node.indexes if isinstance(node, n.Index) else ():
            self.value(index)
        if shape.type_class in _SCALARS:
            what = "array" if isinstance(node, n.Index) else "pointer"
            self._report(node.start, f"`{self._text(node.base)}` is no {what}", "type")
        return shape.element or UNKNOWN

    def _call(self, node: n.Call, wanted: Shape) -> Shape:
        found, shape = self._named(node.base, "call")
        if found and found[0].kind in ROUTINES:
            self._arguments(node.arguments, found[0])
            return shape
        if found and not self._is_callable(found[0]):
            self._report(node.start, f"`{self._text(node.base)}` cannot be called", "type")
        if not found and isinstance(node.base, n.Name) and built_in(node.base.token.key):
            for each in node.arguments:
                if each.value:
                    self.value(each.value, wanted if wanted is _FOREIGN else UNKNOWN)
            return shape
        is_action = found and found[0].kind is Kind.ACTION
        self._arguments(node.arguments, found[0].parent if is_action else shape.symbol)
        return UNKNOWN

    def _arguments(self, arguments: list[n.Argument], callee: Symbol | None) -> None:
        given: set[str] = set()
        inputs = [x for x in callee.members.values() if x.section in PARAMETERS] if callee else []
        for name, value, is_output in arguments:
            parameter = self._parameter(name, callee) if name and callee else None
            if name and name.key in given:
                self._report(name.start, f"`{name.text}` is given twice", "duplicate")
            if name:
                given.add(name.key)
            shape = self._scopes.shape(parameter) if parameter else UNKNOWN
            if value and is_output:
                target = self._named(value, "target")[1]
                self._compare(value, shape, target, f"`{self._text(value)}`")
            elif value and parameter:
                self._check_assigned(value, shape, f"`{parameter.name}`")
            elif value:
                self.value(value, UNKNOWN if inputs and not name else _FOREIGN)

    def _parameter(self, name: Token, callee: Symbol) -> Symbol | None:
        found = self._scopes.member(callee, name.key)
        if found:
            self._use(name, found)
        if found and (found.section in PARAMETERS or found.kind is Kind.PROPERTY):
            return found
        if name.key not in _IMPLICIT and not self._scopes.is_open(callee):
            self._report(name.start, f"{callee.title} has no parameter `{name.text}`", "parameter")
        return None

    def _fields(self, node: n.StructValue, wanted: Shape) -> None:
        has_fields = wanted.type_class in (TypeClass.STRUCT, TypeClass.INSTANCE)
        owner = wanted.symbol if has_fields else None
        for name, value, _ in node.fields:
            shape = UNKNOWN
            if name and owner and (found := self._scopes.member(owner, name.key)):
                self._use(name, found)
                shape = self._scopes.shape(found)
            elif name and owner and not self._scopes.is_open(owner):
                self._report(name.start, f"{owner.name} has no member `{name.text}`", "member")
            elif name and not owner and wanted is not _FOREIGN:
                # No structure is wanted, so this is an assignment in brackets.
                shape = self._named(n.Name(0, 0, name), "foreign")[1]
            if value:
                self._check_assigned(value, shape, f"`{name.text}`" if name else "a field")

    def _assignment(self, node: n.Assignment) -> Shape:
        target = self._named(node.target, "target")[1]
        if node.operator == ":=":
            self._check_assigned(node.value, target, f"`{self._text(node.target)}`")
        else:
            self.value(node.value)
        return target

    def _check_assigned(self, value: n.Node, target: Shape, what: str) -> None:
        self._compare(value, self.value(value, _expected_for(target)), target, what)

    def _compare(self, value: n.Node, shape: Shape, target: Shape, what: str) -> None:
        if not fits(self._scopes, shape, target):
            message = f"{what} takes {target.label}, not {shape.label}"
            self._report(value.start, message, "type")

    def _is_callable(self, symbol: Symbol) -> bool:
        type_class = self._scopes.shape(symbol).type_class
        return symbol.kind in ROUTINES or type_class in (TypeClass.INSTANCE, TypeClass.UNKNOWN)

    def _may_have(self, owner: Symbol, token: Token) -> bool:
        """Whether `owner` may have an undeclared member, as a chart has its steps and flags."""
        if owner.page.unread and owner.kind:
            drawn = {each.strip().partition(".")[0].upper() for each in owner.page.labels}
            if {ANY, token.key.removeprefix("_")} & drawn or token.key.startswith("SFC"):
                return True
        return self._scopes.is_open(owner)

    def _undeclared(self, token: Token, role: str) -> None:
        """Reports a name as undeclared, or as unchecked if a library may declare it.

        Libraries export types, functions, namespaces and constants, but nothing to assign to. Where
        a format does not list them, a plain value is taken to be the project's own.
        """
        if token.key in self._scopes.provided or token.key in _IMPLICIT:
            return
        may_be_foreign = role != "target" and (self._has_libraries or role != "value")
        is_hidden = self._scopes.has_open_globals or any(
            self._may_have(each, token) for each in self._scope.outwards()
        )
        if is_hidden or (may_be_foreign and not self._lacks_nothing):
            self._found.unchecked.append(n.Problem(token.start, token.text, role))
        else:
            self._report(token.start, f"`{token.text}` is not declared", "undeclared")

    def _use(self, token: Token, *symbols: Symbol) -> None:
        self._found.uses.append(Use(token, symbols))

    def _report(self, offset: int, message: str, code: str) -> None:
        self._found.problems.append(n.Problem(offset, message, code))

    def _text(self, node: n.Node) -> str:
        return " ".join(self._page.text[node.start : min(node.stop, node.start + 80)].split())


def _expected_for(shape: Shape) -> Shape:
    return _FOREIGN if shape.type_class is TypeClass.UNKNOWN else shape
