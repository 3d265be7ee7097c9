"""Evaluates the reading half of Python. Where that would run code of the program, it refuses."""

from __future__ import annotations

import builtins
import sys
from collections import ChainMap
from collections.abc import Iterator, Mapping
from types import FrameType
from typing import Any

from . import calls, frames, objects, operations
from .objects import MISSING, RefusedError

Tree = dict[str, Any]

MAX_STEPS = 300_000


def evaluate(tree: Tree, frame: FrameType | None, names: Mapping[str, Any] | None = None) -> Any:
    """Evaluate a tree. With no frame, a name is a module, or a global of `__main__` or another.

    `names` shadow the frame's. One that maps to a `RefusedError` has no value, for that reason.
    """
    own = vars(sys.modules["__main__"])
    scopes = (frame.f_locals, frame.f_globals) if frame else (own,)
    try:
        return _Interpreter(scopes, frame, names or {}).value(tree)
    except RefusedError:
        raise
    except Exception as error:
        # Other errors quote the program's text, and a note is not redacted.
        is_harmless = isinstance(error, TypeError | ArithmeticError | IndexError)
        detail = f": {error}" if is_harmless and objects.is_plain(error.args) else ""
        raise RefusedError(f"{type(error).__name__}{detail}"[:200]) from None


def _users_modules_with(name: str) -> list[str]:
    modules = {key: objects.own_dict(each) or {} for key, each in list(sys.modules.items())}
    files = {key: own.get("__file__") for key, own in modules.items() if name in own}
    return [key for key, file in files.items() if type(file) is str and not frames.is_library(file)]


class _Interpreter:
    def __init__(
        self,
        scopes: tuple[Mapping[str, Any], ...],
        frame: FrameType | None,
        names: Mapping[str, Any],
    ) -> None:
        self._names = names
        self._scopes = scopes
        self._frame = frame
        self._bound: ChainMap[str, Any] = ChainMap()
        self._steps = 0

    def value(self, tree: Tree) -> Any:
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise RefusedError(f"it takes over {MAX_STEPS:,} steps; take a slice", "unsupported")
        return getattr(self, "_" + tree["node"].lower())(tree)

    def _values(self, trees: list[Tree]) -> list[Any]:
        return [self.value(each) for each in trees]

    def _constant(self, tree: Tree) -> Any:
        return bytes.fromhex(tree["bytes"]) if "bytes" in tree else tree["value"]

    def _name(self, tree: Tree) -> Any:
        name = tree["id"]
        if name in self._bound:
            return self._bound[name]
        if name in self._names:
            if type(given := self._names[name]) is RefusedError:
                raise RefusedError(given.note, given.status)
            return given
        if name == "$return":
            raise RefusedError("`$return` is for the `show` and `when` of a probe on a function")
        for position, scope in enumerate(self._scopes):
            # A class body can have any mapping for its namespace.
            found = dict.get(scope if isinstance(scope, dict) else dict(scope), name, MISSING)
            if found is not MISSING:
                return found
            code = self._frame.f_code if self._frame and not position else None
            if code and name in (*code.co_varnames, *code.co_cellvars):
                raise RefusedError(f"`{name}` has no value yet")
        if (found := vars(builtins).get(name, sys.modules.get(name, MISSING))) is not MISSING:
            return found
        owners = [] if self._frame else _users_modules_with(name)
        if len(owners) == 1:
            return vars(sys.modules[owners[0]])[name]
        if owners:
            raise RefusedError(f"`{name}` is a global of {' and '.join(owners[:4])}")
        raise RefusedError(f"no name `{name}`", is_unknown=True)

    def _attribute(self, tree: Tree) -> Any:
        owner = self.value(tree["value"])
        return objects.attribute(owner, operations.mangled(owner, tree["attr"]))

    def _subscript(self, tree: Tree) -> Any:
        return operations.subscript(self.value(tree["value"]), self.value(tree["slice"]))

    def _slice(self, tree: Tree) -> slice:
        bounds = [tree[x] and self.value(tree[x]) for x in ("lower", "upper", "step")]
        return slice(*operations.plain(bounds, "a slice"))

    def _list(self, tree: Tree) -> list[Any]:
        return self._values(tree["elts"])

    def _tuple(self, tree: Tree) -> tuple[Any, ...]:
        return tuple(self._values(tree["elts"]))

    def _set(self, tree: Tree) -> set[Any]:
        return set(map(operations.hashable, self._values(tree["elts"])))

    def _dict(self, tree: Tree) -> dict[Any, Any]:
        keys = map(operations.hashable, self._values(tree["keys"]))
        return dict(zip(keys, self._values(tree["values"]), strict=True))

    def _unaryop(self, tree: Tree) -> Any:
        return operations.unary(tree["op"]["node"], self.value(tree["operand"]))

    def _binop(self, tree: Tree) -> Any:
        left, right = self.value(tree["left"]), self.value(tree["right"])
        return operations.binary(tree["op"]["node"], left, right)

    def _boolop(self, tree: Tree) -> Any:
        *first, last = tree["values"]
        for each in first:
            found = self.value(each)
            if operations.truth(found) == (tree["op"]["node"] == "Or"):
                return found
        return self.value(last)

    def _compare(self, tree: Tree) -> bool:
        left = self.value(tree["left"])
        for operator, other in zip(tree["ops"], tree["comparators"], strict=True):
            right = self.value(other)
            if not operations.compare(operator["node"], left, right):
                return False
            left = right
        return True

    def _ifexp(self, tree: Tree) -> Any:
        return self.value(tree["body" if operations.truth(self.value(tree["test"])) else "orelse"])

    def _call(self, tree: Tree) -> Any:
        callee, arguments = tree["func"], self._values(tree["args"])
        if callee["node"] == "Attribute":
            return calls.method(self.value(callee["value"]), callee["attr"], arguments)
        return calls.FUNCTIONS[callee["id"]](*arguments)

    def _listcomp(self, tree: Tree) -> list[Any]:
        return [self.value(tree["elt"]) for _ in self._rounds(tree["generators"])]

    _generatorexp = _listcomp

    def _setcomp(self, tree: Tree) -> set[Any]:
        return set(map(operations.hashable, self._listcomp(tree)))

    def _dictcomp(self, tree: Tree) -> dict[Any, Any]:
        return {
            operations.hashable(self.value(tree["key"])): self.value(tree["value"])
            for _ in self._rounds(tree["generators"])
        }

    def _rounds(self, generators: list[Tree]) -> Iterator[None]:
        if not generators:
            yield
            return
        first, *rest = generators
        items = operations.items_of(self.value(first["iter"]))
        self._bound = self._bound.new_child()
        for item in items:
            self._bind(first["target"], item)
            if all(operations.truth(self.value(each)) for each in first["ifs"]):
                yield from self._rounds(rest)
        self._bound = self._bound.parents

    def _bind(self, target: Tree, item: Any) -> None:
        self._steps += 1
        if target["node"] == "Name":
            self._bound[target["id"]] = item
            return
        for part, each in zip(target["elts"], operations.items_of(item), strict=True):
            self._bind(part, each)
