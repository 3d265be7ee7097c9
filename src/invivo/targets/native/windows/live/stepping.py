"""Stepping by source lines. Each line of the function gets a breakpoint, so a loop costs nothing.

Only `into` goes instruction by instruction, to see what a line calls.
"""

from functools import partial
from typing import NamedTuple

from invivo.core.errors import Code as ErrorCode
from invivo.core.errors import InvivoError
from invivo.core.values import Value
from invivo.formats.cpp_types import TypeKind
from invivo.formats.windows.minidump import ThreadState
from invivo.targets.api.control import AT_A_STOP, Action
from invivo.targets.native.symbols.pdb import search
from invivo.targets.native.symbols.pdb.stacks import StackFrame
from invivo.targets.native.symbols.pdb.typed.loading import Loader
from invivo.targets.native.windows.live.position import Code, call_of, is_users, near_frames
from invivo.targets.native.windows.live.returns import result_of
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
        self._after_a_throw = False
        self._body = 0
        frames = list(near_frames(traced.unwinder(), state))
        # Where the user has no code of their own, any frame with lines will do.
        self._any_code = not any(map(is_users, frames))
        start = next(filter(self._may_stop_in, frames), None)
        if start is None and frames and action is Action.OUT:
            start = frames[0]
        if start is None or start.physical.base is None:
            what = f"thread {state.id} is in code without line information, or has no caller"
            raise InvivoError(ErrorCode.UNSUPPORTED, what, "Use `continue` with a breakpoint")
        self._base, self._depth = start.physical.base, _depth(frames, start)
        self._line = start.activation and start.activation.line
        self._code = Code.at(start.physical.module, start.physical.inside)
        outer = (each for each in frames if call_of(each).base > self._base)
        self._return = caller.physical.pc if (caller := next(outer, None)) else None
        self.goals = {self._return} if self._return else set()
        if self._code and (action is not Action.OUT or self._depth):
            rows = self._code.rows()
            self.goals |= {at for at, line in rows if line != self._line or self._depth}
        self.plan = self._plan(frames)

    def thrown(self, state: ThreadState) -> None:
        """Stop at each line of each caller, since any may catch the exception."""
        self._after_a_throw = True
        own = [each for each in near_frames(self.traced.unwinder(), state) if is_users(each)]
        for frame in own[:_MAX_FRAMES_WITH_A_HANDLER]:
            code = Code.at(frame.physical.module, frame.physical.inside)
            if code and call_of(frame).base >= self._base:
                # MSVC makes a function of each catch block.
                name = code.function.name.rpartition(":")[2]
                blocks = search.functions(code.module, f"*{name}*catch$*")
                for each in filter(None, (code, *(Code.at(code.module, x[1]) for x in blocks))):
                    self.goals |= {at for at, _line in each.rows()}

    def next(self, state: ThreadState) -> StepPlan | None:
        """Plan how to go on, or return None once the step is over."""
        frames = _up_to(self.traced, state, self._base)
        top = frames[0]
        address, base = top.physical.pc, call_of(top).base
        if not (self._may_stop_in(top) or (self._any_code and base > self._base)):
            return self._plan(frames)
        is_caught = self._after_a_throw and _is_a_handler(top)
        if address == self._body or base > self._base or is_caught:
            return None
        if base == self._base and self._has_left_the_line(top, _depth(frames, top)):
            return None
        if base < self._base and self.action is Action.INTO and not self._body:
            code = Code.at(top.physical.module, address)
            if code is None or address >= code.body():
                return None
            self._body = code.body()
            self.goals.add(self._body)
            return StepPlan()
        return self._plan(frames)

    def returned(self, state: ThreadState) -> Value | None:
        code, arch = self._code, self.traced.arch
        is_out = self.action is Action.OUT and not self._depth
        if not (is_out and arch.pc(state.registers) == self._return and code and code.module.pdb):
            return None
        prototype = code.prototype()
        if prototype is None or prototype.result.kind in (TypeKind.VOID, TypeKind.OPAQUE):
            return None
        result = partial(result_of, code, prototype, state.registers, self.traced.image.read)
        loader = Loader(self.traced.unwinder().viewing(), AT_A_STOP)
        return loader.load(f"{code.function.name}()", result)

    def _may_stop_in(self, frame: StackFrame) -> bool:
        if self._any_code:
            return bool(frame.activation and frame.activation.line)
        return is_users(frame)

    def _has_left_the_line(self, top: StackFrame, depth: int) -> bool:
        """Whether the step ends here, in the physical frame that it began in."""
        if depth != self._depth:
            return depth < self._depth or self.action is Action.INTO
        line = top.activation and top.activation.line
        is_at_a_goal = top.physical.pc in self.goals
        return is_at_a_goal and line != self._line and self.action is not Action.OUT

    def _plan(self, frames: list[StackFrame]) -> StepPlan:
        top, base = frames[0].physical, call_of(frames[0]).base
        if base > self._base:
            # It has returned into a library, or into a header's code that was inlined.
            is_own = any(each.physical is top and is_users(each) for each in frames)
            code = Code.at(top.module, top.pc) if is_own else None
            self.goals = {at for at, _ in code.rows()} if code else set()
            for each in near_frames(self.traced.unwinder(), ThreadState(0, top.registers)):
                if is_users(each) and each.physical.registers != top.registers:
                    self.goals.add(each.physical.pc)
                    break
            return StepPlan()
        if self.action is not Action.INTO or self._body:
            return StepPlan()
        if base == self._base and self._code:
            starts = [at for at, _line in self._code.rows()]
            end = self._code.start + self._code.function.size
            start = max((x for x in starts if x <= top.pc), default=top.pc)
            stop = min((x for x in starts if x > top.pc), default=end)
            return StepPlan([self.tid, start, stop])
        is_a_jump = self.traced.image.read(top.pc, 3).startswith(_JUMPS)
        if is_a_jump and not frames[0].activation:
            # It is a thunk.
            return StepPlan([self.tid, top.pc, top.pc + 1])
        self.goals |= {x.physical.pc for x in frames if call_of(x).base == self._base}
        return StepPlan()


def _up_to(traced: TracedProcess, state: ThreadState, base: int) -> list[StackFrame]:
    """As far as the frame that the step began in."""
    frames: list[StackFrame] = []
    for frame in near_frames(traced.unwinder(), state):
        frames.append(frame)
        if call_of(frame).base >= base and not frame.is_inlined:
            break
    return frames


def _depth(frames: list[StackFrame], frame: StackFrame) -> int:
    """In how many calls it is inlined."""
    return sum(x.physical is frame.physical and x.number > frame.number for x in frames)


def _is_a_handler(frame: StackFrame) -> bool:
    """Whether it is in a catch block. On x64, MSVC runs one below the frames that it ends."""
    module, address = frame.physical.module, frame.physical.inside
    if (code := Code.at(module, address)) is None:
        return False
    pe = code.module.pe
    entry = pe.function_entry(address - code.module.start) if pe and pe.pointer_size == 8 else None
    is_apart = entry is not None and entry[0] != code.function.start
    is_past_its_start = entry is None or address - code.module.start > entry[0]
    return (is_apart or "catch$" in code.function.name) and is_past_its_start
