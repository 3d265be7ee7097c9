"""Asks the system what another process's handle stands for."""

import ctypes
import struct
from contextlib import ExitStack, suppress

from invivo.engines.win32 import api
from invivo.formats.windows.handles import LAYOUTS, RECORD_OF, KernelObject

_MAY_DUPLICATE, _SAME_ACCESS = 0x40, 2
_NAME, _TYPE = 1, 2
# By type: the right that its query needs, the query, and its class of information.
_QUERIES = {
    "Thread": (0x800, "NtQueryInformationThread", 0),
    "Process": (0x1000, "NtQueryInformationProcess", 0),
    "Mutant": (1, "NtQueryMutant", 1),
}
# Asking for the name of a pipe can block.
_NAMED = "Mutant", "Event", "Semaphore"
_THIS_PROCESS = (1 << 64) - 1


def object_of(pid: int, handle: int) -> KernelObject | None:
    with suppress(OSError), ExitStack() as opened:
        process = api.handle("OpenProcess", _MAY_DUPLICATE, False, pid)
        opened.callback(api.close, process)

        def duplicate(rights: int, options: int) -> int:
            own = ctypes.c_uint64()
            copying = process, handle, _THIS_PROCESS, ctypes.byref(own), rights, False, options
            api.checked("DuplicateHandle", *copying)
            opened.callback(api.close, own.value)
            return own.value

        own = duplicate(0, _SAME_ACCESS)
        kind = _text(own, _TYPE)
        found = KernelObject(kind, _text(own, _NAME) if kind in _NAMED else "")
        if kind in _QUERIES:
            rights, query, about = _QUERIES[kind]
            size = LAYOUTS[RECORD_OF[kind]][0]
            # Wine does not tell who owns a mutex.
            with suppress(OSError):
                (data,) = api.asked(query, f"{size}s", duplicate(rights, 0), about)
                return found.with_record(RECORD_OF[kind], data)
        return found
    return None


def _text(handle: int, about: int) -> str:
    result = api.buffer(2048)
    if api.number("ntdll!NtQueryObject", handle, about, result, len(result), 0):
        return ""
    length, start = struct.unpack_from("<H6xQ", result)
    return ctypes.wstring_at(start, length // 2) if start else ""
