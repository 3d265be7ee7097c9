"""The `epl` toolset: the libraries, modules and IDE of 易语言. Code is left to the source tools."""

import asyncio
from typing import Annotated, Literal

from pydantic import Field

import invivo.answers.rows  # noqa: F401 - registers the text form of the results
from invivo.core.policy import Effect
from invivo.core.progress import reporting
from invivo.core.registry import tool
from invivo.documents.rows import Rows
from invivo.tools.arguments import Index, Text
from invivo.tools.context import Context

Seconds = Annotated[float, Field(gt=0, le=600)]


@tool("epl", Effect.DEPENDS)
async def epl_library(
    ctx: Context,
    library: Annotated[Text, Field(description="A name such as krnln, or a .fne file")],
    kind: Literal["command", "type", "property", "event", "constant"] = "command",
    query: Annotated[Text, Field(description="Words in a name or its help")] = "",
    offset: Index = 0,
    load: bool = False,
    timeout_s: Seconds = 10,
) -> Rows:
    """List what an 易语言 support library declares, with signatures. It only reads the file, unless
    `load` runs the library's start-up code in a throwaway process, which is no sandbox."""
    from invivo.domains.epl.documents.libraries import Libraries

    libraries = Libraries(ctx.services, ctx.documents.path_policy)
    if load:
        ctx.policy.refuse_if_read_only("load")
        await reporting(ctx.progress, "loading", libraries.load(library, timeout_s))
    return await libraries.listing(library, kind, query, offset)


@tool("epl")
async def epl_modules(
    ctx: Context,
    path: Text,
    module: Text = "",
    status: Annotated[Text, Field(description="issues, all, or one status")] = "issues",
    offset: Index = 0,
) -> Rows:
    """Compare the declarations that an 易语言 project has imported with their .ec files. Counts
    each status, such as `matched`, `signature_mismatch` or `file_missing`, and lists the issues."""
    from invivo.domains.epl.documents.queries import ProjectQueries

    queries = await asyncio.to_thread(ProjectQueries, ctx.services, ctx.documents, path)
    return await asyncio.to_thread(queries.modules, module, status, offset)


@tool("epl")
async def epl_calls(
    ctx: Context,
    path: Annotated[Text, Field(description="FILE, FILE#PAGE or FILE#PAGE.Method")],
    method: Text = "",
    offset: Index = 0,
) -> Rows:
    """Say what each call in an 易语言 method resolves to, with its signature. Where several items
    have the name, all are given."""
    from invivo.domains.epl.documents.queries import ProjectQueries

    queries = await asyncio.to_thread(ProjectQueries, ctx.services, ctx.documents, path)
    return await asyncio.to_thread(queries.calls, method, offset)


@tool("epl", Effect.DEPENDS)
async def epl_ide(
    ctx: Context,
    action: Literal[
        "list",
        "output",
        "addin",
        "save",
        "compile",
        "run",
        "stop",
        "continue",
        "over",
        "into",
        "out",
        "breakpoint",
    ] = "list",
    pid: Index | None = None,
    started: Annotated[float | None, Field(description="As listed; guards a reused pid")] = None,
    statement: Annotated[Text, Field(description="For breakpoint: text in the open page")] = "",
    timeout_s: Seconds = 20,
) -> Rows:
    """List running 易语言 IDEs, read their output, or have one act through the add-in that `addin`
    builds. `run` answers `running` with a pid to `inspect`, `startup_failed` or
    `startup_unconfirmed`."""
    from invivo.domains.epl.documents import driver, ides

    if action not in ("list", "output"):
        ctx.policy.refuse_if_read_only(action)
    if action == "addin":
        return await ides.addin(ctx.services)

    def act() -> Rows:
        if action == "list":
            return ides.listing()
        frame = ides.chosen(pid, started)
        if action == "output":
            return driver.output(frame)
        ide = driver.IdeDriver(frame, timeout_s)
        if action == "breakpoint":
            return ide.breakpoint(statement)
        simple = {"save": ide.save, "compile": ide.compile, "run": ide.run, "stop": ide.stop}
        return simple[action]() if action in simple else ide.step(action)

    return await reporting(ctx.progress, "waiting for the IDE", asyncio.to_thread(act))
