"""Finds every mention of a symbol: those that a rename can change, and those that it cannot."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from invivo.domains.plc.formats.st import pragmas
from invivo.domains.plc.formats.st.analysis import Analysis
from invivo.domains.plc.formats.st.lexer import T, Token, code_of
from invivo.domains.plc.formats.st.links import Form, Link, LinkEdit, any_of
from invivo.domains.plc.formats.st.pages import ANY, MODIFIERS, PARAMETERS, Kind, Page
from invivo.domains.plc.formats.st.paths import Meaning, Role
from invivo.domains.plc.formats.st.scopes import Symbol, line_of
from invivo.domains.plc.formats.st.standard import ELEMENTARY, TypeClass

IN_THE_IDE = "Rename it in the IDE, or remove those uses first"
_MAX_PATH_TOKENS = 200
_REPAIR = "Repair that first; `build` shows the errors"
_BY_HAND = "Rename it in the IDE, or `edit` each use"
_QUALIFY = "Write the enum's name before it"
_CALLED = (Kind.FUNCTION, Kind.METHOD, Kind.ACCESSOR)
_LOCALS = ("VAR", "VAR_TEMP", "VAR_STAT", "VAR_INST")
_MEMBERS = (Kind.METHOD, Kind.PROPERTY, Kind.ACTION)
# These are keywords in some places, and can be names in others.
_SOFT_KEYWORDS = (
    {*MODIFIERS, *ELEMENTARY, *Kind, "S", "R", "REF", "AT", "BY", "ON", "WITH", "TASK", "RESOURCE"}
    | {"GET", "SET", "JMP", "CONTINUE", "POINTER", "REFERENCE", "UNION", "EXTENDS", "IMPLEMENTS"}
    | {"CONSTANT", "RETAIN", "PERSISTENT", "CLASS", "NAMESPACE", "UNIT", "USES", "OVERLAP"}
)


class Obstacle(NamedTuple):
    """A place that uses the symbol, or may, and that a rename cannot change."""

    place: str
    next_step: str = IN_THE_IDE


class Mentions:
    """A symbol family's mentions. `tokens` and `edits` can be renamed; `obstacles` cannot."""

    def __init__(self, analysis: Analysis, symbol: Symbol, links: Sequence[Link] = ()) -> None:
        self._analysis, self._binder, self._scopes = analysis, analysis.binder, analysis.scopes
        self._key, self._word = symbol.name.upper(), any_of([symbol.name])
        self.family = analysis.family(symbol)
        self._parents = {each.parent for each in self.family if each.parent}
        self.tokens: dict[Page, list[Token]] = {}
        self.edits: list[LinkEdit] = []
        self.obstacles: dict[Obstacle, Page | None] = {}
        for page in analysis.project.pages:
            if self._key in page.text.upper():
                self._in_code(page)
                self._in_pragmas(page)
            if page.unread:
                self._in_drawing(page)
        for link in links:
            self._in_link(link)
        self._in_declarations(symbol)
        for page, tokens in self.tokens.items():
            self.tokens[page] = sorted({x.start: x for x in tokens}.values(), key=lambda x: x.start)

    @property
    def is_private(self) -> bool:
        """Whether only the code of one function or method can name it."""
        return all(map(_is_private, self.family))

    def _in_code(self, page: Page) -> None:
        found, tree = self._analysis.findings(page), self._scopes.trees[page.name]
        bound = {x.token.start: x.symbols for x in found.uses if x.token.key == self._key}
        for token, symbols in found.uses:
            if token.key == self._key and not self.family.isdisjoint(symbols):
                self.tokens.setdefault(page, []).append(token)
        for token, symbols in found.guesses:
            if token.key == self._key and not self.family.isdisjoint(symbols):
                self._block(page, token.start, "several enums have it", _QUALIFY)
        for meaning in (x for x in self._binder.in_page(page) if x.token.key == self._key):
            token = meaning.token
            if self._may_be_inherited(meaning, bound.get(token.start, meaning.symbols)):
                self._block(page, token.start, self._broken(meaning.owners), _REPAIR)
            elif token.start in bound or self._is_no_use(page, meaning):
                continue
            elif self._may_be_meant(meaning):
                self._block(page, token.start, "the type of what has it is not known", _BY_HAND)
            elif self.family.isdisjoint(meaning.symbols):
                continue
            elif tree.problems:
                self._block(page, token.start, self._syntax_error(page), _REPAIR)
            elif tree.skipped:
                self._block(page, token.start, tree.skipped[0], IN_THE_IDE)
            else:
                self.tokens.setdefault(page, []).append(token)
        for token in code_of(page.text) if tree.problems else ():
            if token.kind is T.BAD and self._is_in_unclosed(page, token):
                self._block(page, token.start, "a string or comment is never closed", _REPAIR)

    def _is_in_unclosed(self, page: Page, token: Token) -> bool:
        scope = self._binder.scope_finder(page)(token.start)
        is_near = not self.is_private or any(self._is_in_reach(x, scope) for x in self.family)
        return is_near and bool(self._word.search(token.text))

    def _is_no_use(self, page: Page, meaning: Meaning) -> bool:
        """A keyword, a label, or the name that VAR_ACCESS gives to a path."""
        if meaning.role is not Role.NAME:
            return False
        if self._scopes.trees[page.name].problems or self._scopes.trees[page.name].skipped:
            return False
        rest = page.text[meaning.token.stop : meaning.token.stop + 80].lstrip()
        return self._key in _SOFT_KEYWORDS or (rest.startswith(":") and not rest.startswith(":="))

    def _in_pragmas(self, page: Page) -> None:
        asides = self._scopes.trees[page.name].asides
        named = [x for x in asides if x.kind is T.PRAGMA and self._word.search(x.text)]
        code = code_of(page.text) if named else []
        scope_at = self._binder.scope_finder(page)
        for pragma in named:
            at = bisect_left(code, pragma.stop, key=lambda x: x.start)
            following = list(takewhile(_is_of_a_path, code[at : at + _MAX_PATH_TOKENS]))
            # The attributes of an object stand before it.
            scope = scope_at(following[0].start if following else pragma.start)
            for each in pragmas.references(pragma.text, self._scopes.own_names):
                base = " ".join(x.text for x in following) if each.is_relative else ""
                inside = self._binder.global_scope(page.application) if each.is_global else scope
                sure, unsure = self._read(each.path, each.form, inside, base)
                shift = pragma.start + each.start
                for token in sure:
                    shifted = token._replace(start=token.start + shift)
                    self.tokens.setdefault(page, []).append(shifted)
                for token in unsure:
                    self._block(page, token.start + shift, "a pragma", _BY_HAND)

    def _in_drawing(self, page: Page) -> None:
        scope, place = self._scopes.units[page.name][0], f"{page.unread} in {page.name}"
        if ANY in page.labels:
            if any(self._is_in_reach(each, scope) for each in self.family):
                self.obstacles[Obstacle(f"{place}, which cannot be read")] = page
            return
        if not any(map(self._word.search, page.labels)):
            return
        meanings = [x for label in page.labels for x in self._binder.in_text(label, scope)]
        named = [each for each in meanings if each.token.key == self._key]
        # A box lists its pins, and the method that it calls, apart from its own name.
        boxes = {x for each in meanings for symbol in each.symbols for x in self._callees(symbol)}
        pins = (x for x in self.family if x.section in PARAMETERS or x.kind in _MEMBERS)
        is_a_pin = any(each.role is Role.NAME for each in named) and any(
            each.parent in boxes or (each.section and each.parent and each.parent.parent in boxes)
            for each in pins
        )
        if is_a_pin or any(self._is_or_may_be(each) for each in named):
            self.obstacles[Obstacle(place)] = page

    def _callees(self, symbol: Symbol) -> list[Symbol]:
        shape = self._scopes.shape(symbol).innermost
        block = shape.symbol if shape.type_class is TypeClass.INSTANCE else None
        return [symbol, *self._scopes.lineage(block or symbol)[0]]

    def _in_link(self, link: Link) -> None:
        place, next_step = f"{link.place} ({link.noun})", IN_THE_IDE
        if link.form is Form.UNREAD:
            is_blocked = not self.is_private
        elif link.form is Form.UNREAD_IO:
            is_blocked = any(self._may_be_linked(each, set()) for each in self.family)
            next_step = "Let invivo read and change that file, or rename it in the IDE"
        elif link.form is Form.VARIABLE:
            is_blocked = link.path.upper() == self._key and any(map(self._is_shown, self.family))
        elif self._word.search(link.path):
            units = self._scopes.units.get(link.scope)
            scope = units[0] if units else self._binder.global_scope(link.application)
            sure, unsure = self._read(link.path, link.form, scope, link.base)
            if sure:
                self.edits.append(LinkEdit(link, sure))
            is_blocked = bool(unsure)
        else:
            return
        if is_blocked:
            self.obstacles[Obstacle(place, next_step)] = None

    def _read(
        self, path: str, form: Form, scope: Symbol, base: str
    ) -> tuple[list[Token], list[Token]]:
        """The names that mean the symbol and can be changed, and those that are in the way."""
        meanings = self._binder.in_text(path, scope, base, is_instance=form is not Form.FIXED)
        sure, unsure = [], []
        for at, meaning in enumerate(meanings):
            if meaning.token.key != self._key:
                continue
            if self.family.isdisjoint(meaning.symbols):
                is_text = form in (Form.TEXT, Form.SEALED)
                is_astray = is_text and self._has_unknown_root(meanings, at)
                if form is not Form.PROSE and (is_astray or self._is_or_may_be(meaning)):
                    unsure.append(meaning.token)
                continue
            is_dotted = any(x.role is Role.MEMBER and x.symbols for x in meanings[at : at + 2])
            if form is Form.PATH or (is_dotted and form in (Form.TEXT, Form.PROSE)):
                sure.append(meaning.token)
            elif form is not Form.PROSE:
                unsure.append(meaning.token)
        return sure, unsure

    def _has_unknown_root(self, meanings: Sequence[Meaning], at: int) -> bool:
        """Whether a path starts with an unknown name, such as a visualization's own variable."""
        root = at
        while root and meanings[root].role is Role.MEMBER:
            root -= 1
        return root < at and not meanings[root].symbols and not self.is_private

    def _in_declarations(self, symbol: Symbol) -> None:
        """Finds the declarations that may belong to the symbol's family, but are not known to."""
        is_global = any(each.section in ("VAR_GLOBAL", "VAR_EXTERNAL") for each in self.family)
        for each in self._analysis.unmatched_externals(self._key) if is_global else ():
            if each in self.family or not any(x.section == "VAR_EXTERNAL" for x in self.family):
                why = "VAR_EXTERNAL of a global that the project does not declare"
                next_step = "Rename it in the IDE, together with the extension that declares it"
                self._block(each.page, each.offset, why, next_step)
        member = symbol.parent if symbol.section in PARAMETERS else symbol
        if not member or member.kind not in _MEMBERS:
            return
        members = {x.parent if x.section else x for x in self.family}
        owners = {each.parent for each in members if each and each.parent}
        for other in (x for x in self._scopes.all_units() if x.name.upper() == member.name.upper()):
            if other in members or not (owner := other.parent):
                continue
            is_above = any(owner in self._binder.relatives(each) for each in owners)
            is_related = is_above or owners & self._binder.relatives(owner)
            if is_related and (member is symbol or self._key in other.members):
                self._block(other.page, other.offset, self._broken([owner, *owners]), _REPAIR)

    def _is_or_may_be(self, meaning: Meaning) -> bool:
        if not self.family.isdisjoint(meaning.symbols):
            return True
        return self._may_be_meant(meaning) or self._may_be_inherited(meaning, meaning.symbols)

    def _may_be_meant(self, meaning: Meaning) -> bool:
        members = (x for x in self.family if x.parent and x.section != "value")
        return meaning.is_open and not all(map(_is_private, members))

    def _may_be_inherited(self, meaning: Meaning, symbols: Sequence[Symbol]) -> bool:
        """Whether the name may come from a base that a declaration with a syntax error names."""
        if not self.family.isdisjoint(symbols):
            return False
        for owner in meaning.owners:
            if self._scopes.member(owner, self._key):
                return False
            if self._parents & self._binder.relatives(owner):
                return True
        return False

    def _is_in_reach(self, symbol: Symbol, scope: Symbol) -> bool:
        owners = {x for each in scope.outwards() for x in self._binder.relatives(each)}
        return symbol.section not in _LOCALS or symbol.parent in owners

    def _may_be_linked(self, symbol: Symbol, seen: set[Symbol]) -> bool:
        """Whether the path of an input or output can have its name."""
        if symbol.kind not in (None, Kind.PROGRAM, Kind.GLOBALS) or _is_private(symbol):
            return False
        if getattr(symbol.node, "address", "") or (symbol.section == "field" and not seen):
            return True
        shape = self._scopes.shape(symbol)
        while shape.type_class is TypeClass.ARRAY and shape.element:
            shape = shape.element
        if not shape.symbol or shape.symbol in seen:
            return shape.type_class is TypeClass.UNKNOWN
        seen.add(shape.symbol)
        line, is_open = self._scopes.lineage(shape.symbol)
        members = (x for each in line for x in each.members.values())
        return is_open or any(self._may_be_linked(each, seen) for each in members)

    def _is_shown(self, symbol: Symbol) -> bool:
        """Whether an extension of Beremiz can know it: a global, or a part of the HMI's tree."""
        shape = self._scopes.shape(symbol)
        members = shape.symbol.members.values() if shape.symbol and not symbol.kind else ()
        types = (each.node.type for each in (symbol, *members))
        is_of_hmi = any(x and x.path and x.path[0].key.startswith("HMI_") for x in types)
        return is_of_hmi or symbol.section == "VAR_GLOBAL"

    def _broken(self, owners: Sequence[Symbol]) -> str:
        pages = {x.page for each in owners for x in self._binder.relatives(each)}
        broken = [x for x in pages if x.name and self._scopes.trees[x.name].problems]
        if not broken:
            return "a file without declarations"
        return self._syntax_error(min(broken, key=lambda x: x.name))

    def _syntax_error(self, page: Page) -> str:
        offset = min(self._scopes.trees[page.name].problems).offset
        return f"syntax error at {page.name}:{line_of(page.text, offset)}"

    def _block(self, page: Page, offset: int, why: str, next_step: str) -> None:
        place = f"{page.name}:{line_of(page.text, offset)} ({why})"
        self.obstacles[Obstacle(place, next_step)] = page


def _is_private(symbol: Symbol) -> bool:
    return symbol.section in _LOCALS and bool(symbol.parent and symbol.parent.kind in _CALLED)


def _is_of_a_path(token: Token) -> bool:
    """Whether a token is in the name that starts a declaration, a whole path in VAR_CONFIG."""
    return token.key not in ("AT", ":", ",", ";")
