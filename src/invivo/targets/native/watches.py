"""The memory that probes with `changes` watch in one process."""

from contextlib import suppress
from dataclasses import dataclass

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions import parse
from invivo.targets.api.control import Hit
from invivo.targets.api.protocols import Scope
from invivo.targets.native.events import Stopped
from invivo.targets.native.image import read_word
from invivo.targets.native.lvalues import MemoryLvalue
from invivo.targets.native.port import Debuggee
from invivo.targets.native.probe_state import ProbeState


@dataclass
class Watch:
    """Watched memory, and its content when it was last looked at.

    A local that a `when` chose is given up at its function's `return_address`, since the next call
    can have its own in the same place.
    """

    lvalue: MemoryLvalue
    content: bytes
    return_address: int | None = None


class Watches:
    """The watchpoints of one process. `target` is the root's pid."""

    def __init__(self, debuggee: Debuggee, target: str) -> None:
        self.active: dict[ProbeState, Watch] = {}
        self._debuggee = debuggee
        self._target = target

    @property
    def return_addresses(self) -> set[int]:
        return {each.return_address for each in self.active.values() if each.return_address}

    async def begin(self, state: ProbeState, frame: int | None = None) -> None:
        """Begin to watch, from a frame of the thread that is selected, if one is."""
        debuggee, expression = self._debuggee, parse(state.probe.changes)
        lvalue = await MemoryLvalue.locate(debuggee, self._target, expression, Scope(frame=frame))
        watch = self.active[state] = Watch(lvalue, lvalue.content)
        if not await self.insert():
            del self.active[state]
            room = f"{debuggee.arch.watchpoints} watches of {debuggee.arch.pointer_size} bytes"
            what = f"`{lvalue.label}` cannot be watched: the processor has {room}"
            raise InvivoError(Code.TOO_LARGE, what, "Watch one member, or remove another watch")
        if lvalue.owner and state.probe.where and state.probe.when:
            size = debuggee.arch.pointer_size
            watch.return_address = read_word(debuggee.read, lvalue.owner[1].base - size, size)
        state.pending = ""
        state.watching = f"{lvalue.slot.stored_size} bytes at {lvalue.slot.address:#x}"
        if caveat := debuggee.watch_caveat():
            state.watching += f" ({caveat})"

    async def try_to_begin(self, state: ProbeState, frame: int | None = None) -> None:
        try:
            await self.begin(state, frame)
        except InvivoError as error:
            state.pending = error.what

    async def insert(self) -> bool:
        """Returns False if the processor has no room for them."""
        arch, slots = self._debuggee.arch, (each.lvalue.slot for each in self.active.values())
        spans = {span for x in slots for span in arch.watch_spans(x.address, x.stored_size)}
        has_room = len(spans) <= arch.watchpoints
        return has_room and await self._debuggee.set_watchpoints(sorted(spans))

    def accept_writes(self) -> None:
        """invivo has written memory, which no watch is to take for a change by the program."""
        for watch in self.active.values():
            with suppress(InvivoError):
                watch.content = watch.lvalue.content

    async def hits(self, event: Stopped) -> list[Hit]:
        found = []
        for state, watch in list(self.active.items()):
            if event.may_have_written:
                found.append(await self._at_write(state, event.tid))
            elif event.pc == watch.return_address and (owner := watch.lvalue.owner):
                await self._debuggee.select(event.tid)
                if not await self._debuggee.is_live(*owner):
                    await self._end(state)
                    state.watching += f", until {owner[1].function} returned"
        return [each for each in found if each]

    async def _at_write(self, state: ProbeState, tid: int) -> Hit | None:
        watch = self.active[state]
        lvalue, before = watch.lvalue, watch.content
        watch.content = lvalue.content
        if watch.content == before:
            return None
        thread = await self._debuggee.select(tid, after_write=True)
        if lvalue.owner and not await self._debuggee.is_live(*lvalue.owner):
            await self._end(state)
            state.watching, state.pending = "", f"{lvalue.owner[1].function} has returned"
            return None
        old, new = await lvalue.show(before), await lvalue.show(watch.content)
        hit = Hit(state.id, 0, tid, before=old, after=new)
        return await state.reached(thread, hit, (await thread.user_frame())[0].index)

    async def _end(self, state: ProbeState) -> None:
        del self.active[state]
        state.is_expired = True
        await self.insert()
