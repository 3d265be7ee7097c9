"""Makes test results of the journal of one `go test` or test binary."""

import dataclasses
import os
import re
from collections.abc import Iterable, Iterator, Set
from functools import cached_property

from invivo.core.text import first_of, printable
from invivo.formats import go_commands, go_journal, go_messages, go_races, tracebacks
from invivo.formats.go_journal import JournalPackage, JournalTest
from invivo.formats.go_messages import Entry
from invivo.formats.go_races import Race
from invivo.formats.tracebacks import Printed
from invivo.targets.api.model import Failure, Frame, TestOutcome, TestResult
from invivo.targets.api.report import RunnerResults
from invivo.targets.runtimes.go.printed import MAX_RACES, panic_failure, race_failure
from invivo.targets.runtimes.go.testing.declarations import Declaration, Declarations, folder_of
from invivo.targets.runtimes.go.testing.framework import GoRunner
from invivo.targets.testing.framework import read_results

_MAX_NAMED = 3
# Of the output that stands for a message.
_LAST_LINES = 20
_RACED = "race detected during execution of test"
# With `-count`, a test has the first of these that any of its runs has.
_WORST_FIRST = TestOutcome.UNFINISHED, TestOutcome.FAILED, TestOutcome.SKIPPED, TestOutcome.PASSED
_OUTCOMES = {"pass": TestOutcome.PASSED, "skip": TestOutcome.SKIPPED, "fail": TestOutcome.FAILED}
_VERDICTS = "PASS", "FAIL"
_BANNER = re.compile(r"(?:PASS|FAIL)$|FAIL\t|# |coverage: ")
_COMPILE_ERROR = re.compile(r"^(?:vet: )?(\S.*?\.go):(\d{1,9}):", re.MULTILINE)
_REPANICS = "testing.tRunner.func1", "testing.(*InternalExample).processRunResult"
# What a command that runs one test again does without.
_NOT_FOR_A_RERUN = "C", "run", "json", "coverprofile"
_NO_ENTRY = Entry("", [])


def results_of(runner: GoRunner) -> RunnerResults:
    journal = go_journal.parse(read_results(runner.journal))
    packages = [_Package(each, runner) for each in journal.packages]
    tests = [test for each in packages for test in each.results.values()]
    problem = ""
    if cut_short := [each.name for each in packages if each.is_cut_short]:
        problem = f"did not finish: {first_of(cut_short, _MAX_NAMED)} ended early"
    elif journal.status is None or journal.status < 0:
        problem = "did not finish: its results are cut short"
    elif journal.status and not any(each.outcome.is_failure for each in tests):
        problem = f"did not finish: it exited with status {journal.status}, and no test failed"
    printed = [failure for each in packages for failure in each.printed_failures()]
    return RunnerResults("go test", runner.program.pid, tests, problem, printed_failures=printed)


class _Package:
    """The results of one package."""

    def __init__(self, journal: JournalPackage, runner: GoRunner) -> None:
        self.name = journal.name
        self._journal = journal
        self._runner = runner
        self._binary = runner.binaries.get(journal.name)
        self._cwd = os.path.normpath(os.path.join(runner.program.cwd, runner.arguments.value("C")))
        self._lines = journal.printed.splitlines()
        running = [each for each in journal.tests if each.state in ("run", "cont")]
        # A test that only waits for its subtests has no part in how they end.
        waiting = _parents(each for each in journal.tests if each.state not in _OUTCOMES)
        self._running = [each for each in running if each.name not in waiting]
        ends = [at for at, line in enumerate(self._lines) if line in _VERDICTS]
        self._has_ended = bool(ends) and not running
        # What looks like a panic before the runner's verdict is only a test's output.
        panics = tracebacks.go(self._lines[ends[-1] if self._has_ended else 0 :])
        self._panic = panics[-1] if panics else None
        self._culprit = self._panic and self._test_that_panicked(self._panic)

    @property
    def is_cut_short(self) -> bool:
        """Whether tests after the last may not have run."""
        if self._journal.state == "fail":
            return bool(self._journal.tests or self._panic) and not self._has_ended
        return self._journal.state == "run" or bool(self._running)

    @cached_property
    def results(self) -> dict[str, TestResult]:
        """The results by the tests' names. The name of the package's own is empty."""
        unfinished = {*self._running, self._culprit}
        failed_parents = _parents([*self._journal.failed, *self._running])
        found: dict[str, TestResult] = {}
        for test in self._journal.tests:
            outcome = _OUTCOMES.get(test.state)
            if test in unfinished:
                outcome = TestOutcome.UNFINISHED
            elif outcome is TestOutcome.FAILED and test.name in failed_parents and not test.log:
                # It fails with its subtests, and they say why.
                continue
            if outcome and (test.name not in found or _is_worse(outcome, found[test.name])):
                result = TestResult(f"{self.name}.{printable(test.name)}", outcome)
                found[test.name] = self._explained(result, test) if outcome.is_failure else result
        if self._journal.state == "fail" and not any(x.outcome.is_failure for x in found.values()):
            found[""] = self._not_loaded()
        return found

    def printed_failures(self) -> Iterator[Failure]:
        if self._panic:
            failure = panic_failure(self._panic)
            test = self.results.get(self._culprit.name) if self._culprit else None
            pid = self._binary.pid if self._binary else None
            yield dataclasses.replace(failure, pid=pid, test=test)
        # A test has one failure. Further races in it are listed by themselves.
        unexplained = {
            x for x in self._journal.failed if _RACED in x.log and x is not self._culprit
        }
        outside = self.results.get("")
        for race in go_races.races(self._lines)[:MAX_RACES]:
            if raced := self._test_that_raced(race, unexplained):
                unexplained.remove(raced)
            test = self.results.get(raced.name) if raced else outside
            outside = None
            yield dataclasses.replace(race_failure(race), test=test)

    # Which test it was

    def _test_that_panicked(self, panic: Printed) -> JournalTest | None:
        functions = [each.function for each in panic.frames]
        if not any(each.startswith(_REPANICS) for each in functions):
            # The panic was in another goroutine, or it is a timeout or a fatal error.
            alike = (each for each in self._running if _is_among(each, functions))
            return next(alike, self._running[0] if self._running else None)
        # The runner has reported the test as failed, and then each of its parents.
        culprit = None
        for test in reversed(self._journal.failed):
            if culprit and not test.name.startswith(f"{culprit.name}/"):
                break
            culprit = test
            if any(each.endswith(f".{test.name}") for each in functions):
                break
        return culprit

    def _test_that_raced(self, race: Race, tests: Set[object]) -> JournalTest | None:
        """Every test that runs at the time of a race fails, whether or not it had a part in it."""
        functions = [frame.function for each in race.stacks for frame in each.frames]
        report = "\n".join(self._lines[race.lines.start : race.lines.stop])

        def evidence(test: JournalTest) -> tuple[bool, ...]:
            return _is_among(test, functions), report in test.printed, test in tests

        # A test that is explained already may still be the likeliest.
        likeliest = max(self._journal.failed, key=evidence, default=None)
        return likeliest if likeliest in tests else None

    # What is said of a failure

    @cached_property
    def _declarations(self) -> Declarations:
        if self._binary and not self._runner.package:
            return Declarations(self._binary.cwd)
        return Declarations(folder_of(self.name, self._cwd))

    def _explained(self, result: TestResult, test: JournalTest) -> TestResult:
        entries = go_messages.entries(test.log)
        if test.name.startswith("Example") and (example := go_messages.example(test.printed)):
            entries = [example]
        # Failing that, the last: a test logs what it does before it finds that something is wrong.
        chosen = next((x for x in entries if x.is_a_check), entries[-1] if entries else _NO_ENTRY)
        # In a loop, the values are those of the first time.
        chosen = next((x for x in entries if x.places == chosen.places), chosen)
        frames = self._frames(chosen.places)
        if result.outcome is TestOutcome.UNFINISHED:
            chosen, frames = self._ending_of(test)
        others = (_with_place(each) for each in entries if each is not chosen)
        declaration = self._declarations.of_test(test.name, (each.file for each in frames))
        if declaration and not frames:
            frames = self._frames([(declaration.file, declaration.line)])
        return dataclasses.replace(
            result,
            name=self._function_of(declaration) if declaration and "/" not in test.name else "",
            file=declaration.file if declaration else "",
            line=declaration.line if declaration else None,
            error=self._panic.type if self._panic and test is self._culprit else "",
            message="\n".join([chosen.text, *others]).strip(),
            expected=chosen.expected,
            actual=chosen.actual,
            frames=frames,
            rerun=self._rerun(go_commands.pattern_for(test.name)),
            rerun_cwd=self._cwd,
        )

    def _ending_of(self, test: JournalTest) -> tuple[Entry, tuple[Frame, ...]]:
        if self._panic and test is self._culprit:
            return Entry(self._panic.message, []), panic_failure(self._panic).threads[0].frames
        ending = Entry("its process ended while it ran", [])
        if self._panic or not self._last_output:
            return ending, ()
        return ending._replace(text=f"{ending.text}\n{self._last_output}"), ()

    def _not_loaded(self) -> TestResult:
        errors = self._journal.build_errors
        message = _without_banners(errors.splitlines()) or self._last_output
        places = [
            (os.path.normpath(os.path.join(self._cwd, file)), int(line))
            for file, line in _COMPILE_ERROR.findall(errors)[:1]
        ]
        frames = self._frames(places)
        if self._panic:
            message, frames = self._panic.message, panic_failure(self._panic).threads[0].frames
        return TestResult(
            self.name,
            TestOutcome.NOT_LOADED,
            message=message or "it failed outside its tests",
            frames=frames,
            rerun=self._rerun(self._runner.arguments.value("run")),
            rerun_cwd=self._cwd,
        )

    @cached_property
    def _last_output(self) -> str:
        return _without_banners(self._lines[-_LAST_LINES:])

    def _frames(self, places: Iterable[tuple[str, int]]) -> tuple[Frame, ...]:
        frames: list[Frame] = []
        for file, line in places:
            if path := self._declarations.path_of(file):
                function = self._declarations.function_at(path, line)
                library = "/pkg/mod/" in path or "/vendor/" in path
                frames.append(Frame(len(frames), function, path, line, library=library))
        return tuple(frames)

    def _function_of(self, declaration: Declaration) -> str:
        """The name of a function as the linker writes it."""
        folders, slash, last = self.name.rpartition("/")
        suffix = "_test" if declaration.is_external else ""
        return f"{folders}{slash}{last.replace('.', '%2e')}{suffix}.{declaration.name}"

    def _rerun(self, pattern: str) -> tuple[str, ...]:
        given, program = self._runner.arguments, self._runner.program.command[0]
        start, flag = [program, "test", self.name], "-run"
        if self._runner.package:
            start, flag = [program], "-test.run"
        elif self.name == "command-line-arguments":
            start = [program, "test", *given.packages]
        selection = [flag, pattern] if pattern else []
        words = [*start, *selection, *given.words_without(*_NOT_FOR_A_RERUN), *given.rest]
        return tuple(map(printable, words))


def _parents(tests: Iterable[JournalTest]) -> set[str]:
    names = (each.name for each in tests)
    return {name[: slash.start()] for name in names for slash in re.finditer("/", name)}


def _is_worse(outcome: TestOutcome, known: TestResult) -> bool:
    return _WORST_FIRST.index(outcome) < _WORST_FIRST.index(known.outcome)


def _is_among(test: JournalTest, functions: Iterable[str]) -> bool:
    """Whether one of them is the test's function, or is written inside that."""
    wanted = f".{test.name.partition('/')[0]}."
    return any(wanted in f"{each}." for each in functions)


def _with_place(entry: Entry) -> str:
    places = (f"{os.path.basename(file)}:{line}: " for file, line in entry.places)
    return next(places, "") + entry.text


def _without_banners(lines: Iterable[str]) -> str:
    return "\n".join(each for each in lines if not _BANNER.match(each)).strip()
