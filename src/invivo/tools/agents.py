"""The `agents` toolset: a Python pad over the tools, the user's model, and sub-agents."""

import asyncio
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator, Field
from pydantic_core import from_json

import invivo.answers.agents  # noqa: F401 - registers the text form of each result
from invivo.agents import limits, workflows
from invivo.agents.agent import Agent
from invivo.agents.pad.pad import Pad
from invivo.agents.results import AgentStatus, Cell, Completion, Delivered, Workflow
from invivo.core.errors import Code, InvivoError
from invivo.core.policy import Effect, Permit, Policy
from invivo.core.progress import reporting
from invivo.core.registry import tool
from invivo.core.tasks import uninterrupted
from invivo.tools.agent_tree import node_of
from invivo.tools.arguments import Name, Prose, Wait
from invivo.tools.context import Context
from invivo.tools.toolsets import tools_of

Seconds = Annotated[float, Field(gt=0, le=86400)]
Names = Annotated[list[Name], Field(max_length=100)]
Toolsets = Annotated[Names | None, Field(description="Of yours; by default debug")]
Turns = Annotated[int, Field(ge=1, le=200)]
Budget = Annotated[int, Field(ge=1, le=100_000_000, description="Input and output, in all")]
# Some clients send an object of free form as a string of JSON.
Arguments = Annotated[
    dict[str, Any], BeforeValidator(lambda x: from_json(x) if isinstance(x, str) else x)
]

_TURNS, _TOKENS = 20, 400_000


@tool("agents", Effect.STARTS, needs=Permit.PYTHON)
async def eval(  # noqa: A001
    ctx: Context, code: Prose, timeout_s: Seconds = 60, reset: bool = False
) -> Cell:
    """Run a Python cell, to loop over tools or sift their results in one call. `await
    tool.NAME(argument=...)` gives a dict, whose `.text` is the usual answer, or raises `ToolError`.
    Variables stay until `reset`. Answers with the output and the last expression's value."""
    pad = ctx.callers.get_from(Pad, ctx.dispatcher)
    return (await reporting(ctx.progress, "running", pad.run(code, timeout_s, reset)))[0]


@tool("agents", Effect.ASKS)
async def llm_completion(
    ctx: Context,
    prompt: Prose,
    system: Prose | None = None,
    max_tokens: Annotated[int, Field(ge=1, le=128_000)] = 1024,
) -> Completion:
    """Ask the user's model once, with no tools and no history: to classify, extract or sum up."""
    asking = node_of(ctx).tree.provider.complete(prompt, system or "", max_tokens)
    return await reporting(ctx.progress, "asking", asking)


@tool("agents", Effect.DELEGATES)
async def agent(
    ctx: Context,
    prompt: Prose,
    name: Name | None = None,
    wait_s: Wait = 0,
    toolsets: Toolsets = None,
    deny: Annotated[Names | None, Field(description="Tools that it must not have")] = None,
    read_only: bool = False,
    max_turns: Turns = _TURNS,
    max_tokens: Budget = _TOKENS,
) -> AgentStatus:
    """Give a question to a sub-agent that holds the debugger, and keep its steps out of your
    context. It knows only `prompt`, so name the command or pid. It works in the background, unless
    it ends within `wait_s`. Its answer cites reports and events."""
    policy = await _child_policy(ctx, toolsets, deny or (), read_only)
    child_limits = limits.AgentLimits(policy, max_turns, max_tokens)
    child = await Agent.start(node_of(ctx), child_limits, prompt, name or "")
    try:
        return await reporting(ctx.progress, "waiting", child.wait(wait_s))
    except asyncio.CancelledError:
        # The caller never got the agent's id, so it could not stop it.
        await uninterrupted(child.interrupt())
        raise


@tool("agents", Effect.DELEGATES)
async def agent_message(
    ctx: Context,
    to: Annotated[Name, Field(description="An id or name of your sub-agents, or parent")],
    message: Prose | None = None,
    interrupt: bool = False,
    wait_s: Wait = 0,
) -> AgentStatus | Delivered:
    """Send a message, which lets an agent that has ended go on; or `interrupt` it first; or only
    wait for its answer. `read` agent:// lists them, and agent://ID/transcript has the steps."""
    node = node_of(ctx)
    if to == "parent":
        if not isinstance(node, Agent):
            what = "you are no sub-agent, so you have no parent"
            raise InvivoError(Code.NOT_FOUND, what, "Give the id of an agent that you started")
        if interrupt or wait_s or not message:
            what = "a parent takes a `message`, and can be neither interrupted nor waited for"
            raise InvivoError(Code.BAD_ARGUMENTS, what, "To ask it something, answer with that")
        return node.send_to_parent(message)
    child = node.child(to)
    if interrupt:
        await child.interrupt()
    if message:
        child.send(message)
    elif interrupt:
        return child.status()
    return await reporting(ctx.progress, "waiting", child.wait(wait_s))


@tool("agents", Effect.DELEGATES)
async def agent_workflow(
    ctx: Context,
    objective: Prose | None = None,
    max_rounds: Annotated[int, Field(ge=1, le=50)] = 5,
    toolsets: Toolsets = None,
    max_turns: Turns = _TURNS,
    max_tokens: Budget = _TOKENS,
    script: Prose | None = None,
    args: Arguments | None = None,
    timeout_s: Seconds = 1800,
) -> Workflow:
    """Repeat fresh agents on an `objective`, each with the reports of the earlier ones, until one
    says `complete` or `blocked`. Or run a Python `script` as `eval` does, where `args` is set and
    `await agent(prompt, ...)` gives a sub-agent's answer; its last expression is the result."""
    if (objective is None) == (script is None):
        what = "a workflow has either an `objective` or a `script`"
        raise InvivoError(Code.BAD_ARGUMENTS, what, "Give one of them")
    node = node_of(ctx)
    if objective is not None:
        if args is not None:
            raise InvivoError(Code.BAD_ARGUMENTS, "`args` is for a `script`", "Leave it out")
        child_limits = limits.AgentLimits(await _child_policy(ctx, toolsets), max_turns, max_tokens)
        work = workflows.pursue(node, child_limits, objective, max_rounds, timeout_s)
    else:
        ctx.policy.refuse_if_read_only("script")
        ctx.policy.require(Permit.PYTHON, "`script`")
        if (toolsets, max_turns, max_tokens) != (None, _TURNS, _TOKENS):
            what = "`toolsets`, `max_turns` and `max_tokens` are for an `objective`"
            raise InvivoError(Code.BAD_ARGUMENTS, what, "In a script, give them to `agent`")
        work = workflows.run_script(node, ctx.dispatcher, script or "", args or {}, timeout_s)
    return await reporting(ctx.progress, "working", work)


async def _child_policy(
    ctx: Context, toolsets: list[str] | None, deny: Sequence[str] = (), read_only: bool = False
) -> Policy:
    depth, known = node_of(ctx).depth + 1, await asyncio.to_thread(tools_of)
    return limits.narrowed(ctx.policy, depth, known, toolsets, deny, read_only)
