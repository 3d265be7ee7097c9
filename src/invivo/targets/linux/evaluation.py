"""Expressions for gdb, with short names completed and modules resolved."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions import Expression, nodes
from invivo.core.values import Limits, Value, value_from_data
from invivo.targets.linux.reader import Reader, gdb_name
from invivo.targets.linux.symbol_index import SymbolIndex

_MOST_COMPLETIONS = 8


def scopes_in(index: SymbolIndex, expressions: Sequence[Expression]) -> dict[str, str]:
    """gdb's name for each `scope!` that is a module. The others are source files."""
    names = (node for each in expressions for node in nodes.walk(each.tree))
    scopes = {each.scope for each in names if isinstance(each, nodes.Name) and each.scope}
    return {scope: gdb_name(found[0]) for scope in scopes if (found := index.modules_named(scope))}


async def evaluate(
    reader: Reader,
    index: SymbolIndex,
    expressions: Sequence[Expression],
    frame: int | None,
    limits: Limits,
) -> tuple[Value, ...]:
    request = {
        "expressions": [(each.text, nodes.to_data(each.tree)) for each in expressions],
        "frame": frame,
        "limits": vars(limits),
        "modules": scopes_in(index, expressions),
    }
    aliases: dict[str, str] = {}
    choices: dict[str, list[str]] = {}
    for _round in range(_MOST_COMPLETIONS):
        results = await reader.ask("evaluate", aliases=aliases, **request)
        new = {each["unknown"] for each in results if each.get("unknown")} - choices.keys()
        choices |= {name: await index.qualified(name) for name in new}
        completed = {name: choices[name][0] for name in new if len(choices[name]) == 1}
        if not completed:
            break
        aliases |= completed
    unknown = all("unknown" in each for each in results)
    values = tuple(_value(each, choices) for each in results)
    if unknown:
        program = reader.modules.program
        hint = "Search with `symbols`" + "; a local needs `frame`" * (frame is None)
        what = "; ".join(dict.fromkeys(each.note for each in values))
        raise InvivoError(Code.NOT_FOUND, what, (program and program.shortcoming) or hint)
    return values


def _value(data: dict[str, Any], choices: dict[str, list[str]]) -> Value:
    candidates = choices.get(data.pop("unknown", ""), [])
    value = value_from_data(data)
    if len(candidates) > 1:
        return dataclasses.replace(value, note=f"{value.note}, but {', '.join(candidates[:6])}")
    return value
