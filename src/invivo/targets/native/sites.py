"""Where the probes are in one process, as its libraries come and go."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions import parse
from invivo.targets.api.control import Hit
from invivo.targets.api.protocols import Scope
from invivo.targets.native.events import Stopped
from invivo.targets.native.lvalues import MemoryLvalue
from invivo.targets.native.port import Breakpoints, Debuggee, HitRule
from invivo.targets.native.probe_state import ProbeState

_MAX_PLACES = 256


@dataclass
class Watch:
    """Watched memory, and its content when it was last looked at."""

    lvalue: MemoryLvalue
    content: bytes


class BreakpointSites:
    """The breakpoints and watchpoints of the probes in one process. `target` is the root's pid.

    Probes stop the program only if it is `under_control`.
    """

    def __init__(self, debuggee: Debuggee, target: str, under_control: bool) -> None:
        self.debuggee = debuggee
        self.watches: dict[ProbeState, Watch] = {}
        self._target = target
        self._under_control = under_control
        self._addresses: dict[ProbeState, list[int]] = {}
        self._modules: Sequence[object] = ()

    @property
    def is_empty(self) -> bool:
        return not (self._addresses or self.watches)

    async def resolve(self, probes: Sequence[ProbeState]) -> None:
        """Find the places of these probes, and forget all others. The process can be running."""
        modules = await self.debuggee.update_modules(with_symbols=bool(probes))
        known = self._addresses if modules == self._modules else {}
        self._addresses = {x: known[x] if x in known else await self._resolve(x) for x in probes}
        self._modules = modules

    async def insert(self, added: Collection[ProbeState] = ()) -> None:
        """Have what was resolved in the process. A watch of `added` must begin."""
        blocked = set(await self.debuggee.set_breakpoints(self._wanted()))
        self.watches = {x: watch for x, watch in self.watches.items() if x in self._addresses}
        await self._set_watchpoints()
        for state, addresses in self._addresses.items():
            if blocked.intersection(addresses):
                state.pending = f"in process {self.debuggee.pid} a trace's hook is in the way"
            if not state.probe.changes or state.probe.where or state in self.watches:
                continue
            if state in added:
                await self._watch(state)
            elif not state.is_expired:
                await self._try_to_watch(state)

    async def hits(self, event: Stopped) -> list[Hit]:
        """Apply the hit rule to each probe that the stopped thread has reached."""
        found = []
        counting = [each for each in self._addresses if each.count + 1 < each.probe.hits]
        for state, addresses in list(self._addresses.items()):
            hit = Hit(state.id, 0, event.tid)
            if event.thrown and state.catches(event.thrown.types):
                thrown = next(iter(event.thrown.types), "an exception")
                hit = Hit(state.id, 0, event.tid, thrown=thrown, message=event.thrown.message)
            elif event.pc not in addresses:
                continue
            thread = await self.debuggee.select(event.tid)
            if not state.probe.changes:
                found.append(await state.reached(thread, hit, in_user_code=bool(hit.thrown)))
            elif state not in self.watches:
                await self._try_to_watch(state)
        if event.may_have_written:
            found += [await self._at_write(each, event.tid) for each in list(self.watches)]
        if any(each.rule(self._under_control).stops for each in counting):
            await self.insert()
        return [each for each in found if each]

    def accept_writes(self) -> None:
        """invivo has written memory, which no watch is to take for a change by the program."""
        for watch in self.watches.values():
            with suppress(InvivoError):
                watch.content = watch.lvalue.content

    def _wanted(self) -> Breakpoints:
        code: dict[int, list[HitRule]] = {}
        stops_at_writes = False
        for state, addresses in self._addresses.items():
            rule = state.rule(self._under_control)
            if state.probe.changes:
                stops_at_writes |= rule.stops and rule.when is None
                # Its place is only where the watch begins.
                rule = HitRule()
            for address in addresses:
                code.setdefault(address, []).append(rule)
        catches = {each.probe.throws for each in self._addresses if each.probe.throws}
        return Breakpoints(code, catches, bool(self._addresses), stops_at_writes)

    async def _resolve(self, state: ProbeState) -> list[int]:
        probe = state.probe
        if probe.throws:
            if caught := self.debuggee.what_is_caught(probe.throws):
                state.pending, state.watching = "", caught
            elif not state.watching:
                state.pending = "no C++ or Rust runtime is loaded"
        if not probe.where:
            return []
        found, is_file_known = await self.debuggee.resolve(probe)
        # The C library has functions of its own called `transfer` or `update`.
        places = ([each for each in found if not each.library] or found)[:_MAX_PLACES]
        if places:
            state.places = tuple({(each.file, each.line): each for each in places}.values())
            state.pending = "not reached yet" if probe.changes and not state.watching else ""
        elif not state.places:
            state.pending, state.has_no_code = _why_unbound(state, is_file_known), is_file_known
        return [each.address for each in places if each.address]

    async def _watch(self, state: ProbeState) -> None:
        """Begin to watch, from the frame that is selected, if one is."""
        debuggee, expression = self.debuggee, parse(state.probe.changes)
        lvalue = await MemoryLvalue.locate(debuggee, self._target, expression, Scope())
        self.watches[state] = Watch(lvalue, lvalue.content)
        if not await self._set_watchpoints():
            del self.watches[state]
            room = f"{debuggee.arch.watchpoints} watches of {debuggee.arch.pointer_size} bytes"
            what = f"`{lvalue.label}` cannot be watched: the processor has {room}"
            raise InvivoError(Code.TOO_LARGE, what, "Watch one member, or remove another watch")
        state.pending = ""
        state.watching = f"{lvalue.slot.stored_size} bytes at {lvalue.slot.address:#x}"
        if caveat := debuggee.watch_caveat():
            state.watching += f" ({caveat})"

    async def _try_to_watch(self, state: ProbeState) -> None:
        try:
            await self._watch(state)
        except InvivoError as error:
            state.pending = error.what

    async def _set_watchpoints(self) -> bool:
        arch, slots = self.debuggee.arch, (each.lvalue.slot for each in self.watches.values())
        spans = {span for x in slots for span in arch.watch_spans(x.address, x.stored_size)}
        return len(spans) <= arch.watchpoints and await self.debuggee.set_watchpoints(sorted(spans))

    async def _at_write(self, state: ProbeState, tid: int) -> Hit | None:
        watch = self.watches[state]
        lvalue, before = watch.lvalue, watch.content
        watch.content = lvalue.content
        if watch.content == before:
            return None
        thread = await self.debuggee.select(tid, after_write=True)
        if lvalue.owner and not await self.debuggee.is_live(*lvalue.owner):
            del self.watches[state]
            await self._set_watchpoints()
            state.is_expired, state.watching = True, ""
            state.pending = f"{lvalue.owner[1].function} has returned"
            return None
        old, new = await lvalue.show(before), await lvalue.show(watch.content)
        hit = Hit(state.id, 0, tid, before=old, after=new)
        return await state.reached(thread, hit, in_user_code=True)


def _why_unbound(state: ProbeState, is_file_known: bool) -> str:
    if state.probe.file_and_line is None:
        return f"no loaded module has a function `{state.probe.where}`"
    file, line = state.probe.file_and_line
    if is_file_known:
        return f"{file} has no code at or after line {line}"
    return f"no loaded module has debug information for {file}"
