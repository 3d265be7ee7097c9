"""The system call that a thread is blocked in, with those of its arguments that can be known."""

import re
from collections.abc import Sequence
from functools import cached_property

from invivo.formats.windows.registers import PRESERVED
from invivo.formats.x86_64_arguments import registers_at_call
from invivo.targets.api.model import Thread
from invivo.targets.native.symbols.pdb.stacks import StackFrame, Unwinder

_BLOCKING = re.compile(
    r"(?:Nt|Zw)(?:User)?(\w*(?:Wait|Delay|Read|Write|Remove|GetMessage|Control)\w*)"
)
# Which argument points to the timeout, and which one lets queued calls end the wait.
_TIMEOUT_AT = {
    "WaitForSingleObject": 2,
    "WaitForMultipleObjects": 4,
    "WaitForAlertByThreadId": 1,
    "WaitForKeyedEvent": 3,
    "RemoveIoCompletion": 4,
    "RemoveIoCompletionEx": 4,
    "DelayExecution": 1,
}
_ALERTABLE_AT = {"WaitForSingleObject": 1, "WaitForMultipleObjects": 3}
_IN_REGISTERS = "rcx", "rdx", "r8", "r9"
_MOST_HANDLES, _WAIT_ALL = 64, 0
_LONGEST_FUNCTION = 16 << 10
# Windows makes an infinite sleep one of the longest time that it can count.
_FOR_EVER = 1 << 63


def name_of_call(thread: Thread) -> str:
    """As in `WaitForSingleObject`. Empty if the thread is not blocked."""
    top = next(iter(thread.frames), None)
    found = _BLOCKING.fullmatch(top.function) if top and top.library else None
    return found[1] if found else ""


class SystemCall:
    """A call at the top of these frames."""

    def __init__(self, name: str, unwinder: Unwinder, frames: Sequence[StackFrame]) -> None:
        self.name = name
        self._read, self._size = unwinder.program.read, unwinder.image.pointer_size
        self._caller = frames[1].physical if len(frames) > 1 else None

    def argument(self, position: int) -> int | None:
        if self._size == 8 and position < len(_IN_REGISTERS):
            return self._registers.get(_IN_REGISTERS[position])
        return self._caller and self._word(self._caller.registers["rsp"] + self._size * position)

    @property
    def has_timeout(self) -> bool | None:
        """None if that is not known. A sleep has one, unless it is seen to have none."""
        if pointer := self.argument(_TIMEOUT_AT[self.name]) if self.name in _TIMEOUT_AT else None:
            return int.from_bytes(self._read(pointer, 8), "little") != _FOR_EVER
        if pointer is None:
            return True if self.name == "DelayExecution" else None
        return False

    @property
    def may_be_interrupted(self) -> bool:
        alertable = self.argument(_ALERTABLE_AT[self.name])
        return alertable is None or bool(alertable & 0xFF)

    @property
    def needs_all(self) -> bool:
        return self.name == "WaitForMultipleObjects" and self.argument(2) == _WAIT_ALL

    @cached_property
    def handles(self) -> list[int]:
        """Those that it waits for. Empty unless all of them are known."""
        found: list[int | None] = []
        if self.name == "WaitForSingleObject":
            found = [self.argument(0)]
        elif self.name == "WaitForMultipleObjects":
            count, start = self.argument(0), self.argument(1)
            if count and start and count <= _MOST_HANDLES:
                found = [self._word(start + self._size * each) for each in range(count)]
        return list(filter(None, found)) if all(found) else []

    @cached_property
    def _registers(self) -> dict[str, int]:
        if not (self._caller and (module := self._caller.module) and module.pe):
            return {}
        entry = module.pe.function_entry(self._caller.inside - module.start)
        if entry is None or entry[1] - entry[0] > _LONGEST_FUNCTION:
            return {}
        function = range(module.start + entry[0], module.start + entry[1])
        preserved = {x: value for x, value in self._caller.registers.items() if x in PRESERVED}
        return registers_at_call(function, self._caller.pc, preserved, self._read)

    def _word(self, address: int) -> int | None:
        data = self._read(address, self._size)
        return int.from_bytes(data, "little") if len(data) == self._size else None
