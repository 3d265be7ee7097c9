"""Expressions that call the program's functions. gdb only says what to call, and with what.

An evaluation breaks off at each call, and begins again once the supervisor has made it. What it
had evaluated by then keeps its value, so nothing is called twice and nothing is decided anew.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import gdb

from . import callees, evaluate, memory
from .call_arguments import Scratch, encode
from .interpreter import Interpreter
from .problems import BadValueError, Json
from .records import RECORDS, REFERENCES, bare


class _CallNeeded(BaseException):
    """Not an Exception, so that it passes through the handlers for values that cannot be read."""


class _Progress:
    """One evaluation. Its nodes are known by their `id`."""

    def __init__(self, text: str, tree: Json, sp: int) -> None:
        self.text, self.tree = text, tree
        self.scratch = Scratch(sp)
        self.values: dict[int, gdb.Value] = {}
        # Where each call has left its result, and the type of that. None is for `void`.
        self.results: dict[int, tuple[int, gdb.Type] | None] = {}
        # The calls in a branch that is not taken, which are only wanted for their type.
        self.not_made: set[int] = set()


_under_way: list[_Progress] = []


def begin_calling(text: str, tree: Json, sp: int) -> None:
    """The memory below `sp` is free for arguments and results."""
    _under_way[:] = [_Progress(text, tree, sp)]


def go_on_calling(
    frame: int, limits: Json, exported: dict[str, int], modules: Json, aliases: Json
) -> list[Json]:
    """The value, or the `call` that must be made first. `exported` are libraries' functions."""
    (progress,) = _under_way
    interpreter = _Calling(frame, modules, aliases, progress, exported)
    if progress.results.get(id(progress.tree), ()) is None:
        return [{"name": progress.text, "type": "void", "text": "void"}]
    try:
        return evaluate.values_of(interpreter, [(progress.text, progress.tree)], limits)
    except _CallNeeded as needed:
        return [{"call": needed.args[0]}]


class _Calling(Interpreter):
    def __init__(
        self, index: int, modules: Json, aliases: Json, progress: _Progress, exported: Json
    ) -> None:
        super().__init__(index, modules, aliases)
        self._progress = progress
        self._finder = callees.Finder(self, exported)

    def value(self, node: Json) -> gdb.Value:
        known = self._progress.values
        if id(node) not in known:
            value = self._evaluate(node)
            if bare(value).code not in (*RECORDS, gdb.TYPE_CODE_ARRAY, gdb.TYPE_CODE_FUNC):
                with suppress(gdb.error):
                    value.fetch_lazy()
            known[id(node)] = value
        return known[id(node)]

    def _evaluate(self, node: Json) -> gdb.Value:
        kind, unevaluated = node["node"], None
        if kind == "Call":
            return self._call(node, None)
        if kind == "Cast" and node["operand"]["node"] == "Call":
            # Without debug information, the cast says what a function returns.
            operand = node["operand"]
            if id(operand) not in self._progress.values:
                found = self._call(operand, self.type_named(node["type"]))
                self._progress.values[id(operand)] = found
        elif kind == "Conditional":
            unevaluated = node["otherwise" if self.scalar(node["condition"]) else "then"]
        elif kind == "SizeOf":
            unevaluated = node["operand"]
        self._progress.not_made.update(map(id, _nodes(unevaluated)))
        return super().value(node)

    def _call(self, node: Json, cast: gdb.Type | None) -> gdb.Value:
        progress = self._progress
        if id(node) in progress.results:
            if (result := progress.results[id(node)]) is None:
                raise BadValueError(f"`{node['name']}` returns nothing", "unsupported")
            value = memory.object_at(*result)
            return value.referenced_value() if bare(value).code in REFERENCES else value
        receiver = self.value(node["receiver"]) if node["receiver"] else None
        arguments = [self.value(each) for each in node["arguments"]]
        if node["listed"] and (found := self._from_memory(node)) is not None:
            return found
        callee = self._finder.find(node["name"], receiver, arguments, cast)
        kind = callee.result_type
        if id(node) in progress.not_made:
            kind = kind.target() if kind.strip_typedefs().code in REFERENCES else kind
            return gdb.Value(bytes(kind.sizeof), kind)
        plan = encode(callee, progress.scratch)
        has_result = plan["signature"]["result"] is not None
        progress.results[id(node)] = (plan["result_at"], kind) if has_result else None
        raise _CallNeeded({"name": node["name"], **plan})

    def _from_memory(self, node: Json) -> gdb.Value | None:
        """A listed call such as `v.size()`. Its tree has copies of the operands."""
        operands = [*filter(None, [node["receiver"]]), *node["arguments"]]
        listed = node["listed"]
        if listed["node"] == "Query":
            listed["arguments"] = operands
        else:
            fields = ("operand", "key") if listed["node"] == "Index" else ("left", "right")
            listed.update(zip(fields, operands))
        try:
            return super().value(listed)
        except BadValueError as problem:
            if problem.status != "unsupported":
                raise
        return None


def _nodes(tree: Any) -> Iterator[Json]:
    if isinstance(tree, dict):
        yield tree
    parts = tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ()
    for part in parts:
        yield from _nodes(part)
