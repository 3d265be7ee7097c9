"""What the names in a page's lines mean, and what is wrong with them."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from invivo.domains.epl.formats.project import model as m
from invivo.domains.epl.formats.project.bodies import compile_line
from invivo.domains.epl.formats.project.catalog import Position, is_library_type
from invivo.domains.epl.formats.project.compiler import Problem, Use
from invivo.domains.epl.formats.project.declarations import Declared
from invivo.domains.epl.formats.project.lexer import T, TextError, Token
from invivo.domains.epl.formats.project.names import Names, Symbol, name_of
from invivo.domains.epl.formats.project.pages import ProjectVersion, Row
from invivo.domains.epl.formats.project.scopes import Scope


class Findings(NamedTuple):
    """The names and problems of one line. `unchecked` has the commands with unknown signatures."""

    uses: Sequence[Use] = ()
    problems: Sequence[Problem] = ()
    unchecked: Sequence[Position] = ()


class Mention(NamedTuple):
    """A place where a symbol is named."""

    page: str
    row: int
    token: Token


_NOTHING = Findings()
_scope = lru_cache(maxsize=8)(Scope)


def findings(names: Names, row: Row) -> Findings:
    if row.item:
        return _declaration(names, row)
    if not (row.method and row.code and row.code.call and row.text):
        return _NOTHING
    try:
        _, compiler = compile_line(row.text, _scope(names, row.method))
    except TextError as error:
        return Findings(problems=[Problem(0, str(error), "syntax")])
    return Findings(compiler.uses, compiler.problems, compiler.unchecked)


def mentions(version: ProjectVersion, symbol: Symbol, *names: str) -> Iterator[Mention]:
    """A symbol's uses in the project's own pages. Only rows with one of `names` are compiled."""
    keys = [each.upper() for each in names]
    for page in version.own_pages:
        for at, row in enumerate(version.rows(page) or ()):
            if any(map(row.text.upper().__contains__, keys)):
                uses = findings(version.names, row).uses
                yield from (Mention(page, at, each.token) for each in uses if each.symbol == symbol)


def _declaration(names: Names, row: Row) -> Findings:
    item = row.item
    assert item
    keyword, name = row.text.split()[0][1:], name_of(item)
    uses = [Use(Token(T.NAME, name, row.text.index(" " + name, row.text.index(".")) + 1), item.id)]
    code = next((getattr(item, x) for x in ("type", "returns", "base") if hasattr(item, x)), 0)
    is_a_class = not isinstance(item, m.Assembly) or m.kind_of(item.id) == m.Kind.CLASS
    if code in (0, m.ROOT_CLASS, *m.BASIC_TYPES) or isinstance(item, m.Element) or not is_a_class:
        return Findings(uses)
    token = Token(T.NAME, names.type_name(code), Declared(keyword, row.text, 0).columns[1])
    if is_library_type(code):
        return Findings([*uses, Use(token, Position.of_type(code))])
    if (code := names.relinked(code)) in names.items or is_library_type(code):
        return Findings([*uses, Use(token, code)])
    return Findings(uses, [Problem(token.start, f"`{token.text}` is no known type", "unknown")])
