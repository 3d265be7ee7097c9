"""A program's output, in bounded memory: the first lines, the last lines and the size between."""

import re
import time
from collections import deque
from collections.abc import Callable

from invivo.core.text import decode, size
from invivo.targets.report import Line

HEAD_BYTES = 64 << 10
TAIL_BYTES = 256 << 10
LONGEST_LINE = 2000
_MOST_LINES = 3000
_COLOUR = re.compile(rb"\x1b\[[0-9;]*[mK]")


class Output:
    """`on_line` hears the first lines as they come, and the rest at `close`."""

    def __init__(
        self,
        on_start: Callable[[int], None] = lambda pid: None,
        on_line: Callable[[Line], None] = lambda line: None,
        expect: str | None = None,
    ) -> None:
        self.started = on_start
        self._on_line = on_line
        self._expected = expect.encode().replace(b"\r\n", b"\n") if expect else b""
        self._recent: dict[str, bytes] = {}
        self._unfinished: dict[str, bytes] = {}
        self._tail: deque[tuple[float, str, bytes]] = deque()
        self._tail_bytes = 0
        self._skipped = 0
        self.lines: list[Line] = []
        self.total = 0
        self.saw_expected = False if expect else None

    def feed(self, stream: str, data: bytes) -> None:
        if self._expected and not self.saw_expected:
            window = (self._recent.get(stream, b"") + data).replace(b"\r\n", b"\n")
            self.saw_expected = self._expected in window
            self._recent[stream] = window[-len(self._expected) :]
        early = self.total < HEAD_BYTES and len(self.lines) < _MOST_LINES
        self.total += len(data)
        if early and len(data) <= HEAD_BYTES:
            for line in self._split(time.time(), stream, data):
                self._keep(line)
            return
        # A flood is not split into lines until it is known which part of it stays.
        self._tail.append((time.time(), stream, data))
        self._tail_bytes += len(data)
        while self._tail_bytes - len(self._tail[0][2]) >= TAIL_BYTES:
            dropped = len(self._tail.popleft()[2])
            self._tail_bytes -= dropped
            self._skipped += dropped

    def close(self) -> None:
        if self._skipped:
            self._flush()
        last = [line for chunk in self._tail for line in self._split(*chunk)]
        self._tail.clear()
        # The first line after a gap may lack its start.
        cut = max(len(last) - _MOST_LINES, 1 if self._skipped and len(last) > 1 else 0)
        self._skipped += sum(len(line.text) + 1 for line in last[:cut])
        if self._skipped:
            self._keep(Line(time.time(), "gap", f"{size(self._skipped)} of output left out"))
        for line in last[cut:]:
            self._keep(line)
        self._flush()

    def text(self) -> str:
        """One stream after the other, so that no message is interleaved with another."""
        return "".join(f"{line.text}\n" for line in sorted(self.lines, key=lambda x: x.stream))

    def _split(self, at: float, stream: str, data: bytes) -> list[Line]:
        *whole, rest = (self._unfinished.pop(stream, b"") + data).split(b"\n")
        if len(rest) > HEAD_BYTES:
            whole.append(rest)
        elif rest:
            self._unfinished[stream] = rest
        return [Line(at, stream, part) for each in whole for part in _readable(each)]

    def _flush(self) -> None:
        for stream in list(self._unfinished):
            for line in self._split(time.time(), stream, b"\n"):
                self._keep(line)

    def _keep(self, line: Line) -> None:
        self.lines.append(line)
        self._on_line(line)


def _readable(line: bytes) -> list[str]:
    text = decode(_COLOUR.sub(b"", line.removesuffix(b"\r")))
    return [text[at : at + LONGEST_LINE] for at in range(0, len(text) or 1, LONGEST_LINE)]
