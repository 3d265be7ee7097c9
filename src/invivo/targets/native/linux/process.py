"""A live process, read through /proc. It gets no tracer and does not notice."""

import os
import re
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from invivo.core.errors import Code, InvivoError
from invivo.engines.ptrace.patches import INT3, memory_of
from invivo.formats import hook_frames, linux, return_thunks
from invivo.formats.binary import Read
from invivo.formats.elf import BadElfError
from invivo.formats.linux import Mapping
from invivo.formats.x86_64 import Registers
from invivo.targets.api.model import TargetInfo
from invivo.targets.native.arch import X86_64
from invivo.targets.native.image import not_writable, read_word
from invivo.targets.native.linux import procfs
from invivo.targets.native.linux.snapshot import Stopper, stop_briefly, take_snapshot
from invivo.targets.native.symbols.gdb.binaries import Binary
from invivo.targets.native.symbols.gdb.image import Snapshot, ThreadState

_YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")

AllThreads = Callable[[ThreadState], Awaitable[Snapshot]]


class LiveProcess:
    """A process as an `Image`. `suspended` has its threads while a supervisor keeps it so."""

    arch = X86_64
    notes: Sequence[str] = ()

    def __init__(self, pid: int, via_thread: int | None = None) -> None:
        started = procfs.start_time(pid)
        if started is None:
            what = f"there is no process {pid}"
            raise InvivoError(Code.NOT_FOUND, what, "`processes` lists the running ones")
        self.pid = pid
        self.started = started
        self._thread = via_thread or pid
        self._memory = self._open_memory()
        self._files: Sequence[tuple[Mapping, int]] = ()
        self._is_traced = False
        self._thunks = 0
        self._all_threads: AllThreads | None = None
        self._stopper: Stopper = stop_briefly
        self.hidden_threads: Collection[int] = ()
        self.suspended: Snapshot | None = None
        # Bytes as they were at the hit that is being read. Other threads may have changed them.
        self.at_hit: Sequence[tuple[int, bytes]] = ()
        self.command = procfs.command(self._thread)

    @property
    def running(self) -> bool:
        return self.suspended is None

    def mark_suspended(self, snapshot: Snapshot, all_threads: AllThreads | None = None) -> None:
        """If `snapshot` has only the first thread, `all_threads` adds the others when needed."""
        self.suspended, self._all_threads = snapshot, all_threads
        self._is_traced = True

    def mark_running(self) -> None:
        self.suspended = self._all_threads = None
        self.at_hit = ()

    def stop_with(self, stopper: Stopper) -> None:
        """Have its supervisor make the brief stops, since a process can have only one tracer."""
        self._stopper = stopper

    def hide_threads(self, tids: Collection[int]) -> None:
        """Leave out the threads of an engine, which are no part of the program."""
        self.hidden_threads = tids

    @property
    def roots(self) -> Sequence[str]:
        return f"/proc/{self._thread}/root", ""

    def info(self) -> TargetInfo:
        stat = procfs.stat(self._thread)
        same = stat and procfs.start_time(self.pid) == self.started
        state = procfs.STATES.get(stat[0], "running") if stat and same else "exited"
        return TargetInfo(str(self.pid), "process", "native", state, self.command)

    def read_through(self, tid: int) -> None:
        """Read through a suspended thread. One that is ending loses its memory without notice."""
        self._thread = tid
        self.check()

    def check(self) -> None:
        started = procfs.start_time(self.pid)
        if started is None:
            raise procfs.exited_error(self.pid)
        if started != self.started:
            what = f"process {self.pid} has exited, and its pid now belongs to another"
            raise InvivoError(Code.STALE, what, "`attach` to the pid if you mean the new one")
        self._is_traced = procfs.status_fields(self._thread).get("TracerPid", "0") != "0"
        # After an exec, the old descriptor would show the old program's memory.
        fresh = self._open_memory()
        os.dup2(fresh, self._memory, inheritable=False)
        os.close(fresh)

    def auxv(self) -> bytes:
        return self._file("auxv")

    def mappings(self, files_only: bool = False) -> list[Mapping]:
        found = linux.parse_maps(self._file("maps"), files_only)
        self._thunks = next((x.start for x in found if x.path == return_thunks.PATH), 0)
        return found

    def detailed_mappings(self) -> list[tuple[Mapping, dict[str, str]]]:
        return list(linux.parse_smaps(self._file("smaps")))

    def read(self, address: int, size: int) -> bytes:
        """Read the program's own bytes, without breakpoints, hooks and return thunks."""
        data = self._without_thunks(address, self._with_program_contexts(address, size))
        if not self._thunks and (not self._is_traced or INT3 not in data):
            return data
        own = bytearray(data)
        for mapping, descriptor in self._files:
            start, end = max(mapping.start, address), min(mapping.end, address + len(data))
            if start < end and "x" in mapping.permissions:
                offset = mapping.offset + start - mapping.start
                with suppress(OSError):
                    original = os.pread(descriptor, end - start, offset)
                    for at, octet in enumerate(original, start - address):
                        if self._thunks or own[at] == INT3[0]:
                            own[at] = octet
        return bytes(own)

    @property
    def was_hooked(self) -> bool:
        return bool(self._thunks)

    def program_registers(self, registers: Registers, read: Read) -> Registers:
        if not self._thunks:
            return registers
        return hook_frames.program_registers(registers, self._thunks, read)

    def write(self, address: int, data: bytes) -> None:
        try:
            with memory_of(self._thread) as memory:
                os.pwrite(memory, data, address)
        except OSError as error:
            raise not_writable(address, error) from None

    def remove_breakpoints(self, addresses: Iterable[int]) -> None:
        self._is_traced = True
        for address in addresses:
            if self.read_raw(address, 1) == INT3:
                self.write(address, self.read(address, 1))

    def read_raw(self, address: int, size: int) -> bytes:
        try:
            data = os.pread(self._memory, size, address)
        except (OSError, OverflowError):
            return b""
        for start, earlier in self.at_hit:
            first, last = max(start, address), min(start + len(earlier), address + len(data))
            if first < last:
                part = earlier[first - start : last - start]
                data = data[: first - address] + part + data[last - address :]
        return data

    def candidates(self, mapping: Mapping) -> list[str]:
        # Only root may open map_files. For others, `exe` reaches at least a deleted program.
        folder = f"/proc/{self._thread}"
        paths = [f"{folder}/map_files/{mapping.start:x}-{mapping.end:x}"]
        with suppress(OSError):
            if linux.split_deleted(os.readlink(f"{folder}/exe"))[0] == mapping.path:
                paths.append(f"{folder}/exe")
        return paths + [root + mapping.path for root in self.roots]

    def vouches_for(self, mapping: Mapping, file: os.stat_result) -> bool:
        # Overlay file systems report another inode in the maps.
        return file.st_ino == mapping.inode or not mapping.deleted

    def set_files(self, files: Sequence[tuple[Mapping, int]]) -> None:
        self._files = files

    async def snapshot(self, thread: int | None, may_pause: bool) -> Snapshot:
        if self.suspended is None:
            stopper = self._stopper if may_pause else None
            mappings, hidden = self.mappings(), self.hidden_threads
            return await take_snapshot(self.pid, thread, stopper, mappings, self.read, hidden)
        if self._all_threads:
            self.mark_suspended(await self._all_threads(self.suspended.threads[0]))
        return self.suspended

    def close(self) -> None:
        os.close(self._memory)

    def _with_program_contexts(self, address: int, size: int) -> bytes:
        if not self._thunks:
            return self.read_raw(address, size)
        reach = hook_frames.CONTEXT_REACH
        start = address - reach if self.read_raw(address - reach, 1) else address
        data = self.read_raw(start, address - start + size + reach)
        data = hook_frames.with_program_contexts(start, data, self._thunks, self.read_raw)
        return data[address - start :][:size]

    def _without_thunks(self, address: int, data: bytes) -> bytes:
        if not self._thunks:
            return data
        own, first = bytearray(data), -address % 8
        # They all lie within two neighbouring stretches of 16 MiB.
        for upper in {self._thunks >> 24, self._thunks + return_thunks.TABLE_AT >> 24}:
            for found in re.finditer(re.escape(upper.to_bytes(5, "little")), data):
                at = found.start() - 3
                word = int.from_bytes(data[at : at + 8], "little") if at >= 0 else 0
                if at % 8 == first and (true := self._true_return(word)):
                    own[at : at + 8] = true.to_bytes(8, "little")
        return bytes(own)

    def _true_return(self, address: int) -> int | None:
        """The real return address, if `address` is that of a return thunk."""
        entry = return_thunks.table_entry(self._thunks, address) if self._thunks else None
        return entry and read_word(self.read_raw, entry)

    def _open_memory(self) -> int:
        # A main thread can end before the others, and takes its view of the memory with it.
        if not procfs.is_alive(self._thread):
            living = (tid for tid in procfs.threads(self.pid) if procfs.is_alive(tid))
            if (thread := next(living, None)) is None:
                raise procfs.exited_error(self.pid)
            self._thread = thread
        try:
            return os.open(f"/proc/{self._thread}/mem", os.O_RDONLY)
        except PermissionError:
            raise self._forbidden() from None
        except OSError:
            if procfs.is_kernel_thread(self._thread):
                what = f"{self.pid} is a kernel thread, which has no memory of its own"
                raise InvivoError(Code.UNSUPPORTED, what, "Choose one from `processes`") from None
            raise procfs.exited_error(self.pid) from None

    def _file(self, name: str) -> bytes:
        try:
            with open(f"/proc/{self._thread}/{name}", "rb") as file:
                return file.read()
        except PermissionError:
            raise self._forbidden() from None
        except OSError:
            raise procfs.exited_error(self.pid) from None

    def _forbidden(self) -> InvivoError:
        owner = procfs.status_fields(self.pid).get("Uid", "?").split()[0]
        scope = _YAMA.read_text().strip() if _YAMA.exists() else "0"
        return permission_error(self.pid, owner == str(os.getuid()), scope)


def require_x86_64(tid: int) -> None:
    try:
        Binary.open(f"/proc/{tid}/exe").close()
    except BadElfError as error:
        what = f"the program of process {tid} cannot be read: {error}"
        raise InvivoError(Code.UNSUPPORTED, what, "Build it for x86-64") from None
    except OSError:
        # Opening its memory will give the better reason.
        return


def permission_error(pid: int, same_user: bool, ptrace_scope: str) -> InvivoError:
    if not same_user:
        what = f"process {pid} belongs to another user"
        next_step = (
            "Run invivo as root, or as that user; with kernel.yama.ptrace_scope above 0 "
            f"(it is {ptrace_scope} here), only root can read a process that invivo did not start"
        )
    elif ptrace_scope == "3":
        what = "kernel.yama.ptrace_scope is 3, which forbids all debugging"
        next_step = "That lasts until the machine restarts; core files still open"
    elif ptrace_scope != "0":
        what = f"kernel.yama.ptrace_scope is {ptrace_scope}, which protects process {pid}"
        next_step = (
            "Start the program with `run`, or run `sudo sysctl kernel.yama.ptrace_scope=0`, "
            "or give invivo CAP_SYS_PTRACE"
        )
    else:
        what = (
            f"process {pid} cannot be read: it is setuid or not dumpable, or a sandbox forbids it"
        )
        next_step = "Give invivo CAP_SYS_PTRACE; in Docker, --cap-add SYS_PTRACE"
    return InvivoError(Code.PERMISSION_DENIED, what, next_step)
