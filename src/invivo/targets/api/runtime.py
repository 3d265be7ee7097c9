"""How a language runtime fits into the processes that a `Platform` starts and follows.

The platform knows processes and machine code. A `Runtime` is shown each program that is about to
run, and may start a debugger in it, so no wrapper can hide a runtime.

Everything here is called on the event loop. Where a docstring names no lock, none is held.
"""

import re
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Protocol, runtime_checkable

from invivo.core.expressions import parse
from invivo.targets.api.control import Hit
from invivo.targets.api.model import Failure
from invivo.targets.api.output import Output
from invivo.targets.api.platform import Debugger, ExecOverride, ProcessServices, Program
from invivo.targets.api.protocols import Target
from invivo.targets.api.report import Invocation, Line, RunnerResults
from invivo.targets.api.trace_log import TraceLog
from invivo.targets.api.tracing import Selector

NOTHING = re.compile(r"(?!)")


@dataclass(frozen=True)
class Language:
    """Says which programs, probes and expressions belong to a runtime.

    `check` raises for an expression that is not in its syntax or would change something.
    """

    runtime: str
    title: str
    suffixes: tuple[str, ...]
    check: Callable[[str], object] = parse
    # In its processes, only a function that matches this is looked for in machine code.
    native_names: re.Pattern[str] = NOTHING
    # The file names of its interpreters, in lower case and without `.exe`.
    program_names: re.Pattern[str] = NOTHING
    # The libraries that are the runtime itself. Without any, its native stacks say nothing.
    is_own_module: Callable[[str], bool] | None = None
    # Its debugger traces the process itself, which leaves no room for the platform's.
    is_sole_tracer: bool = False
    can_probe: bool = False
    can_trace: bool = False

    def is_interpreter(self, file_name: str) -> bool:
        return bool(self.program_names.fullmatch(file_name.lower().removesuffix(".exe")))


class Priority(IntEnum):
    """How much of a failed run a failure explains, the most first."""

    TEST = 0
    FATAL = 1
    CONSEQUENCE = 2
    SURVIVED = 3


@dataclass(frozen=True)
class RuntimeFailure:
    """A failure that a runtime saw, such as an uncaught exception."""

    failure: Failure
    priority: Priority
    time: float


class RunContext(Protocol):
    """A run or a controlled target, as its launch hooks and runtime debuggers see it.

    A debugger may hold its own lock while it calls, except for `add_debugger`.
    """

    system: ProcessServices
    folder: str
    trace_log: TraceLog | None
    # The output of a run, which has more lines than the tail in its report.
    output: Output | None

    @property
    def may_stop(self) -> bool:
        """Whether programs are under control. In a plain run, every hit is logged."""

    def traced_by(self, language: Language) -> Sequence[Selector]: ...

    def has_room(self) -> bool:
        """Whether one more process may have a debugger."""

    def wants_debugger(self, language: Language, program: Program | None) -> bool:
        """Whether probes, a trace or control need one in the program, which is None for a fork."""

    async def announce(self, program: Program) -> ExecOverride | None:
        """A process that the platform did not see waits before its own code, as at an exec.

        Its runtime's hook gets a `before_exec`. The caller applies what it can of the result.
        """

    def connect_later(self, pid: int, connecting: Coroutine[Any, Any, None]) -> None:
        """Run `connecting`, which ends in `add_debugger`. If it fails, the report says so."""

    async def add_debugger(self, debugger: "RuntimeDebugger") -> None:
        """Give a debugger its probes and its trace, and then let its program run."""

    def on_change(self) -> None:
        """A debugger has stopped or ended."""

    def on_hit(self, hit: Hit) -> None:
        """A probe that does not stop was hit."""

    def add_failure(self, language: Language, failure: RuntimeFailure) -> None: ...

    def add_test_results(self, results: RunnerResults) -> None:
        """For a runtime whose agent listens to the test frameworks in it."""

    def add_search_paths(self, paths: Iterable[str]) -> None:
        """A program looked for its code in these folders or archives."""

    def add_note(self, text: str) -> None: ...

    def failure_messages(self, language: Language) -> set[str]:
        """The first line of each message in this runtime's failures."""

    def reword_failure(self, language: Language, printed: Failure) -> bool:
        """Describe this runtime's first failure as the program printed it, keeping its stacks.

        If `printed` has a stack, the failure must be in the same place. Returns False without one.
        """


@runtime_checkable
class RuntimeDebugger(Debugger, Protocol):
    """The debugger of one runtime in one process. A `RuntimeGroup` calls it.

    The group holds its lock for `join`, `change_probes`, `probes` and `trace`.
    """

    language: Language
    pid: int
    exit_status: int | None

    def join(self, run: RunContext) -> None:
        """Report to this run from now on. Until then it only reads, as for a `jdwp://` address."""

    async def configuration_done(self) -> None:
        """Its probes are in place, so a program that waited for them may run."""

    async def disable_probe(self, number: int) -> None:
        """Remove a probe from the program, but keep listing its places and count."""

    async def wait_until_ended(self) -> None: ...


class LaunchHook(Protocol):
    """A runtime's part in one run or launch. The `RuntimeGroup` of that run calls it."""

    async def before_exec(self, program: Program) -> ExecOverride | None:
        """The process is stopped before its first instruction, and the platform waits for this.

        An `InvivoError` becomes a note in the report, and the program runs without a debugger.
        """

    async def inherited_env(self, root: Program, is_chosen: bool) -> Mapping[str, str]:
        """Variables with which this runtime's processes below `root` get to `RunContext.announce`.

        Only a platform that sees no exec but the root's asks. `is_chosen` says that the user named
        this runtime.
        """

    def finish(self, lines: Sequence[Line], failed: bool) -> list[Line]:
        """Add the last failures to the run. Returns the output that they do not repeat."""

    async def close(self) -> None: ...


class Runtime(Protocol):
    """A language runtime. One object serves all runs and targets, whose calls may overlap.

    `read` and `attach` are called under the lock of the target, if the process is one.
    """

    language: Language

    def detect(self, program: Program) -> bool:
        """Whether this runtime runs in the program. It is asked often, so it must be quick."""

    def launch_hook(self, program: Program) -> Callable[[RunContext], LaunchHook] | None:
        """What makes its hook, if it has a part in this program's start. A run makes only one."""

    async def read(self, program: Program, system: ProcessServices) -> Target:
        """Open a process for reading, with as little disturbance as the runtime allows."""

    async def attach(self, program: Program, run: RunContext) -> RuntimeDebugger | str:
        """A debugger that has yet to join the run, or the reason why there can be none."""


@runtime_checkable
class HasLaunchHook(Protocol):
    """A runtime whose hook joins every run of a platform that sees no exec but the root's."""

    def new_launch_hook(self, run: RunContext) -> LaunchHook: ...


@runtime_checkable
class Launcher(Protocol):
    """A runtime that starts its programs without the platform. `TargetLauncher` calls it."""

    def starts(self, invocation: Invocation) -> bool:
        """Whether the command is its own even if no `runtime` says so."""

    async def launch(self, invocation: Invocation, output: Output) -> RuntimeDebugger: ...


@runtime_checkable
class RuntimeProvider(Protocol):
    """A backend that brings runtimes. `Targets` reads them once."""

    provided_runtimes: Sequence[Runtime]


@runtime_checkable
class RuntimeViews(Protocol):
    """A target with more than one runtime in it. `Targets` calls it under the target's lock."""

    async def view(self, runtime: str | None) -> Target:
        """The target as that runtime sees it, by default the one that was detected."""
