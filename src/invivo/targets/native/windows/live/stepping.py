"""Stepping by source lines. Each line of the function gets a breakpoint, so a loop costs nothing.

Only `into` goes instruction by instruction, to see what a line calls.
"""

import re
from typing import NamedTuple

from invivo.core.errors import Code as ErrorCode
from invivo.core.errors import InvivoError
from invivo.core.values import Value
from invivo.formats.windows.minidump import ThreadState
from invivo.targets.api.control import AT_A_STOP, Action
from invivo.targets.native.symbols.pdb import search
from invivo.targets.native.symbols.pdb.stacks import StackFrame
from invivo.targets.native.symbols.pdb.typed.loading import Loader
from invivo.targets.native.windows.conventions import result_of
from invivo.targets.native.windows.live.position import Code, call_of, is_users, near_levels
from invivo.targets.native.windows.live.traced_process import TracedProcess

_JUMPS = b"\xe9", b"\xeb", b"\xff\x25", b"\x48\xff\x25"
_MAX_FRAMES_WITH_A_HANDLER = 64


class StepPlan(NamedTuple):
    """How a step goes on. With a `walk`, the thread single-steps out of that code."""

    walk: list[int] | None = None


class Step:
    """One step over, into or out of a line, in one thread. Its methods block."""

    def __init__(self, action: Action, traced: TracedProcess, state: ThreadState) -> None:
        self.action, self.traced, self.tid = action, traced, state.id
        self._after_a_throw, self._body = False, 0
        levels = list(near_levels(traced.unwinder(), state))
        # Where the user has no code of their own, any frame with lines will do.
        self._any_code = not any(map(is_users, levels))
        start = next(filter(self._may_stop_in, levels), None)
        start = start or next(iter(levels[: action is Action.OUT]), None)
        if start is None or start.physical.base is None:
            what = f"thread {state.id} is in code without line information, or has no caller"
            raise InvivoError(ErrorCode.UNSUPPORTED, what, "Use `continue` with a breakpoint")
        self._base, self._depth = start.physical.base, _depth(levels, start)
        self._line = start.activation and start.activation.line
        self._code = Code.at(start.physical.module, start.physical.inside)
        outer = (each for each in levels if call_of(each).base > self._base)
        self._return = caller.physical.registers["rip"] if (caller := next(outer, None)) else None
        self.goals = {self._return} if self._return else set()
        if self._code and (action is not Action.OUT or self._depth):
            self.goals |= {
                at for at, line in self._code.rows() if line != self._line or self._depth
            }
        self.plan = self._onward(levels)

    def thrown(self, state: ThreadState) -> None:
        """Any line of any caller may be where it is caught."""
        self._after_a_throw = True
        own = [each for each in near_levels(self.traced.unwinder(), state) if is_users(each)]
        for level in own[:_MAX_FRAMES_WITH_A_HANDLER]:
            code = Code.at(level.physical.module, level.physical.inside)
            if code and call_of(level).base >= self._base:
                # MSVC makes a function of each catch block.
                blocks = search.functions(
                    code.module, f"*{code.function.name.rpartition(':')[2]}*catch$*"
                )
                for each in filter(None, (code, *(Code.at(code.module, x[1]) for x in blocks))):
                    self.goals |= {at for at, _line in each.rows()}

    def next(self, state: ThreadState) -> StepPlan | None:
        """None once the step is over."""
        levels = _up_to(self.traced, state, self._base)
        top, address = levels[0], state.registers["rip"]
        base, line, depth = (
            call_of(top).base,
            top.activation and top.activation.line,
            _depth(levels, top),
        )
        if self._may_stop_in(top) or (self._any_code and base > self._base):
            if (
                address == self._body
                or base > self._base
                or (self._after_a_throw and _is_a_handler(top))
            ):
                return None
            is_new_line = (
                address in self.goals and line != self._line and self.action is not Action.OUT
            )
            if base == self._base and (
                depth < self._depth or (depth == self._depth and is_new_line)
            ):
                return None
            if base == self._base and depth > self._depth and self.action is Action.INTO:
                return None
            if base < self._base and self.action is Action.INTO and not self._body:
                code = Code.at(top.physical.module, address)
                if code is None or address >= code.body():
                    return None
                self._body = code.body()
                self.goals.add(self._body)
                return StepPlan()
        return self._onward(levels)

    def returned(self, state: ThreadState) -> Value | None:
        code = self._code
        is_out = (
            self.action is Action.OUT and not self._depth and state.registers["rip"] == self._return
        )
        if not (is_out and code and code.module.pdb):
            return None
        item = result_of(
            code.module.pdb.types.signature(code.function.type),
            state.registers,
            self.traced.image.pointer_size,
        )
        return (
            Loader(self.traced.unwinder().viewing(), AT_A_STOP).load(
                f"{code.function.name}()", lambda: item
            )
            if item
            else None
        )

    def _may_stop_in(self, level: StackFrame) -> bool:
        return (
            bool(level.activation and level.activation.line) if self._any_code else is_users(level)
        )

    def _onward(self, levels: list[StackFrame]) -> StepPlan:
        top = levels[0].physical
        address, base = top.registers["rip"], call_of(levels[0]).base
        if base > self._base:
            # It has returned into a library, or into a header's code that was inlined.
            code = (
                Code.at(top.module, address)
                if any(x.physical is top and is_users(x) for x in levels)
                else None
            )
            outer = (
                x
                for x in near_levels(self.traced.unwinder(), ThreadState(0, top.registers))
                if is_users(x) and x.physical.registers != top.registers
            )
            self.goals = {at for at, _ in code.rows()} if code else set()
            self.goals |= {x.physical.registers["rip"] for x in [*outer][:1]}
            return StepPlan()
        if self.action is not Action.INTO or self._body:
            return StepPlan()
        if base == self._base and self._code:
            starts = [at for at, _line in self._code.rows()]
            stop = min(
                (x for x in starts if x > address),
                default=self._code.start + self._code.function.size,
            )
            return StepPlan(
                [self.tid, max((x for x in starts if x <= address), default=address), stop]
            )
        is_a_thunk = (
            self.traced.image.read(address, 3).startswith(_JUMPS) and not levels[0].activation
        )
        if is_a_thunk:
            return StepPlan([self.tid, address, address + 1])
        self.goals |= {x.physical.registers["rip"] for x in levels if call_of(x).base == self._base}
        return StepPlan()


def _up_to(traced: TracedProcess, state: ThreadState, base: int) -> list[StackFrame]:
    """As far as the frame that the step began in."""
    levels: list[StackFrame] = []
    for level in near_levels(traced.unwinder(), state):
        levels.append(level)
        if call_of(level).base >= base and not level.is_inlined:
            break
    return levels


def _depth(levels: list[StackFrame], level: StackFrame) -> int:
    """In how many calls it is inlined."""
    return sum(x.physical is level.physical and x.number > level.number for x in levels)


def _is_a_handler(level: StackFrame) -> bool:
    """On x64, a catch block of MSVC's runs below the frames that it ends."""
    module, address = level.physical.module, level.physical.inside
    if (code := Code.at(module, address)) is None:
        return False
    pe = code.module.pe
    entry = pe.function_entry(address - code.module.start) if pe and pe.pointer_size == 8 else None
    is_apart = entry is not None and entry[0] != code.function.start
    return (is_apart or bool(re.search(r"catch\$", code.function.name))) and (
        entry is None or address - code.module.start > entry[0]
    )
