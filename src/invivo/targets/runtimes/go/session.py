"""Control of a Go program through Delve."""

import dataclasses
from contextlib import suppress

from invivo.engines.dap.client import RefusedError
from invivo.targets.api.control import Action, Hit, Reason, Stop
from invivo.targets.api.model import Thread
from invivo.targets.runtimes.dap.events import Stopped
from invivo.targets.runtimes.dap.session import DapSession
from invivo.targets.runtimes.dap.thread_selector import DEPTH
from invivo.targets.runtimes.go.expressions.arithmetic import EvaluationError
from invivo.targets.runtimes.go.probes.at_return import ReturningSites
from invivo.targets.runtimes.go.reader import DelveReader


class DelveSession(DapSession):
    """A session with Delve, which can do more than DAP asks of an adapter."""

    _reader_type = DelveReader
    _sites_type = ReturningSites
    _reader: DelveReader
    _sites: ReturningSites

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
        hits = await self._sites.hits_of(stopped, thread, thrown)
        if not stopped.is_at_breakpoint:
            return hits
        # Delve announces only one of the goroutines that reach breakpoints together.
        self._sites.remember(stopped, thread)
        for each in await self._reader.threads():
            if each["id"] != thread.id and "(Thread " in each.get("name", ""):
                other = await self._reader.thread(each, DEPTH)
                if also := await self._sites.unannounced_stop(other):
                    hits += await self._sites.hits_of(also, other, None)
        return hits
