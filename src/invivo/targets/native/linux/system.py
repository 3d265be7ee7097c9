"""What runtimes need of Linux: facts about a process, and a thread started in one."""

import errno
import os
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import closing, suppress
from functools import partial

from invivo.core.errors import Code, InvivoError
from invivo.core.tasks import uninterrupted
from invivo.engines.proc_status import has_signal
from invivo.engines.ptrace.client import SupervisorClient
from invivo.engines.ptrace.patches import peek
from invivo.targets.api.model import Failure, Wait
from invivo.targets.api.platform import Activity, Program
from invivo.targets.native.linux import handled_signal, peers, procfs, self_stop
from invivo.targets.native.linux.control.guardian import cannot_attach
from invivo.targets.native.linux.preloading import has_library_variables
from invivo.targets.native.linux.process import LiveProcess
from invivo.targets.native.linux.syscalls import blocked_call
from invivo.targets.native.symbols.gdb.binaries import open_each
from invivo.targets.native.symbols.gdb.modules import Modules
from invivo.targets.native.symbols.gdb.reader import Reader

# Where glibc and musl keep a thread's id in the structure that a `pthread_t` points to.
_TID_OFFSETS = (720, 48)


class LinuxProcessServices:
    """`ProcessServices` through /proc and ptrace."""

    def __init__(self, read: Callable[[LiveProcess], Reader]) -> None:
        self._read = read
        # By pid, those that still trace a thread which `run_script` borrowed. No other can attach.
        self.guardians: dict[int, SupervisorClient] = {}
        # By pid, the supervisors of the runs whose time is up.
        self.supervisors: dict[int, SupervisorClient] = {}

    def program(self, pid: int) -> Program:
        return program_of(pid)

    async def activity(self, pid: int) -> Activity:
        before = {tid: procfs.switches(tid) for tid in procfs.threads(pid)}
        load = await procfs.measure_load([pid])
        waits, on_a_lock = {}, set()
        for tid, switches in before.items():
            call = blocked_call(procfs.blocked_registers(tid))
            # A thread that waits for the interpreter's own lock wakes every few milliseconds.
            if call and (call.name != "futex" or procfs.switches(tid) == switches):
                waits[tid] = call.wait(partial(peek, tid), tid)
                if call.name == "futex":
                    on_a_lock.add(tid)
        # One that has run is either running still, or has been switched out since.
        asleep = [tid for tid in procfs.threads(pid) if procfs.state(tid) != "R"]
        is_still = bool(before) and before == {tid: procfs.switches(tid) for tid in asleep}
        usage = procfs.usage(pid, load)
        return Activity(usage, load, waits, frozenset(on_a_lock), before, is_still)

    def with_peers(self, pid: int, waits: Sequence[Wait]) -> list[Wait]:
        return peers.with_peers(pid, waits)

    def thread_id(self, pid: int, pthread: int) -> int | None:
        found = (int.from_bytes(peek(pid, pthread + each, 4), "little") for each in _TID_OFFSETS)
        ids = procfs.outer_ids(procfs.threads(pid))
        return next((ids[each] for each in found if each in ids), None)

    def handles_signal(self, pid: int, number: int) -> bool:
        return has_signal(procfs.status_fields(pid), number, "SigCgt")

    def stop_before(
        self, pid: int, functions: Mapping[str, Sequence[int]]
    ) -> Callable[[], Awaitable[bool]] | None:
        stop = self_stop.insert(pid, functions)
        return stop.wait if stop else None

    async def explain_signal(self, pid: int, tid: int, info: int, context: int) -> Failure:
        return await handled_signal.explain(self._read, pid, tid, info, context)

    async def run_script(self, pid: int, script: str, functions: Mapping[str, str]) -> None:
        names = {**functions, "mmap": "mmap", "munmap": "munmap"}
        with closing(LiveProcess(pid)) as process, closing(Modules(process, ())) as modules:
            modules.update()
            addresses = {role: _address_of(name, modules) for role, name in names.items()}
            interpreter = modules.at(addresses["run"] or 0)
        if missing := [names[role] for role, address in addresses.items() if not address]:
            what = f"process {pid} has no function {missing[0]}"
            raise InvivoError(Code.UNSUPPORTED, what, "Attach with runtime=native")
        safe_code = [(interpreter.start, interpreter.end)] if interpreter else []
        try:
            supervisor = self.supervisors.get(pid)
            request = pid, script, addresses, safe_code
            if not (supervisor and await supervisor.run_script_in_tracee(*request)):
                await self._through_a_guardian(*request)
        except OSError as error:
            if error.errno == errno.EPERM:
                raise cannot_attach(pid) from None
            what = f"no thread could be started in process {pid}: {error.strerror}"
            raise InvivoError(Code.BUSY, what, "Try again, or use `launch`") from None

    async def _through_a_guardian(
        self,
        pid: int,
        script: str,
        addresses: Mapping[str, int | None],
        safe_code: list[tuple[int, int]],
    ) -> None:
        """So invivo's death cannot leave a thread half borrowed."""
        guardian = self.guardians.pop(pid, None) or await SupervisorClient.start("guardian")
        try:
            if await guardian.run_script(pid, script, addresses, safe_code):
                self.guardians[pid] = guardian
        finally:
            if pid not in self.guardians:
                await uninterrupted(guardian.close())


def program_of(pid: int, lineage: tuple[int, ...] = ()) -> Program:
    words = procfs.words(pid, "environ")
    own = words[:-2] if has_library_variables(words) else words
    variables = (os.fsdecode(each).partition("=") for each in own)
    sections: frozenset[str] = frozenset()
    for _path, binary in open_each([f"/proc/{pid}/exe"]):
        with closing(binary):
            sections = frozenset(binary.elf.sections)
    folder = "/"
    with suppress(OSError):
        folder = os.readlink(f"/proc/{pid}/cwd")
    since_boot = (procfs.start_time(pid) or 0) / os.sysconf("SC_CLK_TCK")
    return Program(
        pid,
        procfs.executable(pid),
        tuple(map(os.fsdecode, procfs.words(pid, "cmdline"))),
        folder,
        {name: value for name, _, value in variables if name},
        time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) + since_boot,
        sections,
        lineage,
    )


def _address_of(function: str, modules: Modules) -> int | None:
    return next(filter(None, (each.address_of(function.encode()) for each in modules.loaded)), None)
