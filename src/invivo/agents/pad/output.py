"""What a pad prints. However much that is, only its start and its end are kept."""

import asyncio

from invivo.core.text import decode, size

_KEPT = 128 << 10


class Output:
    """Collects the output of a pad's process, cell by cell."""

    def __init__(self, stream: asyncio.StreamReader, mark: bytes) -> None:
        """The pad prints `mark` after each cell."""
        self._mark = mark
        self._head, self._tail = bytearray(), bytearray()
        self._left_out = 0
        self._is_whole = asyncio.Event()
        self.reading = asyncio.create_task(self._read(stream))

    async def take(self, seconds: float) -> str:
        """The output since the last call. A cell can close its streams, so the wait is limited."""
        waiting = asyncio.ensure_future(self._is_whole.wait())
        try:
            await asyncio.wait([waiting], timeout=seconds)
        finally:
            waiting.cancel()
        if self._left_out:
            self._keep_whole_lines()
            self._head += f"\n… {size(self._left_out)} left out …\n".encode()
        taken = bytes(self._head + self._tail)
        self._head, self._tail = bytearray(), bytearray()
        self._left_out = 0
        self._is_whole.clear()
        return decode(taken).replace("\r\n", "\n")

    async def _read(self, stream: asyncio.StreamReader) -> None:
        held = b""
        while chunk := await stream.read(1 << 20):
            before, found, after = (held + chunk).rpartition(self._mark)
            # The mark starts with its only NUL, and can be split between two reads.
            at = after.rfind(b"\0", -len(self._mark))
            held = after[at:] if at >= 0 and self._mark.startswith(after[at:]) else b""
            self._keep(before.replace(self._mark, b"") + after[: len(after) - len(held)])
            if found:
                self._is_whole.set()
        self._keep(held)
        self._is_whole.set()

    def _keep_whole_lines(self) -> None:
        """Cut at line ends, if there are any, since half of a secret would not be masked."""
        end = self._head.rfind(b"\n") if b"\n" in self._head else len(self._head)
        start = self._tail.find(b"\n", 0, -1) + 1
        self._left_out += len(self._head) - end + start
        del self._head[end:], self._tail[:start]

    def _keep(self, data: bytes) -> None:
        room = _KEPT - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        if (excess := len(self._tail) - _KEPT) > 0:
            del self._tail[:excess]
            self._left_out += excess
