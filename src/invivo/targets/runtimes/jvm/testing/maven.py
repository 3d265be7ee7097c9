"""JUnit under Maven. A spy in Maven says which of Surefire's XML reports are this run's."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from invivo.core.errors import InvivoError
from invivo.targets.api.platform import ExecOverride, Program
from invivo.targets.api.report import RunnerResults
from invivo.targets.runtimes.jvm.testing.launch import Launch, is_java, script_of
from invivo.targets.testing.framework import TestFramework

_SPY = Path(__file__).parent / "maven_spy"
_API = Path(__file__).parent / "maven_api"
_MAIN_CLASSES = (
    "org.codehaus.plexus.classworlds.launcher.Launcher",
    "org.apache.maven.wrapper.MavenWrapperMain",
)
_SCRIPTS = ("mvn", "mvnw")
_BUILDS_NOTHING = {"-v", "--version", "-h", "--help"}
_EXTENSIONS = "-Dmaven.ext.class.path="


@dataclass
class Maven(TestFramework):
    """Collects the results of Surefire and Failsafe, in every module of a build."""

    _scripts: dict[int, str] = field(default_factory=dict)
    _spies: dict[str, Path] = field(default_factory=dict)
    _launches: list[Launch] = field(default_factory=list)

    async def prepare(self, program: Program) -> None:
        cache = self.collection.cache
        if cache and self._arguments_at(program) and program.path not in self._spies:
            from invivo.targets.common import jdk

            # Maven may run on an older Java than the JDK that is found.
            flags = ["--release", "8", "-implicit:none", "-sourcepath", str(_API)]
            with suppress(InvivoError):
                self._spies[program.path] = await jdk.compiled(
                    jdk.find(program.path), cache, "maven-spy", _SPY, flags
                )

    def wants(self, program: Program) -> bool:
        return is_java(program) or bool(script_of(program, _SCRIPTS))

    def at_exec(self, program: Program) -> ExecOverride | None:
        if script := script_of(program, _SCRIPTS):
            self._scripts.setdefault(program.pid, script)
        if not (at := self._arguments_at(program)) or program.path not in self._spies:
            return None
        events = self.collection.new_path("maven.jsonl")
        script = self._scripts.get(program.pid, "mvn")
        arguments = program.command[at:]
        self._launches.append(Launch(program.pid, script, arguments, program.cwd, events))
        spy = os.pathsep.join([str(self._spies[program.path]), str(_SPY)])
        # The user's own extensions would take the spy's place.
        words = [
            f"{x}{os.pathsep}{spy}" if x.startswith(_EXTENSIONS) else x for x in program.command
        ]
        ours = [f"-Dinvivo.maven.events={events}", _EXTENSIONS + spy]
        first = 1 if is_java(program) else at
        return ExecOverride([*words[:first], *ours, *words[first:]], program.env)

    def results(self) -> Iterator[RunnerResults]:
        for launch in self._launches:
            from invivo.targets.runtimes.jvm.testing.maven_build import results_of

            if results := results_of(launch):
                yield results

    def _arguments_at(self, program: Program) -> int | None:
        """Where Maven's own arguments begin, if this starts a build."""
        at = None
        if is_java(program) and self.collection.can_change_arguments:
            at = next((at + 1 for at, x in enumerate(program.command) if x in _MAIN_CLASSES), None)
        elif script_of(program, _SCRIPTS) and not self.collection.sees_every_exec:
            # The script passes its arguments on.
            at = 2
        return at if at and _BUILDS_NOTHING.isdisjoint(program.command[at:]) else None
