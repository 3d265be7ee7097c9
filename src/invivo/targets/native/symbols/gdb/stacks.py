"""A snapshot's threads as stacks: frames with their source, variables and waits."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from invivo.core.values import Limits, Value, value_from_data
from invivo.targets.api.model import DebugInfo, Frame, Thread, Wait, WaitKind
from invivo.targets.common.source import Sources
from invivo.targets.common.source_maps import Mapped
from invivo.targets.native.linux.locks import FutexWait, futex_wait
from invivo.targets.native.linux.syscalls import blocked_call
from invivo.targets.native.symbols.gdb.image import Snapshot, ThreadState
from invivo.targets.native.symbols.gdb.modules import Loaded
from invivo.targets.native.symbols.gdb.reader import Reader
from invivo.targets.native.symbols.libraries import is_library_code

_FRAMES_NAMING_A_LOCK = 4


class Unwinder:
    """Serves one call. It moves the reader from thread to thread."""

    def __init__(self, reader: Reader, snapshot: Snapshot) -> None:
        self._reader = reader
        self._snapshot = snapshot
        self._states = {each.id: each for each in snapshot.threads}
        self._sources = Sources(reader.image.roots)
        self._shortcomings: dict[str, None] = {}

    @property
    def notes(self) -> tuple[str, ...]:
        return (*self._reader.image.notes, *self._snapshot.notes, *self._shortcomings)

    def look_at(self, tid: int) -> None:
        self._reader.look_at(self._snapshot.read, self._states[tid].registers)

    async def threads(self, states: Sequence[ThreadState], depth: int) -> list[Thread]:
        threads = [await self.thread(each, depth) for each in states]
        futexes = {each.id: wait for each in threads if (wait := self._futex_wait(each))}
        ownerless = any(each.owner is None for each in futexes.values())
        # The true holder could be a thread whose frames are not all known.
        seen = all(not each.partial for each in states) and len(states) >= len(
            self._snapshot.thread_ids
        )
        guards = await self._held_guards(threads) if ownerless and seen else []
        return [
            dataclasses.replace(each, wait=await self._wait(each, futexes[each.id], guards))
            if each.id in futexes
            else each
            for each in threads
        ]

    async def thread(self, state: ThreadState, depth: int) -> Thread:
        if not state.registers:
            return Thread(state.id, state.name, partial=state.partial)
        self.look_at(state.id)
        stack = await self._reader.ask("stack", limit=depth)
        frames = tuple(map(self.describe, stack["frames"]))
        partial = ""
        if stack["problem"]:
            partial = state.partial or f"the caller cannot be found ({stack['problem']})"
        call = blocked_call(state.registers)
        wait = Wait(WaitKind.OTHER, str(call)) if call else None
        return Thread(state.id, state.name, frames, partial, wait, goes_deeper=not stack["ended"])

    async def with_variables(
        self, thread: Thread, wanted: Sequence[Frame], limits: Limits
    ) -> Thread:
        self.look_at(thread.id)
        indexes = [each.index for each in wanted if self._has_variables(each)]
        loaded = await self._reader.ask("variables", indexes=indexes, limits=vars(limits))
        variables = {
            index: tuple(map(value_from_data, values))
            for index, values in zip(indexes, loaded, strict=True)
        }
        frames = tuple(_with(each, variables.get(each.index)) for each in thread.frames)
        return dataclasses.replace(thread, frames=frames)

    async def frame(self, tid: int, index: int) -> Frame:
        self.look_at(tid)
        return self.describe(await self._reader.ask("frame", index=index))

    def describe(self, found: dict[str, Any]) -> Frame:
        module = self._reader.modules.at(found["address"])
        file, function = found.get("file", ""), found["function"]
        # An outer frame's address is that of the instruction after its call.
        mapped = None if file else self._reader.mapped(found["address"] - bool(found["index"]))
        if module and mapped:
            return self._from_a_map(found, module, mapped)
        library = _is_library(module, file, function)
        if module is None or library:
            return Frame(**found, module=module.name if module else "", library=library)
        if module.shortcoming:
            self._shortcomings[module.shortcoming] = None
        if not function:
            found = {**found, "function": f"{module.name}+{found['address'] - module.bias:#x}"}
        built = module.binary.status.st_mtime if module.binary else 0
        stale = self._sources.changed_since(file, built)
        frame = Frame(**found, module=module.name, stale=stale)
        return frame if stale else self._sources.with_line(frame)

    def _has_variables(self, frame: Frame) -> bool:
        module = self._reader.modules.at(frame.address or 0)
        return bool(frame.file) and (module is None or module.debug_info is DebugInfo.FULL)

    def _from_a_map(self, found: dict[str, Any], module: Loaded, mapped: Mapped) -> Frame:
        function = mapped.function or found["function"]
        frame = Frame(found["index"], function, module=module.name, address=found["address"])
        if mapped.line is None:
            self._shortcomings[f"{mapped.file} has changed since its source map was made"] = None
            return frame
        frame = dataclasses.replace(frame, file=mapped.file, line=mapped.line)
        return self._sources.with_line(frame)

    def _futex_wait(self, thread: Thread) -> FutexWait | None:
        call = blocked_call(self._states[thread.id].registers)
        functions = [each.function for each in thread.frames[:8] if each.is_named]
        snapshot = self._snapshot
        if call is None or thread.id in snapshot.restless:
            return None
        return futex_wait(call, snapshot.read_lock, functions, snapshot.thread_ids)

    async def _wait(
        self, thread: Thread, futex: FutexWait, guards: list[tuple[int, int, int]]
    ) -> Wait:
        owner = self._snapshot.thread_ids.get(futex.owner, futex.owner) if futex.owner else None
        if futex.kind is WaitKind.THREAD:
            return Wait(futex.kind, f"thread {owner}", owner)
        address = futex.address
        if owner is None:
            # A guard that was dropped early still shows, so only a single claim counts.
            claims = {(tid, start) for tid, start, end in guards if start <= address < end}
            owner, address = claims.pop() if len(claims) == 1 else (None, address)
        self.look_at(thread.id)
        indexes = [each.index for each in thread.user_frames[:_FRAMES_NAMING_A_LOCK]]
        name = await self._reader.ask("name_lock", address=address, indexes=indexes)
        return Wait(futex.kind, name, owner)

    async def _held_guards(self, threads: Sequence[Thread]) -> list[tuple[int, int, int]]:
        guards = []
        for thread in threads:
            if indexes := [each.index for each in thread.frames if each.file and not each.library]:
                self.look_at(thread.id)
                spans = await self._reader.ask("held_guards", indexes=indexes)
                guards += [(thread.id, start, end) for start, end in spans]
        return guards


def _with(frame: Frame, variables: tuple[Value, ...] | None) -> Frame:
    return frame if variables is None else dataclasses.replace(frame, variables=variables)


def _is_library(module: Loaded | None, file: str, function: str) -> bool:
    if module is None:
        return function.startswith("<signal")
    if not module.is_users or function.startswith("<signal"):
        return True
    # What has no lines in a binary that has some was linked in from elsewhere.
    return is_library_code(file, function) or (not file and module.debug_info is DebugInfo.FULL)
