"""Reads a JVM without a debugger."""

import asyncio
import dataclasses
import functools
import signal
import time
from collections.abc import Sequence
from contextlib import suppress

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions import Expression
from invivo.core.values import Limits
from invivo.engines.proc_status import status_fields
from invivo.formats import thread_dump
from invivo.formats.thread_dump import DumpedThread
from invivo.targets.api.model import Reading, Stacks, TargetInfo, WaitKind
from invivo.targets.api.platform import Activity, ProcessServices, Program
from invivo.targets.api.protocols import Scope
from invivo.targets.runtimes.jvm import waits
from invivo.targets.runtimes.jvm.blocking import VIRTUAL
from invivo.targets.runtimes.jvm.dumps import Dumps
from invivo.targets.runtimes.jvm.jcmd import Jcmd
from invivo.targets.runtimes.jvm.language import JVM
from invivo.targets.runtimes.jvm.options import NEEDS_JDWP, options_of, words_of
from invivo.targets.runtimes.jvm.sources import JavaSources

# Where the system does not tell, a JVM is taken to handle signals after this long.
_STARTING_S = 2
_FIRST_WITH_VIRTUAL_THREADS = 19
# From this version on, the first virtual thread starts a platform thread that never ends.
_FIRST_WITH_AN_UNBLOCKER = 24
_UNKNOWN_OWNERS = "a dump does not tell which virtual thread holds a lock; `launch` and `run` do"


class PassiveJvm:
    """A JVM that is read through `jcmd`, which makes it print its own threads."""

    def __init__(
        self, program: Program, system: ProcessServices, workspace: str, timeout_s: float
    ) -> None:
        self._program = program
        self._system = system
        self._sources = JavaSources(workspace, program)
        self._jcmd = Jcmd(program, timeout_s)

    def info(self) -> TargetInfo:
        return self._program.info("jvm")

    def refresh(self) -> None:
        """Each call looks anew."""

    async def close(self) -> None:
        """It holds nothing open."""

    async def stacks(self, scope: Scope, depth: int) -> Stacks:
        if not scope.may_pause:
            what = "a JVM pauses briefly to list its threads"
            raise InvivoError(Code.UNSUPPORTED, what, "Allow the pause")
        require_attachable(self._program, self._system)
        stacks = await waits.confirmed(self._look, is_one_moment=False)
        return waits.selected(stacks, scope.thread, depth)

    async def variables(self, scope: Scope, limits: Limits) -> Reading:
        raise self._needs_control()

    async def evaluate(
        self, expressions: Sequence[Expression], scope: Scope, limits: Limits
    ) -> Reading:
        raise self._needs_control()

    def _needs_control(self) -> InvivoError:
        has_agent = "jdwp" in options_of(self._program)
        next_step = "`attach` with control=true" if has_agent else NEEDS_JDWP
        return InvivoError(Code.UNSUPPORTED, "a JVM shows values only to a debugger", next_step)

    async def _look(self) -> Stacks:
        pid = self._program.pid
        activity = _by_inner_ids(await self._system.activity(pid))
        text = await self._jcmd.print_threads()
        printed = await asyncio.to_thread(thread_dump.parse, text)
        listed, notes = [], []
        if _may_have_virtual_threads(printed, thread_dump.java_version(text)):
            try:
                listed = await self._jcmd.dump_threads()
            except InvivoError as error:
                notes.append(f"virtual threads are missing, because {error.what}")
        if "-Djdk.trackAllThreads=false" in words_of(self._program):
            notes.append(
                "with jdk.trackAllThreads=false, only executors list their virtual threads"
            )
        dumps = Dumps(printed, listed, activity, self._sources, functools.partial(_peek, pid))
        threads = await asyncio.to_thread(lambda: waits.with_waits(dumps.threads(), not notes))
        on_locks = (x.wait for x in threads if x.wait and x.wait.kind is WaitKind.LOCK)
        is_unsure = any(each.is_open or not each.owners for each in on_locks)
        if is_unsure and any(each.kind == VIRTUAL for each in threads):
            notes.append(_UNKNOWN_OWNERS)
        return Stacks(threads, usage=activity.usage, notes=tuple(notes))


def require_attachable(program: Program, system: ProcessServices) -> None:
    """The JDK's tools attach with SIGQUIT, which would kill a JVM that does not handle it."""
    options = options_of(program)
    is_handled = system.handles_signal(program.pid, signal.SIGQUIT)
    if is_handled is None:
        has_started = time.time() - program.started > _STARTING_S
        is_a_jvm = JVM.is_interpreter(program.name)
        is_handled = is_a_jvm and has_started and "-Xrs" not in options
    if not is_handled or "+DisableAttachMechanism" in options:
        what = f"process {program.pid} does not take requests from the JDK's tools"
        next_step = "If it has just started, call again; -Xrs and DisableAttachMechanism forbid it"
        raise InvivoError(Code.UNSUPPORTED, what, next_step)


def _may_have_virtual_threads(printed: Sequence[DumpedThread], version: int) -> bool:
    if version >= _FIRST_WITH_AN_UNBLOCKER:
        return any(each.name.startswith("VirtualThread-") or each.carries for each in printed)
    return version >= _FIRST_WITH_VIRTUAL_THREADS


def _by_inner_ids(activity: Activity) -> Activity:
    """A JVM in a container prints the ids that its threads have there."""
    inner = {}
    for tid in {*activity.cpu_percent, *activity.waits}:
        ids = status_fields(tid).get("NSpid", "").split()
        if len(ids) == 1:
            return activity
        if ids:
            inner[tid] = int(ids[-1])
    if not inner:
        return activity
    return dataclasses.replace(
        activity,
        cpu_percent={inner[x]: y for x, y in activity.cpu_percent.items() if x in inner},
        waits={inner[x]: y for x, y in activity.waits.items() if x in inner},
        on_a_lock=frozenset(inner[x] for x in activity.on_a_lock if x in inner),
    )


def _peek(pid: int, address: int, size: int) -> bytes:
    """Nothing where the system does not let us read, and then a wait has no sure owner."""
    with suppress(OSError, OverflowError, ValueError), open(f"/proc/{pid}/mem", "rb", 0) as memory:
        memory.seek(address)
        return memory.read(size)
    return b""
