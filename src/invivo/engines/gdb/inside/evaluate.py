"""Requests for values: expressions, and the variables of a frame."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import gdb

from . import frames, records, scope
from .interpreter import Interpreter
from .problems import BadValueError, Json, RefusedError, UnknownNameError, describe
from .records import RECORDS, REFERENCES, bare
from .values import Loader

_MAX_VARIABLES = 500


def evaluate(
    expressions: list[tuple[str, Json]],
    frame: int | None,
    limits: Json,
    modules: dict[str, str],
    aliases: dict[str, str],
) -> list[Json]:
    """Evaluate each (text, tree). A name that was not found is in the value's `unknown`."""
    return values_of(Interpreter(frame, modules, aliases), expressions, limits)


def values_of(
    interpreter: Interpreter, expressions: list[tuple[str, Json]], limits: Json
) -> list[Json]:
    values = []
    for text, tree in expressions:
        extra: Json = {}

        def fetch(tree: Json = tree, extra: Json = extra) -> gdb.Value:
            try:
                return interpreter.value(tree)
            except UnknownNameError as problem:
                extra["unknown"] = problem.name
                raise

        value = Loader(limits).load(text, fetch)
        if "read_from" in value:
            value["read_from"] += interpreter.read_from
        interpreter.read_from.clear()
        variable = interpreter.locals.get(text)
        uninitialised = bool(variable and variable.uninitialised)
        values.append({**value, **extra, "uninitialised": uninitialised})
    return values


def address_of(tree: Json, modules: dict[str, str]) -> int:
    """Where a pointer or number points; for anything else, where the object is."""
    try:
        value = Interpreter(None, modules, {}).value(tree)
        if bare(value).code in (gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_INT):
            return int(value) % (1 << 64)
        return int(records.pointer_to(value))
    except (BadValueError, gdb.error) as problem:
        what = f"the address is not known: {describe(problem).get('note', 'optimized out')}"
        raise RefusedError("not_found", what, "Give a number or a global, as in &name") from None


def variables(indexes: list[int], limits: Json) -> list[list[Json]]:
    return [_variables_of(frames.frame_at(index), Loader(limits)) for index in indexes]


def _variables_of(frame: gdb.Frame, loader: Loader) -> list[Json]:
    shown = [(name, each) for name, each in scope.visible(frame).items() if not each.is_internal]
    return [
        {**loader.load(name, each.value), "uninitialised": each.uninitialised}
        for name, each in shown[:_MAX_VARIABLES]
    ]


def null_member(frame: int, offset: int, words: list[str]) -> str:
    """The `Type::member` at `offset` behind a null pointer that `words` mention, if one fits."""
    found: set[str] = set()
    for name, variable in scope.visible(frames.frame_at(frame)).items():
        if name in (*words, "this", "self"):
            with suppress(BadValueError, gdb.error):
                found.update(_null_members(variable.value(), offset, words, levels=3))
    return found.pop() if len(found) == 1 else ""


def _null_members(value: gdb.Value, offset: int, words: list[str], levels: int) -> Iterator[str]:
    if bare(value).code in REFERENCES:
        value = records.pointer_to(value.referenced_value())
    if bare(value).code == gdb.TYPE_CODE_PTR:
        if int(value) == 0 and not records.is_synthetic(value):
            target = bare(value).target().unqualified()
            path = records.path_to(target, offset) or ""
            if path.startswith("."):
                yield f"{str(target).removeprefix('struct ')}::{path[1:]}"
            return
        value = value.dereference()
    if levels and bare(value).code in RECORDS:
        for name, member in records.members(value):
            if name in words:
                yield from _null_members(member, offset, words, levels - 1)
