"""Loads a support library in a process of its own, and saves a snapshot of its tables."""

import os
import struct
import tempfile
from collections.abc import Sequence
from pathlib import Path

from invivo.core.errors import Code, InvivoError
from invivo.core.text import printable
from invivo.domains.epl.engine.library_index import UNREADABLE, LibraryIndex
from invivo.domains.epl.engine.toolchain import built, windows_path
from invivo.domains.epl.formats.fne.snapshots import Snapshot
from invivo.engines.children import bytes_of, find_program

# Wine's first start makes its prefix.
_STARTING_S = 60
_FAILURES = {
    "c": "crashed with {number:#x}",
    "d": "showed a dialog: {text}",
    "e": "does not export GetNewInf",
    "l": "did not load, with Windows error {number}; is a DLL that it needs missing?",
    "m": "took over {number} MB",
    "t": "did not finish its start in time",
}


async def load(index: LibraryIndex, file: Path, folders: Sequence[Path], seconds: float) -> None:
    """Runs the library's start-up code, with all of the user's rights."""
    wine = [] if os.name == "nt" else [find_program("wine") or ""]
    if not all(wine):
        raise InvivoError(Code.ENGINE_MISSING, "a library loads only on Windows", "Install Wine")
    loader = await built("loader.exe", index.cache)
    kept = index.snapshot_of(file.read_bytes())
    kept.parent.mkdir(0o700, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=kept.parent, ignore_cleanup_errors=True) as folder:
        output = Path(folder, "memory")
        texts = windows_path(file), windows_path(output), ";".join(map(windows_path, folders))
        paths = "\0".join(texts).encode("utf-16-le", "replace")
        given = struct.pack("<I", int(seconds * 1000)) + paths
        command = [*wine, str(loader)]
        status, _, _ = await bytes_of(command, seconds + _STARTING_S, given, Path(folder))
        data = output.read_bytes() if output.exists() else b""
        try:
            (snapshot := Snapshot(data)).library()
        except UNREADABLE as error:
            what = f"{printable(file.name)} {_failure(data, status) or f'is {error}'}"
            raise InvivoError(Code.BAD_FILE, what, "Leave out `load` to read its file") from None
        output.write_bytes(snapshot.trimmed())
        output.replace(kept)


def _failure(data: bytes, status: int) -> str:
    if not data:
        return f"ended its process, with the status {status}"
    if not data.startswith(b"IVERR") or len(data) < 10:
        return ""
    number, text = int.from_bytes(data[6:10], "little"), data[10:].decode("utf-16-le", "replace")
    return _FAILURES.get(chr(data[5]), "").format(number=number, text=text)
