"""The tracers of a run, and when Frida is put into each process."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress

from invivo.core.errors import InvivoError
from invivo.engines.frida import client as frida
from invivo.engines.win32 import hooks
from invivo.engines.win32.client import RequestError
from invivo.formats.windows.minidump import ThreadState
from invivo.targets.api.platform import RuntimeHooks
from invivo.targets.native.events import Thrown
from invivo.targets.native.windows.live.traced_process import TracedProcess
from invivo.targets.native.windows.live.tracing.tracer import Tracer

_POLL_S, _INJECTION_S = 0.02, 60


class Tracing:
    """The tracers of one run. `parked_s` is for how long programs have waited for Frida."""

    def __init__(self, runtime_hooks: RuntimeHooks | None, lock: asyncio.Lock) -> None:
        self._runtime_hooks, self._lock = runtime_hooks, lock
        self._tracers: dict[TracedProcess, Tracer] = {}
        self._polling: asyncio.Task[None] | None = None
        self._starting: set[asyncio.Task[None]] = set()
        self._parked: list[tuple[float, float | None]] = []

    @property
    def parked_s(self) -> float:
        return sum((stop or time.monotonic()) - start for start, stop in self._parked)

    def is_on(self, traced: TracedProcess) -> bool:
        return traced in self._tracers

    async def follow(self, traced: TracedProcess) -> None:
        """Update a process's tracer for the trace's selectors. It needs the lock."""
        trace_log = self._runtime_hooks.trace_log if self._runtime_hooks else None
        selectors = self._runtime_hooks.traced_in(traced.pid) if self._runtime_hooks else ()
        known = self._tracers.get(traced)
        if known and (not selectors or known.trace_log is not trace_log):
            self.forget(traced)
        if trace_log and selectors:
            tracer = self._tracers[traced] = self._tracers.get(traced) or Tracer(traced, trace_log)
            tracer.drain()
            await asyncio.to_thread(tracer.bind, selectors)
            tracer.report_engines()
            self._polling = self._polling or asyncio.create_task(self._poll())

    def born(self, traced: TracedProcess) -> None:
        """Wait for a new process's entry point, where Frida can load. Breakpoints trace so far."""
        program = traced.reader.modules.all[0]
        if self.is_on(traced) and program.pe:
            traced.breakpoints["entry"] = {program.start + program.pe.entry}

    def on_stop(self, traced: TracedProcess, state: ThreadState, thrown: Thrown | None) -> None:
        if (tracer := self._tracers.get(traced)) is None:
            return
        tracer.on_stop(state, thrown)
        if traced.arch.pc(state.registers) in traced.breakpoints.get("entry", ()):
            del traced.breakpoints["entry"]
            traced.park(state.id)
            self._starting.add(task := asyncio.create_task(self._start(traced)))
            task.add_done_callback(self._starting.discard)

    def settle(self, traced: TracedProcess) -> None:
        if tracer := self._tracers.get(traced):
            tracer.settle()

    def catch_up(self, traced: TracedProcess) -> None:
        if tracer := self._tracers.get(traced):
            tracer.drain()

    async def speed_up(self, processes: Sequence[TracedProcess]) -> None:
        """Inject Frida. The processes must run meanwhile, so the caller must not hold the lock."""
        for tracer in filter(None, map(self._tracers.get, processes)):
            try:
                await self._install(tracer)
            except RequestError:
                continue
            except InvivoError as error:
                note = f"breakpoints are used, which take milliseconds a call: {error.what}"
                tracer.trace_log.note(note)
                tracer.why_not_frida = error.what

    def forget(self, traced: TracedProcess) -> None:
        if tracer := self._tracers.pop(traced, None):
            tracer.close()

    async def close(self) -> None:
        tasks = [*self._starting, self._polling] if self._polling else [*self._starting]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        for traced in list(self._tracers):
            self.forget(traced)

    async def _install(self, tracer: Tracer) -> None:
        traced = tracer.traced
        async with self._lock:
            wanted = await asyncio.to_thread(tracer.wanted_hooks)
        if not any(each.selector.pattern for each in wanted):
            return
        folder, ring = frida.find(), hooks.Ring(traced.image.pointer_size)
        jumps = await asyncio.to_thread(
            hooks.install, folder, traced.pid, ring, list(wanted.values()), _INJECTION_S
        )
        async with self._lock:
            if self._tracers.get(traced) is tracer:
                tracer.installed(ring, list(wanted), jumps)
                async with traced.briefly_suspended():
                    tracer.settle()

    async def _start(self, traced: TracedProcess) -> None:
        position = len(self._parked)
        self._parked.append((began := time.monotonic(), None))
        try:
            await self.speed_up([traced])
        finally:
            self._parked[position] = began, time.monotonic()
        with suppress(InvivoError):
            async with self._lock:
                await traced.unpark()

    async def _poll(self) -> None:
        while True:
            await asyncio.sleep(_POLL_S)
            async with self._lock:
                for tracer in self._tracers.values():
                    tracer.drain()
                    tracer.calls.look_for_catches(tracer.drain)
