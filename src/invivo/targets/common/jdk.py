"""Finds a JDK, and compiles invivo's own Java with it."""

import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from invivo.core.errors import Code, InvivoError
from invivo.core.text import clip
from invivo.engines.children import output_of

OLDEST = 11
_COMPILING_S = 120


def version_of(home: Path) -> str:
    """Read a JDK's version. Not every one has a `release` file, but since 9 each has this jar."""
    with suppress(OSError, KeyError, BadZipFile), ZipFile(home / "lib/jrt-fs.jar") as jar:
        manifest = jar.read("META-INF/MANIFEST.MF").decode(errors="replace")
        if found := re.search(r"^Implementation-Version: (\d\S*)", manifest, re.MULTILINE):
            return found[1]
    return ""


def find(java: str = "") -> Path:
    """Find the JDK that `java` is part of, or else the user's."""
    chosen = os.environ.get("JAVA_HOME")
    programs = [java, chosen and os.path.join(chosen, "bin/javac"), shutil.which("javac")]
    for home in (Path(each).resolve().parent.parent for each in programs if each):
        major = re.match(r"\d+", version_of(home))
        if major and int(major[0]) >= OLDEST and any(home.glob("bin/javac*")):
            return home
    next_step = "Run `apt install default-jdk-headless`, or set JAVA_HOME"
    raise InvivoError(Code.ENGINE_MISSING, f"no JDK {OLDEST} or later was found", next_step)


async def compiled(
    home: Path,
    cache: Path,
    name: str,
    sources: Path,
    flags: Sequence[str],
    finish: Callable[[Path], None] = lambda classes: None,
) -> Path:
    """Compile once for each JDK and version of the sources. Return the folder of classes."""
    files = sorted(each for each in sources.rglob("*") if each.is_file())
    inputs = [repr((version_of(home), *flags)).encode(), *(each.read_bytes() for each in files)]
    digest = hashlib.sha256(b"".join(inputs)).hexdigest()[:16]
    classes = cache / f"{name}-{version_of(home).partition('.')[0]}-{digest}"
    if classes.is_dir():
        return classes
    try:
        cache.parent.mkdir(0o700, parents=True, exist_ok=True)
        cache.mkdir(0o700, exist_ok=True)
        building = tempfile.mkdtemp(dir=cache)
    except OSError as error:
        raise _unkept(cache, error.strerror) from None
    try:
        javac = [str(home / "bin/javac"), "-encoding", "UTF-8", *flags, "-d", building]
        java = (str(each) for each in files if each.suffix == ".java")
        status, _out, err = await output_of([*javac, *java], _COMPILING_S)
        if status and not shutil.disk_usage(cache).free:
            raise _unkept(cache, "the disk is full")
        if status:
            what = f"invivo's Java did not compile with {home}: {clip(err.strip(), 300)}"
            raise InvivoError(Code.ENGINE_FAILED, what, "Set JAVA_HOME to a complete JDK")
        finish(Path(building))
        # Another server may have been quicker.
        with suppress(OSError):
            os.rename(building, classes)
    finally:
        shutil.rmtree(building, ignore_errors=True)
    return classes


def _unkept(cache: Path, reason: str | None) -> InvivoError:
    what = f"invivo's Java cannot be kept in {cache}: {reason}"
    return InvivoError(Code.STORAGE_FAILED, what, "Set INVIVO_HOME to a writable folder")


async def failure_of(home: Path, arguments: Sequence[str], seconds: float) -> str:
    """Run a short Java program. If it fails, return the first line of its error output."""
    status, _out, err = await output_of([str(home / "bin/java"), *arguments], seconds)
    if not status:
        return ""
    return err.strip().partition("\n")[0] or f"status {status}"
