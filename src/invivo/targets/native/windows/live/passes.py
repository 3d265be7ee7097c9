"""Makes one hit of one pass over a line whose code an optimiser has scattered or copied.

Any piece of such a line may be the only one that runs, so each has a breakpoint. A pass is over
once a piece runs again, or the function is called again.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from invivo.formats.windows.minidump import ThreadState
from invivo.targets.native.port import HitRule
from invivo.targets.native.windows.live.traced_process import TracedProcess

MAX_OPEN_PASSES = 10_000


class ScatteredLine(NamedTuple):
    """The addresses of a line's `pieces`, in the function that begins at `entry`."""

    entry: int
    pieces: frozenset[int]


class Passes:
    """The passes that are under way in one process."""

    def __init__(self, traced: TracedProcess) -> None:
        self._traced = traced
        self._known: dict[int, ScatteredLine] = {}
        self._active: dict[int, ScatteredLine] = {}
        # By thread and frame, the pieces of each line that have run.
        self._open: dict[tuple[int, int | None], dict[ScatteredLine, set[int]]] = {}

    def add(self, lines: Sequence[ScatteredLine]) -> None:
        self._known |= {address: line for line in lines for address in line.pieces}

    def follow(self, code: Mapping[int, Sequence[HitRule]]) -> None:
        """These are the breakpoints now. A rule without a probe waits for a return."""
        probed = {at for at, rules in code.items() if all(each.probe for each in rules)}
        found = ((at, self._known[at]) for at in probed if at in self._known)
        self._active = {at: line for at, line in found if line.pieces <= code.keys()}
        self._traced.breakpoints["passes"] = {each.entry for each in self._active.values()}

    def is_a_repeat(self, state: ThreadState) -> bool:
        """Whether a stopped thread is in a pass that has had its hit."""
        address = self._traced.arch.pc(state.registers)
        is_entry = address in self._traced.breakpoints.get("passes", ())
        if not is_entry and address not in self._active:
            return False
        top = next(self._traced.unwinder().frames(state), None)
        call = state.id, top.physical.base if top else None
        lines = {} if is_entry else self._open.pop(call, {})
        self._open[call] = lines
        if len(self._open) > MAX_OPEN_PASSES:
            del self._open[next(iter(self._open))]
        if (line := self._active.get(address)) is None:
            return False
        seen = lines.get(line, set())
        is_repeat = bool(seen) and address not in seen
        lines[line] = {*seen, address} if is_repeat else {address}
        return is_repeat
