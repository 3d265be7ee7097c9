"""What the agent needs from an interpreter: events in the code that it is interested in.

`monitoring.py` has the engine for Python 3.12 and later, and `instrumenting.py` the one before.
Neither takes the place of a trace function or a profiler of the program's.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import CodeType, FrameType, TracebackType
from typing import Any, NamedTuple, Protocol

from . import values
from .unpatched import thread

# The threads that are running the agent's code, which makes no events.
muted: set[int] = set()


class Interest(NamedTuple):
    """The events that are wanted from one code object."""

    calls: bool = False  # Each call's start, its yields, and its return or unwinding.
    points: frozenset[int] = frozenset()  # The offsets of instructions.
    # Whether the points are worth a slower program, to reach the calls that have begun already.
    is_urgent: bool = True


class Listener(Protocol):
    """Gets the events, in the thread that makes them. `code` is as the compiler made it."""

    @property
    def is_idle(self) -> bool:
        """Whether no code can be of interest."""

    @property
    def catches(self) -> bool:
        """Whether it wants `on_raise`."""

    @property
    def follows_lines(self) -> bool:
        """Whether it wants `on_line` and `on_leave`, as for a step."""

    @property
    def is_stopped(self) -> bool:
        """Whether each thread is to hold at its next `on_line`."""

    def interest(self, code: CodeType, module: dict[str, Any]) -> Interest: ...

    def wants_lines(self, frame: FrameType) -> bool:
        """The answer holds for the frame's code until the next `Engine.update`."""

    def on_start(self, frame: FrameType, code: CodeType) -> None: ...

    def on_point(self, frame: FrameType, code: CodeType, offset: int) -> None: ...

    def on_yield(self, frame: FrameType) -> None: ...

    def on_return(self, frame: FrameType, value: object) -> None: ...

    def on_unwind(self, frame: FrameType, error: BaseException) -> None: ...

    def on_raise(self, frame: FrameType, error: BaseException, below: TracebackType | None) -> None:
        """An exception is raised in this frame, or has come up to it through `below`."""

    def on_line(self, frame: FrameType, code: CodeType, offset: int) -> None:
        """It comes before the `on_point` of the same instruction."""

    def on_leave(self, frame: FrameType, result: tuple[object] | None) -> None:
        """A frame ends. An exception leaves no result."""

    def note(self, text: str) -> None: ...


class Engine(Protocol):
    """Any thread may call it, also from inside an event."""

    def refresh(self) -> None:
        """Ask again for the interest in each code object."""

    def update(self) -> None:
        """Ask again for `follows_lines` and `wants_lines`."""

    def call_hidden(self, work: Callable[[], None]) -> None:
        """Run code of the agent's that the program has called, as an event is run."""

    def after_fork(self) -> None:
        """Forget the other threads, and the locks that they hold."""

    def close(self) -> None:
        """Undo everything."""


def guarded(handler: Callable[..., Any], listener: Listener) -> Callable[..., Any]:
    """Wrap the handler of an event, since its errors would be raised in the program."""
    get_ident, quiet = thread.get_ident, muted

    def call(*arguments: Any) -> Any:
        if (ident := get_ident()) in quiet:
            return None
        try:
            quiet.add(ident)
            return handler(*arguments)
        except Exception as error:
            why = "near the recursion limit"
            if type(error) is not RecursionError:
                if values.is_from_a_signal(error):
                    raise
                why = f"since the agent failed with {type(error).__name__}"
            # There may be no room to say so either.
            try:
                listener.note(f"probes and traces may have missed something, {why}")
            except RecursionError:
                return None
        finally:
            quiet.discard(ident)

    return call


@contextmanager
def muting() -> Iterator[None]:
    ident = thread.get_ident()
    was_muted = ident in muted
    muted.add(ident)
    try:
        yield
    finally:
        if not was_muted:
            muted.discard(ident)
