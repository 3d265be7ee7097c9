"""Takes a helper out of the server's process tree, on any POSIX system."""

import os
import time


def leave_the_tree() -> None:
    """MCP clients kill a server's whole process tree. A guardian must not be part of it."""
    parent = os.getpid()
    if os.fork():
        os._exit(0)
    os.setsid()
    os.chdir("/")
    while os.getppid() == parent:
        time.sleep(0.0005)
