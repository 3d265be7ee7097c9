"""Where in the source a probe is."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any

from . import frames, instructions, objects

Place = dict[str, Any]

_MAX_WRAPPERS = 16
# Before 3.11, a code object does not know its class. These are under its file, name and line.
_qualified_names: dict[tuple[str, str, int], str] = {}
_canonical_files: dict[str, str] = {}


def find_files(name: str) -> list[str]:
    """Loaded modules whose path ends so, or else a file that could be imported."""
    others = (os.path.join(each, name) for each in sys.path if type(each) is str)
    found = [each for each in loaded_files() if ends_with(each, name)]
    found = found or [each for each in others if os.path.isfile(each)][:1]
    return list(dict.fromkeys(map(os.path.abspath, found)))


def loaded_files() -> list[str]:
    """Those of the modules, and the script that the interpreter may have yet to read."""
    files = [(objects.own_dict(x) or {}).get("__file__") for x in list(sys.modules.values())]
    return [os.path.abspath(x) for x in (*files, *sys.argv[:1]) if type(x) is str]


def ends_with(file: str, name: str) -> bool:
    return os.path.normcase(os.sep + file).endswith(os.path.normcase(os.sep + name))


def file_of(code: CodeType, module: dict[str, Any]) -> str:
    """The interpreter has some modules built in, whose code does not name their source."""
    source = dict.get(module, "__file__") if code.co_filename.startswith("<frozen") else None
    return source if type(source) is str else code.co_filename


def canonical(file: str) -> str:
    if file not in _canonical_files:
        _canonical_files[file] = os.path.normcase(os.path.realpath(frames.absolute(file)))
    return _canonical_files[file]


def remember_name(code: CodeType, qualified: object = None) -> None:
    if sys.version_info < (3, 11) and type(qualified) is str:
        if qualified.endswith(f".{code.co_name}"):
            _qualified_names.setdefault(_key(code), qualified)


def qualified_name(code: CodeType) -> str:
    name = getattr(code, "co_qualname", None) or _qualified_names.get(_key(code), code.co_name)
    return str(name).replace(".<locals>", "")


def place(code: CodeType, line: int) -> Place:
    file, function = frames.absolute(code.co_filename), qualified_name(code)
    return {"function": function, "file": file, "line": line, "library": frames.is_library(file)}


def of_function(name: str) -> list[Place]:
    """Find a function or method by name, in the modules that are loaded."""
    found = {}
    for module in list(sys.modules.values()):
        namespace = objects.own_dict(module) or {}
        file = namespace.get("__file__")
        if "." in name or type(file) is not str or not frames.is_library(file):
            for function in functions_in(namespace):
                for code in named_in(function.__code__, function.__globals__, name):
                    found[_key(code)] = place(code, code.co_firstlineno)
    return list(found.values())


def named_in(outer: CodeType, module: dict[str, Any], name: str) -> Iterator[CodeType]:
    """The functions of this name among a code object and those that it defines."""
    for code in instructions.family(outer):
        if may_be(name, code) and _is_named(name, code, module, [qualified_name(code)]):
            yield code


def may_be(name: str, code: CodeType) -> bool:
    """A bare name is the user's function, though many a library has one like it."""
    if code.co_name != name.rpartition(".")[2] or not code.co_flags & instructions.IS_A_FUNCTION:
        return False
    file = code.co_filename
    return not frames.is_ours(file) and ("." in name or not frames.is_library(file))


def is_called(name: str, frame: FrameType) -> bool:
    """Whether a frame of code that `may_be` this function is. A method may be inherited."""
    code = frame.f_code
    if "." not in name:
        return frames.is_users(frame)
    names = [qualified_name(code)]
    if code.co_argcount and code.co_varnames[0] == "self":
        owners = objects.bases(type(frame.f_locals.get("self")))
        names += [f"{objects.class_name(each)}.{code.co_name}" for each in owners]
    return _is_named(name, code, frame.f_globals, names)


def functions_in(namespace: dict[str, Any]) -> Iterator[Any]:
    """A module's functions and methods, also those behind a decorator or a property."""
    owner, items = dict.get(namespace, "__name__"), list(dict.values(namespace))
    seen = set()
    for item in items:
        if id(item) in seen:
            continue
        seen.add(id(item))
        if type(item) is objects.FUNCTION:
            remember_name(item.__code__, item.__qualname__)
            yield item
            items += _wrapped_by(item)
        elif objects.is_exactly(item, (classmethod, staticmethod)):
            items.append(item.__func__)
        elif type(item) is property:
            items += [item.fget, item.fset, item.fdel]
        elif objects.is_a(item, type):
            items += objects.namespace(item).values() if objects.module_name(item) == owner else ()
        elif objects.module_name(type(item)) == "functools":
            items += [x for x in objects.fields(item).values() if type(x) is objects.FUNCTION]


def _wrapped_by(function: Any) -> list[Any]:
    found = [function.__dict__.get("__wrapped__")]
    for cell in (function.__closure__ or ())[:_MAX_WRAPPERS]:
        try:
            found.append(cell.cell_contents)
        except ValueError:
            continue
    return [each for each in found if type(each) is objects.FUNCTION]


def _is_named(wanted: str, code: CodeType, module: dict[str, Any], names: list[str]) -> bool:
    stem = os.path.splitext(os.path.basename(code.co_filename))[0]
    owners = (dict.get(module, "__name__"), stem)
    return any(f".{x}.{y}".endswith(f".{wanted}") for x in owners if type(x) is str for y in names)


def _key(code: CodeType) -> tuple[str, str, int]:
    return code.co_filename, code.co_name, code.co_firstlineno
