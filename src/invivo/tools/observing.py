"""The tools of the default toolset that follow a program while it runs."""

import asyncio
import dataclasses
from functools import partial
from typing import Annotated

from pydantic import Field

from invivo.answers import chrome
from invivo.answers.traces import Exported, Traced
from invivo.core.errors import Code, InvivoError
from invivo.core.events import EventKind, EventPage, EventQuery
from invivo.core.policy import Effect
from invivo.core.redaction import redact
from invivo.core.registry import tool
from invivo.core.text import printable
from invivo.diagnose.event_logger import TargetEventLogger
from invivo.diagnose.watches import Watched
from invivo.targets.api.protocols import History
from invivo.targets.common.archive import REPORT_ID
from invivo.tools import arguments as arg
from invivo.tools.context import Context

# For an answer's own first lines.
_HEADING_BYTES = 400


@tool("debug", Effect.CHANGES)
async def trace(
    ctx: Context,
    target: arg.Target,
    functions: arg.Functions,
    signatures: arg.Signatures | None = None,
    export: arg.Text | None = None,
    runtime: arg.Runtime = None,
) -> Traced:
    """Record real calls (arguments, result, time, caller) as `events`, without stopping the
    program. Takes names, wildcards, and the sets `@json` and `@http` for what was received and
    parsed. Replaces the traced set; `[]` stops and sums up. `signatures` gives C prototypes by
    name; `export` is a file for Perfetto."""
    wanted, cursor = arg.selectors(functions, signatures), ctx.events.cursor
    if path := export and ctx.policy.inside(export):
        chrome.require_replaceable(path)
    info, summary = await ctx.targets.trace(target, wanted, runtime, TargetEventLogger(ctx.runs))
    answer = Traced(info.address, dataclasses.replace(summary, calls=()), cursor)
    if not path:
        return answer
    is_stored = REPORT_ID.fullmatch(info.address)
    address = str(ctx.archive.get(info.address).report().pid) if is_stored else info.address
    logged = (x.call for x in ctx.events.since(0, address, [EventKind.CALL]) if x.call)
    calls = max([x for x in logged if summary.covers(x)], list(summary.calls), key=len)
    await asyncio.to_thread(chrome.write_trace, path, calls)
    return dataclasses.replace(answer, exported=Exported(printable(str(path)), len(calls)))


@tool("debug")
async def watch(
    ctx: Context,
    target: arg.Live,
    expressions: Annotated[list[arg.Text], Field(min_length=1, max_length=32)],
    cursor: arg.Text | None = None,
    wait_s: arg.Wait = 0,
    runtime: arg.Runtime = None,
) -> Watched:
    """Sample globals while the program runs. Gives their values and a `cursor`; with that and the
    same expressions, what changed since."""
    room = ctx.config.limits.answer_bytes - _HEADING_BYTES
    return await ctx.watches.read(target, runtime, expressions, cursor, wait_s, room)


@tool("debug", also_in=("ui", "agents"))
async def events(
    ctx: Context,
    target: arg.Target | None = None,
    cursor: arg.Text | None = None,
    kinds: list[EventKind] | None = None,
    wait_s: arg.Wait = 0,
    limit: Annotated[int, Field(ge=1, le=1000)] = 100,
    contains: arg.Text | None = None,
) -> EventPage:
    """Output, calls, stops, probe hits and faults, oldest first; also a report's. Pass its
    `cursor` to go on; `wait_s` waits for news; `contains` filters by text."""
    room = ctx.config.limits.answer_bytes - _HEADING_BYTES
    as_shown = partial(redact, by=ctx.redactor)
    query = EventQuery(cursor, None, kinds or (), limit, room, contains or "", as_shown)
    if target is not None and REPORT_ID.fullmatch(target):
        async with ctx.targets.use(target, History) as stored:
            return stored.history().read(query)
    if target is not None:
        query = dataclasses.replace(query, target=_with_events(ctx, target))
    has_notes = ctx.policy.removed_by("note", "expert", Effect.READS) is None
    is_citable = has_notes or ctx.serves("agents")
    return dataclasses.replace(await ctx.events.wait(query, wait_s), numbered=is_citable)


def _with_events(ctx: Context, target: str) -> str:
    """The target's address. An empty page for an unknown one would say that nothing happened."""
    address = target if ctx.events.knows(target) else ctx.targets.address_of(target)
    if ctx.events.knows(address) or any(x.address == address for x in ctx.targets.open_targets()):
        return address
    what = f"`{printable(target)}` has no events: this server has not run it or attached to it"
    next_step = "Give a report, as in r7, or `attach` first. `status` lists targets and reports"
    raise InvivoError(Code.NOT_FOUND, what, next_step)
