"""Reads the journal that the code in `inside` writes: one JSON object a line.

    {"begin": {"filters": [...], "watch": false}}     the runner is about to run tests
    {"file": ..., "project": ..., "tests": [...]}     results of some tests of one file
    {"end": true, "errors": [...]}                    it is done; the errors are outside any test
    {"exit": 1}                                       its process ends with this status
    {"problem": ...}                                  the code in `inside` went wrong

A test's result replaces the earlier one with its `key`, or with `replace`, all of the file's tests.
"""

import json
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from invivo.core.text import printable
from invivo.targets.api.model import TestOutcome

# A test of node:test that was stopped because its suite or its parent ended.
_CANCELLED = "cancelled"
_OUTCOMES = {**{each.value: each for each in TestOutcome}, _CANCELLED: TestOutcome.FAILED}


class Thrown(NamedTuple):
    """An error, or a check that failed."""

    name: str
    message: str
    stack: str
    expected: str | None
    actual: str | None


class Entry(NamedTuple):
    """A test, a suite or a file. `titles` has those of the enclosing suites, and its own."""

    titles: tuple[str, ...]
    outcome: TestOutcome
    errors: tuple[Thrown, ...] = ()
    line: int | None = None
    is_cancelled: bool = False


class SuiteFile(NamedTuple):
    """A file of tests. `group` tells apart the projects that run it and have no name."""

    project: str
    path: str
    group: str


@dataclass
class Journal:
    """What one runner's process has reported."""

    has_begun: bool = False
    has_ended: bool = False
    is_watching: bool = False
    matches_full_names: bool = False
    exit_status: int | None = None
    filters: tuple[str, ...] = ()  # The arguments by which it chose its files.
    problem: str = ""
    errors: tuple[Thrown, ...] = ()
    files: dict[SuiteFile, dict[object, Entry]] = field(default_factory=dict)
    parents: set[tuple[str, ...]] = field(default_factory=set)  # The tests that have subtests.


def parse_journal(data: bytes) -> Journal:
    """A damaged line is a `problem`, and the other lines still count."""
    journal = Journal()
    for line in data.decode(errors="replace").split("\n"):
        try:
            if line:
                _add(journal, json.loads(line))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            journal.problem = "did not finish: its results are cut short or damaged"
    return journal


def _add(journal: Journal, record: Any) -> None:
    if "tests" in record:
        _add_tests(journal, record)
    elif "begin" in record:
        journal.has_begun = True
        journal.is_watching = bool(record["begin"].get("watch"))
        journal.matches_full_names = bool(record["begin"].get("matchesFullNames"))
        journal.filters = tuple(map(_text, record["begin"].get("filters", ())))
    elif "end" in record:
        journal.has_ended = True
        journal.errors = tuple(map(_thrown, record.get("errors", ())))
    elif "exit" in record:
        journal.exit_status = _number(record["exit"])
    else:
        journal.problem = _text(record["problem"])


def _add_tests(journal: Journal, record: Any) -> None:
    project, group = record.get("project", ""), record.get("group", "")
    file = SuiteFile(_text(project), _text(record["file"]), _text(group))
    entries = journal.files.setdefault(file, {})
    if record.get("replace"):
        entries.clear()
    for test in record["tests"]:
        if "isParent" in test:
            journal.parents.add((file.path, *map(_text, test["titles"])))
        if test["outcome"] is None:
            entries.pop(test["key"], None)
            continue
        entries[test["key"]] = Entry(
            tuple(map(_text, test["titles"])),
            _OUTCOMES[test["outcome"]],
            tuple(map(_thrown, test.get("errors", ()))),
            _number(test.get("line")),
            test["outcome"] == _CANCELLED,
        )


def _thrown(error: Any) -> Thrown:
    expected, actual = (_text(error[x]) if x in error else None for x in ("expected", "actual"))
    name, message, stack = (_text(error[x]) for x in ("name", "message", "stack"))
    return Thrown(name, message, stack, expected, actual)


def _text(value: object) -> str:
    """Convert a value to text. A JavaScript string can hold half of a surrogate pair."""
    text = str(value)
    return text if text.isascii() else printable(text)


def _number(value: object) -> int | None:
    return value if isinstance(value, int) else None
