"""Go's part in a run."""

import asyncio
import dataclasses
import os
import re
import signal
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from invivo.core.errors import Code, InvivoError
from invivo.core.ports import is_portable
from invivo.core.text import count
from invivo.formats import go_races, go_signals, tracebacks
from invivo.formats.go_builds import GoBuild, build_of
from invivo.formats.go_races import Race
from invivo.formats.tracebacks import Printed
from invivo.targets.api.model import Failure
from invivo.targets.api.platform import ExecOverride, Program
from invivo.targets.api.report import Line
from invivo.targets.api.runtime import Priority, RunContext, RuntimeFailure
from invivo.targets.common.folders import private_folder
from invivo.targets.common.processes import tracer_of
from invivo.targets.runtimes.base import printed
from invivo.targets.runtimes.go import cgo, delve
from invivo.targets.runtimes.go.failed_tests import FAIL, FailedTests
from invivo.targets.runtimes.go.language import GO
from invivo.targets.runtimes.go.printed import MAX_RACES, panic_failure, race_failure

# Only the user's packages are built again: the standard library would take half a minute.
_UNOPTIMISED = "-N -l -dwarf=true"
_FLAGS = {
    "gcflags": [f"-gcflags=./...={_UNOPTIMISED}", f"-gcflags={_UNOPTIMISED}"],
    "ldflags": ["-ldflags=-s=0 -w=0"],
}
# Where Delve stops a program that is about to die.
_FATAL = "runtime.fatalpanic", "runtime.throw", "runtime.fatal", "runtime.fatalsignal"


class GoLaunchHook:
    """Has `go test` and `go run` keep debug information, and hands each Go program to Delve.

    In a plain run, Delve attaches only once the program is about to die, or a test fails.
    """

    def __init__(self, run: RunContext, timeout_s: float) -> None:
        self._run = run
        self._timeout_s = timeout_s
        self._is_unoptimised = False
        self._detects_races = False
        self._without_delve = "Delve did not see it"
        self._exits = ExitStack()
        self._failed_tests: list[Failure] = []

    async def before_exec(self, program: Program) -> ExecOverride | None:
        wanted = self._run.wants_debugger(GO, program)
        build = GoBuild() if program.name == "go" else build_of(program.path)
        self._detects_races |= build.detects_races
        try:
            delve.find()
        except InvivoError as error:
            self._without_delve = str(error)
            if wanted:
                raise
            return None
        if program.name == "go" and is_portable():
            if wanted:
                what = "on this system, Delve cannot follow `go run` or `go test`"
                next_step = "Build it with -gcflags='-N -l', and start the binary"
                raise InvivoError(Code.UNSUPPORTED, what, next_step)
            return None
        if program.name == "go":
            command = _with_debug_information(program, wanted)
            self._is_unoptimised |= any(_UNOPTIMISED in each for each in command)
            return ExecOverride(command, program.env)
        if not program.has_debug_info:
            self._without_delve = f"{program.name} was built without debug information"
            return None
        if not self._run.has_room():
            return None
        package = build.tested_package
        tests = FailedTests(package, self._failed_tests) if package else None
        if is_portable():
            # No process can be handed over after its exec, so Delve takes its place and starts it.
            folder = self._exits.enter_context(private_folder("go"))
            self._run.connect_later(program.pid, self._launch(program, folder, tests))
            return ExecOverride(delve.launcher_command(folder), program.env, replaces=True)
        is_needed_now = wanted or self._run.may_stop
        ends: dict[str, Sequence[int]] = dict.fromkeys((*_FATAL, FAIL) if tests else _FATAL, ())
        ends[cgo.FOREIGN_SIGNAL] = cgo.FAULTS
        failing = None if is_needed_now else self._run.system.stop_before(program.pid, ends)
        self._run.connect_later(program.pid, self._attach(program, failing, tests))
        return ExecOverride(program.command, program.env, hand_over=True, runs_on=bool(failing))

    async def inherited_env(self, root: Program, is_chosen: bool) -> Mapping[str, str]:
        """No variable gives a Go program a debugger. Its panic is still read from the output."""
        self._without_delve = "here, Delve sees only a Go binary that is the command itself"
        return {}

    def finish(self, lines: Sequence[Line], failed: bool) -> list[Line]:
        # A race can be reported long before the end. `go test` has both on its standard output.
        whole = self._run.output.lines if self._run.output else lines
        whole = sorted(whole, key=lambda each: each.stream)
        texts = [each.text for each in whole]
        panics = tracebacks.go(texts) if failed or self._run.failure_messages(GO) else []
        signals = go_signals.fatal_signals(texts) if failed else []
        races = go_races.races(texts) if self._detects_races else []
        self._add_panics(panics)
        self._add_signals(signals)
        self._add_races(races, failed)
        for failure in self._failed_tests if failed else ():
            # If the test went on to panic or to race, that is the better explanation.
            self._run.add_failure(GO, RuntimeFailure(failure, Priority.CONSEQUENCE, time.time()))
        if failed and self._is_unoptimised and not (panics or signals or races):
            self._run.add_note("it was built with -gcflags='-N -l'; give your own to prevent that")
        spans = [*(each.lines for each in (*panics, *signals)), *(each.lines for each in races)]
        explained = {id(whole[at]) for span in spans for at in span}
        return [each for each in lines if id(each) not in explained]

    async def close(self) -> None:
        self._exits.close()

    def _add_panics(self, panics: Sequence[Printed]) -> None:
        for failure in map(panic_failure, panics):
            # Only several panics have to be told apart by their stacks.
            wording = failure if len(panics) > 1 else dataclasses.replace(failure, threads=())
            if not self._run.reword_failure(GO, wording):
                self._run.add_note(f"{printed.NO_VALUES}: {self._without_delve}")
                self._run.add_failure(GO, RuntimeFailure(failure, Priority.FATAL, time.time()))

    def _add_signals(self, signals: Sequence[Printed]) -> None:
        if signals and not self._run.failure_messages(GO):
            self._run.add_note(f"{printed.NO_VALUES}: {self._without_delve}")
            for failure in map(panic_failure, signals):
                self._run.add_failure(GO, RuntimeFailure(failure, Priority.FATAL, time.time()))

    def _add_races(self, races: Sequence[Race], failed: bool) -> None:
        priority = Priority.CONSEQUENCE if failed else Priority.SURVIVED
        for race in races[:MAX_RACES]:
            self._run.add_failure(GO, RuntimeFailure(race_failure(race), priority, time.time()))
        if len(races) > MAX_RACES:
            self._run.add_note(f"{count(len(races) - MAX_RACES, 'more race')} went unrecorded")

    async def _launch(self, program: Program, folder: Path, tests: FailedTests | None) -> None:
        try:
            session = await delve.launch(program, folder, self._timeout_s)
        except InvivoError:
            with suppress(ProcessLookupError):
                os.kill(program.pid, signal.SIGKILL)
            raise
        session.failed_tests = tests
        await self._run.add_debugger(session)

    async def _attach(
        self,
        program: Program,
        failing: Callable[[], Awaitable[bool]] | None,
        tests: FailedTests | None,
    ) -> None:
        if failing and not await failing():
            return
        try:
            while tracer_of(program.pid):  # noqa: ASYNC110 - the kernel has no event for this
                await asyncio.sleep(0.001)
            session = await delve.attach(program, self._timeout_s, outlives=False)
        finally:
            with suppress(ProcessLookupError):
                os.kill(program.pid, signal.SIGCONT)
        session.failed_tests = tests
        await self._run.add_debugger(session)


def _with_debug_information(program: Program, has_probes: bool) -> list[str]:
    """Add the flags that keep debug information, except where the user gave their own."""
    tool, verb, *rest = program.command
    if verb == "test" and any(re.match(r"--?(c|o|bench|fuzz)(=|$)", each) for each in rest):
        # It would measure another program, or leave one behind.
        return list(program.command)
    given = " ".join([*rest, program.env.get("GOFLAGS", "")])
    flags = [each for name, group in _FLAGS.items() if f"-{name}" not in given for each in group]
    # A cached result would run nothing.
    if has_probes and verb == "test" and "-count" not in given:
        flags.append("-count=1")
    # `-C` has to come first.
    first = {"-C": 2, "-C=": 1}.get(rest[0][:3], 0) if rest else 0
    return [tool, verb, *rest[:first], *flags, *rest[first:]]
