"""The guests of one run or controlled target, and their sessions."""

import asyncio
import dataclasses
import logging
import os
import signal
from collections.abc import Coroutine, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from invivo.core.errors import Code, InvivoError
from invivo.core.text import printable
from invivo.targets.api.control import BoundProbe, Hit, Probe, ProbeLog
from invivo.targets.api.model import Failure, Stacks
from invivo.targets.api.output import Output
from invivo.targets.api.platform import (
    DebuggerListener,
    ExecOverride,
    ProcessServices,
    Program,
    Tap,
)
from invivo.targets.api.protocols import Scope, Threaded
from invivo.targets.api.report import Report, RunnerResults
from invivo.targets.api.run_result import RunResult
from invivo.targets.api.runtime import (
    Language,
    LaunchHook,
    Runtime,
    RuntimeDebugger,
    RuntimeFailure,
)
from invivo.targets.api.trace_log import TraceLog
from invivo.targets.api.tracing import Selector
from invivo.targets.control import routing
from invivo.targets.control.probe_table import ProbeTable
from invivo.targets.control.report import build_report
from invivo.targets.control.runtime_failures import RuntimeFailures
from invivo.targets.testing.collector import TestCollector
from invivo.targets.testing.joining import with_tests
from invivo.targets.testing.printed import with_printed

MAX_SESSIONS = 16
_MAX_NOTES = 4
_MAX_SEARCH_PATHS = 256
_DEPTH = 64
# For the last messages of a process that has ended.
_DRAINING_S = 1

log = logging.getLogger(__name__)


class RuntimeGroup:
    """Without a `stage` it is a run, and hits are kept for the report."""

    def __init__(
        self,
        guests: Sequence[Runtime],
        system: ProcessServices,
        folder: str,
        listener: DebuggerListener | None = None,
        tests: TestCollector | None = None,
    ) -> None:
        self.system = system
        self.folder = folder
        self.book = ProbeTable(each.language for each in guests)
        self.trace_log: TraceLog | None = None
        self.output: Output | None = None
        self.sessions: list[RuntimeDebugger] = []
        self.root: Program | None = None
        # Why a program that was to be debugged is not.
        self.trouble: InvivoError | None = None
        self._guests = guests
        self._listener = listener
        # Without a collector of its own, it has the results that runtimes give unasked.
        self._tests = tests or TestCollector()
        self._finds_runners = tests is not None
        self._search_paths: dict[str, None] = {}
        self._escorts: dict[Language, LaunchHook] = {}
        self._programs: dict[int, tuple[Runtime, Program]] = {}
        self._joining: set[asyncio.Task[None]] = set()
        self._chores: set[asyncio.Task[None]] = set()
        self._testimony = RuntimeFailures()
        self._turn = asyncio.Lock()

    # Probes

    @property
    def native_probes(self) -> Mapping[int, Probe]:
        return self.book.for_machine_code(self.book.probes)

    def has_runtime_in(self, pid: int) -> bool:
        return pid in self._programs

    def is_native(self, pid: int, probe: Probe) -> bool:
        known = self._programs.get(pid)
        return known is None or routing.reaches_below(known[0].language, probe)

    async def change_probes(self, add: Mapping[int, Probe], remove: Sequence[int]) -> None:
        """All or nothing."""
        async with self._turn:
            changed = []
            try:
                for session in self.living:
                    await session.change_probes(_share(session, add), remove)
                    changed.append(session)
            except InvivoError:
                before = {number: self.book.probes[number] for number in remove}
                for session in changed:
                    with suppress(InvivoError):
                        await session.change_probes(_share(session, before), list(add))
                raise
            self.book.change(add, remove)

    async def bound(self, native: Sequence[BoundProbe]) -> list[BoundProbe]:
        async with self._turn:
            held = [each for session in reversed(self.sessions) for each in await session.probes()]
            return self.book.listed(held, native, self.trouble.what if self.trouble else "")

    # Traces

    def traced_by(self, language: Language) -> list[Selector]:
        selectors = self.trace_log.selectors if self.trace_log and language.can_trace else ()
        return [each for each in selectors if routing.traces_in(language, each)]

    def traced_in(self, pid: int) -> list[Selector]:
        if not self.trace_log:
            return []
        known = self._programs.get(pid) or self._forked(pid)
        language = known[0].language if known else None
        return [each for each in self.trace_log.selectors if routing.traces_below(language, each)]

    def only_traces(self, language: Language) -> bool:
        return bool(self.trace_log) and not self._has_probes(language)

    async def trace(self) -> None:
        async with self._turn:
            for session in self.living:
                await session.trace()

    # For the host

    def adopt(self, guest: Runtime, program: Program) -> None:
        self._programs[program.pid] = guest, program
        self._testimony.saw(guest.language, program)
        for number, probe in self.book.probes.items():
            if error := routing.objection(guest.language, probe):
                self.book.refusals[number] = error.what
        if self.trace_log and not guest.language.can_trace:
            self.trace_log.note(f"{guest.language.title} programs cannot be traced; use probes")

    async def before_exec(self, program: Program) -> ExecOverride | None:
        await self._tests.prepare(program)
        for_tests = self._tests.at_exec(program)
        if for_tests.path != program.path:
            # It is a wrapper of ours. The guests see the program when that starts it.
            return ExecOverride(for_tests.command, for_tests.env, replaces=True)
        override = await self._escort(for_tests)
        if override is None and for_tests is not program:
            return ExecOverride(for_tests.command, for_tests.env)
        return override

    def take_tap(self, pid: int) -> Tap | None:
        return self._tests.taps.pop(pid, None)

    async def _escort(self, program: Program) -> ExecOverride | None:
        if not program.lineage:
            self.root = program
        self._programs.pop(program.pid, None)
        for guest in self._guests:
            if (make := guest.escort(program)) is None:
                continue
            if guest.recognises(program):
                self.adopt(guest, program)
            try:
                if guest.language not in self._escorts:
                    self._escorts[guest.language] = make(self)
                return await self._escorts[guest.language].at_exec(program)
            except InvivoError as error:
                self.trouble = self.trouble or error
                self.note(f"{printable(program.name)} ran without a debugger: {error}")
        return None

    async def capture_stacks(self, pid: int, hung: bool) -> bool:
        # A fork has not been announced, and is what its parent is.
        if (found := self._programs.get(pid) or self._forked(pid)) is None:
            return False
        guest, program = found
        if not hung and guest.language.is_own_module is None:
            return False
        session = next((each for each in self.living if each.pid == pid), None)
        try:
            if hung and session and guest.language.is_own_module is None:
                stacks = await _stacks_of(session)
            else:
                reader = await guest.read(program, self.system)
                try:
                    stacks = await _stacks_of(reader)
                finally:
                    await reader.close()
        except InvivoError as error:
            self.note(f"no {guest.language.title} stacks, because {error}")
            return False
        self._testimony.observed(guest.language, pid, stacks)
        return guest.language.is_own_module is None

    async def before_kill(self) -> None:
        for session in self.living:
            if session.language.is_sole_tracer and self.system.program(session.pid).path:
                with suppress(ProcessLookupError):
                    os.kill(session.pid, signal.SIGKILL)
                await session.close()

    async def after_kill(self) -> None:
        await asyncio.to_thread(self._tests.settle)

    async def build_report(self, result: RunResult) -> Report:
        if self.living:
            ends = [asyncio.ensure_future(each.over()) for each in self.living]
            for unfinished in (await asyncio.wait(ends, timeout=_DRAINING_S))[1]:
                unfinished.cancel()
        lines = list(result.output.lines)
        for escort in self._escorts.values():
            lines = escort.conclude(lines, failed=result.exit_status != 0)
        output = result.output._replace(lines=lines)
        result = dataclasses.replace(result, output=output, probes=await self._logs(result.probes))
        await self.close()
        if self.trace_log:
            self.trace_log.close()
        self._tests.crashed = frozenset(x.failure.pid for x in result.failures if x.failure.pid)
        tests = await asyncio.to_thread(self._tests.finish)
        report = dataclasses.replace(
            build_report(self._testimony.added_to(result)),
            trace=self.trace_log.summary() if self.trace_log else None,
            search_paths=tuple(filter(os.path.exists, self._search_paths))[:_MAX_SEARCH_PATHS],
        )
        report = with_printed(report, self._tests.printed_failures())
        return with_tests(report, tests, self._tests.is_a_tests_child)

    async def close(self) -> None:
        for task in (tasks := [*self._joining, *self._chores]):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await asyncio.gather(*(each.close() for each in self.sessions))
        while self._escorts:
            await self._escorts.popitem()[1].close()

    # For guests

    def has_room(self) -> bool:
        if is_full := len(self.living) + len(self._joining) >= MAX_SESSIONS:
            self.note(f"only {MAX_SESSIONS} processes at a time had a debugger")
        return not is_full

    def wants_session(self, language: Language, program: Program | None) -> bool:
        # A launched wrapper stands for its children, and a program of the user's for itself.
        is_the_point = program and self.controls and (not program.lineage or self._has_a_wrapper)
        return bool(is_the_point or self._has_probes(language) or self.traced_by(language))

    def expect(self, pid: int, joining: Coroutine[Any, Any, None]) -> None:
        async def guarded() -> None:
            try:
                await joining
            except InvivoError as error:
                self.trouble = self.trouble or error
                self.note(f"process {pid} ran without a debugger: {error}")
            except Exception as defect:
                log.exception("joining %s failed", pid)
                self.note(f"process {pid} ran without a debugger: {type(defect).__name__}")

        _start(guarded(), self._joining)

    async def join(self, session: RuntimeDebugger) -> None:
        try:
            async with self._turn:
                await self._forget_the_ended()
                session.party = self
                self.sessions.append(session)
                await self._give_probes(session)
                await self._give_trace(session)
            await session.release()
        except BaseException:
            # Or its program would wait for ever.
            await session.close()
            raise

    async def settled(self) -> None:
        if self._joining:
            await asyncio.wait(self._joining)

    def changed(self) -> None:
        if self._listener:
            self._listener.on_change()

    def logged(self, hit: Hit) -> None:
        if self._listener:
            self._listener.on_hit(hit)
        elif self.book.keep(hit):
            _start(self._retire(hit.probe), self._chores)

    def witnessed(self, language: Language, incident: RuntimeFailure) -> None:
        self._testimony.add(language, incident)

    def tested(self, results: RunnerResults) -> None:
        self._tests.reported.append(results)

    def loads_from(self, paths: Iterable[str]) -> None:
        self._search_paths |= dict.fromkeys(map(printable, filter(os.path.isabs, paths)))

    def messages_of(self, language: Language) -> set[str]:
        failures = [x.failure for own, x in self._testimony.incidents if own is language]
        messages = (y for x in failures for y in (x.message, *(each.message for each in x.related)))
        return {each.partition("\n")[0] for each in messages}

    def retell(self, language: Language, told: Failure) -> bool:
        return self._testimony.retell(language, told)

    def note(self, text: str) -> None:
        if len(self._testimony.notes) < _MAX_NOTES:
            self._testimony.notes[text] = None

    @property
    def controls(self) -> bool:
        return self._listener is not None

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(self._testimony.notes)

    @property
    def living(self) -> list[RuntimeDebugger]:
        return [each for each in self.sessions if not each.ended]

    @property
    def principal(self) -> RuntimeDebugger | None:
        """The session that the command stands for."""
        if self._has_a_wrapper:
            return next(reversed(self.living), None)
        return next((x for x in self.living if self.root and x.pid == self.root.pid), None)

    @property
    def lost(self) -> RuntimeDebugger | None:
        """The session of the first process, if it has failed and that process runs on."""
        root = self.root
        own = next((x for x in reversed(self.sessions) if root and x.pid == root.pid), None)
        if not (root and own and own.ended and own.ended.is_a_loss):
            return None
        return own if self.system.program(root.pid).path == root.path else None

    @property
    def has_runtimes(self) -> bool:
        return bool(self._guests) or self._finds_runners

    @property
    def has_incidents(self) -> bool:
        return bool(self._testimony.incidents)

    # Inside

    @property
    def _has_a_wrapper(self) -> bool:
        root = self.root
        return not (root and (root.has_debug_info or any(x.pid == root.pid for x in self.living)))

    def _forked(self, pid: int) -> tuple[Runtime, Program] | None:
        with suppress(InvivoError):
            program = self.system.program(pid)
            return next(((x, program) for x in self._guests if x.recognises(program)), None)
        return None

    async def _give_probes(self, session: RuntimeDebugger) -> None:
        for number, probe in _share(session, self.book.live).items():
            try:
                await session.change_probes({number: probe}, ())
            except InvivoError as error:
                if session.ended or error.code is Code.OUTCOME_UNKNOWN:
                    raise
                self.book.refusals[number] = error.what

    async def _give_trace(self, session: RuntimeDebugger) -> None:
        if self.trace_log and self.traced_by(session.language):
            try:
                await session.trace()
            except InvivoError as error:
                if session.ended or error.code is Code.OUTCOME_UNKNOWN:
                    raise
                self.trace_log.note(f"process {session.pid} is not traced: {error.what}")

    def _has_probes(self, language: Language) -> bool:
        return any(routing.is_for(language, each) for each in self.book.live.values())

    async def _forget_the_ended(self) -> None:
        for session in [each for each in self.sessions if each.ended]:
            self.book.remember(await session.probes())
            self.sessions.remove(session)
            await session.close()

    async def _retire(self, number: int) -> None:
        for session in self.living:
            with suppress(InvivoError):
                await session.retire(number)

    async def _logs(self, native: Sequence[ProbeLog]) -> tuple[ProbeLog, ...]:
        if self._listener:
            return ()
        listed = await self.bound([each.probe for each in native])
        return self.book.logs(listed, native)


def _share(session: RuntimeDebugger, probes: Mapping[int, Probe]) -> dict[int, Probe]:
    return {n: x for n, x in probes.items() if routing.is_for(session.language, x)}


def _start(work: Coroutine[Any, Any, None], tasks: set[asyncio.Task[None]]) -> None:
    task = asyncio.create_task(work)
    tasks.add(task)
    task.add_done_callback(tasks.discard)


async def _stacks_of(target: object) -> Stacks:
    assert isinstance(target, Threaded)
    return await target.stacks(Scope(with_values=True), _DEPTH)
