"""The hit rule: whether a probe that was reached acts, and what it does then.

It needs only the standard library, so that a supervisor can apply it at the hit. The Python agent
and `Probe.java` have it in their own processes; one table of cases tests all three.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from invivo.targets.api.control import Probe

# In a run, a probe is disabled after this many rows, or a hot one would slow it to a crawl.
MAX_ROWS = 1000


class Condition(NamedTuple):
    """What a probe's `when` came to. `problem` says why it could not be evaluated."""

    holds: bool = True
    problem: str = ""


class Decision(NamedTuple):
    """The number of hits so far, and whether the probe acts: that is, stops or logs."""

    number: int
    acts: bool


def decide(probe: Probe, count: int, condition: Condition) -> Decision:
    """Count a hit if `when` holds, and act from hit number `hits` on.

    A `when` that cannot be evaluated counts nothing and acts at once, so that the user sees why.
    """
    if condition.problem:
        return Decision(count, acts=True)
    if not condition.holds:
        return Decision(count, acts=False)
    return Decision(count + 1, acts=count + 1 >= probe.hits)


def stops(probe: Probe, problem: str) -> bool:
    """Whether a hit that acts stops a program under control. Otherwise it is logged."""
    return probe.stop or bool(problem)


def shows_variables(probe: Probe) -> bool:
    """Whether a hit records its frame's variables, as a logging probe without `show` does."""
    return bool(probe.where) and not (probe.show or probe.stop or probe.changes)


def is_last_row(probe: Probe, number: int, problem: str) -> bool:
    """Whether a run disables the probe after this hit."""
    return bool(problem) or number - probe.hits + 1 >= MAX_ROWS
