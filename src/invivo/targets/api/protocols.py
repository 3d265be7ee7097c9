"""The protocols of targets. A backend picks those that it can serve; tools ask for one by type.

Everything is called on the event loop, and must not block it for long. `Targets.use` lets one
call at a time into a target, after `refresh`. A call can be cancelled at any await and must
leave the target usable. A failure is an `InvivoError`; a value that cannot be read is not one.
"""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

from invivo.core.calls import Call
from invivo.core.errors import Code, InvivoError
from invivo.core.events import EventLog
from invivo.core.expressions import Expression
from invivo.core.journal import Lvalue
from invivo.core.values import Limits
from invivo.targets.api import model
from invivo.targets.api.control import Action, BoundProbe, Hit, Probe, Stop
from invivo.targets.api.output import Output
from invivo.targets.api.report import Dump, Invocation, Line, Report
from invivo.targets.api.tracing import Selector, TraceSummary

_LOST = "is out of control"


@dataclass(frozen=True)
class Scope:
    """The thread and frame that a call is about. None leaves the choice to the target."""

    thread: int | None = None
    frame: int | None = None
    may_pause: bool = True
    # Whether the first frames come with their variables: those of `thread`, or at least those of
    # the threads that `wait_graph.worth_values` picks.
    with_values: bool = False
    # Whether an agent may be loaded into the process, for what its memory alone does not tell.
    may_load_agent: bool = False


@runtime_checkable
class Target(Protocol):
    """Something that can be examined: a process, a dump, a report, a page or a controller."""

    def info(self) -> model.TargetInfo: ...

    def refresh(self) -> None:
        """Raise if the target is no longer the one that was opened."""

    async def close(self) -> None:
        """Close the target, and leave the program as it is."""


@runtime_checkable
class Threaded(Target, Protocol):
    """A target with threads, stacks and local variables."""

    async def stacks(self, scope: Scope, depth: int) -> model.Stacks:
        """All threads and tasks or the one in `scope`, each to at least `depth` frames."""

    async def variables(self, scope: Scope, limits: Limits) -> model.Reading: ...


class Sampler(NamedTuple):
    """What to read a thread's samples from, and what it took to open that."""

    target: Threaded
    stopped_ms: float | None = None
    notes: tuple[str, ...] = ()


@runtime_checkable
class Sampled(Target, Protocol):
    """A `Threaded` target that loads an engine for each call, and can keep it for several."""

    def sampling(self, scope: Scope) -> AbstractAsyncContextManager[Sampler]:
        """Keep it for a second or so. The program runs between the calls."""


@runtime_checkable
class Evaluator(Target, Protocol):
    """A target that evaluates expressions."""

    async def evaluate(
        self, expressions: Sequence[Expression], scope: Scope, limits: Limits
    ) -> model.Reading:
        """One value for each expression. No code of the target runs."""


@runtime_checkable
class Calling(Target, Protocol):
    """A stopped program whose own code an expression can run."""

    async def call(self, expression: Expression, scope: Scope, limits: Limits) -> model.Reading:
        """Evaluate it exactly once, in the thread of `scope`. Probes do not fire in what it calls.

        Code that throws, crashes or runs past `CALL_SECONDS` gives an unreadable value that says
        so. The program is then at the same stop, and can go on.
        """


@runtime_checkable
class Memory(Target, Protocol):
    """A target with an address space."""

    async def read(self, address: int, size: int) -> bytes:
        """Read memory. The result ends at the first byte that cannot be read."""


@runtime_checkable
class Types(Target, Protocol):
    """A target with debug information. With `Memory`, it is all that a value decoder needs."""

    async def layout(self, name: str) -> model.Layout: ...

    async def address_of(self, expression: Expression) -> int:
        """Where a pointer points, or else where the object is."""

    async def place(self, address: int) -> model.Place: ...


@runtime_checkable
class Symbols(Target, Protocol):
    """A target with modules, whose symbols and types can be searched."""

    async def modules(self) -> list[model.Module]: ...

    async def search(self, pattern: str, offset: int, limit: int) -> model.Matches: ...

    async def search_types(self, pattern: str, offset: int, limit: int) -> model.Matches: ...


@runtime_checkable
class History(Target, Protocol):
    """A target that keeps its own events, apart from the server's."""

    def history(self) -> EventLog: ...


@runtime_checkable
class Console(Target, Protocol):
    """A target whose engine takes commands of its own."""

    async def query(self, command: str, scope: Scope) -> str:
        """The engine's own answer to one of a list of commands that only read."""


@dataclass(frozen=True)
class Ended:
    """How a controlled target ended. It has a `report` if it ended by itself."""

    how: str
    report: Report | None = None

    @classmethod
    def by(cls, loss: str) -> "Ended":
        return cls(f"{_LOST}: {loss}")

    @property
    def is_a_loss(self) -> bool:
        """Whether it was the debugger that ended, and perhaps not the program."""
        return self.how.startswith(_LOST)

    def error(self, address: str) -> InvivoError:
        report = self.report
        name = f"process {address}" if address.isdecimal() else address
        what = f"{name} {report.ending if report else self.how}"
        if self.is_a_loss:
            return InvivoError(Code.ENGINE_FAILED, what, "Start or attach again")
        if report and report.id:
            return InvivoError(Code.NOT_FOUND, what, f"Report {report.id} is a target")
        return InvivoError(Code.NOT_FOUND, what, "`events` has its history")


DETACHED = Ended("was detached")


@runtime_checkable
class Controlled(Target, Protocol):
    """A program that can stop and step. `close` leaves it running, with nothing of ours in it."""

    async def change_probes(self, add: Sequence[Probe], remove: Sequence[int]) -> list[BoundProbe]:
        """Add and remove probes: all of them, or none if this raises. Returns every probe."""

    async def begin(self, action: Action) -> None:
        """Resume, step or pause, and do not wait for the next stop."""

    async def outcome(self, seconds: float) -> Stop | Ended | None:
        """Wait for a stop or the end. This alone is called without the lock of `Targets.use`."""

    def check_revision(self, revision: int) -> None:
        """Raise unless the program is still at that stop."""

    async def kill(self) -> None: ...


@runtime_checkable
class Writable(Target, Protocol):
    """A target whose variables can be changed. It stays as it is while an lvalue is open."""

    def lvalue(
        self, expression: Expression, scope: Scope
    ) -> AbstractAsyncContextManager[Lvalue]: ...

    def reopen_lvalue(
        self, label: str, locator: dict[str, Any]
    ) -> AbstractAsyncContextManager[Lvalue]: ...


@runtime_checkable
class Traceable(Target, Protocol):
    """A target whose calls can be traced."""

    async def trace(self, selectors: Sequence[Selector]) -> TraceSummary:
        """Trace these instead, all or nothing. With none, stop; its summary is kept."""


class TargetListener(Protocol):
    """Receives a controlled target's events, on the event loop and between tool calls too."""

    def on_stop(self, target: str, stop: Stop) -> None: ...

    def on_hit(self, target: str, hit: Hit) -> None: ...

    def on_output(self, target: str, line: Line) -> None: ...

    def on_call(self, target: str, call: Call) -> Call:
        """Returns the call as it was logged."""

    def on_dropped_calls(self, target: str, calls: int) -> None: ...

    def on_end(self, target: str, how: str) -> None:
        """The target has ended, without a report."""

    async def finish_report(self, target: str, report: Report, invocation: Invocation) -> Report:
        """Returns the report as it was stored."""


@dataclass(frozen=True)
class Launch:
    """What `launch` is to start, with the probes and the trace that it starts with."""

    invocation: Invocation
    output: Output
    probes: Sequence[Probe]
    dump: Dump | None
    auto_stop_s: float | None
    trace: Sequence[Selector] = ()


@dataclass(frozen=True)
class Support:
    """A row of the support table. `lacks` names the limits that the protocols do not show."""

    title: str
    protocols: tuple[type, ...]
    tested: str
    lacks: str = ""
    # The features that `lacks` excuses in the contract tests. Their conftest.py lists them all.
    without: tuple[str, ...] = ()


class Backend(Protocol):
    """Opens one kind of target. `Targets` makes each that is in `plugins.BACKENDS`, once."""

    runtimes: tuple[str, ...]
    support: Sequence[Support]

    def locate(self, text: str) -> str | None:
        """The lasting address that `text` stands for, or None if it is not this backend's."""

    async def open(self, address: str) -> Target: ...

    async def engines(self) -> list[model.Engine]: ...

    async def close(self) -> None: ...
