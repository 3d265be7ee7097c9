"""Probes, hits and stops: the models of debugger control, the same for every language."""

import re
from dataclasses import dataclass, field
from enum import StrEnum

from invivo.core.expressions import uses_result
from invivo.core.redaction import SOURCE_CODE, TARGET_TEXT
from invivo.core.values import Limits, Value
from invivo.targets.api.model import Frame, Thread

MAX_PROBES = 64
MAX_CALLERS = 16
# How long the code that one expression calls may run.
CALL_SECONDS = 5
IN_A_HIT = Limits(depth=1, items=8, text=120, nested_items=4, nested_text=60, nodes=60)
AT_A_STOP = Limits(depth=2, items=12, text=120, nested_items=8, nested_text=60, nodes=200)

_FIRST_ROWS, _LAST_ROWS = 20, 10
_FILE_AND_LINE = re.compile(r"(.*[^:]):([0-9]{1,9})")


@dataclass(frozen=True)
class Probe:
    """A breakpoint, watchpoint or exception breakpoint, as the user asked for it.

    With both `where` and `changes`, the watchpoint is set at the first hit of `where` at which
    `when` holds, and follows the object that `changes` names there.

    A probe that uses `$return` has its hit as the function returns, in that function's frame. Its
    expressions without `$return` are evaluated as the call begins. Those with it are evaluated at
    the return, where they see globals, and the parameters as they were passed. A call that ends
    in an exception has an unreadable `$return` that says so, and fails a `when` that uses it.
    """

    where: str = ""  # A function, or `file:line`.
    changes: str = ""  # An expression to watch.
    throws: str = ""  # A type of exception.
    when: str = field(default="", metadata=SOURCE_CODE)  # A hit counts only if this is true.
    hits: int = 1  # The probe acts from the hit of this number on.
    show: tuple[str, ...] = ()  # Expressions to evaluate at each hit.
    stop: bool = True  # False for a logpoint.
    callers: int = 0  # How many calling frames each hit records.

    @property
    def is_on_a_function(self) -> bool:
        return bool(self.where) and not (self.file_and_line or self.changes)

    @property
    def is_at_return(self) -> bool:
        return any(map(uses_result, (self.when, *self.show)))

    @property
    def file_and_line(self) -> tuple[str, int] | None:
        found = _FILE_AND_LINE.fullmatch(self.where)
        return (found[1].removeprefix("./"), int(found[2])) if found else None


@dataclass(frozen=True)
class BoundProbe:
    """A probe that a debugger has accepted, with its id and its state."""

    id: int
    probe: Probe
    places: tuple[Frame, ...] = ()  # The code locations that it resolved to.
    watching: str = ""
    pending: str = ""  # Why it has no location yet.
    count: int = 0  # Hits so far.


@dataclass(frozen=True)
class Hit:
    """One hit of a probe."""

    probe: int  # The probe's id.
    number: int
    thread: int
    frame: Frame | None = None
    values: tuple[Value, ...] = ()  # Those of the probe's `show`.
    before: Value | None = None  # The old value at a watchpoint; `after` is the new one.
    after: Value | None = None
    thrown: str = ""  # The type of the exception.
    message: str = field(default="", metadata=TARGET_TEXT)
    problem: str = ""  # Why the probe's `when` could not be evaluated.
    # The user's frames that led to `frame`, the innermost first. Library frames are left out.
    callers: tuple[Frame, ...] = ()


@dataclass(frozen=True)
class ProbeLog:
    """The first and the last hits of a probe in a run."""

    probe: BoundProbe
    hits: tuple[Hit, ...]
    retired: bool = False  # It was disabled: it had too many hits, or its `when` failed.


def keep_row(rows: list[Hit], hit: Hit) -> None:
    """Add a hit to a log that keeps only the first and the last ones."""
    rows.append(hit)
    del rows[_FIRST_ROWS:-_LAST_ROWS]


# A request to a controlled target. `OVER`, `INTO` and `OUT` are steps.
class Action(StrEnum):  # noqa: D101 - a docstring would get into the schema of `control`
    CONTINUE = "continue"
    OVER = "over"
    INTO = "into"
    OUT = "out"
    PAUSE = "pause"
    WAIT = "wait"


class Reason(StrEnum):
    """Why a target stopped."""

    PROBE = "probe"
    STEP = "step"
    PAUSE = "pause"
    # The program's own breakpoint instruction, or its SIGTRAP.
    TRAP = "trap"


@dataclass(frozen=True)
class Stop:
    """One stop of a target. The innermost user frame of `thread` has its variables."""

    revision: int  # It rises with each stop, so a request can say which stop it means.
    reason: Reason
    pid: int
    thread: Thread
    hit: Hit | None = None
    # The frame's variables at the stop before, in the same call.
    earlier: tuple[Value, ...] | None = None
    returned: Value | None = None  # The result of the function that a step has left.
    notes: tuple[str, ...] = ()
