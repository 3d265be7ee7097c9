"""The tools of the default toolset that stop, step and change a program."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Annotated

from pydantic import Field

from invivo.answers.control import Progressed
from invivo.answers.probes import ProbeList
from invivo.answers.traces import Traced
from invivo.core.errors import Code, InvivoError
from invivo.core.events import EventKind
from invivo.core.expressions import Expression
from invivo.core.journal import FILES, Change
from invivo.core.policy import Effect
from invivo.core.progress import reporting
from invivo.core.registry import tool
from invivo.core.tasks import uninterrupted
from invivo.diagnose.differences import differences
from invivo.diagnose.event_logger import TargetEventLogger
from invivo.diagnose.runs import discard
from invivo.documents import changing, feedback
from invivo.documents.model import Edited
from invivo.targets.api.control import Action, Stop
from invivo.targets.api.protocols import Controlled, Launch, Scope, Traceable, Writable
from invivo.targets.common.serving import require
from invivo.tools import arguments as arg
from invivo.tools.context import Context

_LAST_EVENTS = 5
# Long enough to see a program fail to start, short enough not to hold up a server's launch.
_SETTLING_S = 0.3
# A wait shorter than this, as for a step, reports no progress.
_QUICK_S = 0.25

Seconds = Annotated[float, Field(ge=0, le=3600)]


@tool("debug", Effect.STARTS)
async def launch(
    ctx: Context,
    command: arg.Command,
    name: arg.Text | None = None,
    cwd: arg.Text = ".",
    env: arg.Environment | None = None,
    stdin: arg.Input | None = None,
    probes: arg.Probes | None = None,
    auto_stop_s: Annotated[float, Field(gt=0, le=1e7)] | None = None,
    timeout_s: Seconds = 10,
    dump: bool = False,
    runtime: arg.Runtime = None,
    trace: arg.Functions | None = None,
    signatures: arg.Signatures | None = None,
) -> Progressed:
    """Start a server, or a program to step through, under control. With stopping `probes` it waits
    up to `timeout_s` for the first stop. It ends after `auto_stop_s`, or with invivo."""
    wanted, traced = arg.probes_of(probes), arg.selectors(trace, signatures)
    mark, cursor = ctx.events.mark, ctx.events.cursor
    prepared = ctx.runs.prepare(ctx.invocation(command, cwd, env, stdin, runtime))
    folder = ctx.archive.new_dump() if dump else None
    request = Launch(prepared.complete, prepared.output, wanted, folder, auto_stop_s, traced)
    try:
        logger = TargetEventLogger(ctx.runs, prepared, folder)
        info, controlled = await ctx.targets.launch(request, name, logger)
    except BaseException:
        discard(folder)
        raise
    seconds = timeout_s if any(each.stop for each in wanted) else min(timeout_s, _SETTLING_S)
    answer = await _outcome(ctx, controlled, seconds, mark)
    if traced and answer.state != "ended":
        # It may end at any moment, and its report then has the trace.
        with suppress(InvivoError):
            summary = await require(controlled, Traceable).trace(traced)
            trace_so_far = Traced(info.address, replace(summary, calls=()), cursor)
            answer = replace(answer, traced=trace_so_far)
    return replace(answer, launched=info, probes=tuple(await controlled.change_probes((), ())))


@tool("debug", Effect.CHANGES)
async def breakpoints(
    ctx: Context, target: arg.Live, add: arg.Probes | None = None, remove: list[int] | None = None
) -> ProbeList:
    """Add probes to a controlled target, or remove them by number. Lists them all. Logged hits go
    to `events`."""
    wanted = arg.probes_of(add)
    async with ctx.targets.use(target, Controlled) as controlled:
        return ProbeList(tuple(await controlled.change_probes(wanted, remove or ())))


@tool("debug", Effect.CHANGES)
async def control(
    ctx: Context,
    target: arg.Live,
    action: Action,
    timeout_s: Seconds = 10,
    revision: arg.Revision = None,
) -> Progressed:
    """Continue, step or pause a controlled target. Answers with the next stop and the locals that
    changed, the report if it ended, or `running` after `timeout_s`, which stops nothing."""
    mark = ctx.events.mark
    async with ctx.targets.use(target, Controlled) as controlled:
        arg.check_revision(controlled, revision)
        await controlled.begin(action)
    return await _outcome(ctx, controlled, timeout_s, mark)


@tool("debug", Effect.CHANGES)
async def set_value(
    ctx: Context,
    target: arg.Live,
    expression: arg.Text,
    value: arg.Word,
    expected: arg.Word | None = None,
    thread: arg.Index | None = None,
    frame: arg.FrameNumber = None,
    revision: arg.Revision = None,
) -> Change:
    """Change a variable in a stopped program. `value` is a literal, an enumerator, or `hex:` with
    the exact bytes. It is refused unless the old value is `expected`. `undo` reverts it."""
    parsed = Expression(expression)
    async with ctx.targets.use(target, Writable) as writable:
        arg.check_revision(writable, revision)
        async with writable.lvalue(parsed, Scope(thread, frame)) as lvalue:
            return _logged(ctx, await uninterrupted(ctx.journal.apply(lvalue, value, expected)))


@tool("debug", Effect.CHANGES, also_in=("source",))
async def undo(ctx: Context, change: arg.Text | None = None) -> Change | Edited:
    """Revert a change or an edit, by default your latest. Refuses if it changed again since."""
    entry = ctx.journal.find(change)
    if not ctx.serves(toolset := "source" if entry.target == FILES else "debug"):
        what = f"{entry.id} ({entry.label}) belongs to the toolset {toolset}, which is turned off"
        raise InvivoError(Code.PERMISSION_DENIED, what, "Give another `change`")
    if entry.target == FILES:
        written = await ctx.documents.change(partial(changing.undo, change=entry.id))
        return ctx.logged(await feedback.with_feedback(ctx.documents, written))
    async with (
        ctx.targets.use(entry.target, Writable) as writable,
        writable.reopen_lvalue(entry.label, entry.locator) as lvalue,
    ):
        return _logged(ctx, await uninterrupted(ctx.journal.undo(entry, lvalue)))


def _logged(ctx: Context, change: Change) -> Change:
    summary = f"{change.id} {change.state}"
    ctx.events.add(change.target, EventKind.CHANGE, summary, values=(change.after,))
    return change


async def _outcome(ctx: Context, controlled: Controlled, seconds: float, mark: int) -> Progressed:
    outcome = await controlled.outcome(min(seconds, _QUICK_S))
    if outcome is None and seconds > _QUICK_S:
        outcome = await reporting(ctx.progress, "waiting", controlled.outcome(seconds - _QUICK_S))
    events = ctx.events.since(mark, controlled.info().address, (EventKind.OUTPUT, EventKind.PROBE))
    last = tuple(events[-_LAST_EVENTS:])
    answer = Progressed("running", meanwhile=last, missed=len(events) - len(last))
    if outcome is None:
        return replace(answer, note=controlled.info().note)
    if not isinstance(outcome, Stop):
        return replace(answer, state="ended", report=outcome.report, how=outcome.how)
    changed = None
    if outcome.earlier is not None:
        changed = tuple(differences(outcome.earlier, outcome.thread.user_frames[0].variables or ()))
    return replace(answer, state="stopped", stop=replace(outcome, earlier=None), changed=changed)
