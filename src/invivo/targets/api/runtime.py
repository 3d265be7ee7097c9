"""How a language runtime fits into the processes that a `Platform` starts and follows.

The host knows processes and machine code. A `Runtime` knows one runtime. It is shown each program
that is about to run, and may start a `Session` in it; so no wrapper can hide a runtime.
"""

import re
from collections.abc import Callable, Coroutine, Iterable, Sequence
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
    """Which probes and expressions are a runtime's own.

    In its processes, only a function that matches `native_names` is looked for in machine code.
    `check` refuses an expression that is not in its syntax or would change something.
    """

    runtime: str
    title: str
    suffixes: tuple[str, ...]
    check: Callable[[str], object] = parse
    native_names: re.Pattern[str] = NOTHING
    # The libraries that are the runtime itself. Without any, its native stacks say nothing.
    is_own_module: Callable[[str], bool] | None = None
    is_sole_tracer: bool = False
    can_trace: bool = False


class Priority(IntEnum):
    """How much of a failed run an incident explains, the most first."""

    TEST = 0
    FATAL = 1
    CONSEQUENCE = 2
    SURVIVED = 3


@dataclass(frozen=True)
class RuntimeFailure:
    failure: Failure
    weight: Priority
    time: float


class RunContext(Protocol):
    """A run or a controlled target, as its guests see it."""

    system: ProcessServices
    folder: str
    trace_log: TraceLog | None
    # Of a run. It has more lines than the tail of the report.
    output: Output | None

    @property
    def controls(self) -> bool:
        """Whether programs may stop."""

    def only_traces(self, language: Language) -> bool:
        """Whether a session needs no means of stopping, as yet."""

    def traced_by(self, language: Language) -> Sequence[Selector]: ...

    def has_room(self) -> bool:
        """For one more session."""

    def wants_session(self, language: Language, program: Program | None) -> bool:
        """`program` is None for a fork."""

    def expect(self, pid: int, joining: Coroutine[Any, Any, None]) -> None:
        """Run what starts a session. If it fails, the report says so."""

    async def join(self, session: "RuntimeDebugger") -> None:
        """Give a session its probes, before its program goes on."""

    def changed(self) -> None: ...

    def logged(self, hit: Hit) -> None: ...

    def witnessed(self, language: Language, incident: RuntimeFailure) -> None: ...

    def tested(self, results: RunnerResults) -> None:
        """For a runtime whose agent listens to the test frameworks in it."""

    def loads_from(self, paths: Iterable[str]) -> None:
        """A program looked for its code in these folders or archives."""

    def messages_of(self, language: Language) -> set[str]:
        """The first line of each message in its incidents."""

    def retell(self, language: Language, told: Failure) -> bool:
        """Put the program's own words on the first incident of that language, if there is one.

        If `told` has a stack, the incident must have happened in the same place.
        """

    def note(self, text: str) -> None: ...


@runtime_checkable
class RuntimeDebugger(Debugger, Protocol):
    """A session in one process of a runtime."""

    language: Language
    pid: int
    exit_status: int | None
    party: RunContext | None

    async def retire(self, number: int) -> None: ...

    async def release(self) -> None:
        """Its probes are in place: a program that waited for them goes on."""

    async def over(self) -> None:
        """Returns when it has ended."""


class LaunchHook(Protocol):
    """A guest's part in one run or launch."""

    async def at_exec(self, program: Program) -> ExecOverride | None: ...

    def conclude(self, lines: Sequence[Line], failed: bool) -> list[Line]:
        """Tell the party what is left to tell. Returns the output that its incidents do not say."""

    async def close(self) -> None: ...


class Runtime(Protocol):
    language: Language

    def recognises(self, program: Program) -> bool: ...

    def escort(self, program: Program) -> Callable[[RunContext], LaunchHook] | None:
        """What makes its escort, if it has a part in this program's start."""

    async def read(self, program: Program, system: ProcessServices) -> Target:
        """An unprepared process, to be read with as little disturbance as the runtime allows."""

    async def take_control(self, program: Program, party: RunContext) -> RuntimeDebugger | str:
        """A session that has yet to join, or why there can be none."""


@runtime_checkable
class Launcher(Protocol):
    """A guest that starts its programs by itself."""

    def starts(self, invocation: Invocation) -> bool:
        """Whether the command is its own even if no `runtime` says so."""

    async def launch(self, invocation: Invocation, output: Output) -> RuntimeDebugger: ...


@runtime_checkable
class RuntimeProvider(Protocol):
    """A backend with guests."""

    guests: Sequence[Runtime]


@runtime_checkable
class RuntimeViews(Protocol):
    async def layer(self, runtime: str | None) -> Target:
        """The target as that runtime sees it, by default the one that was detected."""
