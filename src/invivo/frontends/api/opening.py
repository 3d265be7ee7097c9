"""`invivo.open`: a server inside the caller's process."""

import os
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any, cast

from invivo.agents.toolbox import Reply, Toolbox, ToolError
from invivo.core.dispatcher import Answer
from invivo.core.errors import Code, InvivoError
from invivo.core.policy import CodesysOptions, Policy, Secrecy
from invivo.frontends.api.tools import Tools
from invivo.tools.session import open_session


@asynccontextmanager
async def open(  # noqa: A001
    workspace: str | os.PathLike[str] = ".",
    *,
    toolsets: str | Iterable[str] = "all",
    deny: str | Iterable[str] = (),
    read_only: bool = False,
    enable_online: bool = False,
    enable_python: bool = False,
    hide_text: bool = False,
    show_secrets: bool = False,
    model: str = "",
    allow_hosts: str | Iterable[str] = (),
    codesys: CodesysOptions | None = None,
) -> AsyncIterator[Tools]:
    """The tools, under the policy that the flags of these names would set.

    On leaving, what was launched is ended, and what was attached runs on.
    """
    async with AsyncExitStack() as stack:
        try:
            policy = Policy(
                workspace=_folder(workspace),
                toolsets=_names(toolsets),
                denied=_names(deny),
                read_only=read_only,
                enable_online=enable_online,
                enable_python=enable_python,
                secrecy=Secrecy.of(hide_text, show_secrets),
                codesys=codesys or CodesysOptions(),
                model=model,
                allowed_hosts=frozenset(map(str.lower, _names(allow_hosts))),
            )
            dispatcher = await stack.enter_async_context(open_session(policy))
        except InvivoError as error:
            raise ToolError(str(error), _error_reply(error)["error"]) from None
        is_open = True

        async def call(tool: str, arguments: dict[str, Any]) -> Reply:
            if not is_open:
                closed = InvivoError(Code.STALE, "these tools are closed", "Open them again")
                return _error_reply(closed)
            return (await dispatcher.call(tool, arguments)).reply()

        tools = Toolbox(dispatcher.manuals(), call, lambda x: dispatcher.unknown_tool(x).reply())
        try:
            yield cast(Tools, tools)
        finally:
            is_open = False


def _folder(workspace: str | os.PathLike[str]) -> Path:
    if not (folder := Path(workspace).resolve()).is_dir():
        raise InvivoError(Code.NOT_FOUND, f"{folder} is not a folder", "Give the project's folder")
    return folder


def _names(given: str | Iterable[str]) -> frozenset[str]:
    names = given.split(",") if isinstance(given, str) else given
    return frozenset(filter(None, map(str.strip, names)))


def _error_reply(error: InvivoError) -> Reply:
    return Answer.failed("", "", error).reply()
