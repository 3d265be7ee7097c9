"""Several agents for one job: those of a script, or a fresh one for each round of an objective."""

import asyncio
import dataclasses
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field

from invivo.agents.agent import Agent
from invivo.agents.limits import AgentLimits
from invivo.agents.pad.pad import Pad
from invivo.agents.results import AgentStatus, Round, State, Workflow
from invivo.agents.tree import AgentNode
from invivo.core.dispatcher import Answer, Dispatcher
from invivo.core.errors import Code, InvivoError
from invivo.core.policy import Secrecy
from invivo.core.redaction import redact_json
from invivo.core.registry import tool
from invivo.core.tasks import uninterrupted

_Text = Annotated[str, Field(max_length=8000)]


@tool("agents")
async def finish(
    ctx: None,
    status: Literal["complete", "continue", "blocked"],
    summary: Annotated[_Text, Field(min_length=1)],
    next_step: _Text = "",
) -> None:
    """End your round. `summary` says what is known now, and cites its reports and events. With
    `continue`, a fresh agent gets only that and `next_step`. With `blocked`, `next_step` says what
    is needed. Say `complete` only if you have observed that the objective is met."""


async def run_script(
    node: AgentNode,
    dispatcher: Dispatcher[Any],
    script: str,
    args: Mapping[str, object],
    seconds: float,
) -> Workflow:
    started: list[Agent] = []

    def on_answer(answer: Answer) -> None:
        if answer.tool == "agent" and isinstance(answer.result, AgentStatus):
            started.append(node.child(answer.result.id))

    async def end() -> list[str]:
        await pad.close()
        left = [each.id for each in started if each.is_running]
        await asyncio.gather(*(each.interrupt() for each in started))
        return [f"{', '.join(left)} still ran, and was interrupted"] if left else []

    pad = Pad(dispatcher, args, on_answer)
    try:
        cell, value = await pad.run(script, seconds)
    except InvivoError as error:
        error.next_step = "Its agents are interrupted, and agent:// has what they did"
        raise
    finally:
        notes = await uninterrupted(end())
    redactor = dispatcher.redactor
    value = None if redactor.secrecy is Secrecy.HIDE_TEXT else redact_json(value, redactor)
    agents = tuple(each.status() for each in started)
    status = "failed" if cell.raised else "complete"
    return Workflow(status, agents, cell=cell, value=value, notes=tuple(notes))


async def pursue(
    node: AgentNode, limits: AgentLimits, objective: str, max_rounds: int, seconds: float
) -> Workflow:
    limits = dataclasses.replace(limits, finish=finish)
    agents: list[Agent] = []
    rounds: list[Round] = []

    def report(status: str) -> Workflow:
        return Workflow(status, tuple(each.status() for each in agents), tuple(rounds))

    try:
        try:
            async with asyncio.timeout(seconds):
                while len(rounds) < max_rounds:
                    prompt = _prompt(objective, rounds, max_rounds)
                    agents.append(agent := await Agent.start(node, limits, prompt))
                    while (status := await agent.wait(seconds)).state is State.RUNNING:
                        pass
                    if status.state is State.INTERRUPTED:
                        return report("interrupted")
                    rounds.append(_round(status, agent.run.finished or {}))
                    if rounds[-1].status != "continue":
                        return report(rounds[-1].status)
        finally:
            if agents:
                await uninterrupted(agents[-1].interrupt())
    except TimeoutError:
        what = f"the objective was not met in {seconds:g} s, and its agent was interrupted"
        next_step = "See what it has done in its transcript"
        raise InvivoError(Code.OUTCOME_UNKNOWN, what, next_step, report("interrupted")) from None
    except InvivoError as error:
        error.details = report("failed") if rounds else None
        raise
    return report("out_of_rounds")


def _prompt(objective: str, rounds: list[Round], max_rounds: int) -> str:
    lines = [f"Objective: {objective}", f"This is round {len(rounds) + 1} of at most {max_rounds}."]
    for number, each in enumerate(rounds, 1):
        lines.append(f"Round {number} reported: {each.summary}")
    if rounds and rounds[-1].next_step:
        lines.append(f"Its next step: {rounds[-1].next_step}")
    return "\n".join([*lines, "End by calling `finish`."])


def _round(status: AgentStatus, finished: Mapping[str, Any]) -> Round:
    """Describe a round. Without a call of `finish`, the objective does not count as met."""
    summary = finished.get("summary") or status.answer or f"no report: it ended as {status.state}"
    fields = finished.get("status", "continue"), summary, finished.get("next_step", "")
    return Round(status.id, *fields, status.events, status.reports)
