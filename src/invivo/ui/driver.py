"""Takes snapshots, and delivers each action at most once."""

import asyncio
import itertools
import secrets
import string
import time
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import cast

from invivo import plugins
from invivo.core.errors import Code, InvivoError
from invivo.core.events import Event, EventKind, EventLog
from invivo.core.pictures import Picture
from invivo.core.text import clip
from invivo.targets.api.control import Stop
from invivo.targets.api.model import TargetInfo
from invivo.targets.api.protocols import Controlled, Ended, Target
from invivo.targets.api.surfaces import DISABLED, Element, Gesture, Surface
from invivo.targets.common.serving import serves
from invivo.targets.manager import Targets
from invivo.ui.outline import Control, Outline, appearance, control, outline, rewritten_texts

_MAX_VIEWS = 64
_LOOK_AGAIN_S, _UNCHANGED_AFTER_S, _MAX_SETTLING_S = 0.1, 0.5, 1.5
# How long a debugger may take to describe a stop or a crash.
_EXPLAINING_S = 5
_EVENT_KINDS = [EventKind(x) for x in ("output", "fault", "request", "probe", "call", "dropped")]
_TAGS = len(string.ascii_lowercase) ** 3


@dataclass(frozen=True)
class Snapshot:
    """The result of `ui_snapshot`: all controls, to be shown from `offset` on."""

    target: str
    controls: tuple[Control, ...]
    offset: int = 0
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Altered:
    """A control that changed. Without `before` it appeared, and without `after` it went."""

    before: Control | None
    after: Control | None


@dataclass(frozen=True)
class Delivered:
    """The result of `ui_act`. `stop` or `ended` is set if that kept changes from showing."""

    gesture: Gesture
    control: Control
    changes: tuple[Altered, ...] = ()
    stop: Stop | None = None
    ended: Ended | None = None
    events: tuple[Event, ...] = ()
    notes: tuple[str, ...] = ()


@dataclass
class _View:
    """What the caller has been shown of a target. Only a new snapshot starts new references."""

    tag: str = ""
    known: Outline = field(default_factory=dict)
    refs: dict[Hashable, str] = field(default_factory=dict)
    snapshot: Snapshot | None = None
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    def control(self, shown: Outline, key: Hashable) -> Control:
        return control(self.refs.setdefault(key, f"{self.tag}{len(self.refs) + 1}"), *shown[key])


@dataclass(frozen=True)
class _Access:
    info: TargetInfo
    surface: Surface
    controlled: Controlled | None
    view: _View


class UiDriver:
    """Carries out `ui_snapshot`, `ui_act` and `ui_screenshot`, one at a time for each target."""

    def __init__(self, targets: Targets, events: EventLog) -> None:
        self._targets = targets
        self._events = events
        self._views: dict[str, _View] = {}
        # From a random start, so that a reference of another server is not taken for one of ours.
        self._tags = itertools.count(secrets.randbelow(_TAGS))

    async def snapshot(self, target: str, offset: int, timeout_s: float) -> Snapshot:
        async with self._access(target) as access:
            view = access.view
            if offset and view.snapshot:
                return replace(view.snapshot, offset=offset)
            shown, notes = await self._read_outline(access, timeout_s, "", may_wait=True)
            view.tag, view.known, view.refs = self._new_tag(), shown, {}
            controls = tuple(view.control(shown, key) for key in shown)
            view.snapshot = Snapshot(access.info.address, controls, offset, notes)
            return view.snapshot

    async def picture(self, target: str, timeout_s: float) -> Picture:
        async with self._access(target) as access:
            try:
                return await asyncio.wait_for(access.surface.picture(), timeout_s)
            except TimeoutError:
                raise _frozen(access, timeout_s, "") from None

    async def act(
        self, target: str, ref: str, gesture: Gesture, value: str | None, timeout_s: float
    ) -> Delivered:
        async with self._access(target) as access:
            view, address = access.view, access.info.address
            key = next((key for key, known in view.refs.items() if known == ref), None)
            if key is None:
                what = f"`{clip(ref, 20)}` is not from the latest snapshot of {address}"
                raise InvivoError(Code.STALE, what, "Take a `ui_snapshot`")
            before, _ = await self._read_outline(access, timeout_s, f"; the {gesture} was not sent")
            element = _usable(view, before, key, gesture, value)
            acted, mark = view.control(before, key), self._events.mark
            summary = f"{gesture} on {element.role}"
            self._events.add(address, EventKind.ACTION, summary, element.name)
            work = asyncio.create_task(_deliver(access, element, gesture, value, before))
            outcome = await _first_outcome(access, work, timeout_s)
            if outcome is None:
                raise _frozen(access, timeout_s, f" after the {gesture} was sent, once")
            events = tuple(self._events.since(mark, address, _EVENT_KINDS))
            if isinstance(outcome, Stop):
                return Delivered(gesture, acted, stop=outcome, events=events)
            if isinstance(outcome, Ended):
                return Delivered(gesture, acted, ended=outcome, events=events)
            changes = _changes(view, view.known, outcome, gesture is Gesture.FOCUS)
            view.known = outcome
            now = outcome[key][1] if key in outcome else None
            is_unmoved = now and value and element.options and now.value == element.value != value
            notes = ("the list still shows its old choice",) if is_unmoved else ()
            return Delivered(gesture, acted, changes, events=events, notes=notes)

    @asynccontextmanager
    async def _access(self, text: str) -> AsyncIterator[_Access]:
        """Lock the target's view but not the target, so that a stopped program can be continued."""
        async with self._targets.use(text, Target) as target:
            info = target.info()
        surface = cast(Surface, target) if serves(target, Surface) else _desktop_of(info)
        view = self._views[info.address] = self._views.pop(info.address, _View())
        while len(self._views) > _MAX_VIEWS:
            del self._views[next(iter(self._views))]
        controlled = cast(Controlled, target) if serves(target, Controlled) else None
        async with view.lock:
            yield _Access(info, surface, controlled, view)

    async def _read_outline(
        self, access: _Access, timeout_s: float, remark: str, may_wait: bool = False
    ) -> tuple[Outline, tuple[str, ...]]:
        """Read what is shown. `may_wait` gives a new program the time to open its window."""
        if access.controlled and isinstance(await access.controlled.outcome(0), Stop):
            what = f"{access.info.address} stands at a stop, so its windows do not answer{remark}"
            raise InvivoError(Code.BUSY, what, "`continue` it; `ui_screenshot` works meanwhile")
        absence: InvivoError | None = None
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_s):
                while True:
                    try:
                        tree = await access.surface.read_tree()
                    except InvivoError as error:
                        if not (may_wait and error.code is Code.NOT_FOUND):
                            raise
                        absence = error
                    else:
                        if tree.roots or not may_wait:
                            return outline(tree.roots), tuple(tree.notes)
                        what = f"{access.info.address} has no window"
                        absence = InvivoError(Code.NOT_FOUND, what, "Call again once it has one")
                    await asyncio.sleep(_LOOK_AGAIN_S)
        raise absence or _frozen(access, timeout_s, remark)

    def _new_tag(self) -> str:
        number, letters = next(self._tags), string.ascii_lowercase
        return "".join(letters[number // len(letters) ** at % len(letters)] for at in range(3))


def _desktop_of(info: TargetInfo) -> Surface:
    """The surface from the first of `plugins.DESKTOPS` that serves the process."""
    is_live = "process" in info.kind and info.address.isdecimal()
    for desktop in plugins.load(plugins.DESKTOPS) if is_live else ():
        if surface := desktop.surface_of(int(info.address)):
            return cast(Surface, surface)
    what = f"{info.address} is a {info.kind} whose user interface cannot be reached"
    raise InvivoError(Code.UNSUPPORTED, what, "Give a desktop program, or a `browser` page")


def _usable(
    view: _View, now: Outline, key: Hashable, gesture: Gesture, value: str | None
) -> Element:
    ref = view.refs[key]
    if key not in now:
        what = f"{ref} is hidden or gone, so nothing was sent"
        raise InvivoError(Code.STALE, what, "Take a `ui_snapshot`")
    element, known_element = now[key][1], view.known.get(key, now[key])[1]
    # Lists reuse their rows, and a button may have become another.
    if element.name != known_element.name:
        what = f"{ref} has another name by now, so nothing was sent"
        raise InvivoError(Code.STALE, what, "Take a `ui_snapshot`")
    if DISABLED in element.states:
        what = f"{ref} is disabled, so nothing was sent"
        raise InvivoError(Code.UNSUPPORTED, what, "Do what enables it first")
    modal = [x for _, x in now.values() if "modal" in x.states]
    if modal and not any(key in outline([each]) for each in modal):
        what = f"{ref} is behind a modal dialog, so nothing was sent"
        raise InvivoError(Code.UNSUPPORTED, what, "Deal with the dialog first")
    if gesture not in element.gestures:
        possible = ", ".join(x for x in Gesture if x in element.gestures)
        what = f"{ref} is a {element.role}, which takes {possible or 'no action'}"
        raise InvivoError(Code.UNSUPPORTED, what, "Choose another action or element")
    needs_value = gesture is Gesture.SET_TEXT or (gesture is Gesture.SELECT and element.options)
    if needs_value and value is None:
        raise InvivoError(Code.BAD_ARGUMENTS, f"`{gesture}` needs `value` here", "Give it")
    return element


async def _deliver(
    access: _Access, element: Element, gesture: Gesture, value: str | None, before: Outline
) -> Outline | Ended:
    """Send the action. Return what is shown once it has settled, or has not changed for a while."""
    await access.surface.act(element, gesture, value)
    began = time.monotonic()
    first = last = _appearances(before)
    while True:
        await asyncio.sleep(_LOOK_AGAIN_S)
        try:
            now = outline((await access.surface.read_tree()).roots)
        except InvivoError as error:
            return Ended(f"no longer answers: {error.what}")
        seen, waited = _appearances(now), time.monotonic() - began
        is_at_rest = seen == last and (seen != first or waited > _UNCHANGED_AFTER_S)
        if is_at_rest or waited > _MAX_SETTLING_S:
            return now
        last = seen


async def _first_outcome(
    access: _Access, work: "asyncio.Task[Outline | Ended]", timeout_s: float
) -> Outline | Stop | Ended | None:
    seconds, controlled = timeout_s + _MAX_SETTLING_S, access.controlled
    tasks: list[asyncio.Task[object]] = [work]
    if controlled:
        tasks.append(asyncio.create_task(controlled.outcome(seconds)))
    try:
        await asyncio.wait(tasks, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        found = work.result() if work.done() else None
        # The windows of a program that has crashed can go before its crash is explained.
        if controlled and (not found or isinstance(found, Ended)):
            return await controlled.outcome(0 if found is None else _EXPLAINING_S) or found
        return found
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


def _appearances(shown: Outline) -> list[object]:
    return [appearance(element) for _, element in shown.values()]


def _changes(view: _View, before: Outline, after: Outline, with_focus: bool) -> tuple[Altered, ...]:
    successors = rewritten_texts(before, after)
    before = {successors.get(key, key): shown for key, shown in before.items()}
    view.refs = {successors.get(key, key): ref for key, ref in view.refs.items()}
    came = [
        Altered(view.control(before, key) if key in before else None, view.control(after, key))
        for key in after
        if key not in before
        or appearance(before[key][1], with_focus) != appearance(after[key][1], with_focus)
    ]
    return (*came, *(Altered(view.control(before, x), None) for x in before if x not in after))


def _frozen(access: _Access, seconds: float, remark: str) -> InvivoError:
    what = f"{access.info.address} did not answer in {seconds:g} s{remark}"
    next_step = "It may be frozen: `inspect` shows where a process is. Look before you act again"
    return InvivoError(Code.OUTCOME_UNKNOWN, what, next_step)
