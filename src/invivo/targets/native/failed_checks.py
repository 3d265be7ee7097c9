"""Captures each C++ test at its first failed check, for the test framework's result to join."""

import dataclasses
import re
import time
from collections.abc import Awaitable, Callable

from invivo.core.values import Status, Value
from invivo.targets.api.model import Failure, Frame
from invivo.targets.api.run_result import Severity
from invivo.targets.native.captured import CapturedFailure
from invivo.targets.native.events import Faulted

MAX_CHECKS = 64
# Each process costs a gdb, and CTest may start one for each test.
MAX_SECONDS = 10

_OF_A_MACRO = re.compile(
    r"gtest_|gmock_|_?DOCTEST_|catchAssertionHandler$|catch_internal_|(?:scopedMessage|capturer)\d"
)


class FailedChecks:
    """The failed checks of one run. Whether one failed its test, only the framework can say."""

    def __init__(self) -> None:
        self.captured: dict[tuple[int, int], CapturedFailure] = {}
        self.notes: dict[str, None] = {}
        self._spent_s = 0.0

    async def add(
        self, fault: Faulted, capture: Callable[[CapturedFailure], Awaitable[None]]
    ) -> None:
        if len(self.captured) >= MAX_CHECKS or self._spent_s >= MAX_SECONDS:
            self.notes["only the first tests that failed have locals; run another alone"] = None
            return
        began = time.monotonic()
        check = CapturedFailure(fault.bare, Severity.REPORTED, fault.pid, fault.tid, fault)
        self.captured[fault.pid, fault.test_number] = check
        await capture(check)
        self._spent_s += time.monotonic() - began

    def by_test(self) -> dict[tuple[int, int], Failure]:
        """By the pid, and the test's number in that process."""
        read = ((key, x.failure) for key, x in self.captured.items() if x.failure.threads)
        return {key: _without_the_framework(failure) for key, failure in read}


def _without_the_framework(failure: Failure) -> Failure:
    thread = failure.threads[0]
    frames = list(map(_as_written, thread.frames))
    first = next((at for at, each in enumerate(frames) if not each.library), len(frames))
    thread = dataclasses.replace(thread, frames=tuple(frames[first:]))
    related = tuple(
        dataclasses.replace(each, frames=tuple(map(_as_written, each.frames)))
        for each in failure.related
    )
    return dataclasses.replace(failure, threads=(thread,), related=related)


def _as_written(frame: Frame) -> Frame:
    """`main` only starts the framework, and the macros of a check have variables of their own."""
    if frame.library or not frame.file or frame.function == "main":
        return dataclasses.replace(frame, library=True, variables=None)
    if frame.variables is None:
        return frame
    return dataclasses.replace(frame, variables=tuple(filter(_is_the_users, frame.variables)))


def _is_the_users(variable: Value) -> bool:
    """A test of GoogleTest's is a method, but its object is empty unless it has a fixture."""
    pointees = [x for x in variable.children if variable.name == "this" and x.status is Status.OK]
    is_empty = any(not (x.children or x.total or x.next_offset is not None) for x in pointees)
    return not (is_empty or _OF_A_MACRO.match(variable.name))
