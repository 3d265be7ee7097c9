"""Where the functions of a Go package are declared."""

import bisect
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from invivo.targets.common.source import Sources

_MAX_FILES = 5000
_FUNCTION = re.compile(r"func (\([^)]*\) *)?(\w+)[(\[]")
_MODULE = re.compile(r'module\s+"?([^\s"]+)')


class Declaration(NamedTuple):
    """A function or method. `is_external` is set in a package whose name ends in `_test`."""

    name: str
    file: str
    line: int
    is_method: bool
    is_external: bool


class Declarations:
    """The declarations in one package's folder. Each file is read once, when first needed."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._sources = Sources()
        self._files: dict[str, list[Declaration]] = {}

    def of_test(self, name: str, files: Iterable[str] = ()) -> Declaration | None:
        """Find a test. A subtest is found as its test, or as the method that a suite runs.

        `files` are where it failed. They decide between namesakes, as for different systems.
        """
        function, *subtests = name.split("/")
        methods = [x for each in subtests if each.startswith("Test") for x in self._named(each)]
        methods = [each for each in methods if each.is_method]
        functions = [each for each in self._named(function) if not each.is_method]
        known = set(files)
        found = [each for each in methods if each.file in known or len(methods) == 1]
        found += sorted(functions, key=lambda each: each.file not in known)
        return next(iter(found), None)

    def function_at(self, file: str, line: int) -> str:
        declarations = self._in_file(file)
        at = bisect.bisect_right(declarations, line, key=lambda each: each.line)
        return declarations[at - 1].name if at else ""

    def path_of(self, file: str) -> str | None:
        """Find a file that Go gave by its bare name, or under `-trimpath` by an import path."""
        if not os.path.isabs(file):
            file = os.path.join(self.folder, os.path.basename(file))
        return file if self._sources.text(file).lines else None

    def _named(self, name: str) -> list[Declaration]:
        return self._by_name.get(name, [])

    @cached_property
    def _by_name(self) -> dict[str, list[Declaration]]:
        found: dict[str, list[Declaration]] = {}
        with suppress(OSError):
            names = sorted(x for x in os.listdir(self.folder) if x.endswith("_test.go"))
            for name in names[:_MAX_FILES]:
                for each in self._in_file(os.path.join(self.folder, name)):
                    found.setdefault(each.name, []).append(each)
        return found

    def _in_file(self, file: str) -> list[Declaration]:
        if file not in self._files:
            lines = self._sources.text(file).lines
            clause = next((each for each in lines if each.startswith("package ")), "")
            is_external = bool(re.match(r"package \w+_test\b", clause))
            self._files[file] = [
                Declaration(found[2], file, number, bool(found[1]), is_external)
                for number, line in enumerate(lines, 1)
                if (found := _FUNCTION.match(line))
            ]
        return self._files[file]


def folder_of(package: str, cwd: str) -> str:
    """A package's folder, by the `go.mod` at or above `cwd`. For another module it is `cwd`."""
    sources = Sources()
    for root in (Path(cwd), *Path(cwd).parents):
        for module in filter(None, map(_MODULE.match, sources.text(str(root / "go.mod")).lines)):
            if f"{package}/".startswith(f"{module[1]}/"):
                return str(root / package.removeprefix(module[1]).lstrip("/"))
    return cwd
