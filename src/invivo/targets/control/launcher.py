"""Runs, launches and takes control, through the host and with the guests that `runtime` allows."""

import asyncio
import time
from collections.abc import Sequence
from pathlib import Path

from invivo.core.errors import Code, InvivoError
from invivo.core.tasks import uninterrupted
from invivo.targets.api.control import Probe
from invivo.targets.api.model import Failure, FailureKind
from invivo.targets.api.output import Output
from invivo.targets.api.platform import Platform, Program
from invivo.targets.api.protocols import Ended, Launch, Scope, Target, TargetListener, Threaded
from invivo.targets.api.report import Dump, Invocation, Report
from invivo.targets.api.run_result import OutputTail, RankedFailure, RunResult, Severity
from invivo.targets.api.runtime import Language, Launcher, Runtime, RuntimeDebugger
from invivo.targets.api.trace_log import TraceLog
from invivo.targets.api.tracing import Selector
from invivo.targets.common.serving import cannot_trace
from invivo.targets.control.controlled_target import ControlledTarget
from invivo.targets.control.process import Process
from invivo.targets.control.runtime_group import RuntimeGroup
from invivo.targets.testing.collector import FRAMEWORKS, TestCollector
from invivo.targets.testing.framework import HasTestFrameworks, TestFramework

_DEPTH = 64


class TargetLauncher:
    def __init__(
        self, host: Platform, guests: Sequence[Runtime], runtime: str | None, cache: Path
    ) -> None:
        self._host = host
        self._cache = cache
        self._runtime = runtime
        self._testers = [each for each in guests if isinstance(each, HasTestFrameworks)]
        self._guests = [each for each in guests if runtime in (None, each.language.runtime)]

    async def run(
        self,
        invocation: Invocation,
        output: Output,
        dump: Dump | None,
        probes: Sequence[Probe],
        trace_log: TraceLog | None,
    ) -> Report:
        guests, launcher = self._cast(invocation)
        tests = TestCollector(self._test_frameworks(), self._cache, invocation.is_a_repeat)
        company = RuntimeGroup(guests, self._host.process_services(), invocation.cwd, tests=tests)
        company.book.change(company.book.numbered(probes, only=_only(guests)))
        company.trace_log = trace_log
        company.output = output
        if trace_log:
            _require_tracing(_only(guests))
        try:
            if launcher is None:
                return await self._host.run(invocation, output, dump, company)
            session = await _launched(launcher, invocation, output, company)
            return await _unhosted(session, company, invocation, output, invocation.timeout_s)
        finally:
            tests.close()
            await uninterrupted(company.close())

    async def run_untraced(self, invocation: Invocation, output: Output) -> Report:
        return await self._host.run_untraced(invocation, output)

    async def sources(self, binary: Path) -> list[Path]:
        return await self._host.sources(binary)

    async def launch(self, launch: Launch, listener: TargetListener) -> ControlledTarget:
        invocation = launch.invocation
        guests, launcher = self._cast(invocation)
        ensemble = ControlledTarget(guests, self._host.process_services(), invocation.cwd, listener)
        company = ensemble.company
        company.book.change(company.book.numbered(launch.probes, only=_only(guests)))
        if launch.trace:
            _require_tracing(_only(guests))
            ensemble.prepare_trace(launch.trace)
        try:
            if launcher is None:
                ensemble.hosted_by(await self._host.launch(launch, ensemble, company))
                await self._require_debugger(ensemble)
            else:
                session = await _launched(launcher, invocation, launch.output, company)
                life = _life(session, ensemble, invocation, launch.output, launch.auto_stop_s)
                ensemble.led_by(session, life)
        except BaseException:
            await uninterrupted(company.close())
            raise
        return ensemble

    async def control(
        self, target: Target, folder: str, listener: TargetListener, trace: Sequence[Selector] = ()
    ) -> ControlledTarget:
        """The ensemble takes the target over, unless this raises. `trace` is what it is for."""
        if isinstance(target, RuntimeDebugger):
            _require_tracing(target.language if trace else None)
            ensemble = ControlledTarget((), self._host.process_services(), folder, listener)
            ensemble.company.book.languages.append(target.language)
            await _lead(ensemble, target, Invocation((target.info().address,), folder, {}))
            return ensemble
        if not isinstance(target, Process):
            what = f"{target.info().address} is a {target.info().kind}, which does not run"
            next_step = "`run` the program with `trace`" if trace else "Attach without `control`"
            raise InvivoError(Code.UNSUPPORTED, what, next_step)
        native, found = target.native, target.detect(self._runtime)
        guests = [found[0]] if found else []
        ensemble = ControlledTarget(
            guests, self._host.process_services(), found[1].cwd if found else folder, listener
        )
        company = ensemble.company
        if trace:
            _require_tracing(_only(guests))
            ensemble.prepare_trace(trace)
        try:
            if found and await self._take_runtime(ensemble, *found):
                await native.close()
            else:
                ensemble.hosted_by(await self._host.control(native, ensemble, company))
        except BaseException:
            await uninterrupted(company.close())
            raise
        return ensemble

    async def _require_debugger(self, ensemble: ControlledTarget) -> None:
        """Native control will do, unless the runtime itself was asked for."""
        company = ensemble.company
        try:
            await company.settled()
            if company.trouble and (self._runtime or company.book.probes != company.native_probes):
                raise company.trouble
        except BaseException:
            await uninterrupted(ensemble.kill())
            raise
        ensemble.note = "".join(company.notes[:1])

    async def _take_runtime(
        self, ensemble: ControlledTarget, guest: Runtime, program: Program
    ) -> bool:
        """Returns whether that leaves no room for the host."""
        company = ensemble.company
        session = await guest.take_control(program, company)
        if isinstance(session, str):
            if self._runtime or company.traced_by(guest.language):
                raise InvivoError(Code.UNSUPPORTED, *session.split(". ", 1))
            ensemble.note = f"control is native only: {session}"
            return False
        company.root = program
        company.adopt(guest, program)
        if guest.language.is_sole_tracer:
            started = program.command, program.cwd, dict(program.env)
            await _lead(ensemble, session, Invocation(*started, with_runtimes=True))
        else:
            await company.join(session)
        return guest.language.is_sole_tracer

    def _test_frameworks(self) -> list[type[TestFramework]]:
        """They need no debugger, so `runtime` leaves none out."""
        return [*(each for guest in self._testers for each in guest.test_frameworks()), *FRAMEWORKS]

    def _cast(self, invocation: Invocation) -> tuple[list[Runtime], Launcher | None]:
        if not invocation.with_runtimes:
            return [], None
        for guest in self._guests:
            if isinstance(guest, Launcher) and (self._runtime or guest.starts(invocation)):
                return [guest], guest
        return [each for each in self._guests if not isinstance(each, Launcher)], None


def _only(guests: Sequence[Runtime]) -> Language | None:
    return guests[0].language if len(guests) == 1 else None


def _require_tracing(language: Language | None) -> None:
    if language and not language.can_trace:
        raise cannot_trace(language.title)


async def _launched(
    launcher: Launcher, invocation: Invocation, output: Output, company: RuntimeGroup
) -> RuntimeDebugger:
    session = await launcher.launch(invocation, output)
    output.started(session.info().address)
    await company.join(session)
    return session


async def _lead(
    ensemble: ControlledTarget, session: RuntimeDebugger, invocation: Invocation
) -> None:
    await ensemble.company.join(session)
    ensemble.led_by(session, _life(session, ensemble, invocation, Output(), None))


async def _life(
    session: RuntimeDebugger,
    ensemble: ControlledTarget,
    invocation: Invocation,
    output: Output,
    auto_stop_s: float | None,
) -> Ended:
    try:
        async with asyncio.timeout(auto_stop_s):
            report = await _unhosted(session, ensemble.company, invocation, output, None)
    except TimeoutError:
        await session.kill()
        return Ended(f"was ended by auto_stop_s after {auto_stop_s:g} s")
    except InvivoError:
        return session.ended or Ended("has ended")
    return Ended("ended", await ensemble.finish_report(report, invocation))


async def _unhosted(
    session: RuntimeDebugger,
    company: RuntimeGroup,
    invocation: Invocation,
    output: Output,
    timeout_s: float | None,
) -> Report:
    """The report of a program of which only its session tells."""
    started, failures = time.time(), []
    try:
        async with asyncio.timeout(timeout_s):
            await session.over()
    except TimeoutError:
        assert isinstance(session, Threaded)
        stacks = await session.stacks(Scope(with_values=True), _DEPTH)
        failures.append(Failure(FailureKind.HANG, "no end", "no end", threads=stacks.threads))
        await session.kill()
    output.close()
    if not failures and session.exit_status is None and not company.has_incidents:
        what = f"the program {session.ended.how if session.ended else 'has ended'}"
        raise InvivoError(Code.ENGINE_FAILED, what, "Its outcome is not known")
    result = RunResult(
        invocation,
        session.language.runtime,
        session.pid,
        started,
        time.time() - started,
        OutputTail.of(output.lines, output.total),
        timed_out=bool(failures),
        exit_status=None if failures else session.exit_status,
        failures=[RankedFailure(each, Severity.FATAL) for each in failures],
    )
    return await company.build_report(result)
