"""One process under the supervisor, and what is to be inserted in it."""

import base64
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager, closing, suppress

from invivo.core.tasks import uninterrupted
from invivo.engines.win32.client import SupervisorClient
from invivo.engines.win32.process import Thread
from invivo.formats.windows.minidump import LoadedModule, Raised, ThreadState
from invivo.formats.windows.registers import Registers
from invivo.targets.native.arch import x86_of
from invivo.targets.native.symbols.pdb.image import Snapshot
from invivo.targets.native.symbols.pdb.reader import Reader
from invivo.targets.native.symbols.pdb.stacks import Unwinder
from invivo.targets.native.windows.conventions import X64_ARGUMENTS
from invivo.targets.native.windows.live import wine
from invivo.targets.native.windows.live.messages import FirstThrow, raised_of
from invivo.targets.native.windows.live.process import LiveProcess
from invivo.targets.native.windows.target import WindowsTarget

INT3 = b"\xcc"


class TracedProcess:
    """A process, and the settings that the supervisor gets as it is resumed. It needs the lock.

    `breakpoints` has the addresses that each part of the port wants, and `jumps` a trace's hooks.
    `stubs` replace functions of the system, unless a breakpoint is wanted there.
    `walk` is the stretch of a step, and the `parked` threads stay suspended.
    """

    def __init__(self, reader: Reader, supervisor: SupervisorClient) -> None:
        assert isinstance(reader.image, LiveProcess)
        self.reader = reader
        self.image = reader.image
        self.target = WindowsTarget(reader)
        self.pid = self.image.process.pid
        self.arch = x86_of(self.image.pointer_size)
        self.breakpoints: dict[str, set[int]] = {}
        self.jumps: dict[int, bytes] = {}
        self.stubs: dict[int, bytes] = {}
        self.watches: Sequence[tuple[int, int]] = ()
        self.walk: Sequence[int] | None = None
        self.parked: list[int] = []
        self.stops_at_throws = False
        self.stops_at_faults = True
        self.stops_at_traps = False
        self.ever_loaded: dict[str, None] = {}
        self._supervisor = supervisor
        self._configured: object = None

    def loaded(self, modules: Sequence[LoadedModule]) -> None:
        self.image.add_modules(modules)
        self.reader.modules.update()
        self.ever_loaded |= dict.fromkeys(each.path for each in modules)
        if any(each.path.lower().endswith("ntdll.dll") for each in modules):
            wine.mend(self.pid, self.reader.modules)

    def unloaded(self, start: int) -> None:
        gone = self.reader.modules.at(start)
        span = range(gone.start, gone.end) if gone else range(0)
        self.image.remove_module(start)
        self.breakpoints = {
            key: {x for x in each if x not in span} for key, each in self.breakpoints.items()
        }
        self.jumps = {x: jump for x, jump in self.jumps.items() if x not in span}
        self.reader.modules.update()

    def enter(self, state: ThreadState) -> None:
        """Begin to read the suspended process, from the point of view of one thread."""
        self.image.mark_suspended(state)

    def unwinder(self) -> Unwinder:
        return self.reader.unwinder(self.image.suspended or Snapshot(()))

    def argument(self, registers: Registers, position: int) -> int:
        """Read one of the first four arguments, at the start of a C function."""
        if self.image.pointer_size == 8:
            return registers[X64_ARGUMENTS[position]]
        return int.from_bytes(self.image.read(registers["rsp"] + 4 + 4 * position, 4), "little")

    async def configure(self) -> None:
        covered = {x for at, jump in self.jumps.items() for x in range(at, at + len(jump))}
        wanted = set[int]().union(*self.breakpoints.values()) - covered
        stubs = {x: y for x, y in self.stubs.items() if wanted.isdisjoint(range(x, x + len(y)))}
        patches = {**stubs, **dict.fromkeys(wanted, INT3), **self.jumps}
        wanted_events = {
            "throw": self.stops_at_throws,
            "fault": self.stops_at_faults,
            "trap": self.stops_at_traps,
        }
        stops_at = [event for event, is_wanted in wanted_events.items() if is_wanted]
        settings = patches, self.watches, stops_at
        if settings != self._configured:
            self.image.mark_patched(await self._supervisor.configure(self.pid, *settings))
            self._configured = settings

    async def suspend(self) -> bool:
        """Returns whether it was running. If not, the event that says why may be on its way."""
        return await self._supervisor.suspend(self.pid)

    async def resume(self) -> None:
        await self.configure()
        self.image.mark_running()
        await self._supervisor.resume(self.pid, self.walk, self.parked)

    async def call(
        self, tid: int, registers: Registers, ends: Collection[int], seconds: float
    ) -> tuple[Registers, Raised | None]:
        """Run a thread from these registers. Returns those at the end, and its last exception."""
        found = await self._supervisor.call(self.pid, tid, registers, list(ends), seconds)
        return found["registers"], found["raised"] and raised_of(found["raised"])

    async def first_throw(self, tid: int) -> FirstThrow | None:
        """The first throw of the exception that a thread has last thrown, if that was a rethrow."""
        if (found := await self._supervisor.first_throw(self.pid, tid)) is None:
            return None
        raised, registers, start, stack = found
        return FirstThrow(raised_of(raised), registers, start, base64.b64decode(stack))

    def set_jumps(self, jumps: dict[int, bytes]) -> None:
        self.jumps = jumps

    def park(self, tid: int) -> None:
        self.parked = [tid]

    async def unpark(self) -> None:
        self.parked = []
        await self._supervisor.unpark(self.pid)

    def repair(self) -> None:
        """Undo what the supervisor did, since it was killed."""
        for address, original in self.image.patches.items():
            with suppress(OSError):
                self.image.process.write(address, original)
        for tid in self.image.thread_ids():
            with suppress(OSError), closing(Thread(self.image.process, tid)) as thread:
                if self.watches:
                    thread.change(dr7=0)
                if self.image.suspended or tid in self.parked:
                    thread.resume()

    @asynccontextmanager
    async def briefly_suspended(self) -> AsyncIterator[None]:
        was_running = await uninterrupted(self.suspend())
        try:
            yield
        finally:
            await uninterrupted(self.resume() if was_running else self.configure())
