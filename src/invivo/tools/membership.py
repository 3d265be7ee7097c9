"""The caller's place in the family of agents, and the session that a sub-agent gets."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from invivo.agents.agent import Agent
from invivo.agents.provider import Provider
from invivo.agents.tree import AgentNode, AgentTree
from invivo.core.dispatcher import Dispatcher
from invivo.core.policy import Policy
from invivo.tools.context import Context
from invivo.tools.session import open_session


def member_of(ctx: Context) -> AgentNode:
    return ctx.agent or ctx.callers.get_from(_client, ctx)


def _client(ctx: Context) -> AgentNode:
    @asynccontextmanager
    async def session_of(policy: Policy, agent: Agent) -> AsyncIterator[Dispatcher[Context]]:
        async with open_session(policy, ctx.state_folder, agent=agent) as dispatcher:
            dispatcher.onlooker = ctx.dispatcher.onlooker
            yield dispatcher

    provider = Provider(ctx.policy.model, ctx.config.limits.model_timeout_s)
    return AgentNode(AgentTree(provider, ctx.events, ctx.redactor, session_of))
