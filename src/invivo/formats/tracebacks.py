"""The last exception that a Python, Java or Go program printed, for when no debugger saw it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from invivo.formats.crash_output import PrintedFrame


class Printed(NamedTuple):
    """A printed exception, innermost frame first. `lines` are its indexes in the output."""

    type: str
    message: str
    frames: list[PrintedFrame]
    lines: range
    thread: str = ""
    causes: tuple["Printed", ...] = ()


_PYTHON_START = re.compile(
    r"\s*(?:[+|] )?(?:Exception Group )?Traceback \(most recent call last\):"
)
_PYTHON_FRAME = re.compile(r'  File "(.*)", line (\d{1,9})(?:, in (.*))?')
_PYTHON_LINK = re.compile(
    r"The above exception was the direct|During handling of the above|Exception in thread .*:$"
    r'|Process \S+:$|[\w.]+RemoteTraceback: $|"""$'
)
_JAVA_START = re.compile(r'(?:Exception in thread "(.*?)" |(Caused by: ))([\w.$]+)(?:: (.*))?')
_JAVA_FRAME = re.compile(r"\s+at ([^\s(]+)\((?:[^/()]*/)?(?:([^:()/]+):(\d{1,9})|[^()]*)\).*")
_JAVA_MORE = re.compile(r"\s+(?:\.\.\. \d+ more|Suppressed: .*|Caused by: .*)")
_GO_START = re.compile(r"(panic|fatal error): (.*?)(?: \[recovered.*\])?")
_GO_THREAD = re.compile(r"goroutine (\d{1,18}) .*:")
GO_STUCK = "test timed out after", "all goroutines are asleep"
_GO_WAITS_FOR_TESTS = "testing.(*T).Run", "testing.(*T).Parallel", "testing.tRunner.func1"
_GO_PLACE = re.compile(r"\t(.+):(\d{1,9})(?: \+0x[0-9a-f]+)?(?: fp=.*)?")


def python(lines: Sequence[str]) -> list[Printed]:
    """Parse each traceback, in the order of the output."""
    found = []
    for start in (at for at, line in enumerate(lines) if _PYTHON_START.fullmatch(line)):
        end = start + 1
        while end < len(lines) and lines[end].startswith(("  ", "Traceback (most")):
            if _PYTHON_START.fullmatch(lines[end]):
                break
            end += 1
        places = filter(None, map(_PYTHON_FRAME.fullmatch, lines[start:end]))
        frames = [PrintedFrame(each[3] or "", each[1], int(each[2])) for each in places][::-1]
        last = re.fullmatch(r"([\w.<>]+)(?:: (.*))?", lines[end]) if end < len(lines) else None
        name, message = "", ""
        if last:
            name, message = last[1], last[2] or ""
            end += 1
        found.append(Printed(name, message, frames, range(start, end)))
    return found


def links_python_tracebacks(line: str) -> bool:
    return bool(_PYTHON_LINK.match(line))


def java_frame(line: str) -> PrintedFrame | None:
    """Parse a frame. The module precedes the method in an exception, the file in a dump."""
    if (found := _JAVA_FRAME.fullmatch(line)) is None:
        return None
    method = re.sub(r"^[^$]*/", "", found[1])
    return PrintedFrame(method, found[2] or "", int(found[3]) if found[3] else None)


def java(lines: Sequence[str]) -> list[Printed]:
    found: list[Printed] = []
    for start, line in enumerate(lines):
        if (head := _JAVA_START.fullmatch(line)) is None:
            continue
        end, frames, is_own = start + 1, [], True
        while end < len(lines):
            if frame := java_frame(lines[end]):
                if is_own:
                    frames.append(frame)
            elif _JAVA_MORE.fullmatch(lines[end]):
                is_own = False
            else:
                break
            end += 1
        printed = Printed(head[3], head[4] or "", frames, range(start, end), head[1] or "")
        if not head[2]:
            found.append(printed)
        elif found and found[-1].lines.stop == start:
            outer = found[-1]
            span = range(outer.lines.start, end)
            found[-1] = outer._replace(lines=span, causes=(*outer.causes, printed))
    return found


def go(lines: Sequence[str]) -> list[Printed]:
    """Each panic, with the goroutine that it names first. `go test` shows one for each package."""
    heads = [(at, head) for at, line in enumerate(lines) if (head := _GO_START.fullmatch(line))]
    limits = [*(at for at, _ in heads[1:]), len(lines)]
    found = (_go_panic(lines, *each, limit) for each, limit in zip(heads, limits, strict=False))
    return [each for each in found if each.thread]


def _go_panic(lines: Sequence[str], start: int, head: re.Match[str], limit: int) -> Printed:
    goroutines: list[tuple[str, list[PrintedFrame]]] = []
    end = start + 1
    for at in range(start + 1, limit):
        if title := _GO_THREAD.fullmatch(lines[at]):
            goroutines.append((title[1], []))
        elif goroutines and (place := _GO_PLACE.fullmatch(lines[at])):
            if not lines[at - 1].startswith("created by"):
                function = lines[at - 1].rpartition("(")[0]
                goroutines[-1][1].append(PrintedFrame(function, place[1], int(place[2])))
            end = at + 1
    if head[2].startswith(GO_STUCK):
        # The first is then the timer, or the runner that waits for the test.
        goroutines.sort(key=lambda each: not _is_in_a_test(each[1]))
    thread, frames = goroutines[0] if goroutines else ("", [])
    return Printed(head[1], head[2], frames, range(start, end), thread)


def _is_in_a_test(frames: Sequence[PrintedFrame]) -> bool:
    functions = {each.function for each in frames}
    return "testing.tRunner" in functions and functions.isdisjoint(_GO_WAITS_FOR_TESTS)
