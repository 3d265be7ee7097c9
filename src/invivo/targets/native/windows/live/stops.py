"""What is shown of a thread that has stopped."""

import dataclasses
from dataclasses import dataclass

from invivo.formats.windows.minidump import ThreadState
from invivo.targets.api.control import AT_A_STOP, Hit, Reason, Stop
from invivo.targets.api.model import Thread
from invivo.targets.native.symbols.pdb.image import Snapshot
from invivo.targets.native.windows.live.hits import just_before
from invivo.targets.native.windows.live.member import Debuggee
from invivo.targets.native.windows.live.position import FrameId, call_of, users_level
from invivo.targets.native.windows.live.stepping import Step

_DEPTH = 32


@dataclass(frozen=True)
class StopRecord:
    """A process that is held for the user. `state` has the thread's true registers."""

    member: Debuggee
    state: ThreadState
    call: FrameId | None
    stop: Stop


def describe_stop(
    member: Debuggee,
    state: ThreadState,
    reason: Reason,
    before: StopRecord | None,
    hit: Hit | None = None,
    step: Step | None = None,
) -> StopRecord:
    shown = just_before(state) if hit and hit.after else state
    member.image.held = Snapshot([shown])
    unwinder = member.unwinder()
    own = users_level(unwinder, shown)
    if step and own:
        thread, levels = Thread(state.id, state.name, (unwinder.describe(own),)), [own]
    else:
        thread, levels = member.reader.thread(unwinder, shown, _DEPTH)
    thread = unwinder.with_variables(thread, levels, thread.user_frames[:1], AT_A_STOP)
    call = call_of(own) if own else None
    is_same_call = before and call and (before.member, before.call) == (member, call)
    earlier = before.stop.thread.user_frames[0].variables if before and is_same_call else None
    returned = step.returned(state) if step else None
    return StopRecord(
        member,
        state,
        call,
        Stop(0, reason, member.pid, thread, hit, earlier, returned, unwinder.notes),
    )


def with_fresh_values(standing: StopRecord) -> StopRecord:
    """After a write. Otherwise the next step would take it for the program's own change."""
    stop = standing.stop
    fresh = describe_stop(standing.member, standing.state, stop.reason, None, stop.hit).stop
    return dataclasses.replace(
        standing, stop=dataclasses.replace(stop, thread=fresh.thread, earlier=None)
    )
