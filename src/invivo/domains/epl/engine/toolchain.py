"""Builds the 32-bit parts on first use, with the compiler that the package ziglang brings."""

import hashlib
import os
import tempfile
from importlib.util import find_spec
from pathlib import Path

from invivo.core.errors import Code, InvivoError
from invivo.core.text import clip
from invivo.engines.children import bytes_of

INSTALL = "pip install 'invivo[epl]'"
_HERE = Path(__file__).parent
_SECONDS = 120
_LINKED = {
    "loader.exe": ("loader.c", "/entry:start", "/subsystem:console"),
    "invivo.fne": ("addin.c", "/entry:start@12", "/dll"),
}


async def built(name: str, cache: Path) -> Path:
    """Builds a part, or finds it in the cache.

    zig's tools are run one by one, since its own driver cannot keep its cache under Wine.
    """
    source, *flags = _LINKED[name]
    key = hashlib.sha256(b"".join((_HERE / each).read_bytes() for each in (source, "system.h")))
    if (product := cache / "epl" / key.hexdigest()[:12] / name).exists():
        return product
    if not ((spec := find_spec("ziglang")) and spec.origin):
        raise InvivoError(Code.ENGINE_MISSING, f"{name} is built with ziglang", INSTALL)
    zig, imports = Path(spec.origin).parent, ("kernel32", "user32")
    definitions = ((f"{zig}/lib/libc/mingw/lib32/{x}.def", f"{x}.lib") for x in imports)
    compiling = "-target", "i386-windows-gnu", "-Os", "-ffreestanding", "-fno-stack-protector"
    source_file = str(_HERE / source)
    libraries = [f"{x}.lib" for x in imports]
    steps = [
        *(("dlltool", "-m", "i386", "-k", "-d", x, "-l", y) for x, y in definitions),
        ("clang", *compiling, "-fno-asynchronous-unwind-tables", "-c", source_file, "-o", "a.obj"),
        ("lld-link", "/lldmingw", "/safeseh:no", *flags, "a.obj", *libraries, f"/out:{name}"),
    ]
    product.parent.mkdir(0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=product.parent, ignore_cleanup_errors=True) as folder:
        for step in steps:
            command = [str(zig / "zig"), *step]
            status, _, errors = await bytes_of(command, _SECONDS, cwd=Path(folder))
            if status:
                what = f"{name} was not built: {clip(errors.decode(errors='replace'), 400)}"
                raise InvivoError(Code.ENGINE_FAILED, what, INSTALL)
        os.replace(Path(folder, name), product)
    return product


def windows_path(path: Path) -> str:
    """A path as a Windows program takes it. Under Wine, the drive Z: is the root."""
    return str(path) if os.name == "nt" else "Z:" + str(path).replace("/", "\\")
