"""Matching names against `*` and `?`."""

import bisect
import fnmatch
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate

from invivo.formats.symbol_names import plain_name, without_template_arguments


def has_wildcards(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern


def split_scope(pattern: str) -> tuple[str, str]:
    """The module of `module!name`, if it has one, and the rest."""
    scope, bang, rest = pattern.partition("!")
    return (scope, rest) if bang and not scope.endswith("operator") else ("", pattern)


class Names:
    """A list of names that is searched as one string, which is several times quicker."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._joined = "\0".join(names)
        self._starts = [0, *accumulate(len(each) + 1 for each in names)]

    def matching(self, pattern: str) -> list[int]:
        """Return the indexes of the names that match, in whole or after a `::`.

        A function matches by its plain name too, and a template without its arguments.
        """
        # Brackets are part of C++ names, so they match themselves.
        matches = re.compile(fnmatch.translate(pattern.replace("[", "[[]"))).match
        candidates = self._containing(max(re.split(r"[*?]|::|[(<]", pattern), key=len))
        return [each for each in candidates if any(map(matches, _forms(self._names[each])))]

    def _containing(self, literal: str) -> Iterator[int]:
        at = 0
        while self._names and (at := self._joined.find(literal, at)) >= 0:
            position = bisect.bisect(self._starts, at) - 1
            yield position
            at = self._starts[position + 1]


def _forms(name: str) -> Iterator[str]:
    yield name
    if name.isidentifier():
        return
    plain = plain_name(name).replace("(anonymous namespace)::", "")
    for form in dict.fromkeys((plain, without_template_arguments(plain))):
        parts = form.split("::")
        for start in range(max(len(parts) - 8, 0), len(parts)):
            # A part of a template's argument is no name of the function.
            if "".join(parts[:start]).count("<") == "".join(parts[:start]).count(">"):
                yield "::".join(parts[start:])
