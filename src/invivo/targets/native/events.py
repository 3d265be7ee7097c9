"""What a port reports of the processes that it follows.

`next_event` gives a `ProcessEvent`. If that is `Suspended`, `explain` says why, as `Cause`s.
Nothing above the port may count on seeing every signal, thread or fork: an event that matters
carries the ancestors of its process.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from invivo.targets.api.model import Failure
from invivo.targets.api.platform import Program
from invivo.targets.api.run_result import Severity


@dataclass(frozen=True)
class Forked:
    """A new process runs its parent's program. `ancestors` has the nearest first.

    A port that has not followed it from its birth says in `programs` what it and its parent run.
    """

    pid: int
    ancestors: tuple[int, ...]
    programs: Sequence[Program] = ()


@dataclass(frozen=True)
class Exited:
    """A process has ended. `code` is 0 for a success, and `signal` names what killed it.

    `interrupt` is not 0 for an ending that parents cause every day, as with Ctrl-C, and is equal
    for two such endings of one kind. `failure` is what the code alone says, if it is an error's.
    A port that has not followed the process gives its `parent` and its `command`.
    """

    pid: int
    code: int
    signal: str | None = None
    interrupt: int = 0
    failure: Failure | None = None
    parent: int = 0
    command: tuple[str, ...] = ()


@dataclass(frozen=True)
class AllExited:
    """No process is left."""


@dataclass(frozen=True)
class HitsSkipped:
    """Hits that count and do nothing else: each probe's id, and how many more it has had."""

    counts: Sequence[tuple[int, int]]


@dataclass(frozen=True)
class Suspended:
    """Thread `tid` stays as it is until `resume`, and its process has no other event until then.

    A port may leave the other threads running. Each adds its own details in a subclass.
    """

    pid: int
    tid: int
    at_breakpoint: bool = False
    is_exiting: bool = False


ProcessEvent = Forked | Exited | AllExited | HitsSkipped | Suspended


@dataclass(frozen=True)
class Executed:
    """A process is about to run the first instruction of a program."""

    program: Program


@dataclass(frozen=True)
class ModulesChanged:
    """A process has loaded or unloaded a library, so its probes are to be bound again."""

    pid: int


class Thrown(NamedTuple):
    """A C++ exception or a Rust panic. `types` has its type, then that type's bases."""

    types: Sequence[str]
    message: str = ""


class Unwound(NamedTuple):
    """A thread has left calls without returning: those whose `base` is in `stack`.

    `reason` becomes the note of their `$return`, as in `it threw std::out_of_range`.
    """

    stack: range
    reason: str


@dataclass(frozen=True)
class Stopped:
    """A thread has reached a breakpoint, ended a stretch of a step, written memory, or thrown."""

    pid: int
    tid: int
    pc: int
    may_have_written: bool = False
    thrown: Thrown | None = None
    sp: int = 0
    unwound: Unwound | None = None


@dataclass(frozen=True)
class Trapped(Stopped):
    """A thread has executed a trap of the program's own, which no handler takes.

    `resume` goes on after it. Under control it is wanted, and is a stop. In a run, a port reports
    only the traps that the program makes because it sees a debugger: the others are faults.
    """


@dataclass(frozen=True)
class Faulted:
    """A thread has failed. `bare` is all that is known of it without debug information.

    A second fault with the same `key` is the same one, which no handler took. If the process ends
    with its `fatal_code`, this fault ended it. One that `may_be_caught` was not fatal after
    all if the process succeeds. With a `test_number`, it is only a failed check of that test.
    """

    pid: int
    tid: int
    ancestors: tuple[int, ...]
    severity: Severity
    bare: Failure
    key: object = None
    fatal_code: int | None = None
    may_be_caught: bool = False
    test_number: int = 0


Cause = Executed | ModulesChanged | Stopped | Faulted


class Hang(NamedTuple):
    """What one thread does at a timeout. The thread with the highest `rank` is reported.

    `command` is given by a port that has not reported the exec of that process.
    """

    rank: float
    pid: int
    tid: int
    identity: str
    summary: str
    command: tuple[str, ...] = ()

    @classmethod
    def busy(cls, pid: int, tid: int, percent: float) -> "Hang":
        return cls(100 + round(percent), pid, tid, "busy", f"busy, using {percent:.0f}% of a core")

    @classmethod
    def reading_input(cls, pid: int, tid: int) -> "Hang":
        return cls(5, pid, tid, "input", "waiting for input on stdin")
