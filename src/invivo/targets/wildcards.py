"""Matching names against `*` and `?`."""

import fnmatch
import re
from collections.abc import Sequence


def has_wildcards(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern


def matching(pattern: str, names: Sequence[str]) -> list[int]:
    """The positions of the names that match, in whole or after a `::`, less any parameters."""
    # Brackets are part of C++ names, so they match themselves.
    matches = re.compile(fnmatch.translate(pattern.replace("[", "[[]"))).match
    literal = max(re.split(r"[*?]", pattern), key=len)
    candidates = [position for position, name in enumerate(names) if literal in name]
    return [each for each in candidates if any(map(matches, _spellings(names[each])))]


def _spellings(name: str) -> list[str]:
    if "::" not in name and "(" not in name:
        return [name]
    parts = name.replace("(anonymous namespace)::", "").partition("(")[0].split("::")
    return [
        name,
        *("::".join(parts[start:]) for start in range(max(len(parts) - 8, 0), len(parts))),
    ]
