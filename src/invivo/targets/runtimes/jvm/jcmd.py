"""Has a JVM list its own threads, through the JDK's `jcmd`."""

import asyncio
import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

from invivo.core.errors import Code, InvivoError
from invivo.core.text import clip
from invivo.engines.children import output_of
from invivo.formats import thread_dump
from invivo.formats.thread_dump import DumpedThread
from invivo.targets.api.platform import Program
from invivo.targets.common import jdk
from invivo.targets.common.attach_lock import attach_lock

LARGEST_DUMP = 256 << 20

_FLAGS = "-J-XX:TieredStopAtLevel=1", "-J-Dfile.encoding=UTF-8", "-J-Dstdout.encoding=UTF-8"
_FILE = "threads.json"


class Jcmd:
    """The commands of one JVM."""

    def __init__(self, program: Program, timeout_s: float) -> None:
        self._program = program
        self._timeout_s = timeout_s

    async def print_threads(self) -> str:
        """All platform threads, at one moment."""
        return await self._run("Thread.print", "-l")

    async def dump_threads(self) -> list[DumpedThread]:
        """The virtual threads too, each at a moment of its own. The JVM writes them to a file."""
        try:
            with _private_folder(self._program.pid) as (folder, theirs):
                path = f'"{theirs}/{_FILE}"'
                said = await self._run("Thread.dump_to_file", "-format=json", path)
                if "Created" not in said:
                    raise ValueError(_reason(said))
                return await asyncio.to_thread(lambda: thread_dump.parse_json(_read(folder)))
        except (OSError, ValueError, psutil.Error) as error:
            reason = getattr(error, "strerror", None) or clip(str(error), 200)
            what = f"the JVM's dump of them failed: {reason}"
            raise InvivoError(Code.UNSUPPORTED, what, "Use `launch`") from None

    async def _run(self, *command: str) -> str:
        pid, jcmd = self._program.pid, jdk.find(self._program.path) / "bin/jcmd"
        # If two attach at once, the second makes the JVM print its threads to its own output.
        async with attach_lock(pid):
            status, out, err = await output_of(
                [str(jcmd), *_FLAGS, str(pid), *command], self._timeout_s
            )
        if status:
            what = f"jcmd cannot reach process {pid}: {_reason(out + err)}"
            raise InvivoError(Code.UNSUPPORTED, what, "Run invivo as the JVM's user")
        return out


def _reason(output: str) -> str:
    """The first line after the one with the pid."""
    return clip(next(iter(output.partition("\n")[2].strip().splitlines()), ""), 200)


@contextmanager
def _private_folder(pid: int) -> Iterator[tuple[int, str]]:
    """A descriptor of a new folder that only the JVM's user can enter, and the JVM's path to it.

    It is in the JVM's own /tmp, which has the socket for `jcmd` too. That can be in a container,
    whose links must not lead us to files outside it.
    """
    root = f"/proc/{pid}/root"
    is_linux = os.path.isdir(root)
    theirs = "/tmp" if is_linux else os.path.realpath(tempfile.gettempdir())
    name = f"invivo-{os.urandom(8).hex()}"
    with _opened(root + theirs if is_linux else theirs) as parent:
        os.mkdir(name, 0o700, dir_fd=parent)
        try:
            with _opened(name, parent) as folder:
                if os.geteuid() == 0:
                    os.fchown(folder, psutil.Process(pid).uids().effective, -1)
                try:
                    yield folder, f"{theirs}/{name}"
                finally:
                    if _FILE in os.listdir(folder):
                        os.unlink(_FILE, dir_fd=folder)
        finally:
            os.rmdir(name, dir_fd=parent)


@contextmanager
def _opened(folder: str, parent: int | None = None) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _read(folder: int) -> bytes:
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    with open(os.open(_FILE, flags, dir_fd=folder), "rb") as file:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode) or status.st_size > LARGEST_DUMP:
            raise ValueError(f"it is no file of at most {LARGEST_DUMP >> 20} MB")
        return file.read(LARGEST_DUMP)
