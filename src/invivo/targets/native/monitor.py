"""The event loop of one run or controlled program, from its start to its report."""

import asyncio
import dataclasses
import math
import time
from collections.abc import Collection
from contextlib import aclosing, suppress

from invivo.core.errors import InvivoError
from invivo.core.tasks import uninterrupted
from invivo.core.text import count
from invivo.targets.api.control import Hit
from invivo.targets.api.output import Output
from invivo.targets.api.platform import Program, RuntimeHooks
from invivo.targets.api.report import Dump, Invocation, Report
from invivo.targets.api.run_result import OutputTail, RunResult
from invivo.targets.control.report import build_report
from invivo.targets.native import events
from invivo.targets.native.controller import Controller
from invivo.targets.native.failures import FailureRecorder
from invivo.targets.native.image import translating_os_errors
from invivo.targets.native.port import ProcessControl, ProcessRunner, RecoversOutput
from invivo.targets.native.printed import unexplained
from invivo.targets.native.probes import NativeProbes
from invivo.targets.native.process_tree import ProcessTree

# For what the program left behind, such as a `tee`, to finish.
GRACE_S = 0.5
_MAX_MISSED = 3
_PASSED_A_TRAP = "the program saw a debugger and executed a trap, which was passed over"


class RunMonitor:
    """Handles the events of one runner, and makes the report.

    Without `hooks`, the program is not traced. Without a `controller`, it never stops for the
    user. `is_ours` says that invivo started it, and so may change its programs and end them.
    """

    def __init__(
        self,
        runner: ProcessRunner,
        hooks: RuntimeHooks | None,
        probes: NativeProbes | None = None,
        controller: Controller | None = None,
        *,
        tree: ProcessTree,
        dump: Dump | None = None,
        max_dump_bytes: int = 0,
        is_ours: bool = True,
    ) -> None:
        # Set once the program has been executed, and the probes are ready for it.
        self.started = asyncio.Event()
        self._runner = runner
        self._hooks = hooks
        self._probes = probes
        self._controller = controller
        self._tree = tree
        self._is_ours = is_ours
        self._failures = FailureRecorder(runner, tree, hooks, dump, max_dump_bytes)
        self._notes: list[str] = []
        self._missed: list[str] = []
        self._is_detached = False
        self._took_out_probes = False
        self._began = time.time()
        # The time for which invivo kept a process suspended, which is not the program's.
        self._suspended_s = 0.0
        self._at_breakpoints_s = 0.0

    async def follow(self, timeout_s: float = math.inf) -> float:
        """Handle events until the program ends or the time is up. Returns for how long it ran.

        Without a timeout, a program that succeeds and leaves a process running lives on in that.
        """
        began = time.monotonic()

        def elapsed() -> float:
            return time.monotonic() - began - self._suspended_s - self._runner.paused_s

        allowed, seconds, keeps_daemons = timeout_s, None, timeout_s == math.inf
        while True:
            if (left := allowed - elapsed()) <= 0:
                if keeps_daemons and await self._follow_daemon():
                    allowed = timeout_s
                    continue
                if self._tree.exit or (more_s := await self._extend(timeout_s)) is None:
                    break
                allowed = elapsed() + more_s
                continue
            try:
                async with asyncio.timeout(left):
                    event = await self._runner.next_event()
            except TimeoutError:
                continue
            if isinstance(event, events.AllExited):
                return elapsed() if seconds is None else seconds
            async with self._runner.lock:
                await self._handle_event(event)
            if isinstance(event, events.Exited) and event.pid == self._tree.main:
                # What ends within the grace time was left behind, and is no daemon.
                if seconds is None or elapsed() > seconds + GRACE_S:
                    self._tree.exit, seconds = event, elapsed()
                if not self._is_ours:
                    return seconds
                if not (keeps_daemons and await self._follow_daemon()):
                    allowed = elapsed() + GRACE_S
        async with self._runner.lock:
            if self._tree.exit is None:
                await self._failures.on_timeout()
                if isinstance(self._runner, RecoversOutput):
                    await self._runner.recover_output()
            elif living := await self._runner.living():
                left_behind = count(len(living), "process", "processes")
                self._notes.append(f"{left_behind} left behind had to be ended")
        if seconds is None:
            return round(allowed, 1) if self._took_out_probes else timeout_s
        return seconds

    async def detach(self) -> None:
        """Stop tracing. Only how the processes end is still followed."""
        async with self._runner.lock:
            self._is_detached = True
            await self._runner.detach()

    async def close(self) -> None:
        await uninterrupted(close_runner(self._runner, self._hooks if self._is_ours else None))

    async def report(self, invocation: Invocation, output: Output, seconds: float) -> Report:
        ending = self._tree.exit
        ranked = await self._failures.finish(output.text(), invocation.cwd)
        first = ranked[0] if ranked else None
        summary = self._runner.summary()
        # Of a later failure, only why it has no stack is worth a note.
        notes = [note for each in ranked if each is first or not each.tid for note in each.notes]
        notes += [*self._failures.notes, *self._notes, *summary.notes, *self._missed]
        lines = unexplained(output.lines, [each.failure for each in ranked])
        result = RunResult(
            invocation,
            "native",
            self._tree.root,
            self._began,
            seconds,
            OutputTail.of(lines, output.total),
            timed_out=ending is None,
            exit_status=ending.code if ending and not ending.signal else None,
            signal=ending.signal if ending else None,
            failures=[each.ranked() for each in ranked],
            failed_child=self._tree.failed_child,
            probes=self._probes.logs() if self._probes else (),
            binaries=[*(first.binaries if first else ()), *self._tree.paths],
            notes=notes,
            has_dump=self._failures.has_dump,
            failed_checks=self._failures.checks.by_test(),
        )
        report = await self._hooks.build_report(result) if self._hooks else build_report(result)
        if summary.why_no_stacks and first and first.is_fatal and not _has_a_stack(report):
            return dataclasses.replace(report, notes=(*report.notes, summary.why_no_stacks))
        return report

    async def _follow_daemon(self) -> bool:
        """Let the oldest process that is left stand for the program, if there is one."""
        # A listing can miss both a process that exits meanwhile and the child that it has forked.
        living = await self._runner.living() or await self._runner.living()
        if not living or (self._tree.exit and self._tree.exit.code):
            return False
        self._tree.main = living[0]
        if self._hooks:
            self._hooks.on_daemon(living[0])
        return True

    async def _extend(self, timeout_s: float) -> float | None:
        """The time is up. Returns how much more the program gets, if probes may have slowed it."""
        if self._hooks is None:
            return None
        bound = self._probes.bound() if self._probes else ()
        extension = self._hooks.extend_run(
            self._tree.root, timeout_s, bound, self._at_breakpoints_s
        )
        if extension is None:
            return None
        self._took_out_probes = extension.takes_out
        if extension.takes_out and self._probes and isinstance(self._runner, ProcessControl):
            async with self._runner.lock:
                await self._probes.disable_all()
                if self._hooks.trace_log:
                    with suppress(InvivoError):
                        await self._runner.update_traces(is_running=True)
        return extension.seconds

    async def _handle_event(self, event: events.ProcessEvent) -> None:
        match event:
            case events.Forked():
                self._tree.add(event.pid, event.ancestors, event.programs)
                if self._probes:
                    self._probes.forked(event)
                return
            case events.HitsSkipped() if self._probes:
                self._probes.count(event)
            case events.Exited():
                self._failures.on_exit(event)
                self._tree.exited(event)
                self._forget(event.pid)
                await self._runner.forget(event.pid)
            case events.Suspended() if not self._is_detached:
                await self._on_suspended(event)
        if self._runner.is_ready:
            self.started.set()

    async def _on_suspended(self, event: events.Suspended) -> None:
        """The process is resumed, unless it is to stop for the user."""
        controller = self._controller
        try:
            with translating_os_errors():
                stopped, hits = await self._explain(event)
                if not self._runner.is_following(event.pid):
                    self._forget(event.pid)
                    return
                if controller and await controller.handle_event(event, stopped, hits):
                    return
        except InvivoError as error:
            # The program must not pay for an engine that failed. The next event starts another.
            self._note_missed(event.pid, error)
            if controller and await controller.stop_without_frames(event, error):
                return
        await self._runner.resume(event.pid)

    async def _explain(self, event: events.Suspended) -> tuple[events.Stopped | None, list[Hit]]:
        """Act on each cause. Returns the stop among them, if there is one, and its hits."""
        began, paused_s = time.monotonic(), self._runner.paused_s
        stopped: events.Stopped | None = None
        hits: list[Hit] = []
        async with aclosing(self._runner.explain(event)) as causes:
            async for cause in causes:
                match cause:
                    case events.Executed():
                        await self._on_executed(cause.program)
                    case events.Faulted():
                        await self._failures.on_fault(cause)
                    case events.ModulesChanged() if self._probes:
                        await self._probes.bind(cause.pid)
                    case events.Trapped():
                        stopped = cause
                        if self._controller is None and _PASSED_A_TRAP not in self._notes:
                            self._notes.append(_PASSED_A_TRAP)
                    case events.Stopped() if self._probes:
                        stopped, hits = cause, await self._probes.on_stop(cause)
        held_s = time.monotonic() - began - (self._runner.paused_s - paused_s)
        # Time at breakpoints is given back only in part, or a hot probe would hide a hang for ever.
        if event.at_breakpoint:
            self._at_breakpoints_s += held_s
        else:
            self._suspended_s += held_s
        return stopped, hits

    async def _on_executed(self, program: Program) -> None:
        self._forget(program.pid)
        self._tree.executed(program)
        override = None
        if self._is_ours and self._hooks and self._hooks.has_runtimes:
            override = await self._hooks.before_exec(program)
        has_probes = bool(self._probes and self._probes.live_in(program.pid))
        self._tree.executed(await self._runner.set_up(program, override, has_probes))

    def _note_missed(self, pid: int, error: InvivoError) -> None:
        # A process that is killed while it is suspended is no failure of ours.
        if isinstance(self._runner, ProcessControl) and not self._runner.is_alive(pid):
            return
        if trace_log := self._hooks and self._hooks.trace_log:
            trace_log.note(f"calls may have been missed in process {pid}: {error}")
        has_probes = self._probes and self._probes.bound()
        if (has_probes or not trace_log) and len(self._missed) < _MAX_MISSED:
            what = "a probe" if has_probes else "something"
            self._missed.append(f"{what} may have been missed in process {pid}: {error}")

    def _forget(self, pid: int) -> None:
        if self._controller:
            self._controller.forget(pid)
        if self._probes:
            self._probes.forget(pid)


def _has_a_stack(report: Report) -> bool:
    threads = (thread for failure in report.failures[:1] for thread in failure.threads)
    return any(frame.function for thread in threads for frame in thread.frames)


async def start_program(
    runner: ProcessRunner,
    invocation: Invocation,
    output: Output,
    wanted: Collection[type],
    hooks: RuntimeHooks | None,
) -> ProcessTree:
    """If the program does not start, the runner is closed."""
    try:
        return ProcessTree(await runner.start(invocation, output, wanted))
    except BaseException:
        await uninterrupted(close_runner(runner, hooks))
        raise


async def close_runner(runner: ProcessRunner, hooks: RuntimeHooks | None) -> None:
    """`hooks` are given if the runner ends its processes."""
    try:
        if hooks:
            await hooks.before_kill()
        await runner.end()
        if hooks:
            await hooks.after_kill()
    finally:
        async with runner.lock:
            await runner.close()
