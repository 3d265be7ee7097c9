"""Probes and stops, in terms that hold for every language."""

from dataclasses import dataclass, field
from enum import StrEnum

from invivo.core.redaction import SOURCE_CODE, TARGET_TEXT
from invivo.core.values import Value
from invivo.targets.model import Frame, Thread

MOST_PROBES = 64


@dataclass(frozen=True)
class Probe:
    """It fires at `where`, when `changes` changes, or when `throws` is thrown.

    With both `where` and `changes`, the watch begins at `where`. A hit counts if `when` holds,
    and the probe acts from hit number `hits` on.
    """

    where: str = ""
    changes: str = ""
    throws: str = ""
    when: str = field(default="", metadata=SOURCE_CODE)
    hits: int = 1
    show: tuple[str, ...] = ()
    stop: bool = True


@dataclass(frozen=True)
class BoundProbe:
    """`places` are where it really is. Without any, `pending` says why."""

    id: int
    probe: Probe
    places: tuple[Frame, ...] = ()
    watching: str = ""
    pending: str = ""
    count: int = 0


@dataclass(frozen=True)
class Hit:
    """`values` are the probe's `show`. `problem` says why its `when` could not be evaluated.

    A watch has the value `before` and `after`; an exception has its type as `thrown`.
    """

    probe: int
    number: int
    thread: int
    frame: Frame | None = None
    values: tuple[Value, ...] = ()
    before: Value | None = None
    after: Value | None = None
    thrown: str = ""
    message: str = field(default="", metadata=TARGET_TEXT)
    problem: str = ""


@dataclass(frozen=True)
class ProbeLog:
    """The first and the last hits of a probe in a run."""

    probe: BoundProbe
    hits: tuple[Hit, ...]
    retired: bool = False


class Action(StrEnum):
    CONTINUE = "continue"
    OVER = "over"
    INTO = "into"
    OUT = "out"
    PAUSE = "pause"
    WAIT = "wait"


class Reason(StrEnum):
    PROBE = "probe"
    STEP = "step"
    PAUSE = "pause"


@dataclass(frozen=True)
class Stop:
    """The innermost user frame of `thread` has its variables.

    `earlier` are that frame's variables at the stop before, if it was the same call.
    """

    revision: int
    reason: Reason
    pid: int
    thread: Thread
    hit: Hit | None = None
    earlier: tuple[Value, ...] | None = None
    returned: Value | None = None
    notes: tuple[str, ...] = ()
