"""The reports of Go's race detector."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from invivo.formats.crash_output import PrintedFrame, PrintedStack

HEADING = "WARNING: DATA RACE"

_RULE = "=" * 18
_PLACE = re.compile(r" {6}(.+):(\d{1,9})(?: \+0x[0-9a-f]+)?")
_NOISE = re.compile(r" at 0x[0-9a-f]+| \((?:running|finished)\)|(?: at)?:$")


class Race(NamedTuple):
    """One data race. `lines` are the indexes of its report in the output."""

    stacks: list[PrintedStack]  # The access, the earlier one, and where their goroutines began.
    lines: range


def races(lines: Sequence[str]) -> list[Race]:
    found = []
    for heading in (at for at, line in enumerate(lines) if line == HEADING):
        stacks, end = _stacks(lines, heading + 1)
        start = heading - 1 if heading and lines[heading - 1] == _RULE else heading
        if stacks and stacks[0].frames:
            found.append(Race(stacks, range(start, end)))
    return found


def _stacks(lines: Sequence[str], start: int) -> tuple[list[PrintedStack], int]:
    stacks: list[PrintedStack] = []
    end = start
    for at in range(start, len(lines)):
        line = lines[at]
        if line == _RULE:
            return stacks, at + 1
        if line == HEADING:
            break
        if line.endswith(":") and "oroutine" in line:
            title = _NOISE.sub("", line)
            stacks.append(PrintedStack(title[:1].lower() + title[1:], []))
        elif stacks and (place := _PLACE.fullmatch(line)):
            function = lines[at - 1].strip().removesuffix("()")
            stacks[-1].frames.append(PrintedFrame(function, place[1], int(place[2])))
            end = at + 1
    return stacks, end
