"""Builds, replays a report's run, and decides what that proves."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from invivo.core.errors import Code, InvivoError
from invivo.core.text import count, first_of, printable
from invivo.diagnose import builds
from invivo.diagnose.fingerprint import fingerprints
from invivo.diagnose.runs import Finished, Runs
from invivo.diagnose.verify import judging, rewrites
from invivo.diagnose.verify.changes import Changes, find_changes
from invivo.diagnose.verify.comparison import Comparison, Mended, compare_tests
from invivo.diagnose.verify.judging import IF_THE_TEST_WAS_WRONG, NAMED_IN_A_DOUBT, Judgement
from invivo.diagnose.verify.model import Doubt, Names, TestComparison, Verdict, Verification
from invivo.diagnose.verify.project_files import is_test_file
from invivo.diagnose.verify.snapshots import CLOCK_TICK_S
from invivo.diagnose.verify.stale import SourcesOf, Stale, find_stale, is_built_by_the_run
from invivo.documents.projects import Project, detect
from invivo.targets.api.expected_text import appears_in
from invivo.targets.api.model import FailureKind, Frame, TestOutcome
from invivo.targets.api.report import Invocation, Report, log_ending
from invivo.targets.common.archive import Record
from invivo.targets.common.baseline import Replays

# For the replays that a flaky failure needs beyond those that were asked for.
MAX_EXTRA_S = 300
_MAX_WARNINGS = 2
_MAX_EARLIER_REPLAYS = 10
_WORST_FIRST = Verdict.SAME_FAILURE, Verdict.DIFFERENT_FAILURE, Verdict.NOT_VERIFIED, Verdict.FIXED
_CANNOT_START = (Code.NOT_FOUND, Code.BAD_FILE, Code.PERMISSION_DENIED)


class Verifier:
    """One `verify` of a report. `invocation` is its own, with the secrets that were not stored."""

    def __init__(
        self, runs: Runs, record: Record, invocation: Invocation, variables: Sequence[str]
    ) -> None:
        """`variables` names the environment variables that the caller has changed."""
        self._runs = runs
        self._record = record
        self._invocation = invocation
        self._variables = variables
        self._original = judging.Original(record.report(), record.baseline(), record.output())
        self._history = record.replays()
        self._flakiness = judging.flakiness_of(self._original.report, self._history)
        self._counts: Counter[Verdict] = Counter()
        self._started = time.time()
        # The changes before any build. Finding them walks the whole project.
        self._unbuilt: Changes | None = None

    async def needed_build(self, root: Path) -> Project | None:
        """The detected build, if the run uses what it makes. A Makefile may be for other things."""
        report = self._original.report
        self._unbuilt = await self._changes()
        stale, _notes = await find_stale(report, (), self._unbuilt, self._sources_of)
        sources = [x.sources[0] for x in stale if not is_built_by_the_run(x, report)]
        for start in (*sources, Path(self._invocation.cwd)):
            project = detect(start.resolve(), root)
            if project and (sources or project.makes(self._invocation.command)):
                return project
        return None

    async def verify(
        self, build: Sequence[Invocation], expect: str | None, times: int
    ) -> Verification:
        original, name = self._original.report, self._record.id
        if original.has_passed and not fingerprints(original) and expect is None:
            what = f"{name} exited with status 0, so there is no failure to compare"
            raise InvivoError(Code.BAD_ARGUMENTS, what, "Give `expect`, the text that must appear")
        self._started = await _time_between_files()
        if build and (failed := await self._build(build)):
            await self._record_replays(had_changes=True)
            return failed
        changes = self._unbuilt if self._unbuilt and not build else await self._changes()
        try:
            replay, judgement, changes = await self._replay(expect, times, changes)
        except InvivoError as error:
            if error.code not in _CANNOT_START:
                raise
            return Verification(Verdict.DIFFERENT_FAILURE, name, problem=error.what)
        result = await self._finish(replay, judgement, changes)
        broke_tests = ""
        if result.run and result.tests and result.tests.newly_failing.total:
            broke_tests = result.run.id or ""
        await self._record_replays(bool(result.changed.total), broke_tests)
        output = (each.text for each in self._original.output)
        if expect and not fingerprints(original) and appears_in("\n".join(output), expect):
            note = f"the output of {name} had the expected text too, so this shows no change"
            result = replace(result, notes=(*result.notes, note))
        return result

    async def _build(self, steps: Sequence[Invocation]) -> Verification | None:
        failed = Verification(Verdict.BUILD_FAILED, self._record.id)
        try:
            build = await builds.build(self._runs, steps)
        except InvivoError as error:
            if error.code is Code.UNSUPPORTED:
                raise
            return replace(failed, problem=error.what)
        if build.run and builds.succeeded(build.run):
            return None
        return replace(failed, run=build.run, notes=build.notes, diagnostics=build.diagnostics)

    async def _replay(
        self, expect: str | None, times: int, changes: Changes
    ) -> tuple[Finished, Judgement, Changes]:
        """The first of the worst replays, and the changes that are not the replays' own output."""
        examples: dict[Verdict, tuple[Finished, Judgement]] = {}
        began, wanted, number = time.time(), times, 0
        while number < times or (
            number < wanted
            and self._counts[Verdict.FIXED] == number
            and time.time() - began < MAX_EXTRA_S
        ):
            number += 1
            doing = f"replay {number} of {wanted}"
            invocation = replace(self._invocation, is_a_repeat=number > 1)
            replay = await self._runs.execute(invocation, doing, expect=expect)
            log_ending(self._runs.events, str(replay.report.pid), replay.report)
            judgement = await asyncio.to_thread(judging.judge, self._original, replay)
            self._counts[judgement.verdict] += 1
            examples.setdefault(judgement.verdict, (replay, judgement))
            if number == 1:
                changes = changes.without_outputs(since=self._started)
                if self._flakiness and changes.names(self._runs.workspace):
                    wanted = max(times, self._flakiness.replays_needed)
        return *examples[min(examples, key=_WORST_FIRST.index)], changes

    async def _finish(
        self, replay: Finished, judgement: Judgement, changes: Changes
    ) -> Verification:
        verdict, tests, doubts = judgement.verdict, judgement.tests, list(judgement.doubts)
        test_files = {each.file for each in replay.tests}
        stale, notes = await find_stale(replay.report, test_files, changes, self._sources_of)
        touched = set(map(Path, changes.touched))
        since = [each for each in stale if not touched.isdisjoint(each.sources)]
        names = changes.names(self._runs.workspace)
        if verdict in (Verdict.FIXED, Verdict.NOT_VERIFIED):
            doubts += await asyncio.to_thread(self._doubts_about_tests, replay, tests, changes)
            doubts += map(_doubt_about, since[:_MAX_WARNINGS])
            doubts = doubts or self._doubts_about_luck(has_changes=bool(names))
            verdict = Verdict.NOT_VERIFIED if doubts else Verdict.FIXED
            stale = [each for each in stale if each not in since]
        notes += [f"{_doubt_about(each).problem}: pass `build`" for each in stale]
        notes = notes[-_MAX_WARNINGS:]
        if verdict is Verdict.FIXED:
            notes += self._limits_of_the_proof(replay.report, tests)
        report = replay.report
        if not report.has_passed or judgement.verdict is not Verdict.FIXED:
            report = await self._runs.store(replay, replayed=True)
        return Verification(
            verdict,
            self._record.id,
            report,
            dict(self._counts),
            expected_seen=replay.output.saw_expected,
            notes=tuple(notes),
            tests=self._listed(tests) if tests else None,
            doubts=tuple(doubts),
            changed=Names.of(names),
        )

    def _doubts_about_tests(
        self, replay: Finished, tests: Comparison | None, changes: Changes
    ) -> list[Doubt]:
        folder = self._original.report.cwd
        next_step = f"Restore it and mend the program. {IF_THE_TEST_WAS_WRONG}"
        if tests is None:
            lost = rewrites.lost_assertion(self._original.report)
            if lost and rewrites.is_in_a_test(lost, folder):
                return [Doubt(_about_an_assertion(lost), next_step)]
            has_new_tests = any(is_test_file(each, folder) for each in changes.files)
            if replay.tests and has_new_tests and self._original.baseline.snapshot is None:
                problem = f"tests have changed, and {self._record.id} does not say which failed"
                return [Doubt(problem, "Undo the change, `run` again, and verify that report")]
            return []
        mended = [*tests.mended, *self._mended_again(replay)]
        if changed := list(dict.fromkeys(rewrites.rewritten(mended, changes, folder))):
            return [Doubt(first_of(changed, NAMED_IN_A_DOUBT), next_step)]
        if not tests.unproved and rewrites.only_tests_changed(tests.mended, changes, folder):
            names = first_of([each.before.id for each in tests.mended], NAMED_IN_A_DOUBT)
            return [Doubt(f"only tests or their data changed, to make {names} pass", next_step)]
        return []

    def _mended_again(self, replay: Finished) -> Iterator[Mended]:
        """The tests that passed in the report, that an earlier change broke, and that now pass."""
        passed = {x.id for x in self._original.baseline.tests if x.outcome is TestOutcome.PASSED}
        for name in [x.broke_tests for x in self._history if x.broke_tests][:_MAX_EARLIER_REPLAYS]:
            # Old reports are deleted when the state folder is full.
            with suppress(InvivoError):
                earlier = self._runs.archive.get(name)
                tests = compare_tests(earlier.report(), earlier.baseline(), replay.tests, True)
                mended = [each for each in tests.mended if each.before.id in passed]
                passed -= {each.before.id for each in mended}
                yield from mended

    def _doubts_about_luck(self, has_changes: bool) -> list[Doubt]:
        flakiness, passed = self._flakiness, self._counts[Verdict.FIXED]
        if not has_changes:
            name = self._record.id
            problem = f"it passed, but nothing that invivo can see has changed since {name}"
            next_step = (
                "It is flaky, or depends on something outside the project. "
                "`run` with `times` looks for the failure again"
            )
            return [Doubt(problem, next_step)]
        if flakiness and passed < flakiness.replays_needed:
            problem = f"it is flaky, and {count(passed, 'pass', 'passes')} may be luck"
            return [Doubt(problem, f"Verify with times={flakiness.replays_needed}")]
        return []

    def _limits_of_the_proof(self, replay: Report, tests: Comparison | None) -> list[str]:
        original = self._original.report
        notes = []
        kinds = {each.kind for each in original.failures}
        if replay.tests is None and not original.has_passed and kinds <= {FailureKind.TEST}:
            notes.append("no test results were found, so the exit status is all that this rests on")
        elif replay.tests and original.tests is None:
            notes.append(f"{self._record.id} does not say which tests passed, so none is missed")
        if tests is None and (lost := rewrites.lost_assertion(original)):
            notes.append(_about_an_assertion(lost))
        if flakiness := self._flakiness:
            notes.append(f"before the change it failed {flakiness.failed} of {flakiness.runs} runs")
        return notes

    def _listed(self, tests: Comparison) -> TestComparison:
        mended = [each.before.id for each in tests.mended]
        lists = mended, tests.still_failing, tests.newly_failing, tests.unproved, tests.lost
        return TestComparison(*map(Names.of, lists))

    async def _changes(self) -> Changes:
        periods = [(each.started, each.ended) for each in self._history]
        periods.append((self._started, time.time()))
        report, baseline, _output = self._original
        folder = self._runs.workspace
        changes = await asyncio.to_thread(find_changes, report, baseline.snapshot, folder, periods)
        return replace(changes, variables=self._variables)

    @property
    def _sources_of(self) -> SourcesOf:
        return self._runs.targets.launcher(self._invocation.runtime).sources

    async def _record_replays(self, had_changes: bool, broke_tests: str = "") -> None:
        counts = self._counts[Verdict.FIXED], self._counts[Verdict.SAME_FAILURE]
        ended = await _time_between_files()
        replays = Replays(self._started, ended, *counts, had_changes, broke_tests)
        # The verdict is still given if the state folder is full.
        with suppress(InvivoError):
            await asyncio.to_thread(self._runs.archive.add_replays, self._record, replays)


async def _time_between_files() -> float:
    """A time after the timestamp of each file written so far, and before any later one's."""
    now = time.time()
    await asyncio.sleep(CLOCK_TICK_S)
    return now


def _about_an_assertion(frame: Frame) -> str:
    return f"the assertion that failed in {frame.function} was removed or rewritten"


def _doubt_about(stale: Stale) -> Doubt:
    product = printable(stale.product.name)
    sources = first_of([printable(each.name) for each in stale.sources], NAMED_IN_A_DOUBT)
    problem = f"the source is newer than the binary {product} ({sources})"
    if stale.product.suffix == ".pyc":
        return Doubt(problem, "Python missed the edit. Save the file again, and verify again")
    if stale.product.suffix in (".class", ".jar", ".js", ".mjs", ".cjs"):
        return Doubt(problem, "Verify with a `build` that compiles it")
    if not stale.is_certain:
        problem += ", which has no debug information to say what it is built from"
    return Doubt(problem, "Verify with a `build` that makes it anew, such as `make -B`")
