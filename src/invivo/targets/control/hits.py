"""The hit rule: whether a probe that was reached acts, and what it does then.

It imports nothing of invivo's, so that a supervisor can apply it at the hit. The Python agent and
`Probe.java` have the same rule in their own processes; one table of cases tests all three.
"""

from typing import NamedTuple, Protocol

# In a run, a probe is disabled after this many rows, or a hot one would slow it to a crawl.
MAX_ROWS = 1000


class ProbeSettings(Protocol):
    """The fields of a `Probe` that the rule reads."""

    @property
    def where(self) -> str: ...

    @property
    def changes(self) -> str: ...

    @property
    def hits(self) -> int: ...

    @property
    def show(self) -> tuple[str, ...]: ...

    @property
    def stop(self) -> bool: ...


class Condition(NamedTuple):
    """What a probe's `when` came to. `problem` says why it could not be evaluated."""

    holds: bool = True
    problem: str = ""


class Decision(NamedTuple):
    """The number of hits so far, and whether the probe acts: that is, stops or logs."""

    number: int
    acts: bool


def decide(probe: ProbeSettings, count: int, condition: Condition) -> Decision:
    """Count a hit if `when` holds, and act from hit number `hits` on.

    A `when` that cannot be evaluated counts nothing and acts at once, so that the user sees why.
    """
    if condition.problem:
        return Decision(count, acts=True)
    if not condition.holds:
        return Decision(count, acts=False)
    return Decision(count + 1, acts=count + 1 >= probe.hits)


def stops(probe: ProbeSettings, problem: str) -> bool:
    """Whether a hit that acts stops a program under control. Otherwise it is logged."""
    return probe.stop or bool(problem)


def shows_variables(probe: ProbeSettings) -> bool:
    """Whether a hit records its frame's variables, as a logging probe without `show` does."""
    return bool(probe.where) and not (probe.show or probe.stop or probe.changes)


def is_last_row(probe: ProbeSettings, number: int, problem: str) -> bool:
    """Whether a run disables the probe after this hit."""
    return bool(problem) or number - probe.hits + 1 >= MAX_ROWS
