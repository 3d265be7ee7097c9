"""An exception as data: its frames with their values, and its causes."""

from __future__ import annotations

import sys
import time
from itertools import islice

from . import frames, objects, snapshots, values

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import FrameType, TracebackType
    from typing import Any

MAX_CAUSES = 6
# Of a deeper stack, the middle is left out.
_INNER, _OUTER = 192, 64
_LONGEST_MESSAGE = 1000
_CONSEQUENCES = ("CalledProcessError", "BrokenProcessPool")


def describe(error: BaseException) -> dict[str, Any]:
    name, thread = objects.type_name(error), frames.current_thread()
    causes = [
        {
            "relation": relation,
            "type": objects.type_name(cause),
            "message": message_of(cause),
            "frames": _frames(cause, was_caught=True),
        }
        for relation, cause in islice(_related(error, {id(error)}), MAX_CAUSES)
    ]
    return {
        "time": time.time(),
        "identity": id(error),
        "type": name,
        "message": message_of(error),
        "overflow": objects.is_a(error, RecursionError),
        "consequence": name in _CONSEQUENCES,
        "thread": {**thread, "frames": _frames(error, was_caught=False)},
        "causes": causes,
    }


def message_of(error: BaseException, longest: int = _LONGEST_MESSAGE) -> str:
    """What `str` gives, unless that would run the user's code."""
    arguments = _field(error, "args")
    if objects.is_a(error, SyntaxError):
        return str(_field(error, "msg"))
    method = objects.class_attribute(type(error), "__str__")
    code = getattr(method, "__code__", None)
    parts = list(objects.fields(error).values()) if code else []
    members = _members(error)
    is_trusted = code is None or frames.is_library(code.co_filename)
    if is_trusted and (members or objects.is_plain([*arguments, *parts])):
        try:
            return str(error)[:longest]
        except Exception:
            pass
    texts = (str(x) if objects.is_plain(x) else f"<{objects.type_name(x)}>" for x in arguments)
    return ", ".join(texts)[:longest]


def _field(error: BaseException, name: str) -> Any:
    owner = SyntaxError if name in ("msg", "filename", "lineno") else BaseException
    return vars(owner)[name].__get__(error)


def _members(error: BaseException) -> tuple[BaseException, ...]:
    """The members of a group, which before 3.11 comes from the package `exceptiongroup`."""
    for base in objects.bases(type(error)):
        if objects.class_name(base) == "BaseExceptionGroup":
            if "_exceptions" in objects.fields(error):
                return tuple(objects.fields(error)["_exceptions"])
            return tuple(vars(base)["exceptions"].__get__(error))
    return ()


def _related(error: BaseException, seen: set[int]) -> Iterator[tuple[str, BaseException]]:
    found = [("holding", each) for each in _members(error)]
    if (cause := _field(error, "__cause__")) is not None:
        found.append(("caused by", cause))
    elif (context := _field(error, "__context__")) is not None:
        # `from None` hides it from people, but the user's own code may have gone wrong there.
        is_hidden = _field(error, "__suppress_context__")
        if not is_hidden or any(frames.is_users(frame) for frame, _ in places(context)):
            found.append(("while handling", context))
    for relation, other in found:
        if id(other) not in seen:
            seen.add(id(other))
            # A group inside a group only says that there are more.
            if not (relation == "holding" and _members(other)):
                yield relation, other
            yield from _related(other, seen)


def places(error: BaseException) -> list[tuple[FrameType, int]]:
    """The frames of its traceback with their lines, the innermost first."""
    return [(each.tb_frame, each.tb_lineno) for each in _entries(error)]


def _entries(error: BaseException) -> list[TracebackType]:
    found, entry = [], frames.traceback_of(error)
    while entry is not None:
        if not frames.is_machinery(entry.tb_frame):
            found.append(entry)
        entry = entry.tb_next
    return found[::-1]


def keep_values(error: BaseException) -> None:
    """Take a snapshot now, of an exception that is reported only after more code has run."""
    entries = _entries(error)
    users = [each for each in entries if frames.is_users(each.tb_frame)]
    snapshots.begin(error, is_late=True).add([*users[: frames.FRAMES_WITH_VALUES], *entries[:1]])


def _frames(error: BaseException, was_caught: bool) -> list[dict[str, Any]]:
    """`was_caught` says that the outermost frame of the traceback has handled the exception."""
    entries = _entries(error)
    indexes = [x for x in range(len(entries)) if x < _INNER or x >= len(entries) - _OUTER]
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + 100)
    try:
        stack = [frames.describe(entries[x].tb_frame, x, entries[x].tb_lineno) for x in indexes]
        for each in frames.with_values(stack):
            each |= _values(error, entries[each["index"] :], was_caught)
    finally:
        sys.setrecursionlimit(limit)
    return with_syntax_error(error, stack)


def _values(error: BaseException, entries: list[TracebackType], was_caught: bool) -> dict[str, Any]:
    """The variables of the first entry. The others are those that the exception reached later."""
    entry, *later = entries
    frame, snapshot = entry.tb_frame, snapshots.of(error)
    variables = snapshot.variables_at(entry) if snapshot else None
    # A snapshot is taken when the exception reaches the user's code, so a library has had its turn.
    if snapshot and variables is not None and not snapshot.is_late and frames.is_users(frame):
        return {"variables": variables}
    from . import handlers

    if variables is None:
        pairs = frames.reported_variables(frame)
        variables = [values.render(*each, snapshots.LIMITS) for each in pairs]
    stayed = any(x.tb_frame is frame for x in later) if later else was_caught
    return {"variables": variables, "ran_handler": handlers.ran_one(entry, stayed)}


def with_syntax_error(error: BaseException, stack: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Add a frame for a line that does not parse, which is in no traceback."""
    if objects.is_a(error, SyntaxError) and objects.is_a(_field(error, "filename"), str):
        file = frames.absolute(_field(error, "filename"))
        place = {"index": 0, "file": file, "line": _field(error, "lineno")}
        deeper = ({**each, "index": each["index"] + 1} for each in stack)
        stack = [{**place, "library": frames.is_library(file)}, *deeper]
    return stack
