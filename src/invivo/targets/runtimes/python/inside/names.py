"""Which functions a trace's names mean."""

from __future__ import annotations

import fnmatch
import os
import re
import sys
from collections.abc import Iterator
from types import CodeType
from typing import Any, NamedTuple

from . import frames, instructions, objects, places, values
from .instructions import IS_A_FUNCTION


class Traced(NamedTuple):
    """A function that is traced. `selectors` are all that match; the first gives the details."""

    name: str
    selectors: list[int]
    family: str
    arguments: list[str]


class Names:
    """Matches names to the end of `module.Class.function`. In a library, one needs two parts."""

    def __init__(self, selectors: list[dict[str, Any]]) -> None:
        self._selectors = []
        for selector in sorted(selectors, key=lambda each: each["arguments"] is None):
            pattern = fnmatch.translate(selector["pattern"].replace("[", "[[]"))
            self._selectors.append((selector, re.compile(rf"(?:.*\.)?{pattern}")))

    def find(self, code: CodeType, module: Any) -> Traced | None:
        """Match a code object. `module` has the globals that it runs in."""
        file = code.co_filename
        if not code.co_flags & IS_A_FUNCTION or code.co_name[0] == "<" or frames.is_ours(file):
            return None
        owner = dict.get(module, "__name__")
        owner = owner if type(owner) is str else ""
        is_library = frames.is_library(file) or (file == "<string>" and owner != "__main__")
        candidates = [
            (selector, pattern)
            for selector, pattern in self._selectors
            if not is_library or ("." in selector["pattern"] and selector["pattern"][0] not in "*?")
        ]
        if not candidates:
            return None
        name = places.qualified_name(code)
        stem = os.path.splitext(os.path.basename(file))[0]
        whole = f"{stem if owner == '__main__' else owner}.{name}"
        found = [selector for selector, pattern in candidates if pattern.match(whole)]
        if not found:
            return None
        wanted = found[0]["arguments"]
        arguments = [x for x in instructions.parameters(code) if wanted is None or x in wanted]
        shown = values.clean(name if owner == "__main__" else whole)
        return Traced(shown, [each["id"] for each in found], found[0]["family"], arguments)

    def loaded(self) -> Iterator[Traced]:
        """The matches among the functions and methods of the modules that are loaded."""
        for module in list(sys.modules.values()):
            namespace = objects.own_dict(module) or {}
            for function in places.functions_in(namespace):
                is_at_home = function.__globals__ is namespace
                if is_at_home and (found := self.find(function.__code__, namespace)):
                    yield found
