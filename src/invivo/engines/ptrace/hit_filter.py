"""Decides at a breakpoint whether the server has to hear of the hit.

It only filters: a hit is dropped if each condition there is surely false. The server evaluates the
others again, on the memory that was read here.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from invivo.engines.ptrace import conditions, kernel
from invivo.engines.ptrace.patches import Memory
from invivo.formats.x86_64 import Registers

# Addresses, and the bytes that they had at the hit.
Captured = Sequence[tuple[int, bytes]]


class Rule(NamedTuple):
    """A probe at one address. A hit for which its compiled `condition` holds `stops` the program.

    The first `skips` of those hits are only counted.
    """

    probe: int = 0
    condition: object | None = None
    stops: bool = False
    skips: int = 0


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


class SkippedHits:
    """Counts the first hits of probes, in all processes, until the server takes over."""

    def __init__(self) -> None:
        self._left: dict[int, int] = {}
        self.untold: Counter[int] = Counter()

    def may_skip(self, rule: Rule) -> bool:
        return rule.skips > 0 and self._left.setdefault(rule.probe, rule.skips) > 0

    def skip(self, rule: Rule) -> None:
        self._left[rule.probe] -= 1
        self.untold[rule.probe] += 1

    def hand_over(self, rules: Iterable[Rule]) -> None:
        """The server is about to count a hit of these probes, so it has to see all later ones."""
        self._left |= {each.probe: 0 for each in rules}


class HitFilter:
    """The rules at one address."""

    def __init__(self, rules: Sequence[Rule], skipped: SkippedHits) -> None:
        self.rules = rules
        self._skipped = skipped
        self._conditions = [
            None if each.condition is None else conditions.load(each.condition) for each in rules
        ]

    def decide(self, tid: int, registers: Registers, memory: Memory) -> Hit | None:
        thread, holding, is_wanted = _Thread(tid, registers, memory), [], False
        for rule, holds in zip(self.rules, self._conditions, strict=True):
            try:
                if holds is None or holds(thread):
                    holding.append(rule)
            except conditions.Undecided:
                is_wanted = True
        if not is_wanted and all(map(self._skipped.may_skip, holding)):
            for rule in holding:
                self._skipped.skip(rule)
            return None
        captured = [(address, data) for (address, _size), data in thread.reads.items()]
        return Hit(any(each.stops for each in holding), captured)

    def hand_over(self) -> None:
        self._skipped.hand_over(self.rules)
