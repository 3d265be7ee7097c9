"""A native process or core file as a target."""

import asyncio
import dataclasses
import re
from collections.abc import Sequence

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
from invivo.targets.native.linux.waits import unwind_threads
from invivo.targets.native.symbols.errors import NO_VARIABLES
from invivo.targets.native.symbols.failures import STORED_VALUES
from invivo.targets.native.symbols.gdb import evaluation, queries
from invivo.targets.native.symbols.gdb.image import Snapshot
from invivo.targets.native.symbols.gdb.reader import Reader
from invivo.targets.native.symbols.gdb.stacks import Unwinder
from invivo.targets.native.symbols.gdb.symbol_index import SymbolIndex

_DEPTH_TO_USER_CODE = 64
_FRAMES_WITH_VALUES = 3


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
        snapshot = await self._image.snapshot(scope.thread, scope.may_pause)
        unwinder = Unwinder(self.reader, snapshot)
        states = snapshot.threads
        if scope.thread is not None:
            states = [choose_thread(states, scope.thread)]
        threads = [
            dataclasses.replace(each, cpu_percent=load.get(each.id))
            for each in await unwind_threads(unwinder, states, depth)
        ]
        failure = None
        if scope.thread is None and faults.is_failure(snapshot.signal):
            failure = await faults.explain(self.reader, unwinder, snapshot, threads)
            threads = list(failure.threads)
        elif scope.with_values:
            wanted = worth_values(threads)
            for at, each in enumerate(threads):
                if each.id in wanted and each.has_user_code:
                    frames = each.user_frames[:_FRAMES_WITH_VALUES]
                    threads[at] = await unwinder.with_variables(each, frames, STORED_VALUES)
        self._image.check()
        used = procfs.usage(self._image.pid, load) if self._image.running else None
        return model.Stacks(tuple(threads), failure, used, snapshot.stopped_ms, unwinder.notes)

    async def variables(self, scope: Scope, limits: Limits) -> model.Reading:
        await self.reader.refresh()
        snapshot, unwinder, tid, frame = await self.enter(scope)
        thread = await unwinder.with_variables(model.Thread(tid, frames=(frame,)), [frame], limits)
        self._image.check()
        values, running = thread.frames[0].variables, self._image.running
        notes = (*unwinder.notes, NO_VARIABLES) if values is None else unwinder.notes
        return model.Reading(values or (), running, tid, frame, snapshot.stopped_ms, notes)

    async def evaluate(
        self, expressions: Sequence[Expression], scope: Scope, limits: Limits
    ) -> model.Reading:
        expressions = [Expression(each.text, each.tree) for each in expressions]
        await self.reader.refresh()
        reading = model.Reading((), self._image.running, notes=tuple(self._image.notes))
        if not self._image.running or (scope.thread, scope.frame) != (None, None):
            snapshot, unwinder, tid, frame = await self.enter(scope)
            stopped_ms = snapshot.stopped_ms
            reading = model.Reading((), reading.running, tid, frame, stopped_ms, unwinder.notes)
        index = reading.frame.index if reading.frame else None
        values = await evaluation.evaluate(self.reader, self.index, expressions, index, limits)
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
