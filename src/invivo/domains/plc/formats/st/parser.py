"""Parses a page of one object, or a file of many. It never raises: errors are in the tree."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from invivo.domains.plc.formats.st.cursor import UNIT_WORDS, ParseError, is_name
from invivo.domains.plc.formats.st.declarations import DeclarationParser
from invivo.domains.plc.formats.st.lexer import T, Token
from invivo.domains.plc.formats.st.nodes import Block, Form, Problem, Tree, Unit, Variable
from invivo.domains.plc.formats.st.pages import DIVIDER, KINDS, MODIFIERS, SECTIONS, Kind

_STARTS = KINDS | {"CLASS": Kind.FUNCTION_BLOCK}
_BRACKETS = ("IMPLEMENTATION", "END_IMPLEMENTATION", "END_INTERFACE", ";")
_RESUMES = UNIT_WORDS | {"METHOD", "PROPERTY", "ACTION", "TYPE", "INTERFACE", "VAR_GLOBAL"}
_IMPORTS = ("UNIT", "USES", "USEPACKAGE", "USELIB", "USING")
_EXPORTED = ("FUNCTION", "FUNCTION_BLOCK", "PROGRAM")
_IN_EXPORTS = (*_IMPORTS, *_EXPORTED, "TYPE", "VAR_GLOBAL", "END_INTERFACE")


@lru_cache(maxsize=20_000)
def parse(text: str, kind: Kind | None = None) -> Tree:
    """With a `kind`, the text is a page. The tree is shared, so it must not be changed."""
    parser = _Parser(text)
    if kind:
        parser.page(kind)
    else:
        parser.file()
    return Tree(parser.units, parser.problems, parser.asides, parser.exports, parser.skipped)


class _Parser(DeclarationParser):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.units: list[Unit] = []
        self.exports: list[Token] = []
        self.skipped: list[str] = []
        self._namespaces: list[str] = []

    def page(self, kind: Kind) -> None:
        unit = Unit(0, len(self.text), kind)
        divider = next((x.start for x in self.asides if x.text.rstrip() == DIVIDER), None)
        self.units.append(unit)
        with self._declaring(unit):
            if kind not in (Kind.ACCESSOR, Kind.GLOBALS):
                if _STARTS.get(self.token.key) is not kind:
                    raise ParseError(self.token.start, f"this page must start with `{kind}`")
                self.take()
            if kind is Kind.TYPE:
                self._definition(unit)
                self.expect("END_TYPE")
                self.accept(";")
            else:
                self._declare(unit, divider)
            if divider is not None and self.stop > divider:
                raise ParseError(divider, "the declaration must end above this line")
            if not self.is_done and (divider is None or self.token.start < divider):
                raise self.misplaced()
        if divider is None:
            return
        while not self.is_done and self.token.start < divider:
            self.take()
        with self._tolerating():
            if kind is Kind.TRANSITION and self.peek().key != ":=" and not self.is_done:
                unit.code.append(self.expression())
            self.statements(unit.code)
            if not self.is_done:
                raise self.misplaced()

    def file(self) -> None:
        while not self.is_done:
            first = self.at
            with self._tolerating():
                self._top_level()
                continue
            if self.at == first:
                self.take()
            self._resume()

    def _top_level(self) -> None:
        key = self.token.key
        if self.accept(*_BRACKETS):
            return
        if key in _IMPORTS and is_name(self.peek()):
            self.skip_to({";"})
        elif key == "INTERFACE" and self.peek().key in _IN_EXPORTS:
            self.take()  # The part of a SIMOTION unit that lists its exports.
        elif self.accept("NAMESPACE"):
            self.accept("INTERNAL")
            self._namespaces.append(".".join(each.key for each in self.named_type().path))
        elif self._namespaces and self.accept("END_NAMESPACE"):
            self._namespaces.pop()
        elif key == "TYPE":
            self._types()
        elif key in ("CONFIGURATION", "VAR_GLOBAL", "VAR_CONFIG"):
            self._globals()
        elif key in _EXPORTED and self._is_export():
            self.take()
            self.exports.append(self.take())
        elif kind := _STARTS.get(key):
            # Exports put methods and actions after the end of their block.
            owner = self.units[-1] if kind.is_member and self.units else None
            self._unit(kind, owner.members if owner else self.units)
        elif self.units:
            raise self.misplaced()
        else:
            self._fragment()

    def _is_export(self) -> bool:
        return self.peek(2).key == ";" and self.peek(3).key in _IN_EXPORTS

    def _fragment(self) -> None:
        """Statements alone, whose declarations are kept elsewhere."""
        unit = self._begin(Kind.PROGRAM, self.units)
        unit.is_open, unit.stop = True, len(self.text)
        while self.token.key in SECTIONS:
            self.block(unit.blocks)
        self.statements(unit.code)

    def _begin(self, kind: Kind, units: list[Unit]) -> Unit:
        start = self.token.start
        units.append(Unit(start, start, kind, namespace=".".join(self._namespaces)))
        return units[-1]

    def _unit(self, kind: Kind, units: list[Unit]) -> None:
        unit, opener = self._begin(kind, units), self.take()
        self.deepen()
        with self._declaring(unit):
            self._declare(unit)
        if unit.is_open and self.token.key not in SECTIONS:
            self.skip_to(_RESUMES)
        if self.token.key in ("INITIAL_STEP", "STEP", "LD") and is_name(self.peek()):
            noun = "an instruction list" if self.token.key == "LD" else "a sequence chart"
            self.skipped.append(f"{noun} in {unit.name.text if unit.name else kind.noun}")
            self.skip_to({f"END_{opener.key}"})
        while True:
            if kind is Kind.PROPERTY and self._starts_accessor():
                self._unit(Kind.ACCESSOR, unit.members)
            elif self.starts_member() and not kind.is_member:
                self._unit(Kind(self.token.key), unit.members)
            else:
                before = self.at
                self.statements(unit.code)
                if self.at == before:
                    break
        unit.stop = self.stop
        # A comment that is never closed has taken the end with it, and is reported.
        is_swallowed = self.is_done and self.tokens[self.at - 1].kind is T.BAD
        if not self.accept(f"END_{opener.key}") and not is_swallowed:
            if self.is_done or self.token.key in _RESUMES:
                raise ParseError(opener.start, f"this `{opener.key}` has no `END_{opener.key}`")
            raise self.misplaced()
        unit.stop = self.stop
        self.depth -= 1

    def _starts_accessor(self) -> bool:
        return self.token.key in ("GET", "SET") and self.peek().key not in (":=", "(", ".")

    def _declare(self, unit: Unit, divider: int | None = None) -> None:
        while self.token.key in MODIFIERS and (is_name(self.peek()) or unit.kind is Kind.ACCESSOR):
            unit.modifiers.append(self.take().key)
        if unit.kind not in (Kind.ACCESSOR, Kind.GLOBALS):
            unit.name = self.name()
            if self.accept(":") and unit.kind not in (Kind.ACTION, Kind.TRANSITION):
                unit.type = self.type()
            if self.accept("EXTENDS"):
                unit.extends = self.listed(self.named_type)
            if self.accept("IMPLEMENTS"):
                unit.implements = self.listed(self.named_type)
        while self.token.key == ";" and (divider is None or self.token.start < divider):
            self.take()
        while self.token.key in SECTIONS:
            self.block(unit.blocks)

    def _types(self) -> None:
        self.take()
        while not self.accept("END_TYPE"):
            if not is_name(self.token):
                raise self.expected("`END_TYPE`")
            unit = self._begin(Kind.TYPE, self.units)
            unit.is_open, errors = True, len(self.problems)
            self._definition(unit)
            unit.is_open, unit.stop = len(self.problems) > errors, self.stop

    def _definition(self, unit: Unit) -> None:
        while self.token.key in MODIFIERS and is_name(self.peek()):
            unit.modifiers.append(self.take().key)
        unit.name = self.name()
        if self.accept("EXTENDS"):
            unit.extends = [self.named_type()]
        self.expect(":")
        unit.type = self.type()
        unit.initial = self.initialiser(unit.type)
        is_closed = unit.type.form in (Form.STRUCT, Form.UNION) or self.token.key == "END_TYPE"
        if not (self.accept(";") or is_closed):
            raise self.expected("`;`")

    def _globals(self) -> None:
        unit = self._begin(Kind.GLOBALS, self.units)
        unit.is_open, errors = True, len(self.problems)
        if self.accept("CONFIGURATION"):
            unit.name = self.name()
            while not self.accept("END_CONFIGURATION"):
                self._configured(unit)
        while self.token.key in ("VAR_GLOBAL", "VAR_CONFIG") and not unit.name:
            self.block(unit.blocks)
        unit.is_open, unit.stop = len(self.problems) > errors, self.stop

    def _configured(self, unit: Unit) -> None:
        if self.token.key in SECTIONS:
            self.block(unit.blocks)
        elif self.accept("RESOURCE"):
            self.name()
            self.expect("ON")
            self.name()
        elif self.accept("TASK"):
            self.name()
            unit.code += [each.value for each in self.arguments() if each.value]
        elif self.accept("PROGRAM"):
            self.accept("RETAIN", "NON_RETAIN")
            name = self.name()
            if self.accept("WITH"):
                self.name()
            self.expect(":")
            instance = Variable(name.start, name.stop, name, self.named_type())
            unit.code += [x.value for each in self.instances() for x in each if x.value]
            unit.blocks.append(Block(name.start, self.stop, "VAR_GLOBAL", [], [instance]))
        elif not self.accept(";", "END_RESOURCE"):
            raise self.expected("`END_CONFIGURATION`")

    def _resume(self) -> None:
        """Skips the rest of a broken object, up to the next one."""
        while not self.is_done:
            self.skip_to(_RESUMES)
            may_begin = self.starts_line() and not self.token.key.startswith("END_")
            if may_begin and (self.token.key == "VAR_GLOBAL" or is_name(self.peek())):
                return
            self.take()

    @contextmanager
    def _tolerating(self) -> Iterator[None]:
        depth = self.depth
        try:
            yield
        except ParseError as error:
            self.problems.append(error.problem)
        except RecursionError:
            self.problems.append(Problem(self.token.start, "this is nested too deeply"))
        self.depth = depth

    @contextmanager
    def _declaring(self, unit: Unit) -> Iterator[None]:
        """Marks the unit as open after an error, so that its missing names are not reported too."""
        errors = len(self.problems)
        with self._tolerating():
            yield
        unit.is_open = len(self.problems) > errors
