"""The `ui` toolset: see and operate a desktop program or a web page."""

from typing import Annotated, Literal

from pydantic import Field

from invivo.answers.ui import Browsed
from invivo.core.errors import Code, InvivoError
from invivo.core.pictures import Picture
from invivo.core.policy import Effect, Secrecy
from invivo.core.registry import tool
from invivo.diagnose.browsing import Browsing
from invivo.targets.api.surfaces import Gesture, WebPage
from invivo.tools.arguments import Index, Text, Word
from invivo.tools.context import Context
from invivo.ui.driver import Delivered, Snapshot

Target = Annotated[Text, Field(description="Pid, name or page")]
Seconds = Annotated[float, Field(gt=0, le=600)]


@tool("ui")
async def ui_snapshot(
    ctx: Context, target: Target, offset: Index = 0, timeout_s: Seconds = 10
) -> Snapshot:
    """The visible controls of a desktop program or page, each with a reference for `ui_act`. A new
    snapshot ends the references of the last."""
    return await ctx.ui.snapshot(target, offset, timeout_s)


@tool("ui", Effect.CHANGES)
async def ui_act(
    ctx: Context,
    target: Target,
    ref: Text,
    action: Gesture,
    value: Annotated[Word | None, Field(description="The text, or a list's option")] = None,
    timeout_s: Seconds = 10,
) -> Delivered:
    """Operate a control, without moving the pointer. Says that it was delivered and what changed,
    or the breakpoint or crash that it led to. Whether that is success is for you to judge."""
    return await ctx.ui.act(target, ref, action, value, timeout_s)


@tool("ui")
async def ui_screenshot(ctx: Context, target: Target, timeout_s: Seconds = 10) -> Picture:
    """An image of a program's windows or of a page, for what `ui_snapshot` cannot tell."""
    if ctx.policy.secrecy is Secrecy.HIDE_TEXT:
        what = "a picture shows the text that --hide-text hides"
        raise InvivoError(Code.PERMISSION_DENIED, what, "Use `ui_snapshot`")
    return await ctx.ui.picture(target, timeout_s)


@tool("ui", Effect.STARTS)
async def browser(
    ctx: Context,
    action: Literal["open", "navigate", "script", "close"],
    target: Target | None = None,
    url: Word | None = None,
    script: Word | None = None,
    name: Text | None = None,
    visible: bool = False,
    timeout_s: Seconds = 30,
) -> Browsed:
    """`open` a `url` or a workspace file in Chromium, as a target for the other ui tools. Its
    console, exceptions and failed requests go to `events`. `script` runs JavaScript there, and
    gives its last value."""
    needed = {"open": ["url"], "navigate": ["target", "url"], "script": ["target", "script"]}
    given = {"target": target, "url": url, "script": script}
    if missing := [each for each in needed.get(action, ["target"]) if not given[each]]:
        what = f"`{action}` needs `{'` and `'.join(missing)}`"
        raise InvivoError(Code.BAD_ARGUMENTS, what, "Give that")
    browsing = Browsing(ctx.targets, ctx.events, ctx.redactor, ctx.policy)
    mark = ctx.events.mark
    if action == "open":
        page, status = await browsing.open(browsing.url_of(url or ""), name, visible, timeout_s)
    else:
        async with ctx.targets.use(target or "", WebPage) as page:
            address = page.info().address
        if action == "close":
            await ctx.targets.detach(address, kill=False)
            return Browsed(address, "closed")
        if action == "script":
            result = await page.run_script(script or "", timeout_s)
            return Browsed(address, "ran", result=result, events=browsing.events_since(mark, page))
        status = await page.navigate(browsing.url_of(url or ""), timeout_s)
    info, title = page.info(), await page.title()
    done = "opened" if action == "open" else "navigated"
    events = browsing.events_since(mark, page)
    return Browsed(info.address, done, info.command[-1], title, status, events=events)
