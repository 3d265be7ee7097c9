"""Evaluates the reading half of Python. Where that would run code of the program, it refuses."""

from __future__ import annotations

import builtins
import sys
from collections import ChainMap
from collections.abc import Iterator, Mapping
from itertools import count
from types import FrameType
from typing import Any

from . import attributes, calls, frames, objects, operations
from .objects import MISSING, Lazy, RefusedError, would_run_code

Tree = dict[str, Any]

MAX_STEPS = 300_000
_BUILT_INS = {name: vars(builtins)[name] for name in calls.FUNCTIONS}


def evaluate(tree: Tree, frame: FrameType | None, names: Mapping[str, Any] | None = None) -> Any:
    """Evaluate a tree. With no frame, a name is a module, or a global of `__main__` or another.

    `names` shadow the frame's. One that maps to a `RefusedError` has no value, for that reason.
    """
    try:
        found = _Interpreter(frame, names or {}).value(tree)
        # Its items are shown, and their errors belong here.
        return Lazy(found.kind, iter(list(found.items))) if type(found) is Lazy else found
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
    def __init__(self, frame: FrameType | None, names: Mapping[str, Any]) -> None:
        self._frame = frame
        self._names = names
        self._locals: Any = None
        self._bound: ChainMap[str, Any] = ChainMap()
        self._steps = count(1)

    def _count_a_step(self) -> None:
        if next(self._steps) > MAX_STEPS:
            raise RefusedError(f"it takes over {MAX_STEPS:,} steps; take a slice", "unsupported")

    def value(self, tree: Tree) -> Any:
        self._count_a_step()
        return getattr(self, "_" + tree["node"].lower())(tree)

    def _values(self, trees: list[Tree]) -> list[Any]:
        return [self.value(each) for each in trees]

    def _constant(self, tree: Tree) -> Any:
        return bytes.fromhex(tree["bytes"]) if "bytes" in tree else tree["value"]

    def _name(self, tree: Tree) -> Any:
        name = tree["id"]
        if name in self._bound:
            return _assigned(name, self._bound[name])
        if name in self._names:
            if type(given := self._names[name]) is RefusedError:
                raise RefusedError(given.note, given.status)
            return given
        if name == "$return":
            raise RefusedError("`$return` is for the `show` and `when` of a probe on a function")
        if (found := self._variable(name)) is not MISSING:
            return found
        if (found := vars(builtins).get(name, sys.modules.get(name, MISSING))) is not MISSING:
            return found
        owners = [] if self._frame else _users_modules_with(name)
        if len(owners) == 1:
            return vars(sys.modules[owners[0]])[name]
        if owners:
            raise RefusedError(f"`{name}` is a global of {' and '.join(owners[:4])}")
        raise RefusedError(f"no name `{name}`", is_unknown=True)

    def _variable(self, name: str) -> Any:
        """A local or a global, or `MISSING`."""
        if (frame := self._frame) is None:
            return vars(sys.modules["__main__"]).get(name, MISSING)
        if self._locals is None:
            own = frame.f_locals
            # A class body can have any mapping for its namespace.
            self._locals = own if objects.is_a(own, dict) else dict(own)
        found, code = dict.get(self._locals, name, MISSING), frame.f_code
        is_local = name in code.co_varnames or name in code.co_cellvars or name in code.co_freevars
        if found is not MISSING or (is_local and frames.is_function(frame)):
            return _assigned(name, found)
        return dict.get(frame.f_globals, name, MISSING)

    def _attribute(self, tree: Tree) -> Any:
        owner = self.value(tree["value"])
        if type(owner) is Lazy:
            raise RefusedError(f"a {owner.kind} has no attribute `{tree['attr']}`")
        return attributes.attribute(owner, attributes.mangled(tree["attr"], owner, self._frame))

    def _subscript(self, tree: Tree) -> Any:
        return operations.subscript(self.value(tree["value"]), self.value(tree["slice"]))

    def _slice(self, tree: Tree) -> slice:
        return slice(*(tree[x] and self.value(tree[x]) for x in ("lower", "upper", "step")))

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

    def _compare(self, tree: Tree) -> Any:
        left, result = self.value(tree["left"]), True
        for operator, other in zip(tree["ops"], tree["comparators"], strict=True):
            if not operations.truth(result):
                break
            right = self.value(other)
            result, left = operations.compare(operator["node"], left, right), right
        return result

    def _ifexp(self, tree: Tree) -> Any:
        return self.value(tree["body" if operations.truth(self.value(tree["test"])) else "orelse"])

    def _call(self, tree: Tree) -> Any:
        callee = tree["func"]
        if callee["node"] == "Attribute":
            owner = self.value(callee["value"])
            return calls.method(owner, callee["attr"], self._values(tree["args"]))
        name = callee["id"]
        if self._name(callee) is not _BUILT_INS[name]:
            raise would_run_code(f"`{name}` is not the built-in function here, and calling it")
        return calls.FUNCTIONS[name](*self._values(tree["args"]))

    def _generatorexp(self, tree: Tree) -> Lazy:
        return Lazy("generator", (x.value(tree["elt"]) for x in self._rounds(tree["generators"])))

    def _listcomp(self, tree: Tree) -> list[Any]:
        return list(self._generatorexp(tree).items)

    def _setcomp(self, tree: Tree) -> set[Any]:
        return set(map(operations.hashable, self._listcomp(tree)))

    def _dictcomp(self, tree: Tree) -> dict[Any, Any]:
        return {
            operations.hashable(inner.value(tree["key"])): inner.value(tree["value"])
            for inner in self._rounds(tree["generators"])
        }

    def _rounds(self, generators: list[Tree]) -> Iterator[_Interpreter]:
        """For each round, the interpreter of the comprehension's scope.

        As in Python, only the first iterable is evaluated at once, and in the outer scope.
        """
        items = operations.iterate(self.value(generators[0]["iter"]))
        inner = _Interpreter(self._frame, self._names)
        inner._locals, inner._steps = self._locals, self._steps
        names = (name for each in generators for name in _targets(each["target"]))
        inner._bound = self._bound.new_child(dict.fromkeys(names, MISSING))
        return inner._loop(generators, items)

    def _loop(self, generators: list[Tree], items: Iterator[Any]) -> Iterator[_Interpreter]:
        first, *rest = generators
        for item in items:
            self._bind(first["target"], item)
            if not all(operations.truth(self.value(each)) for each in first["ifs"]):
                continue
            if rest:
                yield from self._loop(rest, operations.iterate(self.value(rest[0]["iter"])))
            else:
                yield self

    def _bind(self, target: Tree, item: Any) -> None:
        self._count_a_step()
        if target["node"] == "Name":
            self._bound[target["id"]] = item
            return
        for part, each in zip(target["elts"], operations.iterate(item), strict=True):
            self._bind(part, each)


def _targets(target: Tree) -> list[str]:
    if target["node"] == "Name":
        return [target["id"]]
    return [name for each in target["elts"] for name in _targets(each)]


def _assigned(name: str, value: Any) -> Any:
    if value is MISSING:
        raise RefusedError(f"`{name}` has no value yet")
    return value
