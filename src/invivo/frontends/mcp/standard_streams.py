"""The standard streams of a server, read and written on the event loop where they are pipes.

The SDK hands each read, write and flush to a thread, which takes a sixth of the time of a step.
"""

import asyncio
import os
import select
import stat
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Any

_CHUNK = 1 << 16


@contextmanager
def standard_streams() -> Iterator[tuple[Any, ...]]:
    """The arguments for `stdio_server`. There are none if it must use its own files."""
    if sys.platform == "win32" or not all(map(_is_a_pipe, (0, 1))):
        yield ()
        return
    import fcntl

    incoming, outgoing = (fcntl.fcntl(each, fcntl.F_DUPFD_CLOEXEC, 3) for each in (0, 1))
    # As the SDK does, so that nothing else in this process reads or writes the protocol's streams.
    with open(os.devnull, "r+b") as nothing:
        os.dup2(nothing.fileno(), 0)
        os.dup2(sys.stderr.fileno() if sys.stderr else nothing.fileno(), 1)
    try:
        yield _lines(incoming), _Writer(outgoing)
    finally:
        for standard, own in enumerate((incoming, outgoing)):
            os.dup2(own, standard)
            os.close(own)


def _is_a_pipe(descriptor: int) -> bool:
    try:
        mode = os.fstat(descriptor).st_mode
    except OSError:
        return False
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)


async def _ready(descriptor: int, to_write: bool) -> None:
    """The descriptors stay blocking, since another process may share that setting."""
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    (loop.add_writer if to_write else loop.add_reader)(descriptor, ready.set)
    try:
        await ready.wait()
    finally:
        (loop.remove_writer if to_write else loop.remove_reader)(descriptor)


async def _lines(descriptor: int) -> AsyncIterator[str]:
    pending = bytearray()
    while True:
        await _ready(descriptor, to_write=False)
        if not (received := os.read(descriptor, _CHUNK)):
            break
        first, *others = received.split(b"\n")
        pending += first
        for each in others:
            yield pending.decode(errors="replace") + "\n"
            pending = bytearray(each)
    if pending:
        yield pending.decode(errors="replace")


class _Writer:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._poll = select.poll()
        self._poll.register(descriptor, select.POLLOUT)

    async def write(self, text: str) -> None:
        rest = memoryview(text.encode())
        while rest:
            if not self._poll.poll(0):
                await _ready(self._descriptor, to_write=True)
            # A pipe that is writable takes this much without blocking.
            rest = rest[os.write(self._descriptor, rest[: select.PIPE_BUF]) :]

    async def flush(self) -> None:
        """Nothing is buffered."""
