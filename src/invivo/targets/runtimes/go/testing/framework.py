"""`go test`, and test binaries that are run directly.

Go's machine-readable output takes the place of its text for people. So the command is started by
a relay (`engines/gotest`), which asks for the former, keeps a journal and prints the latter.
"""

import dataclasses
import os
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from invivo.formats import go_builds, go_commands
from invivo.formats.go_commands import GoArguments
from invivo.targets.api.model import TestOutcome
from invivo.targets.api.platform import ExecOverride, Program
from invivo.targets.api.report import RunnerResults
from invivo.targets.common.processes import is_installed
from invivo.targets.testing.framework import TestFramework

_RUN_NO_TESTS = "c", "n", "list", "bench", "fuzz", "h", "help"
_LARGEST_SETTINGS = 1 << 20


@dataclass(frozen=True)
class GoRunner:
    """One `go test` as the user gave it, or with `package` one test binary."""

    program: Program
    arguments: GoArguments
    journal: Path
    package: str = ""
    # The test binaries that were seen to start, by their packages.
    binaries: dict[str, Program] = field(default_factory=dict)


@dataclass
class GoTest(TestFramework):
    """Has a relay run each `go test` and each test binary that nothing else of Go's runs."""

    _runners: dict[int, GoRunner] = field(default_factory=dict)
    _gotestsums: set[int] = field(default_factory=set)

    def wants(self, program: Program) -> bool:
        return go_builds.SECTION in program.sections

    def at_exec(self, program: Program) -> ExecOverride | None:
        if go_builds.SECTION not in program.sections or not self.collection.can_change_arguments:
            return None
        if program.name == "gotestsum" and any("-rerun-fails" in x for x in program.command):
            self._gotestsums.add(program.pid)
        outer = next((self._runners[x] for x in program.lineage if x in self._runners), None)
        if program.name == "go":
            is_a_runner = program.command[1:2] == ("test",) and outer is None
            return self._relay_go_test(program) if is_a_runner else None
        if is_installed(program.path):
            return None
        package = go_builds.build_of(program.path).tested_package
        if package and outer:
            outer.binaries.setdefault(package, program)
        return self._relay_binary(program, package) if package and not outer else None

    def results(self) -> Iterator[RunnerResults]:
        if not self._runners:
            return
        from invivo.targets.runtimes.go.testing.results import results_of

        # gotestsum starts `go test` again for each test that `--rerun-fails` tries again.
        attempts: dict[int, RunnerResults] = {}
        for pid, runner in self._runners.items():
            owner = next((x for x in runner.program.lineage if x in self._gotestsums), pid)
            results = results_of(runner)
            attempts[owner] = _retried(attempts[owner], results) if owner in attempts else results
        yield from attempts.values()

    def _relay_go_test(self, program: Program) -> ExecOverride | None:
        tool, verb, *words = program.command
        given = go_commands.parse(words)
        env = program.env
        if self.collection.is_a_repeat:
            # A count switches the cache off. One of the user's comes later, and so wins.
            env = {**env, "GOFLAGS": shlex.join(["-count=1", *_goflags(env)])}
        defaults = go_commands.parse(_goflags(program.env)).flags
        effective = given._replace(flags=[*defaults, *given.flags])
        if any(map(effective.value, _RUN_NO_TESTS)) or effective.value("v") == "test2json":
            return None
        # A `-v` would reach the test binary, and switch off the marks that `-json` relies on.
        flags = given.words_without("C", "v", "json")
        folder = [word for each in given.flags if each.name == "C" for word in each.words]
        command = [tool, verb, *folder, *given.packages, "-json", *flags, *given.rest]
        is_raw = bool(effective.value("json"))
        program = dataclasses.replace(program, env=env)
        runner = GoRunner(program, given, self.collection.new_path("go-test.jsonl"))
        return self._relay(runner, list(program.command) if is_raw else command, effective, is_raw)

    def _relay_binary(self, program: Program, package: str) -> ExecOverride | None:
        name, *words = program.command
        given = go_commands.parse(words, takes_packages=False)
        if any(map(given.value, ("list", "bench", "fuzz", "h", "help"))):
            return None
        command = [name, "-test.v=test2json", *given.words_without("v"), *given.rest]
        runner = GoRunner(program, given, self.collection.new_path("go-test.jsonl"), package)
        return self._relay(runner, command, given, given.value("v") == "test2json")

    def _relay(
        self, runner: GoRunner, command: list[str], effective: GoArguments, is_raw: bool
    ) -> ExecOverride:
        from invivo.engines.gotest import relay

        self._runners[runner.program.pid] = runner
        form = relay.VERBOSE if effective.value("v") else relay.QUIET
        relayed = relay.command_for(
            runner.program.path,
            command,
            str(runner.journal),
            relay.RAW if is_raw else form,
            package=runner.package,
            lists_packages=bool(effective.packages),
        )
        return ExecOverride(relayed, runner.program.env, replaces=True)


def _goflags(env: Mapping[str, str]) -> list[str]:
    """GOFLAGS, from the variable or else from the file that `go env -w` writes."""
    flags = env.get("GOFLAGS", "")
    config = env.get("XDG_CONFIG_HOME") or os.path.join(env.get("HOME", ""), ".config")
    settings = env.get("GOENV") or os.path.join(config, "go", "env")
    if not flags and os.path.isfile(settings):
        with suppress(OSError), open(settings, errors="replace") as file:
            lines = (each.partition("=") for each in file.read(_LARGEST_SETTINGS).splitlines())
            flags = {name: value for name, _, value in lines}.get("GOFLAGS", "")
    try:
        return shlex.split(flags)
    except ValueError:
        return flags.split()


def _retried(first: RunnerResults, again: RunnerResults) -> RunnerResults:
    tests = {each.id: each for each in first.tests}
    for test in again.tests:
        earlier = tests.setdefault(test.id, test)
        if earlier.outcome.is_failure and test.outcome is TestOutcome.PASSED:
            tests[test.id] = dataclasses.replace(earlier, outcome=TestOutcome.FLAKY)
        elif test.outcome.is_failure:
            tests[test.id] = test
    problem = first.problem or again.problem
    return dataclasses.replace(first, tests=list(tests.values()), problem=problem)
