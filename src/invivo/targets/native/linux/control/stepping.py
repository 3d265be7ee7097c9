"""Stepping by source lines: from where a thread is, the next stretch that it should run.

Library code, inlined or not, is never stopped in. Each stretch ends with the thread suspended, and
the decision is made afresh, so signals, exceptions and other threads cannot derail a step.
"""

from invivo.core.errors import Code, InvivoError
from invivo.engines.ptrace.client import StepRequest
from invivo.formats.x86_64 import ENDBR64
from invivo.targets.api.control import Action
from invivo.targets.native.linux.control.breakpoints import InsertedBreakpoints
from invivo.targets.native.linux.control.position import Position


class NowhereToStopError(Exception):
    """The thread has left the user's code for good, as after `main`."""


class Step:
    """One step over, into or out of a line, in one thread."""

    def __init__(
        self, action: Action, tid: int, inserted: InsertedBreakpoints, start: Position
    ) -> None:
        self.action = action
        self.tid = tid
        self.inserted = inserted
        # Where the user has no code of their own, any frame with lines will do.
        self._any_code = start.user is None
        index = self._stop_index(start)
        if index is None and action is Action.OUT:
            index = 0
        if index is None or (call := start.call(index)) is None:
            what = f"thread {tid} is in code without line information, or has no caller"
            raise InvivoError(Code.UNSUPPORTED, what, "Use `continue` with a breakpoint")
        frame = start.frames[index].described
        self._call = call
        self.function = call.function
        self._depth = start.physical(index) - index
        self._line = frame.file, frame.line
        self._entries: list[int] = []
        self._in_prologue = False
        self._hooked: int | None = None
        # An address in the function whose result is in the registers once the step is over.
        self.leaving = frame.address if action is Action.OUT and not self._depth else None
        caller = start.caller(index)
        self.return_address = caller.described.address if caller else None

    async def next_stretch(self, here: Position) -> StepRequest | None:
        """Plan the next stretch, or return None once the step is over."""
        index, top = self._stop_index(here), here.call(0)
        if stretch := self._past_a_hook(here):
            return stretch
        hooked, self._hooked = self._hooked, None
        if hooked and top != self._call and self.action is Action.INTO and here.span:
            # The whole prologue can be among the instructions that the hook displaced.
            if here.span[0] > hooked or here.top.optimised:
                return None
            self._in_prologue = False
        if self._in_prologue or here.pc in self._entries:
            return None
        if top == self._call and not here.top.file and not self.leaving:
            # Compilers leave some instructions of a function without a line.
            return self._through(here)
        if index is None and self._any_code:
            return None if top is None or top.base > self._call.base else self._to_caller(here, 0)
        if index is None:
            raise NowhereToStopError
        if here.physical(0) != here.physical(index):
            return await self._out_of_library(here, index)
        if top is None or top.base > self._call.base:
            return None
        if top != self._call:
            return self._in_callee(here)
        return self._in_same_call(here, index)

    def _past_a_hook(self, here: Position) -> StepRequest | None:
        """Run over a trace's code, which saves the flags and would keep the trap flag."""
        traced, tracer = self.inserted.traced, self.inserted.tracer
        start = here.pc if traced.has_a_hook_at(here.pc) else traced.hook_over(here.pc)
        if start is None:
            return self._stretch([], [(here.pc, 0)], here.sp) if here.is_in_a_hook else None
        self._hooked, caller = start, here.caller(0)
        goals = [(caller.described.address or 0, caller.sp)] if caller else []
        if resumes := tracer and tracer.after_hook(start):
            goals.append((resumes, 0))
        return self._stretch([], goals, here.sp)

    def _stop_index(self, here: Position) -> int | None:
        with_lines = (n for n, each in enumerate(here.frames) if each.described.file)
        return next(with_lines, None) if self._any_code else here.user

    async def _out_of_library(self, here: Position, index: int) -> StepRequest:
        name = here.top.function
        if self.action is Action.INTO and name.endswith("@plt"):
            # The stub may first go through the dynamic loader, so its destination is awaited.
            traced = self.inserted.traced
            found = await traced.reader.ask("function_locations", name=name.removesuffix("@plt"))
            places = map(traced.place, found)
            entries = (x.address for x in places if x.address and x.file and not x.library)
            self._entries = [traced.hook_over(each) or each for each in entries]
        first = next(n for n in range(index + 1) if here.physical(n) == here.physical(index))
        user = here.frames[first]
        goals = [(user.described.address or 0, user.sp), *((each, 0) for each in self._entries)]
        return self._stretch([], goals, user.sp)

    def _in_callee(self, here: Position) -> StepRequest | None:
        if self.action is not Action.INTO:
            return self._to_caller(here, 0)
        if here.top.optimised or not here.span:
            return None
        # The arguments are not in their places before the prologue has run.
        self._in_prologue = True
        return self._through(here)

    def _in_same_call(self, here: Position, index: int) -> StepRequest | None:
        depth = here.physical(index) - index
        if depth < self._depth or (depth > self._depth and self.action is Action.INTO):
            return None
        if self.action is Action.OUT:
            return self._through(here) if self._depth else self._to_caller(here, index)
        frame = here.frames[here.physical(index) - self._depth].described
        if (frame.file, frame.line) != self._line:
            if here.span[:1] == [here.pc]:
                return None
            # It jumped into the middle of another line, so that one is finished too.
            self._line = frame.file, frame.line
        return self._through(here)

    def _through(self, here: Position) -> StepRequest:
        span = here.span
        if not (span and span[0] <= here.pc < span[1]):
            span = [here.pc, here.pc + 1]
        after = here.pc + len(ENDBR64)
        if after < span[1] and self.inserted.traced.has_a_hook_at(after):
            span = [span[0], after]
        return self._stretch(span, [], here.sp)

    def _to_caller(self, here: Position, index: int) -> StepRequest:
        if (caller := here.caller(index)) is None:
            raise NowhereToStopError
        return self._stretch([], [(caller.described.address or 0, caller.sp)], caller.sp)

    def _stretch(self, span: list[int], goals: list[tuple[int, int]], sp: int) -> StepRequest:
        # An exception that is caught in this frame or further out never returns to the goal.
        catch = [(each, sp - 8) for each in self.inserted.catch]
        over_calls = self.action is not Action.INTO or self._in_prologue
        self.inserted.ever_inserted.update(address for address, _sp in (*goals, *catch))
        return {"tid": self.tid, "span": span, "over_calls": over_calls, "goals": [*goals, *catch]}
