"""Talks to the add-in in a running IDE, and reads that IDE's output pane. It blocks."""

import ctypes
import time
from collections.abc import Iterator
from enum import IntEnum

from invivo.core.errors import Code, InvivoError
from invivo.domains.epl.engine.frames import Frame, caption, owner, windows
from invivo.engines.win32 import api

_CLASS, _HWND_MESSAGE = "invivo add-in 1", (1 << 64) - 3
_ASK_ENABLED, _ASK_ROW, _ASK_CELL, _REQUEST, _ASK_OUTCOME = range(0x8000, 0x8005)
_GET_TEXT, _GET_LENGTH, _OUTPUT_PANE = 0x0D, 0x0E, 1011
_TIMEOUT_MS, _MAX_OUTPUT, _MAX_DEPTH, _MAX_ROWS = 3000, 1 << 22, 8, 100_000


class Function(IntEnum):
    """The function codes of the IDE's interface for add-ins."""

    TO_THE_BOTTOM = 0x01010004
    TO_ROW = 0x01010042
    COMPILE = 0x02020070
    SAVE = 0x03010004
    INTO = 0x05010001
    OVER = 0x05010002
    OUT = 0x05010003
    BREAKPOINT = 0x05010006
    RUN = 0x05020002
    STOP = 0x05020003


class Outcome(IntEnum):
    """The add-in's answer about a function."""

    NO = 1
    YES = 2
    UNHANDLED = 3
    PENDING = 4


class AddIn:
    """A client of the add-in in one IDE. It sends window messages."""

    def __init__(self, frame: Frame) -> None:
        found = (x for x in windows(_HWND_MESSAGE, _CLASS) if owner(x) == frame.pid)
        if not (window := next(found, 0)):
            what = f"the IDE with pid {frame.pid} has not loaded invivo's add-in"
            raise InvivoError(Code.ENGINE_MISSING, what, "action=addin builds it")
        self._window = window

    def is_enabled(self, function: Function) -> bool:
        return self._ask(_ASK_ENABLED, function) == Outcome.YES

    def send(self, function: Function, row: int = 0) -> int:
        """Queues a function in the IDE. Returns the id to ask `outcome` with."""
        if request_id := _send(self._window, _REQUEST, function, row):
            return request_id
        what = "the IDE did not answer, and may still carry out the command"
        raise InvivoError(Code.OUTCOME_UNKNOWN, what, "Do not repeat it: look at action=list")

    def outcome(self, request_id: int, seconds: float) -> Outcome:
        deadline = time.monotonic() + seconds
        while True:
            found = Outcome(_send(self._window, _ASK_OUTCOME, request_id, 0) or Outcome.PENDING)
            if found is not Outcome.PENDING or time.monotonic() >= deadline:
                return found
            time.sleep(0.02)

    def rows(self, seconds: float) -> Iterator[str]:
        """The rows of the page that the editor shows. The caret ends at its bottom."""
        self.outcome(self.send(Function.TO_THE_BOTTOM), seconds)
        for row in range(min(self.caret_row() + 1, _MAX_ROWS)):
            self._ask(_ASK_CELL, row)
            yield caption(self._window)

    def caret_row(self) -> int:
        return self._ask(_ASK_ROW, 0) - 1

    def _ask(self, message: int, about: int) -> int:
        if (answer := _send(self._window, message, about, 0)) is None:
            raise InvivoError(Code.BUSY, "the IDE does not answer", "Call again when it is idle")
        return answer


def output_of(frame: Frame) -> str | None:
    """The text of the output pane. None if the IDE has no such pane, or does not answer."""
    level = [frame.window]
    for _ in range(_MAX_DEPTH):
        level = [each for parent in level for each in windows(parent)]
        for pane in (x for x in level if api.number("user32!GetDlgCtrlID", x) == _OUTPUT_PANE):
            room = min(_send(pane, _GET_LENGTH, 0, 0) or 0, _MAX_OUTPUT) + 1
            length = _send(pane, _GET_TEXT, room, ctypes.addressof(text := api.buffer(2 * room)))
            return None if length is None else text.raw[: 2 * length].decode("utf-16-le", "replace")
    return None


def _send(window: int, message: int, first: int, second: int) -> int | None:
    waiting = 0, _TIMEOUT_MS, (result := api.buffer(8))
    if not api.number("user32!SendMessageTimeoutW", window, message, int(first), second, *waiting):
        return None
    return int.from_bytes(result.raw[:4], "little")
