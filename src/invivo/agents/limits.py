"""What a sub-agent may do: never more than its parent."""

import dataclasses
from collections.abc import Collection
from dataclasses import dataclass

from invivo.core.errors import Code, InvivoError
from invivo.core.policy import CodesysOptions, Policy
from invivo.core.registry import Tool

MAX_DEPTH = 2
# They would spend tokens that no limit counts, or give an image, which a sub-agent is not shown.
_NEVER = frozenset({"llm_completion", "agent_workflow", "ui_screenshot"})


@dataclass(frozen=True)
class AgentLimits:
    """The policy of a sub-agent, and its limits for each run. A call of `finish` is its answer."""

    policy: Policy
    max_turns: int
    max_tokens: int
    finish: Tool | None = None


def narrowed(
    parent: Policy,
    depth: int,
    known: Collection[Tool],
    toolsets: Collection[str] | None,
    deny: Collection[str] = (),
    read_only: bool = False,
) -> Policy:
    """The policy of an agent at this `depth`."""
    wanted = {"debug"} if toolsets is None else set(toolsets)
    for argument, given, names in (
        ("toolsets", wanted, {each.toolset for each in known}),
        ("deny", set(deny), {each.name for each in known}),
    ):
        if unknown := sorted(given - names):
            what = f"`{argument}` does not know {', '.join(unknown)}"
            raise InvivoError(Code.BAD_ARGUMENTS, what, f"Use some of {', '.join(sorted(names))}")
    if "all" not in parent.toolsets and (wider := sorted(wanted - parent.toolsets)):
        what = f"a sub-agent cannot have more than you, and you lack the toolset {wider[0]}"
        next_step = f"Give `toolsets` out of {', '.join(sorted(parent.toolsets))}"
        raise InvivoError(Code.PERMISSION_DENIED, what, next_step)
    denied = parent.denied | _NEVER | set(deny)
    if depth >= MAX_DEPTH:
        denied |= {"agent"}
    return dataclasses.replace(
        parent,
        toolsets=frozenset({*wanted, "agents"}),
        denied=denied,
        read_only=parent.read_only or read_only,
        enable_python=False,
        # One server owns an IDE.
        codesys=CodesysOptions(),
    )
