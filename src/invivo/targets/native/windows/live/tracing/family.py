"""The tracers of a family, and when Frida is put into each process."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from invivo.core.errors import InvivoError
from invivo.engines.frida import client as frida
from invivo.engines.win32 import hooks
from invivo.engines.win32.client import RequestError
from invivo.formats.windows.minidump import ThreadState
from invivo.targets.api.platform import RuntimeHooks
from invivo.targets.native.windows.live.member import Debuggee
from invivo.targets.native.windows.live.tracing.tracer import Tracer

_POLL_S, _INJECTION_S = 0.02, 60


class Tracing:
    """`parked_s` is for how long programs have waited for Frida."""

    def __init__(self, runtime_hooks: RuntimeHooks | None, lock: asyncio.Lock) -> None:
        self._runtime_hooks, self._lock = runtime_hooks, lock
        self._tracers: dict[Debuggee, Tracer] = {}
        self._polling: asyncio.Task[None] | None = None
        self._starting: set[asyncio.Task[None]] = set()
        self._parked: list[tuple[float, float | None]] = []

    @property
    def parked_s(self) -> float:
        return sum((stop or time.monotonic()) - start for start, stop in self._parked)

    @property
    def is_starting(self) -> bool:
        return bool(self._starting)

    def is_on(self, member: Debuggee) -> bool:
        return member in self._tracers

    async def follow(self, member: Debuggee) -> None:
        """Bring it in line with the ledger. The lock is held."""
        trace_log = self._runtime_hooks.trace_log if self._runtime_hooks else None
        selectors = self._runtime_hooks.traced_in(member.pid) if self._runtime_hooks else ()
        if (known := self._tracers.get(member)) and (
            not selectors or known.trace_log is not trace_log
        ):
            self.part_with(member)
        if trace_log and selectors:
            tracer = self._tracers[member] = self._tracers.get(member) or Tracer(member, trace_log)
            tracer.drain()
            await asyncio.to_thread(tracer.bind, selectors)
            tracer.tell()
            self._polling = self._polling or asyncio.create_task(self._poll())

    def born(self, member: Debuggee) -> None:
        """Frida needs the loader to be done, so breakpoints stand in until the entry point."""
        program = member.reader.modules.all[0]
        if self.is_on(member) and program.pe:
            member.breakpoints["entry"] = {program.start + program.pe.entry}

    def on_stop(
        self, member: Debuggee, state: ThreadState, thrown: tuple[list[str], str] | None
    ) -> None:
        if (tracer := self._tracers.get(member)) is None:
            return
        tracer.on_stop(state, thrown)
        if state.registers["rip"] in member.breakpoints.get("entry", ()):
            del member.breakpoints["entry"]
            member.parked = [state.id]
            self._starting.add(task := asyncio.create_task(self._start(member)))
            task.add_done_callback(self._starting.discard)

    def settle(self, member: Debuggee) -> None:
        if tracer := self._tracers.get(member):
            tracer.settle()

    def catch_up(self, member: Debuggee) -> None:
        if tracer := self._tracers.get(member):
            tracer.drain()

    async def speed_up(self, members: Sequence[Debuggee]) -> None:
        """They must run meanwhile, so the lock is not held."""
        for tracer in filter(None, map(self._tracers.get, members)):
            try:
                await self._install(tracer)
            except InvivoError as error:
                tracer.trace_log.note(
                    f"breakpoints are used, which take milliseconds a call: {error.what}"
                )
            except RequestError:
                continue

    def part_with(self, member: Debuggee) -> None:
        if tracer := self._tracers.pop(member, None):
            tracer.close()

    async def close(self) -> None:
        tasks = [*self._starting, *filter(None, [self._polling])]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        for member in list(self._tracers):
            self.part_with(member)

    async def _install(self, tracer: Tracer) -> None:
        member = tracer.member
        async with self._lock:
            wanted = await asyncio.to_thread(tracer.wanted_hooks)
        if not any(each.selector.pattern for each in wanted):
            return
        folder, ring = frida.find(), hooks.Ring(member.image.pointer_size)
        jumps = await asyncio.to_thread(
            partial(hooks.install, folder, member.pid, ring, list(wanted.values()), _INJECTION_S)
        )
        async with self._lock:
            if self._tracers.get(member) is tracer:
                tracer.installed(ring, list(wanted), jumps)
                async with member.briefly_held():
                    tracer.settle()

    async def _start(self, member: Debuggee) -> None:
        position = len(self._parked)
        self._parked.append((began := time.monotonic(), None))
        try:
            await self.speed_up([member])
        finally:
            self._parked[position] = began, time.monotonic()
        with suppress(RequestError, InvivoError):
            async with self._lock:
                await member.unpark()

    async def _poll(self) -> None:
        while True:
            await asyncio.sleep(_POLL_S)
            async with self._lock:
                for tracer in self._tracers.values():
                    tracer.drain()
                    tracer.calls.look_for_catches(tracer.drain)
