"""Tools for when the usual ones are not enough."""

import asyncio
import os
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import Field

from invivo.answers.control import Transcript
from invivo.answers.values import MemoryBlock
from invivo.core.errors import Code, InvivoError
from invivo.core.events import Event, EventKind
from invivo.core.expressions import parse
from invivo.core.policy import Effect, Secrecy
from invivo.core.redaction import looks_secret
from invivo.core.redaction.looks import is_secret
from invivo.core.redaction.names import hint_in
from invivo.core.registry import tool
from invivo.core.text import printable
from invivo.core.values import Status
from invivo.diagnose.capture import CaptureEndpoint
from invivo.diagnose.logs import NO_TARGET, Following
from invivo.targets.api import protocols
from invivo.targets.api.protocols import Console, Memory, Scope, Types
from invivo.targets.common.processes import liveness, written_files
from invivo.targets.common.serving import require
from invivo.targets.common.source_maps import LoadedMap
from invivo.tools.arguments import FrameNumber, Index, Live, Runtime, Target, Text
from invivo.tools.context import Context


@tool("expert")
async def read_memory(
    ctx: Context,
    target: Target,
    address: Text,
    size: Annotated[int, Field(ge=1, le=65536)] = 64,
    runtime: Runtime = None,
) -> MemoryBlock:
    """Raw bytes, without stopping the target. `address` is a number or an expression such as
    `&buffer`."""
    expression, secrecy = parse(address), ctx.policy.secrecy
    async with ctx.targets.use(target, Memory, runtime) as memory:
        types = require(memory, Types)
        start = await types.address_of(expression)
        if secrecy is Secrecy.HIDE_TEXT:
            return MemoryBlock(start, size, Status.REDACTED)
        hides = secrecy is Secrecy.HIDE_SECRETS
        names = f"{address} {(await types.place(start)).symbol}" if hides else ""
        if looks_secret(names):
            return MemoryBlock(start, size, Status.REDACTED)
        data = await memory.read(start, size)
    if is_secret(hint_in(names), data.partition(b"\0")[0].decode("latin-1")):
        return MemoryBlock(start, size, Status.REDACTED)
    status = Status.OK if len(data) == size else Status.UNREADABLE
    return MemoryBlock(start, size, status, data.hex())


@tool("expert")
async def debugger_command(
    ctx: Context,
    target: Target,
    command: Text,
    thread: Index | None = None,
    frame: FrameNumber = None,
    offset: Index = 0,
) -> Transcript:
    """Ask the engine itself one of a list of queries, such as `info registers`, `disassemble`,
    `ptype T`, `info line FILE:N` or `backtrace`. For anything else it names the right tool."""
    async with ctx.targets.use(target, Console) as console:
        return Transcript(await console.query(command, Scope(thread, frame)), offset)


@tool("expert")
async def load_source_map(ctx: Context, path: Text) -> LoadedMap:
    """Give lines to code without debug information, from a JSON file of address ranges. Stacks,
    probes, steps and callers then have them, while the module and the sources match its hashes."""
    return await asyncio.to_thread(ctx.targets.source_maps.load, ctx.policy.inside(path))


@tool("expert")
async def follow_log(
    ctx: Context,
    path: Text,
    target: Live | None = None,
    from_start: bool = False,
    stop: bool = False,
) -> Following:
    """Put each new line of a log file into `events`, through rotation and truncation. The file is
    in the workspace, or `target` has it open for writing."""
    named = Path(os.path.abspath(ctx.policy.workspace / os.path.expanduser(path)))
    if stop:
        return ctx.logs.stop(named)
    address, resolve = NO_TARGET, partial(ctx.policy.inside, path)
    if target is not None:
        address = await _running(ctx, target)
        if (real := Path(os.path.realpath(named))) in written_files(address):
            resolve = partial(Path, real)
    return ctx.logs.follow(named, address, resolve, from_start)


@tool("expert", Effect.CHANGES)
async def capture_endpoint(ctx: Context, target: Live) -> CaptureEndpoint:
    """The loopback URL and token with which a running program can post JSON events of its own to
    `events`. Programs from `run` and `launch` have both in their environment."""
    address = await _running(ctx, target)
    return ctx.capture.endpoint(address, liveness(address))


@tool("expert")
async def note(
    ctx: Context, text: Text, events: Annotated[list[int], Field(min_length=1, max_length=32)]
) -> Event:
    """Record your judgement in `events`, where it is shown as one. It must cite the numbers of the
    events that it rests on."""
    if not text.strip():
        raise InvivoError(Code.BAD_ARGUMENTS, "`text` is empty", "Say what the events show")
    cited = {number: ctx.events.get(number) for number in events}
    if missing := [str(number) for number, event in cited.items() if event is None]:
        what = f"there is no event {', '.join(missing)}"
        raise InvivoError(Code.NOT_FOUND, what, "`events` shows each one's number before its time")
    observed = [x for x in cited.values() if x and x.kind is not EventKind.NOTE]
    if not observed:
        what = "a judgement cannot rest on judgements alone"
        raise InvivoError(Code.BAD_ARGUMENTS, what, "Cite an event that was observed")
    target = observed[0].target
    return ctx.events.add(target, EventKind.NOTE, "", printable(text), cites=tuple(cited))


async def _running(ctx: Context, target: str) -> str:
    async with ctx.targets.use(target, protocols.Target) as found:
        info = found.info()
    if "process" not in info.kind or info.state == "exited":
        what = f"{info.address} is not running"
        raise InvivoError(Code.NOT_FOUND, what, "`launch` the program, or give a pid")
    return info.address
