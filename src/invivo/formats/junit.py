"""JUnit's results: Surefire's XML, a printed exception, and the values in a failed assertion."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from invivo.core.text import equal_ends
from invivo.formats.xml.tree import Element

_STACK = re.compile(r"\n[ \t]+at [^\s(]+\([^()\n]*\)")
_FRAMES = re.compile(r"(?:\n[ \t]+at [^\n]*)+")
_HEAD = re.compile(r"([\w.$]+)(?::\s?(.*))?", re.DOTALL)
_CAUSE = re.compile(r"^Caused by: (?:[\w$]+\.)*(.*)", re.MULTILINE)
_MAX_CAUSES = 4

# What stands before the expected value, between the two, and after the actual one.
_JUNIT_5 = "expected: <", "> but was: <", ">"
_JUNIT_4 = "expected:<", "> but was:<", ">"
_ASSERTJ = "expected: ", "\n but was: ", ""
_HAMCREST = "Expected: ", "\n     but: was ", ""
_OPENING = re.compile("[Ee]xpected:")
_HAMCREST_VALUE = re.compile(r'<(.*)>|(".*")', re.DOTALL)


class Case(NamedTuple):
    """A test as its runner names it. `traces` has the printed exceptions of one that failed."""

    owner: str
    name: str
    traces: tuple[str, ...] = ()
    is_skipped: bool = False
    is_flaky: bool = False
    suite: str = ""  # The class of its report, since `owner` can be a display name.
    values: tuple[str, str] | None = None


class Thrown(NamedTuple):
    """A printed exception. `stack` has the lines of its own frames, and `causes` one line each."""

    type: str
    message: str
    stack: str
    causes: tuple[str, ...]


def cases_in(suite: Element) -> Iterator[Case]:
    for each in suite.all("testcase"):
        tags = {child.tag for child in each.children}
        yield Case(
            each.get("classname") or suite.get("name"),
            each.get("name"),
            tuple(_trace(x) for x in each.children if x.tag in ("failure", "error")),
            "skipped" in tags,
            "flakyFailure" in tags or "flakyError" in tags,
            suite.get("name"),
        )


def _trace(failure: Element) -> str:
    return failure.text.strip() or f"{failure.get('type') or 'Throwable'}: {failure.get('message')}"


def thrown_in(trace: str) -> Thrown:
    trace = trace.replace("\r\n", "\n")
    first = _STACK.search(trace)
    end = first.start() if first else len(trace)
    frames = _FRAMES.match(trace, end)
    head = _HEAD.fullmatch(trace[:end].strip())
    kind, message = (head[1], head[2] or "") if head else ("", trace[:end])
    causes = tuple(_CAUSE.findall(trace, end)[:_MAX_CAUSES])
    return Thrown(kind, message.strip(), frames[0] if frames else "", causes)


def compared_values(thrown: Thrown) -> tuple[str, str] | None:
    """The expected and the actual value, if the message has both of them whole and beyond doubt."""
    if not re.search("Assertion|ComparisonFailure", thrown.type):
        return None
    if len(_OPENING.findall(thrown.message)) != 1:
        # A value or the user's own words look like a part of the message.
        return None
    if values := _between(thrown.message, *_JUNIT_5):
        return values
    if values := _between(thrown.message, *_JUNIT_4):
        return _without_marks(*values) if thrown.type.endswith("ComparisonFailure") else values
    if values := _between(thrown.message, *_ASSERTJ):
        # It shortens a long collection, and may add a sentence about its comparator.
        if any("..." in each or re.search(r"\n\S", each) for each in values):
            return None
        return _unindented(values[0]), _unindented(values[1])
    if values := _between(thrown.message, *_HAMCREST):
        expected = _HAMCREST_VALUE.fullmatch(values[0].removeprefix("is "))
        actual = _HAMCREST_VALUE.fullmatch(values[1])
        # `anyOf` and `allOf` put their parts in brackets, so they do not match.
        if expected and actual:
            return expected[2] or expected[1], actual[2] or actual[1]
    return None


def _between(message: str, before: str, middle: str, after: str) -> tuple[str, str] | None:
    if message.count(before) != 1 or message.count(middle) != 1 or not message.endswith(after):
        return None
    expected, found, actual = message.partition(before)[2].partition(middle)
    return (expected, actual.removesuffix(after)) if found else None


def _without_marks(expected: str, actual: str) -> tuple[str, str] | None:
    """Undo JUnit 4's brackets round what differs. Return None if it cut a part to `...`."""
    head, tail = equal_ends(expected, actual)
    start, end = expected[:head], expected[len(expected) - tail :]
    is_cut = start.startswith("...") or end.endswith("...")
    if is_cut or not start.endswith("[") or not end.startswith("]"):
        return None

    def whole(text: str) -> str:
        return start[:-1] + text[len(start) : -len(end)] + end[1:]

    return whole(expected), whole(actual)


def _unindented(value: str) -> str:
    """Undo AssertJ's indentation of a value of several lines."""
    return value.replace("\n  ", "\n")[1:] if value.startswith("\n") else value
