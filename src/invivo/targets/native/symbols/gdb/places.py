"""The places of a probe in the loaded modules, and what to do if it has none."""

import asyncio
import difflib
import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from invivo.formats import line_tables
from invivo.formats.binary import DamagedError
from invivo.formats.line_tables import Statement
from invivo.targets.common.processes import is_installed
from invivo.targets.native.symbols.gdb.modules import Loaded
from invivo.targets.native.symbols.gdb.reader import Reader
from invivo.targets.native.symbols.gdb.symbol_index import SymbolIndex
from invivo.targets.native.symbols.libraries import is_library_code

# Of line tables for one probe in one module. Past that, it has the places that gdb gives.
MAX_LINE_TABLE_BYTES = 8 << 20

Place = dict[str, Any]
# An address, a line and a column.
Mark = tuple[int, int, int]


class Found(NamedTuple):
    """As `CodeLocations`, with the places as gdb describes them."""

    places: list[Place]
    is_file_known: bool = False
    entries: dict[int, int] | None = None


class PlaceFinder:
    """Asks gdb, and for code that gcc has optimised also the line tables themselves."""

    def __init__(self, reader: Reader, index: SymbolIndex) -> None:
        self._reader = reader
        self._index = index
        self._units: dict[tuple[Loaded, range], list[Statement]] = {}

    async def of_line(self, file: str, line: int, names: Sequence[str]) -> Found:
        found = await self._reader.ask("line_places", file=file, line=line, names=names)
        places: list[Place] = found["places"]
        for (module, path), rough in self._grouped(found["with_marks"]).items():
            rows = await asyncio.to_thread(self._marks, module, path, rough)
            if first := min((each for _at, each, _column in rows if each >= line), default=0):
                exact = {"file": path, "line": first, "rows": rows}
                places += await self._reader.ask("marked_line_places", **exact) or rough
            else:
                places += rough
        if not places:
            mapped = self._reader.mapped_line(file, line)
            places = [{"address": each, "function": ""} for each in mapped]
        # The code that drops a Rust future has the lines at which that can wait.
        own = [each for each in places if not each["function"].startswith("core::ptr::drop_in")]
        return Found(own or places, found["is_file_known"])

    async def of_function(self, name: str, at_its_start: bool = False) -> Found:
        """Unless it must be `at_its_start`, an async function's place can be its first line."""
        symbols = await self._rust_symbols(name)
        found = await self._reader.ask("function_places", name=name, rust_symbols=symbols)
        places: list[Place] = found["places"]
        for (module, path), rough in self._grouped(found["with_marks"]).items():
            rows = await asyncio.to_thread(self._marks, module, path, rough)
            places += await self._reader.ask("marked_entries", name=name, copies=rough, rows=rows)
        for linked, place in found["linked"].items():
            places += await self._thunks_with_the_body(linked, place)
        if not (places or symbols is None or at_its_start):
            # An optimiser leaves no code of the call that makes its future.
            bodies = await self.of_function(f"{name}::{{async_fn#0}}", at_its_start=True)
            for file, line in {(x["file"], x["line"]) for x in bodies.places if x.get("line")}:
                first = await self.of_line(file, line + 1, ())
                places += [each for each in first.places if "{async_fn" in each["function"]]
        return Found(places, entries=dict(found["entries"]))

    async def advice(self, function: str | None) -> str:
        """For a `function`, or else a file, that no module has."""
        own = [x for x in self._reader.modules.loaded if x.is_users and not is_installed(x.path)]
        if lacking := next((each.shortcoming for each in own if each.shortcoming), ""):
            return lacking
        if function is None:
            return "check the name, and that the file was built with -g"
        wanted, known = _last_part(function), {}
        for module in own:
            for name, _address in await self._index.functions(module, "*"):
                if not is_library_code("", name):
                    known[_last_part(name)] = re.sub(r"\(.*|\[.*", "", name)
        if close := difflib.get_close_matches(wanted, known, n=3, cutoff=0.75):
            return "did you mean " + " or ".join(f"`{known[each][:100]}`" for each in close) + "?"
        return "`symbols` finds names; one that was unused or optimised away has no code"

    async def _thunks_with_the_body(self, linked: str, place: Place) -> list[Place]:
        """gcc may copy a virtual method into its thunks, and does not describe those."""
        module = self._reader.modules.at(place["address"])
        if not (linked.startswith("_ZN") and module and (file := module.debug or module.binary)):
            return []
        found, method = [], module.address_of(linked.encode()) or 0
        for name in set(file.symbol_names(b"_" + linked[2:].encode())):
            address = module.address_of(name) if re.fullmatch(rb"_ZT[hv]\w+", name) else None
            if address and (span := module.function_at(address)):
                bounds = span.start, span.stop
                code = await self._reader.ask("listing", address=address, bounds=bounds)
                if not any(f"{method:#x} " in text for _address, text in code):
                    found.append({**place, "address": address, "index": -1})
        return found

    async def _rust_symbols(self, name: str) -> list[tuple[str, int]] | None:
        in_rust = [x for x in self._reader.modules.loaded if x.binary and x.binary.is_rust]
        if not in_rust:
            return None
        pattern = f"*{_last_part(name.partition('::{')[0])}*"
        return [each for x in in_rust for each in await self._index.functions(x, pattern)]

    def _grouped(self, places: Sequence[Place]) -> dict[tuple[Loaded, str], list[Place]]:
        groups = defaultdict(list)
        for each in places:
            if module := self._reader.modules.at(each["address"]):
                groups[module, each["file"]].append(each)
        return groups

    def _marks(self, module: Loaded, path: str, near: Sequence[Place]) -> list[Mark]:
        """Where a file's statements begin, in the units of these places."""
        file = module.debug or module.binary
        if file is None:
            return []
        spans = (file.elf.sections.get(each) for each in (".debug_line", ".debug_line_str"))
        try:
            table, strings = (line_tables.uncompressed(file.read(*x)) if x else b"" for x in spans)
            units = line_tables.units_with(table, {x["address"] - module.bias for x in near})
            if sum(map(len, units)) > MAX_LINE_TABLE_BYTES:
                return []
            known, self._units = self._units, {}
            for unit in units:
                self._units[module, unit] = known.get((module, unit)) or line_tables.statements(
                    table[unit.start : unit.stop], strings
                )
        except DamagedError:
            return []
        rows = [row for each in self._units.values() for row in each]
        same = {name for name in {each.file for each in rows} if _is_same_file(path, name)}
        # The linker leaves the rows of code that it has dropped at the lowest addresses.
        code = module.section(".text")
        marks = ((x.address + module.bias, x.line, x.column) for x in rows if x.file in same)
        return list(dict.fromkeys(each for each in marks if each[0] >= code.start))


def _is_same_file(full: str, compiled: str) -> bool:
    return f"/{posixpath.normpath(full)}".endswith("/" + re.sub(r"^(?:\.\./)+", "", compiled))


def _last_part(name: str) -> str:
    plain = re.sub(r"(?:::)?<[^()]*>|\(anonymous namespace\)", "", name)
    return re.sub(r"[(\[].*", "", plain).rpartition("::")[2]
