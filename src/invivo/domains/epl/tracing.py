"""Finds the commands of 易语言's support libraries for `trace`, from a library's own tables."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakKeyDictionary

from invivo.core.values import Value
from invivo.domains.epl.formats.fne import static, tables
from invivo.domains.epl.formats.fne.model import Command, Library
from invivo.domains.epl.formats.fne.values import Decoder
from invivo.formats.binary import DamagedError, Read, read_as
from invivo.formats.windows.registers import Registers
from invivo.targets.api.tracing import IN_A_CALL, Selector
from invivo.targets.common.wildcards import Names, split_scope
from invivo.targets.native.symbols.pdb.image import Pages
from invivo.targets.native.symbols.pdb.modules import Module, Modules
from invivo.targets.native.symbols.pdb.typed.viewing import Viewing
from invivo.targets.native.windows.live.tracing.functions import Traced


class _Entry(NamedTuple):
    name: str
    address: int
    library: Library
    command: Command


@dataclass(eq=False)
class TracedCommand(Traced):
    """A library command: a cdecl function of a result pointer, a count and the arguments."""

    entry: _Entry = field(kw_only=True)
    _results: dict[int, int] = field(default_factory=dict, kw_only=True)

    def arguments(self, viewing: Viewing, registers: Registers, slot: int) -> tuple[Value, ...]:
        with suppress(DamagedError):
            # The function may overwrite its own arguments.
            self._results[slot], count, address = read_as("3I", viewing.program.read, slot + 4)
            return tuple(self._decoder(viewing).arguments(count, address))
        return ()

    def result(self, viewing: Viewing, registers: Registers) -> Value | None:
        return self._decoder(viewing).result(self._results.pop(registers["rsp"] - 4, 0))

    def _decoder(self, viewing: Viewing) -> Decoder:
        return Decoder(self.entry.library, self.entry.command, viewing.program.read, IN_A_CALL)


_known: WeakKeyDictionary[Module, list[_Entry]] = WeakKeyDictionary()


def matching(modules: Modules, selector: Selector, read: Read) -> Iterator[Traced]:
    scope, pattern = split_scope(selector.pattern)
    for module in modules.named(scope) if scope else [x for x in modules.all if x.is_users]:
        entries = _known[module] = _known.get(module) or _entries(module, Pages(read).read)
        spellings = [y for x in entries for y in (x.name, x.command.name, x.command.english)]
        for each in dict.fromkeys(at // 3 for at in Names(spellings).matching(pattern)):
            entry = entries[each]
            yield TracedCommand(entry.name, entry.address, module, selector, entry=entry)


def _entries(module: Module, read: Read) -> list[_Entry]:
    start = static.entry_of(module.pe) if module.pe else None
    with suppress(DamagedError, tables.TooLargeError):
        if start and (root := static.root_of(read, module.start + start)):
            library = tables.read_library(read, root.address)
            head = tables.head_of(read, root.address)
            addresses = read_as(f"{len(library.commands)}I", read, head.code_table)
            prefixes = {number: f"{types[0].name}." for number, types in library.owners().items()}
            return [
                _Entry(prefixes.get(at, "") + each.name, address, library, each)
                for at, (each, address) in enumerate(zip(library.commands, addresses, strict=True))
                if each.name and module.start <= address < module.end
            ]
    return []
