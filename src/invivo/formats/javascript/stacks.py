"""The places in a stack trace of V8, and in the messages of JavaScript's compilers."""

import re
from typing import NamedTuple
from urllib.parse import unquote

# Longer lines are no frames: a module made of a `data:` URL has its whole text for a name.
_WIDEST_LINE = 2000
_FRAME = re.compile(
    r"\s+at (?:async )?(?:(?P<function>[^/\\]*?) \()?(?P<file>.+):(\d+):\d+\)?(?: \{)?"
)
_SOURCE = r"(?P<file>\S.*?\.[cm]?[jt]sx?)"
_IN_MESSAGES = (
    # Babel
    re.compile(rf"{_SOURCE}: .* \((?P<line>\d+):\d+\):?$"),
    # esbuild and TypeScript
    re.compile(rf"{_SOURCE}[:(](?P<line>\d+)[:,]\d+(?:: ERROR| - error|\): error)"),
    # V8
    re.compile(rf"{_SOURCE}:(?P<line>\d+)$"),
    # Oxc and SWC
    re.compile(rf"\s*(?:╭─|,-)\[ ?{_SOURCE}:(?P<line>\d+):\d+ ?\]"),
)


class Place(NamedTuple):
    """A source location. `file` is a path, or a built-in module such as `node:fs`."""

    function: str
    file: str
    line: int


def parse_stack(stack: str) -> list[Place]:
    """The frames that have a line, the innermost first."""
    frames = filter(None, map(_FRAME.fullmatch, _lines(stack)))
    return [Place(x["function"] or "", _path(x["file"]), int(x[3])) for x in frames]


def place_in_message(message: str) -> Place | None:
    """Where a compiler says that the first error is. The path may be relative."""
    for line in _lines(message):
        for pattern in _IN_MESSAGES:
            if found := pattern.match(line):
                return Place("", found["file"], int(found["line"]))
    return None


def _lines(text: str) -> list[str]:
    return [each for each in text.splitlines() if len(each) <= _WIDEST_LINE]


def _path(file: str) -> str:
    if not file.startswith("file://"):
        return file
    path = unquote(file.removeprefix("file://").partition("?")[0])
    return path[1:] if re.match(r"/[A-Za-z]:/", path) else path
