"""Where the probes are in one process, as its libraries come and go."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from invivo.targets.api.control import Hit
from invivo.targets.api.model import Frame
from invivo.targets.native.events import Stopped
from invivo.targets.native.frameless import Frameless
from invivo.targets.native.port import (
    NO_FRAME,
    Breakpoints,
    CodeLocations,
    Debuggee,
    HitRule,
    StoppedThread,
)
from invivo.targets.native.probe_state import OPTIMISED_OUT, ProbeState, names_in
from invivo.targets.native.returns import INLINED, OpenCalls
from invivo.targets.native.watches import Watches

MAX_PLACES = 1024
LEFT_OUT = "; this copy of the code is left out from now on"


class BreakpointSites:
    """The breakpoints and watchpoints of the probes in one process. `target` is the root's pid.

    Probes stop the program only if it is `under_control`.
    """

    def __init__(
        self, debuggee: Debuggee, target: str, under_control: bool, calls: OpenCalls
    ) -> None:
        self.debuggee = debuggee
        self.watches = Watches(debuggee, target)
        self._calls = calls
        self._under_control = under_control
        self._addresses: dict[ProbeState, dict[int, Frame]] = {}
        # A place at the head of a loop counts only for a thread that has just passed the entry.
        self._entries: dict[ProbeState, Mapping[int, int]] = {}
        self._entered: set[tuple[ProbeState, int, int]] = set()
        self._modules: Sequence[object] = ()

    @property
    def is_empty(self) -> bool:
        return not (self._addresses or self.watches.active)

    async def resolve(self, probes: Sequence[ProbeState]) -> None:
        """Find the places of these probes, and forget all others. The process can be running."""
        modules = await self.debuggee.update_modules(with_symbols=bool(probes))
        known = self._addresses if modules == self._modules else {}
        self._addresses = {x: known[x] if x in known else await self._resolve(x) for x in probes}
        self._entries = {x: each for x, each in self._entries.items() if x in self._addresses}
        self._entered = {each for each in self._entered if each[0] in self._addresses}
        self._modules = modules

    async def insert(self, added: Collection[ProbeState] = ()) -> None:
        """Have what was resolved in the process. A watch of `added` must begin."""
        watches = self.watches
        watches.active = {x: each for x, each in watches.active.items() if x in self._addresses}
        self._calls.keep_only(self._addresses)
        blocked = set(await self._set_breakpoints())
        await watches.insert()
        for state, addresses in self._addresses.items():
            if blocked.intersection(addresses):
                state.pending = f"in process {self.debuggee.pid} a trace's hook is in the way"
            if not state.probe.changes or state.probe.where or state in watches.active:
                continue
            if state in added:
                await watches.begin(state)
            elif not state.is_expired:
                await watches.try_to_begin(state)

    async def hits(self, event: Stopped) -> list[Hit]:
        """Apply the hit rule to each probe that the stopped thread has reached."""
        before = self._what_is_awaited()
        found = await self._calls.ended_by(event, self.debuggee)
        for state, addresses in list(self._addresses.items()):
            if event.thrown and state.catches(event.thrown.types):
                thrown = next(iter(event.thrown.types), "an exception")
                hit = Hit(state.id, 0, event.tid, thrown=thrown, message=event.thrown.message)
                thread = await self.debuggee.select(event.tid)
                frame = (await thread.user_frame())[0].index
                found += filter(None, [await state.reached(thread, hit, frame)])
            elif self._is_reached(state, event) and event.pc in addresses:
                found += await self._at_place(state, event)
        found += await self.watches.hits(event)
        if self._what_is_awaited() != before:
            await self._set_breakpoints()
        return found

    def _is_reached(self, state: ProbeState, event: Stopped) -> bool:
        entries = self._entries.get(state, {})
        heads = (head for head, entry in entries.items() if entry == event.pc)
        self._entered.update((state, head, event.tid) for head in heads)
        if event.pc not in entries:
            return True
        has_entered = (state, event.pc, event.tid) in self._entered
        self._entered.discard((state, event.pc, event.tid))
        return has_entered

    async def _at_place(self, state: ProbeState, event: Stopped) -> list[Hit]:
        if state in self.watches.active:
            return []
        addresses, hit = self._addresses[state], Hit(state.id, 0, event.tid)
        thread, frame = await self.debuggee.select(event.tid), addresses[event.pc].index
        if frame == NO_FRAME:
            thread, frame = Frameless(thread, addresses[event.pc]), 0
        if state.probe.changes:
            found = await self._begin_watch(state, thread, hit, frame)
        elif state.probe.is_at_return:
            found = await self._calls.begin(state, thread, hit, frame)
        else:
            found = list(filter(None, [await state.reached(thread, hit, frame)]))
        if found and found[-1].problem in (INLINED, OPTIMISED_OUT) and len(addresses) > 1:
            # That is said once. The probe stays for the copies in which `when` can be evaluated.
            del addresses[event.pc]
            found[-1] = replace(found[-1], problem=found[-1].problem + LEFT_OUT)
        return found

    async def _begin_watch(
        self, state: ProbeState, thread: StoppedThread, hit: Hit, frame: int
    ) -> list[Hit]:
        condition = await state.evaluate_condition(thread, frame)
        if condition.problem:
            return [state.numbered(await state.with_values(thread, hit, frame), condition)]
        if condition.holds:
            await self.watches.try_to_begin(state, frame or None)
        return []

    def _what_is_awaited(self) -> object:
        """What a hit can change about the breakpoints."""
        probes = [
            (len(addresses), each.rule(self._under_control).stops, each in self.watches.active)
            for each, addresses in self._addresses.items()
        ]
        returns = self._calls.return_addresses | self.watches.return_addresses
        return probes, returns, set(self._entered)

    async def _set_breakpoints(self) -> Collection[int]:
        code: dict[int, list[HitRule]] = {}
        stops_at_writes = False
        for state, addresses in self._addresses.items():
            probe, rule = state.probe, state.rule(self._under_control)
            if probe.changes:
                stops_at_writes |= rule.stops and (rule.when is None or bool(probe.where))
                # Its place is only where the watch begins.
                rule = HitRule(when=rule.when)
            for address, place in addresses.items() if state not in self.watches.active else ():
                if entry := self._entries[state].get(address):
                    code.setdefault(entry, []).append(HitRule())
                else:
                    code.setdefault(address, []).append(rule._replace(frame=place.index))
        heads = {address for _state, address, _tid in self._entered}
        for address in heads | self._calls.return_addresses | self.watches.return_addresses:
            code.setdefault(address, []).append(HitRule())
        catches = {each.probe.throws for each in self._addresses if each.probe.throws}
        follows_unwinding = any(each.probe.is_at_return for each in self._addresses)
        return await self.debuggee.set_breakpoints(
            Breakpoints(code, catches, bool(self._addresses), stops_at_writes, follows_unwinding)
        )

    async def _resolve(self, state: ProbeState) -> dict[int, Frame]:
        probe = state.probe
        if probe.throws:
            if caught := self.debuggee.what_is_caught(probe.throws):
                state.pending, state.watching = "", caught
            elif not state.watching:
                state.pending = "no C++ or Rust runtime is loaded"
        if not probe.where:
            return {}
        found = await self.debuggee.resolve(probe)
        # The C library has functions of its own called `transfer` or `update`.
        places = [each for each in found.places if not each.library] or list(found.places)
        if len(places) > MAX_PLACES:
            what = f"it has {len(places)} places, and the limit is {MAX_PLACES}"
            state.pending = f"{what}; give a longer name, or the line of a call"
            return {}
        places = await self._that_know(names_in(probe, only_when=True), places)
        if probe.file_and_line:
            places = await self._that_know(names_in(probe), places)
        self._entries[state] = found.entries
        if places:
            state.places = _for_display(places)
            state.pending = _why_not_watching(state) if probe.changes else ""
        elif not state.places:
            state.pending, state.has_no_code = _why_unbound(state, found), found.is_file_known
        return {each.address: each for each in reversed(places) if each.address}

    async def _that_know(self, names: Sequence[str], places: list[Frame]) -> list[Frame]:
        """Leave out a function that lacks names which another has, as around a line's lambda."""
        framed = [each for each in places if each.index != NO_FRAME]
        if not names or len({each.function for each in framed}) < 2:
            return places
        lacking: dict[str, set[str]] = {}
        unknown = await self.debuggee.unknown_names(framed, names)
        for place, own in zip(framed, unknown, strict=True):
            lacking[place.function] = lacking.get(place.function, set(names)).intersection(own)
        worse = {name for name, own in lacking.items() if any(x < own for x in lacking.values())}
        return [each for each in places if each.function not in worse]


def _for_display(places: Sequence[Frame]) -> tuple[Frame, ...]:
    """One for each line and function. The instances of a template go by its name."""
    shown: dict[object, Frame] = {}
    for place in (replace(each, index=0) for each in places):
        template = re.sub(r"(?<=\w)(?<!operator)<.*>", "", place.function)
        key = place.file, place.line, template.rpartition("::")[2]
        first = shown.setdefault(key, place)
        if first.function != place.function:
            shown[key] = replace(first, function=template)
    return tuple(shown.values())


def _why_not_watching(state: ProbeState) -> str:
    if state.watching:
        return ""
    return "not reached yet with `when` true" if state.probe.when else "not reached yet"


def _why_unbound(state: ProbeState, found: CodeLocations) -> str:
    if state.probe.file_and_line is None:
        what = f"no loaded module has a function `{state.probe.where}`"
    elif found.is_file_known:
        return "{} has no code at or after line {}".format(*state.probe.file_and_line)
    else:
        what = f"no loaded module has debug information for {state.probe.file_and_line[0]}"
    return f"{what}; {found.advice}" if found.advice else what
