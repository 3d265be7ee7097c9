"""Which stop a debugger shows, which came before it, and which wait to be shown."""

import dataclasses
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from invivo.targets.api.control import Stop
from invivo.targets.api.model import Thread

T = TypeVar("T")


@dataclass(frozen=True)
class StopRecord(Generic[T]):
    """A stop, with the `detail` that its debugger needs to go on from there.

    `call` is equal for two stops in the same call of a function, and None if that is not known.
    """

    stop: Stop
    call: object
    detail: T


class StopState(Generic[T]):
    """The stops of one debugger. It shows one at a time and queues the others. It does no I/O.

    Each stop gets a new revision when it is shown. `on_change` is called whenever a stop is
    shown, or the shown one is discarded.
    """

    def __init__(self, on_change: Callable[[], None]) -> None:
        self.current: StopRecord[T] | None = None
        self.previous: StopRecord[T] | None = None
        self.revision = 0
        self._queue: deque[StopRecord[T]] = deque()
        self._on_change = on_change

    @property
    def stop(self) -> Stop | None:
        return self.current.stop if self.current else None

    @property
    def latest(self) -> StopRecord[T] | None:
        """The stop that is shown, or else the one that the program was resumed from."""
        return self.current or self.previous

    def add(self, record: StopRecord[T]) -> None:
        """Show a new stop, or queue it behind the one that is shown."""
        self._queue.append(record)
        self.show_next()

    def resume(self) -> None:
        """The program leaves the current stop. `show_next` follows once it has."""
        self.previous, self.current = self.latest, None

    def cancel_resume(self) -> None:
        """The debugger refused to resume, so the program is at the same stop and revision."""
        self.current = self.previous

    def show_next(self) -> None:
        if self.current or not self._queue:
            return
        record = self._queue.popleft()
        self.revision += 1
        stop = dataclasses.replace(record.stop, revision=self.revision)
        if (before := self.previous) and _is_same_call(before, record):
            stop = dataclasses.replace(stop, earlier=before.stop.thread.user_frames[0].variables)
        self.current = dataclasses.replace(record, stop=stop)
        self._on_change()

    def update_thread(self, thread: Thread) -> None:
        """Show fresh values after a write, or the next step would take it for the program's own."""
        if self.current:
            stop = dataclasses.replace(self.current.stop, thread=thread, earlier=None)
            self.current = dataclasses.replace(self.current, stop=stop)

    def discard(self, is_gone: Callable[[StopRecord[T]], bool]) -> None:
        """Forget some stops, such as those of a process that has ended."""
        self._queue = deque(each for each in self._queue if not is_gone(each))
        if self.previous and is_gone(self.previous):
            self.previous = None
        if self.current and is_gone(self.current):
            self.current = None
            self.show_next()
            if self.current is None:
                self._on_change()

    def clear(self) -> None:
        """The program has ended, or is no longer under control."""
        self.current = None
        self._queue.clear()


def _is_same_call(before: StopRecord[T], now: StopRecord[T]) -> bool:
    if now.call is None or not before.stop.thread.frames:
        return False
    return (before.stop.pid, before.call) == (now.stop.pid, now.call)
