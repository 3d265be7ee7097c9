"""What runtimes need of Windows: facts about a process, and a thread started in one."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress

from invivo.core.errors import Code, InvivoError
from invivo.engines.win32 import api, injection
from invivo.engines.win32.process import EVERYTHING, READING, Thread
from invivo.formats.windows import stubs
from invivo.targets.api.model import Usage, WaitKind
from invivo.targets.api.platform import Activity, Program
from invivo.targets.native.symbols.pdb.reader import Reader
from invivo.targets.native.windows.live.process import LiveProcess, open_process
from invivo.targets.native.windows.live.programs import program_of
from invivo.targets.native.windows.system_calls import name_of_call
from invivo.targets.native.windows.waits import unwind_thread


class WindowsProcessServices:
    """`ProcessServices` through Win32. `read` opens a pid with the given rights."""

    def __init__(self, read: Callable[[int, int], Reader]) -> None:
        self._read = read

    def program(self, pid: int) -> Program:
        with suppress(InvivoError), closing(open_process(pid)) as process:
            if process.is_alive:
                return program_of(process)
        return Program(pid, "", (), "", {}, 0)

    async def activity(self, pid: int) -> Activity:
        return await asyncio.to_thread(self._activity, pid)

    def thread_id(self, pid: int, pthread: int) -> int | None:
        """A thread has only one id here."""
        return pthread

    def handles_signal(self, pid: int, number: int) -> bool:
        return False

    def stop_before(self, pid: int, functions: Mapping[str, Sequence[int]]) -> None:
        return None

    async def run_script(self, pid: int, script: str, functions: Mapping[str, str]) -> None:
        """Run it in a new thread, which touches no other and needs nothing more of invivo."""
        await asyncio.to_thread(self._run_script, pid, script, functions)

    def _activity(self, pid: int) -> Activity:
        reader = self._read(pid, READING)
        assert isinstance(reader.image, LiveProcess)
        with closing(reader.image) as image:
            # Reading a thread's registers makes it run, so that comes last.
            before = _cycles(image)
            usage, load = image.load()
            after = _cycles(image)
            snapshot = image.snapshot(None, False)
            unwinder = reader.unwinder(snapshot)
            arch = unwinder.arch
            waits, marks, on_a_lock = {}, {}, set()
            for state in (each for each in snapshot.threads if each.registers):
                thread, _frames = unwind_thread(unwinder, state, 1)
                may_be_a_lock = name_of_call(thread).startswith("WaitFor")
                # A thread that waits for the interpreter's own lock wakes every few milliseconds.
                has_run = before.get(state.id) != after.get(state.id) or load.get(state.id)
                if thread.wait and not (has_run and may_be_a_lock):
                    waits[state.id] = thread.wait
                    marks[state.id] = arch.pc(state.registers), arch.sp(state.registers)
                    if may_be_a_lock and thread.wait.kind is not WaitKind.CHILD:
                        on_a_lock.add(state.id)
        is_still = (
            before == after and not any(load.values()) and len(waits) == len(snapshot.threads)
        )
        return Activity(usage or Usage(0, 0), load, waits, frozenset(on_a_lock), marks, is_still)

    def _run_script(self, pid: int, script: str, functions: Mapping[str, str]) -> None:
        reader = self._read(pid, EVERYTHING)
        assert isinstance(reader.image, LiveProcess)
        with closing(reader.image) as image:
            addresses = _interface(reader, {**functions, "free": "VirtualFree"})
            try:
                injection.run_in_a_new_thread(
                    image.process,
                    stubs.size_for(script),
                    lambda at: stubs.running_a_script(image.pointer_size, at, addresses, script),
                )
            except OSError as error:
                is_denied = api.code_of(error) == api.ACCESS_DENIED
                what = f"no thread could be started in process {pid}: {error.strerror}"
                code = Code.PERMISSION_DENIED if is_denied else Code.BUSY
                raise InvivoError(code, what, "Use `launch`") from None


def _cycles(image: LiveProcess) -> dict[int, bytes]:
    """How much each thread has run. Wine does not count them."""
    found = {}
    for tid in image.thread_ids():
        with suppress(OSError), closing(Thread(image.process, tid)) as thread:
            api.checked("QueryThreadCycleTime", thread.handle, cycles := api.buffer(8))
            found[tid] = cycles.raw
    return found


def _interface(reader: Reader, names: Mapping[str, str]) -> dict[str, int]:
    reader.modules.update()
    modules = [*reader.modules.named("kernelbase"), *(x for x in reader.modules.all if x.is_users)]
    found: dict[str, int] = {}
    for role, name in names.items():
        exports = ((x.start + at, own) for x in modules if x.pe for at, own in x.pe.exports)
        if (address := next((at for at, own in exports if own == name), None)) is None:
            what = f"process {reader.image.pid} has no function {name}"
            raise InvivoError(Code.UNSUPPORTED, what, "Attach with runtime=native")
        found[role] = address
    return found
