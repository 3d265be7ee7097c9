"""The images that are files: a minidump, and a PDB by itself."""

import os
from collections.abc import Sequence
from pathlib import Path

from invivo.core.errors import Code, InvivoError
from invivo.core.text import printable
from invivo.formats.binary import DamagedError, File
from invivo.formats.windows import minidump
from invivo.formats.windows.minidump import LoadedModule, Minidump
from invivo.formats.windows.pe import PdbLink
from invivo.targets.api.model import TargetInfo, Usage
from invivo.targets.api.protocols import Target
from invivo.targets.common.services import Services
from invivo.targets.native.image import file_rewritten
from invivo.targets.native.symbols.pdb.files import symbol_files
from invivo.targets.native.symbols.pdb.image import Snapshot, local_path
from invivo.targets.native.symbols.pdb.reader import Reader
from invivo.targets.native.symbols.pdb.target import SymbolTarget
from invivo.targets.native.windows.target import WindowsTarget
from invivo.targets.native.windows.unwinding import StackWalk

_REMEDIES = {
    "FASTLINK": "Link with /DEBUG:FULL",
    "portable": "invivo reads the PDBs of native code",
    "compressed": "Expand it with pdbtool",
}


def open_file(path: Path, services: Services) -> Target:
    try:
        file = File(path)
        if file.read(0, 4) == minidump.MAGIC:
            image = _DumpFile(path, file, services.workspace)
            return WindowsTarget(Reader(image, services, StackWalk))
        file.close()
        if path.suffix.lower() != ".pdb":
            raise DamagedError("not a minidump or a PDB")
        pdb = symbol_files(services).copy_of(path)
        module = LoadedModule(str(path), 0, pdb.size, 0, PdbLink(pdb.identity, str(path)))
        reader = Reader(_FileImage(path, "PDB", pdb.pointer_size, [module]), services)
        reader.modules.update()
        reader.modules.all[0].use_pdb(pdb)
        return SymbolTarget(reader)
    except DamagedError as error:
        remedies = (remedy for word, remedy in _REMEDIES.items() if word in str(error))
        remedy = next(remedies, "Give a whole minidump or PDB of x86 or x64")
        raise InvivoError(Code.BAD_FILE, f"{printable(str(path))} is {error}", remedy) from None
    except OSError as error:
        what = f"{printable(str(error.filename or path))} cannot be used: {error.strerror}"
        raise InvivoError(Code.PERMISSION_DENIED, what, "Check its rights, and the disk") from None


class _FileImage:
    """An `Image` that is a file. By itself it has modules, but no memory and no threads."""

    running = is_a_process = False
    pid: int | None = None
    notes: Sequence[str] = ()
    folders: Sequence[str] = ()
    unloaded: Sequence[LoadedModule] = ()

    def __init__(
        self, path: Path, kind: str, pointer_size: int, modules: Sequence[LoadedModule]
    ) -> None:
        self.pointer_size = pointer_size
        self._path, self._kind, self._modules = path, kind, modules
        self._version = _version(path)

    def info(self) -> TargetInfo:
        command = tuple(printable(each.path) for each in self._modules[:1])
        return TargetInfo(printable(str(self._path)), self._kind, "native", "ended", command)

    def check(self) -> None:
        if _version(self._path) not in (self._version, None):
            raise file_rewritten(self._path)

    def read(self, address: int, size: int) -> bytes:
        return b""

    def modules(self) -> Sequence[LoadedModule]:
        return self._modules

    def protection(self, address: int) -> str | None:
        return None

    def local_path(self, path: str) -> str:
        return local_path(path, os.environ.get("WINEPREFIX", ""))

    def load(self) -> tuple[Usage | None, dict[int, float]]:
        return None, {}

    def snapshot(self, thread: int | None, may_pause: bool) -> Snapshot:
        return Snapshot(())

    def close(self) -> None:
        """A PDB is shared with other targets."""


class _DumpFile(_FileImage):
    def __init__(self, path: Path, file: File, workspace: Path) -> None:
        self._file = file
        self._dump = Minidump(file)
        super().__init__(path, "minidump", self._dump.pointer_size, self._dump.modules)
        self.pid, self.unloaded = self._dump.pid, self._dump.unloaded
        self.folders = [str(path.parent), str(workspace)]
        if self._dump.is_cut:
            self.notes = ["the dump is cut short, so this answer is partial"]

    def read(self, address: int, size: int) -> bytes:
        return self._dump.read(address, size)

    def protection(self, address: int) -> str | None:
        return self._dump.protection(address)

    def snapshot(self, thread: int | None, may_pause: bool) -> Snapshot:
        return Snapshot(
            self._dump.threads, raised=self._dump.raised, object_of=self._dump.object_of
        )

    def close(self) -> None:
        self._file.close()


def _version(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
