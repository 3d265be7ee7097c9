"""Keeps a program's output in bounded memory: its first lines, its last, and the size between."""

import os
import time
from collections import deque
from collections.abc import Callable

from invivo.core.rates import RateLimiter
from invivo.core.text import decode, size
from invivo.targets.api.expected_text import COLOUR, ExpectedText
from invivo.targets.api.report import Line

HEAD_BYTES = 64 << 10
TAIL_BYTES = 256 << 10
LONGEST_LINE = 2000
_MAX_LINES = 3000
# The limit on live output: about 10,000 lines at once, and 2,500 a second after that.
_BURST, _RATE, _PRICE_OF_A_LINE = 1 << 20, 1 << 18, 64


class _Splitter:
    def __init__(self) -> None:
        self._unfinished: dict[str, bytes] = {}

    def split(self, at: float, stream: str, data: bytes) -> list[Line]:
        *whole, rest = (self._unfinished.pop(stream, b"") + data).split(b"\n")
        if len(rest) > HEAD_BYTES:
            # Only a piece of the full length is known to go on in the next.
            text = rest.decode(errors="surrogateescape")
            left = text[(len(text) - 1) // LONGEST_LINE * LONGEST_LINE :]
            cut = len(rest) - len(left.encode(errors="surrogateescape"))
            whole, rest = [*whole, rest[:cut]], rest[cut:]
        if rest:
            self._unfinished[stream] = rest
        return [Line(at, stream, part) for each in whole for part in _readable(each)]

    def flush(self) -> list[Line]:
        streams = list(self._unfinished)
        return [line for stream in streams for line in self.split(time.time(), stream, b"\n")]


class _Live:
    """Passes lines on as they come, up to a rate. What is past it is counted and left out."""

    def __init__(self, on_lines: Callable[[list[Line]], None]) -> None:
        self._on_lines = on_lines
        self._splitter = _Splitter()
        self._limiter = RateLimiter(_BURST, _RATE)
        self._skipped = 0

    def feed(self, stream: str, data: bytes) -> None:
        price = len(data) + _PRICE_OF_A_LINE * data.count(b"\n")
        # After a gap the limiter must refill for a second, or a flood would be all gaps.
        is_refilling = self._skipped and self._limiter.left < _RATE
        if is_refilling or not self._limiter.take(price):
            self._skipped += len(data)
            return
        if self._skipped:
            # The first line lacks its start, which may have said that the rest is a secret.
            start = data.find(b"\n") + 1
            self._skipped += start
            data = data[start:]
            self.close()
        self._on_lines(self._splitter.split(time.time(), stream, data))

    def close(self) -> None:
        self._on_lines([*self._splitter.flush(), *_gap(self._skipped)])
        self._skipped = 0


class Output:
    """Collects a program's stdout and stderr. `lines` is complete after `close`."""

    def __init__(
        self,
        on_start: Callable[[str], None] = lambda address: None,
        on_lines: Callable[[list[Line]], None] = lambda lines: None,
        expect: str | None = None,
        on_data: Callable[[str, bytes], None] | None = None,
    ) -> None:
        self.started = on_start
        self._on_data = on_data
        self._live = _Live(on_lines)
        self._splitter = _Splitter()
        self._expected = ExpectedText(expect) if expect else None
        self._tail: deque[tuple[float, str, bytes]] = deque()
        self._tail_bytes = 0
        self._skipped = 0
        self.lines: list[Line] = []
        self.total = 0

    @property
    def saw_expected(self) -> bool | None:
        return self._expected.is_seen if self._expected else None

    def feed(self, stream: str, data: bytes) -> None:
        if self._on_data:
            self._on_data(stream, data)
        self._live.feed(stream, data)
        if self._expected:
            self._expected.feed(stream, data)
        early = self.total < HEAD_BYTES and not self._tail
        self.total += len(data)
        if early:
            *head, data = data.split(b"\n", max(_MAX_LINES - len(self.lines), 0))
            whole = b"".join(each + b"\n" for each in head)
            if len(self.lines) + len(head) < _MAX_LINES:
                whole, data = whole + data, b""
            self.lines += self._splitter.split(time.time(), stream, whole)
        if not data:
            return
        # A flood is not split into lines until it is known which part of it stays.
        self._tail.append((time.time(), stream, data))
        self._tail_bytes += len(data)
        while self._tail_bytes - len(self._tail[0][2]) >= TAIL_BYTES:
            dropped = len(self._tail.popleft()[2])
            self._tail_bytes -= dropped
            self._skipped += dropped

    def close(self) -> None:
        self._live.close()
        if self._expected:
            self._expected.close()
        if self._skipped:
            self.lines += self._splitter.flush()
        last = [line for chunk in self._tail for line in self._splitter.split(*chunk)]
        self._tail.clear()
        # The first line after a gap may lack its start.
        cut = max(len(last) - _MAX_LINES, 1 if self._skipped and len(last) > 1 else 0)
        self._skipped += sum(len(line.text) + 1 for line in last[:cut])
        self.lines += [*_gap(self._skipped), *last[cut:], *self._splitter.flush()]

    def text(self) -> str:
        """Join the lines stream by stream, so that no message is interleaved with another."""
        return "".join(f"{line.text}\n" for line in sorted(self.lines, key=lambda x: x.stream))


def _gap(skipped: int) -> list[Line]:
    return [Line(time.time(), "gap", f"{size(skipped)} of output left out")] if skipped else []


def _readable(line: bytes) -> list[str]:
    line = COLOUR.sub(b"", line.removesuffix(b"\r"))
    try:
        text = line.decode()
    except UnicodeDecodeError:
        # Windows programs write in the system's code page, such as GBK.
        text = line.decode("mbcs", "replace") if os.name == "nt" else decode(line)
    if len(text) <= LONGEST_LINE:
        return [text]
    return [text[at : at + LONGEST_LINE] for at in range(0, len(text), LONGEST_LINE)]
