"""Reads the values of a test at the moment when it fails."""

from collections import Counter
from contextlib import suppress

from invivo.core.text import printable
from invivo.targets.api.model import Failure, FailureKind, TestResult, Thread
from invivo.targets.runtimes.base.decoding import IN_A_REPORT
from invivo.targets.runtimes.go.expressions.arithmetic import EvaluationError
from invivo.targets.runtimes.go.expressions.operands import whole_bytes
from invivo.targets.runtimes.go.reader import DelveReader
from invivo.targets.runtimes.go.values.variables import Shape

# `Error`, `Fatal` and the rest all call it.
FAIL = "testing.(*common).Fail"
# Of one run.
MAX_FAILURES = 16

# Of one process. A test can fail in a loop, and each time would cost a stop.
_MAX_STOPS = 200
_MAX_IN_ONE_PLACE = 3
_FRAMES_WITH_VALUES = 4


class FailedTests:
    """The failures of one test binary. `found` is shared with the others of the run."""

    def __init__(self, package: str, found: list[Failure]) -> None:
        self._package = package
        self._found = found
        self._stops = 0
        self._seen: set[tuple[str, object]] = set()
        self._by_place: Counter[object] = Counter()

    @property
    def is_done(self) -> bool:
        return self._stops >= _MAX_STOPS or len(self._found) >= MAX_FAILURES

    async def add(self, reader: DelveReader, thread: Thread) -> None:
        """`thread` is at the start of `FAIL`."""
        self._stops += 1
        functions = [each.function for each in thread.frames]
        place = tuple((x.file, x.line) for x in thread.frames if not x.library)
        # The runner itself fails a test for a subtest, a panic or a race.
        is_the_runners = functions[1:2] == [FAIL] or any(
            each.startswith(("testing.tRunner.func1", "testing.(*common).checkRaces"))
            for each in functions[1:4]
        )
        if is_the_runners or not place or self.is_done:
            return
        name = await _name(reader, thread)
        if not name or (name, place) in self._seen or self._by_place[place] >= _MAX_IN_ONE_PLACE:
            return
        self._seen.add((name, place))
        self._by_place[place] += 1
        thread = await reader.with_variables(thread, _FRAMES_WITH_VALUES, IN_A_REPORT)
        test = TestResult(f"{self._package}.{printable(name)}")
        self._found.append(
            Failure(FailureKind.TEST, f"{test.id} failed", "", threads=(thread,), test=test)
        )


async def _name(reader: DelveReader, thread: Thread) -> str:
    """Empty for a `testing.T` that a test has made to test a helper."""
    scope = reader.scope(thread.id, thread.frames[0])
    with suppress(EvaluationError):
        if (name := await scope.look_up("c.name")).shape is Shape.STRING:
            return (await whole_bytes(scope, name)).decode(errors="replace")
    return ""
