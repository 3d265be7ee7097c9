"""The portable port's `ProcessRunner`. It holds the root before its exec, and sees no other."""

import asyncio
import dataclasses
import secrets
import signal
from collections.abc import AsyncGenerator, Callable, Collection

import psutil

from invivo.core.text import printable
from invivo.engines.channel import Channel, Message
from invivo.engines.children import start_helper, wait_until_gone
from invivo.engines.portable.processes import MARK, PSUTIL_FOLDER, end_started_by, started_by
from invivo.targets.api.model import Failure, FailureKind
from invivo.targets.api.output import Output
from invivo.targets.api.platform import ExecOverride, Program, RuntimeHooks
from invivo.targets.api.protocols import Target
from invivo.targets.api.report import Invocation
from invivo.targets.common.processes import is_installed, liveness
from invivo.targets.native.debugger import no_native_debugger
from invivo.targets.native.events import (
    AllExited,
    Cause,
    Executed,
    Exited,
    Hang,
    ProcessEvent,
    Suspended,
)
from invivo.targets.native.port import RunnerSummary
from invivo.targets.native.portable.programs import expected_program, follow_interpreters
from invivo.targets.native.portable.system import (
    PortableProcessServices,
    ask,
    command_of,
    cpu_percents,
)
from invivo.targets.native.streams import Streams, did_not_start, signal_name

_POLL_S = 0.05
_HANG_SAMPLE_S = 0.5
# It is low, since a busy process gets little time on a loaded machine.
_BUSY_PERCENT = 8
_CRASHES = (
    *(signal.SIGSEGV, signal.SIGBUS, signal.SIGILL),
    *(signal.SIGFPE, signal.SIGABRT, signal.SIGTRAP),
)


class PortableRunner:
    """Follows one program through a supervisor, or a running process by polling."""

    paused_s = 0.0
    is_ready = True
    _channel: Channel
    _invocation: Invocation
    _program: Program
    _file: str

    def __init__(
        self, hooks: RuntimeHooks | None, system: PortableProcessServices, timeout_s: float
    ) -> None:
        self.lock = asyncio.Lock()
        self._hooks = hooks
        self._system = system
        self._timeout_s = timeout_s
        self._mark = secrets.token_hex(8)
        self._supervisor: asyncio.subprocess.Process | None = None
        self._streams: Streams | None = None
        self._is_attached_alive: Callable[[], bool] | None = None
        self._root = 0
        self._is_announced = False
        # The root is a program of invivo's choice, which starts the user's.
        self._is_replaced = False
        self._exit: Message | None = None
        self._code: int | None = None

    async def start(self, invocation: Invocation, output: Output, wanted: Collection[type]) -> int:
        try:
            self._file, command = follow_interpreters(invocation)
        except OSError as error:
            raise did_not_start(invocation, error.errno or 0) from None
        self._invocation = invocation
        streams = self._streams = Streams(invocation.stdin, output)
        helper = self._supervisor = await start_helper(
            "invivo.engines.portable.supervisor", self._mark, streams.theirs, [PSUTIL_FOLDER]
        )
        assert helper.stdout is not None
        assert helper.stdin is not None
        self._channel = Channel(helper.stdout, helper.stdin, "the supervisor", self._timeout_s)
        self._root = int(await self._channel.ask("fork", streams=streams.theirs))
        streams.handed_over()
        self._program = expected_program(self._root, self._file, command, invocation)
        output.started(str(self._root))
        self._system.held[self._root] = self._program
        if self._hooks:
            env = {**invocation.env, **await self._hooks.inherited_env(self._program)}
            self._program = dataclasses.replace(self._program, env=env)
        return self._root

    async def attach(self, target: Target, on_output: Callable[[str, bytes], None]) -> str:
        address = target.info().address
        if not (self._hooks and self._hooks.has_runtime_in(int(address))):
            raise no_native_debugger()
        self._is_attached_alive = liveness(address)
        await target.close()
        return ""

    async def next_event(self) -> ProcessEvent:
        if self._is_attached_alive:
            # Only a parent learns how a process ended.
            while self._is_attached_alive():  # noqa: ASYNC110 - no event works on every system
                await asyncio.sleep(_POLL_S)
            return AllExited()
        if not self._is_announced:
            self._is_announced = True
            return Suspended(self._root, self._root)
        if self._code is None:
            self._exit = self._exit or await self._channel.next_event()
            if self._exit is None:
                raise self._channel.lost()
            code = self._exit["code"]
            self._code = await self._hooks.exit_code_of_root(code) if self._hooks else code
            return _exited(self._root, self._code)
        while await self.living():  # noqa: ASYNC110 - they are not the supervisor's children
            await asyncio.sleep(_POLL_S)
        return AllExited()

    async def explain(self, event: Suspended) -> AsyncGenerator[Cause, None]:
        yield Executed(self._program)

    async def set_up(
        self, program: Program, override: ExecOverride | None, has_probes: bool
    ) -> Program:
        if override:
            self._program = dataclasses.replace(
                program, command=tuple(override.command), env=override.env
            )
            if override.replaces:
                self._file, self._is_replaced = override.command[0], True
        return program

    def is_following(self, pid: int) -> bool:
        return True

    async def resume(self, pid: int) -> None:
        number = await self._channel.ask(
            "execute",
            file=self._file,
            command=self._program.command,
            cwd=self._invocation.cwd,
            env={**self._program.env, MARK: self._mark},
        )
        del self._system.held[pid]
        if number:
            raise did_not_start(self._invocation, number)

    async def forget(self, pid: int) -> None:
        """It keeps nothing for a process."""

    async def living(self) -> list[int]:
        return [each.pid for each in await self._processes()]

    async def find_hangs(self) -> list[Hang]:
        processes = await self._processes()
        parents = {ask(each.ppid, 0) for each in processes}
        if self._is_replaced and len(processes) > 1:
            processes = [each for each in processes if each.pid != self._root]
        percents = await cpu_percents(processes, _HANG_SAMPLE_S)
        return [
            self._classify(process, percent, process.pid in parents)
            for process, percent in zip(processes, percents, strict=True)
        ]

    async def detach(self) -> None:
        """Nothing is traced."""

    async def repair(self) -> None:
        """Nothing was put into the process."""

    async def end(self) -> None:
        self._system.held.pop(self._root, None)
        if helper := self._supervisor:
            await wait_until_gone(helper, self._channel.reading)
            if helper.returncode:
                await asyncio.to_thread(end_started_by, helper.pid, self._mark)

    async def close(self) -> None:
        if self._streams:
            self._streams.close()

    def summary(self) -> RunnerSummary:
        """Which programs have a sanitizer is not known, so any report of a failed run counts."""
        if self._hooks is None:
            return RunnerSummary()
        lack = no_native_debugger()
        reason = f"no native stacks, because {lack.what}. {lack.next_step}."
        # Shells add 128 to the number of the signal that ended their command.
        notes = [reason] if (self._code or 0) - 128 in _CRASHES else []
        return RunnerSummary(notes, has_sanitizer=bool(self._code), why_no_stacks=reason)

    async def _processes(self) -> list[psutil.Process]:
        if self._supervisor is None:
            return []
        return await asyncio.to_thread(started_by, self._supervisor.pid, self._mark)

    def _classify(self, process: psutil.Process, percent: float, has_children: bool) -> Hang:
        pid = process.pid
        if percent >= _BUSY_PERCENT:
            hang = Hang.busy(pid, pid, percent)
        elif ask(process.status, "") == psutil.STATUS_STOPPED:
            hang = Hang(4, pid, pid, "stopped", "stopped by a signal")
        elif has_children:
            hang = Hang(0, pid, pid, "blocked", "blocked")
        else:
            # A program of the system's, such as `tee`, is likely to wait for the user's.
            has_runtime = self._hooks and self._hooks.has_runtime_in(pid)
            rank = 1 if is_installed(ask(process.exe, "")) and not has_runtime else 2
            hang = Hang(rank, pid, pid, "blocked", "blocked")
        if self._is_replaced and self._hooks and self._hooks.has_runtime_in(pid):
            return hang
        return hang._replace(command=tuple(map(printable, command_of(process))))


def _exited(pid: int, code: int) -> Exited:
    if code >= 0:
        return Exited(pid, code)
    name = signal_name(-code)
    crash = Failure(FailureKind.SIGNAL, name, name, pid=pid) if -code in _CRASHES else None
    return Exited(pid, code, name, failure=crash)
