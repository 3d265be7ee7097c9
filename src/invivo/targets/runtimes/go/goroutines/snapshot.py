"""Reads every goroutine and its stack from memory. Delve would take a request for each."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import NamedTuple

from invivo.formats.go_tables import HEADER, Call, Function, GoTables
from invivo.targets.runtimes.go.goroutines.layout import UnknownRuntimeError
from invivo.targets.runtimes.go.goroutines.memory import Memory, words

MAX_GOROUTINES = 200_000
# Of one stack.
MAX_FRAMES = 1000
_MAX_STACK_BYTES = 1 << 20
_MAX_DEFERS = 1000
_LONGEST_WRAPPER = 256

_WORD = struct.Struct("<Q")
_BEING_SCANNED = 0x1000
_LAST_FRAME = "runtime.goexit"
# The frame above one of these was interrupted, so its pc is not a return address.
_INTERRUPTIONS = "runtime.asyncPreempt", "runtime.sigpanic"


class Status(IntEnum):
    """The runtime's states of a goroutine that has begun and not ended."""

    RUNNABLE = 1
    RUNNING = 2
    SYSCALL = 3
    WAITING = 4
    COPYING_STACK = 8
    PREEMPTED = 9


_LIVING = {each.value: each for each in Status}


@dataclass(eq=False)
class Stack:
    """The calls of all the goroutines that are at the same place, the innermost first."""

    calls: list[Call] = field(default_factory=list)
    pcs: list[int] = field(default_factory=list)
    # For each call, its frame as offsets from the stack pointer, with the return address.
    extents: list[range] = field(default_factory=list)
    # The index of each function's innermost call.
    functions: dict[str, int] = field(default_factory=dict)
    count: int = 0

    @property
    def is_whole(self) -> bool:
        return _LAST_FRAME in self.functions


class SystemCall(NamedTuple):
    """The system call in which a thread is."""

    number: int
    arguments: tuple[int, ...]


class Defer(NamedTuple):
    """A deferred call that has yet to be made. `captured` is the first word of its closure."""

    frame: int  # The index of the call that deferred it.
    function: Function
    captured: int


@dataclass(eq=False)
class Goroutine:
    """One goroutine. `record` is the runtime's `g`, and `content` its stack from `sp` on."""

    id: int
    status: Status
    address: int
    record: bytes
    sp: int
    content: bytes
    stack: Stack
    system_call: SystemCall | None

    def word_at(self, offset: int) -> int:
        return _WORD.unpack_from(self.content, offset)[0] if self.has(offset) else 0

    def has(self, offset: int) -> bool:
        return 0 <= offset <= len(self.content) - 8

    def argument_of(self, function: str) -> int:
        """Its first. One that is needed after a call is saved just above the return address."""
        index = self.stack.functions.get(function)
        return 0 if index is None else self.word_at(self.stack.extents[index].stop)


class Snapshot:
    """The goroutines of a stopped process. `unread` counts those past the limit."""

    def __init__(self, pid: int, memory: Memory) -> None:
        self.pid = pid
        self.memory = memory
        layout = memory.layout
        table = memory.read(layout.tables.start, len(layout.tables))
        if not table:
            raise UnknownRuntimeError("its memory cannot be read")
        if not table.startswith(HEADER):
            raise UnknownRuntimeError("its table of functions has an unknown format")
        self.tables = GoTables(table, layout.text, layout.function_data, memory.read)
        self.function_at = cache(self.tables.function_at)
        self.calls_at = cache(self.tables.calls_at)
        self.wrapped_by = cache(self._read_wrapped)
        self._step = cache(self._read_step)
        self._open_coded = cache(self._read_open_coded)
        self._stacks: dict[tuple[int, ...], Stack] = {}
        self._size = max(at for x, at in layout.offsets.items() if x.startswith("g.")) + 8
        start, count = memory.word(layout.goroutines), memory.word(layout.goroutines + 8)
        addresses = words(memory.read(start, 8 * min(count, MAX_GOROUTINES)))
        self.unread = max(count - MAX_GOROUTINES, 0)
        self.goroutines = sorted(filter(None, map(self._read, addresses)), key=lambda x: x.id)
        if not self.goroutines:
            raise UnknownRuntimeError("no goroutine could be read")

    def defers(self, goroutine: Goroutine) -> Iterator[Defer]:
        for frame, closure in (*self._in_frames(goroutine), *self._linked(goroutine)):
            code, captured = (self._word(goroutine, closure + each) for each in (0, 8))
            if function := self.function_at(code):
                yield Defer(frame, function, captured)

    def _read_wrapped(self, function: Function) -> str:
        """What the wrapper of a statement such as `defer mu.Unlock()` calls in package `sync`."""
        if not function.is_wrapper or function.end - function.entry > _LONGEST_WRAPPER:
            return ""
        pcs = range(function.entry, function.end)
        inlined = {each.function for pc in pcs for each in self.tables.calls_at(pc)[:-1]}
        callees = [x for x in self.tables.callees(function) if not x.startswith("runtime.")]
        # With `s.unlock()` inlined into it, it has captured `s` and not the mutex.
        is_direct = all(each.startswith(("sync", "internal/")) for each in inlined)
        return callees[0] if is_direct and len(callees) == 1 else ""

    def _in_frames(self, goroutine: Goroutine) -> Iterator[tuple[int, int]]:
        for frame, bits, closures in self._open_coded(goroutine.stack):
            pending = goroutine.content[bits : bits + 1]
            for number, offset in enumerate(closures if pending else ()):
                if pending[0] >> number & 1:
                    yield frame, goroutine.word_at(offset)

    def _linked(self, goroutine: Goroutine) -> Iterator[tuple[int, int]]:
        offsets, stack = self.memory.layout.offsets, goroutine.stack
        record = self.memory.field(goroutine.address, "g._defer")
        # A function that defers is never inlined, so it is the last call of its frame.
        frames = {x.start: at for at, x in enumerate(stack.extents)} if record else {}
        for _ in range(_MAX_DEFERS):
            if not record:
                return
            sp = self._word(goroutine, record + offsets["_defer.sp"])
            if (frame := frames.get(sp - goroutine.sp)) is not None:
                yield frame, self._word(goroutine, record + offsets["_defer.fn"])
            record = self._word(goroutine, record + offsets["_defer.link"])

    def _word(self, goroutine: Goroutine, address: int) -> int:
        offset = address - goroutine.sp
        return goroutine.word_at(offset) if goroutine.has(offset) else self.memory.word(address)

    def _read_open_coded(self, stack: Stack) -> list[tuple[int, int, list[int]]]:
        found = []
        for extent, frame in {x: at for at, x in enumerate(stack.extents)}.items():
            function = self.function_at(stack.pcs[frame])
            assert function is not None
            if places := self.tables.open_coded_defers(function, self.memory.layout.minor):
                base = extent.stop - 16
                found.append((frame, base - places[0], [base - each for each in places[1]]))
        return found

    def _read(self, address: int) -> Goroutine | None:
        record, offsets = self.memory.read(address, self._size), self.memory.layout.offsets
        if len(record) < self._size:
            return None

        def own(name: str) -> int:
            return int(_WORD.unpack_from(record, offsets[name])[0])

        if (status := _LIVING.get(own("g.atomicstatus") & 0xFFFFFFFF & ~_BEING_SCANNED)) is None:
            return None
        bounds = range(own("g.stack.lo"), own("g.stack.hi"))
        sp, pc, call, has_called = own("g.sched.sp"), own("g.sched.pc"), None, True
        if status in (Status.RUNNING, Status.SYSCALL):
            call, *registers = self._thread_state(self.memory.field(own("g.m"), "m.procid"))
            if status is Status.SYSCALL:
                sp, pc = own("g.syscallsp"), own("g.syscallpc")
            elif registers[0] in bounds:
                (sp, pc), has_called = registers, False
        size = min(bounds.stop - sp, _MAX_STACK_BYTES) if sp in bounds else 0
        content = self.memory.read(sp, size)
        stack = self._unwound(content, pc, has_called)
        stack.count += 1
        return Goroutine(own("g.goid"), status, address, record, sp, content, stack, call)

    def _thread_state(self, tid: int) -> tuple[SystemCall | None, int, int]:
        """The system call of a stopped thread, its stack pointer and its pc."""
        with suppress(OSError, ValueError):
            text = Path(f"/proc/{self.pid}/task/{tid}/syscall").read_text()
            number, *arguments, sp, pc = (int(each, 0) for each in text.split())
            return SystemCall(number, tuple(arguments)) if number >= 0 else None, sp, pc
        return None, 0, 0

    def _unwound(self, content: bytes, pc: int, has_called: bool) -> Stack:
        pcs: list[int] = []
        offset, last = 0, len(content) - 8
        while offset <= last + 8 and content and len(pcs) < MAX_FRAMES:
            if (step := self._step(pc, has_called)) is None:
                break
            pc, size, name = step
            pcs.append(pc)
            offset += size + 8
            if name == _LAST_FRAME or offset - 8 > last:
                break
            pc, has_called = _WORD.unpack_from(content, offset - 8)[0], name not in _INTERRUPTIONS
        key = tuple(pcs)
        if key not in self._stacks:
            self._stacks[key] = self._new_stack(key)
        return self._stacks[key]

    def _read_step(self, pc: int, has_called: bool) -> tuple[int, int, str] | None:
        """The pc of the instruction that a frame is at, the frame's size, and its function."""
        if (function := self.function_at(pc)) is None:
            return None
        # A goroutine that has yet to run is at its function's entry.
        pc = pc - 1 if has_called and pc != function.entry else pc
        size = self.tables.frame_size(pc)
        return None if size is None else (pc, size, function.name)

    def _new_stack(self, pcs: tuple[int, ...]) -> Stack:
        stack, offset = Stack(), 0
        for pc in pcs:
            step = self._step(pc, False)
            assert step is not None
            extent = range(offset, offset := offset + step[1] + 8)
            for call in self.calls_at(pc):
                stack.functions.setdefault(call.function, len(stack.calls))
                stack.calls.append(call)
                stack.pcs.append(pc)
                stack.extents.append(extent)
        return stack
