"""Gives a symbol another name, and proves that every name still means what it meant."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from invivo.core.errors import Code, InvivoError
from invivo.core.text import clip, count, first_of
from invivo.domains.plc.formats.st import links
from invivo.domains.plc.formats.st.analysis import Analysis, analyse
from invivo.domains.plc.formats.st.cursor import RESERVED
from invivo.domains.plc.formats.st.lexer import NAME, Token
from invivo.domains.plc.formats.st.links import Dependent, Form, Link, LinkEdit, Surroundings
from invivo.domains.plc.formats.st.mentions import Mentions, Obstacle
from invivo.domains.plc.formats.st.pages import KINDS, MODIFIERS, Kind, Page
from invivo.domains.plc.formats.st.prescribed import require_free, why_taken
from invivo.domains.plc.formats.st.project_file import last_name
from invivo.domains.plc.formats.st.scopes import Symbol, line_of
from invivo.domains.plc.formats.st.standard import ELEMENTARY

MAX_PLACES_NAMED = 20
_KEYWORDS = (
    RESERVED
    | MODIFIERS
    | {*KINDS, *ELEMENTARY, "THIS", "SUPER", "AT", "BY", "CONSTANT", "RETAIN", "PERSISTENT"}
    | {"EXTENDS", "IMPLEMENTS", "POINTER", "REFERENCE", "UNION", "CONTINUE", "JMP"}
)


class Renaming(NamedTuple):
    """The edits of a rename. `moves` has the pages named for the symbol, without their members."""

    tokens: dict[Page, list[Token]]
    texts: dict[str, str]
    moves: dict[str, str]
    edits: Sequence[LinkEdit]
    notes: tuple[str, ...]

    def moved(self, name: str) -> str:
        return moved(self.moves, name)


def moved(moves: Mapping[str, str], name: str) -> str:
    inside = (x for x in moves if f"{name}.".startswith(f"{x}."))
    return next((moves[each] + name[len(each) :] for each in inside), name)


def require_name(name: str) -> None:
    if not NAME.fullmatch(name) or name.upper() in _KEYWORDS:
        what = f"`{clip(name, 60)}` is no name, or is a keyword"
        next_step = "Use letters, digits and `_`, a digit not first"
        raise InvivoError(Code.BAD_ARGUMENTS, what, next_step)


def rename(analysis: Analysis, symbol: Symbol, to: str, around: Surroundings) -> Renaming:
    """Plans and proves a rename. `around` must have all mentions of the old or the new name."""
    require_name(to)
    found = Mentions(analysis, symbol, around.links)
    require_free(analysis.scopes, found.family)
    if why := next(filter(None, (why_taken(each, to) for each in found.family)), ""):
        raise _clash(symbol.name, to, why)
    _require_all_read(analysis, found)
    elsewhere = (x for each in around.dependents for x in _in_dependent(each, found.family))
    refuse_if_any(symbol.name, "renamed", [*found.obstacles, *elsewhere])
    whole = sorted(each.page.name for each in found.family if each.is_whole_page)
    moves = {name: name.removesuffix(last_name(name)) + to for name in whole}
    texts = {page.name: links.replaced(page.text, some, to) for page, some in found.tokens.items()}
    notes = tuple(_notes(found.edits, around.generated))
    result = Renaming(found.tokens, texts, moves, found.edits, notes)
    after = _prove(analysis, result, symbol.name, to)
    if to.upper() != symbol.name.upper():
        _refuse_a_namesake(analysis, found.family, to)
        new = counterpart(analysis, symbol, after, result.moved(symbol.page.name), to)
        _prove_mentions(found, Mentions(after, new, _relinked(around, result, to)), result, to)
    return result


def prove_move(before: Analysis, after: Analysis, name: str, to: str, around: Surroundings) -> None:
    """Raises if a page's move to another owner or application would break a use of it."""
    symbol = before.scopes.units[name][0]
    obstacles: list[Obstacle] = []
    # The variables of a list and the values of an enum can be used without its name.
    inside = symbol.members.values() if symbol.kind in (Kind.GLOBALS, Kind.TYPE) else ()
    for each in (symbol, *(x for x in inside if not x.kind)):
        old = Mentions(before, each, around.links)
        new = Mentions(after, counterpart(before, each, after, to, each.name), around.links)
        _require_all_read(before, old)
        lost = _places(old, {name: to}) - _places(new, {})
        obstacles += [*(Obstacle(x, "Change those uses first") for x in lost), *old.obstacles]
    obstacles += (x for each in around.dependents for x in _in_dependent(each, {symbol}))
    refuse_if_any(symbol.name, "moved", obstacles)


def refuse_if_any(name: str, verb: str, obstacles: Sequence[Obstacle]) -> None:
    if not (places := list(dict.fromkeys(each.place for each in obstacles))):
        return
    listed = first_of(places, MAX_PLACES_NAMED)
    what = f"invivo cannot follow `{name}` to {count(len(places), 'place')}, so nothing was {verb}"
    raise InvivoError(Code.UNSUPPORTED, f"{what}: {listed}", obstacles[0].next_step)


def counterpart(before: Analysis, symbol: Symbol, after: Analysis, page: str, name: str) -> Symbol:
    """The same declaration in another analysis, where it has this page and this name."""
    units = before.scopes.units[symbol.page.name]
    if symbol.kind or not symbol.parent:
        return after.scopes.units[page][units.index(symbol)]
    return counterpart(before, symbol.parent, after, page, symbol.parent.name).members[name.upper()]


def _require_all_read(analysis: Analysis, found: Mentions) -> None:
    if (gaps := analysis.project.gaps) and not found.is_private:
        listed = "; ".join(gaps[:MAX_PLACES_NAMED])
        what = f"a part of the project is not read, so nothing was renamed: {listed}"
        raise InvivoError(Code.BAD_FILE, what, "Repair that first")


def _in_dependent(dependent: Dependent, family: Collection[Symbol]) -> Iterator[Obstacle]:
    analysis, shared = analyse(dependent.project), set(dependent.shared.values())
    next_step = "Rename it in the IDE, or remove its uses from that project first"
    for symbol in (each for each in family if each.page.name in dependent.shared):
        units = analysis.scopes.units[dependent.shared[symbol.page.name]]
        declared = (x for unit in units for x in _declared_in(unit))
        same = next(x for x in declared if (x.offset, x.name) == (symbol.offset, symbol.name))
        found = Mentions(analysis, same, dependent.links)
        places = [
            f"{page.name}:{line_of(page.text, token.start)}"
            for page, tokens in found.tokens.items()
            for token in tokens
            if page.name not in shared
        ]
        places += (
            x.place for x, page in found.obstacles.items() if not page or page.name not in shared
        )
        places += (each.link.place for each in found.edits)
        if not found.is_private:
            places += dependent.project.gaps
        if dependent.is_sharing_files and symbol.is_whole_page and not symbol.parent:
            places.append("its file")
        yield from (Obstacle(f"{each} in {dependent.name}", next_step) for each in places)


def _declared_in(symbol: Symbol) -> Iterator[Symbol]:
    yield symbol
    for each in symbol.members.values():
        if each.parent is symbol and not each.kind:
            yield from _declared_in(each)


def _notes(edits: Sequence[LinkEdit], generated: Sequence[str]) -> Iterator[str]:
    if counts := Counter((each.link.noun, each.link.file) for each in edits):
        listed = [f"{count(number, noun)} in {file}" for (noun, file), number in counts.items()]
        rest = f", and {len(listed) - MAX_PLACES_NAMED} more" if listed[MAX_PLACES_NAMED:] else ""
        yield f"also renamed: {', '.join(listed[:MAX_PLACES_NAMED])}{rest}"
    for file in generated:
        yield f"{file} is generated and was left as it is: build in the IDE before you activate"


def _prove(before: Analysis, renaming: Renaming, name: str, to: str) -> Analysis:
    old = before.project.pages
    new = [
        x._replace(name=renaming.moved(x.name), text=renaming.texts.get(x.name, x.text))
        for x in old
    ]
    if len({each.name for each in new}) < len(new):
        raise _clash(name, to, "a page has that name")
    after = Analysis(before.project._replace(pages=new))
    meanings: dict[tuple[Symbol, ...], tuple[Symbol, ...]] = {}
    meant: dict[tuple[Symbol, ...], tuple[Symbol, ...]] = {}
    for was, now in zip(old, new, strict=True):
        if to.upper() not in now.text.upper() and was.name == now.name:
            continue
        found, still = before.findings(was), after.findings(now)
        known = {each.message for each in found.problems}
        if len(still.problems) > len(found.problems):
            fault = next((x for x in still.problems if x.message not in known), still.problems[0])
            raise _clash(name, to, f"{now.name}:{line_of(now.text, fault.offset)}: {fault.message}")
        if len(found.uses) != len(still.uses):
            raise _clash(name, to, f"in {was.name} it would hide a name from a library")
        for (token, one), (_, other) in zip(found.uses, still.uses, strict=True):
            if meanings.setdefault(one, other) != other or meant.setdefault(other, one) != one:
                place = f"{was.name}:{line_of(was.text, token.start)}"
                raise _clash(name, to, f"`{token.text}` in {place} would mean something else")
    return after


def _refuse_a_namesake(analysis: Analysis, family: Collection[Symbol], to: str) -> None:
    """Raises if the new name would clash with or override another, even an unused one."""
    scopes, key = analysis.scopes, to.upper()
    parents = {each.parent for each in family if each.parent}
    name = next(iter(family)).name
    for owner in scopes.all_units():
        if not parents.isdisjoint(scopes.lineage(owner)[0]) and (x := scopes.member(owner, key)):
            raise _clash(name, to, f"{x.title} is declared in {x.page.name}")
    for symbol in (each for each in family if not each.parent):
        for rival in (each.page for each in scopes.objects(key, symbol.page)):
            if symbol.page.kind or rival.application in ("", symbol.page.application):
                raise _clash(name, to, f"{rival.name or 'the standard'} declares that")


def _relinked(around: Surroundings, renaming: Renaming, to: str) -> list[Link]:
    tokens = {id(each.link): each.tokens for each in renaming.edits}
    return [
        link._replace(
            path=links.replaced(link.path, tokens.get(id(link), ()), to),
            scope=renaming.moved(link.scope),
        )
        for link in around.links
        if link.form not in (Form.UNREAD, Form.UNREAD_IO)
    ]


def _prove_mentions(old: Mentions, new: Mentions, renaming: Renaming, to: str) -> None:
    """Checks what the checker does not bind: pragmas, links, drawings and unparsed code."""
    name = next(iter(old.family)).name
    before, after = _places(old, renaming.moves), _places(new, {})
    doubts = [each.place for each in new.obstacles]
    for place in (*(before - after), *(after - before), *doubts):
        raise _clash(name, to, f"`{to}` in {place} could mean something else")


def _places(found: Mentions, moves: Mapping[str, str]) -> Counter[str]:
    places = Counter(
        f"{moved(moves, page.name)}:{line_of(page.text, token.start)}"
        for page, tokens in found.tokens.items()
        for token in tokens
    )
    places.update(f"{x.link.place} ({x.link.noun})" for x in found.edits for _ in x.tokens)
    return places


def _clash(name: str, to: str, why: str) -> InvivoError:
    what = f"`{name}` cannot become `{to}`, so nothing was renamed: {why}"
    return InvivoError(Code.BAD_ARGUMENTS, what, "Choose another name")
