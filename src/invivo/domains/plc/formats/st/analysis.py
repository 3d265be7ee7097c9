"""A whole project, with every name bound."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache

from invivo.domains.plc.formats.st.checker import Findings, Use, check
from invivo.domains.plc.formats.st.pages import PARAMETERS, Kind, Page, Project, TaskCall
from invivo.domains.plc.formats.st.paths import Binder
from invivo.domains.plc.formats.st.scopes import Scopes, Symbol

_OVERRIDABLE = (Kind.METHOD, Kind.PROPERTY, Kind.ACTION)


class Analysis:
    """One state of a project. A page is checked when it is first asked about."""

    def __init__(self, project: Project) -> None:
        self.project, self.scopes = project, Scopes(project)
        self.binder = Binder(self.scopes)
        self.pages = {each.name: each for each in project.pages}
        self._findings: dict[str, Findings] = {}
        self._families: dict[Symbol, set[Symbol]] = {}

    def findings(self, page: Page) -> Findings:
        if page.name not in self._findings:
            self._findings[page.name] = check(self.scopes, page)
        return self._findings[page.name]

    def use_at(self, page: Page, offset: int) -> Use | None:
        uses = self.findings(page).uses
        at = bisect_right(uses, offset, key=lambda x: x.token.start)
        return uses[at - 1] if at and offset < uses[at - 1].token.stop else None

    def family(self, symbol: Symbol) -> set[Symbol]:
        """The symbols that must share a name: overrides, their parameters, and externals."""
        if symbol not in self._families:
            key = symbol.name.upper()
            pages = (each for each in self.project.pages if key in each.text.upper())
            uses = (each for page in pages for each in self.findings(page).uses)
            links = [set(x.symbols) for x in uses if x.token.key == key and x.symbols[1:]]
            links += self._overrides(symbol)
            links.append(set(self.unmatched_externals(key)))
            family = {symbol}
            while joining := [each for each in links if each & family and not each <= family]:
                family.update(*joining)
            self._families[symbol] = family
        return self._families[symbol]

    def unmatched_externals(self, key: str) -> list[Symbol]:
        """Each VAR_EXTERNAL of this name whose global is declared outside the pages."""
        found = (each.members.get(key) for each in self.scopes.all_units())
        externals = (each for each in found if each and each.section == "VAR_EXTERNAL")
        return [each for each in externals if not self.scopes.global_named(key, each.page)]

    def called_by(self, call: TaskCall) -> list[Symbol]:
        page = Page("", "", Kind.PROGRAM, call.application)
        return self.scopes.global_named(call.program.upper().partition(".")[0], page)

    def _overrides(self, symbol: Symbol) -> Iterator[set[Symbol]]:
        is_parameter = symbol.section in PARAMETERS
        member = symbol.parent if is_parameter else symbol
        if not member or member.kind not in _OVERRIDABLE:
            return
        name, key = member.name.upper(), symbol.name.upper()
        for owner in self.scopes.all_units():
            alike = {x.members[name] for x in self.scopes.lineage(owner)[0] if name in x.members}
            yield {x.members[key] for x in alike if key in x.members} if is_parameter else alike


@lru_cache(maxsize=4)
def analyse(project: Project) -> Analysis:
    """A cached `Analysis`. The project's sequences must be tuples."""
    return Analysis(project)
