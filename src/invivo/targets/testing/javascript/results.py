"""Makes test results of the entries in a journal."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from invivo.formats.javascript.declarations import Declarations
from invivo.formats.javascript.stacks import Place, parse_stack, place_in_message
from invivo.targets.api.model import Frame, TestOutcome, TestResult
from invivo.targets.common.source import Sources
from invivo.targets.testing.javascript.journal import Entry, SuiteFile, Thrown

MAX_FRAMES = 64

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_DEPENDENCY = re.compile(r"[/\\](?:node_modules|\.yarn)[/\\]")

Rerun = Callable[[SuiteFile, Sequence[str]], tuple[str, ...]]


class FileResults:
    """The results of one file of tests. Their ids have its path from `root`."""

    def __init__(self, file: SuiteFile, root: str, rerun: Rerun, rerun_cwd: str) -> None:
        self._file = file
        self._path = os.path.normpath(file.path)
        self._rerun = rerun
        self._rerun_cwd = rerun_cwd
        name = self._path
        # On Windows, a file on another drive has no relative path.
        with suppress(ValueError):
            name = os.path.relpath(name, root).replace(os.sep, "/")
        self._id = f"[{file.project}] {name}" if file.project else name

    def of(self, entries: Iterable[Entry], finds_failing: bool) -> Iterator[TestResult]:
        """Yield the results. Set `finds_failing` if the runner reports `test.failing` as a pass."""
        finds_failing = finds_failing and ".failing" in self._source
        namesakes: Counter[tuple[str, ...]] = Counter()
        for entry in _without_consequences(list(entries)):
            test_id, outcome = " > ".join((self._id, *entry.titles)), entry.outcome
            position = namesakes[entry.titles]
            namesakes[entry.titles] += 1
            if outcome.is_failure:
                yield self._failed(test_id, entry, position)
                continue
            if finds_failing and outcome is TestOutcome.PASSED:
                declaration = self._declarations.named(entry.titles, position)
                if declaration and "failing" in declaration.modifiers:
                    outcome = TestOutcome.EXPECTED_FAILURE
            yield TestResult(test_id, outcome, file=self._path)

    def _failed(self, test_id: str, entry: Entry, position: int) -> TestResult:
        frames = frames_of(entry.errors[0], self._rerun_cwd) if entry.errors else ()
        lines = [each.line for each in frames if each.file == self._path and each.line]
        line = entry.line
        if entry.titles and (found := self._declarations.find(entry.titles, position, lines)):
            line = found.line
        first = entry.errors[0] if entry.errors else None
        is_test = entry.outcome is not TestOutcome.NOT_LOADED
        # Given the file, any other test in it would be taken for proof that a suite now loads.
        is_suite = bool(entry.titles) and not is_test
        return TestResult(
            test_id,
            entry.outcome,
            file="" if is_suite else self._path,
            line=None if is_suite else line,
            error=first.name if first else "",
            message=message_of(entry.errors),
            expected=first.expected if first else None,
            actual=first.actual if first else None,
            frames=frames,
            rerun=self._rerun(self._file, entry.titles if is_test else ()),
            rerun_cwd=self._rerun_cwd,
        )

    @cached_property
    def _source(self) -> str:
        return "\n".join(Sources().text(self._path).lines)

    @cached_property
    def _declarations(self) -> Declarations:
        return Declarations(self._source)


def message_of(errors: Iterable[Thrown]) -> str:
    """Join the errors' messages, each once: a retried test has the same error for each try."""
    messages = dict.fromkeys(_COLOUR.sub("", each.message) for each in errors)
    return "\n".join(x for each in messages for x in each.splitlines() if x.strip())


def frames_of(error: Thrown, folder: str) -> tuple[Frame, ...]:
    """Parse an error's stack. A compiler's is its own, so the place in its message goes first."""
    places = parse_stack(_COLOUR.sub("", error.stack))[:MAX_FRAMES]
    is_syntax_error = "SyntaxError" in f"{error.name} {error.message}"
    is_compilers = is_syntax_error or not any(map(_is_users, places))
    if is_compilers and (named := place_in_message(message_of([error]))):
        path = os.path.join(folder, named.file)
        if os.path.isfile(path):
            places.insert(0, named._replace(file=path))
    return tuple(
        Frame(index, each.function, _normal(each.file), each.line, library=not _is_users(each))
        for index, each in enumerate(places)
    )


def _is_users(place: Place) -> bool:
    return os.path.isabs(place.file) and not _DEPENDENCY.search(place.file)


def _normal(file: str) -> str:
    return os.path.normpath(file) if os.path.isabs(file) else file


def _without_consequences(entries: list[Entry]) -> Iterator[Entry]:
    """Leaves out what only follows from another entry.

    That is a test that never ran since its suite could not be set up, and a suite or a file that
    did not finish since one of its tests did not. Such a test gets the file's error.
    """
    broken = {x.titles: x for x in entries if x.outcome is TestOutcome.NOT_LOADED}
    unfinished = (x for x in entries if x.outcome is TestOutcome.UNFINISHED)
    interrupted = {suite for each in unfinished for suite in _enclosing(each)}
    if not broken and not interrupted:
        yield from entries
        return
    for entry in entries:
        if entry.is_cancelled or entry.outcome is TestOutcome.SKIPPED:
            if broken.keys().isdisjoint(_enclosing(entry)):
                yield entry
        elif entry.outcome is TestOutcome.UNFINISHED:
            if entry.titles not in interrupted:
                yield entry._replace(errors=broken[()].errors) if () in broken else entry
        elif entry.titles or not interrupted:
            yield entry


def _enclosing(entry: Entry) -> Iterator[tuple[str, ...]]:
    return (entry.titles[:depth] for depth in range(len(entry.titles)))
