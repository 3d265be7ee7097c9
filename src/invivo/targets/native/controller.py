"""Stops, steps and pauses in machine code. How a step is carried out is each port's own."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from invivo.core.errors import Code, InvivoError
from invivo.targets.api.control import AT_A_STOP, Action, Hit, Reason, Stop
from invivo.targets.api.model import Thread
from invivo.targets.common.serving import not_stopped
from invivo.targets.control.stops import StopRecord, StopState
from invivo.targets.native.events import Stopped, Suspended, Trapped
from invivo.targets.native.image import translating_os_errors
from invivo.targets.native.port import Debuggee, ProcessControl
from invivo.targets.native.process_tree import ProcessTree

_DEPTH = 32


class Controller:
    """Decides which suspended process stops for the user. Each method needs the runner's lock."""

    def __init__(
        self, control: ProcessControl, tree: ProcessTree, on_change: Callable[[], None]
    ) -> None:
        self.stops: StopState[Debuggee] = StopState(on_change)
        self.control = control
        self._tree = tree
        self._stepping: Debuggee | None = None
        self._wants_pause = False

    @property
    def current_pid(self) -> int:
        """The process that stopped last, else the one that stands for the program."""
        latest = self.stops.latest
        return latest.stop.pid if latest else self._tree.main

    def require_stop(self) -> StopRecord[Debuggee]:
        if self.stops.current is None:
            raise not_stopped()
        return self.stops.current

    async def begin(self, action: Action) -> None:
        if action is Action.PAUSE:
            await self._request_pause()
        elif action is not Action.CONTINUE:
            record = self.require_stop()
            self._end_step()
            await record.detail.begin_step(action, record.stop.thread.id, record.stop.hit)
            self._stepping = record.detail
            await self._resume(record.stop.pid)
        elif self.stops.stop:
            await self._resume(self.stops.stop.pid)

    async def handle_event(
        self, event: Suspended, stopped: Stopped | None, hits: Sequence[Hit]
    ) -> bool:
        """Returns whether the process stays stopped. `hits` are those that stop it."""
        stepping = self._stepping
        if hits:
            await self._stop(self.control.open(event.pid), event.tid, Reason.PROBE, hits[0])
        elif isinstance(stopped, Trapped):
            await self._stop(self.control.open(event.pid), event.tid, Reason.TRAP)
        elif self._wants_pause and event.pid == self.current_pid and not event.is_exiting:
            await self._pause(self.control.open(event.pid))
        elif stopped and stepping and stepping.pid == event.pid:
            if not await stepping.is_step_over(stopped):
                return False
            await self._stop(stepping, event.tid, Reason.STEP)
        else:
            return False
        return True

    async def stop_without_frames(self, event: Suspended, error: InvivoError) -> bool:
        """A stop that cannot be described is still a stop: running on would lose it for good."""
        debuggee = self.control.debuggees.get(event.pid)
        if not (debuggee and event.at_breakpoint and self.control.is_alive(event.pid)):
            return False
        with suppress(InvivoError):
            await debuggee.stop_other_threads()
        thread = Thread(event.tid, partial=error.what)
        stop = Stop(0, Reason.PROBE, event.pid, thread, notes=(str(error),))
        self._add(StopRecord(stop, None, debuggee))
        return True

    async def after_write(self) -> None:
        """Read the stop's variables again. The write stands even if they cannot be shown."""
        record = self.require_stop()
        debuggee, stop = record.detail, record.stop
        debuggee.forget_values()
        with suppress(InvivoError, OSError):
            selected = await debuggee.select(stop.thread.id, _is_after_write(stop.hit))
            frames = stop.thread.user_frames[:1]
            self.stops.update_thread(await selected.with_variables(stop.thread, frames, AT_A_STOP))

    def forget(self, pid: int) -> None:
        """The process has ended, or has executed another program."""
        if self._stepping and self._stepping.pid == pid:
            self._stepping = None
        self.stops.discard(lambda each: each.stop.pid == pid)

    async def _request_pause(self) -> None:
        if self.stops.current:
            return
        debuggee = self.control.open(self.current_pid)
        was_running = await debuggee.suspend()
        # If it was suspended already, the event that says so is on its way, and pauses it.
        self._wants_pause = True
        if was_running:
            try:
                with translating_os_errors():
                    await self._pause(debuggee)
            except InvivoError:
                self._end_step()
                await self.control.resume(debuggee.pid)
                raise

    async def _pause(self, debuggee: Debuggee) -> None:
        self._wants_pause = False
        await debuggee.stop_other_threads()
        tids = await debuggee.thread_ids()
        if not tids:
            what = "no thread could be stopped"
            raise InvivoError(Code.BUSY, what, "They are in the kernel; call again")
        last = self.stops.previous.stop.thread.id if self.stops.previous else 0
        await self._stop(debuggee, last if last in tids else tids[0], Reason.PAUSE)

    async def _stop(
        self, debuggee: Debuggee, tid: int, reason: Reason, hit: Hit | None = None
    ) -> None:
        await debuggee.stop_other_threads()
        selected = await debuggee.select(tid, _is_after_write(hit))
        frame, call = await selected.user_frame()
        returned = None
        if reason is Reason.STEP:
            # Steps come in numbers, so each reads only the frame that it is in.
            thread = Thread(tid, selected.name, (frame,))
            returned = await debuggee.returned_value(tid)
        else:
            thread = await selected.unwind(_DEPTH)
        thread = await selected.with_variables(thread, thread.user_frames[:1], AT_A_STOP)
        notes = (*selected.notes, *_ended_call(hit, thread))
        stop = Stop(0, reason, debuggee.pid, thread, hit, returned=returned, notes=notes)
        self._add(StopRecord(stop, call, debuggee))

    def _add(self, record: StopRecord[Debuggee]) -> None:
        self._wants_pause = False
        self._end_step()
        self.stops.add(record)

    def _end_step(self) -> None:
        if self._stepping:
            self._stepping.end_step()
        self._stepping = None

    async def _resume(self, pid: int) -> None:
        self.stops.resume()
        await self.control.resume(pid)
        self.stops.show_next()


def _ended_call(hit: Hit | None, thread: Thread) -> list[str]:
    """A hit with `$return` has the frame in which its call began."""
    if hit is None or hit.frame is None or hit.after or hit.thrown or not thread.frames:
        return []
    has_ended = thread.frames[0].address != hit.frame.address
    return [f"{hit.frame.function} has just ended, so this is its caller"] if has_ended else []


def _is_after_write(hit: Hit | None) -> bool:
    return hit is not None and hit.after is not None
