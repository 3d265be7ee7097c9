"""Starts the JDI helper, which is compiled once for each JDK."""

import asyncio
import functools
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


@functools.cache
def _spare_cache() -> "tempfile.TemporaryDirectory[str]":
    """For a state folder that is full or read-only. It is removed when the server ends."""
    return tempfile.TemporaryDirectory(prefix="invivo-")


class Helper:
    """The process of one JDI helper, and the channel to it."""

    def __init__(self, process: asyncio.subprocess.Process, timeout_s: float) -> None:
        assert process.stdout is not None
        assert process.stdin is not None
        self._process = process
        self.channel = Channel(process.stdout, process.stdin, "the JDI helper", timeout_s)

    @classmethod
    async def start(cls, home: Path, cache: Path, timeout_s: float) -> "Helper":
        # Joining strings with invokedynamic would add a third to the helper's start.
        job = "jdi", _SOURCES, ["-XDstringConcat=inline"]
        try:
            classes = await compiled(home, cache, *job)
        except InvivoError as error:
            if error.code is not Code.STORAGE_FAILED:
                raise
            classes = await compiled(home, Path(_spare_cache().name), *job)
        process = await start_piped(
            "the JDI helper",
            [home / "bin/java", *_FLAGS, "-cp", classes, "Main", *LIBRARIES],
            "Check the JDK",
            stderr=asyncio.subprocess.DEVNULL,
            limit=LONGEST_MESSAGE,
        )
        return cls(process, timeout_s)

    async def close(self, patience_s: float = 2) -> None:
        await uninterrupted(self._close(patience_s))

    async def _close(self, patience_s: float) -> None:
        assert self._process.stdin is not None
        self._process.stdin.close()
        await asyncio.wait([self.channel.reading], timeout=patience_s)
        if not self.channel.reading.done():
            with suppress(ProcessLookupError):
                self._process.kill()
        await wait_until_gone(self._process, self.channel.reading)
