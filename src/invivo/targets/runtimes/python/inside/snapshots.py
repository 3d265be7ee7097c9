"""The variables of an exception's frames, rendered before any handler could change them.

Only text and ids are kept. A reference would keep an object alive after the program let go of it.
"""

from __future__ import annotations

import time

from . import frames, objects, values

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType, TracebackType
    from typing import Any

    Variables = list[dict[str, Any]]

LIMITS = values.Limits(depth=3, items=20, text=200, nested_items=12, nested_text=120, nodes=300)
MAX_EXCEPTIONS = 128
MAX_SECONDS = 0.05
# A frame can be in a traceback several times, and `contextlib` takes entries out again.
_MAX_ENTRIES = 2 * frames.FRAMES_WITH_VALUES
_MAX_CALLERS = 500
# A tuple, since freezegun replaces the clocks that it finds among a module's globals.
_CLOCKS = (time.thread_time,)


class Snapshot:
    """The rendered variables of one exception's frames. It `is_late` if handlers ran before it."""

    def __init__(self, is_late: bool) -> None:
        self.is_late = is_late
        self._origin: tuple[int, int, int] | None = None
        self._passed: dict[tuple[int, int], Variables] = {}
        # The frames that it has not reached yet, each at the line of its call.
        self._callers: dict[tuple[int, int], Variables] = {}

    @property
    def is_full(self) -> bool:
        return len(self._passed) >= _MAX_ENTRIES

    def variables_at(self, entry: TracebackType) -> Variables | None:
        return self._passed.get((id(entry), id(entry.tb_frame)))

    def is_of(self, entry: TracebackType | None) -> bool:
        """Whether its first frame is in this traceback. Code in C can raise unseen."""
        while entry is not None and _place(entry) != self._origin:
            entry = entry.tb_next
        return entry is not None

    def arrive(self, entry: TracebackType) -> bool:
        """The exception has reached a frame. Returns whether that was rendered as a caller."""
        key = id(entry), id(entry.tb_frame)
        # An entry that was freed may have had this address.
        self._passed.pop(key, None)
        found = self._callers.pop((id(entry.tb_frame), entry.tb_lineno), None)
        if found is not None:
            self._passed[key] = found
        return found is not None

    def add(self, entries: list[TracebackType], caller: FrameType | None = None) -> None:
        """Render these frames, then the user's from `caller` outwards, until time is up."""
        rendered: dict[int, dict[str, Any]] = {}
        deadline = _CLOCKS[0]() + MAX_SECONDS
        for entry in entries:
            self._origin = self._origin or _place(entry)
            if (found := _variables(entry.tb_frame, rendered, deadline)) is not None:
                self._passed[id(entry), id(entry.tb_frame)] = found
        for frame in _users_from(caller):
            key = id(frame), frame.f_lineno
            if key not in self._callers and (
                (found := _variables(frame, rendered, deadline)) is not None
            ):
                self._callers[key] = found


_kept: dict[int, Snapshot] = {}


def of(error: BaseException) -> Snapshot | None:
    return _kept.get(id(error))


def begin(error: BaseException, is_late: bool = False) -> Snapshot:
    if len(_kept) >= MAX_EXCEPTIONS:
        _kept.pop(next(iter(_kept)), None)
    snapshot = _kept[id(error)] = Snapshot(is_late)
    return snapshot


def forget(error: BaseException) -> None:
    """A new exception may have the address of one that is gone."""
    _kept.pop(id(error), None)


def forget_all() -> None:
    _kept.clear()


def _place(entry: TracebackType) -> tuple[int, int, int]:
    return id(entry), id(entry.tb_frame.f_code), entry.tb_lasti


def _users_from(frame: FrameType | None) -> list[FrameType]:
    found: list[FrameType] = []
    for _depth in range(_MAX_CALLERS):
        if frame is None or len(found) == frames.FRAMES_WITH_VALUES - 1:
            break
        if frames.is_users(frame):
            found.append(frame)
        frame = frame.f_back
    return found


def _variables(
    frame: FrameType, rendered: dict[int, dict[str, Any]], deadline: float
) -> Variables | None:
    """`rendered` has the objects that other frames of the stack hold too."""
    if frames.is_function(frame):
        own = objects.copy_of_locals(frame)
    else:
        # In the body of a class, reading `f_locals` can change the class.
        own = frame.f_locals if frame.f_code.co_name == "<module>" else None
    if own is None or (type(own) is not dict and type(own).__name__ != "FrameLocalsProxy"):
        return None
    found = []
    for name, item in frames.reported_variables(frame, own):
        if id(item) not in rendered:
            value = rendered[id(item)] = values.render("", item, LIMITS)
            if "children" in value and _CLOCKS[0]() > deadline:
                return None
        found.append({**rendered[id(item)], "name": values.clean(name)})
    return found
