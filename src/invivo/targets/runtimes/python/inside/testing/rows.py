"""Writes what happens to each test, as rows that `python/results.py` reads."""

from __future__ import annotations

from codecs import unicode_escape_encode
from os import getpid

from .. import failures, frames, hooks, objects, values
from . import comparisons

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

MAX_FRAMES = 12
MAX_MESSAGE = 4000
# Of the tests that fail in one place with one type of error, so many are described with values.
_DESCRIBED_OF_A_CAUSE = 2
_DESCRIBED = 32
# For the expected and actual values of all tests together.
_MAX_COMPARED_CHARACTERS = 8 << 20

# The runner in this process. One that a test of it starts is not reported.
running: object = None
_causes: dict[object, int] = {}
_compared_characters = 0


def write(*rows: Sequence[object]) -> None:
    """Write rows, each a kind and its fields. They are not buffered, so that none is lost."""
    start = b"@%d\t" % getpid()
    lines = b""
    for row in rows:
        lines += start + b"\t".join([unicode_escape_encode(str(x))[0] for x in row]) + b"\n"
    hooks.append(lines, is_frequent=True)


def write_failure(
    test: str, error: BaseException, context: str = "", compared: comparisons.Compared | None = None
) -> None:
    """Write a failure. `context` names the part of the test, such as a fixture or a subtest."""
    try:
        _write_failure(test, error, context, compared)
    except Exception:
        # The tests must go on as they would have.
        write(("failure", test, objects.type_name(error), context))


def _write_failure(
    test: str, error: BaseException, context: str, compared: comparisons.Compared | None
) -> None:
    global _compared_characters
    places = failures.places(error)
    stack = [frames.describe(frame, at, line) for at, (frame, line) in enumerate(places)]
    stack = failures.with_syntax_error(error, stack)
    shown = [each for each in stack if not each["library"]][:MAX_FRAMES] or stack[:1]
    kind, message = objects.type_name(error), failures.message_of(error, MAX_MESSAGE)
    rows: list[Sequence[object]] = []
    difference = None
    if _compared_characters < _MAX_COMPARED_CHARACTERS:
        difference = comparisons.difference(error, places, compared)
    if difference:
        expected, actual, message = difference
        _compared_characters += len(expected) + len(actual)
        rows.append(("compared", test, values.clean(expected), values.clean(actual)))
    message = f"{context}: {message}".removesuffix(": ") if context else message
    fields = ("index", "function", "file", "line", "library")
    flat = [each.get(name) or "" for each in shown for name in fields]
    write(("failure", test, kind, values.clean(message), *flat), *rows)
    has_own_code = any(not each["library"] for each in shown)
    if has_own_code and _is_to_be_described((kind, shown[0]["file"], shown[0]["line"])):
        hooks.report(error, "test", test=test)


def _is_to_be_described(cause: object) -> bool:
    if sum(_causes.values()) >= _DESCRIBED or _causes.get(cause, 0) >= _DESCRIBED_OF_A_CAUSE:
        return False
    _causes[cause] = _causes.get(cause, 0) + 1
    return True
