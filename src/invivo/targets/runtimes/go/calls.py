"""Runs the program's own code through Delve's call injection.

Delve reads no request during a call, so it cannot be asked to pause. At the time limit, a signal
leads the program to a breakpoint instead.
"""

import asyncio
import os
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress

from invivo.engines.channel import Message
from invivo.engines.dap.client import DapClient, RefusedError
from invivo.targets.api.control import CALL_SECONDS
from invivo.targets.runtimes.go.expressions import operands
from invivo.targets.runtimes.go.expressions.arithmetic import EvaluationError
from invivo.targets.runtimes.go.expressions.operands import Operand
from invivo.targets.runtimes.go.probes.at_return import ReturningSites
from invivo.targets.runtimes.go.reader import DelveReader
from invivo.targets.runtimes.go.values import library
from invivo.targets.runtimes.go.values.scope import FrameScope
from invivo.targets.runtimes.go.values.variables import Shape, Variable

_HANDLER = "runtime.sighandler"
# Go ignores it, and has no use for it itself.
_ALARM = signal.SIGVTALRM
# A goroutine that enters one of these can as well enter the function that turns faults to panics.
_SAFE_POINTS, _PANIC = ("runtime.asyncPreempt", "time.Sleep"), "runtime.sigpanic0"
_JUMP, _JUMP_SIZE = 0xE9, 5
_ENDING_S = 1


class Caller:
    """Makes calls from the innermost frame of the goroutine at which Delve has stopped.

    `run_on` resumes the program for at most that many seconds, and says whether it stopped itself.
    Given a goroutine, it steps that by one instruction.
    """

    def __init__(
        self,
        client: DapClient,
        reader: DelveReader,
        sites: ReturningSites,
        pid: int,
        goroutine: int,
        run_on: Callable[[float, int | None], Awaitable[bool]],
    ) -> None:
        self._client = client
        self._reader = reader
        self._sites = sites
        self._pid = pid
        self._goroutine = goroutine
        self._run_on = run_on
        self._is_late = False

    async def call(self, text: str) -> Operand:
        await self._sites.set_own({_HANDLER: f"sig == {_ALARM:d}"})
        await self._sites.mute_all_but(_HANDLER)
        alarm = asyncio.get_running_loop().call_later(CALL_SECONDS, self._interrupt)
        try:
            found = await self._request(text)
        finally:
            alarm.cancel()
            if self._client.is_open:
                with suppress(RefusedError):
                    await self._sites.set_own({_HANDLER: "false"})
                    await self._sites.mute_all_but(None)
        scope = await self._scope(self._goroutine)
        results = await scope.children(Variable.of(found))
        if results and results[0].name == "~panic":
            raise EvaluationError(f"it panicked: {await _message(scope, results[0])}")
        return operands.results([(x.name or "~", x) for x in results])

    async def _request(self, text: str) -> Message:
        frame = (await self._reader.thread({"id": self._goroutine}, 1)).frames[0]
        request = {"frameId": self._reader.handle(self._goroutine, frame), "context": "repl"}
        try:
            return await self._client.request("evaluate", expression=f"call {text}", **request)
        except RefusedError as error:
            reason = error.reason.removeprefix("Unable to evaluate expression: ")
        if reason == "terminated":
            raise EvaluationError("it ended the program")
        if "can not call optimized function" in reason:
            raise EvaluationError(
                "Delve cannot call optimised code; build with -gcflags='all=-N -l'"
            )
        if reason != "call stopped":
            raise EvaluationError(reason[:200])
        if not self._is_late:
            raise EvaluationError("the program failed during the call, and cannot go on")
        late = f"it did not return in {CALL_SECONDS} s"
        if await self._end_the_call():
            raise EvaluationError(f"{late}, and was ended")
        raise EvaluationError(
            f"{late}, and Delve cannot end it. Goroutine {self._goroutine} goes on only when it "
            "returns; to detach before that can end the program"
        )

    def _interrupt(self) -> None:
        self._is_late = True
        with suppress(OSError):
            os.kill(self._pid, _ALARM)

    async def _end_the_call(self) -> bool:
        """Have it panic where Go could preempt it. Delve's own goroutine for calls recovers."""
        scope, entries = await self._scope(self._goroutine), []
        for function in _SAFE_POINTS:
            with suppress(EvaluationError):
                entries.append(hex(await _entry(scope, function)))
        is_the_call = f"runtime.curg.parentGoid == {self._goroutine} && runtime.curg.lockedm != 0"
        breakpoints = self._sites.open_calls
        await breakpoints.replace(
            [{"instructionReference": each, "condition": is_the_call} for each in entries]
        )
        has_stopped = await self._run_on(_ENDING_S, None)
        await breakpoints.insert(is_muted=True)
        # That goroutine is one of the runtime's, so Delve knows it only as the current one.
        scope = await self._scope(-1)
        if has_stopped and self._reader.pc(-1) in entries:
            with suppress(EvaluationError, RefusedError):
                await self._jump(scope, await _entry(scope, _PANIC))
                await self._run_on(_ENDING_S, None)
        stack = await self._reader.thread({"id": self._goroutine}, 8)
        return not any("debugCall" in each.function for each in stack.frames)

    async def _jump(self, scope: FrameScope, address: int) -> None:
        """Delve cannot set a register, so the goroutine steps over a jump of x86-64's."""
        pc, goroutine = await scope.integer("RIP"), await scope.integer("runtime.curg.goid")
        code = f"*(*uint64)({pc})"
        original = await scope.integer(code)
        distance = (address - pc - _JUMP_SIZE) % (1 << 32)
        await scope.assign(
            code, original >> 8 * _JUMP_SIZE << 8 * _JUMP_SIZE | distance << 8 | _JUMP
        )
        try:
            await self._run_on(_ENDING_S, goroutine)
        finally:
            await (await self._scope(-1)).assign(code, original)

    async def _scope(self, goroutine: int) -> FrameScope:
        if not (frames := (await self._reader.thread({"id": goroutine}, 1)).frames):
            raise EvaluationError("its goroutine has ended")
        return self._reader.scope(goroutine, frames[0])


async def _entry(scope: FrameScope, function: str) -> int:
    return await scope.integer(f"uintptr(&{function})")


async def _message(scope: FrameScope, raised: Variable) -> str:
    with suppress(EvaluationError):
        if (text := await library.error_text(scope, raised)) is not None:
            return text.decode(errors="replace")[:200]
        if (content := await scope.content(raised)).shape is Shape.STRING:
            return content.string[0].decode(errors="replace")[:200]
        return content.label
    return "with a value that cannot be read"
