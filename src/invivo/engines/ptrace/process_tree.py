"""Starting a program as a shell would, and ending all that descends from it."""

import os
import resource
import signal
import time
from contextlib import suppress
from typing import Any, NoReturn

from invivo.engines.forking import prepare_for_exec
from invivo.engines.ptrace import kernel

_END_TIMEOUT_S = 5


def start(request: dict[str, Any], options: int | None) -> tuple[int, int]:
    """Returns the pid, and a pipe that yields an errno if the program cannot be executed."""
    modes = os.O_RDONLY, os.O_WRONLY, os.O_WRONLY
    request["streams"] = list(map(os.open, request["streams"], modes))
    gate, open_gate = os.pipe()
    errors, report_error = os.pipe()
    pid = os.fork()
    if pid == 0:
        os.close(open_gate)
        _become(request, gate, report_error)
    for descriptor in (gate, report_error, *request["streams"]):
        os.close(descriptor)
    try:
        if options is not None:
            kernel.seize(pid, options)
        os.write(open_gate, b".")
    finally:
        os.close(open_gate)
    return pid, errors


def _become(request: dict[str, Any], gate: int, report_error: int) -> NoReturn:
    try:
        prepare_for_exec(request["streams"])
        kernel.die_with_parent()
        resource.setrlimit(resource.RLIMIT_NOFILE, request["open_files"])
        os.chdir(request["cwd"])
        if os.read(gate, 1):
            os.execvpe(request["command"][0], request["command"], request["env"])
    except OSError as error:
        os.write(report_error, b"%d" % (error.errno or 0))
    finally:
        os._exit(127)


def descendants(ancestor: int) -> list[int]:
    """The living ones, parents before their children."""
    children: dict[int, list[int]] = {}
    zombies = set()
    for pid in (int(name) for name in os.listdir("/proc") if name.isdigit()):
        with suppress(OSError, ValueError), open(f"/proc/{pid}/stat", "rb") as file:
            state, parent, *rest = file.read().rpartition(b") ")[2].split()
            children.setdefault(int(parent), []).append(pid)
            if state == b"Z" and rest[15] == b"1":
                zombies.add(pid)
    found = [ancestor]
    for pid in found:
        found += children.pop(pid, ())
    return [pid for pid in found[1:] if pid not in zombies]


def end_descendants() -> None:
    """As this process adopts orphans, not even a daemon gets away."""
    deadline = time.monotonic() + _END_TIMEOUT_S
    while _reap() and time.monotonic() < deadline:
        for pid in descendants(os.getpid()):
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.002)


def _reap() -> bool:
    """Whether any child is left."""
    try:
        while (reaped := os.waitpid(-1, kernel.WAIT_ALL | os.WNOHANG))[0]:
            if os.WIFSTOPPED(reaped[1]):
                with suppress(OSError):
                    os.kill(reaped[0], signal.SIGKILL)
                    kernel.resume(reaped[0])
    except ChildProcessError:
        return False
    return True
