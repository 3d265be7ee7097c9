"""Puts code into another process. Until it is started, it is only unused memory."""

from collections.abc import Callable

from invivo.engines.win32 import api
from invivo.engines.win32.process import Process

_COMMIT_AND_RESERVE, _RELEASE = 0x3000, 0x8000
_READ_WRITE, _EXECUTE_READ = 0x04, 0x20


def allocate(process: Process, size: int) -> int:
    return api.handle("VirtualAllocEx", process.handle, 0, size, _COMMIT_AND_RESERVE, _READ_WRITE)


def place(process: Process, size: int, code_at: Callable[[int], bytes]) -> int:
    """Returns its address."""
    start = allocate(process, size)
    try:
        process.write(start, code_at(start))
        api.checked("VirtualProtectEx", process.handle, start, size, _EXECUTE_READ, api.buffer(4))
    except OSError:
        _free(process, start)
        raise
    return start


def run_in_a_new_thread(process: Process, size: int, code_at: Callable[[int], bytes]) -> None:
    start = place(process, size, code_at)
    try:
        api.close(api.handle("CreateRemoteThread", process.handle, 0, 0, start, 0, 0, 0))
    except OSError:
        _free(process, start)
        raise


def _free(process: Process, start: int) -> None:
    api.number("VirtualFreeEx", process.handle, start, 0, _RELEASE)
