"""Threads and their frames, without those of the debugger."""

from __future__ import annotations

import _thread
import os
import sys
from itertools import pairwise

from . import objects, values

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import FrameType, TracebackType
    from typing import Any

FRAMES_WITH_VALUES = 6
MAX_VARIABLES = 200

_OURS = os.path.dirname(os.path.dirname(os.path.abspath(__file__))) + os.sep
_LIBRARIES = tuple(
    os.path.normcase(os.path.dirname(each) + os.sep)
    for each in (os.__file__, sys.executable or "/", _OURS)
)
_INSTALLED = (f"{os.sep}site-packages{os.sep}", f"{os.sep}dist-packages{os.sep}")
_DEBUGGER = f"{os.sep}_vendored{os.sep}pydevd{os.sep}"
# A test may put a mock in the place of `os.path`.
_normcase = os.path.normcase
# A module and the body of a class lack this flag.
_IS_A_FUNCTION = 0x1
_TRACEBACK = vars(BaseException)["__traceback__"]


def is_library(file: str) -> bool:
    if file.startswith("<"):
        return file not in ("<string>", "<stdin>")
    file = _normcase(file)
    return file.startswith(_LIBRARIES) or _INSTALLED[0] in file or _INSTALLED[1] in file


def is_machinery(frame: FrameType) -> bool:
    return is_ours(frame.f_code.co_filename)


def is_ours(file: str) -> bool:
    return file.startswith((_OURS, "_pydevd_")) or _DEBUGGER in file


def is_users(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    if file == "<string>":
        # It is either `python -c`, or a method that `dataclasses` and the like have made.
        return frame.f_globals.get("__name__") == "__main__" and frame.f_code.co_name[:2] != "__"
    module = frame.f_globals.get("__file__")
    if type(module) is str and module.endswith((".so", ".pyd")):
        # Cython names the source as it was when the module was built.
        file = module
    return not is_library(file) and not is_machinery(frame)


def is_function(frame: FrameType) -> bool:
    return bool(frame.f_code.co_flags & _IS_A_FUNCTION)


def traceback_of(error: BaseException) -> TracebackType | None:
    return _TRACEBACK.__get__(error)  # type: ignore[no-any-return]


def absolute(file: str) -> str:
    return values.clean(file if file.startswith("<") else os.path.abspath(file))


def function_name(frame: FrameType) -> str:
    code = frame.f_code
    return str(getattr(code, "co_qualname", code.co_name)).replace(".<locals>", "")


def class_of(frame: FrameType) -> str:
    """The innermost class around the frame's code, or "". Private names are mangled with it."""
    code = frame.f_code
    name = getattr(code, "co_qualname", None)
    if name is None and code.co_argcount:
        first = frame.f_locals.get(code.co_varnames[0])
        kinds = objects.bases(first if objects.is_a(first, type) else type(first))  # type: ignore[arg-type]
        members = (x for each in kinds for x in list(objects.namespace(each).values()))
        functions = (x for x in members if type(x) is objects.FUNCTION)
        name = next((x.__qualname__ for x in functions if x.__code__ is code), None)
    parts = (name or "").split(".")
    classes = [x for x, inner in pairwise(parts) if "<" not in x and inner != "<locals>"]
    return classes[-1] if classes else ""


def stack_from(frame: FrameType | None) -> list[FrameType]:
    """The frames from this one outwards, without the debugger's."""
    stack: list[FrameType] = []
    while frame is not None:
        if not is_machinery(frame):
            stack.append(frame)
        elif not any(map(is_users, stack)):
            # What the debugger called is the debugger's.
            stack.clear()
        frame = frame.f_back
    return stack


def variables_of(frame: FrameType, own: Any = None) -> dict[str, Any]:
    """`own` is its `f_locals`, if the caller has read them."""
    own = frame.f_locals if own is None else own
    pairs = list(dict.items(own) if objects.is_a(own, dict) else own.items())
    is_a_module = own is frame.f_globals or _is_in_a_modules_comprehension(frame)
    if is_a_module and own is not frame.f_globals:
        pairs += [x for x in list(dict.items(frame.f_globals)) if x[0] not in own]
    found = {
        name: value
        for name, value in pairs
        if type(name) is str
        and name.isidentifier()
        and not name.startswith(("__pydevd", "__class__"))
    }
    if not is_a_module:
        return found
    definitions = (objects.MODULE, objects.FUNCTION, type(len), type)
    return {
        name: value
        for name, value in found.items()
        if not name.startswith("__") and not any(objects.is_a(value, x) for x in definitions)
    }


def _is_in_a_modules_comprehension(frame: FrameType) -> bool:
    """From 3.12 on, it has no frame of its own, and `f_locals` then has its variables."""
    code = frame.f_code
    return code.co_name == "<module>" and any(each in frame.f_locals for each in code.co_varnames)


def reported_variables(frame: FrameType, own: Any = None) -> list[tuple[str, Any]]:
    """The variables that the report of a failure or a hang has."""
    chosen = list(variables_of(frame, own).items())[:MAX_VARIABLES]
    return [x for x in chosen if x[0] != "self" or not values.is_bare_test_case(x[1])]


def rendered_variables(frame: FrameType, limits: values.Limits, most: int) -> list[dict[str, Any]]:
    chosen = list(variables_of(frame).items())[:most]
    return [values.render(name, value, limits) for name, value in chosen]


def describe(frame: FrameType, index: int, line: int | None = None) -> dict[str, Any]:
    return {
        "index": index,
        "function": values.clean(function_name(frame)),
        "file": absolute(frame.f_code.co_filename),
        "line": line or frame.f_lineno or _line_before(frame),
        "library": not is_users(frame),
    }


def _line_before(frame: FrameType) -> int:
    """A loop's jump back can have no line. Before 3.12, neither has the hook at a call's start."""
    lines = [x for start, _end, x in frame.f_code.co_lines() if x and start <= frame.f_lasti]
    return lines[-1] if lines else frame.f_code.co_firstlineno


def describe_all(
    places: Sequence[tuple[FrameType, int | None]], limits: values.Limits | None
) -> list[dict[str, Any]]:
    """Describe a stack. With `limits`, some of its frames get variables."""
    stack = [describe(frame, index, line) for index, (frame, line) in enumerate(places)]
    if limits is None:
        return stack
    for each in with_values(stack):
        variables = reported_variables(places[each["index"]][0])
        each["variables"] = [values.render(*pair, limits) for pair in variables]
    return stack


def with_values(stack: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Choose the frames that get variables: the innermost, and the user's first ones."""
    chosen = [each for each in stack if not each["library"]][:FRAMES_WITH_VALUES]
    if not chosen:
        return stack[:FRAMES_WITH_VALUES]
    return [stack[0], *chosen] if stack[0]["library"] else chosen


def current_thread() -> dict[str, Any]:
    threading = sys.modules.get("threading")
    thread = threading._active.get(_thread.get_ident()) if threading else None
    name = objects.fields(thread).get("_name", "") if thread is not None else ""
    return {"id": _thread.get_native_id(), "name": values.clean(name)}
