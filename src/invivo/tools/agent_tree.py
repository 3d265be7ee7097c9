"""Finds the caller's node in the tree of agents, and opens the session of a sub-agent."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from invivo.agents.agent import Agent
from invivo.agents.provider import Provider
from invivo.agents.tree import AgentNode, AgentTree
from invivo.core.dispatcher import Dispatcher
from invivo.core.policy import Policy
from invivo.tools.context import Context
from invivo.tools.session import open_session


def node_of(ctx: Context) -> AgentNode:
    return ctx.agent or ctx.callers.get_from(_root_node, ctx)


def _root_node(ctx: Context) -> AgentNode:
    @asynccontextmanager
    async def session_of(policy: Policy, agent: Agent) -> AsyncIterator[Dispatcher[Context]]:
        async with open_session(policy, ctx.state_folder, agent=agent) as dispatcher:
            dispatcher.listener = ctx.dispatcher.listener
            yield dispatcher

    provider = Provider(ctx.policy.model, ctx.config.limits.model_timeout_s)
    return AgentNode(AgentTree(provider, ctx.events, ctx.redactor, session_of))
