"""The default toolset. A docstring here is what an agent reads, so it says when to use the tool."""

import asyncio
import dataclasses
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import Field

import invivo
from invivo.answers.overview import Overview, ThreadStack
from invivo.answers.server import Attached, Detached, ProcessList, ReportSummary, ServerStatus
from invivo.answers.symbols import ModuleList, TypeLayout
from invivo.answers.tests import failed_summary
from invivo.answers.values import Variables
from invivo.core.errors import Code, InvivoError
from invivo.core.events import EventKind
from invivo.core.expressions import parse
from invivo.core.policy import Effect
from invivo.core.registry import tool
from invivo.core.text import printable
from invivo.core.values import Limits
from invivo.diagnose import busy_threads, evaluation, inspection
from invivo.diagnose.event_logger import TargetEventLogger
from invivo.diagnose.replay_environment import changed_variables, restored
from invivo.diagnose.text_pages import for_one_reading, masked_page
from invivo.diagnose.value_decoders import with_decoders
from invivo.diagnose.verify.model import Verification
from invivo.diagnose.verify.verifier import Verifier
from invivo.documents import feedback
from invivo.documents.manager import with_notes
from invivo.documents.projects import Project
from invivo.targets.api.model import Matches, Place, Reading
from invivo.targets.api.protocols import Calling, Evaluator, Scope, Symbols, Threaded, Types
from invivo.targets.api.report import Outcome, Report
from invivo.targets.common.archive import Record
from invivo.targets.common.processes import list_processes
from invivo.targets.common.serving import require
from invivo.targets.common.wildcards import has_wildcards
from invivo.tools import arguments as arg
from invivo.tools.context import Context

_RECENT = 5
_MAX_PROCESSES = 200
_PAGE_OF_FRAMES = 256
_DEEPEST_OFFSET = 10_000_000


@tool("debug", also_in=("source", "ui"))
async def status(ctx: Context) -> ServerStatus:
    """Engines, the policy, targets, recent reports and changes."""
    engines = [each for backend in ctx.targets.backends for each in await backend.engines()]
    if ctx.serves("source"):
        engines += await ctx.documents.engines()
    notes = [each.note for each in engines if each.note]
    reports, changes = [], []
    try:
        reports = [_summary(each) for each in ctx.archive.recent(_RECENT)]
        changes = ctx.journal.recent(_RECENT)
    except InvivoError as error:
        notes.append(str(error))
    return ServerStatus(
        invivo.__version__,
        tuple(engines),
        tuple(map(printable, ctx.policy.flags())),
        printable(str(ctx.state_folder)),
        tuple(ctx.targets.open_targets()),
        tuple(reports),
        tuple(changes),
        tuple(notes),
        ctx.monitor_url,
    )


@tool("debug")
async def processes(ctx: Context, name: arg.Text | None = None) -> ProcessList:
    """Find a running program. `name` is part of its name or command line."""
    found = await asyncio.to_thread(list_processes, name, ctx.targets.runtime_finder())
    return ProcessList(tuple(found[:_MAX_PROCESSES]), len(found))


@tool("debug", Effect.STARTS)
async def run(
    ctx: Context,
    command: arg.Command,
    cwd: arg.Text = ".",
    env: arg.Environment | None = None,
    stdin: arg.Input | None = None,
    probes: arg.Probes | None = None,
    timeout_s: Annotated[float, Field(gt=0, le=86400)] = 30,
    dump: bool = False,
    runtime: arg.Runtime = None,
    trace: arg.Functions | None = None,
    signatures: arg.Signatures | None = None,
    times: arg.Times = 1,
) -> Report:
    """Start here for a crash, a hang or a failing test. Runs a command (no shell) and gives the
    cause, source and variables, also behind scripts and make. The report is a target; with `dump`,
    any native expression works on it. `probes` log values like print statements, and `trace`
    calls. `times` repeats it until it fails."""
    invocation = ctx.invocation(command, cwd, env, stdin, runtime, timeout_s)
    wanted = arg.probes_of(probes, may_stop=False)
    return await ctx.runs.run(invocation, dump, wanted, arg.selectors(trace, signatures), times)


@tool("debug", Effect.STARTS)
async def verify(
    ctx: Context,
    report: arg.Text | None = None,
    build: Annotated[list[arg.Word], Field(max_length=10_000)] | None = None,
    expect: Annotated[str, Field(min_length=1, max_length=65536)] | None = None,
    times: arg.Times = 1,
    env: arg.Environment | None = None,
) -> Verification:
    """Prove a fix. Runs `build`, replays a report (by default the last) and says, test by test,
    `fixed`, `not_verified`, `same_failure`, `different_failure` or `build_failed`. For wrong
    output, `expect` is text that must appear. `times` repeats it."""
    record = ctx.archive.last_run() if report is None else ctx.archive.get(report)
    invocation, notes = restored(record, env or {})
    given = None
    if build is not None:
        given = Project(Path(invocation.cwd), [build] if build else [])
    elif ctx.config.build:
        given = Project(ctx.policy.workspace, [ctx.config.build])
    verifier = Verifier(ctx.runs, record, invocation, changed_variables(record, env or {}))
    project = given or await verifier.needed_build(ctx.documents.path_policy.root)
    steps = ctx.build_steps(project) if project else []
    result = await verifier.verify(steps, expect, times)
    if ctx.serves("source"):
        excerpts = await feedback.lines_of(ctx.documents, result.diagnostics)
        result = dataclasses.replace(result, excerpts=excerpts)
    if steps and not given:
        notes.insert(0, f"built first with `{' '.join(steps[-1].command)}`")
    return with_notes(result, *notes)


@tool("debug", Effect.DEPENDS)
async def attach(
    ctx: Context,
    target: arg.Target,
    name: arg.Text | None = None,
    control: bool = False,
    runtime: arg.Runtime = None,
) -> Attached:
    """Name a target, or take `control` of a process for breakpoints, steps and writes. It runs on,
    and survives even if invivo is killed. Reading needs no attach."""
    if control:
        ctx.policy.refuse_if_read_only("control")
    logger = TargetEventLogger(ctx.runs) if control else None
    info, program = await ctx.targets.attach(target, name, runtime, logger)
    ctx.events.add(info.address, EventKind.ATTACH, "with control" if control else "")
    return Attached(info, program)


@tool("debug", Effect.DEPENDS)
async def detach(ctx: Context, target: arg.Live, kill: bool = False) -> Detached:
    """Let go of a target, which keeps running. `kill` ends one that invivo launched."""
    if kill:
        ctx.policy.refuse_if_read_only("kill")
    info = await ctx.targets.detach(target, kill)
    await ctx.watches.end(info.address)
    ctx.events.add(info.address, EventKind.DETACH)
    return Detached(info)


@tool("debug")
async def inspect(
    ctx: Context,
    target: arg.Target,
    thread: arg.Index | None = None,
    frame: arg.FrameNumber = None,
    offset: Annotated[arg.Index, Field(le=_DEEPEST_OFFSET)] = 0,
    pause: bool = True,
    revision: arg.Revision = None,
    runtime: arg.Runtime = None,
) -> Overview | ThreadStack | Variables:
    """Why is it stuck or slow? Who waits for whom, across tasks and processes; for a core or
    report, the crash. With `thread` (or a task), its stack; with `frame`, its variables. A process
    stops for milliseconds unless `pause` is false."""
    scope = Scope(thread, frame, pause, may_load_agent=pause and not ctx.policy.read_only)
    async with ctx.targets.use(target, Threaded, runtime) as threaded:
        arg.check_revision(threaded, revision)
        if frame is not None:
            return Variables(await threaded.variables(scope, Limits(items=12, text=200)), offset)
        if thread is None:
            scope = dataclasses.replace(scope, with_values=True)
        depth = inspection.DEPTH if thread is None else offset + _PAGE_OF_FRAMES
        stacks, info = await threaded.stacks(scope, depth), threaded.info()
    if thread is None:
        stacks = await inspection.with_waits(ctx.targets, info, stacks, scope)
        stacks = await busy_threads.with_loop(ctx.targets, info, stacks, scope, runtime)
        return Overview(info, stacks, offset)
    deeper = [each for each in stacks.threads[0].frames if each.index >= offset]
    page = dataclasses.replace(stacks.threads[0], frames=tuple(deeper[:_PAGE_OF_FRAMES]))
    more = page.frames and (page.goes_deeper or len(deeper) > _PAGE_OF_FRAMES)
    next_offset = page.frames[-1].index + 1 if more else None
    return ThreadStack(page, offset, next_offset, stacks.stopped_ms, stacks.notes)


@tool("debug", Effect.DEPENDS)
async def evaluate(
    ctx: Context,
    target: arg.Target,
    expressions: Annotated[list[arg.Word], Field(min_length=1, max_length=100)],
    thread: arg.Index | None = None,
    frame: arg.FrameNumber = None,
    depth: Annotated[int, Field(ge=0, le=10)] = 2,
    offset: Annotated[arg.Index, Field(le=1 << 40)] = 0,
    limit: Annotated[int, Field(ge=1, le=10_000)] | None = None,
    revision: arg.Revision = None,
    runtime: arg.Runtime = None,
    calls: bool = False,
) -> Reading:
    """Read values with no side effects: `cfg.items[2]->name`, `map["key"]`, `v.size()`,
    `*(Foo*)0x1234`, `ptr[0..8]`. Globals need no stop; locals need `thread` or `frame`, and a
    brief stop. `offset` and `limit` page. `calls` lets them run a stopped program's code."""
    limits = Limits(depth, offset) if limit is None else Limits(depth, offset, limit, limit)
    if calls:
        ctx.policy.refuse_if_read_only("calls")
        limits = for_one_reading(limits)
    scope = Scope(thread, frame, may_load_agent=not ctx.policy.read_only)
    async with ctx.targets.use(target, Evaluator, runtime) as evaluator:
        arg.check_revision(evaluator, revision)
        if calls:
            call = partial(require(evaluator, Calling).call, scope=scope, limits=limits)
            return await evaluation.in_turn(expressions, call)
        read = with_decoders(evaluator)
        return await evaluation.together(
            expressions, lambda x: masked_page(partial(read, x, scope), limits, ctx.redactor)
        )


@tool("debug")
async def symbols(
    ctx: Context,
    target: arg.Target,
    pattern: arg.Text | None = None,
    type: arg.Text | None = None,  # noqa: A002 - the argument's public name
    address: arg.Text | None = None,
    offset: arg.Index = 0,
    limit: Annotated[int, Field(ge=1, le=500)] = 30,
    runtime: arg.Runtime = None,
) -> Matches | TypeLayout | Place | ModuleList:
    """Give one of: `pattern` to find functions and globals (`*parse*`, `libfoo!init*`), `type` for
    a layout (or with `*` to find types), `address` to name what is there. With none, the modules
    and their debug information."""
    if sum(map(bool, (pattern, type, address))) > 1:
        what = "`pattern`, `type` and `address` exclude each other"
        raise InvivoError(Code.BAD_ARGUMENTS, what, "Make a call for each")
    async with ctx.targets.use(target, Symbols, runtime) as found:
        if pattern:
            return await found.search(pattern, offset, limit)
        if type and has_wildcards(type.partition("<")[0]):
            return await found.search_types(type, offset, limit)
        if type:
            return TypeLayout(await require(found, Types).layout(type), offset)
        if address:
            types = require(found, Types)
            return await types.place(await types.address_of(parse(address)))
        return ModuleList(tuple(await found.modules()), offset)


def _summary(record: Record) -> ReportSummary:
    report = record.report()
    summary = report.failures[0].summary if report.failures else f"status {report.exit_status}"
    if report.outcome is Outcome.FAILED:
        summary = failed_summary(report)
    return ReportSummary(record.id, report.outcome, summary, report.started, report.command)
