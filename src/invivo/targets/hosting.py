"""How a language runtime fits into the processes that a `Platform` starts and follows.

The host knows processes and machine code. A `Runtime` knows one runtime. It is shown each program
that is about to run, and may start a `Session` in it; so no wrapper can hide a runtime.
"""

import re
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from pathlib import Path
from typing import Any, NamedTuple, Protocol, cast, runtime_checkable

from invivo.core.expressions import parse
from invivo.core.text import printable
from invivo.targets.control import Action, BoundProbe, Hit, Probe, Stop
from invivo.targets.ledger import TraceLog
from invivo.targets.model import Failure, TargetInfo, Usage, Wait
from invivo.targets.output import Output
from invivo.targets.protocols import Ended, Launch, Services, Target
from invivo.targets.report import Dump, Invocation, Line, Report, RunnerResults
from invivo.targets.tracing import Selector

NOTHING = re.compile(r"(?!)")


@dataclass(frozen=True)
class Program:
    """A process and what it executes. `lineage` has its ancestors in the same run."""

    pid: int
    path: str
    command: tuple[str, ...]
    cwd: str
    env: Mapping[str, str]
    started: float
    sections: frozenset[str] = frozenset()
    lineage: tuple[int, ...] = ()
    # Whether Rust's test harness is linked into it.
    has_libtest: bool = False

    @property
    def name(self) -> str:
        return Path(self.path.removesuffix(" (deleted)")).name

    def info(self, runtime: str) -> TargetInfo:
        command = tuple(map(printable, self.command))
        return TargetInfo(str(self.pid), "process", runtime, "running", command)

    @property
    def has_debug_info(self) -> bool:
        return not self.sections.isdisjoint((".debug_info", ".zdebug_info"))


@dataclass(frozen=True)
class ExecOverride:
    """How a program is to start instead. `hand_over` leaves it stopped, for another tracer.

    With `replaces`, the process executes the file `command[0]` in place of its own (Linux only).
    """

    command: Sequence[str]
    env: Mapping[str, str]
    hand_over: bool = False
    replaces: bool = False


class Listening(Enum):
    """Whose writes to the standard streams a tap copies."""

    NOBODY = auto()
    MAIN_THREAD = auto()
    ALL_THREADS = auto()


class TestThread(NamedTuple):
    """A thread that a runner will start for one test."""

    name: str
    is_meant_to_panic: bool


@dataclass(frozen=True)
class Tap:
    """Asks the host to record what a test runner writes and how it ends, as `formats.tap_log`.

    A host that cannot makes no file at `path`. `survey` gives the threads in the order of their
    start. It may start the program to ask it, so a worker thread calls it.
    """

    path: Path
    listening: Listening
    survey: Callable[[], Sequence[TestThread]] = tuple
    stops_at_panics_of_children: bool = True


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


@dataclass(frozen=True)
class Activity:
    """What the system sees of a process's threads. `waits` has those that slept throughout."""

    usage: Usage
    cpu_percent: dict[int, float]
    waits: dict[int, Wait] = field(default_factory=dict)
    on_a_lock: frozenset[int] = frozenset()
    # The same in two samples if the thread has not run in between.
    marks: Mapping[int, object] = field(default_factory=dict)


@runtime_checkable
class Debugger(Target, Protocol):
    """One member of a controlled target. `close` leaves the program running, and clean."""

    @property
    def stop(self) -> Stop | None:
        """Where it stands. Each new stop has a new `revision`."""

    @property
    def ended(self) -> Ended | None: ...

    async def change_probes(self, add: Mapping[int, Probe], remove: Sequence[int]) -> None:
        """All or nothing."""

    async def probes(self) -> list[BoundProbe]: ...

    async def trace(self) -> None:
        """Follow the selectors of the party's ledger, and bring its figures up to date."""

    async def begin(self, action: Action) -> None: ...

    async def kill(self) -> None: ...


class DebuggerListener(Protocol):
    """Hears the members of a controlled target."""

    def changed(self) -> None:
        """One has stopped or ended."""

    def logged(self, hit: Hit) -> None: ...

    def said(self, line: Line) -> None:
        """A program that invivo did not start has sent this to its debugger."""

    async def conclude(self, report: Report, invocation: Invocation) -> Report: ...


class ProcessServices(Protocol):
    """What a host does for guests."""

    def program(self, pid: int) -> Program: ...

    async def activity(self, pid: int) -> Activity: ...

    def thread_id(self, pid: int, pthread: int) -> int | None: ...

    def handles_signal(self, pid: int, number: int) -> bool: ...

    async def run_script(self, pid: int, script: str, functions: Mapping[str, str]) -> None:
        """In a new thread of an interpreter, through the functions of its C interface."""


class RunContext(Protocol):
    """A run or a controlled target, as its guests see it."""

    system: ProcessServices
    folder: str
    ledger: TraceLog | None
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


class RuntimeBackend:
    """The base of a backend that is one guest, and has no addresses of its own."""

    language: Language

    def __init__(self, services: Services) -> None:
        self.services = services
        self.timeout_s = services.config.limits.engine_timeout_s
        self.runtimes: tuple[str, ...] = (self.language.runtime,)
        self.guests: Sequence[Runtime] = (cast(Runtime, self),)

    def locate(self, text: str) -> str | None:
        return None

    async def open(self, address: str) -> Target:
        raise LookupError(address)

    async def close(self) -> None:
        """Its sessions end with their targets."""


class RuntimeHooks(Protocol):
    """The guests of a run, as the host sees them."""

    ledger: TraceLog | None

    @property
    def has_guests(self) -> bool: ...

    @property
    def native_probes(self) -> Mapping[int, Probe]: ...

    def is_hosting(self, pid: int) -> bool: ...

    def is_native(self, pid: int, probe: Probe) -> bool:
        """Whether the probe is to be bound in the machine code of this process."""

    def traced_in(self, pid: int) -> Sequence[Selector]:
        """What is to be traced in the machine code of this process."""

    async def at_exec(self, program: Program) -> ExecOverride | None: ...

    def take_tap(self, pid: int) -> Tap | None:
        """The one that was asked for in the process's last `at_exec`."""

    async def observe(self, pid: int, hung: bool) -> bool:
        """Keep its runtime's stacks for the report. Returns whether native ones add nothing."""

    async def end(self) -> None:
        """The family is about to be ended. What another tracer holds could not be reaped."""

    async def settle(self) -> None:
        """The family has ended, and its streams are about to be closed."""

    async def complete(self, report: Report) -> Report: ...


@runtime_checkable
class Platform(Protocol):
    """The backend of this machine's processes. What `run` starts has ended when it returns."""

    def is_here(self) -> bool:
        """Each system has one host, if only to say that it can do nothing."""

    def system(self) -> ProcessServices: ...

    async def run(
        self, invocation: Invocation, output: Output, dump: Dump | None, retinue: RuntimeHooks
    ) -> Report:
        """Run to the end or the timeout, and explain what went wrong."""

    async def run_plainly(self, invocation: Invocation, output: Output) -> Report:
        """Run with no debugger, as for a build."""

    async def sources(self, binary: Path) -> list[Path]:
        """The source files that went into a binary, as far as it says."""

    async def launch(
        self, launch: Launch, stage: DebuggerListener, retinue: RuntimeHooks
    ) -> Debugger:
        """The probes are in place before any of the program runs. It ends with the backend."""

    async def control(
        self, target: Target, stage: DebuggerListener, retinue: RuntimeHooks
    ) -> Debugger:
        """Take over one of its open targets, which runs on and survives invivo's death."""


@runtime_checkable
class RuntimeViews(Protocol):
    async def layer(self, runtime: str | None) -> Target:
        """The target as that runtime sees it, by default the one that was detected."""
