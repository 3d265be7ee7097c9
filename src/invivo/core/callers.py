"""Identifies the caller of the current tool call."""

import secrets
from contextvars import ContextVar
from typing import NamedTuple


class Caller(NamedTuple):
    """One MCP connection, one `invivo.open`, one sub-agent, or the shell.

    A caller has its own latest change, and its own record of the lines that it was shown.
    `is_shared` says that the name may stand for several clients, which cannot be told apart.
    """

    name: str
    is_shared: bool = False


# Each command is a process, so all the commands of a workspace count as one caller.
SHELL = Caller("shell")

# The dispatcher sets it. Tasks and threads of the call inherit it.
current_caller: ContextVar[Caller] = ContextVar("caller")


def new_caller() -> Caller:
    return Caller(secrets.token_hex(8))
