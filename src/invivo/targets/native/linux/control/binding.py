"""Where the probes are in one process, as its libraries come and go."""

from collections.abc import Sequence
from dataclasses import dataclass

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions import parse
from invivo.targets.api.control import Probe
from invivo.targets.api.model import DebugInfo, Frame
from invivo.targets.api.protocols import Scope
from invivo.targets.common.processes import is_installed
from invivo.targets.control.probe_state import ProbeState
from invivo.targets.native.linux.control import cells
from invivo.targets.native.linux.control.cells import MemoryCell
from invivo.targets.native.linux.control.debuggee import Debuggee
from invivo.targets.native.linux.tracing.hooks import Hooks
from invivo.targets.native.linux.tracing.tracer import CallTracer
from invivo.targets.native.symbols.gdb.image import read_word
from invivo.targets.native.symbols.gdb.modules import Loaded

ANY_EXCEPTION = "*"
PANIC = "panic"

_MAX_PLACES = 256
_STATE_IN_R_DEBUG = 24
_RT_DELETE = 2


@dataclass
class Watch:
    cell: MemoryCell
    content: bytes

    @property
    def pieces(self) -> list[tuple[int, int]]:
        """The processor watches 1, 2, 4 or 8 bytes at an address that is a multiple of that."""
        address, pieces = self.cell.slot.address, []
        end = address + self.cell.slot.stored_size
        while address < end:
            length = next(n for n in (8, 4, 2, 1) if address % n == 0 and address + n <= end)
            pieces.append((address, length))
            address += length
        return pieces


class BreakpointSites:
    def __init__(self, debuggee: Debuggee, target: str) -> None:
        self.debuggee = debuggee
        self.watches: dict[ProbeState, Watch] = {}
        self.loader: int | None = None
        self.ever_planted: set[int] = set()
        self.tracer: CallTracer | None = None
        # Frida, with no hook left, until it can be unloaded.
        self.idle_hooks: list[Hooks] = []
        self._target = target
        self._addresses: dict[ProbeState, list[int]] = {}
        self._modules: list[Loaded] = []
        self._loader_state = 0
        self._catch: tuple[list[Loaded], list[int]] = [], []

    def at(self, address: int) -> list[ProbeState]:
        return [each for each, addresses in self._addresses.items() if address in addresses]

    @property
    def of_probes(self) -> list[int]:
        return [address for each in self._addresses.values() for address in each]

    @property
    def planted(self) -> list[int]:
        found = [*self.of_probes, *(self.tracer.planted if self.tracer else ())]
        return [*found, self.loader] if self.loader and (self._addresses or self.tracer) else found

    @property
    def is_loading(self) -> bool:
        return bool(read_word(self.debuggee.process.read, self._loader_state, 4))

    @property
    def is_unloading(self) -> bool:
        return read_word(self.debuggee.process.read, self._loader_state, 4) == _RT_DELETE

    @property
    def catch(self) -> list[int]:
        """The function that each C++ handler calls first, if it is loaded."""
        modules = self.debuggee.reader.modules
        if self._catch[0] != modules.loaded:
            address = modules.address_of(b"__cxa_begin_catch")
            self._catch = list(modules.loaded), [address] if address else []
        return self._catch[1]

    def find_loader(self) -> None:
        """The dynamic loader calls this empty function around each change to its libraries."""
        for module in self.debuggee.reader.modules.loaded:
            if module.name.startswith(("ld-", "ld.")) and (
                r_debug := module.address_of(b"_r_debug")
            ):
                self.loader = module.address_of(b"_dl_debug_state")
                self._loader_state = r_debug + _STATE_IN_R_DEBUG

    def catch_up(self) -> None:
        self.debuggee.reader.update_modules()
        if self.loader is None:
            self.find_loader()

    async def resolve(self, probes: Sequence[ProbeState]) -> None:
        """Find the places of these, and forget all others. The process can be running."""
        if probes:
            await self.debuggee.reader.refresh()
        self.catch_up()
        if (loaded := self.debuggee.reader.modules.loaded) != self._modules:
            self._modules, self._addresses = list(loaded), {}
        self._addresses = {
            each: self._addresses[each] if each in self._addresses else await self._resolve(each)
            for each in probes
        }
        self.watches = {each: watch for each, watch in self.watches.items() if each in probes}

    async def watch(self, active: ProbeState) -> None:
        """Begin to watch, from the frame that the process is held in, if it is."""
        cell = await cells.locate(self.debuggee, self._target, parse(active.probe.changes), Scope())
        self.watches[active] = Watch(cell, cell.content)
        if not await self.plant():
            del self.watches[active]
            raise InvivoError(
                Code.TOO_LARGE,
                f"`{cell.label}` cannot be watched: the processor has four watches of 8 bytes",
                "Watch one member, or remove another watch",
            )
        active.watching = f"{cell.slot.stored_size} bytes at {cell.slot.address:#x}"
        active.pending = ""

    async def plant(self) -> bool:
        watches = sorted({piece for each in self.watches.values() for piece in each.pieces})
        # The process's own tracer has made way. A fork has hooks that nobody can move.
        covered = set(filter(self.debuggee.hook_over, self.of_probes))
        for active in (x for x, places in self._addresses.items() if covered & set(places)):
            active.pending = f"in process {self.debuggee.pid} a trace's hook is in the way"
        planted = [each for each in self.planted if each not in covered]
        self.ever_planted.update(planted)
        return await self.debuggee.configure(breakpoints=planted, watches=watches)

    async def _resolve(self, active: ProbeState) -> list[int]:
        probe, reader = active.probe, self.debuggee.reader
        if probe.throws:
            names = (b"__cxa_throw",) if probe.throws != PANIC else ()
            found = [address for name in names if (address := reader.modules.address_of(name))]
            if found or any(each.binary and each.binary.is_rust for each in self._modules):
                active.pending, active.watching = "", "exceptions and panics"
            elif not active.watching:
                active.pending = "no C++ or Rust runtime is loaded"
            return found
        if not probe.where:
            return []
        places, reason, file_known = await self._places(probe)
        if places:
            active.places = tuple({(each.file, each.line): each for each in places}.values())
            active.pending = "not reached yet" if probe.changes and not active.watching else ""
        elif not active.places:
            active.pending, active.hopeless = reason, file_known
        return [each.address for each in places if each.address]

    async def _places(self, probe: Probe) -> tuple[list[Frame], str, bool]:
        """The places, why there may be none, and whether `where` names a file that is loaded."""
        reader, file_known, where = self.debuggee.reader, False, probe.where
        if probe.file_and_line:
            file, line = probe.file_and_line
            answer = await reader.ask("line_locations", file=file, line=line)
            found, file_known = answer["locations"], answer["file_known"]
            found = found or [
                {"address": x, "function": ""} for x in reader.mapped_line(file, line)
            ]
            reason = f"no loaded module has debug information for {file}"
            if file_known:
                reason = f"{file} has no code at or after line {line}"
        else:
            found = await reader.ask("function_locations", name=where)
            reason = f"no loaded module has a function `{where}`"
        places = [
            self.debuggee.place(each) for each in found if self._is_fair_game(each["address"])
        ]
        # libc has functions of its own called `transfer` or `update`.
        return (
            ([each for each in places if not each.library] or places)[:_MAX_PLACES],
            reason,
            file_known,
        )

    def _is_fair_game(self, address: int) -> bool:
        """The `main` of a wrapper such as cargo is not the one that was meant."""
        module = self.debuggee.reader.modules.at(address)
        if module is None or not module.is_program:
            return module is not None
        return module.debug_info is DebugInfo.FULL or not is_installed(module.path)
