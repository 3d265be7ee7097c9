"""A native process or core file as a target."""

import asyncio
import dataclasses
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions import Expression, nodes
from invivo.core.text import printable
from invivo.core.values import Limits, Status
from invivo.formats.linux import mapping_at
from invivo.targets.api import model
from invivo.targets.api.protocols import Scope
from invivo.targets.common.selection import choose_frame, choose_thread
from invivo.targets.common.wait_graph import worth_values
from invivo.targets.native.linux import faults, procfs
from invivo.targets.native.linux.tasks import Tasks, is_task
from invivo.targets.native.linux.waits import unwind_threads
from invivo.targets.native.symbols.errors import NO_VARIABLES
from invivo.targets.native.symbols.failures import STORED_VALUES
from invivo.targets.native.symbols.gdb import evaluation, queries
from invivo.targets.native.symbols.gdb.image import Snapshot
from invivo.targets.native.symbols.gdb.reader import Reader
from invivo.targets.native.symbols.gdb.stacks import Unwinder
from invivo.targets.native.symbols.gdb.symbol_index import SymbolIndex

_DEPTH_TO_USER_CODE = 64
_DEPTH_OF_A_TASK = 256
_FRAMES_WITH_VALUES = 3


class _Selected(NamedTuple):
    """The frame that a call is about, in a thread or a task."""

    tasks: Tasks
    thread: model.Thread
    frame: model.Frame
    stopped_ms: float | None


class NativeTarget:
    """Answers the tools that read, through gdb."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self._image = reader.image
        self.index = SymbolIndex(reader)

    def info(self) -> model.TargetInfo:
        return self._image.info()

    def refresh(self) -> None:
        self._image.check()

    async def close(self) -> None:
        await self.reader.close()
        self._image.close()

    async def stacks(self, scope: Scope, depth: int) -> model.Stacks:
        # gdb loads before the stop, so that the heap is read soon after the stacks.
        await self.reader.refresh()
        load = await procfs.measure_load([self._image.pid]) if self._image.running else {}
        # It takes all threads to find a task.
        tid = None if is_task(scope.thread) else scope.thread
        snapshot = await self._image.snapshot(tid, scope.may_pause)
        unwinder = Unwinder(self.reader, snapshot)
        tasks = Tasks(unwinder)
        states = snapshot.threads if tid is None else [choose_thread(snapshot.threads, tid)]
        threads = [
            dataclasses.replace(each, cpu_percent=load.get(each.id))
            for each in await unwind_threads(unwinder, states, depth)
        ]
        failure = None
        if scope.thread is None and faults.is_failure(snapshot.signal):
            failure = await faults.explain(self.reader, unwinder, snapshot, threads)
            threads = list(failure.threads)
        if tid is None:
            threads = await tasks.add_to(threads)
        if is_task(scope.thread):
            threads = [choose_thread(threads, scope.thread)]
        if scope.with_values and not failure:
            wanted = worth_values(threads)
            for at, each in enumerate(threads):
                if each.id in wanted and each.has_user_code:
                    frames = each.user_frames[:_FRAMES_WITH_VALUES]
                    threads[at] = await tasks.with_variables(each, frames, STORED_VALUES)
        try:
            self._image.check()
        except InvivoError as error:
            # The stacks were copied at the stop, and are still right.
            if error.code is not Code.NOT_FOUND or not any(each.frames for each in threads):
                raise
            note = f"{error.what} since the stop, so values, owners and tasks may be missing"
            return model.Stacks(tuple(threads), None, None, snapshot.stopped_ms, (note,))
        used = procfs.usage(self._image.pid, load) if self._image.running else None
        return model.Stacks(tuple(threads), failure, used, snapshot.stopped_ms, tasks.notes)

    async def variables(self, scope: Scope, limits: Limits) -> model.Reading:
        await self.reader.refresh()
        tasks, thread, frame, stopped_ms = await self._select(scope)
        thread = await tasks.with_variables(thread, [frame], limits)
        self._image.check()
        values, running = thread.frames[0].variables, self._image.running
        notes = (*tasks.notes, NO_VARIABLES) if values is None else tasks.notes
        return model.Reading(values or (), running, thread.id, frame, stopped_ms, notes)

    async def evaluate(
        self, expressions: Sequence[Expression], scope: Scope, limits: Limits
    ) -> model.Reading:
        expressions = [Expression(each.text, each.tree) for each in expressions]
        await self.reader.refresh()
        reading = model.Reading((), self._image.running, notes=tuple(self._image.notes))
        place: int | dict[str, Any] | None = None
        if not self._image.running or (scope.thread, scope.frame) != (None, None):
            tasks, thread, frame, stopped_ms = await self._select(scope)
            reading = model.Reading((), reading.running, thread.id, frame, stopped_ms, tasks.notes)
            place = tasks.enter(thread, frame)
        values = await evaluation.evaluate(self.reader, self.index, expressions, place, limits)
        self._image.check()
        notes = reading.notes
        if any(each.status is not Status.OK for each in values):
            notes += tuple(x.shortcoming for x in self.reader.modules.loaded if x.binary is None)
        return dataclasses.replace(reading, values=values, notes=notes)

    async def read(self, address: int, size: int) -> bytes:
        # The program's files hold what a core left out, and what a breakpoint covers.
        await self.reader.refresh()
        return await asyncio.to_thread(self._image.read, address, size)

    async def layout(self, name: str) -> model.Layout:
        await self.reader.refresh()
        found = await self.reader.ask("layout", name=name)
        members = tuple(model.LayoutField(**each) for each in found.get("fields", ()))
        constants = tuple((name, number) for name, number in found.get("constants", ()))
        return model.Layout(found["name"], found["kind"], found["size"], members, constants)

    async def address_of(self, expression: Expression) -> int:
        if isinstance(expression.tree, nodes.Constant) and isinstance(expression.tree.value, int):
            return expression.tree.value
        await self.reader.refresh()
        modules = evaluation.scopes_in(self.index, [expression])
        tree = nodes.to_data(expression.tree)
        return int(await self.reader.ask("address_of", tree=tree, modules=modules))

    async def place(self, address: int) -> model.Place:
        await self.reader.refresh()
        mapping = mapping_at(self._image.mappings(), address)
        if mapping is None:
            return model.Place(address, "not mapped")
        module = self.reader.modules.at(address)
        name = module.name if module else printable(mapping.path) or "anonymous memory"
        found = await self.reader.ask("symbol_at", address=address) if module else {}
        if "file" not in found and (mapped := self.reader.mapped(address)):
            found["symbol"] = mapped.function or found["symbol"]
            if mapped.line:
                found.update(file=mapped.file, line=mapped.line)
        return model.Place(address, f"{name} {mapping.permissions[:3]}", **found)

    async def modules(self) -> list[model.Module]:
        await self.reader.refresh()
        return [each.describe() for each in self.reader.modules.by_relevance()]

    async def search(self, pattern: str, offset: int, limit: int) -> model.Matches:
        await self.reader.refresh()
        return await self.index.search(pattern, offset, limit)

    async def search_types(self, pattern: str, offset: int, limit: int) -> model.Matches:
        await self.reader.refresh()
        return await self.index.search_types(pattern, offset, limit)

    async def query(self, command: str, scope: Scope) -> str:
        checked = queries.check(command, self._image.arch)
        await self.reader.refresh()
        frame = None
        if checked.needs_frame or not self._image.running or scope != Scope():
            # gdb's queries are about the innermost frame, whoever's code that is.
            frame = (await self.enter(dataclasses.replace(scope, frame=scope.frame or 0)))[3].index
        text: str = await self.reader.ask("query", command=checked.command, frame=frame)
        handles = {
            m.binary.handle: printable(m.path) for m in self.reader.modules.loaded if m.binary
        }
        return re.sub(r"/proc/\d+/fd/\d+", lambda found: handles.get(found[0], found[0]), text)

    async def enter(self, scope: Scope) -> tuple[Snapshot, Unwinder, int, model.Frame]:
        """Take a snapshot, and select the thread of `scope` in the reader."""
        wanted = scope.thread
        if is_task(wanted):
            what = f"{wanted} is a task, and this needs a thread"
            raise InvivoError(Code.UNSUPPORTED, what, "`evaluate` reads a task's variables")
        if wanted is None and self._image.running:
            wanted = self._image.pid
        snapshot = await self._image.snapshot(wanted, scope.may_pause)
        state = choose_thread(snapshot.threads, wanted)
        if not state.registers:
            what = f"the frames of thread {state.id} are not known: {state.partial}"
            raise InvivoError(Code.NOT_STOPPED, what, "Allow the brief stop, or read globals")
        unwinder = Unwinder(self.reader, snapshot)
        if scope.frame is None:
            frame = choose_frame(await unwinder.thread(state, _DEPTH_TO_USER_CODE), None)
        else:
            frame = await unwinder.frame(state.id, scope.frame)
        return snapshot, unwinder, state.id, frame

    async def _select(self, scope: Scope) -> _Selected:
        """The thread or task has only the selected frame."""
        if is_task(scope.thread):
            snapshot = await self._image.snapshot(None, scope.may_pause)
            unwinder = Unwinder(self.reader, snapshot)
            tasks = Tasks(unwinder)
            threads = await unwind_threads(unwinder, snapshot.threads, _DEPTH_OF_A_TASK)
            thread = choose_thread(await tasks.add_to(threads), scope.thread)
            frame = choose_frame(thread, scope.frame)
        else:
            snapshot, unwinder, tid, frame = await self.enter(scope)
            tasks, thread = Tasks(unwinder), model.Thread(tid)
        thread = dataclasses.replace(thread, frames=(frame,))
        return _Selected(tasks, thread, frame, snapshot.stopped_ms)
