"""For ports that fork and exec: a program's three pipes, and how it failed to start or ended."""

import asyncio
import errno
import os
import signal
from contextlib import suppress

from invivo.core.errors import Code, InvivoError
from invivo.core.text import printable
from invivo.targets.api.output import Output
from invivo.targets.api.report import Invocation

_CHUNK = 1 << 16
# More than a pipe holds, so that a writer that got away cannot keep `close` busy.
_LAST_CHUNKS = 64
_RECENT = 16 << 10


class Streams:
    """Feeds a program's input, and reads its output. `theirs` are the ends that it is given."""

    def __init__(self, stdin: str | None, output: Output) -> None:
        self._loop = asyncio.get_running_loop()
        self._output = output
        (their_in, self._input), (out, their_out), (err, their_err) = (os.pipe() for _ in range(3))
        self.theirs = [their_in, their_out, their_err]
        self._open = {out: "stdout", err: "stderr"}
        self._recent = dict.fromkeys(self._open.values(), b"")
        self._early: dict[str, bytes] = {}
        self.inodes = [os.fstat(each).st_ino for each in self.theirs]
        for descriptor in (self._input, out, err):
            os.set_blocking(descriptor, False)
        for descriptor in self._open:
            self._loop.add_reader(descriptor, self._read, descriptor)
        if stdin is not None:
            self._unwritten = memoryview(stdin.encode(errors="surrogateescape"))
            self._loop.add_writer(self._input, self._write)

    def handed_over(self) -> None:
        while self.theirs:
            os.close(self.theirs.pop())

    def add(self, stream: str, data: bytes) -> None:
        """Add output that did not come through a pipe, after all that has."""
        self._drain()
        if data:
            # What other processes write next is no part of its last line.
            self._feed(stream, data if data.endswith(b"\n") else data + b"\n")

    def add_early(self, stream: str, data: bytes) -> None:
        """Add output that a process has yet to write. It is left out when that comes."""
        self._drain()
        early = self._early.pop(stream, b"")
        if data.startswith(early):
            self.add(stream, data[len(early) :])
            early = data
        self._early[stream] = early

    def recent(self, stream: str) -> bytes:
        """The last of what has been written so far."""
        self._drain()
        return self._recent[stream]

    def close(self) -> None:
        self.handed_over()
        self._close_input()
        self._drain()
        for descriptor in self._open:
            self._loop.remove_reader(descriptor)
            os.close(descriptor)
        self._open.clear()
        self._output.close()

    def _drain(self) -> None:
        for descriptor in self._open:
            for _chunk in range(_LAST_CHUNKS):
                if not self._read(descriptor):
                    break

    def _feed(self, stream: str, data: bytes) -> None:
        if (early := self._early.get(stream)) and early in data:
            data = data.replace(self._early.pop(stream), b"", 1)
        self._recent[stream] = (self._recent[stream] + data[-_RECENT:])[-_RECENT:]
        self._output.feed(stream, data)

    def _read(self, descriptor: int) -> bool:
        with suppress(BlockingIOError):
            if data := os.read(descriptor, _CHUNK):
                self._feed(self._open[descriptor], data)
                return True
            self._loop.remove_reader(descriptor)
        return False

    def _write(self) -> None:
        try:
            self._unwritten = self._unwritten[os.write(self._input, self._unwritten[:_CHUNK]) :]
        except BlockingIOError:
            return
        except BrokenPipeError:
            self._unwritten = memoryview(b"")
        if not self._unwritten:
            self._close_input()

    def _close_input(self) -> None:
        if self._input >= 0:
            self._loop.remove_writer(self._input)
            os.close(self._input)
            self._input = -1


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


def did_not_start(invocation: Invocation, number: int) -> InvivoError:
    """`number` is the errno of the exec."""
    program = printable(invocation.command[0])
    what = f"`{program}` did not start: {os.strerror(number).lower()}"
    code = Code.NOT_FOUND
    if number != errno.ENOENT:
        code = Code.PERMISSION_DENIED if number == errno.EACCES else Code.BAD_FILE
        next_step = "It must be an executable program, or a script with a #! line"
    elif os.path.exists(os.path.join(invocation.cwd, invocation.command[0])):
        missing = "Its interpreter is missing, or its #! line ends in CRLF"
        next_step = missing if "/" in program else f"Write ./{program}"
    elif " " in program:
        next_step = 'Give each argument as an item, or use ["sh", "-c", ...]'
    else:
        next_step = f"Check the name; it runs in {printable(invocation.cwd)}"
    return InvivoError(code, what, next_step)
