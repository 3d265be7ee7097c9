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
    def __init__(
        self, parent: AgentNode, brief: AgentLimits, name: str, dialogue: AgentLoop
    ) -> None:
        super().__init__(parent.tree, parent.depth + 1)
        self.parent, self.brief, self.name, self.dialogue = parent, brief, name, dialogue
        self.id = self.tree.admit(self)
        self.run = Run()
        self._task: asyncio.Task[None] | None = None
        self._sent: list[Message] = []
        self._has_news = asyncio.Event()

    @classmethod
    async def start(
        cls, parent: AgentNode, brief: AgentLimits, prompt: str, name: str = ""
    ) -> "Agent":
        chat = await parent.tree.provider.chat(INSTRUCTIONS)
        if name:
            parent.check_name(name)
        parent.tree.check_room()
        agent = cls(parent, brief, name, AgentLoop(chat, brief, parent.tree.events))
        agent.tell(prompt)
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

    def tell(self, text: str) -> None:
        """A running agent reads it before its next turn, and any other starts a new run."""
        if len(self.dialogue.inbox) >= MAX_MESSAGES:
            what = f"{self.id} has {MAX_MESSAGES} unread messages"
            raise InvivoError(Code.BUSY, what, "Wait for it, or interrupt it")
        if not self.is_running:
            self.tree.check_room()
            self.run, self._sent = Run(), []
            self._has_news.clear()
            self._task = asyncio.create_task(self._work())
            self._task.add_done_callback(lambda _: self._has_news.set())
        self.dialogue.inbox.append(text)

    def hear(self, child: "Agent", text: str) -> None:
        self.dialogue.inbox.append(f"Your sub-agent {child.id} says: {text}")

    def tell_parent(self, text: str) -> Delivered:
        if len(self._sent) >= MAX_MESSAGES:
            what = f"you have sent {MAX_MESSAGES} messages"
            raise InvivoError(Code.TOO_LARGE, what, "Put the rest into your answer")
        self._sent.append(Message(text := printable(text)))
        self.parent.hear(self, text)
        self._has_news.set()
        event = self.tree.events.add(self.id, EventKind.ACTION, "message to its parent", text)
        return Delivered(event.number)

    async def wait(self, seconds: float) -> AgentStatus:
        """Until it ends, or sends a message. A run that has failed is its error."""
        if self.is_running and seconds:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._has_news.wait(), seconds)
            self._has_news.clear()
        if (error := self.run.error) and not self.is_running:
            next_step = f"{error.next_step}. A message to {self.id} lets it go on"
            raise InvivoError(error.code, f"{self.id} failed: {error.what}", next_step)
        return self.status()

    async def interrupt(self) -> None:
        """It returns once the agent's targets are released."""
        if self._task and not self._task.done():
            if not self._task.cancelling():
                self._task.cancel()
            await asyncio.wait([self._task])

    async def _work(self) -> None:
        run = self.run
        try:
            # A message can come while the session is closed.
            while self.dialogue.inbox and run.state in (State.INTERRUPTED, State.DONE):
                run.state = State.INTERRUPTED
                await self._converse(run)
        except InvivoError as error:
            run.state, run.error = State.FAILED, error
        except Exception as defect:
            log.exception("agent %s failed", self.id)
            what = f"invivo itself failed with {type(defect).__name__}"
            run.state, run.error = State.FAILED, InvivoError(Code.INTERNAL, what, "Report it")
        finally:
            self.tree.events.add(self.id, EventKind.ACTION, f"agent has ended: {run.state}")

    async def _converse(self, run: Run) -> None:
        session = self.tree.open_session(self.brief.policy, self)
        dispatcher = await session.__aenter__()

        async def release() -> None:
            await self.close()
            await session.__aexit__(None, None, None)

        try:
            await self.dialogue.carry_on(self.id, dispatcher, run)
        finally:
            run.doing = "releasing its targets"
            await uninterrupted(release())
