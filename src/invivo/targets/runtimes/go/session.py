"""Control of a Go program through Delve."""

import asyncio
import dataclasses
import os
from collections.abc import Mapping
from contextlib import suppress

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions import Expression
from invivo.core.ports import is_portable
from invivo.core.tasks import uninterrupted
from invivo.core.text import printable
from invivo.core.values import Limits
from invivo.engines.dap.client import RefusedError
from invivo.formats import go_builds
from invivo.formats.sections import sections_of
from invivo.targets.api.control import Action, Hit, Probe, Reason, Stop
from invivo.targets.api.model import Failure, Frame, Reading, Thread
from invivo.targets.api.protocols import Scope
from invivo.targets.runtimes.dap.events import Stopped
from invivo.targets.runtimes.dap.session import DapSession
from invivo.targets.runtimes.dap.thread_selector import DEPTH
from invivo.targets.runtimes.go import cgo, source
from invivo.targets.runtimes.go.calls import Caller
from invivo.targets.runtimes.go.expressions import syntax
from invivo.targets.runtimes.go.expressions.arithmetic import EvaluationError
from invivo.targets.runtimes.go.failed_tests import FAIL, FailedTests
from invivo.targets.runtimes.go.goroutines.selector import GoroutineSelector
from invivo.targets.runtimes.go.probes.at_return import ReturningSites
from invivo.targets.runtimes.go.probes.sites import PANIC
from invivo.targets.runtimes.go.reader import DelveReader
from invivo.targets.runtimes.go.values.variables import Shape

_START_PROCESS = "os.StartProcess"


class DelveSession(DapSession):
    """A session with Delve, which can do more than DAP asks of an adapter."""

    _reader_type = DelveReader
    _selector_type = GoroutineSelector
    _sites_type = ReturningSites
    _reader: DelveReader
    _threads: GoroutineSelector
    _sites: ReturningSites
    # Set for a test binary.
    failed_tests: FailedTests | None = None
    # The goroutine that Delve named at the last stop. It makes calls in no other.
    _current = 0

    def read_locally(self, program: str, built: float) -> None:
        """The process is on this machine, so its file and its memory can be read directly."""
        self._reader.program = program
        self._threads.pid, self._threads.built = self.pid, built

    async def configuration_done(self) -> None:
        if self._run and self.pid and not is_portable():
            await self._sites.set_own({cgo.FOREIGN_SIGNAL: cgo.IS_A_FAULT})
        if self.failed_tests:
            await self._sites.set_own({FAIL: ""})
        await super().configuration_done()

    async def call(self, expression: Expression, scope: Scope, limits: Limits) -> Reading:
        syntax.parse(expression.text, may_call=True)
        return await uninterrupted(self._call(expression.text, scope, limits))

    async def _call(self, text: str, scope: Scope, limits: Limits) -> Reading:
        async with self._lock:
            self._require_stop()
            thread, frame = await self._threads.enter(scope, self._thread_of(Scope()))
            if reason := self._why_no_calls(thread, frame):
                raise InvivoError(
                    Code.UNSUPPORTED, reason, "Leave `calls` out, and read its fields"
                )
            parts = self._client, self._reader, self._sites
            caller = Caller(*parts, self.pid, thread.id, self._run_on)
            values = await self._reader.evaluate([text], thread.id, frame, limits, call=caller.call)
            with suppress(InvivoError):
                await self._refresh_stop()
            return Reading(values, False, thread.id, frame)

    def _why_no_calls(self, thread: Thread, frame: Frame) -> str:
        if not self.pid:
            return "a call through another's Delve could not be held to a time limit"
        if self._step:
            return "Delve makes no call in the middle of a step"
        if frame.index or thread.id != self._current:
            return f"Delve makes calls only from frame 0 of goroutine {self._current}"
        return ""

    async def _run_on(self, seconds: float, stepped: int | None) -> bool:
        """The stop's event is ignored, since the user's stop has not ended."""
        if stepped is None:
            await self._request_resume(Action.CONTINUE, self._current)
        else:
            await self._request_resume(Action.INTO, stepped, granularity="instruction")
        with suppress(TimeoutError):
            await asyncio.wait_for(self._suspended.wait(), seconds)
            return True
        await self._request_pause()
        await self._is_suspended_soon()
        return False

    async def _insert(self, probes: Mapping[int, Probe]) -> None:
        await super()._insert(probes)
        if probes and not self._inserted:
            await self._sites.set_own({_START_PROCESS: ""})
        elif not probes:
            await self._sites.set_own({_START_PROCESS: "false"})

    async def _resume(self, action: Action, thread: int) -> None:
        if action is Action.OUT and not (self._queued_hits or self._step):
            stack = await self._reader.thread({"id": thread}, DEPTH)
            with suppress(RefusedError, EvaluationError):
                for frame in stack.user_frames[:1]:
                    await self._sites.before_a_step_out(stack, frame)
        await super()._resume(action, thread)

    async def _completed(self, stop: Stop) -> Stop:
        if self._step:
            return stop
        returned = await self._sites.after_a_step()
        return dataclasses.replace(stop, returned=returned if stop.reason is Reason.STEP else None)

    async def _hits_at(
        self, stopped: Stopped, thread: Thread, thrown: tuple[str, str] | None
    ) -> list[Hit]:
        self._current = thread.id
        if self._run and self._sites.is_own(cgo.FOREIGN_SIGNAL, stopped.breakpoint_ids):
            found = await cgo.failure_in_a_c_thread(self._reader, self._run.system, self.pid)
            self._failure = found or self._failure
        hits = await self._sites.hits_of(stopped, thread, thrown)
        if not stopped.is_at_breakpoint:
            return hits
        # Delve announces only one of the goroutines that reach breakpoints together.
        self._sites.remember(stopped, thread)
        reached = [thread]
        for each in await self._reader.threads():
            if each["id"] != thread.id and "(Thread " in each.get("name", ""):
                other = await self._reader.thread(each, DEPTH)
                if also := await self._sites.unannounced_stop(other):
                    hits += await self._sites.hits_of(also, other, None)
                    reached.append(other)
        for each_thread in reached:
            await self._serve_own(each_thread)
        return hits

    async def _serve_own(self, thread: Thread) -> None:
        function = thread.frames[0].function if thread.frames else ""
        if function == FAIL and self.failed_tests:
            await self.failed_tests.add(self._reader, thread)
            if self.failed_tests.is_done:
                await self._sites.set_own({FAIL: "false"})
        elif function == _START_PROCESS:
            with suppress(EvaluationError):
                await self._note_a_child(thread)

    async def _note_a_child(self, thread: Thread) -> None:
        name = await self._reader.scope(thread.id, thread.frames[0]).look_up("name")
        path = os.fsdecode(name.string[0]) if name.shape is Shape.STRING else ""
        own_folder = f"/proc/{self.pid}/cwd"
        if self._run and go_builds.SECTION in sections_of(os.path.join(own_folder, path)):
            child = printable(os.path.basename(path))
            self._run.add_note(
                f"probes do not fire in {child}, since Delve does not follow the child of a Go "
                "program. Run it by itself, or attach to it"
            )
            await self._sites.set_own({_START_PROCESS: "false"})

    async def _failure_in(self, thread: int, name: str, message: str) -> Failure:
        failure = await super()._failure_in(thread, name, message)
        failed = next((each for each in failure.threads if each.id == thread), failure.threads[0])
        in_c = self._run and await cgo.failure_in_c(
            self._reader, self._run.system, self.pid, failed
        )
        if in_c:
            others = (each for each in failure.threads if each is not failed)
            return dataclasses.replace(in_c, threads=(*in_c.threads, *others))
        first = self._with_handlers_marked(failure.threads[0])
        return dataclasses.replace(failure, threads=(first, *failure.threads[1:]))

    def _with_handlers_marked(self, thread: Thread) -> Thread:
        """Delve stops for a panic only after the deferred calls have run."""
        frames, is_unwinding = list(thread.frames), False
        for at, frame in enumerate(frames):
            is_unwinding |= frame.function == PANIC
            lines = self._reader.lines_of(frame.file) if is_unwinding and frame.variables else ()
            if lines and source.has_deferred(lines, frame.line or 0):
                frames[at] = dataclasses.replace(frame, ran_handler=True)
        return dataclasses.replace(thread, frames=tuple(frames))
