"""Reads a Python process without a debugger."""

import dataclasses
import os
import sys
from collections.abc import Sequence
from typing import Any

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions import Expression
from invivo.core.ports import is_portable
from invivo.core.values import Limits
from invivo.engines import pyspy
from invivo.formats import pyspy_values
from invivo.targets.api.model import Frame, Reading, Stacks, TargetInfo, Thread
from invivo.targets.api.platform import ProcessServices, Program
from invivo.targets.api.protocols import Scope
from invivo.targets.common.lookup import answers, look_up
from invivo.targets.common.selection import choose_frame, choose_thread
from invivo.targets.common.source import Sources
from invivo.targets.runtimes.python import descendants, sources, waits
from invivo.targets.runtimes.python.expressions import tree_of

_FRAMES_WITH_VALUES = 6
_WITH_CONTROL = "`attach` with control=true reads globals and the fields of objects, with no stop"


class PassivePython:
    """A Python process with nothing of ours in it, which py-spy reads while it runs."""

    def __init__(self, program: Program, system: ProcessServices, timeout_s: float) -> None:
        self._program = program
        self._system = system
        self._timeout_s = timeout_s
        self._decoder = sources.decoder(program.started)

    def info(self) -> TargetInfo:
        return self._program.info("python")

    def refresh(self) -> None:
        """Each call looks anew."""

    async def close(self) -> None:
        """It holds nothing open."""

    async def stacks(self, scope: Scope, depth: int) -> Stacks:
        async def read() -> tuple[Stacks, waits.Identities]:
            threads, identities = await self._threads()
            return Stacks(tuple(_trimmed(x, depth, scope.with_values) for x in threads)), identities

        stacks = await waits.with_waits(read, self._system, self._program.pid)
        if scope.thread is None:
            return stacks
        return dataclasses.replace(stacks, threads=(choose_thread(stacks.threads, scope.thread),))

    async def variables(self, scope: Scope, limits: Limits) -> Reading:
        thread = choose_thread((await self._threads())[0], scope.thread)
        frame = choose_frame(thread, scope.frame)
        values, place = frame.variables or (), dataclasses.replace(frame, variables=None)
        is_partial = not values or any(each.text.startswith("<") for each in values)
        return Reading(values, True, thread.id, place, notes=(_WITH_CONTROL,) if is_partial else ())

    async def evaluate(
        self, expressions: Sequence[Expression], scope: Scope, limits: Limits
    ) -> Reading:
        for each in expressions:
            tree_of(each.text)
        reading = await self.variables(scope, limits)
        found = [look_up(each, reading.values) for each in expressions]
        if not any(found):
            what = "without control, only the locals of a frame and their items can be read"
            raise InvivoError(Code.UNSUPPORTED, what, _WITH_CONTROL)
        values = answers(expressions, found, limits, "it takes control to read this")
        notes = () if all(found) else (_WITH_CONTROL,)
        return dataclasses.replace(reading, values=values, notes=notes)

    async def _threads(self) -> tuple[list[Thread], waits.Identities]:
        pid, files = self._program.pid, Sources((f"/proc/{self._program.pid}/root", ""))
        threads, identities = [], {}
        for data in await self._dump():
            tid = self._system.thread_id(pid, data["thread_id"]) or data["os_thread_id"] or 0
            if not tid and is_portable():
                tid = data["thread_id"]
            kept = _without_the_debugger(data["frames"])
            frames = tuple(self._frame(at, each, files) for at, each in enumerate(kept))
            for at, each in enumerate(kept):
                identities[tid, at] = {x["name"]: x["addr"] for x in each["locals"] or ()}
            if not _is_the_agent(data):
                threads.append(Thread(tid, data["thread_name"] or "", frames))
        # Where no thread has the process's id, the main one is the oldest, which is listed last.
        main = threads[-1].id if threads and sys.platform != "linux" else pid
        return sorted(threads, key=lambda each: (each.id != main, each.id)), identities

    async def _dump(self) -> list[dict[str, Any]]:
        try:
            return await pyspy.dump(self._program.pid, self._timeout_s)
        except InvivoError:
            if threads := await descendants.dump_stacks(self._program):
                return threads
            raise

    def _frame(self, index: int, data: dict[str, Any], files: Sources) -> Frame:
        file = data["filename"]
        if not file.startswith("<"):
            file = os.path.normpath(os.path.join(self._program.cwd, file))
        frame = Frame(index, data["name"], file, data["line"], library=sources.is_library(file))
        values = (pyspy_values.parse(x["name"], x["repr"] or "") for x in data["locals"] or ())
        variables = tuple(each for each in values if each.name.isidentifier())
        return dataclasses.replace(self._decoder.with_source(frame, files), variables=variables)


def _without_the_debugger(frames: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [each for each in frames if not sources.is_machinery(each["filename"])]


def _is_the_agent(thread: dict[str, Any]) -> bool:
    """Whether it is the agent's thread, which has no name in a program that is only traced."""
    starts_in_ours = any(sources.is_machinery(x["filename"]) for x in thread["frames"][-1:])
    return thread["thread_name"] == "invivo" or (starts_in_ours and not thread["thread_name"])


def _trimmed(thread: Thread, depth: int, with_values: bool) -> Thread:
    chosen = thread.user_frames[:_FRAMES_WITH_VALUES] if with_values else []
    frames = tuple(
        each if each in chosen else dataclasses.replace(each, variables=None)
        for each in thread.frames[:depth]
    )
    return dataclasses.replace(thread, frames=frames, goes_deeper=len(thread.frames) > depth)
