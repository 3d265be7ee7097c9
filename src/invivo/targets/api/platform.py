"""A platform starts and follows the processes of this machine. It knows no language runtime.

Everything here is called on the event loop, unless its docstring says otherwise.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple, Protocol, runtime_checkable

from invivo.core.text import printable
from invivo.targets.api.control import Action, BoundProbe, Hit, Probe, Stop
from invivo.targets.api.model import Failure, Stacks, TargetInfo, Usage, Wait
from invivo.targets.api.output import Output
from invivo.targets.api.protocols import Ended, Launch, Target
from invivo.targets.api.report import Dump, Invocation, Line, Report
from invivo.targets.api.run_result import RunResult
from invivo.targets.api.trace_log import TraceLog
from invivo.targets.api.tracing import Selector


@dataclass(frozen=True)
class Program:
    """A process and what it executes. `lineage` has its ancestors in the run, the nearest first."""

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
    """The command and variables that a program is to start with instead of its own.

    `hand_over` leaves it to another tracer: stopped, unless it `runs_on` until one is needed. With
    `replaces`, the process executes the file `command[0]`. On Windows, only the variables can
    change.
    """

    command: Sequence[str]
    env: Mapping[str, str]
    hand_over: bool = False
    replaces: bool = False
    runs_on: bool = False


class Listening(Enum):
    """Whose writes to the standard streams a tap copies."""

    NOBODY = auto()
    MAIN_THREAD = auto()
    ALL_THREADS = auto()


class TestThread(NamedTuple):
    """A thread that a test runner will start for one test."""

    name: str
    is_meant_to_panic: bool


@dataclass(frozen=True)
class Tap:
    """A request to record what a test runner writes and how it ends, as `formats.tap_log`.

    A platform that cannot makes no file at `path`. `list_threads` gives the threads in the order
    of their start. It may start the program to ask it, so a worker thread calls it.
    """

    path: Path
    listening: Listening
    list_threads: Callable[[], Sequence[TestThread]] = tuple
    stops_at_panics_of_children: bool = True


@dataclass(frozen=True)
class Activity:
    """What the system sees of a process's threads. `waits` has those that slept throughout."""

    usage: Usage
    cpu_percent: dict[int, float]
    waits: dict[int, Wait] = field(default_factory=dict)
    on_a_lock: frozenset[int] = frozenset()
    # The same in two samples if the thread has not run in between.
    marks: Mapping[int, object] = field(default_factory=dict)
    # No thread of it ran during the sample.
    is_still: bool = False


@runtime_checkable
class Debugger(Target, Protocol):
    """Controls the machine code or one runtime of a program. A `ControlledTarget` calls it.

    It takes its own lock, since events arrive between calls. `close` leaves the program running,
    with nothing of invivo's in it.
    """

    @property
    def stop(self) -> Stop | None:
        """Where it is stopped. Each new stop has a new `revision`."""

    @property
    def ended(self) -> Ended | None: ...

    async def change_probes(self, add: Mapping[int, Probe], remove: Sequence[int]) -> None:
        """Add and remove probes: all of them, or none if this raises."""

    async def probes(self) -> list[BoundProbe]: ...

    async def trace(self) -> None:
        """Trace what the run's `TraceLog` selects now, and bring its figures up to date."""

    async def begin(self, action: Action) -> None:
        """Resume, step or pause, and do not wait for the next stop."""

    async def kill(self) -> None: ...


class DebuggerListener(Protocol):
    """Receives the events of a `Debugger`, which may hold its lock while it calls."""

    def on_change(self) -> None:
        """The debugger has stopped or ended."""

    def on_hit(self, hit: Hit) -> None:
        """A probe that does not stop was hit."""

    def on_output(self, line: Line) -> None:
        """A program that invivo did not start has sent this line to its debugger."""

    async def finish_report(self, report: Report, invocation: Invocation) -> Report:
        """The program has ended. Returns the report as it was stored."""


class ProcessServices(Protocol):
    """What a runtime can ask the platform about any process."""

    def program(self, pid: int) -> Program:
        """Its `path` is empty if the process has ended."""

    async def activity(self, pid: int) -> Activity:
        """Sample its threads for a moment, without stopping them."""

    def thread_id(self, pid: int, pthread: int) -> int | None:
        """The system's id of the thread that the C library knows as `pthread`."""

    def handles_signal(self, pid: int, number: int) -> bool | None:
        """None if the system does not tell."""

    def stop_before(
        self, pid: int, functions: Mapping[str, Sequence[int]]
    ) -> Callable[[], Awaitable[bool]] | None:
        """Have a process at its exec stop by SIGSTOP as it enters one of its own functions.

        A function with numbers stops it only if its first argument, in Go's register, is one.
        Returns what waits for that, or gives False at its end. None if it cannot be arranged.
        """

    async def run_script(self, pid: int, script: str, functions: Mapping[str, str]) -> None:
        """Run a script in a new thread of an interpreter, through these functions of its C API."""


@runtime_checkable
class ExplainsSignals(Protocol):
    """`ProcessServices` that can read machine code in a process which a runtime has stopped."""

    async def explain_signal(self, pid: int, tid: int, info: int, context: int) -> Failure:
        """`info` and `context` are the addresses that the thread's signal handler was given."""


@runtime_checkable
class FindsPeers(Protocol):
    """`ProcessServices` that know who is at the other end of a wait."""

    def with_peers(self, pid: int, waits: Sequence[Wait]) -> list[Wait]:
        """Add the `processes` to each wait for a child, a pipe, a local socket or a file lock.

        `what` then also says what kind of file it is. This blocks, so a worker thread calls it.
        """


class Extension(NamedTuple):
    """More time for a run. With `takes_out`, it goes on without its probes and its trace."""

    seconds: float
    takes_out: bool


class RuntimeHooks(Protocol):
    """What the platform tells and asks the language runtimes of a run."""

    @property
    def system(self) -> ProcessServices: ...

    @property
    def trace_log(self) -> TraceLog | None: ...

    @property
    def has_runtimes(self) -> bool: ...

    @property
    def native_probes(self) -> Mapping[int, Probe]: ...

    def has_runtime_in(self, pid: int) -> bool: ...

    def is_native(self, pid: int, probe: Probe) -> bool:
        """Whether the probe is to be bound in the machine code of this process."""

    def traced_in(self, pid: int) -> Sequence[Selector]:
        """What is to be traced in the machine code of this process."""

    async def inherited_env(self, root: Program) -> Mapping[str, str]:
        """For a platform that sees no exec but the root's: variables that reach its descendants."""

    def on_daemon(self, pid: int) -> None:
        """The root has exited, and the program goes on in this process."""

    async def exit_code_of_root(self, code: int) -> int:
        """The root has ended. If it was an engine that started the program, that one's code."""

    async def before_exec(self, program: Program) -> ExecOverride | None:
        """A process is stopped before the first instruction of this program."""

    def wants_exec_of(self, program: Program) -> bool:
        """After its `before_exec`: whether that matters for this file, with any arguments."""

    @property
    def wants_every_exec(self) -> bool:
        """If not, a platform may leave out the execs of files that are not wanted."""

    def take_tap(self, pid: int) -> Tap | None:
        """The tap that was asked for in the process's last `before_exec`."""

    def extend_run(
        self, root: int, timeout_s: float, native: Sequence[BoundProbe], in_server_s: float
    ) -> Extension | None:
        """The time is up. None if the program is hung, and was not just slowed by its probes.

        `in_server_s` is the time for which the platform has held it at breakpoints. For
        `takes_out`, the platform removes its own probes, and updates its traces.
        """

    async def capture_stacks(self, pid: int, hung: bool) -> bool:
        """Keep its runtime's stacks for the report. Returns whether native ones add nothing."""

    async def sample_loop(self, pid: int, tid: int) -> Stacks | None:
        """After `capture_stacks`: its busy thread, with its loop. None if it has no runtime."""

    def with_stacks(self, hang: Failure, notes: Sequence[str]) -> tuple[Failure, Sequence[str]]:
        """Add the stacks that were kept of its process. They may replace its own, and `notes`."""

    async def before_kill(self) -> None:
        """The processes are about to be ended. One that another tracer holds cannot be reaped."""

    async def after_kill(self) -> None:
        """The processes have ended, and their streams are about to be closed."""

    async def build_report(self, result: RunResult) -> Report:
        """Add what the runtimes and test frameworks saw, and make the report."""


@runtime_checkable
class Platform(Protocol):
    """The backend of this machine's processes. What `run` starts has ended when it returns."""

    def is_here(self) -> bool:
        """Whether it can serve this machine. The first in the plugin list that can is used."""

    def process_services(self) -> ProcessServices: ...

    async def run(
        self, invocation: Invocation, output: Output, dump: Dump | None, hooks: RuntimeHooks
    ) -> Report:
        """Run to the end or the timeout, and explain what went wrong."""

    async def run_untraced(self, invocation: Invocation, output: Output) -> Report:
        """Run with no debugger, as for a build."""

    async def sources(self, binary: Path) -> list[Path]:
        """The source files that went into a binary, as far as it says."""

    async def launch(
        self, launch: Launch, listener: DebuggerListener, hooks: RuntimeHooks
    ) -> Debugger:
        """Start a program with its probes in place before it runs. It ends with the backend."""

    async def control(
        self, target: Target, listener: DebuggerListener, hooks: RuntimeHooks
    ) -> Debugger:
        """Take over one of its open targets, which runs on and survives invivo's death."""
