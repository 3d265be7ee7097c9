"""Explains a signal while the program's own handler runs, in a process that another has stopped."""

import struct
from collections.abc import Callable
from contextlib import closing

from invivo.core.errors import Code, InvivoError
from invivo.formats import x86_64
from invivo.formats.hook_frames import IN_CONTEXT
from invivo.formats.linux import parse_siginfo
from invivo.targets.api.model import Failure
from invivo.targets.native.linux import faults, procfs
from invivo.targets.native.linux.process import LiveProcess
from invivo.targets.native.symbols.gdb.image import Snapshot, ThreadState
from invivo.targets.native.symbols.gdb.reader import Reader
from invivo.targets.native.symbols.gdb.stacks import Unwinder

_SIGINFO_SIZE = 128
# The general registers of a `ucontext_t`.
_CONTEXT = struct.Struct(f"<40x{len(IN_CONTEXT)}Q")
_DEPTH = 128


async def explain(
    read: Callable[[LiveProcess], Reader], pid: int, tid: int, info: int, context: int
) -> Failure:
    with closing(LiveProcess(pid)) as process:
        process.check()
        signal, saved = process.read(info, _SIGINFO_SIZE), process.read(context, _CONTEXT.size)
        if len(signal) < _SIGINFO_SIZE or len(saved) < _CONTEXT.size:
            raise InvivoError(Code.NOT_FOUND, "the signal's context is unreadable", "Run it again")
        found = zip(IN_CONTEXT, _CONTEXT.unpack(saved), strict=True)
        state = ThreadState(tid, "", dict.fromkeys(x86_64.NAMES, 0) | dict(found))
        ids = procfs.outer_ids(procfs.threads(pid))
        snapshot = Snapshot([state], process.read, process.read, parse_siginfo(signal), ids)
        process.mark_suspended(snapshot)
        reader = read(process)
        try:
            await reader.refresh()
            unwinder = Unwinder(reader, snapshot)
            thread = await unwinder.thread(state, _DEPTH)
            return await faults.explain(reader, unwinder, snapshot, [thread])
        finally:
            await reader.close()
