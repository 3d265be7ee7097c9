"""Decides at a breakpoint whether the server has to hear of the hit.

It only filters: a hit is dropped if each condition there is surely false. The server evaluates the
others again, on the memory that was read here.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from invivo.engines.ptrace import conditions, kernel
from invivo.engines.ptrace.patches import Memory
from invivo.formats.x86_64 import Registers

# Addresses, and the bytes that they had at the hit.
Captured = Sequence[tuple[int, bytes]]


class Hit(NamedTuple):
    """A hit to report. If it `stops` the program, no thread may run on meanwhile."""

    stops: bool = False
    memory: Captured = ()


class _Thread:
    """What a condition reads. Two conditions see the same bytes, whatever other threads write."""

    def __init__(self, tid: int, registers: Registers, memory: Memory) -> None:
        self._tid = tid
        self._registers = registers
        self._memory = memory
        self.reads: dict[tuple[int, int], bytes] = {}

    def register(self, name: str) -> int:
        if name not in self._registers:
            self._registers = kernel.registers(self._tid)
        return self._registers[name]

    def read(self, address: int, size: int) -> bytes:
        if (data := self.reads.get((address, size))) is None:
            data = self.reads[address, size] = self._memory.read(address, size)
        return data


class HitFilter:
    """The rules at one address: each a compiled condition or None, and whether it stops."""

    def __init__(self, rules: Sequence[tuple[Any, bool]]) -> None:
        self.rules = rules
        self._loaded: list[tuple[Callable[[conditions.Thread], bool] | None, bool]] = [
            (None if data is None else conditions.load(data), stops) for data, stops in rules
        ]

    def decide(self, tid: int, registers: Registers, memory: Memory) -> Hit | None:
        thread = _Thread(tid, registers, memory)
        is_wanted = is_a_stop = False
        for holds, stops in self._loaded:
            try:
                if holds is None or holds(thread):
                    is_wanted, is_a_stop = True, is_a_stop or stops
            except conditions.Undecided:
                is_wanted = True
        if not is_wanted:
            return None
        return Hit(is_a_stop, [(address, data) for (address, _size), data in thread.reads.items()])
