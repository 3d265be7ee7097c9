"""Whether a probe that was reached counts as hit, and what it shows."""

import dataclasses
from collections.abc import Iterator

from invivo.core.errors import InvivoError
from invivo.core.values import Status
from invivo.formats.windows.minidump import ThreadState
from invivo.targets.api.control import IN_A_HIT, Hit
from invivo.targets.control.probe_state import ProbeState
from invivo.targets.native.symbols.pdb.reader import evaluated
from invivo.targets.native.symbols.pdb.stacks import StackFrame, Unwinder
from invivo.targets.native.windows.live import binding
from invivo.targets.native.windows.live.member import Debuggee
from invivo.targets.native.windows.live.position import users_level


def at_a_stop(member: Debuggee, state: ThreadState, target: str) -> Iterator[Hit | None]:
    unwinder = member.unwinder()
    for active in member.places.get(state.registers["rip"], ()):
        if not active.probe.changes:
            yield _counted(
                unwinder, next(unwinder.levels(state)), active, Hit(active.id, 0, state.id)
            )
        elif active not in member.watches:
            begin_watch(member, active, target)
    for active, watch in list(member.watches.items()):
        before, watch.content = watch.content, watch.cell.content
        if before == watch.content:
            continue
        if watch.cell.owner and not watch.cell.is_live:
            del member.watches[active]
            active.expired, active.watching = True, ""
            active.pending = f"{watch.cell.owner[1].function} has returned"
            continue
        old, new = (watch.cell.slot.show(watch.cell.label, x) for x in (before, watch.content))
        level = users_level(unwinder, just_before(state))
        yield _counted(unwinder, level, active, Hit(active.id, 0, state.id, before=old, after=new))


def at_a_throw(
    member: Debuggee, state: ThreadState, active: ProbeState, types: list[str], message: str
) -> Hit | None:
    if not active.probe.throws or not active.is_for(types):
        return None
    unwinder, thrown = member.unwinder(), next(iter(types), "an exception")
    hit = Hit(active.id, 0, state.id, thrown=thrown, message=message)
    return _counted(unwinder, users_level(unwinder, state), active, hit)


def begin_watch(member: Debuggee, active: ProbeState, target: str) -> None:
    try:
        binding.watch(member, active, target)
    except InvivoError as error:
        active.pending = error.what


def just_before(state: ThreadState) -> ThreadState:
    """The processor stops after a write, which can be on the next line already."""
    return state._replace(registers={**state.registers, "rip": state.registers["rip"] - 1})


def _counted(
    unwinder: Unwinder, level: StackFrame | None, active: ProbeState, hit: Hit
) -> Hit | None:
    probe = active.probe
    if probe.when:
        ((truth,), _unknown) = evaluated(unwinder, level, [active.condition], IN_A_HIT)
        if truth.text == "false":
            return None
        if truth.status is not Status.OK:
            hit = dataclasses.replace(hit, problem=truth.note or "it is optimised out")
    active.count += not hit.problem
    if active.count < probe.hits and not hit.problem:
        return None
    values = evaluated(unwinder, level, active.shown, IN_A_HIT)[0]
    if level and probe.where and not (probe.show or probe.stop or probe.changes):
        values = tuple(x for x in unwinder.variables(level, IN_A_HIT) or () if not x.uninitialised)
    frame = unwinder.describe(level) if level else None
    return dataclasses.replace(hit, number=active.count, frame=frame, values=values)
