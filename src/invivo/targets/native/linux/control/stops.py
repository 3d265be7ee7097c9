"""What is shown of a thread that has stopped."""

import dataclasses
from dataclasses import dataclass

from invivo.core.slots import Slot
from invivo.core.values import Value
from invivo.formats.x86_64 import Registers
from invivo.targets.api.control import AT_A_STOP, Hit, Reason, Stop
from invivo.targets.api.model import Thread
from invivo.targets.native.linux.control.binding import BreakpointSites
from invivo.targets.native.linux.control.position import Position
from invivo.targets.native.linux.control.stepping import Step
from invivo.targets.native.symbols.gdb.stacks import Unwinder

_DEPTH = 32


@dataclass(frozen=True)
class StopRecord:
    """A process that is held for the user. `registers` are the thread's true ones."""

    binding: BreakpointSites
    registers: Registers
    position: Position | None
    stop: Stop


async def describe_stop(
    binding: BreakpointSites,
    unwinder: Unwinder,
    registers: Registers,
    reason: Reason,
    before: StopRecord | None,
    *,
    hit: Hit | None = None,
    step: Step | None = None,
    position: Position | None = None,
) -> StopRecord:
    debuggee = binding.debuggee
    assert debuggee.process.held is not None
    state = debuggee.process.held.threads[0]
    unwinder.look_at(state.id)
    position = position or await debuggee.position(unwinder)
    frame = position.user_frame
    if reason is Reason.STEP:
        thread = Thread(state.id, state.name, (frame,))
    else:
        thread = await unwinder.thread(state, _DEPTH)
    thread = await unwinder.with_variables(thread, thread.user_frames[:1], AT_A_STOP)
    earlier = None
    if before and before.position and _call(before.position) == _call(position):
        earlier = before.stop.thread.user_frames[0].variables
    returned = await _returned(step, position, registers) if step else None
    stop = Stop(0, reason, debuggee.pid, thread, hit, earlier, returned, unwinder.notes)
    return StopRecord(binding, registers, position, stop)


async def with_fresh_values(standing: StopRecord) -> StopRecord:
    """After a write. Otherwise the next step would take it for the program's own change."""
    thread = standing.stop.thread
    unwinder = standing.binding.debuggee.unwinder()
    thread = await unwinder.with_variables(thread, thread.user_frames[:1], AT_A_STOP)
    stop = dataclasses.replace(standing.stop, thread=thread, earlier=None)
    return dataclasses.replace(standing, stop=stop)


def numbered(standing: StopRecord, revision: int) -> StopRecord:
    return dataclasses.replace(standing, stop=dataclasses.replace(standing.stop, revision=revision))


def _call(position: Position) -> object:
    return position.call(position.user or 0), position.user_frame.function


async def _returned(step: Step, position: Position, registers: Registers) -> Value | None:
    if step.leaving is None or position.pc != step.return_address:
        return None
    found = await step.binding.debuggee.reader.ask("returned_by", address=step.leaving)
    if found is None:
        return None
    slot = Slot(**found)
    register = registers["xmm0" if slot.encoding == "float" else "rax"]
    return slot.show(f"{step.function}()", register.to_bytes(16, "little")[: slot.size])
