"""invivo's end of the connection to a supervisor."""

import asyncio
import math
import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal, Self, TypedDict, Unpack

from invivo.core.errors import Code, InvivoError
from invivo.core.tasks import uninterrupted
from invivo.engines.channel import Channel
from invivo.engines.children import close_helper, start_helper
from invivo.engines.preload.run_memory import Hooks
from invivo.engines.proc_status import has_ended, is_finishing_calls
from invivo.engines.ptrace.function_calls import Outcome, Request
from invivo.engines.ptrace.hit_filter import Rule
from invivo.formats.x86_64 import Registers

_MODULE = "invivo.engines.ptrace.supervisor"
_CLOSING_S = 10
_DYING_S = 2

Ranges = Sequence[tuple[int, int]]


class Settings(TypedDict, total=False):
    """What `configure` can set. `Tracee` says what each one means, and `HitFilter` the `rules`."""

    breakpoints: Sequence[int]
    rules: Sequence[tuple[int, Sequence[Rule]]]
    traps: Sequence[int]
    watches: Ranges
    stops_at_writes: bool
    watch_exit: bool


class Preloading(TypedDict):
    """The arguments of `UntracedProcesses.preload`, which says what each one means."""

    first: Sequence[str]
    has_library: bool
    panics: bool
    is_sanitized: bool
    hooks: Hooks
    announces_file: bool
    announces_all: bool


class StepRequest(TypedDict):
    """The arguments of a `StepPlan`."""

    tid: int
    span: Sequence[int]
    over_calls: bool
    goals: Ranges


class SupervisorClient(Channel):
    """Makes the supervisor's requests. One that the kernel refuses raises `OSError`."""

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdout is not None
        assert process.stdin is not None
        # The supervisor has its own deadlines, and never leaves a request half done.
        super().__init__(process.stdout, process.stdin, "the supervisor", math.inf)
        self._process = process
        self.pid = process.pid

    @classmethod
    async def start(cls, role: Literal["parent", "guardian"]) -> Self:
        client = cls(await start_helper(_MODULE, role))
        if role == "guardian":
            # A guardian is a fork of the process that was started.
            try:
                client.pid = await client._request("pid")
            except BaseException:
                await uninterrupted(client.close())
                raise
        return client

    @property
    def alive(self) -> bool:
        return self.is_open

    @property
    def was_killed(self) -> bool:
        """Known once it is closed."""
        return self._process.returncode != 0

    def lost(self) -> InvivoError:
        what = "the helper process that traced the program was killed"
        return InvivoError(Code.ENGINE_FAILED, what, "Start or attach again")

    async def close(self) -> None:
        """Returns once all that the supervisor started has ended, and the rest is let go."""
        # A guardian stays for as long as one of its threads is stuck in the kernel.
        await close_helper(self._process, self.reading, _CLOSING_S)
        # Its pipes close a moment before the kernel lets go of what it traced.
        with suppress(TimeoutError):
            async with asyncio.timeout(_DYING_S):
                while not (has_ended(self.pid) or is_finishing_calls(self.pid)):  # noqa: ASYNC110
                    await asyncio.sleep(0.001)

    async def start_program(
        self,
        command: Sequence[str],
        cwd: str,
        env: Mapping[str, str],
        *,
        traced: bool,
        library: str | None,
        streams: Sequence[int],
        open_files: tuple[int, int],
    ) -> int:
        """With the `library` to preload, its processes can be let go by `preload`."""
        program = {"command": command, "cwd": cwd, "env": env, "library": library}
        # The supervisor may be older than the pipes.
        paths = [f"/proc/{os.getpid()}/fd/{each}" for each in streams]
        limits = {"streams": paths, "open_files": open_files}
        return int(await self._request("start", traced=traced, **program, **limits))

    async def exec_error(self) -> int:
        """The errno with which the program could not be executed, or 0."""
        return int(await self._request("exec_error"))

    async def attach(self, pid: int) -> None:
        await self._request("attach", pid=pid)

    async def seize(self, pid: int) -> None:
        await self._request("seize", pid=pid)

    async def amend(
        self, pid: int, command: Sequence[str], environment: Sequence[str], tracers_below: int
    ) -> None:
        start = {"command": command, "environment": environment}
        await self._request("amend", pid=pid, tracers_below=tracers_below, **start)

    async def replace(self, pid: int, command: Sequence[str], environment: Sequence[str]) -> None:
        await self._request("replace", pid=pid, command=command, environment=environment)

    async def preload(self, pid: int, **preloading: Unpack[Preloading]) -> None:
        """Let a process go that is at its exec, with the library in it."""
        await self._request("preload", pid=pid, **preloading)

    async def preload_traced(self, pid: int, libraries: Sequence[str], hooks: Hooks) -> None:
        await self._request("preload_traced", pid=pid, libraries=libraries, hooks=hooks)

    async def hand_over(self, pid: int) -> None:
        await self._request("hand_over", pid=pid)

    async def run_script(
        self, pid: int, script: str, functions: Mapping[str, int | None], safe_code: Ranges
    ) -> bool:
        """Returns whether it still traces a thread of the process."""
        details = {"script": script, "functions": functions, "safe_code": safe_code}
        return bool(await self._request("run_script", pid=pid, **details))

    async def run_script_in_tracee(
        self, pid: int, script: str, functions: Mapping[str, int | None], safe_code: Ranges
    ) -> bool:
        """False if it does not trace the process."""
        details = {"script": script, "functions": functions, "safe_code": safe_code}
        return bool(await self._request("run_script_in_tracee", pid=pid, **details))

    async def suspend(self, pid: int, everyone: bool = False) -> bool:
        """Without `everyone`, a thread in a timed wait or a transfer is left there."""
        return bool(await self._request("suspend", pid=pid, everyone=everyone))

    async def suspend_briefly(self, pid: int) -> bool:
        return bool(await self._request("suspend_briefly", pid=pid))

    async def end_brief_suspension(self, pid: int) -> None:
        await self._request("end_brief_suspension", pid=pid)

    async def registers(self, pid: int) -> dict[int, Registers]:
        return dict(await self._request("registers", pid=pid))

    async def configure(self, pid: int, **settings: Unpack[Settings]) -> bool:
        return bool(await self._request("configure", pid=pid, **settings))

    async def tap(self, pid: int, path: str, settings: Mapping[str, object]) -> None:
        await self._request("tap", pid=pid, path=path, **settings)

    async def thread_number(self, pid: int, tid: int) -> int | None:
        number: int | None = await self._request("thread_number", pid=pid, tid=tid)
        return number

    async def suppress_signal(self, pid: int, tid: int) -> None:
        await self._request("suppress_signal", pid=pid, tid=tid)

    async def call(self, pid: int, tid: int, request: Request) -> Outcome:
        return Outcome(*await self._request("call", pid=pid, tid=tid, request=request))

    async def resume(self, pid: int) -> None:
        """A step that is under way goes on."""
        await self._request("resume", pid=pid)

    async def resume_with(self, pid: int, step: StepRequest | None) -> None:
        """Replace the step that is under way, or end it."""
        await self._request("resume", pid=pid, step=step)

    async def lend(self, pid: int, spot: int, safe_code: Ranges, tracers_below: int) -> bool:
        details = {"spot": spot, "safe_code": safe_code, "tracers_below": tracers_below}
        return bool(await self._request("lend", pid=pid, **details))

    async def reclaim(self, pid: int) -> None:
        await self._request("reclaim", pid=pid)

    async def set_free(self, pid: int, tids: Collection[int]) -> None:
        await self._request("set_free", pid=pid, tids=list(tids))

    async def release(self, pid: int, everyone: bool = True) -> None:
        """Without `everyone`, a thread in a timed wait or a transfer is let go after that."""
        await self._request("release", pid=pid, everyone=everyone)

    async def release_all(self) -> None:
        await self._request("release_all")

    async def _request(self, request: str, /, **arguments: Any) -> Any:
        if self._writer.is_closing():
            raise self.lost()
        result = await self.ask(request, **arguments)
        if isinstance(result, dict):
            raise OSError(result["errno"], result["reason"])
        return result
