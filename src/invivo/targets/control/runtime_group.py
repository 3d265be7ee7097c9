"""The runtimes of one run or controlled target, and their debuggers."""

import asyncio
import dataclasses
import logging
import os
import signal
import time
from collections.abc import AsyncIterator, Coroutine, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

from invivo.core.errors import Code, InvivoError
from invivo.core.text import printable
from invivo.targets.api.control import BoundProbe, Hit, Probe, ProbeLog
from invivo.targets.api.model import Failure, FailureKind, Stacks
from invivo.targets.api.output import Output
from invivo.targets.api.platform import (
    DebuggerListener,
    ExecOverride,
    Extension,
    ProcessServices,
    Program,
    Tap,
)
from invivo.targets.api.protocols import Scope, Threaded
from invivo.targets.api.report import Invocation, Report, RunnerResults
from invivo.targets.api.run_result import OutputTail, RankedFailure, RunResult, Severity
from invivo.targets.api.runtime import (
    HasLaunchHook,
    Language,
    LaunchHook,
    Runtime,
    RuntimeDebugger,
    RuntimeFailure,
)
from invivo.targets.api.trace_log import TraceLog
from invivo.targets.api.tracing import Selector
from invivo.targets.common.loops.busy import busy_threads, is_alone
from invivo.targets.common.processes import ancestors_below
from invivo.targets.common.serving import require
from invivo.targets.control import routing
from invivo.targets.control.probe_table import ProbeTable
from invivo.targets.control.process import Detected
from invivo.targets.control.report import build_report
from invivo.targets.control.runtime_failures import RuntimeFailures
from invivo.targets.control.time_limit import TimeLimit, cpu_seconds
from invivo.targets.testing.collector import TestCollector
from invivo.targets.testing.joining import with_printed, with_tests

MAX_DEBUGGERS = 16
_MAX_NOTES = 4
_MAX_SEARCH_PATHS = 256
_DEPTH = 64
# For the last messages of a process that has ended.
_DRAINING_S = 1

log = logging.getLogger(__name__)


class RuntimeGroup:
    """Sends each probe to the right runtime, and adds the runtimes' failures to the report.

    It is the `RuntimeHooks` of the platform and the `RunContext` of the runtimes. Without a
    `listener` it serves a plain run, and keeps the hits for the report.
    """

    def __init__(
        self,
        runtimes: Sequence[Runtime],
        system: ProcessServices,
        folder: str,
        table: ProbeTable,
        trace_log: TraceLog | None = None,
        output: Output | None = None,
        tests: TestCollector | None = None,
        listener: DebuggerListener | None = None,
    ) -> None:
        self.system = system
        self.folder = folder
        self.table = table
        self.trace_log = trace_log
        self.output = output
        self.debuggers: list[RuntimeDebugger] = []
        self.root: Program | None = None
        # Why a program that was to be debugged is not.
        self.error: InvivoError | None = None
        self.notes: list[str] = []
        self._runtimes = runtimes
        self._listener = listener
        # Without a collector of its own, it has the results that runtimes give unasked.
        self._tests = tests or TestCollector()
        self._finds_runners = tests is not None
        self._search_paths: dict[str, None] = {}
        self._hooks: dict[Language, LaunchHook] = {}
        self._programs: dict[int, Detected] = {}
        # Set if a hook has replaced the root with an engine, which starts the root's program.
        self._started_by_engine: Detected | None = None
        self._engine_debugger: RuntimeDebugger | None = None
        self._connecting: set[asyncio.Task[None]] = set()
        self._disabling: set[asyncio.Task[None]] = set()
        self._failures = RuntimeFailures()
        self._lock = asyncio.Lock()
        self._time_limit = TimeLimit()
        self._extended_s = 0.0
        # When a program first began to wait for its debugger.
        self._first_connecting: float | None = None
        self._has_had_a_debugger = False

    # For the launcher and the controlled target

    @property
    def living(self) -> list[RuntimeDebugger]:
        return [each for each in self.debuggers if not each.ended]

    @property
    def primary(self) -> RuntimeDebugger | None:
        """The debugger of the process that the user's command stands for."""
        if self._root_is_a_wrapper:
            return next(reversed(self.living), None)
        return next((x for x in self.living if self.root and x.pid == self.root.pid), None)

    @property
    def lost(self) -> RuntimeDebugger | None:
        """The debugger of the root process, if it has failed and that process runs on."""
        root = self.root
        own = next((x for x in reversed(self.debuggers) if root and x.pid == root.pid), None)
        if not (root and own and own.ended and own.ended.is_a_loss):
            return None
        return own if self.system.program(root.pid).path == root.path else None

    def on_attach(self, runtime: Runtime, program: Program) -> None:
        """The root is a process that was running already, so no `before_exec` announces it."""
        self.root = program
        self._add_program(runtime, program)

    async def wait_for_debuggers(self) -> None:
        if self._connecting:
            await asyncio.wait(self._connecting)

    async def change_probes(self, add: Mapping[int, Probe], remove: Sequence[int]) -> None:
        """Change the probes in every debugger, or in none if this raises."""
        async with self._lock:
            changed = []
            try:
                for debugger in self.living:
                    await debugger.change_probes(_probes_for(debugger, add), remove)
                    changed.append(debugger)
            except InvivoError:
                removed = {number: self.table.probes[number] for number in remove}
                for debugger in changed:
                    with suppress(InvivoError):
                        await debugger.change_probes(_probes_for(debugger, removed), list(add))
                raise
            self.table.change(add, remove)

    async def bound_probes(self, native: Sequence[BoundProbe]) -> list[BoundProbe]:
        async with self._lock:
            bound = [x for each in reversed(self.debuggers) for x in await each.probes()]
            return self.table.merge(bound, native, self.error.what if self.error else "")

    def begin_trace(self, trace_log: TraceLog) -> None:
        """Begin a trace in the middle of a run. Debuggers that join later start with it."""
        self.trace_log = trace_log

    async def trace(self) -> None:
        async with self._lock:
            for debugger in self.living:
                await debugger.trace()

    async def run_alone(
        self,
        debugger: RuntimeDebugger,
        invocation: Invocation,
        output: Output,
        timeout_s: float | None,
    ) -> Report:
        """Wait for a program that only this debugger follows, and build its report."""
        started = time.time()
        hangs = []
        if not await self._ends_in_time(debugger, timeout_s):
            threads = (await _stacks_of(debugger)).threads
            hang = Failure(FailureKind.HANG, "no end", "no end", threads=threads)
            hangs.append(RankedFailure(hang, Severity.FATAL))
            await debugger.kill()
        output.close()
        if not hangs and debugger.exit_status is None and self._failures.is_empty:
            what = f"the program {debugger.ended.how if debugger.ended else 'has ended'}"
            raise InvivoError(Code.ENGINE_FAILED, what, "Its outcome is not known")
        result = RunResult(
            invocation,
            debugger.language.runtime,
            debugger.pid,
            started,
            time.time() - started,
            OutputTail.of(output.lines, output.total),
            timed_out=bool(hangs),
            exit_status=None if hangs else debugger.exit_status,
            failures=hangs,
        )
        return await self.build_report(result)

    async def close(self) -> None:
        for task in (tasks := [*self._connecting, *self._disabling]):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await asyncio.gather(*(each.close() for each in self.debuggers))
        while self._hooks:
            await self._hooks.popitem()[1].close()

    # For the platform, as `RuntimeHooks`

    @property
    def has_runtimes(self) -> bool:
        return bool(self._runtimes) or self._finds_runners

    @property
    def native_probes(self) -> Mapping[int, Probe]:
        return self.table.for_machine_code(self.table.probes)

    def has_runtime_in(self, pid: int) -> bool:
        return pid in self._programs

    def is_native(self, pid: int, probe: Probe) -> bool:
        # A worker or a daemon is a fork of a program that has a runtime.
        known = self._detect(pid) if self._programs else None
        return known is None or routing.binds_natively(known.runtime.language, probe)

    def traced_in(self, pid: int) -> list[Selector]:
        if not self.trace_log:
            return []
        detected = self._detect(pid)
        language = detected.runtime.language if detected else None
        return [x for x in self.trace_log.selectors if routing.traces_natively(language, x)]

    async def inherited_env(self, root: Program) -> Mapping[str, str]:
        self.root = root
        variables: dict[str, str] = {}
        for runtime in self._runtimes:
            if not isinstance(runtime, HasLaunchHook):
                continue
            try:
                hook = self._hooks[runtime.language] = runtime.new_launch_hook(self)
                variables |= await hook.inherited_env(root, is_chosen=len(self._runtimes) == 1)
            except OSError as error:
                self.add_note(f"{runtime.language.title} children have no debugger: {error}")
        return variables

    def on_daemon(self, pid: int) -> None:
        self.root = self.system.program(pid)

    async def exit_code_of_root(self, code: int) -> int:
        if self._started_by_engine is None:
            return code
        await self.wait_for_debuggers()
        if self._engine_debugger and self._engine_debugger.exit_status is not None:
            return self._engine_debugger.exit_status
        what = "the debugger that started the program has ended without its exit status"
        raise self.error or InvivoError(Code.ENGINE_FAILED, what, "Run it with runtime=native")

    async def before_exec(self, program: Program) -> ExecOverride | None:
        await self._tests.prepare(program)
        for_tests = self._tests.at_exec(program)
        if for_tests.path != program.path:
            # It is a wrapper of ours. The runtimes see the program when that starts it.
            return ExecOverride(for_tests.command, for_tests.env, replaces=True)
        override = await self._call_launch_hook(for_tests)
        if override is None and for_tests is not program:
            return ExecOverride(for_tests.command, for_tests.env)
        return override

    def wants_exec_of(self, program: Program) -> bool:
        has_hook = any(each.launch_hook(program) for each in self._runtimes)
        return has_hook or self._tests.wants(program)

    @property
    def wants_every_exec(self) -> bool:
        return self._tests.wants_every_exec

    def take_tap(self, pid: int) -> Tap | None:
        return self._tests.taps.pop(pid, None)

    def extend_run(
        self, root: int, timeout_s: float, native: Sequence[BoundProbe], in_server_s: float
    ) -> Extension | None:
        has_probes = any(not each.pending for each in native)
        # In a runtime, even a probe that is pending can make its engine look at every call.
        has_probes |= self._has_had_a_debugger and bool(self.table.probes)
        if not (has_probes or self.trace_log):
            return None
        if not self.system.program(root).path:
            return self._time_limit.wait_for_exit(timeout_s)
        cpu_s = cpu_seconds([root, *(each.pid for each in self.living if each.pid)])
        extension = self._time_limit.extend(timeout_s, cpu_s, in_server_s)
        if extension and extension.takes_out:
            after_s = timeout_s + self._extended_s
            self.notes.append(_taken_out(bool(self.table.probes), bool(self.trace_log), after_s))
            if self.trace_log:
                self.trace_log.replace(())
                self.trace_log.note(f"it has only the calls of the first {after_s:.3g} s")
            # An engine may not answer until the platform has resumed its process.
            _start(self._take_out_probes(), self._disabling)
        self._extended_s += extension.seconds if extension else 0
        return extension

    async def capture_stacks(self, pid: int, hung: bool) -> bool:
        if (detected := self._detect(pid)) is None:
            return False
        runtime = detected.runtime
        replaces_native = runtime.language.is_own_module is None
        if replaces_native and not hung:
            return False
        try:
            async with self._reader(detected, pid) as reader:
                stacks = await _stacks_of(reader)
        except InvivoError as error:
            self.add_note(f"no {runtime.language.title} stacks, because {error}")
            return False
        self._failures.add_stacks(runtime.language, pid, stacks)
        return replaces_native

    async def sample_loop(self, pid: int, tid: int) -> Stacks | None:
        if (detected := self._detect(pid)) is None or not (stacks := self._failures.stacks(pid)):
            return None
        # A port may have had the process suspended while those were read.
        busy = busy_threads(stacks.threads, stacks.usage)
        if not (busy := busy or [x for x in stacks.threads if x.id == tid and x.frames]):
            return Stacks(())
        # The system has named a thread, but a task on it says more.
        thread = next((x for x in busy if x.id == tid or x.kind != "thread"), busy[0])
        # On Windows, a library that the agent loads would hold the process until its run is over.
        scope = Scope(thread.id, may_load_agent=os.name != "nt")
        alone = is_alone(thread, busy)
        from invivo.targets.common.loops import sampling

        async with self._reader(detected, pid) as reader:
            return await sampling.sample(reader, pid, scope, thread, alone)

    def with_stacks(self, hang: Failure, notes: Sequence[str]) -> tuple[Failure, Sequence[str]]:
        return self._failures.with_stacks(hang, notes)

    async def before_kill(self) -> None:
        for debugger in self.living:
            if debugger.language.is_sole_tracer and self.system.program(debugger.pid).path:
                with suppress(ProcessLookupError):
                    os.kill(debugger.pid, signal.SIGKILL)
                await debugger.close()

    async def after_kill(self) -> None:
        await asyncio.to_thread(self._tests.settle)

    async def build_report(self, result: RunResult) -> Report:
        if self.living:
            ends = [asyncio.ensure_future(each.wait_until_ended()) for each in self.living]
            for unfinished in (await asyncio.wait(ends, timeout=_DRAINING_S))[1]:
                unfinished.cancel()
        if self._engine_debugger:
            result = dataclasses.replace(result, pid=self._engine_debugger.pid)
        lines = list(result.output.lines)
        for hook in self._hooks.values():
            lines = hook.finish(lines, failed=result.exit_status != 0)
        output = result.output._replace(lines=lines)
        result = dataclasses.replace(result, output=output, probes=await self._logs(result.probes))
        await self.close()
        if self.trace_log:
            self.trace_log.close()
        self._tests.crashed = frozenset(x.failure.pid for x in result.failures if x.failure.pid)
        tests = await asyncio.to_thread(self._tests.finish)
        report = dataclasses.replace(
            build_report(self._failures.added_to(result, self.notes)),
            trace=self.trace_log.summary() if self.trace_log else None,
            search_paths=tuple(filter(os.path.exists, self._search_paths))[:_MAX_SEARCH_PATHS],
        )
        report = with_printed(report, self._tests.printed_failures())
        return with_tests(report, tests, self._tests.is_a_tests_child, result.failed_checks)

    # For the runtimes, as `RunContext`

    @property
    def may_stop(self) -> bool:
        return self._listener is not None

    def traced_by(self, language: Language) -> list[Selector]:
        selectors = self.trace_log.selectors if self.trace_log and language.can_trace else ()
        return [each for each in selectors if routing.traces_in(language, each)]

    def has_room(self) -> bool:
        if is_full := len(self.living) + len(self._connecting) >= MAX_DEBUGGERS:
            self.add_note(f"only {MAX_DEBUGGERS} processes at a time had a debugger")
        return not is_full

    def wants_debugger(self, language: Language, program: Program | None) -> bool:
        # A launched wrapper stands for its children, and a program of the user's for itself.
        if program and self.may_stop and (not program.lineage or self._root_is_a_wrapper):
            return True
        return self._has_probes(language) or bool(self.traced_by(language))

    async def announce(self, program: Program) -> ExecOverride | None:
        assert self.root is not None
        program = dataclasses.replace(program, lineage=ancestors_below(self.root.pid, program.pid))
        self._tests.add_lineage(program)
        return await self._call_launch_hook(program)

    def connect_later(self, pid: int, connecting: Coroutine[Any, Any, None]) -> None:
        async def guarded() -> None:
            try:
                await connecting
            except InvivoError as error:
                self.error = self.error or error
                self.add_note(f"process {pid} ran without a debugger: {error}")
            except Exception as defect:
                log.exception("connecting to %s failed", pid)
                self.add_note(f"process {pid} ran without a debugger: {type(defect).__name__}")

        self._first_connecting = self._first_connecting or time.monotonic()
        _start(guarded(), self._connecting)

    async def add_debugger(self, debugger: RuntimeDebugger) -> None:
        # An engine that has started the program is the root until now.
        starter = self._started_by_engine.program.pid if self._started_by_engine else debugger.pid
        try:
            async with self._lock:
                await self._remove_ended()
                if self._started_by_engine and debugger.language.is_sole_tracer:
                    runtime, program = self._started_by_engine
                    self._engine_debugger = debugger
                    self.on_attach(runtime, dataclasses.replace(program, pid=debugger.pid))
                debugger.join(self)
                self.debuggers.append(debugger)
                await self._configure(debugger)
            await debugger.configuration_done()
        except BaseException:
            # Or its program would wait for ever.
            await debugger.close()
            raise
        if not (self._has_had_a_debugger or self.may_stop):
            waited_s = time.monotonic() - self._first_connecting if self._first_connecting else 0
            self._time_limit.on_debugger_ready(waited_s, cpu_seconds([starter]))
        self._has_had_a_debugger = True

    def on_change(self) -> None:
        if self._listener:
            self._listener.on_change()

    def on_hit(self, hit: Hit) -> None:
        if self._listener:
            self._listener.on_hit(hit)
        elif self.table.add_row(hit):
            _start(self._disable_probe(hit.probe), self._disabling)

    def add_failure(self, language: Language, failure: RuntimeFailure) -> None:
        self._failures.add(language, failure)

    def add_test_results(self, results: RunnerResults) -> None:
        self._tests.reported.append(results)

    def add_search_paths(self, paths: Iterable[str]) -> None:
        self._search_paths |= dict.fromkeys(map(printable, filter(os.path.isabs, paths)))

    def add_note(self, text: str) -> None:
        if len(self.notes) < _MAX_NOTES and text not in self.notes:
            self.notes.append(text)

    def failure_messages(self, language: Language) -> set[str]:
        return self._failures.messages(language)

    def reword_failure(self, language: Language, printed: Failure) -> bool:
        return self._failures.reword(language, printed)

    # Private

    @property
    def _root_is_a_wrapper(self) -> bool:
        root = self.root
        return not (root and (root.has_debug_info or any(x.pid == root.pid for x in self.living)))

    def _add_program(self, runtime: Runtime, program: Program) -> None:
        language = runtime.language
        self._programs[program.pid] = Detected(runtime, program)
        self._failures.add_program(language, program)
        for number, probe in self.table.probes.items():
            if error := routing.error_in(language, probe):
                self.table.reject(number, error.what)
            elif not language.can_probe and routing.is_for(language, probe):
                self.table.reject(number, f"{language.title} programs cannot have probes")
            elif language.is_sole_tracer and routing.is_in_c(probe) and language.suffixes:
                self.table.reject(number, f"in a {language.title} program, C needs runtime=native")
        if self.trace_log and not language.can_trace:
            self.trace_log.note(f"{language.title} programs cannot be traced; use probes")

    def _detect(self, pid: int) -> Detected | None:
        if pid in self._programs:
            return self._programs[pid]
        # No `before_exec` announces a fork.
        with suppress(InvivoError):
            program = self.system.program(pid)
            return next((Detected(x, program) for x in self._runtimes if x.detect(program)), None)
        return None

    @asynccontextmanager
    async def _reader(self, detected: Detected, pid: int) -> AsyncIterator[Threaded]:
        debugger = next((each for each in self.living if each.pid == pid), None)
        if debugger and detected.runtime.language.is_own_module is None:
            yield require(debugger, Threaded)
            return
        reader = await detected.runtime.read(detected.program, self.system)
        try:
            yield require(reader, Threaded)
        finally:
            await reader.close()

    async def _call_launch_hook(self, program: Program) -> ExecOverride | None:
        if not program.lineage:
            self.root = program
        self._programs.pop(program.pid, None)
        for runtime in self._runtimes:
            if (make_hook := runtime.launch_hook(program)) is None:
                continue
            if runtime.detect(program):
                self._add_program(runtime, program)
            try:
                if runtime.language not in self._hooks:
                    self._hooks[runtime.language] = make_hook(self)
                override = await self._hooks[runtime.language].before_exec(program)
                if override and override.replaces:
                    self._started_by_engine = self._programs.pop(program.pid)
                return override
            except InvivoError as error:
                self.error = self.error or error
                self.add_note(f"{printable(program.name)} ran without a debugger: {error}")
        return None

    async def _configure(self, debugger: RuntimeDebugger) -> None:
        """Give a new debugger the probes and the trace. What it refuses is only noted."""
        for number, probe in _probes_for(debugger, self.table.enabled).items():
            if reason := await _refusal(debugger, debugger.change_probes({number: probe}, ())):
                self.table.reject(number, reason)
        if not (self.trace_log and self.traced_by(debugger.language)):
            return
        if reason := await _refusal(debugger, debugger.trace()):
            self.trace_log.note(f"process {debugger.pid} is not traced: {reason}")

    def _has_probes(self, language: Language) -> bool:
        return any(routing.is_for(language, each) for each in self.table.enabled.values())

    async def _remove_ended(self) -> None:
        for debugger in [each for each in self.debuggers if each.ended]:
            self.table.remember(await debugger.probes())
            self.debuggers.remove(debugger)
            await debugger.close()

    async def _disable_probe(self, number: int) -> None:
        for debugger in self.living:
            with suppress(InvivoError):
                await debugger.disable_probe(number)

    async def _take_out_probes(self) -> None:
        async with self._lock:
            for debugger in self.living:
                with suppress(InvivoError):
                    await debugger.trace()
            for number in self.table.enabled:
                await self._disable_probe(number)
            self.table.disable_all()

    async def _ends_in_time(self, debugger: RuntimeDebugger, timeout_s: float | None) -> bool:
        # An adapter decides the hits, and need not tell the program's pid. Both are below us.
        root, seconds = os.getpid(), timeout_s
        if timeout_s is not None:
            self._time_limit.on_debugger_ready(0, cpu_seconds([root]))
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await debugger.wait_until_ended()
                return True
            assert timeout_s is not None
            if (extension := self.extend_run(root, timeout_s, (), 0)) is None:
                return False
            seconds = extension.seconds

    async def _logs(self, native: Sequence[ProbeLog]) -> tuple[ProbeLog, ...]:
        if self._listener:
            return ()
        return self.table.logs(await self.bound_probes([each.probe for each in native]), native)


def _taken_out(has_probes: bool, has_a_trace: bool, after_s: float) -> str:
    what = "the probes were" if has_probes else "the trace was"
    if has_probes and has_a_trace:
        what = "the probes and the trace were"
    return (
        f"{what} taken out after {after_s:.3g} s, to let the program run at its own speed. "
        "Nothing later is recorded: raise `timeout_s`, or choose code that runs less often"
    )


def _probes_for(debugger: RuntimeDebugger, probes: Mapping[int, Probe]) -> dict[int, Probe]:
    return {n: x for n, x in probes.items() if routing.is_for(debugger.language, x)}


async def _refusal(debugger: RuntimeDebugger, request: Coroutine[Any, Any, None]) -> str:
    """Why the debugger refused the request, if it did. It raises if the debugger has failed."""
    try:
        await request
    except InvivoError as error:
        if debugger.ended or error.code is Code.OUTCOME_UNKNOWN:
            raise
        return error.what
    return ""


def _start(work: Coroutine[Any, Any, None], tasks: set[asyncio.Task[None]]) -> None:
    task = asyncio.create_task(work)
    tasks.add(task)
    task.add_done_callback(tasks.discard)


async def _stacks_of(target: object) -> Stacks:
    assert isinstance(target, Threaded)
    return await target.stacks(Scope(with_values=True, may_load_agent=True), _DEPTH)
