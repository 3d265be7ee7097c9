"""What the frames of a thread say about its part in a runtime."""

import re
import struct
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

from invivo.formats.binary import Read
from invivo.formats.rust_types import without_arguments
from invivo.formats.x86_64 import Registers
from invivo.targets.api.model import Frame, Thread
from invivo.targets.native.linux import procfs
from invivo.targets.native.linux.tokio.source import Place

_IDLE = re.compile(r"<?tokio::runtime::(?:.*::worker::.*::park|blocking::pool::.*::run)")
_POLLS_A_TASK = re.compile(r"<?tokio::runtime::task::(?:harness|raw|core)::")
_BLOCK_ON = re.compile(r"<?(?:tokio|futures_executor)::.*\b(?:block_on|run_executor)\b")
_RUNS_TASKS = re.compile(
    r"tokio::runtime::.*(?:worker::run$|(?:current_thread|basic_scheduler)::.*::block_on::)"
)
_IN_A_LOCAL_SET = re.compile(r"tokio::task::local::.*::(?:poll|tick)\b")
_POLLS_A_FUTURE = re.compile(r".*::\{async_|tokio::task::local::")
_LARGEST_STACK = 1 << 18

_plain = lru_cache(maxsize=4096)(without_arguments)


class StackVariable(NamedTuple):
    """A variable of a thread, as gdb found it. `pc` is in the code of its frame."""

    name: str
    type: str
    address: int
    pc: int
    place: Place


class BlockedOn(NamedTuple):
    """The future of a `block_on`. Without an `address`, it is somewhere in `stack`."""

    type: str
    pc: int
    address: int
    stack: tuple[int, int]
    waker: int


@dataclass
class RuntimeThread:
    """A thread with all its frames, as it was at the stop."""

    thread: Thread
    registers: Registers
    # The future that it runs to completion, if that is suspended.
    future: BlockedOn | None = None
    variables: list[StackVariable] = field(default_factory=list)

    @cached_property
    def _functions(self) -> list[str]:
        return [_plain(each.function) for each in self.thread.frames]

    def _positions(self, pattern: re.Pattern[str]) -> list[int]:
        return [at for at, each in enumerate(self._functions) if pattern.match(each)]

    @property
    def is_idle(self) -> bool:
        """Whether it is a worker that has nothing to do."""
        idle, busy = self._positions(_IDLE), self._positions(_POLLS_A_TASK)
        return bool(self.thread.wait and idle) and idle[0] < min(busy, default=idle[0] + 1)

    @property
    def runs_tasks(self) -> bool:
        return bool(self._positions(_RUNS_TASKS))

    @property
    def has_left_its_tasks(self) -> bool:
        """In `block_in_place`, another thread takes over."""
        return any("::block_in_place" in each for each in self._functions)

    @cached_property
    def is_parked(self) -> bool:
        """Whether it sleeps in `block_on` until a future can go on."""
        inner = self._functions[: min(self._positions(_BLOCK_ON), default=0)]
        is_polling = any(_POLLS_A_FUTURE.match(x) or _POLLS_A_TASK.match(x) for x in inner)
        has_parked = any("park" in each or "::Driver::" in each for each in inner)
        return bool(self.thread.wait) and has_parked and not is_polling

    @property
    def is_occupied(self) -> bool:
        """Whether it is in a future's own code, where it should be running tasks."""
        end = min(self._positions(_RUNS_TASKS) + self._positions(_IN_A_LOCAL_SET), default=0)
        inner = zip(self.thread.frames[:end], self._functions, strict=False)
        return any(not frame.library or "::{async_" in name for frame, name in inner)

    @property
    def polls_a_task(self) -> bool:
        return bool(self._positions(_POLLS_A_TASK)) and not self.is_idle

    @property
    def frames_of_its_task(self) -> tuple[Frame, ...]:
        return self.thread.frames[: min(self._positions(_POLLS_A_TASK), default=None) or None]

    @property
    def block_on_frames(self) -> list[int]:
        """The frames that may know its future. None do while the future's state is changing."""
        if not (found := self._positions(_BLOCK_ON)):
            return []
        polls = [each for each in self._positions(_POLLS_A_TASK) if each < found[0]]
        between = self._functions[max(polls, default=0) : found[0]]
        if not (polls or self.is_parked) or any(map(_POLLS_A_FUTURE.match, between)):
            return []
        frames = self.thread.frames
        caller = next((x for x in range(found[0], len(frames)) if not frames[x].library), None)
        return [frames[each].index for each in found if caller is None or each < caller]

    def stack(self, read: Read) -> tuple[int, ...]:
        """The words of its stack, from the top."""
        if (top := self.registers.get("rsp")) is None:
            return ()
        # A thread's own data lies at the bottom of its stack.
        size = self.registers.get("fs_base", 0) - top
        data = read(top, size if 0 < size < _LARGEST_STACK else _LARGEST_STACK)
        return struct.unpack_from(f"<{len(data) // 8}Q", data)

    def is_still_blocked(self, at_the_stop: Read, now: Read) -> bool:
        """Whether it is in the same system call, by way of the same callers."""
        registers = procfs.blocked_registers(self.thread.id)
        if any(registers.get(each) != self.registers.get(each) for each in ("rsp", "rdi")):
            return False
        returns = {each.address for each in self.thread.frames}
        words = zip(self.stack(at_the_stop), self.stack(now), strict=False)
        return all(then == later for then, later in words if then in returns)
