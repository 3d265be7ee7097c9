"""The names under which Delve finds the places of a probe."""

import re
from collections.abc import Callable
from contextlib import suppress

from invivo.targets.common.source import SourceTree

_MAX_FILES, _LARGEST_FILE = 5000, 1 << 20
_MAX_FUNCTIONS = 16
# Delve names no more than this many, so there may be others.
_MAX_CANDIDATES = 5
_AMBIGUOUS = re.compile(r" ambiguous: (.*?)…?$")


def declared(function: str, tree: SourceTree) -> list[str]:
    """The user's functions and methods of a bare name, since the runtime has many an `add`."""
    if not function.isidentifier():
        return [function]
    receiver = r"\((?:\w+ +)?(\*?)(\w+)(?:\[[^\]]*\])?\) "
    definition = re.compile(rf"(?m)^func (?:{receiver})?{function}[(\[]")
    names = set()
    for file in tree.with_suffix(".go")[:_MAX_FILES]:
        with suppress(OSError), open(file, errors="replace") as stream:
            text = stream.read(_LARGEST_FILE)
            if package := re.search(r"^\W?package (\w+)", text, re.MULTILINE):
                owners = (f"(*{x[2]})" if x[1] else x[2] for x in definition.finditer(text))
                names |= {".".join(filter(None, (package[1], x, function))) for x in owners}
    return sorted(names) if 0 < len(names) <= _MAX_FUNCTIONS else [function]


def after_a_refusal(name: str, error: str, is_library: Callable[[str], bool]) -> list[str]:
    """Other names to try. `is_library` judges a file."""
    file, _, line = name.rpartition(":")
    has_no_code = "could not find statement" in error or "can not be enabled" in error
    if line.isdecimal() and has_no_code:
        return [f"{file}:{int(line) + 1}"]
    if not (found := _AMBIGUOUS.search(error)):
        return []
    candidates = found[1].split(", ")
    if line.isdecimal():
        own = [each for each in candidates if not is_library(each)]
        return [f"{own[0]}:{line}"] if len(own) == 1 and own[0] != file else []
    if name.isidentifier():
        return [f"main.{name}"]
    # The compiler gives a method of `T` a wrapper for `*T`, which would count each call again.
    unwrapped = {each: re.sub(r"\(\*(.*)\)", r"\1", each) for each in candidates}
    methods = [x for x in candidates if unwrapped[x] == x or unwrapped[x] not in candidates]
    return sorted(methods) if len(candidates) < _MAX_CANDIDATES else []
