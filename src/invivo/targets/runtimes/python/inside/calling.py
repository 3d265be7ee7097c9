"""Compiles an expression that may run the program's code, as if it stood in a frame's function."""

from __future__ import annotations

import builtins
import keyword
import re
import sys
from collections.abc import Callable
from types import CellType, CodeType, FrameType, FunctionType
from typing import Any

from . import frames, objects
from .objects import RefusedError

FILE = "<invivo expression>"
# With the locals as parameters, lambdas and comprehensions see them. The class mangles private
# names, and a local that has no value yet must not be taken for a global.
_SOURCE = """class {owner}:
    def expression({parameters}):
        return (
{text}
        )
        {unset} = None
"""


def compiled(text: str, frame: FrameType) -> Callable[[], Any]:
    """Nothing of the program's runs until the result is called."""
    variables, code = _variables(text, frame), frame.f_code
    own = (*code.co_varnames, *code.co_cellvars, *code.co_freevars)
    unset = [x for x in own if _is_a_name(x) and x not in variables and frames.is_function(frame)]
    source = _SOURCE.format(
        # A class of only underscores mangles nothing.
        owner=frames.class_of(frame) or "_",
        parameters=", ".join(variables),
        text=text,
        unset=" = ".join(unset) or "()",
    )
    try:
        body = _inner(_inner(compile(source, FILE, "exec", dont_inherit=True)))
    except SyntaxError as error:
        raise RefusedError(f"this Python cannot compile it: {error.msg}", "unsupported") from None
    closure = tuple(CellType(_class_of(frame)) for _name in body.co_freevars)
    function = FunctionType(body, frame.f_globals, closure=closure)
    return lambda: function(*variables.values())


def _variables(text: str, frame: FrameType) -> dict[str, Any]:
    """The locals, the first parameter first for `super()`, and any module that the text names."""
    own = frame.f_locals
    found = {} if own is frame.f_globals else {x: own[x] for x in list(own) if _is_a_name(x)}
    known = (found, frame.f_globals, vars(builtins), frame.f_code.co_varnames)
    for name in re.findall(r"(?<![\w.])\w+", text):
        if name in sys.modules and _is_a_name(name) and not any(name in each for each in known):
            found[name] = sys.modules[name]
    first = [each for each in frame.f_code.co_varnames[:1] if each in found]
    return {name: found[name] for name in (*first, *found)}


def _is_a_name(name: object) -> bool:
    return (
        type(name) is str
        and name.isidentifier()
        and not (keyword.iskeyword(name) or name in ("__class__", "__debug__"))
    )


def _inner(code: CodeType) -> CodeType:
    return next(each for each in code.co_consts if type(each) is CodeType)


def _class_of(frame: FrameType) -> Any:
    """The class that `super()` starts from."""
    own, code = frame.f_locals, frame.f_code
    if "__class__" in own:
        return own["__class__"]
    first: Any = own.get(code.co_varnames[0]) if code.co_argcount else None
    kinds = objects.bases(first if objects.is_a(first, type) else type(first))
    name = frames.class_of(frame)
    return next((x for x in kinds if objects.class_name(x).rpartition(".")[2] == name), None)
