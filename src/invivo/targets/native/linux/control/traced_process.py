"""One traced process that invivo reads while it is suspended."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any

from invivo.core.errors import InvivoError
from invivo.engines.ptrace.brief_stop import BriefStop
from invivo.engines.ptrace.client import SupervisorClient
from invivo.formats.x86_64 import Registers
from invivo.targets.api.model import Frame
from invivo.targets.native.arch import X86_64
from invivo.targets.native.linux import procfs
from invivo.targets.native.linux.control.position import Position, StackFrame
from invivo.targets.native.linux.process import LiveProcess
from invivo.targets.native.linux.target import NativeTarget
from invivo.targets.native.port import FrameId
from invivo.targets.native.symbols.gdb.image import Snapshot, ThreadState
from invivo.targets.native.symbols.gdb.stacks import Unwinder

JUMP_SIZE = 5

_FAR = 256
_JUMP = b"\xe9"


class TracedProcess:
    """A process, its supervisor and its gdb. All of it needs the runner's lock."""

    def __init__(self, target: NativeTarget, supervisor: SupervisorClient) -> None:
        assert isinstance(target.reader.image, LiveProcess)
        self.target = target
        self.reader = target.reader
        self.process = target.reader.image
        self.pid = self.process.pid
        self.supervisor = supervisor
        self.process.stop_with(self._stop_briefly)

    async def enter(self, tid: int, registers: Registers) -> tuple[Unwinder, ThreadState]:
        """Begin to read the suspended process, from the point of view of one thread."""
        thread = ThreadState(tid, procfs.name(tid), registers)
        snapshot = Snapshot([thread], self.process.read, self.process.read)
        self.process.mark_suspended(snapshot, self._all_threads)
        await self.reader.refresh(modules=False)
        unwinder = Unwinder(self.reader, snapshot)
        unwinder.look_at(tid)
        return unwinder, thread

    def place(self, location: dict[str, Any]) -> Frame:
        """A place in the code, as a frame that is not on any stack."""
        empty = Snapshot((), self.process.read, self.process.read)
        return Unwinder(self.reader, empty).describe({"index": 0, **location})

    def has_a_hook_at(self, address: int) -> bool:
        module = self.reader.modules.at(address) if self.process.was_hooked else None
        if module is None or self.process.read_raw(address, 1) != _JUMP:
            return False
        return module.stored(address, 1) not in (_JUMP, b"")

    def hook_over(self, address: int) -> int | None:
        """The start of the jump that a breakpoint here would damage."""
        return next(filter(self.has_a_hook_at, range(address - JUMP_SIZE + 1, address)), None)

    async def position(self, unwinder: Unwinder, tid: int, far: bool = False) -> Position:
        """Where a thread is, as far out as the caller of the user's code."""
        await unwinder.enter(tid)
        is_in_a_hook = unwinder.is_in_a_hook(tid)
        for limit in (_FAR,) if far else (2, 16, _FAR):
            found = await self.reader.ask("position", limit=limit)
            frames = [StackFrame(unwinder.describe(x), *rest) for x, *rest in found["frames"]]
            position = Position(found["span"], frames, is_in_a_hook)
            if not position.span and (mapped := self.reader.mapped(position.pc)):
                position = Position([mapped.start, mapped.end], frames, is_in_a_hook)
            has_caller = position.user is not None and position.caller(position.user)
            if has_caller or len(frames) < limit:
                break
        return position

    async def is_live(self, tid: int, call: FrameId) -> bool:
        """Whether this call has not returned yet."""
        snapshot = self.process.suspended
        if snapshot is None or snapshot.threads[0].id != tid:
            snapshot = await self.process.snapshot(tid, may_pause=True)
        if all(each.id != tid for each in snapshot.threads):
            # It has ended, or was left in its system call.
            blocked = procfs.blocked_registers(tid)
            return X86_64.sp(blocked) < call.base if blocked else procfs.is_alive(tid)
        position = await self.position(Unwinder(self.reader, snapshot), tid, far=True)
        calls = position.calls()
        too_deep_to_tell = len(position.frames) == _FAR and calls[-1].base < call.base
        return call in calls or too_deep_to_tell

    @asynccontextmanager
    async def briefly_suspended(self) -> AsyncIterator[None]:
        """A process that was suspended stays so. Threads that would notice are left asleep."""
        suspending = asyncio.ensure_future(self.supervisor.suspend_briefly(self.pid))
        try:
            await asyncio.shield(suspending)
            yield
        finally:
            if await suspending:
                await self.supervisor.end_brief_suspension(self.pid)

    async def registers(self) -> dict[int, Registers]:
        return await self.supervisor.registers(self.pid)

    async def program_counters(self) -> set[int]:
        """Suspend a process that has an event, and return where each thread will go on."""
        await self.supervisor.suspend(self.pid)
        stopped = await self.registers()
        asleep = set(procfs.threads(self.pid)) - {*stopped, *self.process.hidden_threads}
        everyone = *stopped.values(), *map(procfs.blocked_registers, asleep)
        return {X86_64.pc(each) for each in everyone if each}

    async def _all_threads(self, first: ThreadState) -> Snapshot:
        await self.supervisor.suspend(self.pid)
        others = sorted((await self.registers()).items())
        threads = [
            ThreadState(tid, procfs.name(tid), each) for tid, each in others if tid != first.id
        ]
        ids = procfs.outer_ids(procfs.threads(self.pid))
        return Snapshot([first, *threads], self.process.read, self.process.read, thread_ids=ids)

    async def _stop_briefly(
        self, tids: Sequence[int], copy: Callable[[Registers], None]
    ) -> BriefStop | None:
        started = time.perf_counter()
        try:
            async with self.briefly_suspended():
                everyone = await self.registers()
                threads = {tid: each for tid, each in everyone.items() if tid in tids}
                for registers in threads.values():
                    copy(registers)
        except InvivoError:
            return None
        return BriefStop(threads, time.perf_counter() - started)
