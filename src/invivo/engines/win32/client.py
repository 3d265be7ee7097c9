"""invivo's end of the connection to a supervisor."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Self

from invivo.core.errors import Code, InvivoError
from invivo.core.tasks import uninterrupted
from invivo.engines.channel import Channel, Message
from invivo.engines.children import start_helper

_MODULE = "invivo.engines.win32.supervisor"
_CLOSING_S = 10


class RequestError(InvivoError):
    """The supervisor could not do it. `number` is Windows' error, or 0 if the process has gone."""

    def __init__(self, number: int, reason: str) -> None:
        super().__init__(Code.NOT_FOUND, reason, "`control` with action=wait says how")
        self.number = number


class SupervisorClient(Channel):
    """Makes the supervisor's requests. Output is passed on at once, ahead of other events."""

    def __init__(self, process: asyncio.subprocess.Process, timeout_s: float) -> None:
        assert process.stdout is not None
        assert process.stdin is not None
        super().__init__(process.stdout, process.stdin, "the debugger's process", timeout_s)
        self._process = process
        self._early: list[tuple[str, bytes]] = []
        self._on_output: Callable[[str, bytes], None] = lambda *each: self._early.append(each)
        self.pid, self.is_in_a_job = process.pid, False

    @classmethod
    async def start(cls, role: Literal["parent", "guardian"], timeout_s: float) -> Self:
        process = await start_helper(_MODULE, role)
        client = cls(process, timeout_s)
        try:
            found = await client._request("identify")
            if role == "guardian":
                # Until then, it is still in the server's tree.
                while process.returncode is None:  # noqa: ASYNC110 - `wait` waits for the pipes
                    await asyncio.sleep(0.005)
        except BaseException:
            await uninterrupted(client.close())
            raise
        client.pid, client.is_in_a_job = found["pid"], found["in_a_job"]
        return client

    def relay_to(self, on_output: Callable[[str, bytes], None]) -> None:
        self._on_output = on_output
        while self._early:
            on_output(*self._early.pop(0))

    async def start_program(self, request: Mapping[str, object], traced: bool) -> int:
        return int(await self._request("start", traced=traced, **request))

    async def attach(self, pid: int) -> list[list[Any]]:
        """Returns its modules, and leaves it suspended."""
        return list(await self._request("attach", pid=pid))

    async def suspend(self, pid: int) -> bool:
        return bool(await self._request("suspend", pid=pid))

    async def configure(
        self,
        pid: int,
        patches: Mapping[int, bytes],
        watches: Sequence[tuple[int, int]],
        stops_at: Sequence[str],
    ) -> dict[int, bytes]:
        """Returns the bytes that the patches cover. `stops_at` has `throw`, `fault` or both."""
        as_text = [(address, patch.hex()) for address, patch in patches.items()]
        settings = {"patches": as_text, "watches": watches, "stops_at": stops_at}
        originals = await self._request("configure", pid=pid, **settings)
        return {address: bytes.fromhex(data) for address, data in originals}

    async def resume(self, pid: int, walk: Sequence[int] | None, parked: Sequence[int]) -> None:
        await self._request("resume", pid=pid, walk=walk, parked=parked)

    async def call(
        self, pid: int, tid: int, registers: Mapping[str, int], ends: Sequence[int], seconds: float
    ) -> Message:
        """Run a thread from these registers, and put it back. See `calls.run`."""
        limits = {"ends": ends, "seconds": seconds}
        return dict(await self._request("call", pid=pid, tid=tid, registers=registers, **limits))

    async def first_throw(self, pid: int, tid: int) -> list[Any] | None:
        """If the thread's last throw was a rethrow: the first one, its registers and its stack."""
        return (await self._request("first_throw", pid=pid, tid=tid)) or None

    async def unpark(self, pid: int) -> None:
        await self._request("unpark", pid=pid)

    async def members(self) -> list[int]:
        return list(await self._request("members"))

    async def release_all(self) -> None:
        await self._request("release_all")

    async def stop_briefly(self, pid: int, tids: Sequence[int]) -> Message:
        return dict(await self._request("stop_briefly", pid=pid, tids=tids))

    async def close(self) -> None:
        """Returns once all that it started has ended, and the rest is let go."""
        self._writer.close()
        await asyncio.wait([self.reading], timeout=_CLOSING_S)
        self.reading.cancel()
        if self._process.returncode is None:
            await asyncio.wait([asyncio.ensure_future(self._process.wait())], timeout=_CLOSING_S)
        self._process._transport.close()  # type: ignore[attr-defined]
        await asyncio.sleep(0)

    async def _request(self, request: str, /, **arguments: Any) -> Any:
        result = await self.ask(request, **arguments)
        if isinstance(result, dict) and "failed" in result:
            raise RequestError(result["failed"], result["reason"])
        return result

    def _handle_event(self, event: Message) -> None:
        if event["event"] == "output":
            self._on_output(event["stream"], event["data"].encode("latin-1"))
        else:
            super()._handle_event(event)
