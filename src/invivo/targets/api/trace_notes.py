"""What a trace says of the functions that have breakpoints in place of a hook."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from invivo.core.text import clip, count
from invivo.targets.api.tracing import TracedFunction

WITH_BREAKPOINTS = "traced with breakpoints, which add about a millisecond to each call"
_NAMED = 5


class Drop(NamedTuple):
    """A function whose breakpoints cost too much, after so many `calls`."""

    calls: int
    why_no_hook: str
    was_named_exactly: bool


def about_drops(drops: Mapping[str, Drop]) -> list[str]:
    if not drops:
        return []
    name, first = next(iter(drops.items()))
    names = _listed([f"{clip(x, 120)} after {count(y.calls, 'call')}" for x, y in drops.items()])
    whose, advice = "its" if len(drops) == 1 else "their", "Trace a caller instead"
    if not all(each.was_named_exactly for each in drops.values()):
        advice += ", or give the exact name, which is traced for longer"
    return [
        f"stopped tracing {names}, because {whose} breakpoints slowed the program too much: "
        f"{whose} counts are partial. {clip(name, 120)} has no hook: "
        f"{first.why_no_hook.rstrip('.')}. {advice}"
    ]


def about_breakpoints(functions: Sequence[TracedFunction], reasons: Mapping[str, str]) -> list[str]:
    """`reasons` says why a function has no hook. Those with the most calls come first."""
    rows = (each for each in functions if each.function in reasons and "breakpoints" in each.engine)
    names = [each.function for each in sorted(rows, key=lambda each: -each.calls)]
    if not names:
        return []
    listed = _listed([clip(each, 120) for each in names])
    return [f"{listed}: {WITH_BREAKPOINTS} ({clip(names[0], 120)}: {reasons[names[0]]})"]


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more
