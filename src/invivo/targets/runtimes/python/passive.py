"""Reads a Python process without a debugger."""

import dataclasses
import os
import re
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple, TypeVar

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions import Expression
from invivo.core.ports import is_portable
from invivo.core.values import Limits
from invivo.engines import pyspy
from invivo.formats.cpython_objects import BadObjectError, Memory
from invivo.targets.api.model import Frame, Reading, Stacks, TargetInfo, Thread
from invivo.targets.api.platform import ProcessServices, Program
from invivo.targets.api.protocols import Sampler, Scope
from invivo.targets.common.lookup import answers, look_up
from invivo.targets.common.selection import choose_frame, choose_thread
from invivo.targets.common.source import Sources
from invivo.targets.runtimes.base.decoding import IN_A_REPORT
from invivo.targets.runtimes.python import descendants, memory, sources, waits
from invivo.targets.runtimes.python.agent_look import AgentLook, NotLoadedError, kinds_of_tasks
from invivo.targets.runtimes.python.expressions import tree_of
from invivo.targets.runtimes.python.language import TOO_OLD
from invivo.targets.runtimes.python.memory import Data
from invivo.targets.runtimes.python.sampling import may_keep_the_gil, with_agent
from invivo.targets.runtimes.python.supervisors import with_workers

T = TypeVar("T", Stacks, Reading)

_FRAMES_WITH_VALUES = 6
_NOT_ALLOWED = "invivo's agent is not loaded under --read-only or with pause=false"
_WITH_CONTROL = "`attach` with control=true reads globals and the fields of objects, with no stop"
_NO_LINES = "free-threaded Python: on this system, only the main thread's lines can be read"
_NO_LOCALS = "free-threaded Python: its locals and thread names take `attach` with control=true"
_OLD_LIBRARY = re.compile(r"/lib(?:64)?/python[23]\.\d/")
_FREE_THREADED = re.compile(r"python3\.\d+t\b|PythonT\b")
# An expression follows a path into what was read of a frame's variables.
_FOR_PATHS = Limits(depth=4, items=200, nested_items=50, nested_text=500, nodes=500)


class _Look(NamedTuple):
    """One look at the process. `variables` are py-spy's, by thread and frame."""

    threads: list[Thread]
    variables: dict[tuple[int, int], list[Data]]
    notes: tuple[str, ...]
    native_ids: dict[int, int]  # By `pthread_t`.
    with_the_gil: int | None


class PassivePython:
    """A Python process that py-spy reads while it runs, and the agent where that is not enough."""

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
        found, stacks = await self._look_with_waits()

        def from_memory() -> Stacks:
            threads = stacks.threads
            if scope.thread is not None:
                threads = (choose_thread(threads, scope.thread),)
            threads = tuple(_trimmed(each, depth) for each in threads)
            if scope.with_values:
                threads = tuple(self._with_values(each, found) for each in threads)
            return dataclasses.replace(stacks, threads=threads)

        return await self._best(found, scope, lambda x: x.stacks(scope, depth), from_memory)

    async def variables(self, scope: Scope, limits: Limits) -> Reading:
        found, _ = await self._look_with_waits()
        return await self._best(
            found,
            scope,
            lambda agent: agent.variables(scope, limits),
            lambda: self._variables(found, scope, limits),
        )

    async def evaluate(
        self, expressions: Sequence[Expression], scope: Scope, limits: Limits
    ) -> Reading:
        for each in expressions:
            tree_of(each.text)
        found, _ = await self._look_with_waits()
        if scope.thread is None:
            scope = dataclasses.replace(scope, thread=choose_thread(found.threads, None).id)
        return await self._best(
            found,
            scope,
            lambda agent: agent.evaluate(expressions, scope, limits),
            lambda: self._evaluate(found, expressions, scope, limits),
        )

    @asynccontextmanager
    async def sampling(self, scope: Scope) -> AsyncIterator[Sampler]:
        looks = []

        async def holder() -> Thread | None:
            looks.append(found := await self._look())
            return next((x for x in found.threads if x.id == found.with_the_gil), None)

        if not scope.may_load_agent or await may_keep_the_gil(holder):
            yield Sampler(self)
            return
        async with with_agent(self, self._program, self._system, looks[-1].native_ids) as sampler:
            yield sampler

    async def _best(
        self,
        found: _Look,
        scope: Scope,
        from_agent: Callable[[AgentLook], Awaitable[T]],
        from_memory: Callable[[], T],
    ) -> T:
        """The agent's answer if it knows more and can be loaded, or else py-spy's."""
        missing = kinds_of_tasks(found.threads, self._program.pid)
        if waits.needs_agent(found.threads):
            missing.append("the objects that threads wait for")
        if not missing:
            return from_memory()
        reason = await self._why_no_agent(found) if scope.may_load_agent else _NOT_ALLOWED
        if not reason:
            try:
                return await from_agent(
                    AgentLook(self._program, self._system, found.native_ids, self._timeout_s)
                )
            except NotLoadedError as error:
                reason = str(error)
        note = f"{' and '.join(missing)} are not shown: {reason}"
        if scope.thread is not None and all(scope.thread != each.id for each in found.threads):
            known = ", ".join(str(each.id) for each in found.threads[:20])
            what = f"there is no thread {scope.thread}, and {note}"
            raise InvivoError(Code.NOT_FOUND, what, f"Its threads: {known}")
        result: T = from_memory()
        return dataclasses.replace(result, notes=(*result.notes, note))

    async def _why_no_agent(self, found: _Look) -> str:
        if _is_too_old(self._program, found):
            return "invivo's agent needs Python 3.10 or later"
        # A loop that wakes now and then can be caught with the GIL, but hardly twice.
        holder = _keeper_of_the_gil(found)
        if holder and holder == _keeper_of_the_gil((await self._look_with_waits())[0]):
            return f"thread {holder} keeps the GIL, which invivo's agent needs"
        return ""

    async def _look_with_waits(self) -> tuple[_Look, Stacks]:
        looks = []

        async def read() -> tuple[Stacks, waits.Identities]:
            looks.append(found := await self._look())
            identities = {
                place: {each["name"]: each["addr"] for each in variables}
                for place, variables in found.variables.items()
            }
            return Stacks(tuple(found.threads), notes=found.notes), identities

        stacks = await waits.with_waits(read, self._system, self._program.pid)
        threads = with_workers(stacks.threads, self._program.pid)
        stacks = dataclasses.replace(stacks, threads=tuple(threads))
        return looks[-1]._replace(threads=threads), stacks

    def _variables(self, found: _Look, scope: Scope, limits: Limits) -> Reading:
        thread = choose_thread(found.threads, scope.thread)
        frame = choose_frame(thread, scope.frame)
        with memory.memory_of(self._program.pid) as opened:
            values = memory.values_of(opened, found.variables[thread.id, frame.index], limits)
        is_partial = not values or any(each.text.startswith("<") for each in values)
        notes = (*found.notes, _WITH_CONTROL) if is_partial else found.notes
        return Reading(values, True, thread.id, frame, notes=notes)

    def _evaluate(
        self, look: _Look, expressions: Sequence[Expression], scope: Scope, limits: Limits
    ) -> Reading:
        reading = self._variables(look, scope, _FOR_PATHS)
        found = [look_up(each, reading.values) for each in expressions]
        if not any(found):
            what = "without control, only the locals of a frame and their items can be read"
            raise InvivoError(Code.UNSUPPORTED, what, _WITH_CONTROL)
        values = answers(expressions, found, limits, "it takes control to read this")
        notes = tuple(x for x in reading.notes if x != _WITH_CONTROL)
        notes += () if all(found) else (_WITH_CONTROL,)
        return dataclasses.replace(reading, values=values, notes=notes)

    async def _look(self) -> _Look:
        pid, files = self._program.pid, Sources((f"/proc/{self._program.pid}/root", ""))
        dumped, notes = await self._dump()
        threads, native_ids, with_the_gil = [], {}, None
        variables: dict[tuple[int, int], list[Data]] = {}
        for data in dumped:
            tid = self._system.thread_id(pid, data["thread_id"]) or data["os_thread_id"] or 0
            if not tid and is_portable():
                tid = data["thread_id"]
            native_ids[data["thread_id"]] = tid
            with_the_gil = tid if data.get("owns_gil") else with_the_gil
            kept = _without_the_debugger(data["frames"])
            frames = tuple(self._frame(at, each, files) for at, each in enumerate(kept))
            variables |= {(tid, at): each["locals"] or [] for at, each in enumerate(kept)}
            if not _is_the_agent(data):
                name = data["thread_name"] or ""
                threads.append(Thread(tid, name, frames, data.get("partial", "")))
        # Where no thread has the process's id, the main one is the oldest, which is listed last.
        main = threads[-1].id if threads and sys.platform != "linux" else pid
        threads.sort(key=lambda each: (each.id != main, each.id))
        threads = [dataclasses.replace(each, is_main=each.id == main) for each in threads]
        return _Look(threads, variables, notes, native_ids, with_the_gil)

    async def _dump(self) -> tuple[list[Data], tuple[str, ...]]:
        """The threads in py-spy's form, and notes about them."""
        spied: list[Data] = []
        refusal = None
        try:
            spied = await pyspy.dump(self._program.pid, self._timeout_s)
        except InvivoError as error:
            refusal = error
        with memory.memory_of(self._program.pid) as opened:
            runtime = memory.find_free_threaded_runtime(self._program, opened)
            if runtime is not None:
                with suppress(BadObjectError):
                    threads = memory.free_threaded_stacks(opened, runtime, spied)
                    return threads, (_NO_LOCALS,) if refusal else ()
            if len(spied) > 1 and (runtime or self._seems_free_threaded(spied, opened)):
                return [*map(_without_lines, spied[:-1]), spied[-1]], (_NO_LINES,)
        if refusal is None:
            return spied, ()
        if threads := await descendants.dump_stacks(self._program):
            return threads, ()
        raise refusal

    def _seems_free_threaded(self, threads: list[Data], opened: Memory) -> bool:
        frames = [frame for each in threads for frame in each["frames"]]
        objects = memory.objects_of(opened, [x for each in frames for x in each["locals"] or ()])
        if objects:
            return objects.is_free_threaded
        paths = (self._program.path, *(each["filename"] for each in frames))
        return any(map(_FREE_THREADED.search, paths))

    def _frame(self, index: int, data: Data, files: Sources) -> Frame:
        file = data["filename"]
        if not file.startswith("<"):
            file = os.path.normpath(os.path.join(self._program.cwd, file))
        frame = Frame(index, data["name"], file, data["line"], library=sources.is_library(file))
        return self._decoder.with_source(frame, files)

    def _with_values(self, thread: Thread, found: _Look) -> Thread:
        frames = list(thread.frames)
        with memory.memory_of(self._program.pid) as opened:
            for each in thread.user_frames[:_FRAMES_WITH_VALUES]:
                variables = found.variables[thread.id, each.index]
                values = memory.values_of(opened, variables, IN_A_REPORT)
                frames[each.index] = dataclasses.replace(each, variables=values)
        return dataclasses.replace(thread, frames=tuple(frames))


def _is_too_old(program: Program, found: _Look) -> bool:
    """Such a Python would print an error of the agent's script among the program's output."""
    files = (x.file for each in found.threads for x in each.frames if x.library)
    return bool(TOO_OLD.match(program.name)) or any(map(_OLD_LIBRARY.search, files))


def _keeper_of_the_gil(found: _Look) -> int | None:
    """The agent's thread needs the GIL, and would stay in the process until it has had it."""
    holder = next((each for each in found.threads if each.id == found.with_the_gil), None)
    # A thread without frames that never sleeps for long is an earlier look's, which still waits.
    is_awaited = any(not each.frames and not each.wait for each in found.threads)
    if holder and (is_awaited or (holder.wait and not holder.cpu_percent)):
        return holder.id
    return None


def _without_lines(thread: Data) -> Data:
    return {**thread, "frames": [{**each, "line": None} for each in thread["frames"]]}


def _without_the_debugger(frames: list[Data]) -> list[Data]:
    return [each for each in frames if not sources.is_machinery(each["filename"])]


def _is_the_agent(thread: Data) -> bool:
    """Whether it is the agent's thread, which has no name in a program that is only traced."""
    starts_in_ours = any(sources.is_machinery(x["filename"]) for x in thread["frames"][-1:])
    return thread["thread_name"] == "invivo" or (starts_in_ours and not thread["thread_name"])


def _trimmed(thread: Thread, depth: int) -> Thread:
    goes_deeper = len(thread.frames) > depth
    return dataclasses.replace(thread, frames=thread.frames[:depth], goes_deeper=goes_deeper)
