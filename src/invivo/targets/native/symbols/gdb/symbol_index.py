"""The names in each module, kept here because searching a list is far quicker than asking gdb."""

import dataclasses
import re
from typing import NamedTuple

from invivo.targets.api.model import Matches, Symbol
from invivo.targets.common.wildcards import Names, has_wildcards, split_scope
from invivo.targets.native.symbols.errors import check_type_fragment, unknown_module
from invivo.targets.native.symbols.gdb.modules import Loaded
from invivo.targets.native.symbols.gdb.reader import Reader, gdb_name


class _Table(NamedTuple):
    names: Names
    entries: list[tuple[str, int, bool]]
    described: dict[int, Symbol]


class SymbolIndex:
    """Searches the functions, variables and types of one image by name."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._tables: dict[Loaded, _Table] = {}

    async def search(self, pattern: str, offset: int, limit: int) -> Matches:
        """`module!pattern` searches one module. A plain word that names nothing is a substring."""
        scope, pattern = split_scope(pattern)
        modules = self.modules_named(scope) if scope else self._searchable()
        if scope and not modules:
            raise unknown_module(scope)
        hits = await self._hits(modules, pattern)
        if not hits and not has_wildcards(pattern):
            hits = await self._hits(modules, f"*{pattern}*")
        page = hits[offset : offset + limit]
        new = [(module, at) for module, at in page if at not in self._tables[module].described]
        await self._describe(new)
        symbols = tuple(self._tables[module].described[position] for module, position in page)
        notes = tuple(each.shortcoming for each in modules if each.is_users and each.shortcoming)
        return Matches(symbols, len(hits), offset, notes[:3])

    async def search_types(self, pattern: str, offset: int, limit: int) -> Matches:
        fragment = max(re.findall(r"\w+", pattern), key=len, default="")
        check_type_fragment(fragment)
        names = await self._reader.ask("find_types", fragment=fragment)
        hits = [Symbol(names[position], "type") for position in Names(names).matching(pattern)]
        return Matches(tuple(hits[offset : offset + limit]), len(hits), offset)

    async def qualified(self, name: str) -> list[str]:
        """The user's variables that `name` is the end of, such as `shop::STOCK` for `STOCK`."""
        modules = [each for each in self._searchable() if each.is_users]
        hits = await self._hits(modules, f"*::{name}")
        entries = (self._tables[module].entries[position] for module, position in hits)
        return sorted({full for full, _address, is_function in entries if not is_function})

    async def functions(self, module: Loaded, pattern: str) -> list[tuple[str, int]]:
        """The name and address of each function that matches."""
        hits = await self._hits([module], pattern)
        entries = (self._tables[module].entries[position] for _module, position in hits)
        return [(name, address) for name, address, is_function in entries if is_function]

    def modules_named(self, scope: str) -> list[Loaded]:
        named = re.compile(re.escape(scope) + r"(?:$|\.so|-\d)").match
        return [each for each in self._searchable() if named(each.name)]

    def _searchable(self) -> list[Loaded]:
        return [each for each in self._reader.modules.by_relevance() if each.binary]

    async def _hits(self, modules: list[Loaded], pattern: str) -> list[tuple[Loaded, int]]:
        loaded = set(self._reader.modules.loaded)
        self._tables = {each: table for each, table in self._tables.items() if each in loaded}
        hits = []
        for module in modules:
            if module not in self._tables:
                entries = await self._reader.ask("symbol_table", module=gdb_name(module))
                self._tables[module] = _Table(Names([each[0] for each in entries]), entries, {})
            hits += [(module, each) for each in self._tables[module].names.matching(pattern)]
        return hits

    async def _describe(self, hits: list[tuple[Loaded, int]]) -> None:
        entries = [self._tables[module].entries[position] for module, position in hits]
        details = await self._reader.ask("describe", symbols=entries) if hits else []
        for (module, position), entry, detail in zip(hits, entries, details, strict=True):
            name, address, is_function = entry
            symbol = Symbol(name, "function" if is_function else "variable", address, module.name)
            self._tables[module].described[position] = dataclasses.replace(symbol, **detail)
