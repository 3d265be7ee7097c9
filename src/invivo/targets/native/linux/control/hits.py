"""Whether a probe that was reached counts as hit, and what it shows."""

import dataclasses
from collections.abc import Sequence

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions import Expression
from invivo.core.values import Status, Value
from invivo.formats.x86_64 import Registers
from invivo.targets.api.control import IN_A_HIT, Hit
from invivo.targets.api.model import Frame, Thread
from invivo.targets.control.probe_state import ProbeState
from invivo.targets.native.linux.control.binding import ANY_EXCEPTION, PANIC, BreakpointSites
from invivo.targets.native.symbols.gdb import evaluation
from invivo.targets.native.symbols.gdb.stacks import Unwinder


async def at_breakpoint(
    binding: BreakpointSites, active: ProbeState, unwinder: Unwinder, tid: int, registers: Registers
) -> Hit | None:
    hit = Hit(active.id, 0, tid)
    if not active.probe.throws:
        return await _counted(binding, active, unwinder, hit, in_user_code=False)
    reader = binding.debuggee.reader
    thrown = await reader.ask("thrown", type_info=registers["rsi"], thrown_object=registers["rdi"])
    if not active.is_for(thrown["types"]):
        return None
    hit = dataclasses.replace(hit, thrown=thrown["types"][0], message=thrown["message"])
    return await _counted(binding, active, unwinder, hit, in_user_code=True)


async def at_panic(
    binding: BreakpointSites, active: ProbeState, unwinder: Unwinder, tid: int
) -> Hit | None:
    if active.probe.throws not in (ANY_EXCEPTION, PANIC):
        return None
    return await _counted(binding, active, unwinder, Hit(active.id, 0, tid, thrown=PANIC), True)


async def at_write(
    binding: BreakpointSites, active: ProbeState, unwinder: Unwinder, tid: int
) -> Hit | None:
    watch = binding.watches[active]
    before, watch.content = watch.content, watch.cell.content
    if watch.cell.owner and not await binding.debuggee.is_live(*watch.cell.owner):
        del binding.watches[active]
        await binding.plant()
        active.expired = True
        active.watching, active.pending = "", f"{watch.cell.owner[1].function} has returned"
        return None
    if before == watch.content:
        return None
    hit = Hit(
        active.id,
        0,
        tid,
        before=await watch.cell.show(before),
        after=await watch.cell.show(watch.content),
    )
    return await _counted(binding, active, unwinder, hit, in_user_code=True)


async def _counted(
    binding: BreakpointSites, active: ProbeState, unwinder: Unwinder, hit: Hit, in_user_code: bool
) -> Hit | None:
    probe, debuggee = active.probe, binding.debuggee
    unwinder.look_at(hit.thread)
    level = (await debuggee.position(unwinder)).user_frame.index if in_user_code else 0
    if probe.when:
        (value,) = await _evaluate(binding, [active.condition], level)
        if value.status is not Status.OK:
            hit = dataclasses.replace(hit, problem=value.note or "it is optimised out")
        elif value.text == "false":
            return None
    active.count += not hit.problem
    if active.count < probe.hits and not hit.problem:
        return None
    frame = await unwinder.frame(hit.thread, level)
    values = await _evaluate(binding, active.shown, level)
    if not probe.show and not probe.stop and probe.where and not probe.changes:
        values = await _variables(unwinder, hit.thread, frame)
    return dataclasses.replace(hit, number=active.count, frame=frame, values=values)


async def _evaluate(
    binding: BreakpointSites, expressions: Sequence[Expression], frame: int
) -> tuple[Value, ...]:
    target = binding.debuggee.target
    try:
        return (
            await evaluation.evaluate(target.reader, target.index, expressions, frame, IN_A_HIT)
            if expressions
            else ()
        )
    except InvivoError as error:
        if error.code is not Code.NOT_FOUND:
            raise
        return tuple(
            Value(each.text, status=Status.UNREADABLE, note=error.what) for each in expressions
        )


async def _variables(unwinder: Unwinder, tid: int, frame: Frame) -> tuple[Value, ...]:
    thread = await unwinder.with_variables(Thread(tid, frames=(frame,)), [frame], IN_A_HIT)
    return tuple(each for each in thread.frames[0].variables or () if not each.uninitialised)
