"""A snapshot's threads as stacks: frames with their source and variables."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from invivo.core.errors import Code, InvivoError
from invivo.core.values import Limits
from invivo.formats.x86_64 import Registers
from invivo.targets.api.model import DebugInfo, Frame, Thread
from invivo.targets.common.source import Sources
from invivo.targets.common.source_maps import Mapped
from invivo.targets.native.symbols.gdb.frame_pointers import FramePointers, UnknownFramePointerError
from invivo.targets.native.symbols.gdb.image import Snapshot, ThreadState
from invivo.targets.native.symbols.gdb.modules import Loaded
from invivo.targets.native.symbols.gdb.reader import Reader, gdb_limits
from invivo.targets.native.symbols.libraries import is_library_code


class Unwinder:
    """Unwinds the threads of one snapshot, for one call. It selects each in the reader."""

    def __init__(self, reader: Reader, snapshot: Snapshot) -> None:
        self.reader = reader
        self.snapshot = snapshot
        self._states = {each.id: each for each in snapshot.threads}
        self._incomplete = {each.id for each in snapshot.threads if each.partial and each.registers}
        self._frame_pointers = FramePointers(reader, snapshot.read)
        self.sources = Sources(reader.image.roots)
        self._shortcomings: dict[str, None] = {}

    @property
    def notes(self) -> tuple[str, ...]:
        return (*self.reader.image.notes, *self.snapshot.notes, *self._shortcomings)

    def add_note(self, note: str) -> None:
        self._shortcomings[note] = None

    def lacks_registers(self, tid: int) -> bool:
        """Whether a thread that has been unwound has lost frames for want of a stop."""
        return bool(self._states[tid].partial)

    def look_at(self, tid: int) -> None:
        self.reader.look_at(self.snapshot.read, self._registers(tid))

    def is_in_a_hook(self, tid: int) -> bool:
        """Whether the thread has yet to come to where its first frame shows it."""
        return self._registers(tid) is not self._states[tid].registers

    async def enter(self, tid: int) -> None:
        """Select a thread for the first time. One that was not stopped lacks its frame pointer."""
        if tid in self._incomplete:
            self._incomplete.remove(tid)
            state = self._states[tid]
            try:
                registers = await self._frame_pointers.complete(state.registers)
                self._states[tid] = dataclasses.replace(state, registers=registers, partial="")
            except UnknownFramePointerError as error:
                partial = f"{state.partial}, and {error}"
                self._states[tid] = dataclasses.replace(state, partial=partial)
        self.look_at(tid)

    async def thread(self, state: ThreadState, depth: int) -> Thread:
        if not state.registers:
            return Thread(state.id, state.name, partial=state.partial)
        await self.enter(state.id)
        stack = await self.reader.ask("stack", limit=depth)
        frames = tuple(map(self.describe, stack["frames"]))
        partial = ""
        if stack["problem"]:
            lost = f"the caller cannot be found ({stack['problem']})"
            partial = self._states[state.id].partial or lost
        return Thread(state.id, state.name, frames, partial, goes_deeper=not stack["ended"])

    async def with_variables(
        self, thread: Thread, wanted: Sequence[Frame], limits: Limits
    ) -> Thread:
        self.look_at(thread.id)
        indexes = [each.index for each in wanted if self._has_variables(each)]
        loaded = await self.reader.ask("variables", indexes=indexes, limits=gdb_limits(limits))
        variables = dict(zip(indexes, self.reader.values(loaded), strict=True))
        frames = tuple(
            dataclasses.replace(each, variables=variables.get(each.index, each.variables))
            for each in thread.frames
        )
        return dataclasses.replace(thread, frames=frames)

    async def frame(self, tid: int, index: int) -> Frame:
        await self.enter(tid)
        try:
            return self.describe(await self.reader.ask("frame", index=index))
        except InvivoError as error:
            if error.code is not Code.NOT_FOUND or not (partial := self._states[tid].partial):
                raise
            raise InvivoError(error.code, f"{error.what}: {partial}", error.next_step) from None

    def describe(self, found: dict[str, Any]) -> Frame:
        module = self.reader.modules.at(found["address"])
        file, function = found.get("file", ""), found["function"]
        # An outer frame's address is that of the instruction after its call.
        inside = found["address"] - 1 if found["index"] else found["address"]
        mapped = None if file else self.reader.mapped(inside)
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
        stale = self.sources.changed_since(file, built)
        frame = Frame(**found, module=module.name, stale=stale)
        return frame if stale else self.sources.with_line(frame)

    def _registers(self, tid: int) -> Registers:
        return self.reader.image.program_registers(self._states[tid].registers, self.snapshot.read)

    def _has_variables(self, frame: Frame) -> bool:
        module = self.reader.modules.at(frame.address or 0)
        return bool(frame.file) and (module is None or module.debug_info is DebugInfo.FULL)

    def _from_a_map(self, found: dict[str, Any], module: Loaded, mapped: Mapped) -> Frame:
        function = mapped.function or found["function"]
        frame = Frame(found["index"], function, module=module.name, address=found["address"])
        if mapped.line is None:
            self._shortcomings[f"{mapped.file} has changed since its source map was made"] = None
            return frame
        frame = dataclasses.replace(frame, file=mapped.file, line=mapped.line)
        return self.sources.with_line(frame)


def _is_library(module: Loaded | None, file: str, function: str) -> bool:
    if module is None:
        return function.startswith("<signal")
    if not module.is_users or function.startswith("<signal"):
        return True
    # What has no lines in a binary that has some was linked in from elsewhere. In a Rust program,
    # it can be the other way round: the standard library always has lines.
    is_rust = "::" in function and module.binary is not None and module.binary.is_rust
    is_linked_in = not file and module.debug_info is DebugInfo.FULL and not is_rust
    return is_linked_in or is_library_code(file, function)
