"""A sub-agent: its runs, its messages and its status."""

import asyncio
import logging
from contextlib import suppress

from invivo.agents.limits import AgentLimits
from invivo.agents.loop import INSTRUCTIONS, AgentLoop, Run
from invivo.agents.results import AgentStatus, Delivered, Message, State
from invivo.agents.tree import AgentNode
from invivo.core.errors import Code, InvivoError
from invivo.core.events import EventKind
from invivo.core.tasks import uninterrupted
from invivo.core.text import printable

MAX_MESSAGES = 32

log = logging.getLogger(__name__)


class Agent(AgentNode):
    """A sub-agent. Each run has a session of its own, whose targets are released at its end."""

    def __init__(self, parent: AgentNode, limits: AgentLimits, name: str, loop: AgentLoop) -> None:
        super().__init__(parent.tree, parent.depth + 1)
        self.parent = parent
        self.limits = limits
        self.name = name
        self.loop = loop
        self.id = self.tree.add(self)
        self.run = Run()
        self._task: asyncio.Task[None] | None = None
        self._sent: list[Message] = []
        self._changed = asyncio.Event()

    @classmethod
    async def start(
        cls, parent: AgentNode, limits: AgentLimits, prompt: str, name: str = ""
    ) -> "Agent":
        chat = await parent.tree.provider.chat(INSTRUCTIONS)
        if name:
            parent.check_name(name)
        parent.tree.check_room()
        agent = cls(parent, limits, name, AgentLoop(chat, limits, parent.tree.events))
        agent.send(prompt)
        return agent

    @property
    def is_running(self) -> bool:
        return self._task is not None and not self._task.done()

    def status(self) -> AgentStatus:
        run, is_running = self.run, self.is_running
        cited = run.citations
        return AgentStatus(
            id=self.id,
            name=self.name,
            state=State.RUNNING if is_running else run.state,
            turns=run.turns,
            tokens=run.tokens,
            doing=run.doing if is_running else "",
            answer="" if is_running else run.answer,
            events=cited.events,
            reports=cited.reports,
            messages=tuple(self._sent),
            error=str(run.error or ""),
            notes=(*run.notes, *cited.notes),
        )

    def send(self, text: str) -> None:
        """Send it a message. If it runs, it reads that before its next turn; else a run starts."""
        if len(self.loop.inbox) >= MAX_MESSAGES:
            what = f"{self.id} has {MAX_MESSAGES} unread messages"
            raise InvivoError(Code.BUSY, what, "Wait for it, or interrupt it")
        if not self.is_running:
            self.tree.check_room()
            self.run = Run()
            self._sent = []
            self._changed.clear()
            self._task = asyncio.create_task(self._work())
            self._task.add_done_callback(lambda _: self._changed.set())
        self.loop.inbox.append(text)

    def receive(self, child: "Agent", text: str) -> None:
        self.loop.inbox.append(f"Your sub-agent {child.id} says: {text}")

    def send_to_parent(self, text: str) -> Delivered:
        if len(self._sent) >= MAX_MESSAGES:
            what = f"you have sent {MAX_MESSAGES} messages"
            raise InvivoError(Code.TOO_LARGE, what, "Put the rest into your answer")
        self._sent.append(Message(text := printable(text)))
        self.parent.receive(self, text)
        self._changed.set()
        event = self.tree.events.add(self.id, EventKind.ACTION, "message to its parent", text)
        return Delivered(event.number)

    async def wait(self, seconds: float) -> AgentStatus:
        """Wait until it ends or sends a message. Raise the error of a run that has failed."""
        if self.is_running and seconds:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), seconds)
            self._changed.clear()
        if (error := self.run.error) and not self.is_running:
            next_step = f"{error.next_step}. A message to {self.id} lets it go on"
            raise InvivoError(error.code, f"{self.id} failed: {error.what}", next_step)
        return self.status()

    async def interrupt(self) -> None:
        """Cancel its run, and wait until its targets are released."""
        if self._task and not self._task.done():
            if not self._task.cancelling():
                self._task.cancel()
            await asyncio.wait([self._task])

    async def _work(self) -> None:
        run = self.run
        try:
            # A message can come while the session is closed.
            while self.loop.inbox and run.state in (State.INTERRUPTED, State.DONE):
                run.state = State.INTERRUPTED
                await self._run_in_session(run)
        except InvivoError as error:
            run.state, run.error = State.FAILED, error
        except Exception as defect:
            log.exception("agent %s failed", self.id)
            what = f"invivo itself failed with {type(defect).__name__}"
            run.state, run.error = State.FAILED, InvivoError(Code.INTERNAL, what, "Report it")
        finally:
            self.tree.events.add(self.id, EventKind.ACTION, f"agent has ended: {run.state}")

    async def _run_in_session(self, run: Run) -> None:
        session = self.tree.open_session(self.limits.policy, self)
        dispatcher = await session.__aenter__()

        async def release() -> None:
            await self.close()
            await session.__aexit__(None, None, None)

        try:
            await self.loop.run(self.id, dispatcher, run)
        finally:
            run.doing = "releasing its targets"
            await uninterrupted(release())
