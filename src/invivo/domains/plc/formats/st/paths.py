"""Binds names by the tokens around them, where there is no syntax tree to go by.

That is so in I/O links, pragmas, the labels of a drawing, and code that does not parse.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from invivo.domains.plc.formats.st.cursor import RESERVED
from invivo.domains.plc.formats.st.lexer import NAME, T, Token, code_of
from invivo.domains.plc.formats.st.nodes import Unit
from invivo.domains.plc.formats.st.pages import Kind, Page
from invivo.domains.plc.formats.st.scopes import ROUTINES, Scopes, Symbol
from invivo.domains.plc.formats.st.standard import TypeClass, built_in

_RESOURCE = re.compile(r"\bRESOURCE\s+(\w+)", re.IGNORECASE)
# What follows these is a task, a resource or a label, none of which is a symbol.
_NO_SYMBOL_AFTER = ("TASK", "WITH", "RESOURCE", "JMP")
_TYPE_AFTER = (":", "OF", "TO", "REF_TO")


class Role(Enum):
    """Where a name stands: on its own, after a dot, or before `:=` in brackets."""

    NAME = auto()
    MEMBER = auto()
    ARGUMENT = auto()


class Meaning(NamedTuple):
    """What one name means. `owners` are the scopes in which it was looked up.

    It `is_open` if it belongs to something whose type is not known, and so may mean any member.
    """

    token: Token
    role: Role
    symbols: tuple[Symbol, ...] = ()
    owners: tuple[Symbol, ...] = ()
    is_open: bool = False


class _ValueKind(Enum):
    OWN = auto()
    # Of a library's type, whose members are the library's too.
    FOREIGN = auto()
    # A member of that, or what a standard function gives.
    UNKNOWN = auto()
    # Perhaps declared by text that does not parse.
    UNPARSED = auto()
    # A namespace, resource or application, which a global name follows.
    QUALIFIER = auto()
    # An integer, whose bits a constant can number.
    BITS = auto()


class _Value(NamedTuple):
    kind: _ValueKind
    symbols: tuple[Symbol, ...] = ()
    owners: tuple[Symbol, ...] = ()
    namespace: str = ""


class _Bracket(NamedTuple):
    """`before` is what is called or indexed, and `assigned` what a structured value is for."""

    sign: str
    before: _Value | None
    assigned: _Value | None


_FOREIGN, _UNKNOWN = _Value(_ValueKind.FOREIGN), _Value(_ValueKind.UNKNOWN)


class Binder:
    """Binds the names of any text in one project."""

    def __init__(self, scopes: Scopes) -> None:
        self._scopes = scopes
        self._pages: dict[str, list[Meaning]] = {}
        self._relatives: dict[Symbol, set[Symbol]] = {}
        self._words: dict[str, dict[Symbol, set[str]]] = {}
        self._outsides: dict[str, Symbol] = {}

    def in_page(self, page: Page) -> list[Meaning]:
        if page.name not in self._pages:
            tokens = code_of(page.text)
            self._pages[page.name] = list(self._bind(tokens, self.scope_finder(page), False))
        return self._pages[page.name]

    def in_text(
        self, text: str, scope: Symbol, base: str = "", is_instance: bool = False
    ) -> list[Meaning]:
        """Binds a text, which may continue the path `base`.

        The path of an instance stays in a library once it has entered one, since no library can
        hold an instance of the project's types.
        """
        prefix = base if text.lstrip().startswith((".", "[")) or not base else f"{base}."
        tokens = [*(x._replace(start=-1) for x in code_of(prefix)), *code_of(text)]
        found = self._bind(tokens, lambda _: scope, is_instance)
        return [each for each in found if each.token.start >= 0]

    def global_scope(self, application: str) -> Symbol:
        return Symbol("", Page("", "", Kind.PROGRAM, application), Unit(0, 0, Kind.PROGRAM))

    def scope_finder(self, page: Page) -> Callable[[int], Symbol]:
        """Gives the object in which an offset of the page lies."""
        units = sorted(self._scopes.units[page.name], key=lambda x: x.node.start)
        starts = [each.node.start for each in units]
        if page.name not in self._outsides:
            self._outsides[page.name] = Symbol("", page, Unit(0, 0, Kind.PROGRAM, is_open=True))

        def scope_at(offset: int) -> Symbol:
            at = bisect_right(starts, offset)
            for each in units[at - 1].outwards() if at else ():
                # An object that a syntax error has cut short has no end.
                if offset < each.node.stop or each.node.stop == each.node.start:
                    return each
            return self._outsides[page.name]

        return scope_at

    def relatives(self, owner: Symbol) -> set[Symbol]:
        """The lineage of `owner`, and the bases that broken declarations may add to it."""
        if owner not in self._relatives:
            found, waiting = set[Symbol](), [owner]
            while waiting:
                for each in set(self._scopes.lineage(waiting.pop())[0]) - found:
                    found.add(each)
                    if isinstance(each.node, Unit) and each.node.is_open:
                        waiting += self._possible_bases(each)
            self._relatives[owner] = found
        return self._relatives[owner]

    def _possible_bases(self, broken: Symbol) -> list[Symbol]:
        """The objects that a broken declaration names, other than as the type of a variable."""
        page = broken.page
        if page.name not in self._words:
            words, scope_at = self._words.setdefault(page.name, {}), self.scope_finder(page)
            for before, token in pairwise(code_of(page.text)):
                if before.key not in _TYPE_AFTER:
                    words.setdefault(scope_at(token.start), set()).add(token.key)
        keys = self._words[page.name].get(broken, ())
        named = [each for key in keys for each in self._scopes.objects(key, page)]
        return named if broken.name else [*named, *self._scopes.units[page.name]]

    def _bind(
        self, tokens: Sequence[Token], scope_at: Callable[[int], Symbol], is_instance: bool
    ) -> Iterator[Meaning]:
        value: _Value | None = None
        assigned: _Value | None = None
        brackets: list[_Bracket] = []
        keys = ["", *(each.key for each in tokens), ""]
        for token, before, after in zip(tokens, keys, keys[2:], strict=False):
            if token.kind is T.TYPED:
                name = token.text.partition("#")[0]
                typed = Token(T.WORD, name, name.upper(), token.start)
                yield self._name(typed, scope_at(token.start), True)[0]
                value = None
            elif token.kind is T.WORD and before in _NO_SYMBOL_AFTER:
                value = _FOREIGN
            elif token.kind is T.WORD and (token.key not in RESERVED or before == "."):
                scope = scope_at(token.start)
                is_named = after in (":=", "=>") and before in ("(", ",", "NOT")
                if value and before in (".", "#"):
                    meaning, value = self._member(value, token, scope, is_instance)
                elif is_named and brackets and (callee := _callee(brackets[-1])):
                    meaning, value = self._argument(callee, token)
                else:
                    meaning, value = self._name(token, scope, before == ".")
                    # It can be a field of a structured value that is passed by its position.
                    meaning = meaning._replace(is_open=is_named and not meaning.symbols)
                yield meaning
            elif token.key in ("(", "["):
                brackets.append(_Bracket(token.key, value, assigned))
                value, assigned = None, None if value else assigned
            elif token.key in (")", "]") and brackets:
                _, outer, assigned = brackets.pop()
                value = outer or value
            elif token.key not in (".", "#", "^"):
                if token.key == ":=":
                    assigned = value
                elif token.key in (";", "THEN", "DO"):
                    assigned, brackets = None, []
                value = None

    def _name(self, token: Token, scope: Symbol, is_global: bool) -> tuple[Meaning, _Value]:
        scopes, key = self._scopes, token.key
        if key in ("THIS", "SUPER"):
            *_, block = scope.outwards()
            line = scopes.lineage(block)[0]
            owners = tuple(line[1:2] or line) if key == "SUPER" else (block,)
            return Meaning(token, Role.NAME), _Value(_ValueKind.OWN, owners=owners)
        found = scopes.global_named(key, scope.page) if is_global else scopes.lookup(key, scope)
        owners = () if is_global else tuple(scope.outwards())
        meaning = Meaning(token, Role.NAME, tuple(found), owners)
        if found:
            return meaning, self._value_of(found)
        if key in self._qualifiers:
            return meaning, _Value(_ValueKind.QUALIFIER, namespace=key)
        return meaning, _UNKNOWN if built_in(key) else self._undeclared(key)

    def _member(
        self, base: _Value, token: Token, scope: Symbol, is_instance: bool
    ) -> tuple[Meaning, _Value]:
        key = token.key
        if base.kind is _ValueKind.BITS:
            return self._name(token, scope, False)
        if base.kind is _ValueKind.QUALIFIER:
            found = self._qualified(base.namespace, key, scope.page)
        else:
            found = [x for each in base.owners if (x := self._scopes.member(each, key))]
        if not found and is_instance:
            # TwinCAT lists an element below its array: `data^data[1]`.
            found = [each for each in base.symbols if each.name.upper() == key]
        is_open = base.kind in (_ValueKind.UNKNOWN, _ValueKind.UNPARSED)
        meaning = Meaning(token, Role.MEMBER, tuple(found), base.owners, is_open)
        if found:
            return meaning, self._value_of(found)
        if key in self._qualifiers and base.kind is not _ValueKind.FOREIGN:
            namespace = f"{base.namespace}.{key}".lstrip(".")
            return meaning, _Value(_ValueKind.QUALIFIER, namespace=namespace)
        if base.kind is _ValueKind.UNPARSED or (base.owners and key in self._unparsed):
            return meaning, _Value(_ValueKind.UNPARSED)
        return meaning, _FOREIGN if is_instance else _UNKNOWN

    def _qualified(self, namespace: str, key: str, page: Page) -> list[Symbol]:
        objects = self._scopes.objects(key, page)
        if inside := [x for x in objects if getattr(x.node, "namespace", "") == namespace]:
            return inside
        if namespace in self._scopes.own_names:
            # The project's own pages are the shared ones where another project has it as a library.
            shared = self._scopes.global_named(key, page._replace(application=""))
            return [each for each in shared if not each.page.application]
        return self._scopes.global_named(key, page)

    def _argument(self, callee: _Value, token: Token) -> tuple[Meaning, _Value]:
        routines = [each for each in callee.symbols if each.kind in ROUTINES]
        actions = [x.parent for x in callee.symbols if x.kind is Kind.ACTION and x.parent]
        owners = routines or actions or list(callee.owners)
        if any(each.kind is Kind.FUNCTION_BLOCK for each in callee.symbols):
            # A block's name with brackets declares an instance.
            owners = [x for each in owners if (x := self._scopes.member(each, "FB_INIT"))] + owners
        found = [x for each in owners if (x := self._scopes.member(each, token.key))][:1]
        is_open = callee.kind is _ValueKind.UNPARSED
        meaning = Meaning(token, Role.ARGUMENT, tuple(found), tuple(owners), is_open)
        return meaning, self._value_of(found) if found else _FOREIGN

    def _value_of(self, symbols: Sequence[Symbol]) -> _Value:
        owners = [each for each in symbols if each.kind in ROUTINES]
        kind = _ValueKind.OWN
        for symbol in symbols:
            shape = self._scopes.shape(symbol).innermost
            if shape.symbol:
                owners.insert(0, shape.symbol)
            elif shape.type_class is TypeClass.INTEGER and not self._scopes.shape(symbol).element:
                kind = _ValueKind.BITS
            elif shape.type_class is TypeClass.UNKNOWN and (declared := symbol.node.type):
                while declared.base:
                    declared = declared.base
                unknown = self._undeclared(declared.path[-1].key if declared.path else "")
                return unknown._replace(symbols=tuple(symbols), owners=tuple(owners))
        return _Value(kind, tuple(symbols), tuple(owners))

    def _undeclared(self, key: str) -> _Value:
        """An undeclared name is a library's, unless a broken declaration may declare it."""
        return _Value(_ValueKind.UNPARSED) if key in self._unparsed else _FOREIGN

    @cached_property
    def _unparsed(self) -> set[str]:
        found: set[str] = set()
        for page in self._scopes.project.pages:
            units = (each.node for each in self._scopes.units[page.name])
            is_open = any(isinstance(each, Unit) and each.is_open for each in units)
            if self._scopes.trees[page.name].problems and (is_open or not page.kind):
                found.update(NAME.findall(page.text.upper()))
        return found

    @cached_property
    def _qualifiers(self) -> set[str]:
        found = {"__POOL", *self._scopes.own_names}
        for page in (each for each in self._scopes.project.pages if not each.kind):
            found.update(each.upper() for each in _RESOURCE.findall(page.text))
            units = self._scopes.trees[page.name].units
            found.update(part for each in units for part in each.namespace.split("."))
        return found


def _callee(bracket: _Bracket) -> _Value | None:
    return (bracket.before or bracket.assigned) if bracket.sign == "(" else None
