"""What a port implements: the code for one operating system. It decides nothing.

One `ProcessRunner` serves one run or one controlled program. Everything is called on the event
loop. Once the program has started, each call but `next_event` needs the runner's `lock`, unless
its docstring says otherwise: no process is resumed without it.
"""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple, Protocol, runtime_checkable

from invivo.core.expressions import Expression
from invivo.core.slots import Slot
from invivo.core.values import Limits, Value
from invivo.targets.api.control import Action, Hit, Probe
from invivo.targets.api.model import Failure, Frame, Reading, Thread
from invivo.targets.api.output import Output
from invivo.targets.api.platform import ExecOverride, Program
from invivo.targets.api.protocols import Scope, Target, Threaded
from invivo.targets.api.report import Dump, Invocation
from invivo.targets.native.arch import Arch
from invivo.targets.native.events import Cause, Faulted, Hang, ProcessEvent, Stopped, Suspended
from invivo.targets.native.printed_stacks import NamedFrames

NO_FRAME = -1


class RunnerSummary(NamedTuple):
    """What a port knows of a whole run, for its report.

    `in_test_runners` is None unless a test runner's own results tell of its panics. It then has
    the failed processes that were in or below one. `why_no_stacks` is a note for a report whose
    first failure has no stack. `name_frames` names a process's addresses in unloaded libraries.
    """

    notes: Sequence[str] = ()
    has_sanitizer: bool = False
    in_test_runners: Collection[int] | None = None
    why_no_stacks: str = ""
    name_frames: Callable[[int, Collection[int]], Awaitable[NamedFrames]] | None = None


@runtime_checkable
class RecoversOutput(Protocol):
    """A runner that can read what its processes have printed but not yet written."""

    async def recover_output(self) -> None:
        """Add that to the output. The processes are about to be ended, and may stay suspended."""


@runtime_checkable
class ReadsRunning(Protocol):
    """A runner whose busy process can be sampled at a timeout, before `read_hang`."""

    def running(self, hang: Hang) -> AbstractAsyncContextManager[None]:
        """Let the process run meanwhile, if `find_hangs` has suspended it."""

    async def read_running(self, hang: Hang) -> Threaded:
        """Its machine code, which each reading stops briefly. The runner closes it."""


class ProcessRunner(Protocol):
    """Starts a program and follows its processes. Every port has one; `portable` has no more."""

    lock: asyncio.Lock

    @property
    def is_ready(self) -> bool:
        """False while the root process waits for the libraries that its probes may be in."""

    @property
    def paused_s(self) -> float:
        """For how long the port has kept programs waiting for an engine, between events."""

    async def start(self, invocation: Invocation, output: Output, wanted: Collection[type]) -> int:
        """Start the root process and return its pid. `wanted` has the kinds of `Cause` needed.

        With none, the program is not traced. A port may report more than is wanted.
        """

    async def attach(self, target: Target, on_output: Callable[[str, bytes], None]) -> str:
        """Follow an open process, which runs on. It closes `target`. Returns a warning, if any.

        Every kind of `Cause` is wanted.
        """

    async def next_event(self) -> ProcessEvent:
        """It can be cancelled at any time, and no event is lost."""

    def explain(self, event: Suspended) -> AsyncGenerator[Cause, None]:
        """Say why a process is suspended. The port deals with its own breakpoints by itself."""

    async def set_up(
        self, program: Program, override: ExecOverride | None, has_probes: bool
    ) -> Program:
        """Answer an `Executed`. Returns the program that the process now has."""

    def is_following(self, pid: int) -> bool:
        """False for a suspended process that the port has since let go, as to another tracer."""

    async def resume(self, pid: int) -> None: ...

    async def forget(self, pid: int) -> None:
        """The process has ended."""

    async def living(self) -> list[int]: ...

    async def find_hangs(self) -> list[Hang]:
        """Classify the threads at a timeout. Of two with one rank, the later is reported."""

    async def detach(self) -> None:
        """Stop tracing. What the port has started still ends with `end`."""

    async def repair(self) -> None:
        """The guardian was killed: take out of the process what can be without it."""

    async def end(self) -> None:
        """End what was started, and let go of what was attached to. It needs no lock."""

    async def close(self) -> None:
        """Free what reads the processes, and close their streams, after `end`."""

    def summary(self) -> RunnerSummary: ...


class FailedProcess(Protocol):
    """Reads a suspended process that has failed or hangs, with its debug information."""

    @property
    def thread_ids(self) -> Sequence[int]:
        """The thread that failed or hangs comes first."""

    @property
    def notes(self) -> Sequence[str]: ...

    @property
    def binaries(self) -> Sequence[str]:
        """The user's own modules."""

    async def unwind(self, tids: Sequence[int], depth: int) -> list[Thread]:
        """The stacks of these threads, and what each waits for."""

    async def with_tasks(self, threads: Sequence[Thread]) -> list[Thread]:
        """All the threads of a hang, followed by the tasks of an async runtime if it has one."""

    async def with_variables(
        self, thread: Thread, frames: Sequence[Frame], limits: Limits
    ) -> Thread: ...

    async def explain(self, threads: Sequence[Thread]) -> Failure:
        """Decode the fault. The first of `threads` failed, and gets its variables."""

    async def write_dump(self, dump: Dump, max_bytes: int) -> None:
        """Raises `OSError` with the reason if it cannot."""


class FrameId(NamedTuple):
    """One call of a function. `base` is its caller's stack pointer, so deeper is lower."""

    base: int
    function: str


class CallInProgress(Protocol):
    """A call that has begun, with the parameters that it was passed.

    It has returned when its thread is at `return_address`, with a stack pointer of `base` or up to
    `popped` bytes more. A fork of the process returns from it too.
    """

    @property
    def return_address(self) -> int: ...

    @property
    def base(self) -> int: ...

    @property
    def popped(self) -> int: ...

    async def evaluate(
        self, returned: "StoppedThread", expressions: Sequence[Expression], limits: Limits
    ) -> tuple[Value, ...]:
        """The thread has just returned. They see `$return`, globals and those parameters."""


class StoppedThread(Protocol):
    """Reads one thread of a suspended process, until that is resumed. `frame` is an index."""

    @property
    def notes(self) -> tuple[str, ...]: ...

    @property
    def name(self) -> str: ...

    async def frame(self, index: int) -> Frame: ...

    async def user_frame(self) -> tuple[Frame, object]:
        """The innermost frame of the user's code, else the innermost, and which call that is."""

    async def unwind(self, depth: int) -> Thread: ...

    async def with_variables(
        self, thread: Thread, frames: Sequence[Frame], limits: Limits
    ) -> Thread: ...

    async def evaluate(
        self, expressions: Sequence[Expression], frame: int, limits: Limits
    ) -> tuple[Value, ...]:
        """One value for each expression, also for one with a name that is not known."""

    async def call_in_progress(self, frame: int) -> CallInProgress | None:
        """The call that has just begun in a frame, or None if that is an inlined copy.

        Raises if its return cannot be followed, and `$return` then has that reason.
        """


class CodeLocations(NamedTuple):
    """Where a probe's `where` is. `is_file_known` says that it names a file of a loaded module.

    The `index` of a place is that of the frame which is meant. It is above 0 where an inlined call
    begins at its address, and `NO_FRAME` for an inlined copy that has no instruction of its own.
    A place that is the head of a loop has its function's entry in `entries`. If there is no place,
    `advice` says what the user can do.
    """

    places: Sequence[Frame]
    is_file_known: bool = False
    advice: str = ""
    entries: Mapping[int, int] = {}


class HitRule(NamedTuple):
    """What one probe does at its address. `stops` says that it stops the program if `when` holds.

    A port may use it to leave out a hit whose conditions are surely false, or to stop all at once.
    It may report the first `skips` hits of the `probe`, over all processes, as `HitsSkipped`.
    `when` is evaluated in the `frame` of this index.
    """

    probe: int = 0
    when: Expression | None = None
    stops: bool = False
    skips: int = 0
    frame: int = 0


class Breakpoints(NamedTuple):
    """What the probes need of one process: `code` addresses, and the types that they catch.

    With `follows_modules`, the port reports each change of its libraries. `stops_at_writes` says
    that a watch stops the program at the next change. With `follows_unwinding`, it reports each
    exception that is caught and each `longjmp`, as `Stopped.unwound`.
    """

    code: Mapping[int, Sequence[HitRule]]
    catches: Collection[str] = ()
    follows_modules: bool = False
    stops_at_writes: bool = False
    follows_unwinding: bool = False


class Debuggee(Protocol):
    """One process that can have breakpoints and be stepped. It knows no probes."""

    @property
    def pid(self) -> int: ...

    @property
    def arch(self) -> Arch: ...

    @property
    def target(self) -> Target:
        """It answers the tools that read."""

    @property
    def identity(self) -> str:
        """It differs for another process with this pid, and after an exec."""

    @property
    def inserts_while_running(self) -> bool:
        """Whether `set_breakpoints` needs no suspension now."""

    async def suspend(self) -> bool:
        """Returns whether it was running. If not, the event that says why is on its way."""

    async def stop_other_threads(self) -> None:
        """The event is a stop for the user, so no thread may run until `resume`."""

    def briefly_suspended(self) -> AbstractAsyncContextManager[None]:
        """A process that was suspended stays so. Threads that would notice may be left asleep."""

    async def thread_ids(self) -> Sequence[int]:
        """The threads that are suspended, the main one first."""

    async def select(self, tid: int, after_write: bool = False) -> StoppedThread:
        """Make a suspended thread the one that is read. `after_write` shows it at the write."""

    def forget_values(self) -> None:
        """Memory was written, so the next `select` reads it anew."""

    async def update_modules(self, with_symbols: bool) -> Sequence[object]:
        """Catch up with its libraries, and return them for comparison. It can be running."""

    async def resolve(self, probe: Probe) -> CodeLocations:
        """It can be running."""

    async def unknown_names(
        self, places: Sequence[Frame], names: Sequence[str]
    ) -> Sequence[Collection[str]]:
        """For each place, those of the names that stand for nothing there. It can be running."""

    def what_is_caught(self, throws: str) -> str:
        """What a probe with this `throws` watches here, or nothing if no such runtime is loaded."""

    async def set_breakpoints(self, wanted: Breakpoints) -> Collection[int]:
        """Have exactly these. Returns the addresses that a trace's hook is in the way of."""

    async def set_watchpoints(self, spans: Sequence[tuple[int, int]]) -> bool:
        """Returns False, with nothing changed, if the processor has no room for them."""

    def watch_caveat(self) -> str: ...

    async def begin_step(self, action: Action, tid: int, hit: Hit | None) -> None:
        """Plan a step from the stop at `hit`. It begins with the next `resume`."""

    async def is_step_over(self, event: Stopped) -> bool:
        """If it is not, the next `resume` goes on with it."""

    async def returned_value(self, tid: int) -> Value | None:
        """The result of the function that the step has just left, if it was a step out."""

    def end_step(self) -> None: ...

    async def locate(
        self, expression: Expression, scope: Scope
    ) -> tuple[Slot, tuple[int, FrameId] | None]:
        """Where a value is in memory and, if that is on a stack, whose thread and call."""

    async def call(self, expression: Expression, scope: Scope, limits: Limits) -> Reading:
        """Evaluate an expression that may run the program's code, as `Calling` describes."""

    async def is_live(self, tid: int, call: FrameId) -> bool:
        """Whether the call has not returned yet."""

    def read(self, address: int, size: int) -> bytes: ...

    def write(self, address: int, data: bytes) -> None: ...

    def permissions(self, address: int) -> str:
        """Such as `rw-`."""


@runtime_checkable
class ProcessControl(ProcessRunner, Protocol):
    """A runner that can also read and stop machine code."""

    @property
    def debuggees(self) -> Mapping[int, Debuggee]:
        """The processes that are open."""

    def open(self, pid: int) -> Debuggee: ...

    def is_alive(self, pid: int) -> bool: ...

    async def read_fault(self, fault: Faulted) -> FailedProcess: ...

    async def read_hang(self, hang: Hang) -> FailedProcess | None:
        """Suspend the process and read it. None if it cannot be suspended."""

    async def test_in(self, pid: int, tid: int) -> str:
        """The name of the Rust test that a suspended thread runs, if that is known."""

    def ignore_handled_faults(self) -> None:
        """Report no more faults that are `SURVIVED`."""

    async def update_traces(self, is_running: bool) -> None:
        """Trace what the run's trace log selects now, in each process."""

    async def speed_up_traces(self) -> None:
        """Do what needs the processes to run meanwhile. It takes the lock by itself."""
