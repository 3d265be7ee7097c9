"""Shows each program of a run to the test frameworks, and gathers their results at the end."""

import dataclasses
import os
import shutil
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from invivo.core.errors import InvivoError
from invivo.core.ports import is_portable
from invivo.targets.api.model import Failure, TestResult
from invivo.targets.api.platform import Program, Tap
from invivo.targets.api.report import RunnerResults, TestRun
from invivo.targets.common.folders import new_private_folder
from invivo.targets.testing.framework import TestFramework, outermost
from invivo.targets.testing.frameworks.cargo.framework import CargoTest
from invivo.targets.testing.frameworks.catch2 import Catch2
from invivo.targets.testing.frameworks.ctest import CTest
from invivo.targets.testing.frameworks.doctest import Doctest
from invivo.targets.testing.frameworks.googletest import GoogleTest
from invivo.targets.testing.frameworks.jest import Jest
from invivo.targets.testing.frameworks.node_test import NodeTest
from invivo.targets.testing.frameworks.vitest import Vitest

# The frameworks of the languages that have no runtime of their own.
FRAMEWORKS: tuple[type[TestFramework], ...] = (
    CargoTest,
    Catch2,
    Doctest,
    GoogleTest,
    Jest,
    NodeTest,
    Vitest,
    # It reads the results of all the others.
    CTest,
)


class TestCollector:
    """The test results of one run. It is the `Collection` of its frameworks."""

    def __init__(
        self,
        frameworks: Iterable[type[TestFramework]] = (),
        cache: Path | None = None,
        is_a_repeat: bool = False,
    ) -> None:
        self.cache = cache
        self.is_a_repeat = is_a_repeat
        self.can_change_arguments = os.name != "nt"
        self.sees_every_exec = not is_portable()
        self.taps: dict[int, Tap] = {}
        self.reported: list[RunnerResults] = []
        self.crashed: frozenset[int] = frozenset()
        self._frameworks = [each(self) for each in frameworks]
        self._lineages: dict[int, tuple[int, ...]] = {}
        self._folder: Path | None = None
        self._paths = 0

    def new_path(self, name: str) -> Path:
        self._folder = self._folder or new_private_folder("tests")
        self._paths += 1
        return self._folder / f"{self._paths}-{name}"

    def lineage(self, pid: int) -> tuple[int, ...]:
        return self._lineages.get(pid, ())

    def add_lineage(self, program: Program) -> None:
        self._lineages[program.pid] = program.lineage

    def is_a_tests_child(self, pid: int) -> bool:
        return any(each.pid in self.lineage(pid) for each in self.reported)

    async def prepare(self, program: Program) -> None:
        for framework in self._frameworks:
            await framework.prepare(program)

    def at_exec(self, program: Program) -> Program:
        """Let each framework see the program, and return it as it is to start."""
        self.add_lineage(program)
        for framework in self._frameworks:
            if override := framework.at_exec(program):
                command = tuple(override.command)
                path = command[0] if override.replaces else program.path
                program = dataclasses.replace(program, path=path, command=command, env=override.env)
                if override.replaces:
                    break
        return program

    def wants(self, program: Program) -> bool:
        return any(each.wants(program) for each in self._frameworks)

    @property
    def wants_every_exec(self) -> bool:
        return any(each.wants_every_exec for each in self._frameworks)

    def settle(self) -> None:
        for framework in self._frameworks:
            framework.settle()

    def finish(self) -> TestRun | None:
        """Gather the results, or None without a runner. It reads files: use a worker thread."""
        problems = []
        for framework in self._frameworks:
            try:
                self.reported.extend(framework.results())
            except (InvivoError, OSError) as error:
                problems.append(f"test results could not be read: {error}")
        runners = self._counted()
        if not runners and not problems:
            return None
        problems += [f"{each.framework} {each.problem}" for each in runners if each.problem]
        results = _with_unique_ids(test for each in runners for test in each.tests)
        return TestRun(
            tuple(dict.fromkeys(each.framework for each in runners)),
            dict(Counter(each.outcome for each in results)),
            tuple(dict.fromkeys(problems)),
            results,
        )

    def printed_failures(self) -> list[Failure]:
        """Return the crashes in the tests' output. Call it after `finish`."""
        return [failure for each in self._counted() for failure in each.printed_failures]

    def close(self) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)

    def _counted(self) -> list[RunnerResults]:
        replaced = {pid for each in self.reported for pid in each.replaces}
        return [each for each in outermost(self.reported, self) if each.pid not in replaced]


def _with_unique_ids(tests: Iterable[TestResult]) -> tuple[TestResult, ...]:
    seen: Counter[str] = Counter()
    unique = []
    for test in tests:
        seen[test.id] += 1
        if seen[test.id] > 1:
            test = dataclasses.replace(test, id=f"{test.id} ({seen[test.id]})")
        unique.append(test)
    return tuple(unique)
