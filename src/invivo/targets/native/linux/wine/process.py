"""The Windows half of a Wine process, through /proc."""

import os
from collections.abc import Sequence
from contextlib import closing, suppress

from invivo.core.errors import Code, InvivoError
from invivo.engines.ptrace.patches import peek
from invivo.formats.binary import DamagedError
from invivo.formats.linux import Mapping, mapping_at
from invivo.formats.windows.minidump import LoadedModule
from invivo.formats.windows.pe import Pe
from invivo.targets.api.model import Stacks, TargetInfo, Usage
from invivo.targets.api.platform import Program
from invivo.targets.common.services import Services
from invivo.targets.native.linux.process import LiveProcess
from invivo.targets.native.symbols.pdb.image import Snapshot, file_name, local_path
from invivo.targets.native.symbols.pdb.reader import Reader
from invivo.targets.native.symbols.pdb.target import PdbTarget


class WineTarget(PdbTarget):
    """The globals and types of a Wine process. Its stacks are out of reach."""

    async def stacks(self, scope: object, depth: int) -> Stacks:
        raise _no_threads()


def open_process(program: Program, services: Services) -> WineTarget:
    return WineTarget(Reader(_WineImage(program), services))


class _WineImage:
    running = is_a_process = True
    pointer_size = 8
    notes: Sequence[str] = ()
    folders: Sequence[str] = ()
    unloaded: Sequence[LoadedModule] = ()

    def __init__(self, program: Program) -> None:
        self._program = program
        self.pid: int | None = program.pid
        self._prefix = program.env.get("WINEPREFIX") or f"{program.env.get('HOME')}/.wine"
        self.modules()

    def info(self) -> TargetInfo:
        return self._program.info("wine")

    def check(self) -> None:
        """The native target of this process checks it."""

    def read(self, address: int, size: int) -> bytes:
        return peek(self._program.pid, address, size)

    def modules(self) -> Sequence[LoadedModule]:
        found, own = [], file_name(self._program.command[0]).lower()
        for each in self._mappings():
            if not each.offset and each.path.startswith("/") and self.read(each.start, 2) == b"MZ":
                with suppress(DamagedError):
                    pe = Pe(lambda at, size, start=each.start: self.read(start + at, size))  # type: ignore[misc]
                    found.append(LoadedModule(each.path, each.start, pe.size, pe.timestamp, None))
                    if not pe.is_library:
                        self.pointer_size = pe.pointer_size
        return sorted(found, key=lambda each: os.path.basename(each.path).lower() != own)

    def protection(self, address: int) -> str | None:
        return found.permissions[:3] if (found := mapping_at(self._mappings(), address)) else ""

    def local_path(self, path: str) -> str:
        return local_path(path, self._prefix)

    def load(self) -> tuple[Usage | None, dict[int, float]]:
        return None, {}

    def snapshot(self, thread: int | None, may_pause: bool) -> Snapshot:
        raise _no_threads()

    def close(self) -> None:
        """It holds nothing open."""

    def _mappings(self) -> list[Mapping]:
        with closing(LiveProcess(self._program.pid)) as process:
            return process.mappings()


def _no_threads() -> InvivoError:
    what = "Wine keeps a Windows program's stacks from Linux"
    return InvivoError(Code.UNSUPPORTED, what, "Read globals, or run invivo in Wine's Python")
