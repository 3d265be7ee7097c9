"""Where gdb and the pretty-printers of the standard libraries are on this machine."""

import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

from invivo.core.errors import Code, InvivoError

OLDEST = 13
HOW_TO_INSTALL = "Install gdb 13 or later with Python: `apt install gdb` or `dnf install gdb`"


def find_gdb() -> str:
    chosen = os.environ.get("INVIVO_GDB")
    path = shutil.which(chosen or "gdb")
    if path is None:
        what = f"INVIVO_GDB names {chosen}, which is no program" if chosen else "gdb is not on PATH"
        raise InvivoError(Code.ENGINE_MISSING, what, HOW_TO_INSTALL)
    return path


@cache
def libstdcxx_printers() -> Path | None:
    """The folder that holds gcc's `libstdcxx` package. Not every gdb finds it by itself."""
    for prefix in filter(None, ("/usr", "/usr/local", os.getenv("CONDA_PREFIX"))):
        if found := sorted(Path(prefix).glob("share/gcc*/python/libstdcxx")):
            return found[-1].parent
    return None


@cache
def rust_printers() -> Path | None:
    rustc = shutil.which("rustc") or shutil.which("rustc", path=Path.home() / ".cargo/bin")
    if rustc is None:
        return None
    try:
        # In a project's folder, rustup might start to download the toolchain that it asks for.
        command = [rustc, "--print", "sysroot"]
        answer = subprocess.run(
            command, cwd="/", stdin=subprocess.DEVNULL, capture_output=True, timeout=10, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return None
    folder = Path(os.fsdecode(answer.stdout.strip()), "lib/rustlib/etc")
    return folder if (folder / "gdb_lookup.py").is_file() else None
