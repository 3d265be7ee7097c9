"""One test that failed, as lines: where, what differed, and its values."""

import os
import re
import shlex

from invivo.answers.differences import difference_lines
from invivo.answers.failures import related_lines
from invivo.answers.formatting import joined
from invivo.answers.frames import user_stack, values_line
from invivo.core.text import Page, clip, count
from invivo.core.values import Value
from invivo.targets.api.model import Failure, FailureKind, Frame, TestOutcome, TestResult

_FRAMES = 4
_FRAMES_WITH_VALUES = 3
_WIDTH = 240
_SOURCE_WIDTH = 120
# These say no more than that a check failed.
_CHECKS = ("AssertionError", "AssertionFailedError", "ComparisonFailure")
# The words that frameworks put around the two values.
_FILLERS = frozenset(
    {"assert", "assertion", "expected", "want", "got", "actual", "but", "was", "is", "not"}
    | {"equal", "equality", "of", "these", "values", "to", "be", "strictly", "deep", "deeply"}
    | {"left", "right", "failed", "which", "with", "object", "received"}
)


def has_only_failed(failure: Failure) -> bool:
    """Whether it is a test's failure that ended no process."""
    if failure.test is None:
        return False
    return failure.test.outcome is not TestOutcome.UNFINISHED or failure.kind is FailureKind.TEST


def failed_test_title(failure: Failure, page: Page, with_error: bool = False) -> str:
    """The test's name and its own line, wherever the error was raised."""
    test = failure.test
    assert test is not None
    frame = _frame_of(test, failure)
    file, line = (frame.file, frame.line) if frame else (test.file, test.line)
    title = clip(_short_id(test), 200)
    if file and test.outcome is not TestOutcome.NOT_LOADED:
        title = f"{page.path(file)}:{line} {title}" if line else f"{page.path(file)} {title}"
    if test.outcome is not TestOutcome.FAILED:
        title += f" {test.outcome.verb}"
    if with_error:
        return f"{title}   {clip(' '.join(error_lines(test, failure, 1)[:1]), 120)}".rstrip()
    if frame and frame.source and test.outcome is not TestOutcome.NOT_LOADED:
        title += f"   {clip(frame.source, _SOURCE_WIDTH)}"
    return title


def failed_test_lines(failure: Failure, page: Page, most: int) -> list[str]:
    """The title, error and stack. `most` limits the lines of the message and of the diff."""
    test = failure.test
    assert test is not None
    lines = [failed_test_title(failure, page)]
    lines += [f"    {each}" for each in error_lines(test, failure, most)]
    shown: set[Value] = set()
    for thread in failure.threads[:1]:
        frames = [each for each in thread.frames if not each.library]
        if frames[:1] == [_frame_of(test, failure)] and test.outcome is not TestOutcome.NOT_LOADED:
            if values := values_line(frames[0], shown):
                lines.append(f"    {values}")
        elif frames:
            lines += user_stack(thread, page, _FRAMES, _FRAMES_WITH_VALUES, shown)
    return lines + related_lines(failure, page, shown)


def rerun_line(failure: Failure, page: Page) -> list[str]:
    if failure.test is None or not failure.test.rerun:
        return []
    folder = page.within(failure.test.rerun_cwd)
    where = "" if folder in (".", "") else f" in {folder}"
    command = clip(shlex.join(failure.test.rerun), 1000)
    return [f"    to run it alone{where}: {command}"]


def _frame_of(test: TestResult, failure: Failure) -> Frame | None:
    """The frame of the test's own function, or else the outermost in its file."""
    own = [x for thread in failure.threads[:1] for x in thread.frames if x.file and not x.library]
    in_its_file = [each for each in own if each.file == test.file]
    test_function = test.id.partition("[")[0]
    for frame in in_its_file:
        name = frame.function
        if name and (name == test.name or test_function.endswith(name.rpartition(".")[2])):
            return frame
    if in_its_file:
        return in_its_file[-1]
    return own[-1] if own and not test.file else None


def _short_id(test: TestResult) -> str:
    """The test's id without its file, which the title names already."""
    for separator in ("::", " > "):
        file, found, rest = test.id.partition(separator)
        if found and test.file and os.path.basename(file) == os.path.basename(test.file):
            return rest
    return test.id


def error_lines(test: TestResult, failure: Failure, most: int) -> list[str]:
    is_seen = failure.kind not in (FailureKind.TEST, FailureKind.PANIC)
    error, message = (failure.summary, failure.message) if is_seen else (test.error, test.message)
    if test.expected is None or test.actual is None:
        return _message_lines(error, message or failure.message, most)
    difference = difference_lines(test.expected, test.actual, most)
    if error.endswith(_CHECKS):
        error = ""
    frame = _frame_of(test, failure)
    if _only_repeats(message, test.expected, test.actual, frame.source if frame else ""):
        message = ""
    return [*difference, *_message_lines(error, message, min(most, 4))]


def _only_repeats(message: str, expected: str, actual: str, source: str) -> bool:
    """Whether the message adds no word to the two values and the source line in the title."""
    rest = " ".join(message.split())
    for value in sorted((expected, actual), key=len, reverse=True):
        rest = rest.replace(" ".join(value.split()), " ", 1)
    return _words(rest) <= _FILLERS | _words(source[:_SOURCE_WIDTH])


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def _message_lines(error: str, message: str, most: int) -> list[str]:
    first, *rest = [each.rstrip() for each in message.splitlines() if each.strip()] or [""]
    head = f"| {first}" if first and not error else joined(": ", error, first)
    lines = [clip(head, 2 * _WIDTH)]
    lines += [f"| {clip(x.expandtabs(4), _WIDTH)}" for x in rest[: most - 1]]
    if len(rest) >= most:
        lines.append(f"(and {count(len(rest) - most + 1, 'more line')})")
    return [each for each in lines if each]
