"""Why a Rust test failed, from what it printed."""

import dataclasses
import os
import re
from collections.abc import Sequence
from pathlib import Path

from invivo.formats import libtest, rust_asserts
from invivo.formats.libtest import Panic
from invivo.targets.api.model import Frame, TestResult
from invivo.targets.api.platform import Program
from invivo.targets.common.source import Sources

MAX_PANICS_OF_OTHER_THREADS = 3
# Of the source of one `assert_eq!`.
_MAX_LINES, _MAX_CHARACTERS = 200, 20_000
_LIBRARY = re.compile(r"^/rustc/|^library/|/rustlib/src/|/\.cargo/(?:registry|git)/")


class Explainer:
    """Completes the results of one harness. It remembers the sources that it read."""

    def __init__(self, harness: Program) -> None:
        # Paths are relative to the workspace, and cargo runs a test in its package's folder.
        self._roots = [harness.cwd, *map(str, Path(harness.cwd).parents)]
        self._roots += map(str, Path(harness.path).parents)
        self._paths: dict[str, str] = {}
        self._sources = Sources()

    def path(self, file: str) -> str:
        if file not in self._paths:
            self._paths[file] = locate(file, self._roots)
        return self._paths[file]

    def of_test(self, test: TestResult, output: str) -> TestResult:
        panics = libtest.panics(output)
        # Of a test's own panics, it has caught all but the last.
        own = next((each for each in reversed(panics) if each.thread == test.name), None)
        others = [each for each in panics if each.thread != test.name]
        lines = [
            f"thread '{each.thread}' panicked at {each.file}:{each.line}: {each.message}"
            for each in others[:MAX_PANICS_OF_OTHER_THREADS]
        ]
        if reason := libtest.harness_note(output) or libtest.returned_error(output):
            test = dataclasses.replace(test, frames=self._frames(own) if own else ())
        elif own:
            test = self._with_panic(test, own)
            reason = test.message
        else:
            # A panic hook of the test's own printed this.
            reason = "" if others else output.strip()
        return dataclasses.replace(test, message="\n".join(filter(None, [reason, *lines])))

    def of_doctest(self, test: TestResult, output: str) -> TestResult:
        """Explain a doctest. Its line is the example's: a panic's is in code that rustdoc made."""
        panics = libtest.panics(output)
        message = panics[-1].message if panics else libtest.returned_error(output)
        example = Frame(0, file=test.file, line=test.line)
        return dataclasses.replace(test, message=message or output.strip(), frames=(example,))

    def _with_panic(self, test: TestResult, panic: Panic) -> TestResult:
        test = dataclasses.replace(test, message=panic.message, frames=self._frames(panic))
        if (compared := libtest.compared(panic.message)) is None:
            return test
        lines = self._sources.text(self.path(panic.file)).lines
        source = "\n".join(lines[panic.line - 1 : panic.line + _MAX_LINES])
        message, actual, expected = compared
        if rust_asserts.expects_left(source[panic.column - 1 :][:_MAX_CHARACTERS]):
            expected, actual = actual, expected
        return dataclasses.replace(test, message=message, expected=expected, actual=actual)

    def _frames(self, panic: Panic) -> tuple[Frame, ...]:
        is_library = _LIBRARY.search(panic.file) is not None
        return (Frame(0, file=self.path(panic.file), line=panic.line, library=is_library),)


def locate(file: str, roots: Sequence[str]) -> str:
    """Make a path absolute, under the first of `roots` that has it, or else under the first."""
    paths = [os.path.normpath(os.path.join(root, file)) for root in roots]
    return next(filter(os.path.isfile, paths), paths[0])
