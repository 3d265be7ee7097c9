"""Listens to pytest."""

from __future__ import annotations

import os
import sys

from .. import raises
from . import comparisons, rows

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator
    from typing import Any


_RUNS_NOTHING = ("collectonly", "setuponly", "showfixtures", "show_fixtures_per_test")
_INTERNAL_ERROR = 3
# What xdist gives as the phase of a test whose worker died.
_CRASH = "???"


class Plugin:
    """A pytest plugin that only listens. Under xdist, the workers report why a test failed."""

    def __init__(self, config: Any) -> None:
        self._config = config
        self._reports_outcomes = False
        self._compared: comparisons.Compared | None = None
        self._outcomes: dict[str, str] = {}
        self._interruption = ""

    def pytest_load_initial_conftests(self) -> Generator[None, Any, None]:
        outcome = yield
        error = outcome.excinfo[1] if outcome.excinfo else None
        if type(error).__name__ == "ConftestImportFailure" and rows.running is None:
            path = str(vars(error)["path"])
            name = os.path.relpath(path, self._config.rootpath)
            rows.write(("begin", "pytest"), ("result", name, "not_loaded", path, ""))
            rows.write_failure(name, getattr(error, "__cause__", None) or ImportError())
            rows.write(("end", ""))

    # This is what `pytest.hookimpl` does, which cannot be imported yet.
    vars(pytest_load_initial_conftests).update(pytest_impl={"hookwrapper": True})

    def pytest_sessionstart(self) -> None:
        options = self._config.option
        if rows.running is None and not any(getattr(options, x, None) for x in _RUNS_NOTHING):
            rows.running = self
            self._reports_outcomes = not hasattr(self._config, "workerinput")
            self._write("begin", "pytest")

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self._write_result(report.nodeid, "not_loaded", None)
            self._write("said", report.nodeid, str(report.longrepr)[-rows.MAX_MESSAGE :])
        elif report.skipped:
            self._write_result(report.nodeid, "skipped", None)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._compared = None
        raises.at_a_new_test()
        if rows.running is self:
            rows.write(("start", nodeid))

    def pytest_assertrepr_compare(self, op: str, left: object, right: object) -> None:
        self._compared = comparisons.texts_of(left, right) if op == "==" else None

    def pytest_exception_interact(self, node: Any, call: Any) -> None:
        if rows.running is not self:
            return
        error = call.excinfo.value
        # pytest wraps what went wrong in the import of a test module.
        if type(error).__name__ == "CollectError":
            error = error.__cause__ or error
        context = f"in {call.when}" if call.when in ("setup", "teardown") else ""
        rows.write_failure(node.nodeid or node.name, error, context, self._compared)

    def pytest_runtest_logreport(self, report: Any) -> None:
        test = report.nodeid
        if report.failed:
            self._outcomes[test] = "failed"
            if isinstance(report.longrepr, str):
                self._write("said", test, report.longrepr[: rows.MAX_MESSAGE])
        elif self._outcomes.get(test) == "failed" or _is_of_a_subtest(report):
            pass
        elif report.skipped:
            self._outcomes[test] = "expected_failure" if hasattr(report, "wasxfail") else "skipped"
        elif report.passed and report.when == "call":
            self._outcomes[test] = "passed"
        if report.when == _CRASH:
            self._outcomes[test] = "unfinished"
            self.pytest_runtest_logfinish(test, report.location)

    def pytest_runtest_logfinish(self, nodeid: str, location: Any) -> None:
        self._compared = None
        # An attempt that a plugin will repeat has no outcome.
        if outcome := self._outcomes.pop(nodeid, None):
            self._write_result(nodeid, outcome, location)

    def pytest_keyboard_interrupt(self, excinfo: Any) -> None:
        # With these two, pytest stops because of failures that are reported already.
        if excinfo.typename not in ("Interrupted", "Failed"):
            self._interruption = f"was interrupted by {excinfo.typename}"

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        problem = "had an internal error" if exitstatus == _INTERNAL_ERROR else self._interruption
        self._write("end", problem)
        if rows.running is self:
            rows.running = None

    def _write(self, *row: object) -> None:
        if self._reports_outcomes:
            rows.write(row)

    def _write_result(self, test: str, outcome: str, location: Any) -> None:
        if not self._reports_outcomes:
            return
        name, line = location[:2] if location else (test.partition("::")[0], None)
        file = f"{self._config.rootpath}{os.sep}{name}"
        rows.write(("result", test, outcome, file, "" if line is None else line + 1))
        if outcome in ("failed", "unfinished", "not_loaded"):
            folder = self._config.invocation_params.dir
            rows.write(("rerun", test, folder, *self._command_for(test)))

    def _command_for(self, test: str) -> list[str]:
        config, script = self._config, sys.argv[0]
        is_a_script = os.path.basename(script) in ("pytest", "py.test")
        start = [script] if is_a_script else [sys.executable, "-m", "pytest"]
        options = [str(x) for x in config.invocation_params.args if x not in config.args]
        return [*start, *options, config.cwd_relative_nodeid(test)]


def _is_of_a_subtest(report: Any) -> bool:
    return type(report).__name__.lower() == "subtestreport"
