"""A program's output on a page."""

from collections.abc import Sequence

from invivo.core.text import clip, cost
from invivo.targets.api.report import Line


def last_lines(lines: Sequence[Line], room: int) -> Sequence[Line]:
    start = len(lines)
    while start and (room := room - cost(output_line(lines[start - 1]))) >= 0:
        start -= 1
    return lines[min(start, len(lines) - 1) :]


def output_line(line: Line) -> str:
    text = clip(line.text.expandtabs(4), 300)
    if line.stream == "gap":
        return f"  ({text})"
    return f"  debug | {text}" if line.stream == "debug" else f"  | {text}"
