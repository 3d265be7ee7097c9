"""Threads and their frames, without those of the debugger."""

from __future__ import annotations

import _thread
import os
import sys

from . import objects, values

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import FrameType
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


def is_library(file: str) -> bool:
    if file.startswith("<"):
        return file not in ("<string>", "<stdin>")
    file = os.path.normcase(file)
    return file.startswith(_LIBRARIES) or any(x in file for x in _INSTALLED)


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


def absolute(file: str) -> str:
    return values.clean(file if file.startswith("<") else os.path.abspath(file))


def function_name(frame: FrameType) -> str:
    code = frame.f_code
    return str(getattr(code, "co_qualname", code.co_name)).replace(".<locals>", "")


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


def variables_of(frame: FrameType) -> dict[str, Any]:
    found = {
        name: value
        for name, value in list(frame.f_locals.items())
        if type(name) is str
        and name.isidentifier()
        and not name.startswith(("__pydevd", "__class__"))
    }
    if frame.f_locals is not frame.f_globals:
        return found
    definitions = (objects.MODULE, objects.FUNCTION, type(len), type)
    return {
        name: value
        for name, value in found.items()
        if not name.startswith("__") and not any(objects.is_a(value, x) for x in definitions)
    }


def rendered_variables(frame: FrameType, limits: values.Limits, most: int) -> list[dict[str, Any]]:
    chosen = list(variables_of(frame).items())[:most]
    return [values.render(name, value, limits) for name, value in chosen]


def describe(frame: FrameType, index: int, line: int | None = None) -> dict[str, Any]:
    return {
        "index": index,
        "function": values.clean(function_name(frame)),
        "file": absolute(frame.f_code.co_filename),
        "line": line or frame.f_lineno,
        "library": not is_users(frame),
    }


def describe_all(
    places: Sequence[tuple[FrameType, int | None]], limits: values.Limits | None
) -> list[dict[str, Any]]:
    """Describe a stack. With `limits`, the innermost and the user's first frames get variables."""
    stack = [describe(frame, index, line) for index, (frame, line) in enumerate(places)]
    if limits:
        chosen = [each for each in stack if not each["library"]][:FRAMES_WITH_VALUES]
        for each in [*chosen, stack[0]] if chosen else stack[:FRAMES_WITH_VALUES]:
            frame = places[each["index"]][0]
            each["variables"] = rendered_variables(frame, limits, MAX_VARIABLES)
            if values.is_bare_test_case(frame.f_locals.get("self")):
                each["variables"] = [x for x in each["variables"] if x["name"] != "self"]
    return stack


def current_thread() -> dict[str, Any]:
    threading = sys.modules.get("threading")
    thread = threading._active.get(_thread.get_ident()) if threading else None
    name = objects.fields(thread).get("_name", "") if thread is not None else ""
    return {"id": _thread.get_native_id(), "name": values.clean(name)}
