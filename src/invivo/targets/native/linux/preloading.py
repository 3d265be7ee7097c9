"""Which programs of a run can go without a tracer, and the library that they load for that."""

import asyncio
import os
import shutil
import signal
import stat
from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psutil

from invivo.core.errors import Code, InvivoError
from invivo.engines.preload import build, records, run_memory
from invivo.engines.ptrace.client import SupervisorClient
from invivo.engines.ptrace.patches import peek
from invivo.formats import linux
from invivo.targets.api.model import Engine
from invivo.targets.api.platform import Program
from invivo.targets.api.report import Invocation
from invivo.targets.common.folders import private_folder
from invivo.targets.common.processes import is_installed
from invivo.targets.native.linux import procfs
from invivo.targets.native.linux.traps import BinaryFeatures
from invivo.targets.native.symbols.gdb.binaries import open_each

_AT_SECURE = 23
_ENDING_ROUNDS = 10


class PreloadLibrary:
    """The compiled library, for all the runs of a server."""

    def __init__(self, cache: Path) -> None:
        self._cache = cache
        self._lock = asyncio.Lock()
        self._exits = ExitStack()
        self._has_spare_cache = False
        self._compile_error: InvivoError | None = None

    async def path(self) -> str | None:
        """None if there can be none. Programs are then traced."""
        with suppress(InvivoError):
            return await self._find()
        return None

    async def engine(self) -> Engine:
        name, purpose = "preloaded library", "`run` without a tracer"
        try:
            return Engine(name, purpose, "", await self._find(), optional=True)
        except InvivoError as error:
            return Engine(name, purpose, remedy=f"{error.what}. {error.next_step}", optional=True)

    def close(self) -> None:
        self._exits.close()

    async def _find(self) -> str:
        async with self._lock:
            if self._compile_error:
                raise self._compile_error
            try:
                return await self._build()
            except InvivoError as error:
                if error.code is Code.ENGINE_FAILED:
                    self._compile_error = error
                raise

    async def _build(self) -> str:
        try:
            return await build.library_in(self._cache)
        except InvivoError as error:
            if error.code is not Code.STORAGE_FAILED or self._has_spare_cache:
                raise
        self._has_spare_cache = True
        with suppress(OSError):
            self._cache = self._exits.enter_context(private_folder("preload"))
        return await build.library_in(self._cache)


async def preload_for_records(
    supervisor: SupervisorClient,
    library: PreloadLibrary,
    program: Program,
    features: BinaryFeatures,
    env: Mapping[str, str],
) -> None:
    """Have a program that stays traced record its throws, its libraries and its failed checks.

    A breakpoint at each `throw` would make that many times slower.
    """
    pid = program.pid
    if features.needs_tracer or not features.needs_records or is_installed(program.path):
        return
    if not would_load_library(pid, env) or has_library_variables(procfs.words(pid, "environ")):
        return
    if path := await library.path():
        with suppress(OSError):
            libraries = [*preloaded_first(features, env), path]
            await supervisor.preload_traced(pid, libraries, features.hooks)


def preloaded_first(features: BinaryFeatures, env: Mapping[str, str]) -> list[str]:
    return [*filter(None, [env.get("LD_PRELOAD")]), *features.sanitizer_libraries]


def would_load_library(pid: int, env: Mapping[str, str]) -> bool:
    """Whether the loader of a process at its exec would take the library, and not show it."""
    is_secure = linux.parse_auxv(procfs.read(pid, "auxv")).get(_AT_SECURE, 1)
    shows_it = any(each.startswith(("LD_TRACE_", "LD_DEBUG")) for each in env)
    return not (is_secure or shows_it) and procfs.is_unconfined(pid)


def gains_privileges(invocation: Invocation) -> bool:
    """Whether the command is setuid, as sudo is. Under a tracer it would not get its rights."""
    name, path = invocation.command[0], os.pathsep.join(os.get_exec_path(invocation.env))
    file = os.path.join(invocation.cwd, name) if "/" in name else shutil.which(name, path=path)
    with suppress(OSError):
        if os.geteuid() and file:
            status = os.stat(file)
            changes_user = status.st_mode & stat.S_ISUID and status.st_uid != os.geteuid()
            changes_group = status.st_mode & stat.S_ISGID and status.st_gid != os.getegid()
            return bool(changes_user or changes_group or os.getxattr(file, "security.capability"))
    return False


def has_library_variables(variables: list[bytes]) -> bool:
    return bool(variables) and variables[-1].startswith(f"{run_memory.SETTINGS}=".encode())


def caught_signals(tid: int) -> set[int]:
    """The signals for which a program has handlers of its own. The library catches many more."""
    mask = int(procfs.status_fields(tid).get("SigCgt", "0"), 16)
    mappings = linux.parse_maps(procfs.read(tid, "maps"), files_only=True)
    if first := next((x for x in mappings if x.path.endswith(f"/{build.FILE_NAME}")), None):
        for _path, binary in open_each([first.path]):
            with closing(binary):
                if offset := binary.find_symbol(records.STAND_INS):
                    mask &= ~int.from_bytes(peek(tid, first.start + offset, 8), "little")
    return {number for number in range(1, 65) if mask >> number - 1 & 1}


def end_processes_of(supervisor: int) -> None:
    """A supervisor that was killed takes along only what it traced. The rest map its memory.

    One that is in an exec does not, and ends itself as the library starts.
    """
    name = f"/memfd:{run_memory.NAME}-{supervisor} ".encode()
    seen: set[int] = set()
    # A process can fork and exit while the others are read, so only an unchanged list ends this.
    for _round in range(_ENDING_ROUNDS):
        if not (new := set(psutil.pids()) - seen):
            return
        seen |= new
        for pid in sorted(new):
            if name in procfs.read(pid, "maps"):
                with suppress(OSError):
                    os.kill(pid, signal.SIGKILL)
