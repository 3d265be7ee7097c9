"""The results of one Maven build, from its spy's events and the reports that they name."""

import functools
import re
import time
from collections.abc import Iterator
from pathlib import Path

from invivo.core.text import first_of
from invivo.formats.junit import Case, cases_in
from invivo.formats.xml import tree
from invivo.targets.api.model import TestResult
from invivo.targets.api.report import RunnerResults
from invivo.targets.runtimes.jvm.testing.launch import Event, Launch, in_one_line
from invivo.targets.runtimes.jvm.testing.results import Module, Selection, numbered
from invivo.targets.testing.framework import read_results

_TESTING_GOAL = re.compile(
    r"(?:.*:)?(?:test|(?:pre-|post-)?integration-test)(?:@.*)?"
    r"|(?:prepare-)?package|verify|install|deploy"
)
_SKIPS_TESTS = re.compile(r"-D(?:skipTests|maven\.test\.skip(?:\.exec)?)(?:=true)?")
_NOT_FOR_A_RERUN = ("-Dtest=", "-Dit.test=", "-Dmaven.test.failure.ignore")
# Modules in which no test matches are not to fail. Each version has its own name for that.
_ALLOW_NO_MATCH = ("-Dsurefire.failIfNoSpecifiedTests=false", "-DfailIfNoTests=false")
_ALLOW_NO_IT = ("-Dit.failIfNoSpecifiedTests=false", "-Dfailsafe.failIfNoSpecifiedTests=false")
# Surefire says how a fork ended only in the message of its exception.
_TESTS_FAILED = re.compile(r"There (?:are|were) test failures|There (?:is|are) \d+ flakes?")
_FORK_FAILED = re.compile(
    r"The forked VM terminated without properly saying goodbye|There was a timeout[^\n]*"
    r"|There was an error in the forked process\n[^\n]*"
)
_CRASHED = re.compile(r"^Crashed tests:\n((?:[\w.$]+\n)+)", re.MULTILINE)


def results_of(launch: Launch) -> RunnerResults | None:
    """The results of a build, or None if it was not meant to run tests."""
    build = _Build(launch)
    if not build.is_for_tests:
        return None
    tests = list(build.tests())
    problem = first_of(list(dict.fromkeys(build.problems)), 3)
    return RunnerResults("Maven", launch.pid, tests, problem)


class _Build:
    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._events = launch.events()
        self.problems: list[str] = []
        began = next(self._all("began"), {})
        self._goals = (began.get("goals") or began.get("default_goals") or "").split()

    @property
    def is_for_tests(self) -> bool:
        if any(self._all("testing")):
            return True
        goals = self._goals or self._launch.arguments
        is_skipping = any(map(_SKIPS_TESTS.fullmatch, self._launch.arguments))
        is_asked = any(map(_TESTING_GOAL.fullmatch, goals)) and not is_skipping
        return is_asked and (any(self._all("failed")) or not any(self._all("ended")))

    def tests(self) -> Iterator[TestResult]:
        if not self._events:
            self.problems.append("did not finish: it reported no build")
        elif not any(self._all("ended")):
            self.problems.append("did not finish: it ended in the middle of the build")
        for each in self._all("defect"):
            self.problems.append(f"could not be followed: {_reason(each['message'])}")
        endings = {each["number"]: each["message"] for each in self._all("tested")}
        for step in self._all("testing"):
            yield from self._tests_of(step, endings.get(step["number"]))
        for step in self._all("failed"):
            kind, _, errors = step["message"].partition(": ")
            if kind == "CompilationFailureException":
                yield self._module(step).not_compiled(step["module"], step["sources"], errors)
            elif step["goal"] != "maven-failsafe-plugin:verify":
                reason = _reason(step["message"])
                self.problems.append(f"failed in {step['goal']} of {step['module']}: {reason}")
        if skipped := [each["module"] for each in self._all("skipped")]:
            self.problems.append(f"did not reach {first_of(skipped, 5)}")

    def _tests_of(self, step: Event, ending: str | None) -> Iterator[TestResult]:
        """`ending` is the step's failure, or None if the step did not end."""
        cases: list[Case] = []
        failure = ending or ""
        for file in self._reports(step, has_ended=ending is not None):
            try:
                root = tree.parse(read_results(file)).root
            except tree.XmlError as error:
                self.problems.append(f"did not finish: a report of {step['module']} {error}")
                continue
            # Failsafe keeps the failure of a fork in its summary, for a later step.
            failure += "".join(each.text for each in root.all("failureMessage"))
            if root.get("timeout") == "true":
                failure += "\nThere was a timeout"
            cases += numbered(list(cases_in(root)))
        module, rerun = self._module(step), functools.partial(self._rerun, step)
        yield from module.results(cases, rerun)
        crashed = (x for each in _CRASHED.findall(failure) for x in each.split())
        for owner in dict.fromkeys(crashed):
            (test,) = module.results([Case(owner, "")], rerun)
            yield module.unfinished(test, Selection(owner), rerun(Selection(owner)))
        if step["without_xml"] == "true":
            problem = f"wrote no results for {step['module']}: `disableXmlReport` is set"
            self.problems.append(problem)
        elif fork := _FORK_FAILED.search(failure):
            self.problems.append(f"did not finish {step['module']}: {_reason(fork[0])}")
        elif failure.strip() and not _is_explained(failure, cases):
            self.problems.append(f"did not finish {step['module']}: {_reason(failure)}")

    def _reports(self, step: Event, has_ended: bool) -> list[Path]:
        """A step's XML reports, in the order in which they were written."""
        if has_ended:
            files = Path(f"{self._launch.events_file}.{step['number']}").glob("*.xml")
            return sorted(files, key=lambda each: (each.stat().st_mtime_ns, each))
        began, now = int(step["time"]) / 1000, time.time()
        files = Path(step["reports"]).glob("TEST-*.xml")
        return sorted(each for each in files if began <= each.stat().st_mtime <= now)

    def _module(self, step: Event) -> Module:
        prefix = "" if step["is_root"] == "true" else f"{step['module']}:"
        return Module(prefix, step["folder"], self._launch.cwd)

    def _rerun(self, step: Event, chosen: Selection) -> list[str]:
        pattern = chosen.owner
        if chosen.method:
            is_plain = re.fullmatch(r"\[[\w .:=-]*\]|", chosen.case)
            pattern += f"#{chosen.method}{chosen.case if is_plain else '[*]'}"
        if "failsafe" in step["goal"]:
            choice = ["verify", f"-Dit.test={pattern}", "-Dtest=None", *_ALLOW_NO_IT]
        else:
            choice = ["test", f"-Dtest={pattern}"]
        if "failsafe" in step["goal"] or step["is_root"] != "true":
            choice += _ALLOW_NO_MATCH
        return [*self._options, *choice]

    @functools.cached_property
    def _options(self) -> list[str]:
        """The command without its goals, of which `deploy` must not run again."""
        words = self._launch.arguments
        kept = (x for x in words if x not in self._goals and not x.startswith(_NOT_FOR_A_RERUN))
        return [self._launch.script, *kept]

    def _all(self, kind: str) -> Iterator[Event]:
        return (each for each in self._events if each["event"] == kind)


def _is_explained(failure: str, cases: list[Case]) -> bool:
    """Whether a step failed only because of these tests."""
    if "SurefireBooterForkException" in failure:
        return False
    has_a_failure = any(each.traces or each.is_flaky for each in cases)
    return has_a_failure and bool(_TESTS_FAILED.search(failure) or "Please refer to" in failure)


def _reason(message: str) -> str:
    return in_one_line(re.sub(r"^\w+Exception: ", "", message))
