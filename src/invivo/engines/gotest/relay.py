"""Stands in for `go test` or a test binary: runs it, and relays its output and its exit status.

It runs in a bare interpreter, once for each such command, so it imports little.
"""

import os
import select
import signal
import sys
from contextlib import suppress

from invivo.engines.gotest.events import JsonEvents, MarkedEvents
from invivo.engines.gotest.transcript import Transcript

# What the user asked to see. `RAW` is the machine-readable form itself.
QUIET, VERBOSE, RAW = "quiet", "verbose", "raw"

_ROOT = os.path.abspath(os.path.join(__file__, "../../../.."))
_BOOT = f"import sys; sys.path.append({_ROOT!r}); from {__name__} import main; main()"
_STDOUT, _STDERR = 1, 2
_CHUNK = 1 << 16
# A longer line is passed on in parts.
_LONGEST_LINE = 1 << 20
_PASSED_ON = "SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2"
_QUIET_DEATHS = "SIGHUP", "SIGINT", "SIGKILL", "SIGPIPE", "SIGTERM"


def command_for(
    path: str, command: list[str], journal: str, form: str, *, package: str, lists_packages: bool
) -> list[str]:
    """`package` is that of a test binary, and is empty for `go test`."""
    settings = [journal, form, package, str(lists_packages), path]
    return [sys.executable, "-I", "-S", "-c", _BOOT, *settings, *command]


class _Relay:
    """Copies the output of one child."""

    def __init__(self, journal: str, form: str, package: str, lists_packages: bool) -> None:
        self._journal = os.open(journal, os.O_WRONLY | os.O_CREAT, 0o600)
        self._is_raw = form == RAW
        self._package = package
        self._events = MarkedEvents(package) if package else JsonEvents()
        self._transcript = Transcript(form == VERBOSE, lists_packages)
        # Where each of the child's pipes leads.
        self._pipes: dict[int, int] = {}
        self._partial = b""

    def start(self, path: str, command: list[str]) -> int:
        ends = {_STDOUT: self._pipe_to(_STDOUT)}
        if self._package:
            # A panic and a race report go to standard error. One pipe keeps their place.
            is_joined = not self._is_raw and os.path.sameopenfile(_STDOUT, _STDERR)
            ends[_STDERR] = ends[_STDOUT] if is_joined else self._pipe_to(_STDERR)
        child = os.posix_spawn(
            path,
            command,
            _original_environment(),
            file_actions=[(os.POSIX_SPAWN_DUP2, end, stream) for stream, end in ends.items()],
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
        )
        for end in set(ends.values()):
            os.close(end)
        return child

    def follow(self, child: int) -> int:
        """Returns the child's exit status, which is negative for a signal."""
        wakeup, written = os.pipe()
        os.set_blocking(written, False)
        signal.set_wakeup_fd(written)
        signal.signal(signal.SIGCHLD, lambda number, frame: None)
        while not (ended := os.waitpid(child, os.WNOHANG))[0]:
            for pipe in select.select([*self._pipes, wakeup], [], [])[0]:
                if pipe == wakeup:
                    os.read(wakeup, _CHUNK)
                else:
                    self._copy(pipe)
        # One read empties a pipe, and the second sees its end.
        for _ in range(2):
            for pipe in select.select(list(self._pipes), [], [], 0)[0]:
                self._copy(pipe)
        status = os.waitstatus_to_exitcode(ended[1])
        self._parse(self._partial)
        for event in self._events.end(status):
            self._transcript.handle_event(event)
        self._transcript.end(status)
        self._flush()
        return status

    def serve_orphans(self) -> None:
        """Keep relaying for any process that a test has left running."""
        if self._pipes and os.fork() == 0:
            while self._pipes:
                for pipe in select.select(list(self._pipes), [], [])[0]:
                    if data := self._read(pipe):
                        self._write(self._pipes[pipe], data)
            os._exit(0)

    def _pipe_to(self, stream: int) -> int:
        pipe, end = os.pipe()
        self._pipes[pipe] = stream
        return end

    def _read(self, pipe: int) -> bytes:
        data = os.read(pipe, _CHUNK) if pipe in self._pipes else b""
        if not data:
            self._close(pipe)
        return data

    def _copy(self, pipe: int) -> None:
        if not (data := self._read(pipe)):
            return
        stream = self._pipes[pipe]
        if stream == _STDERR or self._is_raw:
            self._write(stream, data)
        if stream == _STDERR:
            self._transcript.add_stderr(self._package, _text(data))
        else:
            data = self._partial + data
            end = len(data) if len(data) > _LONGEST_LINE else data.rfind(b"\n") + 1
            self._partial = data[end:]
            self._parse(data[:end])
        self._flush()

    def _parse(self, data: bytes) -> None:
        for line in data.splitlines(keepends=True):
            for event in self._events.read(_text(line)):
                self._transcript.handle_event(event)

    def _flush(self) -> None:
        transcript = self._transcript
        transcript.show()
        self._write(self._journal, "".join(transcript.journal).encode())
        if not self._is_raw:
            for stream, texts in ((_STDERR, transcript.stderr), (_STDOUT, transcript.stdout)):
                self._write(stream, "".join(texts).encode(errors="surrogateescape"))
        for each in (transcript.journal, transcript.stderr, transcript.stdout):
            each.clear()

    def _write(self, stream: int, data: bytes) -> None:
        rest = memoryview(data)
        try:
            while rest:
                try:
                    rest = rest[os.write(stream, rest) :]
                except BlockingIOError:
                    select.select([], [stream], [])
        except OSError:
            # The reader has gone, as behind `| head`, and the child is to find that out.
            for pipe in [each for each, led in self._pipes.items() if led == stream]:
                self._close(pipe)

    def _close(self, pipe: int) -> None:
        if self._pipes.pop(pipe, None):
            os.close(pipe)


def _original_environment() -> dict[bytes, bytes]:
    """Python changes its own variables under the C locale. Only Linux keeps the original ones."""
    with suppress(OSError), open("/proc/self/environ", "rb") as file:
        variables = (each.partition(b"=") for each in file.read().split(b"\0"))
        return {name: value for name, _, value in variables if name}
    return dict(os.environb)


def _text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _pass_signals_on(child: int) -> None:
    def pass_on(number: int, frame: object) -> None:
        with suppress(ProcessLookupError):
            os.kill(child, number)

    for name in _PASSED_ON:
        signal.signal(signal.Signals[name], pass_on)


def _end_as(status: int) -> None:
    if any(-status == signal.Signals[each] for each in _QUIET_DEATHS):
        with suppress(OSError):
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    # Another signal would be a second crash, so it is given as a shell gives it.
    os._exit(status if status >= 0 else 128 - status)


def main() -> None:
    journal, form, package, lists_packages, path, *command = sys.argv[1:]
    relay = _Relay(journal, form, package, lists_packages == "True")
    child = relay.start(path, command)
    _pass_signals_on(child)
    status = relay.follow(child)
    relay.serve_orphans()
    _end_as(status)
