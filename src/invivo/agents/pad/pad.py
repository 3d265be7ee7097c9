"""The pad, from the server's side."""

import asyncio
import signal
import time
from collections.abc import Callable, Mapping
from typing import Any

from invivo.agents.pad.process import PadProcess
from invivo.agents.results import Cell
from invivo.agents.toolbox import Reply
from invivo.core.callers import current_caller
from invivo.core.dispatcher import Answer, Dispatcher
from invivo.core.errors import Code, InvivoError
from invivo.core.tasks import uninterrupted
from invivo.engines.channel import Message
from invivo.targets.api.report import ending_of

_GRACE_S = 2
_LOST = "The next cell starts without variables; the targets are as they were"


class Pad:
    """Runs cells in a process. It interrupts a slow cell, and restarts a dead process."""

    def __init__(
        self,
        dispatcher: Dispatcher[Any],
        args: Mapping[str, object] | None = None,
        on_answer: Callable[[Answer], None] = lambda answer: None,
    ) -> None:
        """With `args`, it is a workflow's. `on_answer` gets the answer to each call of a cell."""
        self._dispatcher = dispatcher
        self._args = args
        self._on_answer = on_answer
        self._process: PadProcess | None = None
        self._lock = asyncio.Lock()
        self._cells = 0
        self._caller = dispatcher.caller
        self._notes: list[str] = []

    async def run(self, code: str, timeout_s: float, reset: bool = False) -> tuple[Cell, object]:
        """Run a cell, one at a time. A workflow's pad also returns its value as JSON."""
        async with self._lock:
            self._caller = current_caller.get()
            process = await self._ready(reset)
            self._cells += 1
            started = time.monotonic()
            process.begin(self._cells, code)
            try:
                ending = await process.ending(timeout_s)
            except asyncio.CancelledError:
                if not await uninterrupted(self._interrupt(process)):
                    self._notes.append("a cancelled cell did not stop, so all variables were lost")
                await process.output.take(_GRACE_S)
                raise
            if ending:
                return await self._cell(process, started, ending), ending.get("data")
            if process.is_alive:
                ending = await uninterrupted(self._interrupt(process))
                what = f"the cell did not end in {timeout_s:g} s, and was "
                what += "interrupted" if ending else "killed, since it ignored the interrupt"
                next_step = "Its variables are kept; see what it has done" if ending else _LOST
                cell = await self._cell(process, started, ending or {})
                raise InvivoError(Code.OUTCOME_UNKNOWN, what, next_step, cell)
            what = f"the pad {await uninterrupted(self._end(process))}"
            cell = await self._cell(process, started, {})
            raise InvivoError(Code.ENGINE_FAILED, what, _LOST, cell)

    async def close(self) -> None:
        if self._process:
            await uninterrupted(self._end(self._process))

    async def _ready(self, reset: bool) -> PadProcess:
        if self._process and (reset or await self._process.has_died(_GRACE_S)):
            ending = await uninterrupted(self._end(self._process))
            if not reset:
                self._notes.append(f"the pad {ending} before this cell, and lost its variables")
        if self._process is None:
            offered = {x: text for x, text in self._dispatcher.manuals().items() if x != "eval"}
            greeting: Message = {"manuals": offered}
            if self._args is not None:
                greeting["args"] = self._args
            folder = self._dispatcher.policy.workspace
            self._process = await PadProcess.start(folder, self._serve, greeting)
        return self._process

    async def _serve(self, tool: str, arguments: Mapping[str, object]) -> Reply:
        is_script = tool == "agent_workflow" and arguments.get("script") is not None
        if tool == "eval" or (is_script and self._args is not None):
            what = "a cell cannot call `eval`" if tool == "eval" else "scripts cannot be nested"
            error = InvivoError(Code.UNSUPPORTED, what, "Put that code into this one")
            return Answer.failed(tool, "", error).reply()
        answer = await self._dispatcher.call(tool, arguments, by="pad", caller=self._caller)
        self._on_answer(answer)
        return answer.reply()

    async def _interrupt(self, process: PadProcess) -> Message | None:
        process.interrupt()
        if not (ending := await process.ending(_GRACE_S)):
            await self._end(process)
        return ending

    async def _end(self, process: PadProcess) -> str:
        self._process = None
        status = await process.close()
        names = {-each: each.name for each in signal.Signals}
        return ending_of(status, names.get(status or 0))

    async def _cell(self, process: PadProcess, started: float, ending: Message) -> Cell:
        seconds = time.monotonic() - started
        output = await process.output.take(_GRACE_S)
        notes, self._notes = tuple(self._notes), []
        texts = output, str(ending.get("value", "")), str(ending.get("raised", ""))
        return Cell(self._cells, seconds, process.calls, *texts, notes)
