"""One process of a family under the supervisor."""

from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from invivo.core.tasks import uninterrupted
from invivo.engines.win32.client import SupervisorClient
from invivo.engines.win32.process import Thread
from invivo.formats.windows.minidump import LoadedModule, Raised, ThreadState
from invivo.formats.windows.registers import Registers
from invivo.targets.control.probe_state import ProbeState
from invivo.targets.native.symbols.pdb.image import Snapshot
from invivo.targets.native.symbols.pdb.reader import Reader
from invivo.targets.native.symbols.pdb.stacks import Unwinder
from invivo.targets.native.symbols.pdb.target import WindowsTarget
from invivo.targets.native.windows.live import wine
from invivo.targets.native.windows.live.process import LiveProcess

if TYPE_CHECKING:
    from invivo.targets.native.windows.live.cells import MemoryCell

INT3 = b"\xcc"


@dataclass
class Watch:
    cell: "MemoryCell"
    content: bytes
    spans: list[tuple[int, int]]


class Debuggee:
    """`breakpoints` has the addresses that each part of invivo wants, and `holds_at` the events."""

    def __init__(self, reader: Reader, supervised: SupervisorClient) -> None:
        assert isinstance(reader.image, LiveProcess)
        self.reader, self.image, self._supervised = reader, reader.image, supervised
        self.target, self.pid = WindowsTarget(reader), self.image.process.pid
        self.breakpoints: dict[str, set[int]] = {}
        self.jumps: dict[int, bytes] = {}
        self.holds_at: set[str] = set()
        self.places: dict[int, list[ProbeState]] = {}
        self.watches: dict[ProbeState, Watch] = {}
        self.ever_loaded: dict[str, None] = {}
        self.parked: list[int] = []
        self._configured: object = None

    def loaded(self, modules: Iterable[Sequence[Any]]) -> None:
        added = [
            LoadedModule(path, start, size, stamp, None) for path, start, size, stamp in modules
        ]
        self.image.listed = [*(self.image.listed or ()), *added]
        self.reader.modules.update()
        self.ever_loaded |= dict.fromkeys(each.path for each in self.image.listed)
        if any(each.path.lower().endswith("ntdll.dll") for each in added):
            wine.mend(self.pid, self.reader.modules)

    def unloaded(self, start: int) -> None:
        gone = self.reader.modules.at(start)
        span = range(gone.start, gone.end) if gone else range(0)
        self.image.listed = [each for each in self.image.listed or () if each.start != start]
        self.breakpoints = {
            key: {x for x in each if x not in span} for key, each in self.breakpoints.items()
        }
        self.jumps = {x: jump for x, jump in self.jumps.items() if x not in span}
        self.reader.modules.update()

    def enter(
        self, tid: int, registers: Registers | None = None, raised: Raised | None = None
    ) -> ThreadState:
        """Begin to read the held process, from the point of view of one thread."""
        state = self.image.state_of(tid)
        state = state._replace(registers=registers) if registers else state
        self.image.held = Snapshot([state], raised=raised)
        return state

    def unwinder(self) -> Unwinder:
        return self.reader.unwinder(self.image.held or Snapshot(()))

    def argument(self, registers: Registers, position: int) -> int:
        """One of the first four, at the start of a C function."""
        if self.image.pointer_size == 8:
            return registers[("rcx", "rdx", "r8", "r9")[position]]
        return int.from_bytes(self.image.read(registers["rsp"] + 4 + 4 * position, 4), "little")

    async def configure(self) -> None:
        covered = {x for at, jump in self.jumps.items() for x in range(at, at + len(jump))}
        wanted = set[int]().union(*self.breakpoints.values()) - covered
        patches = {**dict.fromkeys(wanted, INT3), **self.jumps}
        settings = {
            "patches": [(address, patch.hex()) for address, patch in sorted(patches.items())],
            "watches": [span for each in self.watches.values() for span in each.spans],
            "holds_at": sorted(self.holds_at),
        }
        if settings != self._configured:
            originals = await self._supervised.order("configure", pid=self.pid, **settings)
            self.image.patches = {address: bytes.fromhex(data) for address, data in originals}
            self._configured = settings

    async def hold(self) -> bool:
        """Returns whether it was running. If not, the event that says why may be on its way."""
        return bool(await self._supervised.order("hold", pid=self.pid))

    async def resume(self, walk: Sequence[int] | None = None) -> None:
        await self.configure()
        self.image.held = None
        await self._supervised.order("resume", pid=self.pid, walk=walk, parked=self.parked)

    async def unpark(self) -> None:
        self.parked = []
        await self._supervised.order("unpark", pid=self.pid)

    def repair(self) -> None:
        """Without the supervisor, which was killed."""
        for address, original in self.image.patches.items():
            with suppress(OSError):
                self.image.process.write(address, original)
        for tid in self.image.thread_ids():
            with suppress(OSError), closing(Thread(self.image.process, tid)) as thread:
                if self.watches:
                    thread.change(dr7=0)
                if self.image.held or tid in self.parked:
                    thread.resume()

    @asynccontextmanager
    async def briefly_held(self) -> AsyncIterator[None]:
        was_running = await uninterrupted(self.hold())
        try:
            yield
        finally:
            await uninterrupted(self.resume() if was_running else self.configure())
