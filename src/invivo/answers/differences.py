"""An expected and an actual value as lines that show where they differ."""

import difflib
from collections.abc import Iterator

from invivo.core.redaction import MASK
from invivo.core.text import clip, count
from invivo.diagnose.test_reports import around_difference

DIFF_HEADING = "expected (-) and got (+):"

_ON_ONE_LINE = 90
_WIDTH = 160
_MARGIN = 50
_CONTEXT_LINES = 2
# Comparing costs up to the square of this.
_MAX_LINES = 2000


def difference_lines(expected: str, actual: str, most: int) -> list[str]:
    if expected == actual:
        how = "differ in what is masked" if MASK in actual else "differ, but look alike"
        return [f"the two values {how}: {clip(actual, _WIDTH)}"]
    if "\n" in expected or "\n" in actual:
        lines = list(_changed_lines(expected.split("\n"), actual.split("\n")))
        if len(lines) > most + 1:
            left = sum(each.startswith(("| -", "| +")) for each in lines[most:])
            lines[most:] = [f"(and {count(left, 'more line')} of differences)"] if left else []
        if any(each.startswith("|   ") and MASK in each for each in lines):
            lines.append("(what is masked may differ too)")
        return [DIFF_HEADING, *lines]
    if len(expected) + len(actual) <= _ON_ONE_LINE:
        return [f"expected {expected}, got {actual}"]
    expected, actual = _narrowed(expected, actual)
    return [f"expected {expected}", f"got      {actual}"]


def _changed_lines(old: list[str], new: list[str]) -> Iterator[str]:
    matcher = difflib.SequenceMatcher(None, old[:_MAX_LINES], new[:_MAX_LINES])
    for position, group in enumerate(matcher.get_grouped_opcodes(_CONTEXT_LINES)):
        if position:
            yield "…"
        for kind, old_start, old_end, new_start, new_end in group:
            removed, added = old[old_start:old_end], new[new_start:new_end]
            if kind == "equal":
                yield from (f"|   {clip(each, _WIDTH)}" for each in removed)
                continue
            for at, pair in enumerate(zip(removed, added, strict=False)):
                removed[at], added[at] = _narrowed(*pair)
            yield from (f"| - {_visible(each)}" for each in removed)
            yield from (f"| + {_visible(each)}" for each in added)
    if max(len(old), len(new)) > _MAX_LINES:
        yield f"(only {_MAX_LINES:,} lines were compared)"


def _narrowed(first: str, second: str) -> tuple[str, str]:
    if max(len(first), len(second)) > _WIDTH:
        first, second = around_difference(first, second, _MARGIN)
    return clip(first, _WIDTH), clip(second, _WIDTH)


def _visible(line: str) -> str:
    """Mark the end of a line that is empty or ends in spaces, which can be the only difference."""
    return clip(line, _WIDTH) + ("⏎" if line != line.rstrip() or not line else "")
