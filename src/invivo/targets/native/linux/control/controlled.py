"""A process under control, whether it was launched or attached to."""

from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions import Expression
from invivo.core.journal import Lvalue
from invivo.core.tasks import uninterrupted
from invivo.engines.ptrace.client import Message
from invivo.targets.api.control import Action, BoundProbe, Probe, Reason, Stop
from invivo.targets.api.model import TargetInfo, Thread
from invivo.targets.api.platform import DebuggerListener
from invivo.targets.api.protocols import Ended, Scope
from invivo.targets.common.forwarding import Forwarding
from invivo.targets.common.serving import not_stopped, require
from invivo.targets.native.linux import procfs
from invivo.targets.native.linux.control import cells
from invivo.targets.native.linux.control.binding import BreakpointSites
from invivo.targets.native.linux.control.probing import Found, NativeProbes
from invivo.targets.native.linux.control.stepping import NowhereToStopError, Step, Walk
from invivo.targets.native.linux.control.stops import (
    StopRecord,
    describe_stop,
    numbered,
    with_fresh_values,
)

T = TypeVar("T")


class ControlledProcess(Forwarding):
    """Calls and the supervisor's events take turns under one lock.

    A process is held when it has a `StopRecord`, or while the lock's owner reads it. A child that
    stops while another process is stopped waits its turn.
    """

    def __init__(self, probing: NativeProbes, listener: DebuggerListener) -> None:
        self._probing = probing
        self._lock = probing.lock
        self._listener = listener
        self._standing: StopRecord | None = None
        self._previous: StopRecord | None = None
        self._queued: deque[StopRecord] = deque()
        self._step: Step | None = None
        self._wants_pause = False
        self._revision = 0
        self.ended: Ended | None = None
        self.command_line: tuple[str, ...] = ()
        # Set by whoever started or attached.
        self.let_go: Callable[[], Awaitable[None]] | None = None
        self.end: Callable[[], Awaitable[None]] | None = None

    # The debugger

    @property
    def stop(self) -> Stop | None:
        return self._standing.stop if self._standing else None

    def info(self) -> TargetInfo:
        state = "exited" if self.ended else "stopped" if self._standing else "running"
        kind = "launched process" if self.end else "controlled process"
        return TargetInfo(str(self._probing.root), kind, "native", state, self.command_line)

    def refresh(self) -> None:
        """How it ended can still be asked afterwards."""

    async def close(self) -> None:
        if self.let_go and not self.ended:
            await self.let_go()

    async def kill(self) -> None:
        if self.end is None:
            what = f"invivo did not start process {self._probing.root}, so it will not end it"
            raise InvivoError(Code.PERMISSION_DENIED, what, "`detach` without `kill`")
        await self.end()

    async def change_probes(self, add: Mapping[int, Probe], remove: Sequence[int]) -> None:
        async with self._lock:
            await self._probing.change(self._current(), add, remove)

    async def probes(self) -> list[BoundProbe]:
        return self._probing.bound()

    async def trace(self) -> None:
        async def change() -> None:
            async with self._lock:
                if not self.ended:
                    await self._probing.trace(is_running=not (self._standing or self._step))

        await uninterrupted(change())

    async def begin(self, action: Action) -> None:
        # Half a command would leave the process held with nobody knowing.
        await uninterrupted(self._begin(action))

    @asynccontextmanager
    async def cell(self, expression: Expression, scope: Scope) -> AsyncIterator[Lvalue]:
        async with self._stopped() as binding:
            yield await cells.locate(binding.debuggee, str(self._probing.root), expression, scope)

    @asynccontextmanager
    async def cell_again(self, label: str, locator: dict[str, Any]) -> AsyncIterator[Lvalue]:
        async with self._stopped() as binding:
            yield await cells.reopen(binding.debuggee, str(self._probing.root), label, locator)

    # The supervisor's events. The lock is held.

    async def consider(self, event: Message, found: Found | None) -> bool:
        """Whether the process is taken care of. If not, it is resumed as it was going."""
        if found:
            binding, unwinder, hits = found
            registers = event.get("registers") or (await binding.debuggee.registers())[event["tid"]]
            if hit := next(filter(self._probing.is_stopping, hits), None):
                self._stand(
                    await describe_stop(
                        binding, unwinder, registers, Reason.PROBE, self._previous, hit=hit
                    )
                )
                return True
            if event.get("arrived") and self._step and not self._wants_pause:
                return await self._step_on(self._step, registers, fresh=bool(event["watched"]))
        if (
            self._wants_pause
            and event["pid"] == self._current_pid()
            and event["event"] != "exiting"
        ):
            await self._pause(self._current())
            return True
        return False

    def stand_blind(self, event: Message, error: InvivoError) -> bool:
        """A stop that cannot be described is still a stop: running on would lose it for good."""
        binding = self._probing.bindings.get(event["pid"])
        if binding is None or event["event"] != "stop" or not procfs.is_alive(event["tid"]):
            return False
        thread = Thread(event["tid"], partial=error.what)
        stop = Stop(0, Reason.PROBE, event["pid"], thread, notes=(str(error),))
        self._stand(StopRecord(binding, event["registers"], None, stop))
        return True

    def forget(self, pid: int) -> None:
        """The process has ended or executed another program."""
        self._queued = deque(each for each in self._queued if each.stop.pid != pid)
        if self._standing and self._standing.stop.pid == pid:
            self._standing = None
            self._next_in_turn()
            self._listener.on_change()
        if self._previous and self._previous.stop.pid == pid:
            self._previous = None
        if self._step and self._step.binding.debuggee.pid == pid:
            self._step = None

    def finish(self, ended: Ended) -> None:
        self.ended = self.ended or ended
        self._standing = None
        self._listener.on_change()

    # Inside

    @asynccontextmanager
    async def _inner(self, protocol: type[T]) -> AsyncIterator[T]:
        async with self._lock:
            target = self._current().debuggee.target
            target.refresh()
            yield require(target, protocol)

    @asynccontextmanager
    async def _stopped(self) -> AsyncIterator[BreakpointSites]:
        async with self._lock:
            binding = self._require_stop().binding
            await binding.debuggee.reader.refresh()
            yield binding
            # A change of ours is not the program's.
            for watch in binding.watches.values():
                with suppress(InvivoError):
                    watch.content = watch.cell.content
            # The write stands whether or not gdb can show it.
            with suppress(InvivoError):
                await binding.debuggee.reader.refresh(modules=False)
                self._standing = await with_fresh_values(self._require_stop())

    def _current_pid(self) -> int:
        latest = self._standing or self._previous
        return latest.stop.pid if latest else self._probing.root

    def _current(self) -> BreakpointSites:
        if self.ended:
            raise self.ended.error(str(self._probing.root))
        return self._probing.binding(self._current_pid())

    def _require_stop(self) -> StopRecord:
        self._current()
        if self._standing is None:
            raise not_stopped()
        return self._standing

    async def _begin(self, action: Action) -> None:
        async with self._lock:
            if self.ended and action in (Action.CONTINUE, Action.PAUSE):
                return
            if action is Action.PAUSE:
                await self._request_pause()
            elif action is not Action.CONTINUE:
                await self._begin_step(action, self._require_stop())
            elif self._standing:
                await self._go(self._standing.binding, None)

    async def _request_pause(self) -> None:
        if self._standing is None:
            binding = self._current()
            await binding.debuggee.reader.refresh()
            # If it is held already, the event that says so is on its way.
            self._wants_pause = True
            if await binding.debuggee.supervised.order("hold", pid=binding.debuggee.pid):
                await self._pause(binding)

    async def _pause(self, binding: BreakpointSites) -> None:
        debuggee = binding.debuggee
        try:
            threads = await debuggee.registers()
            wanted = (
                self._previous.stop.thread.id if self._previous else 0,
                debuggee.pid,
                *threads,
            )
            if (tid := next((each for each in wanted if each in threads), None)) is None:
                raise InvivoError(
                    Code.BUSY, "no thread could be stopped", "They are in the kernel; call again"
                )
            unwinder = await debuggee.enter(tid, threads[tid])
            self._stand(
                await describe_stop(binding, unwinder, threads[tid], Reason.PAUSE, self._previous)
            )
        except InvivoError:
            self._wants_pause = False
            await self._go(binding, None)
            raise

    async def _begin_step(self, action: Action, standing: StopRecord) -> None:
        binding, tid = standing.binding, standing.stop.thread.id
        position = standing.position
        if position is None or position.pc != standing.registers["rip"]:
            unwinder = await binding.debuggee.enter(tid, standing.registers)
            position = await binding.debuggee.position(unwinder)
        step = Step(action, tid, binding, position)
        await self._go(binding, await step.next_walk(position))
        self._step = step

    async def _step_on(self, step: Step, registers: dict[str, int], fresh: bool) -> bool:
        binding = step.binding
        unwinder = (
            await binding.debuggee.enter(step.tid, registers)
            if fresh
            else binding.debuggee.unwinder()
        )
        position = await binding.debuggee.position(unwinder)
        try:
            walk = await step.next_walk(position)
        except NowhereToStopError:
            self._step = None
            return False
        if walk:
            binding.debuggee.leave()
            await binding.debuggee.supervised.order("resume", pid=binding.debuggee.pid, walk=walk)
        else:
            self._stand(
                await describe_stop(
                    binding,
                    unwinder,
                    registers,
                    Reason.STEP,
                    self._previous,
                    step=step,
                    position=position,
                )
            )
        return True

    async def _go(self, binding: BreakpointSites, walk: Walk | None) -> None:
        self._previous, self._standing, self._step = self._standing or self._previous, None, None
        binding.debuggee.leave()
        await binding.debuggee.supervised.order("resume", pid=binding.debuggee.pid, walk=walk)
        self._next_in_turn()

    def _stand(self, standing: StopRecord) -> None:
        self._wants_pause, self._step = False, None
        self._queued.append(standing)
        self._next_in_turn()

    def _next_in_turn(self) -> None:
        if self._standing is None and self._queued:
            self._revision += 1
            self._standing = numbered(self._queued.popleft(), self._revision)
            self._listener.on_change()
