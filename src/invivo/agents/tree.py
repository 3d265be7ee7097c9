"""The tree of agents. A node reaches only itself, its descendants and its parent's inbox."""

import asyncio
import itertools
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from invivo.agents.provider import Provider
from invivo.core.dispatcher import Dispatcher
from invivo.core.errors import Code, InvivoError
from invivo.core.events import EventLog
from invivo.core.policy import Policy
from invivo.core.redaction import Redactor

if TYPE_CHECKING:
    from invivo.agents.agent import Agent

OpenSession = Callable[[Policy, "Agent"], AbstractAsyncContextManager[Dispatcher[Any]]]

MAX_RUNNING = 8
MAX_KEPT = 256
_NAME = re.compile(r"(?!(?:a[0-9]+|parent|self|transcript)\Z)[\w][\w .-]{0,39}")


@dataclass
class AgentTree:
    """What all agents of one server share."""

    provider: Provider
    events: EventLog
    redactor: Redactor
    open_session: OpenSession
    agents: list["Agent"] = field(default_factory=list)
    _numbers: Iterator[int] = field(default_factory=lambda: itertools.count(1))

    def check_room(self) -> None:
        if sum(each.is_running for each in self.agents) >= MAX_RUNNING:
            what = f"{MAX_RUNNING} sub-agents are running"
            raise InvivoError(Code.BUSY, what, "Wait for one, or interrupt it; agent:// lists them")

    def add(self, agent: "Agent") -> str:
        """Register an agent, and return its id. Past the limit, the oldest ended one goes."""
        if len(self.agents) >= MAX_KEPT:
            oldest = next(x for x in self.agents if not x.is_running and not x.children)
            self.agents.remove(oldest)
            oldest.parent.children.remove(oldest)
        self.agents.append(agent)
        agent.parent.children.append(agent)
        return f"a{next(self._numbers)}"


class AgentNode:
    """The server's client, or a sub-agent."""

    def __init__(self, tree: AgentTree, depth: int = 0) -> None:
        self.tree, self.depth = tree, depth
        self.children: list[Agent] = []

    def descendants(self) -> Iterator["Agent"]:
        for child in self.children:
            yield child
            yield from child.descendants()

    def child(self, name: str) -> "Agent":
        if found := next((x for x in self.children if name in (x.id, x.name)), None):
            return found
        what = f"you have started no agent `{name}`"
        raise InvivoError(Code.NOT_FOUND, what, "`read` agent:// lists yours")

    def check_name(self, name: str) -> None:
        if not _NAME.fullmatch(name):
            next_step = "Use up to 40 letters, digits and spaces that are no id"
            raise InvivoError(Code.BAD_ARGUMENTS, f"`{name}` cannot be a name", next_step)
        if any(each.name == name for each in self.children):
            next_step = "Choose another, or continue that one with `agent_message`"
            raise InvivoError(Code.BAD_ARGUMENTS, f"an agent is named `{name}` already", next_step)

    def receive(self, child: "Agent", text: str) -> None:
        """Take a child's message. A client instead finds it in the child's status."""

    async def close(self) -> None:
        await asyncio.gather(*(each.interrupt() for each in self.children))
