"""Compiles the library with the user's compiler, once for each version of its sources."""

import hashlib
import os
import re
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from invivo.core.errors import Code, InvivoError
from invivo.core.text import clip, printable
from invivo.engines.children import find_program, output_of
from invivo.engines.preload.run_memory import LONGEST_PATH

FILE_NAME = "libinvivo.so"
# The only loader that the library is known to suit: that of the C library it was compiled for.
LOADER = b"/lib64/ld-linux-x86-64.so.2"

_SOURCES = Path(__file__).with_name("library")
# The system's own comes first: that of a conda environment compiles for an older C library.
_COMPILERS = ("/usr/bin/cc", "cc", "gcc", "clang")
_COMPILING_S = 60
_FLAGS = (
    *("-shared", "-fPIC", "-O2", "-std=gnu11", "-fvisibility=hidden", "-U_FORTIFY_SOURCE"),
    *("-nostdlib", "-fno-builtin", "-fno-stack-protector", "-fasynchronous-unwind-tables"),
    # It runs before every other library's constructor, and loads with few system calls.
    "-Wl,-z,initfirst,-z,now,-z,norelro,-z,noseparate-code,--hash-style=gnu,--build-id",
)
_INSTALL = "Run `apt install gcc libc6-dev`"


async def library_in(cache: Path) -> str:
    """Raises `InvivoError` with the reason if there can be none."""
    files = sorted(_SOURCES.glob("*.[ch]"))
    digest = hashlib.sha256(b"".join([repr(_FLAGS).encode(), *map(Path.read_bytes, files)]))
    library = cache.absolute() / f"preload-{digest.hexdigest()[:16]}" / FILE_NAME
    try:
        # The loader splits its list at spaces and colons, and expands `$`.
        if re.search(r"[\s:$]", str(library)) or len(bytes(library)) > LONGEST_PATH:
            raise OSError(0, "the loader cannot take that path")
        if not library.exists():
            await _compile([each for each in files if each.suffix == ".c"], library)
    except OSError as error:
        what = f"it cannot be kept in {printable(str(cache))}: {error.strerror}"
        raise InvivoError(Code.STORAGE_FAILED, what, "Set INVIVO_HOME to another folder") from None
    return str(library)


async def _compile(sources: list[Path], library: Path) -> None:
    compiler = next(filter(None, map(find_program, _COMPILERS)), None)
    if compiler is None:
        raise InvivoError(Code.ENGINE_MISSING, "there is no C compiler", _INSTALL)
    cache = library.parent.parent
    cache.parent.mkdir(0o700, parents=True, exist_ok=True)
    cache.mkdir(0o700, exist_ok=True)
    if os.statvfs(cache).f_flag & os.ST_NOEXEC:
        raise OSError(0, "nothing may be executed there")
    building = Path(tempfile.mkdtemp(dir=cache))
    try:
        command = [compiler, *_FLAGS, "-o", str(building / FILE_NAME), *map(str, sources)]
        status, _out, err = await output_of(command, _COMPILING_S)
        if status:
            reason = next((each for each in err.splitlines() if "error" in each), err.strip())
            what = f"it did not compile: {clip(reason.rpartition('error')[2].strip(': '), 200)}"
            raise InvivoError(Code.ENGINE_FAILED, what, _INSTALL)
        # Another server may have been quicker.
        with suppress(OSError):
            os.rename(building, library.parent)
    finally:
        shutil.rmtree(building, ignore_errors=True)
