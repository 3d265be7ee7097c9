"""Takes in what a test binary sends while it runs, so that a crash loses none of it."""

import ctypes
import os
import selectors
import socket
import stat
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from invivo.targets.testing.framework import MAX_RESULTS_BYTES

_CHUNK = 1 << 20
_PIDFD_GETFD = 438
# Reading each small write by itself would take the processor from the tests.
_GATHERING_S = 0.002


class Watch:
    """A thread that reads until a process has ended. On Linux only; elsewhere it raises OSError."""

    def __init__(self, pid: int) -> None:
        if not hasattr(os, "pidfd_open"):
            raise OSError("processes cannot be watched here")
        self._pid = pid
        self._process = os.pidfd_open(pid)
        self._resources = ExitStack()
        self._resources.callback(os.close, self._process)
        self._selector = self._resources.enter_context(selectors.PollSelector())
        self._selector.register(self._process, selectors.EVENT_READ)
        self._thread = threading.Thread(target=self._serve, name=f"tests of {pid}", daemon=True)
        self._at_end: Callable[[], object] = lambda: None

    def listen(self, received: bytearray) -> int:
        """Listen on a loopback port, fill `received` from it, and return the port."""
        with self._closed_on_error():
            if not os.path.samefile(f"/proc/{self._pid}/ns/net", "/proc/self/ns/net"):
                raise OSError("it has a network of its own")
            listener = self._resources.enter_context(socket.create_server(("127.0.0.1", 0)))

        def keep(data: bytes) -> None:
            received.extend(data[: MAX_RESULTS_BYTES - len(received)])

        def accept() -> None:
            self._read_from(self._resources.enter_context(listener.accept()[0]).fileno(), keep)

        self._selector.register(listener, selectors.EVENT_READ, accept)
        port: int = listener.getsockname()[1]
        self._thread.start()
        return port

    def relay(self, fifo: Path, sift: Callable[[bytes], bytes], file: str | None) -> None:
        """Make the FIFO, and pass what `sift` leaves of it to the file or to the process's stdout.

        `sift` is called with no data at the end.
        """
        with self._closed_on_error():
            os.mkfifo(fifo, 0o600)
            if not os.path.exists(f"/proc/{self._pid}/root{fifo}"):
                raise OSError("it has a file system of its own")
            # As a writer too, this end sees no end of file before the process has opened it.
            source = os.open(fifo, os.O_RDWR)
            self._resources.callback(os.close, source)
            flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
            output = self._stdout() if file is None else os.open(file, flags, 0o666)
            self._resources.callback(os.close, output)

        def pass_on(data: bytes) -> None:
            rest = memoryview(sift(data))
            # The reader may have gone, as `head` does.
            with suppress(OSError):
                while rest:
                    rest = rest[os.write(output, rest) :]

        self._read_from(source, pass_on)
        self._at_end = lambda: pass_on(b"")
        self._thread.start()

    @property
    def is_reading(self) -> bool:
        return self._thread.is_alive()

    def wait(self, seconds: float) -> None:
        """Wait until the process has ended and all is read."""
        self._thread.join(seconds)

    def _stdout(self) -> int:
        """Open the process's stdout. A file needs a shared descriptor, to keep one position."""
        path = f"/proc/{self._pid}/fd/1"
        if stat.S_ISFIFO(mode := os.stat(path).st_mode) or stat.S_ISCHR(mode):
            descriptor = os.open(path, os.O_WRONLY | os.O_NONBLOCK | os.O_NOCTTY)
            os.set_blocking(descriptor, True)
            return descriptor
        descriptor = ctypes.CDLL(None).syscall(_PIDFD_GETFD, self._process, 1, 0)
        if descriptor < 0:
            raise OSError("its output cannot be shared")
        return int(descriptor)

    def _closed_on_error(self) -> ExitStack:
        guard = ExitStack()
        guard.push(lambda kind, _error, _trace: self._resources.close() if kind else None)
        return guard

    def _read_from(self, descriptor: int, take: Callable[[bytes], None]) -> None:
        def read() -> None:
            if data := os.read(descriptor, _CHUNK):
                take(data)
            else:
                self._selector.unregister(descriptor)

        self._selector.register(descriptor, selectors.EVENT_READ, read)

    def _serve(self) -> None:
        with self._resources, suppress(OSError):
            while True:
                ready = [key.data for key, _events in self._selector.select()]
                if ready == [None]:
                    break
                for handle in filter(None, ready):
                    handle()
                if None not in ready:
                    time.sleep(_GATHERING_S)
            self._at_end()
