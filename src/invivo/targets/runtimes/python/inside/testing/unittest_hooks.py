"""Listens to unittest's `TextTestRunner`, which Django's runner uses too."""

from __future__ import annotations

import os
import sys
from functools import lru_cache

from .. import failures, frames, raises, snapshots
from . import comparisons, rows

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_IMPORT_FAILURE = "unittest.loader._FailedTest."


class _Listener:
    """Follows one result object. Each public method is called before the one of its name there."""

    def __init__(self, result: Any, can_rerun: bool) -> None:
        self.result = result
        self._can_rerun = can_rerun
        self._folder = os.getcwd()
        self._current: Any = None
        self._outcome = ""
        self._problem = ""
        rows.write(("begin", "unittest"))

    def startTest(self, test: Any) -> None:
        self._current, self._outcome = test, ""
        raises.at_a_new_test()
        if not (name := test.id()).startswith(_IMPORT_FAILURE):
            rows.write(("start", name))

    def addSuccess(self, test: Any) -> None:
        self._set(test, "passed")

    def addSkip(self, test: Any, reason: str) -> None:
        self._set(test, "skipped")

    def addExpectedFailure(self, test: Any, error: Any) -> None:
        self._set(test, "expected_failure")

    def addUnexpectedSuccess(self, test: Any) -> None:
        rows.write(("said", test.id(), "it is marked as expected to fail, and passed"))
        self._set(test, "failed")

    def addFailure(self, test: Any, error: Any) -> None:
        name = _name_of(test)
        rows.write_failure(name, error[1])
        self._set(test, "failed" if name == test.id() else "not_loaded")

    addError = addFailure

    def addSubTest(self, test: Any, subtest: Any, error: Any) -> None:
        if error:
            rows.write_failure(test.id(), error[1], subtest.id().removeprefix(test.id()).strip())
            self._set(test, "failed")

    def stopTest(self, test: Any) -> None:
        if self._outcome:
            self._write_result(test, self._outcome)
        else:
            self._problem = "did not report the outcome of every test"
        self._current = None

    def stopTestRun(self) -> None:
        rows.write(("end", self._problem))
        rows.running = None

    def _set(self, test: Any, outcome: str) -> None:
        if self._current is None:
            # Such as `setUpClass`, which is no test and is not started.
            self._write_result(test, outcome)
        elif self._outcome != "failed":
            self._outcome = outcome

    def _write_result(self, test: Any, outcome: str) -> None:
        name = _name_of(test)
        rows.write(("result", name, outcome, *_declaration(test)))
        if outcome == "failed" and self._can_rerun:
            command = sys.executable, *sys.orig_argv[1:], "-k", f"*{name}"
            rows.write(("rerun", name, self._folder, *command))


def listen_to(result_class: Any, before: Callable[[Any, str, Callable[..., object]], None]) -> None:
    def begin(result: Any) -> None:
        if rows.running is None:
            rows.running = _Listener(result, _was_started_by_main())

    def forward(name: str) -> Callable[..., None]:
        def hook(result: Any, *arguments: Any, **options: Any) -> None:
            if isinstance(rows.running, _Listener) and rows.running.result is result:
                getattr(rows.running, name)(*arguments, *options.values())

        return hook

    before(result_class, "startTestRun", begin)
    for name in vars(_Listener):
        if not name.startswith("_"):
            before(result_class, name, forward(name))
    case = sys.modules["unittest.case"]
    before(case.TestCase, "_formatMessage", _keep_operands)
    if sys.version_info < (3, 12):
        case._Outcome.success = property(lambda outcome: vars(outcome)["success"], _set_success)


def _keep_operands(*_arguments: object, **_options: object) -> None:
    caller = sys._getframe(1).f_back
    assert caller is not None
    comparisons.keep_operands(caller)


def _set_success(outcome: Any, success: bool) -> None:
    """Keep a failure's values, which pytest and Python 3.10 report only after `tearDown`."""
    before = vars(outcome).get("success")
    vars(outcome)["success"] = success
    error = sys.exc_info()[1]
    if before is None:
        snapshots.forget_all()
    elif before and not success and error is not None and type(error).__name__ != "SkipTest":
        failures.keep_values(error)


def _was_started_by_main() -> bool:
    """`unittest.main` and Django take `-k`. Another runner may not."""
    modules = {each.f_globals.get("__name__") for each in frames.stack_from(sys._getframe())}
    return not modules.isdisjoint(("unittest.main", "django.test.runner"))


def _name_of(test: Any) -> str:
    """For what failed before its tests could run, the module or class that has them."""
    name: str = test.id()
    if type(test).__name__ == "_ErrorHolder":
        return name.partition("(")[2].removesuffix(")")
    return name.removeprefix(_IMPORT_FAILURE)


def _declaration(test: Any) -> tuple[str, int | str]:
    method = getattr(type(test), getattr(test, "_testMethodName", ""), None)
    while (wrapped := getattr(method, "__wrapped__", None)) is not None:
        method = wrapped
    code = getattr(method, "__code__", None)
    file = _own_file(code.co_filename) if code else ""
    return (file, code.co_firstlineno) if code and file else ("", "")


@lru_cache(maxsize=64)
def _own_file(name: str) -> str:
    return "" if frames.is_library(name) else frames.absolute(name)
