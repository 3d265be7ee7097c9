"""Finds and ends all that a helper started, on a system where it cannot adopt orphans."""

import os
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import psutil

# The helper gives its programs this variable, with a value of its own.
MARK = "INVIVO_RUN"
# A helper starts without `site`, and needs this folder to import psutil.
PSUTIL_FOLDER = Path(psutil.__file__).parent.parent

_END_TIMEOUT_S = 5


def started_by(helper: int, mark: str) -> list[psutil.Process]:
    """The living processes in the helper's session or with its mark, and their descendants.

    The oldest come first. Only an orphan that has dropped both the session and the mark is missed.
    """
    found, children = [], defaultdict(list)
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if pid == helper or process.status() == psutil.STATUS_ZOMBIE:
                continue
            if os.getsid(pid) == helper or _has_mark(process, mark):
                found.append(process)
            else:
                children[process.ppid()].append(process)
    for process in found:
        found += children.pop(process.pid, ())
    return sorted(found, key=lambda each: (each.create_time(), each.pid))


def end_started_by(helper: int, mark: str) -> None:
    deadline = time.monotonic() + _END_TIMEOUT_S
    while (living := started_by(helper, mark)) and time.monotonic() < deadline:
        for process in living:
            with suppress(psutil.Error):
                process.kill()
        time.sleep(0.002)


def _has_mark(process: psutil.Process, mark: str) -> bool:
    with suppress(psutil.Error, OSError):
        return process.environ().get(MARK) == mark
    return False
