"""The variables that `set_value` changes. They outlive a session, so a later one can undo."""

from __future__ import annotations

import ctypes
import hashlib
import os
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, NamedTuple

from . import attributes, containers, frames, interpreter, objects, operations
from .objects import MISSING, RefusedError, RequestError

MAX_KEPT = 1000


class _Lvalue(NamedTuple):
    read: Callable[[], Any]
    write: Callable[[Any], object]
    # The call that a local belongs to.
    frame: FrameType | None = None


_lvalues: dict[str, _Lvalue] = {}
_objects: dict[str, Any] = {}


def locate(tree: interpreter.Tree, frame: FrameType) -> str:
    if tree["node"] == "Name":
        lvalue = _variable(tree["id"], frame)
    elif tree["node"] == "Attribute":
        owner = interpreter.evaluate(tree["value"], frame)
        lvalue = _attribute(owner, attributes.mangled(tree["attr"], owner, frame))
    elif tree["node"] == "Subscript":
        lvalue = _item(*(interpreter.evaluate(tree[each], frame) for each in ("value", "slice")))
    else:
        raise RefusedError("it is no variable, attribute or item", "unsupported")
    lvalue.read()
    return _keep(_lvalues, os.urandom(8).hex(), lvalue)


def read(key: str) -> str:
    return token_of(_find(key).read())


def write(key: str, token: str) -> None:
    _find(key).write(object_of(token))


def token_of(item: Any) -> str:
    """Equal numbers and texts have the same token, and any other object its own."""
    if objects.is_exactly(item, (type(None), bool, int, float, str, bytes)):
        text = hex(item) if type(item) is int else ascii(item)
        return _keep(_objects, hashlib.sha256(text.encode()).hexdigest(), item)
    return _keep(_objects, f"object {id(item)}", item)


def object_of(token: str) -> Any:
    if token not in _objects:
        raise _stale("the old value is no longer kept")
    return _objects[token]


def _keep(kept: dict[str, Any], key: str, item: Any) -> str:
    kept.pop(key, None)
    kept[key] = item
    if len(kept) > MAX_KEPT:
        del kept[next(iter(kept))]
    return key


def _find(key: str) -> _Lvalue:
    if (lvalue := _lvalues.get(key)) is None:
        raise _stale("it was changed in another process, or too long ago")
    stacks = map(frames.stack_from, sys._current_frames().values())
    if lvalue.frame and not any(lvalue.frame in each for each in stacks):
        raise _stale(f"it was a local of {frames.function_name(lvalue.frame)}, which has returned")
    return lvalue


def _stale(what: str) -> RequestError:
    return RequestError("stale", what, "There is nothing to undo")


def _variable(name: str, frame: FrameType) -> _Lvalue:
    code = frame.f_code
    if name not in (*code.co_varnames, *code.co_cellvars, *code.co_freevars):
        return _entry(frame.f_locals if name in frame.f_locals else frame.f_globals, name)

    def assign(value: Any) -> None:
        frame.f_locals[name] = value
        if sys.version_info < (3, 13):
            ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), ctypes.c_int(0))

    return _Lvalue(lambda: _present(frame.f_locals.get(name, MISSING), name), assign, frame)


def _attribute(owner: Any, name: str) -> _Lvalue:
    attributes.attribute(owner, name)
    slot = objects.class_attribute(type(owner), name)
    if type(slot) is objects.SLOT:
        return _Lvalue(lambda: attributes.attribute(owner, name), lambda x: slot.__set__(owner, x))
    if objects.is_a(owner, type) and name in objects.namespace(owner):
        return _Lvalue(
            lambda: attributes.attribute(owner, name), lambda x: type.__setattr__(owner, name, x)
        )
    if name not in (own := objects.own_dict(owner) or {}):
        raise RefusedError(f"`{name}` is no field of the object itself", "unsupported")
    return _entry(own, name)


def _item(owner: Any, key: Any) -> _Lvalue:
    base = containers.base_of(owner)
    operations.subscript(owner, key)
    if type(key) is slice or not hasattr(base, "__setitem__"):
        raise RefusedError(f"{objects.type_name(owner)} cannot be changed there", "unsupported")
    return _Lvalue(
        lambda: operations.subscript(owner, key), lambda x: base.__setitem__(owner, key, x)
    )


def _entry(table: dict[str, Any], name: str) -> _Lvalue:
    return _Lvalue(
        lambda: _present(dict.get(table, name, MISSING), name),
        lambda value: dict.__setitem__(table, name, value),
    )


def _present(value: Any, name: str) -> Any:
    if value is MISSING:
        raise RefusedError(f"`{name}` has no value")
    return value
