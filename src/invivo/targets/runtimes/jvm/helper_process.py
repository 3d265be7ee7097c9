"""Starts the JDI helper, which is compiled once for each JDK."""

import asyncio
import functools
import os
import signal
import tempfile
from contextlib import suppress
from pathlib import Path

from invivo.core.errors import Code, InvivoError
from invivo.core.tasks import uninterrupted
from invivo.engines.channel import LONGEST_MESSAGE, Channel
from invivo.engines.children import start_piped, wait_until_gone
from invivo.targets.common.jdk import compiled
from invivo.targets.runtimes.jvm.language import LIBRARIES

_SOURCES = Path(__file__).parent / "helper"
# Its input and output are its protocol, so the JVM's own warnings must stay out of them.
_FLAGS = (
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-XX:-UsePerfData",
    "-Xlog:disable",
    "-Xmx512m",
)
# Java cannot fork, so a shell starts it in the background, prints its pid and exits.
_OUTSIDE_THE_TREE = ("/bin/sh", "-c", 'exec 3<&0; "$@" <&3 3<&- & echo $!', "sh")


@functools.cache
def _spare_cache() -> "tempfile.TemporaryDirectory[str]":
    """For a state folder that is full or read-only. It is removed when the server ends."""
    return tempfile.TemporaryDirectory(prefix="invivo-")


class Helper:
    """The process of one JDI helper, and the channel to it."""

    def __init__(self, process: asyncio.subprocess.Process, pid: int, timeout_s: float) -> None:
        assert process.stdout is not None
        assert process.stdin is not None
        self._process = process
        self._pid = pid
        self.channel = Channel(process.stdout, process.stdin, "the JDI helper", timeout_s)

    @classmethod
    async def start(
        cls, home: Path, cache: Path, timeout_s: float, is_guardian: bool = False
    ) -> "Helper":
        """A guardian is outside the server's process tree, so it detaches if that is killed."""
        # Joining strings with invokedynamic would add a third to the helper's start.
        job = "jdi", _SOURCES, ["-XDstringConcat=inline"]
        try:
            classes = await compiled(home, cache, *job)
        except InvivoError as error:
            if error.code is not Code.STORAGE_FAILED:
                raise
            classes = await compiled(home, Path(_spare_cache().name), *job)
        wrapper = _OUTSIDE_THE_TREE if is_guardian else ()
        process = await start_piped(
            "the JDI helper",
            [*wrapper, home / "bin/java", *_FLAGS, "-cp", classes, "Main", *LIBRARIES],
            "Check the JDK",
            stderr=asyncio.subprocess.DEVNULL,
            limit=LONGEST_MESSAGE,
        )
        assert process.stdout is not None
        try:
            pid = int(await process.stdout.readline()) if is_guardian else process.pid
        except asyncio.CancelledError:
            assert process.stdin is not None
            process.stdin.close()
            await uninterrupted(process.communicate())
            raise
        return cls(process, pid, timeout_s)

    async def close(self, patience_s: float = 2) -> None:
        await uninterrupted(self._close(patience_s))

    async def _close(self, patience_s: float) -> None:
        assert self._process.stdin is not None
        self._process.stdin.close()
        await asyncio.wait([self.channel.reading], timeout=patience_s)
        if not self.channel.reading.done():
            with suppress(ProcessLookupError):
                os.kill(self._pid, signal.SIGKILL)
        await wait_until_gone(self._process, self.channel.reading)
