"""Adds tokio's tasks to the threads of a snapshot, and reads their variables through gdb."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from invivo.core.values import Limits
from invivo.formats.binary import DamagedError
from invivo.targets.api.model import Frame, Thread, Wait, WaitKind
from invivo.targets.native.linux.tokio.look import Look
from invivo.targets.native.linux.tokio.modules import layouts_of
from invivo.targets.native.linux.tokio.nodes import Layouts
from invivo.targets.native.linux.tokio.objects import Memory, UnknownLayoutError, UnreadableError
from invivo.targets.native.linux.tokio.source import Place, Source
from invivo.targets.native.linux.tokio.threads import BlockedOn, RuntimeThread, StackVariable
from invivo.targets.native.symbols.gdb.modules import Loaded
from invivo.targets.native.symbols.gdb.reader import gdb_limits
from invivo.targets.native.symbols.gdb.stacks import Unwinder
from invivo.targets.native.symbols.gdb.tls import thread_locals

_DEPTH = 256
_FRAMES_WITH_CLAIMS = 16


class TaskReader:
    """The tasks of one module, for one call."""

    def __init__(self, unwinder: Unwinder, module: Loaded) -> None:
        self._unwinder = unwinder
        self._reader = unwinder.reader
        self._module = module
        built = module.binary.status.st_mtime if module.binary else 0
        self._source = Source(self._reader.image.roots, module.name, built)
        self._look: Look | None = None
        self.notes: list[str] = []

    async def add_to(self, threads: Sequence[Thread]) -> list[Thread]:
        """The threads with what they wait for in a runtime, and after them its tasks."""
        whole = [await self._with_all_frames(each) for each in threads]
        for each in whole:
            if each.is_idle:
                each.thread = replace(each.thread, wait=Wait(WaitKind.IDLE, ""))
        found = [each.thread for each in whole]
        try:
            layouts = await asyncio.to_thread(layouts_of, self._module)
            for each in whole:
                await self._find_variables(each)
            found = await asyncio.to_thread(self._read, layouts, whole)
        except (UnknownLayoutError, UnreadableError) as error:
            self.notes.append(f"tokio's tasks are not shown: {error}")
        except DamagedError as error:
            self.notes.append(f"tokio's tasks are not shown: the debug information is {error}")
        except (LookupError, RecursionError):
            self.notes.append("tokio's tasks are not shown: the debug information is damaged")
        asked = [replace(x, wait=own.wait) for x, own in zip(threads, found, strict=False)]
        return asked + found[len(threads) :]

    def thread_of(self, task: int) -> int | None:
        """The thread that polls this task."""
        return self._look.running_on.get(task) if self._look else None

    def enter(self, task: int, frame: Frame) -> dict[str, Any]:
        """Return a frame of a suspended task, as the code inside gdb takes it."""
        assert self._look is not None
        self._reader.look_at(self._reader.image.read, self._unwinder.snapshot.threads[0].registers)
        suspension = self._look.nodes[task].frames[frame.index]
        state, enum = suspension.state, suspension.future.enum
        assert enum is not None
        assert enum.tag is not None
        variables = self._source.shown_variables(suspension)
        return {
            "type": state.type.name,
            "size": state.type.size,
            "address": suspension.address,
            "tag": (enum.tag.offset, enum.tag.type.size),
            "state": next(tag for tag, each in enum.variants.items() if each.type is state.type),
            "variables": {x: y and state.type.fields.index(y) for x, y in variables.items()},
        }

    async def with_variables(self, task: Thread, wanted: Sequence[Frame], limits: Limits) -> Thread:
        frames = [self.enter(task.id, each) for each in wanted]
        loaded = await self._reader.ask("task_variables", frames=frames, limits=gdb_limits(limits))
        values = dict(zip((x.index for x in wanted), self._reader.values(loaded), strict=True))
        filled = (replace(x, variables=values.get(x.index, x.variables)) for x in task.frames)
        return replace(task, frames=tuple(filled))

    async def _with_all_frames(self, thread: Thread) -> RuntimeThread:
        state = next(each for each in self._unwinder.snapshot.threads if each.id == thread.id)
        if thread.goes_deeper and len(thread.frames) < _DEPTH:
            thread = replace(thread, frames=(await self._unwinder.thread(state, _DEPTH)).frames)
        return RuntimeThread(thread, state.registers)

    async def _find_variables(self, found: RuntimeThread) -> None:
        thread = found.thread
        users = [each for each in thread.frames if each.file and not each.library]
        own = [x.index for x in users if x.module == self._module.name][:_FRAMES_WITH_CLAIMS]
        self._unwinder.look_at(thread.id)
        if own:
            variables = await self._reader.ask("stack_variables", indexes=own)
            found.variables = [StackVariable._make((*x[:-1], Place(*x[-1]))) for x in variables]
        if indexes := found.block_on_frames:
            future = await self._reader.ask("blocked_on", indexes=indexes)
            found.future = future and BlockedOn(**future)

    def _read(self, layouts: Layouts, threads: Sequence[RuntimeThread]) -> list[Thread]:
        image, snapshot = self._reader.image, self._unwinder.snapshot
        memory = Memory(image.read, self._module.bias, layouts.members)
        at_the_stop = snapshot.read if image.running else None
        look = Look(layouts, memory, self._source, at_the_stop, image.read)
        storage = {}
        for each in threads:
            pointer = image.arch.thread_pointer(each.registers)
            if start := thread_locals(self._reader.modules, self._module, pointer, image.read):
                storage[each.thread.id] = start
        found = look.read(threads, storage)
        self._look = look
        self.notes += look.notes
        return found
