"""The `plc` toolset: what InoProShop or CODESYS does besides editing and building code."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field

import invivo.answers.rows  # noqa: F401 - registers the text form of the results
from invivo.core.errors import Code, InvivoError
from invivo.core.policy import Effect, Permit
from invivo.core.progress import reporting
from invivo.core.registry import tool
from invivo.documents.rows import Rows
from invivo.tools.arguments import Index, Text, Word
from invivo.tools.context import Context

if TYPE_CHECKING:
    from invivo.domains.plc.documents.ide.ide import Ide

Project = Annotated[Text, Field(description="A .project file; by default the open one")]
Settings = Annotated[dict[str, Any], Field(max_length=8)]


@tool("plc", Effect.DEPENDS)
async def plc_project(
    ctx: Context,
    action: Literal[
        "status", "launch", "open", "create", "templates", "save", "archive", "shutdown", "test"
    ],
    path: Project = "",
    template: Text = "",
    controller: Annotated[Text, Field(description="For create: the model, such as AM600")] = "",
    to: Annotated[Text, Field(description="For archive")] = "",
) -> Rows:
    """Manage InoProShop or CODESYS, and its project. Code is reached with `read`, `edit` and
    `build` on FILE.project#PAGE. `create` copies a template and checks its controller. `shutdown`
    saves and stops the watcher, and never ends the IDE. `test` is a read-only self-test."""
    if action in ("create", "save", "archive"):
        ctx.policy.refuse_if_read_only(action)
    actions: dict[str, Callable[[Ide], Rows]] = {
        "status": lambda ide: ide.status(),
        "launch": lambda ide: ide.launch(),
        "open": lambda ide: ide.open(path),
        "create": lambda ide: ide.create(path, template, controller),
        "templates": lambda ide: ide.templates(),
        "save": lambda ide: ide.save(path),
        "archive": lambda ide: ide.archive(path, to),
        "shutdown": lambda ide: ide.shut_down(not ctx.policy.read_only),
        "test": lambda ide: ide.self_test(),
    }
    return await _in_the_ide(ctx, actions[action])


@tool("plc", Effect.DEPENDS)
async def plc_config(
    ctx: Context,
    subject: Literal["library", "device", "parameter", "io", "task"],
    action: Literal["list", "installed", "add", "set", "remove"] = "list",
    name: Annotated[Text, Field(description="As listed; for a list, a filter")] = "",
    device: Annotated[
        Text, Field(description="Of a parameter or channel; a new one's parent")
    ] = "",
    settings: Settings | None = None,
    path: Project = "",
    application: Text = "",
    offset: Index = 0,
) -> Rows:
    """List or change a PLC project's configuration. A write is checked, read back, and can be
    undone. `settings`: task {interval: "20ms", priority: 0-31, watchdog: "1000ms" or "off", calls:
    [..]}; device {identity, enabled, simulation}; parameter {value}; io {variable, address};
    library {placeholder}."""
    if action not in ("list", "installed"):
        ctx.policy.refuse_if_read_only(action)
    names = {"name": name, "device": device, "application": application}
    arguments = path, subject, action, names, settings or {}, offset
    return await _in_the_ide(ctx, lambda ide: ide.configure(*arguments))


@tool("plc", Effect.DEPENDS, needs=Permit.ONLINE)
async def plc_online(
    ctx: Context,
    action: Literal["state", "start", "stop", "download"],
    path: Project = "",
    application: Text = "",
    full: Annotated[bool, Field(description="Stops the machine and resets its variables")] = False,
    confirm: Annotated[bool, Field(description="The user has agreed to a full download")] = False,
) -> Rows:
    """Act on the real controller. `download` makes an online change or fails: it becomes a full
    download only with `full` and `confirm`. For variables, use `evaluate`, `watch` and `set_value`
    with the target `codesys:`, or with opc.tcp://HOST:PORT."""
    if action != "state":
        ctx.policy.refuse_if_read_only(action)
    if full and not (confirm and action == "download"):
        what = "a full download stops the program and resets its variables, so nothing was sent"
        raise InvivoError(Code.BAD_ARGUMENTS, what, "Ask the user, then `download` with `confirm`")
    return await _in_the_ide(ctx, lambda ide: ide.online(action, path, application, full))


@tool("plc", Effect.CHANGES, needs=Permit.PYTHON)
async def plc_script(ctx: Context, code: Word, path: Text | None = None) -> Rows:
    """Run IronPython 2.7 in the PLC's IDE, with the names of `scriptengine`. With `path`, that is
    `project`: it is backed up and saved, or rolled back if the script raises."""
    return await _in_the_ide(ctx, lambda ide: ide.script(code, path))


@tool("plc")
async def recover(ctx: Context, acknowledge: bool = False) -> Rows:
    """Show what became of a command of the PLC's IDE that timed out. Until its result has been seen
    and `acknowledge` is set, every change is refused."""
    return await _in_the_ide(ctx, lambda ide: ide.recover(acknowledge))


async def _in_the_ide(ctx: Context, work: "Callable[[Ide], Rows]") -> Rows:
    from invivo.domains.plc.documents.ide.ide import Ide

    ide = Ide(ctx.services, ctx.documents)
    return await reporting(ctx.progress, "waiting for the IDE", asyncio.to_thread(work, ide))
