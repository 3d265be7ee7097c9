"""Reads a JVM without a debugger."""

import asyncio
import dataclasses
import re
import signal
import time
from collections.abc import Mapping, Sequence

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions import Expression
from invivo.core.text import clip
from invivo.core.values import Limits
from invivo.engines.children import output_of
from invivo.formats import thread_dump
from invivo.formats.thread_dump import DumpedThread
from invivo.targets.api.model import Reading, Stacks, TargetInfo, Thread, Wait, WaitKind
from invivo.targets.api.platform import Activity, ProcessServices, Program
from invivo.targets.api.protocols import Scope
from invivo.targets.common import jdk
from invivo.targets.common.attach_lock import attach_lock
from invivo.targets.common.selection import choose_thread
from invivo.targets.runtimes.jvm.language import JVM
from invivo.targets.runtimes.jvm.options import NEEDS_JDWP, options_of
from invivo.targets.runtimes.jvm.sources import JavaSources, entering_a_monitor, with_lock_names

_THE_JVMS_OWN = ("Reference Handler", "Finalizer", "Common-Cleaner", "process reaper")
_JCMD_FLAGS = "-J-XX:TieredStopAtLevel=1", "-J-Dfile.encoding=UTF-8", "-J-Dstdout.encoding=UTF-8"
# Where the system does not tell, a JVM is taken to handle signals after this long.
_STARTING_S = 2


class PassiveJvm:
    """A JVM that is read through `jcmd`, which makes it print its own threads."""

    def __init__(
        self, program: Program, system: ProcessServices, workspace: str, timeout_s: float
    ) -> None:
        self._program = program
        self._system = system
        self._sources = JavaSources(workspace, program)
        self._timeout_s = timeout_s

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
        activity = await self._system.activity(self._program.pid)
        dumped = [x for x in await self._dump() if x.frames and x.name not in _THE_JVMS_OWN]
        owners = {address: each.id for each in dumped for address in each.held}
        threads = await asyncio.to_thread(
            lambda: with_lock_names([self._thread(x, depth, owners, activity) for x in dumped])
        )
        if scope.thread is not None:
            threads = (choose_thread(threads, scope.thread),)
        return Stacks(threads, usage=activity.usage)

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

    async def _dump(self) -> list[DumpedThread]:
        pid, jcmd = self._program.pid, jdk.find(self._program.path) / "bin/jcmd"
        # If two attach at once, the second makes the JVM print its threads to its own output.
        async with attach_lock(pid):
            status, out, err = await output_of(
                [str(jcmd), *_JCMD_FLAGS, str(pid), "Thread.print", "-l"], self._timeout_s
            )
        if status:
            reason = next(iter((out.partition("\n")[2] + err).strip().splitlines()), "")
            what = f"jcmd cannot reach process {pid}: {clip(reason, 200)}"
            raise InvivoError(Code.UNSUPPORTED, what, "Run invivo as the JVM's user")
        return thread_dump.parse(out)

    def _thread(
        self, dumped: DumpedThread, depth: int, owners: Mapping[str, int], activity: Activity
    ) -> Thread:
        shown = enumerate(dumped.frames[:depth])
        data = [{"index": at, **self._sources.data_of(each)} for at, each in shown]
        wait = _wait_of(dumped, owners)
        if wait is None and dumped.native_id not in activity.on_a_lock:
            wait = activity.waits.get(dumped.native_id or 0)
        frames = self._sources.decoder.frames(data)
        if dumped.state == "BLOCKED" and frames:
            frames = (entering_a_monitor(frames[0]), *frames[1:])
        thread = Thread(dumped.id, dumped.name, frames, wait=wait)
        cpu = activity.cpu_percent.get(dumped.native_id or 0)
        return dataclasses.replace(thread, cpu_percent=cpu, goes_deeper=len(dumped.frames) > depth)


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


def _wait_of(thread: DumpedThread, owners: Mapping[str, int]) -> Wait | None:
    calls = [each.function for each in thread.frames[:6]]
    if thread.awaited:
        address, class_name = thread.awaited
        what = re.sub(r"\$\w*Sync$", "", class_name.rpartition(".")[2]).replace("$", ".")
        if thread.state != "BLOCKED" and not what.endswith("Lock"):
            return Wait(WaitKind.OTHER, re.sub(".*ConditionObject", "Condition.await", what))
        # One that gives up after a while is in no deadlock.
        owner = None if thread.state == "TIMED_WAITING" else owners.get(address)
        return Wait(WaitKind.LOCK, what, owner)
    if "java.lang.Thread.join" in calls:
        return Wait(WaitKind.THREAD, "a thread to end")
    if not thread.state.endswith("WAITING"):
        return None
    if "sleep" in calls[0]:
        return Wait(WaitKind.OTHER, "sleep")
    return Wait(WaitKind.OTHER, "Object.wait" if "wait" in calls[0] else "park")
