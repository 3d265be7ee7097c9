"""The `TestCase` elements in the XML reports of Catch2 and doctest, which are much alike."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element

from invivo.targets.api.model import TestOutcome, TestResult
from invivo.targets.testing.native.runner import Runner, expected_and_actual

_MAX_DEPTH = 100
_EQUALS = re.compile(r"\s==\s")
_NO_CHECK_FAILED = "no check failed, but it is marked as one that fails or as having a time limit"


class Check(NamedTuple):
    """A failed check, an exception or a crash."""

    element: Element
    message: str


def result_of(
    case: Element,
    name: str,
    passed: bool | None,
    runner: Runner,
    number: int,
    select: Callable[[], list[str]],
) -> TestResult:
    """Make a result. `passed` is the verdict, if there was one; `select` gives a rerun's flags.

    `number` says which test of its process it was.
    """
    test, file = runner.id_of(name), runner.file(case.get("filename", ""))
    # Most cases have nothing in them but the verdict.
    if passed and len(case) == 1:
        return TestResult(test, TestOutcome.PASSED, file=file)
    checks = list(_failed_checks(case, ()))
    has_died = passed is None or any(map(_is_crash, case.iter()))
    if passed and not has_died:
        outcome = TestOutcome.EXPECTED_FAILURE if checks else TestOutcome.PASSED
        return TestResult(test, outcome, file=file)
    expected, actual = _sides(checks[0].element) if checks else (None, None)
    has_thrown = bool(checks) and not has_died and _exception(checks[0].element) is not None
    message = "\n".join(each.message for each in checks)
    return TestResult(
        test,
        TestOutcome.UNFINISHED if has_died else TestOutcome.FAILED,
        pid=runner.program.pid if has_died else None,
        file=file,
        line=_line(case),
        error="exception" if has_thrown else "",
        message=message if message or has_died else _NO_CHECK_FAILED,
        expected=expected,
        actual=actual,
        frames=runner.frames((x.element.get("filename", ""), _line(x.element)) for x in checks),
        rerun=runner.rerun(*select()),
        rerun_cwd=runner.program.cwd,
        started_as=(runner.program.pid, number),
    )


def problem_of(runner: Runner, tests: list[TestResult], is_whole: bool) -> str:
    """Say why tests may be missing. After a crash both frameworks close the report early."""
    if tests and tests[-1].outcome is TestOutcome.UNFINISHED:
        return f"did not finish: {runner.name} ended in a test, and later tests did not run"
    return "" if is_whole else f"did not finish: the report of {runner.name} is cut off or damaged"


def _failed_checks(parent: Element, sections: tuple[str, ...]) -> Iterator[Check]:
    # Catch2 puts the texts of INFO before the check, and doctest inside it.
    hints = []
    for each in parent:
        if each.tag in ("Section", "SubCase") and len(sections) < _MAX_DEPTH:
            yield from _failed_checks(each, (*sections, each.get("name", "")))
        elif each.tag == "Info":
            hints.append(_text(each))
        else:
            if words := _failure_text(each):
                where = f" (in {' / '.join(sections)})" if sections else ""
                hints += map(_text, each.findall("Info"))
                yield Check(each, "\n".join([words + where, *hints]))
            hints = []


def _failure_text(element: Element) -> str:
    """Describe a failed check. Return "" if the element is not a failure."""
    kind = element.get("type", "")
    if element.tag in ("Exception", "FatalErrorCondition", "Failure"):
        return _text(element) or element.tag.lower()
    if element.tag == "Message" and kind != "WARNING":
        return _text(element.find("Text")) or "failure"
    if element.tag != "Expression" or element.get("success") != "false":
        return ""
    if kind.startswith("WARN") or kind in ("CHECK_NOFAIL", "CHECKED_IF", "CHECKED_ELSE"):
        return ""
    original, expanded = _text(element.find("Original")), _text(element.find("Expanded"))
    if (thrown := _exception(element)) is not None:
        return f"{kind}({original}) threw {_text(thrown)}"
    has_values = expanded and expanded != original
    return f"{kind}({original}) with {expanded}" if has_values else f"{kind}({original})"


def _is_crash(element: Element) -> bool:
    return element.tag == "FatalErrorCondition" or element.get("crash") == "true"


def _exception(element: Element) -> Element | None:
    return element if element.tag == "Exception" else element.find("Exception")


def _sides(element: Element) -> tuple[str, str] | tuple[None, None]:
    """Split the expected and the actual value, which the report has as one text around `==`."""
    if element.get("type", "").endswith("_FALSE") or _exception(element) is not None:
        return None, None
    sources = _EQUALS.split(_text(element.find("Original")))
    values = _EQUALS.split(_text(element.find("Expanded")))
    if len(sources) != 2 or len(values) != 2 or "{?}" in values:
        return None, None
    return expected_and_actual(sources, values)


def _text(element: Element | None) -> str:
    return "" if element is None else (element.text or "").strip()


def _line(element: Element) -> int | None:
    text = element.get("line", "")
    return (int(text) or None) if text.isdecimal() and len(text) < 10 else None
