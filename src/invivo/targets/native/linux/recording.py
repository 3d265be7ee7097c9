"""What a supervisor tells of a family of processes, from their start to a report."""

import asyncio
import dataclasses
import os
import time
from contextlib import closing, suppress

from invivo.core.errors import InvivoError
from invivo.core.tasks import uninterrupted
from invivo.engines.ptrace.client import Message, SupervisorClient
from invivo.formats import linux
from invivo.targets.api.model import Failure, FailureKind
from invivo.targets.api.output import Output
from invivo.targets.api.platform import Listening, RuntimeHooks
from invivo.targets.api.report import Invocation, Report
from invivo.targets.api.run_result import OutputTail, RankedFailure, RunResult, Severity
from invivo.targets.common.aborts import unexplained
from invivo.targets.control.report import build_report
from invivo.targets.native.linux import procfs, traps, verdict
from invivo.targets.native.linux.control.observer import EventRouter
from invivo.targets.native.linux.family import ProcessTree, Program
from invivo.targets.native.linux.faults import signal_name
from invivo.targets.native.linux.hangs import Hang
from invivo.targets.native.linux.process import LiveProcess
from invivo.targets.native.linux.programs import program_of
from invivo.targets.native.linux.runners import TappedRunners, of_test
from invivo.targets.native.linux.traps import TapPoints, Trap
from invivo.targets.native.linux.witness import (
    CapturedFailure,
    CaptureRequest,
    FailureRecorder,
    bare_failure,
)
from invivo.targets.native.symbols.gdb.binaries import open_each
from invivo.targets.native.symbols.gdb.modules import Modules
from invivo.targets.testing.native.binaries import breaks_when_traced

# Fatal failures, the panics of tests and others that a process survives are counted apart, so that
# a suite with many expected panics cannot crowd out its crash. Nor can its death tests' forks.
MAX_FATAL = 8
MAX_SURVIVED = 64
MAX_REPORTED = 16


class RunMonitor:
    """Without a `witness`, the program is not traced. No process is resumed without `lock`."""

    def __init__(
        self,
        witness: FailureRecorder | None,
        hooks: RuntimeHooks | None = None,
        observer: EventRouter | None = None,
    ) -> None:
        self.witness = witness
        self._hooks = hooks
        self._is_ours = False
        self.observer = observer
        self.lock = observer.probing.lock if observer else asyncio.Lock()
        self.family = ProcessTree()
        self.notes: list[str] = []
        self.started = time.time()
        # The time for which invivo held a process, which is not the program's.
        self.held_s = 0.0
        self._sightings: list[CapturedFailure] = []
        self._commands: dict[int, tuple[str, ...]] = {}
        self._provoked: set[int] = set()
        self._runners = TappedRunners()
        self._in_a_runner: set[int] = set()

    def begin(self, supervised: SupervisorClient, root: int, is_ours: bool = False) -> None:
        """Only a family that invivo started has its programs amended."""
        self._is_ours = is_ours
        self._supervised, self.family.root, self.started = supervised, root, time.time()
        if self.observer:
            self.observer.probing.begin(supervised, root, is_ours)

    async def catch_up(self) -> None:
        """For a process that was running already. Only one that needs traps is stopped for it."""
        pid = self.family.root
        traits = self._identify(pid)
        if traits.sanitized or traits.panics:
            async with self.lock:
                wanted, _ = self._traps_at_entry(pid)
                held_here = await self._supervised.order("hold", pid=pid)
                await self._arm(pid, wanted)
                if held_here:
                    await self._supervised.order("resume", pid=pid)

    async def hear(self, event: Message) -> None:
        async with self.lock:
            kind, pid = event["event"], event["pid"]
            if kind == "birth":
                self.family.born(pid, event["parent"])
            elif kind == "exit":
                self.family.ended(pid, event["code"])
                self._runners.ended(pid, event["code"])
                if self.observer:
                    await self.observer.forget(pid)
            else:
                await self._on_hold(event)

    @property
    def hidden_threads(self) -> set[int]:
        """Those that are not the cause of a hang."""
        of_engines = self.observer.probing.hidden_threads if self.observer else set()
        return of_engines | self._runners.waiting_threads()

    async def record_hang(self, hang: Hang) -> None:
        threads = {}
        if self._hooks and await self._hooks.capture_stacks(hang.pid, hung=True):
            await self._add(CaptureRequest(hang.pid, {}, hang=hang, fatal=True))
            return
        with suppress(OSError):
            await self._supervised.order("seize", pid=hang.pid)
            await self._supervised.order("hold", pid=hang.pid)
            threads = dict(await self._supervised.order("registers", pid=hang.pid))
        first = {hang.tid: threads[hang.tid]} if hang.tid in threads else {}
        await self._add(CaptureRequest(hang.pid, first | threads, hang=hang, fatal=True))

    async def let_go(self) -> None:
        """Stop tracing. Only how the first process ends is still heard."""
        observer, self.observer = self.observer, None
        await self._supervised.order("release_all")
        if observer:
            await observer.probing.close()

    async def close(self, supervised: SupervisorClient) -> None:
        await uninterrupted(self._close(supervised))

    async def _close(self, supervised: SupervisorClient) -> None:
        if self._hooks and self._is_ours:
            await self._hooks.before_kill()
        await supervised.close()
        if self._hooks and self._is_ours:
            await self._hooks.after_kill()
        if self.observer:
            async with self.lock:
                await self.observer.probing.close()
        if self.witness:
            await self.witness.forget()

    async def report(self, invocation: Invocation, output: Output, seconds: float) -> Report:
        result = self._result(invocation, output, seconds)
        return await self._hooks.build_report(result) if self._hooks else build_report(result)

    def _result(self, invocation: Invocation, output: Output, seconds: float) -> RunResult:
        family, code = self.family, self.family.root_code
        signal = signal_name(-code) if code is not None and code < 0 else None
        ranked = self._ranked(signal, output, invocation.cwd)
        first = next(iter(ranked), None)
        if self.witness:
            self.witness.keep(first.dump if first else None)
        lines = unexplained(output.lines, [each.failure for each in ranked])
        binaries = [*(first.binaries if first else ()), *family.paths]
        probing = self.observer.probing if self.observer else None
        # Of a later failure, only why it has no stack is worth a note.
        told = [each for each in ranked if each is first or not each.moment.threads]
        notes = [note for each in told for note in each.notes]
        notes += [*self.notes, *self._runners.notes(), *(probing.notes if probing else ())]
        if code is None and probing and probing.active:
            notes.append("probes slow a program, by a few milliseconds each time one is reached")
        return RunResult(
            invocation,
            "native",
            family.root,
            self.started,
            seconds,
            OutputTail.of(lines, output.total),
            timed_out=code is None,
            exit_status=None if signal else code,
            signal=signal,
            failures=[self._with_severity(each) for each in _reported(ranked)],
            failed_child=family.failed_child,
            probes=probing.logs() if probing else (),
            binaries=binaries,
            notes=notes,
            has_dump=bool(first and first.dump),
        )

    def _with_severity(self, seen: CapturedFailure) -> RankedFailure:
        failure = self._placed(seen.failure)
        if seen.moment.fatal:
            return RankedFailure(failure, Severity.FATAL, seen.moment.pid in self._provoked)
        return RankedFailure(failure, Severity.REPORTED, failure.kind is FailureKind.PANIC)

    async def _on_hold(self, event: Message) -> None:
        kind, pid, began = event["event"], event["pid"], time.monotonic()
        trap = self.family.program(pid).traps.get(event["address"]) if kind == "trap" else None
        follow = trap is not Trap.LEAK_CHECK
        if kind == "exec":
            self._identify(pid)
            if await self._hand_to_guests(pid):
                return
            follow = await self._at_exec(pid)
        elif trap is Trap.ENTRY:
            follow = await self._at_entry(pid)
        elif trap in (Trap.PANIC, Trap.REPORT) or kind in ("signal", "exiting"):
            await self._record(event, fatal=trap is None)
            self.held_s += time.monotonic() - began
        if not follow:
            await self._supervised.order("release", pid=pid)
        elif not (self.observer and await self.observer.takes_over(event, trap is Trap.PANIC)):
            await self._supervised.order("resume", pid=pid)

    async def _at_exec(self, pid: int) -> bool:
        """Returns whether the process can stay traced."""
        traits = self.family.program(pid).traits
        self._runners.taps.pop(pid, None)
        if self._hooks and (tap := self._hooks.take_tap(pid)):
            self._runners.taps[pid] = tap
            if tap.listening is Listening.NOBODY:
                await self._runners.install(self._supervised, pid, None, {}, may_sleep=False)
        has_traps = traits.sanitized or traits.panics or self._runners.wants_to_hear(pid)
        if has_traps and (auxv := procfs.read(pid, "auxv")):
            return await self._arm(pid, traps.at_exec(auxv))
        return True

    async def _at_entry(self, pid: int) -> bool:
        """Returns whether the process can stay traced."""
        began = time.monotonic()
        wanted, points = self._traps_at_entry(pid)
        follow = await self._arm(pid, wanted)
        if points and wanted is not None:
            # A thread that is not traced would die of a probe's breakpoint.
            may_sleep = not (self.observer or self.family.program(pid).traits.sanitized)
            await self._runners.install(self._supervised, pid, points, wanted, may_sleep)
            self.held_s += time.monotonic() - began
        return follow

    async def _hand_to_guests(self, pid: int) -> bool:
        """Returns whether one of them has taken the process away."""
        if not (self._is_ours and self._hooks and self._hooks.has_runtimes):
            return False
        began = time.monotonic()
        program = dataclasses.replace(
            program_of(pid, self.family.lineage(pid)),
            has_libtest=self.family.program(pid).traits.has_libtest,
        )
        override = await self._hooks.before_exec(program)
        if breaks_when_traced(program, override.command if override else program.command):
            await self._supervised.order("configure", pid=pid, skips_breaks=True)
        if override is None:
            return False
        environment = [f"{name}={value}" for name, value in override.env.items()]
        start = {"pid": pid, "command": override.command, "environment": environment}
        with suppress(OSError):
            if override.replaces:
                await self._supervised.order("replace", **start)
                self._identify(pid)
            else:
                await self._supervised.order("amend", **start, tracers_below=os.getpid())
        if override.hand_over:
            if self.observer:
                await self.observer.forget(pid)
            await self._supervised.order("hand_over", pid=pid)
        self.held_s += time.monotonic() - began
        return override.hand_over

    def _identify(self, pid: int) -> traps.BinaryFeatures:
        traits = traps.BinaryFeatures()
        for _path, binary in open_each([f"/proc/{pid}/exe"]):
            with closing(binary):
                traits = traps.traits_of(binary, procfs.read(pid, "environ"))
        self.family.executes(pid, Program(procfs.executable(pid), procfs.command(pid), traits))
        return traits

    def _traps_at_entry(self, pid: int) -> tuple[dict[int, Trap] | None, TapPoints | None]:
        traits = self.family.program(pid).traits
        above = filter(None, map(self._runners.taps.get, self.family.lineage(pid)))
        if not all(each.stops_at_panics_of_children for each in above):
            traits = dataclasses.replace(traits, panics=False)
        with (
            suppress(InvivoError),
            closing(LiveProcess(pid)) as process,
            closing(Modules(process, ())) as modules,
        ):
            modules.update()
            wanted = traps.at_entry(modules, traits)
            listens = self._runners.wants_to_hear(pid)
            return wanted, traps.tap_points(modules, wanted or {}) if listens else None
        return None, None

    async def _arm(self, pid: int, wanted: dict[int, Trap] | None) -> bool:
        """Returns whether the process can stay traced."""
        program = self.family.program(pid)
        self.family.executes(pid, dataclasses.replace(program, traps=wanted or {}))
        armed = wanted is not None and await self._supervised.order(
            "configure", pid=pid, traps=list(wanted), watch_exit=program.traits.sanitized
        )
        return armed or not program.traits.checks_leaks

    async def _record(self, event: Message, fatal: bool) -> None:
        pid, tid = event["pid"], event["tid"]
        in_a_test = not fatal and bool(await self._runners.test_in(self._supervised, pid, tid))
        if in_a_test:
            # Only a test's last panic can have failed it.
            self._sightings = [x for x in self._sightings if not _is_tests_panic(x, tid)]
            if not self._runners.has_room_for_a_panic(pid, tid):
                return
        is_fork = self.family.runs_parents_program(pid)
        recorded = sum(
            (each.moment.fatal, each.failure.kind is FailureKind.TEST) == (fatal, in_a_test)
            and (is_fork or each.moment.pid not in self._provoked)
            for each in self._sightings
        )
        if recorded >= (MAX_FATAL if fatal else MAX_SURVIVED):
            self.notes[:] = dict.fromkeys(
                [*self.notes, "there were more failures than are recorded"]
            )
            return
        threads = dict(await self._supervised.order("registers", pid=pid))
        # If a handler took the fault first, these are the registers from before it ran.
        first = event.get("registers") or threads.get(tid)
        signal = linux.parse_siginfo(bytes.fromhex(event["signal"])) if "signal" in event else None
        if first:
            if fatal and self._hooks:
                await self._hooks.capture_stacks(pid, hung=False)
            others = {other: each for other, each in threads.items() if other != tid}
            await self._add(CaptureRequest(pid, {tid: first, **others}, signal, fatal=fatal))

    async def _add(self, moment: CaptureRequest) -> None:
        assert self.witness is not None
        self._commands[moment.pid] = self.family.program(moment.pid).command
        if any(map(self._runners.is_heard, (moment.pid, *self.family.lineage(moment.pid)))):
            self._in_a_runner.add(moment.pid)
        if self.family.runs_parents_program(moment.pid):
            self._provoked.add(moment.pid)
        if moment.threads:
            seen = await self.witness.record(moment)
            tid = next(iter(moment.threads))
            test = await self._runners.test_in(self._supervised, moment.pid, tid)
            self._sightings.append(of_test(seen, test) if test else seen)
        else:
            self._sightings.append(CapturedFailure(bare_failure(moment), moment))

    def _ranked(self, signal: str | None, output: Output, cwd: str) -> list[CapturedFailure]:
        family = self.family
        ranked = verdict.rank(
            self._sightings,
            output.text(),
            cwd,
            sanitized=family.sanitized,
            failed=bool(family.root_code),
            in_a_runner=self._in_a_runner if self._runners.are_heard else None,
        )
        if signal and not any(each.moment.fatal for each in ranked):
            unseen = Failure(FailureKind.SIGNAL, f"killed by {signal}", signal)
            ranked.append(CapturedFailure(unseen, CaptureRequest(family.root, {}, fatal=True)))
        # A hang is the outcome. A fork that died may be a test of a crash, so it comes last.
        return sorted(ranked, key=lambda x: (not x.moment.hang, x.moment.pid in self._provoked))

    def _placed(self, failure: Failure) -> Failure:
        in_a_child = failure.pid is not None and failure.pid != self.family.root
        command = self._commands.get(failure.pid or 0, ()) if in_a_child else ()
        return dataclasses.replace(failure, command=command)


def _is_tests_panic(seen: CapturedFailure, tid: int) -> bool:
    return seen.failure.kind is FailureKind.TEST and next(iter(seen.moment.threads)) == tid


def _reported(ranked: list[CapturedFailure]) -> list[CapturedFailure]:
    """Which panics of tests were failures is not known yet, so they all stay."""
    later = (each for each in ranked[MAX_REPORTED:] if each.failure.kind is FailureKind.TEST)
    return [*ranked[:MAX_REPORTED], *later]
