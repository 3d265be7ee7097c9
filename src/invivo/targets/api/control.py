"""Probes and stops, in terms that hold for every language."""

import re
from dataclasses import dataclass, field
from enum import StrEnum

from invivo.core.redaction import SOURCE_CODE, TARGET_TEXT
from invivo.core.values import Limits, Value
from invivo.targets.api.model import Frame, Thread

MAX_PROBES = 64
IN_A_HIT = Limits(depth=1, items=8, text=120, nested_items=4, nested_text=60, nodes=60)
AT_A_STOP = Limits(depth=2, items=12, text=120, nested_items=8, nested_text=60, nodes=200)

_FIRST_ROWS, _LAST_ROWS = 20, 10
_FILE_AND_LINE = re.compile(r"(.*[^:]):([0-9]{1,9})")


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

    @property
    def file_and_line(self) -> tuple[str, int] | None:
        found = _FILE_AND_LINE.fullmatch(self.where)
        return (found[1].removeprefix("./"), int(found[2])) if found else None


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


def keep_row(rows: list[Hit], hit: Hit) -> None:
    rows.append(hit)
    del rows[_FIRST_ROWS:-_LAST_ROWS]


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
