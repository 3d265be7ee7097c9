"""Finds the object that an expression of a function stands for, and runs none of its code."""

from __future__ import annotations

from contextlib import suppress
from types import CodeType, FrameType
from typing import Any

from . import attributes, containers, frames, objects, operations
from .call_sites import Expression
from .objects import FUNCTION, METHOD, MISSING, RefusedError, is_a
from .stacks import locals_of


class Namespace:
    """The variables of a frame, or those that are known of a call that has yet to be made."""

    def __init__(self, code: CodeType, own: dict[str, Any], module: dict[str, Any]) -> None:
        self.code, self.own, self.module = code, own, module

    def value_of(self, expression: Expression) -> Any:
        """`MISSING` if it cannot be known."""
        kind, *parts = expression
        if kind == "constant":
            return parts[0]
        if kind == "name":
            code, name = self.code, parts[0]
            is_local = name in (*code.co_varnames, *code.co_cellvars, *code.co_freevars)
            if name in self.own or (is_local and code.co_name != "<module>"):
                return self.own.get(name, MISSING)
            return dict.get(self.module, name, MISSING)
        if kind == "attribute":
            return field(self.value_of(parts[0]), parts[1])
        return _item(*map(self.value_of, parts)) if kind == "item" else MISSING


def of_frame(frame: FrameType) -> Namespace:
    # The body of a class can have a mapping of the program's.
    has_variables = frames.is_function(frame) or frame.f_code.co_name == "<module>"
    own = locals_of(frame) if has_variables else {}
    return Namespace(frame.f_code, own, frame.f_globals)


def of_call(callee: Any, arguments: list[Any]) -> Namespace | None:
    """None unless the callee is written in Python."""
    if type(callee) is METHOD:
        callee, arguments = callee.__func__, [callee.__self__, *arguments]
    if type(callee) is not FUNCTION:
        return None
    code = callee.__code__
    own = dict(zip(code.co_varnames[: code.co_argcount], arguments, strict=False))
    return Namespace(code, own | closure_of(callee), callee.__globals__)


def closure_of(function: Any) -> dict[str, Any]:
    if type(function) is not FUNCTION:
        return {}
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return {
        name: objects.get_or_missing(vars(type(cell))["cell_contents"], cell)
        for name, cell in cells
    }


def field(item: Any, *path: str) -> Any:
    """An attribute of an attribute, and so on. `MISSING` if there is none, or it is a property."""
    for name in path:
        try:
            item = item if item is MISSING else attributes.attribute(item, name)
        except RefusedError:
            return MISSING
    return item


def members(container: Any) -> list[Any]:
    """The items of a list, tuple or set, or the values of a dict."""
    if is_a(container, dict):
        return list(dict.values(container))
    return list(container) if objects.is_exactly(container, (list, tuple, set)) else []


def bound(callee: Any) -> tuple[Any, str]:
    """The object and the name of a bound method. For a function in C, that is its module."""
    if is_a(callee, type(len)):
        return callee.__self__, callee.__name__
    if type(callee) is METHOD and type(callee.__func__) is FUNCTION:
        return callee.__self__, callee.__func__.__name__
    return MISSING, ""


def class_of(item: object, *wanted: str) -> str:
    """The first of its classes that is among these names, which are given with their modules."""
    for each in objects.bases(type(item)):
        if (name := f"{objects.module_name(each)}.{objects.class_name(each)}") in wanted:
            return name
    return ""


def _item(container: Any, key: Any) -> Any:
    if key is not MISSING and containers.base_of(container):
        with suppress(RefusedError, LookupError, TypeError):
            return operations.subscript(container, key)
    return MISSING
