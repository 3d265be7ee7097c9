"""Finds the programs of a run that build or run Rust's tests, and has each of them tapped."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from invivo.targets.api.platform import Listening, Program, Tap
from invivo.targets.api.report import RunnerResults
from invivo.targets.testing.framework import TestFramework
from invivo.targets.testing.frameworks.cargo import commands, results
from invivo.targets.testing.frameworks.cargo.harness import Harness, has_standard_main


@dataclass
class CargoTest(TestFramework):
    """A `cargo test` has a runner for each target, and one for each package's doctests."""

    _cargos: dict[int, Program] = field(default_factory=dict)
    _harnesses: dict[int, Harness] = field(default_factory=dict)
    # Of these only the exit status is known.
    _compilers: list[tuple[Program, Tap]] = field(default_factory=list)
    _status_only: list[tuple[Program, Tap]] = field(default_factory=list)

    def wants(self, program: Program) -> bool:
        is_a_tool = program.name in ("cargo", "rustc", "rustdoc")
        return is_a_tool or program.has_libtest or commands.is_built_by_cargo(program.path)

    def at_exec(self, program: Program) -> None:
        parent = program.lineage[0] if program.lineage else 0
        if program.name == "cargo":
            if commands.runs_tests(program.command):
                self._cargos[program.pid] = program
        elif program.name == "rustdoc":
            arguments = commands.test_arguments(program)
            if "--test" in program.command and commands.is_readable(arguments):
                self._listen(program)
        elif program.has_libtest:
            self._at_libtest(program, parent)
        elif parent in self._cargos:
            if program.name == "rustc":
                self._compilers.append((program, self._tap(program, Listening.NOBODY)))
            elif commands.is_built_by_cargo(program.path):
                self._status_only.append((program, self._tap(program, Listening.NOBODY)))

    def results(self) -> Iterator[RunnerResults]:
        yield from results.of_compilers(self._compilers)
        for harness in self._harnesses.values():
            yield from results.of_harness(harness)
        for program, tap in self._status_only:
            yield from results.of_exit_status(program, tap)

    def _at_libtest(self, program: Program, parent: int) -> None:
        above = self._harnesses.get(parent)
        if above and above.is_rustdoc:
            # Since the 2024 edition, rustdoc compiles most doctests into one harness of their own.
            above.merged.append(self._tap(program, Listening.MAIN_THREAD))
        elif "NEXTEST" in program.env or not self._harnesses.keys().isdisjoint(program.lineage):
            # nextest starts the binary for each test, and has its own rules for retries and skips.
            return
        elif commands.is_readable(program.command[1:]) and has_standard_main(program.path):
            self._listen(program)
        elif parent in self._cargos:
            self._status_only.append((program, self._tap(program, Listening.NOBODY)))

    def _listen(self, program: Program) -> None:
        cargo = self._cargos.get(program.lineage[0]) if program.lineage else None
        harness = Harness(program, cargo, self.collection.new_path("libtest"))
        self._harnesses[program.pid] = harness
        self.collection.taps[program.pid] = harness.tap

    def _tap(self, program: Program, listening: Listening) -> Tap:
        tap = Tap(self.collection.new_path("libtest"), listening)
        self.collection.taps[program.pid] = tap
        return tap
