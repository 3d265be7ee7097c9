"""What helpers do after a fork, on any POSIX system."""

import os
import signal
import time
from collections.abc import Sequence


def prepare_for_exec(streams: Sequence[int]) -> None:
    """Set up a child as a shell would: default signals, a process group, and these streams."""
    # Python ignores SIGPIPE, and a program would inherit that.
    signal.set_wakeup_fd(-1)
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    os.setpgid(0, 0)
    for standard, descriptor in enumerate(streams):
        os.dup2(descriptor, standard)
        os.close(descriptor)


def leave_the_tree() -> None:
    """MCP clients kill a server's whole process tree. A guardian must not be part of it."""
    parent = os.getpid()
    if os.fork():
        os._exit(0)
    os.setsid()
    os.chdir("/")
    while os.getppid() == parent:
        time.sleep(0.0005)
