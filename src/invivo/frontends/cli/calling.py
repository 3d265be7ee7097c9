"""One tool call from the command line."""

import asyncio
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from invivo.core.callers import SHELL
from invivo.core.dispatcher import Answer
from invivo.core.policy import Policy
from invivo.core.registry import Tool
from invivo.frontends.cli import terminal
from invivo.tools.session import open_session


def answer(
    policy: Policy, tool: str, arguments: Mapping[str, object], state: Path | None = None
) -> Answer:
    async def call() -> Answer:
        async with open_session(policy, state) as dispatcher:
            with terminal.spinner(tool) as progress:
                return await dispatcher.call(tool, arguments, progress, caller=SHELL)

    return asyncio.run(call())


def call(policy: Policy, tool: str, arguments: Mapping[str, object], as_json: bool) -> Any:
    """Print the answer and return its result, or exit if it is an error."""
    answered = answer(policy, tool, arguments)
    envelope = answered.envelope() if as_json else None
    terminal.present(answered.text, envelope, is_error=answered.error is not None)
    return answered.result


def allowed_tools(policy: Policy) -> list[Tool]:
    async def listed() -> list[Tool]:
        async with open_session(policy) as dispatcher:
            return dispatcher.tools

    return asyncio.run(listed())
