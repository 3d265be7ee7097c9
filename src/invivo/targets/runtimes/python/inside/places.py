"""Where in the source a probe is."""

from __future__ import annotations

import opcode
import os
import sys
import warnings
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any

from . import frames, objects
from .objects import RequestError

Place = dict[str, Any]


def find_files(name: str) -> list[str]:
    """Loaded modules whose path ends so, or else a file that could be imported."""
    files = (objects.fields(each).get("__file__") for each in list(sys.modules.values()))
    ending = os.path.normcase(os.sep + name)
    found = [x for x in files if type(x) is str and os.path.normcase(x).endswith(ending)]
    others = (os.path.join(each, name) for each in sys.path if type(each) is str)
    found = found or [each for each in others if os.path.isfile(each)][:1]
    return list(dict.fromkeys(map(os.path.abspath, found)))


def at_line(file: str, line: int) -> Place | None:
    """The first line with code from there on."""
    try:
        with open(file, "rb") as stream, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            module = compile(stream.read(), file, "exec", dont_inherit=True)
    except (OSError, SyntaxError, ValueError) as error:
        what = f"{os.path.basename(file)} cannot be compiled: {error}"
        raise RequestError("bad_file", what, "`run` it without probes to see why") from None
    # The line of a `def` is the outer code's, and any other the innermost's.
    lines = {
        number: code
        for code in _codes(module)
        for _start, _end, number in code.co_lines()
        if number and number >= line and (number > code.co_firstlineno or code is module)
    }
    return _place(lines[min(lines)], min(lines)) if lines else None


def of_function(name: str) -> list[Place]:
    """Find a function or method by name, in the modules that are loaded."""
    found = {}
    for module_name, module in list(sys.modules.items()):
        for code in _definitions(objects.fields(module), name.rpartition(".")[2]):
            qualified = f".{module_name}.{getattr(code[0], 'co_qualname', code[1])}"
            if qualified.endswith(f".{name}") and not frames.is_ours(code[0].co_filename):
                found[code[0]] = _place(code[0], code[0].co_firstlineno)
    return [each for each in found.values() if "." in name or not each["library"]]


def is_called(name: str, frame: FrameType) -> bool:
    """Whether the frame is a new call of that function, and not a generator that goes on."""
    code = frame.f_code
    if sys.version_info >= (3, 11):
        is_resume = code.co_code[frame.f_lasti] == opcode.opmap["RESUME"]
        is_new = not is_resume or not code.co_code[frame.f_lasti + 1] & 3
    else:
        is_new = frame.f_lasti < 0
    module = frame.f_globals.get("__name__")
    stem = os.path.splitext(os.path.basename(code.co_filename))[0]
    names = [frames.function_name(frame)]
    if code.co_argcount and code.co_varnames[0] == "self":
        owners = objects.bases(type(frame.f_locals.get("self")))
        names += [f"{objects.class_name(each)}.{code.co_name}" for each in owners]
    return is_new and any(f".{x}.{y}".endswith(f".{name}") for x in (module, stem) for y in names)


def _place(code: CodeType, line: int) -> Place:
    file = frames.absolute(code.co_filename)
    function = str(getattr(code, "co_qualname", code.co_name)).replace(".<locals>", "")
    return {"function": function, "file": file, "line": line, "library": frames.is_library(file)}


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _definitions(namespace: dict[str, Any], name: str) -> Iterator[tuple[CodeType, str]]:
    classes = [each for each in namespace.values() if objects.is_a(each, type)]
    found: list[Any] = [namespace.get(name), *(objects.namespace(x).get(name) for x in classes)]
    for item in found:
        if objects.is_exactly(item, (classmethod, staticmethod)):
            item = item.__func__
        # A decorator's wrapper keeps the function that has the name.
        function = objects.fields(item).get("__wrapped__", item)
        if type(function) is objects.FUNCTION and function.__code__.co_name == name:
            yield function.__code__, function.__qualname__
