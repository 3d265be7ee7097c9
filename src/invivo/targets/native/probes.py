"""The probes in the machine code of one run: where they are bound, and what a hit does."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress

import psutil

from invivo.core.errors import Code, InvivoError
from invivo.targets.api.control import BoundProbe, Hit, Probe, ProbeLog, keep_row
from invivo.targets.api.platform import DebuggerListener, RuntimeHooks
from invivo.targets.common.processes import is_installed
from invivo.targets.control import hits
from invivo.targets.native.events import Forked, HitsSkipped, Stopped
from invivo.targets.native.image import translating_os_errors
from invivo.targets.native.port import ProcessControl
from invivo.targets.native.probe_state import ProbeState
from invivo.targets.native.returns import OpenCalls
from invivo.targets.native.sites import LEFT_OUT, BreakpointSites

# A daemon forks twice.
_GENERATIONS = 3


class NativeProbes:
    """Needs the runner's lock. Without a `listener` it is a run, and keeps hits for the report."""

    def __init__(
        self,
        control: ProcessControl,
        root: int,
        hooks: RuntimeHooks,
        listener: DebuggerListener | None = None,
    ) -> None:
        self._control = control
        self._root = root
        self._hooks = hooks
        self._listener = listener
        self._states = {n: ProbeState(n, probe) for n, probe in hooks.native_probes.items()}
        self._sites: dict[int, BreakpointSites] = {}
        # A fork has these before it has sites.
        self._calls: dict[int, OpenCalls] = defaultdict(OpenCalls)

    def sites(self, pid: int) -> BreakpointSites:
        if pid not in self._sites:
            debuggee, under_control = self._control.open(pid), self._listener is not None
            calls = self._calls[pid]
            self._sites[pid] = BreakpointSites(debuggee, str(self._root), under_control, calls)
        return self._sites[pid]

    def live_in(self, pid: int) -> list[ProbeState]:
        enabled = (each for each in self._states.values() if not each.is_disabled)
        return [each for each in enabled if self._hooks.is_native(pid, each.probe)]

    def bound(self) -> list[BoundProbe]:
        return [each.bound for each in self._states.values()]

    def logs(self) -> list[ProbeLog]:
        if self._listener:
            return []
        return [ProbeLog(x.bound, tuple(x.rows), x.is_disabled) for x in self._states.values()]

    async def change(self, pid: int, add: Mapping[int, Probe], remove: Sequence[int]) -> None:
        """Change the probes, unless process `pid` refuses one. None is suspended for long."""
        before, current = self._states, self.sites(pid)
        added = {n: ProbeState(n, probe) for n, probe in add.items()}
        self._states = {n: each for n, each in before.items() if n not in remove} | added
        # A watch was located in a frame that may be gone, so it cannot be made again.
        watches = dict(current.watches.active)
        try:
            with translating_os_errors():
                await self._rebind(current, list(added.values()))
        except InvivoError:
            self._states, current.watches.active = before, watches
            raise
        finally:
            for other in list(self._control.debuggees):
                if other != pid or self._states is before:
                    with suppress(InvivoError, OSError):
                        await self._rebind(self.sites(other))
        await self._bind_in_children(list(added.values()))

    async def disable_all(self) -> None:
        """Remove the probes from every process, and keep their hits."""
        for state in self._states.values():
            state.is_disabled = True
        for pid in list(self._control.debuggees):
            with suppress(InvivoError, OSError):
                await self._rebind(self.sites(pid))

    async def bind(self, pid: int) -> None:
        """Bind the probes in a process that has an event."""
        sites = self.sites(pid)
        await sites.resolve(self.live_in(pid))
        await sites.insert()

    async def on_stop(self, event: Stopped) -> list[Hit]:
        """Log the hits that do not stop the program. Returns those that do."""
        if event.thrown and event.pid not in self._sites:
            # A panic needs no breakpoint, so its process may have none yet.
            if not any(each.probe.throws for each in self.live_in(event.pid)):
                return []
            await self.bind(event.pid)
        live = self.live_in(event.pid)
        stopping = self._log(await self.sites(event.pid).hits(event), may_stop=True)
        if self.live_in(event.pid) != live:
            await self.bind(event.pid)
        return stopping

    def count(self, skipped: HitsSkipped) -> None:
        for probe, more in skipped.counts:
            if state := self._states.get(probe):
                state.count += more

    def forked(self, event: Forked) -> None:
        if event.ancestors and event.ancestors[0] in self._calls:
            self._calls[event.pid] = self._calls[event.ancestors[0]].in_fork(event.pid)

    def forget(self, pid: int) -> None:
        self._sites.pop(pid, None)
        if calls := self._calls.pop(pid, None):
            self._log(calls.end_all(), may_stop=False)

    def _log(self, found: Sequence[Hit], may_stop: bool) -> list[Hit]:
        """Returns those that stop the program instead. A process has one stop at a time."""
        stopping: list[Hit] = []
        for hit in found:
            if (state := self._states.get(hit.probe)) is None or state.is_disabled:
                continue
            if self._listener is None:
                keep_row(state.rows, hit)
                is_last = hits.is_last_row(state.probe, hit.number, hit.problem)
                state.is_disabled = is_last and not hit.problem.endswith(LEFT_OUT)
            elif may_stop and not stopping and hits.stops(state.probe, hit.problem):
                stopping.append(hit)
            else:
                self._listener.on_hit(hit)
        return stopping

    async def _bind_in_children(self, added: Sequence[ProbeState]) -> None:
        """Those that have had no probe yet, and any that they fork meanwhile."""
        seen = set(self._sites)
        for _generation in range(_GENERATIONS if added else 0):
            new = [pid for pid in await self._control.living() if pid not in seen]
            seen.update(new)
            for pid in filter(self._runs_the_users_code, new):
                wanted = [each for each in self.live_in(pid) if each in added]
                try:
                    with suppress(OSError):
                        if wanted:
                            await self._rebind(self.sites(pid))
                except InvivoError as error:
                    for state in wanted if self._control.is_alive(pid) else ():
                        state.pending = f"it is not in process {pid}: {error}"
            if not new:
                break

    def _runs_the_users_code(self, pid: int) -> bool:
        """A system's program does only as a fork of one that has the probes."""
        paths = dict.fromkeys((pid, *self._sites), "")
        for each in paths:
            with suppress(psutil.Error):
                paths[each] = psutil.Process(each).exe()
        if not ((path := paths.pop(pid)) and self._control.is_following(pid)):
            return False
        return path in paths.values() or not is_installed(path)

    async def _rebind(self, sites: BreakpointSites, added: Sequence[ProbeState] = ()) -> None:
        live = self.live_in(sites.debuggee.pid)
        # If all probes are a runtime's, no symbols are loaded and the process is not suspended.
        if not live and sites.is_empty:
            return
        await sites.resolve(live)
        for state in added:
            if state.has_no_code:
                raise InvivoError(Code.NOT_FOUND, state.pending, "Choose a line inside a function")
        # A watch begins with a value that no thread may change meanwhile.
        if sites.debuggee.inserts_while_running and not any(x.probe.changes for x in live):
            await sites.insert(added)
            return
        async with sites.debuggee.briefly_suspended():
            await sites.insert(added)
