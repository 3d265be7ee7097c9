"""One stretch of a step in one thread, while the other threads run."""

from collections.abc import Sequence

from invivo.engines.ptrace import kernel
from invivo.engines.ptrace.patches import peek

_LONGEST_INSTRUCTION = 15


class StepPlan:
    """How a thread steps: one instruction at a time while it is in `span`, else at full speed.

    It also arrives at any of `goals`: an address, with a stack pointer at least as high as the one
    given, so that a deeper call of the same function does not count.
    """

    def __init__(
        self, tid: int, span: Sequence[int], over_calls: bool, goals: Sequence[Sequence[int]]
    ) -> None:
        self.tid = tid
        self._span = range(*span) if span else None
        self._over_calls = over_calls
        self._goals = {address: sp for address, sp in goals}  # noqa: C416 - they come as lists
        # Where stepping goes on after a call or a signal handler.
        self._detour: tuple[int, int] | None = None
        self._before = (0, 0)

    @property
    def is_stepping(self) -> bool:
        return self._span is not None and self._detour is None

    @property
    def addresses(self) -> set[int]:
        return {*self._goals, *(self._detour or ())[:1]}

    def before_step(self) -> None:
        self._before = self._place()

    def after_step(self) -> bool:
        """Whether the thread has arrived."""
        if not self.is_stepping:
            return False
        (pc, sp), (old_pc, old_sp) = self._place(), self._before
        if self._over_calls and sp == old_sp - 8:
            pushed = int.from_bytes(peek(self.tid, sp, 8), "little")
            if 0 < pushed - old_pc <= _LONGEST_INSTRUCTION and pc != pushed:
                self._detour = pushed, old_sp
                return False
        return pc not in (self._span or ())

    def at_breakpoint(self) -> bool:
        """Whether the thread has arrived."""
        pc, sp = self._place()
        if self._detour and pc == self._detour[0] and sp >= self._detour[1]:
            self._detour = None
            return pc not in (self._span or ())
        return pc in self._goals and sp >= self._goals[pc]

    def before_signal(self) -> None:
        """Let a handler run at full speed."""
        if self.is_stepping:
            self._detour = self._place()

    def _place(self) -> tuple[int, int]:
        return kernel.register(self.tid, "rip"), kernel.register(self.tid, "rsp")
