"""One gdb subprocess, and requests to the code that invivo runs inside it."""

import asyncio
import itertools
import os
from pathlib import Path
from typing import Any, Self

from invivo.core.errors import Code, InvivoError
from invivo.core.tasks import uninterrupted
from invivo.engines.children import kill_with_children, start_piped, wait_until_gone
from invivo.engines.gdb import mi
from invivo.engines.gdb.install import HOW_TO_INSTALL, OLDEST, find_gdb

_BOOT = Path(__file__).with_name("inside") / "boot.py"
_LONGEST_REPLY = 1 << 30
_START_TIMEOUT_S = 30


class Gdb:
    """A gdb subprocess. It answers in order; the reply to a cancelled request is dropped."""

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self._process = process
        self._tokens = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[dict[str, Any]]] = {}
        self._reading = asyncio.create_task(self._read())
        self.version = ""
        self.reads_xml = False

    @classmethod
    async def start(cls) -> Self:
        path = find_gdb()
        # gdb's Python is not ours, and symbols must not come from the network unasked.
        unwanted = ("PYTHON", "DEBUGINFOD_")
        environment = {k: v for k, v in os.environ.items() if not k.startswith(unwanted)}
        flags = "--nx", "--quiet", "--interpreter=mi3", "-iex", "set auto-load off"
        process = await start_piped(
            path,
            [path, *flags, "-ix", _BOOT],
            HOW_TO_INSTALL,
            env=environment | {"LC_ALL": "C.UTF-8"},
            stderr=asyncio.subprocess.DEVNULL,
            limit=_LONGEST_REPLY,
        )
        gdb = cls(process)
        try:
            await gdb._greet(path)
        except BaseException:
            await gdb.close()
            raise
        return gdb

    @property
    def alive(self) -> bool:
        return not self._reading.done()

    def send(self, operation: str, **arguments: Any) -> None:
        """Make a request whose reply nobody waits for."""
        assert self._process.stdin is not None
        request = mi.encode_request(next(self._tokens), {"operation": operation, **arguments})
        self._process.stdin.write(request)

    async def request(self, operation: str, **arguments: Any) -> Any:
        assert self._process.stdin is not None
        token = next(self._tokens)
        body: dict[str, Any] = {"broken": "it has exited"}
        if self.alive:
            future = self._waiting[token] = asyncio.get_running_loop().create_future()
            request = mi.encode_request(token, {"operation": operation, **arguments})
            self._process.stdin.write(request)
            body = await future
        if "broken" in body:
            what = f"gdb failed in `{operation}`: {body['broken']}"
            raise InvivoError(Code.ENGINE_FAILED, what, "The target was not touched; call again")
        if "refused" in body:
            code, what, next_step = body["refused"]
            raise InvivoError(Code(code), what, next_step)
        return body["result"]

    async def close(self) -> None:
        # This gdb controls nothing, so there is nothing for it to tidy up.
        if self._process.returncode is None:
            kill_with_children(self._process)
        await uninterrupted(wait_until_gone(self._process, self._reading))

    async def _greet(self, path: str) -> None:
        try:
            async with asyncio.timeout(_START_TIMEOUT_S):
                self.version, self.reads_xml = await self.request("hello")
        except (InvivoError, TimeoutError):
            what = f"{path} is not a working gdb {OLDEST} or later with Python"
            raise InvivoError(Code.ENGINE_MISSING, what, HOW_TO_INSTALL) from None

    async def _read(self) -> None:
        assert self._process.stdout is not None
        assert self._process.stdin is not None
        try:
            while line := await self._process.stdout.readline():
                reply = mi.decode_reply(line)
                future = reply and self._waiting.pop(reply.token, None)
                if reply and future and not future.done():
                    future.set_result(reply.body)
        finally:
            self._process.stdin.close()
            for future in self._waiting.values():
                if not future.done():
                    future.set_result({"broken": "it exited unexpectedly"})
