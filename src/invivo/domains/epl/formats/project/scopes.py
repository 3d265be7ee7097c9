"""The view from inside one method: its variables, what it can call, and their types."""

from collections.abc import Iterable, Sequence

from invivo.domains.epl.formats.project import model as m
from invivo.domains.epl.formats.project import tree as t
from invivo.domains.epl.formats.project.catalog import Position
from invivo.domains.epl.formats.project.model import WINDOW_TYPE, Kind, kind_of
from invivo.domains.epl.formats.project.names import Names, Symbol, id_in, name_of, table_of


class Scope:
    """Resolves names as one method sees them."""

    def __init__(self, names: Names, method: m.Method) -> None:
        self.names, self.method = names, method
        self._locals = {each.id: each for each in m.parts_of(method)}
        self._table = table_of(self._locals.values())
        self._lineage = list(names.lineage(method.owner))
        is_of_a_window = self._lineage and kind_of(method.owner) == Kind.WINDOW_ASSEMBLY
        form = names.items.get(self._lineage[0].form) if is_of_a_window else None
        self.form = form if isinstance(form, m.Form) else None

    def item(self, number: int) -> m.Item | None:
        return self._locals.get(number) or self.names.item(number)

    def title(self, number: int) -> str:
        return name_of(self._locals[number]) if number in self._locals else self.names.title(number)

    def values(self, name: str) -> list[t.Chain]:
        names, form = self.names, self.form
        if found := self._table.get(name.upper()):
            return [t.Chain(each) for each in found]
        if (number := id_in(name)) is not None:
            return [t.Chain(number)] if self.item(number) else []
        owners: list[m.Item] = [*self._lineage, *([form] if form else [])]
        for owner in owners:
            if found := names.part_named(owner, name):
                return [t.Chain(each) for each in found]
        if (found := names.nearest("value", name)) or not (form and form.elements):
            return [t.Chain(each) for each in found]
        return [t.Chain(form.elements[0].id, (each,)) for each in names.members(form.id, name)]

    def callees(self, name: str) -> list[list[Symbol]]:
        """The callees with this name, in tiers, the nearest first."""
        names, catalog = self.names, self.names.catalog
        if (number := id_in(name)) is not None:
            return [[number]] if names.arity(number) else []
        own = names.methods_in(self.method.owner, name)
        outer = ([x for x in tier if x not in own] for tier in names.tiers("call", name))
        window = catalog.methods(WINDOW_TYPE, name) if self.form else []
        tiers: Iterable[Sequence[Symbol]] = own, *outer, window, catalog.named("Cmd", name)
        return [list(each) for each in tiers if each]

    def methods(self, receiver: t.Chain, name: str) -> list[Symbol]:
        names, code = self.names, self.type_of(receiver)
        if id_in(name) is not None or names.catalog.numbered(name):
            return next(iter(self.callees(name)), [])
        if kind_of(code) == Kind.CLASS:
            return list(names.methods_in(code, name))
        if isinstance(form := names.items.get(code), m.Form):
            own = names.methods_in(form.assembly, name)
            return [*own] or [*names.catalog.methods(WINDOW_TYPE, name)]
        return list(names.catalog.methods(code, name, is_control(receiver)))

    def type_of(self, chain: t.Chain) -> int:
        """A chain's type code, or 0 if it is not known. For an array, that of its elements."""
        return self.names.relinked(self._stored_type(self._relinked(chain)))

    def is_stale(self, number: int) -> bool:
        return number not in self._locals and self.names.is_stale(number)

    def _relinked(self, chain: t.Chain) -> t.Chain:
        if self.is_stale(chain.root) and (found := self.values(self.title(chain.root))):
            chain = t.Chain(found[0].root, (*found[0].steps, *chain.steps))
        for at, step in enumerate(chain.steps):
            if isinstance(step, t.MemberAccess) and self.is_stale(step.member):
                code = self._stored_type(t.Chain(chain.root, chain.steps[:at]))
                members = self.names.members(self.names.relinked(code), self.title(step.member))
                steps = *chain.steps[:at], *(members or [step])[:1], *chain.steps[at + 1 :]
                chain = t.Chain(chain.root, steps)
        return chain

    def _stored_type(self, chain: t.Chain) -> int:
        catalog = self.names.catalog
        step = next((x for x in reversed(chain.steps) if isinstance(x, t.MemberAccess)), None)
        symbol = self.names.member_symbol(step) if step else chain.root
        if isinstance(symbol, Position):
            part = catalog.part(symbol.type_code, symbol.member or 0)
            return catalog.project_type(symbol.library, part.type) if part else 0
        if symbol != t.NO_VARIABLE:
            item = self.item(symbol)
            return symbol if isinstance(item, m.Form) else getattr(item, "type", 0)
        first = chain.steps[0] if chain.steps else None
        if not (isinstance(first, t.Subscript) and isinstance(call := first.value, t.Call)):
            return 0
        if call.library in (t.METHOD, t.DLL):
            return int(getattr(self.names.items.get(call.number), "returns", 0))
        command = catalog.command(call.library, call.number)
        signature = command and command.signature
        return catalog.project_type(call.library, signature.returns) if signature else 0


def is_control(chain: t.Chain) -> bool:
    last = chain.steps[-1] if chain.steps else t.MemberAccess(chain.root, 0)
    return isinstance(last, t.MemberAccess) and kind_of(last.member) == Kind.CONTROL
