"""JUnit under Gradle. An init script reports from the daemon, wherever that was started."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from invivo.targets.api.platform import ExecOverride, Program
from invivo.targets.api.report import RunnerResults
from invivo.targets.runtimes.jvm.testing.launch import Launch, is_java, script_of
from invivo.targets.testing.framework import TestFramework

_RECORDER = Path(__file__).parent / "recorder.gradle"
_CLIENT_CLASSES = ("org.gradle.launcher.GradleMain", "org.gradle.wrapper.GradleWrapperMain")
_CLIENT_JAR = re.compile(r"gradle-(?:wrapper|(?:gradle-)?cli-main-[^/]*|launcher-[^/]*)\.jar$")
_SCRIPTS = "gradle", "gradlew"
_RUNS_NO_TESTS = {
    *("-v", "--version", "-h", "-?", "--help", "--stop", "--status", "--foreground"),
    *("-m", "--dry-run", "--test-dry-run", "--task-graph", "-t", "--continuous"),
}


@dataclass
class Gradle(TestFramework):
    """Collects the results of every `Test` task of a build."""

    _scripts: dict[int, str] = field(default_factory=dict)
    _launches: list[Launch] = field(default_factory=list)

    def wants(self, program: Program) -> bool:
        return is_java(program) or bool(script_of(program, _SCRIPTS))

    def at_exec(self, program: Program) -> ExecOverride | None:
        if script := script_of(program, _SCRIPTS):
            self._scripts.setdefault(program.pid, script)
        at = None
        if script and not self.collection.sees_every_exec:
            # The script passes its arguments on.
            at = 2
        elif is_java(program) and self.collection.can_change_arguments:
            at = _arguments_at(program.command)
        if at is None or not _RUNS_NO_TESTS.isdisjoint(arguments := program.command[at:]):
            return None
        events = self.collection.new_path("gradle.jsonl")
        script = self._scripts.get(program.pid, "gradle")
        self._launches.append(Launch(program.pid, script, arguments, program.cwd, events))
        ours = ["--init-script", str(_RECORDER), f"-Dinvivo.gradle.events={events}"]
        return ExecOverride([*program.command[:at], *ours, *arguments], program.env)

    def results(self) -> Iterator[RunnerResults]:
        for launch in self._launches:
            from invivo.targets.runtimes.jvm.testing.gradle_build import results_of

            if results := results_of(launch):
                yield results


def _arguments_at(command: tuple[str, ...]) -> int | None:
    """Where Gradle's own arguments begin, if this is its client."""
    for at, word in enumerate(command[1:], 1):
        if word in _CLIENT_CLASSES or (command[at - 1] == "-jar" and _CLIENT_JAR.search(word)):
            return at + 1
    return None
