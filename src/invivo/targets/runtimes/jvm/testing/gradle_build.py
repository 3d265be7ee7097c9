"""The results of one Gradle build, from the events of its init script."""

import functools
import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterator

from invivo.core.text import first_of
from invivo.formats.junit import Case
from invivo.targets.api.model import TestResult
from invivo.targets.api.report import RunnerResults
from invivo.targets.runtimes.jvm.testing.launch import Event, Launch, in_one_line
from invivo.targets.runtimes.jvm.testing.results import Module, Selection, selection_of


def results_of(launch: Launch) -> RunnerResults | None:
    """The results of a build, or None if it had no tests to run."""
    events = launch.events()
    if not any(each["event"] == "began" for each in events):
        return None
    build = _Build(launch, events)
    tests = list(build.tests())
    return RunnerResults("Gradle", launch.pid, tests, first_of(build.problems, 3))


class _Build:
    def __init__(self, launch: Launch, events: list[Event]) -> None:
        self._launch = launch
        self._events: dict[tuple[str, str], list[Event]] = defaultdict(list)
        for each in events:
            self._events[each["event"], each.get("task", "")].append(each)
        self._tasks = {each["task"]: each for each in events if each["event"] == "task"}
        plan = json.loads(self._events["began", ""][0]["plan"])
        self._folders: dict[str, str] = plan["folders"]
        self._test_tasks: list[str] = plan["tests"]
        self._retrying: list[str] = plan["retrying"]
        self._options = [each for each in launch.arguments if each not in plan["requested"]]
        self.problems: list[str] = []

    def tests(self) -> Iterator[TestResult]:
        has_ended = bool(self._events["ended", ""])
        if not has_ended:
            self.problems.append("did not finish: it ended in the middle of the build")
        for task in self._test_tasks:
            yield from self._tests_of(task)
        for task, event in self._tasks.items():
            if not event["messages"] or task in self._test_tasks:
                continue
            if task in self._folders and "Compilation failed" in "".join(event["messages"]):
                printed = "".join(each["text"] for each in self._events["printed", task])
                project = task.rpartition(":")[0]
                tests = os.path.join(self._folders[task], "src", "test", "java")
                module = Module(_prefix(f"{project}:test"), self._folders[task], self._launch.cwd)
                yield module.not_compiled(task, tests, printed or event["messages"][-1])
            else:
                self.problems.append(f"failed in {task}: {_reason(event)}")
        if has_ended and (left := [each for each in self._test_tasks if each not in self._tasks]):
            self.problems.append(f"did not reach {first_of(left, 5)}")

    def _tests_of(self, task: str) -> Iterator[TestResult]:
        module = Module(_prefix(task), self._folders[task], self._launch.cwd)
        rerun = functools.partial(self._rerun, task)
        # Gradle calls a test skipped if its worker died, and ends the two at the same moment.
        deaths = {each["time"] for each in self._events["died", task]}
        ended = [each for each in self._events["test", task] if each.get("time") not in deaths]
        cases = list(map(_case, ended))
        if task in self._retrying:
            cases = _with_retries_merged(cases)
        yield from module.results(cases, rerun)
        running = Counter(map(_key, self._events["started", task])) - Counter(map(_key, ended))
        for owner, name in running:
            (test,) = module.results([Case(owner, name)], rerun)
            chosen = selection_of(owner, name)
            yield module.unfinished(test, chosen, rerun(chosen))
        messages = self._tasks.get(task, {}).get("messages")
        is_explained = any(each.traces or each.is_flaky for each in cases)
        if messages and not (is_explained and "There were failing tests" in messages[-1]):
            self.problems.append(f"did not finish {task}: {_reason(self._tasks[task])}")
        elif deaths:
            self.problems.append(f"did not finish {task}: a JVM ended before its last test")

    def _rerun(self, task: str, chosen: Selection) -> list[str]:
        pattern = f"{chosen.owner}.{chosen.method}{chosen.case}" if chosen.method else chosen.owner
        return [self._launch.script, *self._options, task, "--tests", pattern]


def _key(event: Event) -> tuple[str, str]:
    return event["type"] or "", event["name"]


def _case(event: Event) -> Case:
    traces = event.get("traces") or (["Throwable"] if event["result"] == "FAILURE" else [])
    expected, actual = event.get("expected"), event.get("actual")
    are_known = expected is not None and actual is not None and expected != actual
    values = (str(expected), str(actual)) if are_known else None
    return Case(*_key(event), tuple(traces), event["result"] == "SKIPPED", values=values)


def _with_retries_merged(cases: list[Case]) -> list[Case]:
    """The test-retry plugin reports each try as a test."""
    merged: dict[tuple[str, str], Case] = {}
    for case in cases:
        first = merged.setdefault((case.owner, case.name), case)
        if first.traces and not case.traces and not case.is_skipped:
            merged[case.owner, case.name] = case._replace(is_flaky=True)
        elif case.traces and not first.traces and not first.is_flaky:
            merged[case.owner, case.name] = case
    return list(merged.values())


def _prefix(task: str) -> str:
    """`:app:test` gives `app:`, and `:app:smoke` gives `app:smoke:`."""
    path = task.removesuffix(":test").removeprefix(":")
    return f"{path}:" if path else ""


def _reason(task: Event) -> str:
    """Why a task failed. Its first message only says which task it was."""
    return in_one_line(" ".join(task["messages"][1:] or task["messages"]))
