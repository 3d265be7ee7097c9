"""`agent://`: the reader's own tree, an agent's status, and its transcript."""

from invivo.agents.agent import Agent
from invivo.agents.tree import AgentNode
from invivo.core.errors import Code, InvivoError
from invivo.core.text import clip, count, to_text

_WHOLE = 1 << 22


def text(reader: AgentNode, path: str) -> str:
    if not (steps := list(filter(None, path.split("/")))):
        return "\n".join(_line(x, reader.depth) for x in reader.descendants()) or "no agents"
    if wants_transcript := len(steps) > 1 and steps[-1] == "transcript":
        steps.pop()
    agent = _relative(reader, steps[0])
    for step in steps[1:]:
        agent = agent.child(step)
    if not wants_transcript:
        return to_text(agent.status(), _WHOLE)
    # Indented, so that nothing that was said can pass for a heading.
    entries = agent.loop.transcript
    return "\n".join(f"## {role}\n  " + "\n  ".join(body.splitlines()) for role, body in entries)


def addresses(reader: AgentNode) -> list[str]:
    return [f"agent://{each.id}/transcript" for each in reader.descendants()]


def identity(reader: AgentNode) -> str:
    if not isinstance(reader, Agent):
        return "the server's client"
    return f"sub-agent {reader.id}, at depth {reader.depth}"


def _relative(reader: AgentNode, name: str) -> Agent:
    if isinstance(reader, Agent) and name in ("self", reader.id):
        return reader
    for each in (*reader.children, *reader.descendants()):
        if name in (each.id, each.name):
            return each
    what = f"`{clip(name, 60)}` is neither you nor an agent that descends from you"
    raise InvivoError(Code.NOT_FOUND, what, "agent:// lists those")


def _line(agent: Agent, depth: int) -> str:
    status = agent.status()
    name = f' "{agent.name}"' if agent.name else ""
    spent = f"{count(status.turns, 'turn')}, {count(status.tokens, 'token')}"
    doing = f", {status.doing}" if status.doing else ""
    return f"{'  ' * (agent.depth - depth - 1)}{agent.id}{name} {status.state}{doing}   {spent}"
