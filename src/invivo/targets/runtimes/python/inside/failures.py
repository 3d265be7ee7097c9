"""An exception as data: its frames with their values, and its causes."""

from __future__ import annotations

import sys
import time
from itertools import islice

from . import frames, objects, values

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import FrameType
    from typing import Any

LIMITS = {"depth": 3, "items": 20, "text": 200, "nested_items": 12, "nested_text": 120}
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
            "frames": _frames(cause),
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
        "thread": {**thread, "frames": _frames(error)},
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
    found, traceback = [], _field(error, "__traceback__")
    while traceback is not None:
        if not frames.is_machinery(traceback.tb_frame):
            found.append((traceback.tb_frame, traceback.tb_lineno))
        traceback = traceback.tb_next
    return found[::-1]


def _frames(error: BaseException) -> list[dict[str, Any]]:
    passed = places(error)
    indexes = [x for x in range(len(passed)) if x < _INNER or x >= len(passed) - _OUTER]
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + 100)
    try:
        limits = values.Limits(**LIMITS, nodes=300)
        stack = frames.describe_all([passed[each] for each in indexes], limits)
    finally:
        sys.setrecursionlimit(limit)
    stack = [{**each, "index": index} for each, index in zip(stack, indexes, strict=True)]
    return with_syntax_error(error, stack)


def with_syntax_error(error: BaseException, stack: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Add a frame for a line that does not parse, which is in no traceback."""
    if objects.is_a(error, SyntaxError) and objects.is_a(_field(error, "filename"), str):
        file = frames.absolute(_field(error, "filename"))
        place = {"index": 0, "file": file, "line": _field(error, "lineno")}
        deeper = ({**each, "index": each["index"] + 1} for each in stack)
        stack = [{**place, "library": frames.is_library(file)}, *deeper]
    return stack
