"""Expressions for gdb, with short names completed and modules resolved."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

from invivo.core.expressions import Expression, nodes
from invivo.core.values import Limits, Value
from invivo.targets.native.symbols.errors import unknown_names
from invivo.targets.native.symbols.gdb.reader import Reader, gdb_limits, gdb_name
from invivo.targets.native.symbols.gdb.symbol_index import SymbolIndex

_MAX_COMPLETIONS = 8


def scopes_in(index: SymbolIndex, expressions: Sequence[Expression]) -> dict[str, str]:
    """gdb's name for each `scope!` that is a module. The others are source files."""
    names = (node for each in expressions for node in nodes.walk(each.tree))
    scopes = {each.scope for each in names if isinstance(each, nodes.Name) and each.scope}
    return {scope: gdb_name(found[0]) for scope in scopes if (found := index.modules_named(scope))}


async def with_names(
    index: SymbolIndex,
    expressions: Sequence[Expression],
    ask: Callable[..., Awaitable[list[dict[str, Any]]]],
) -> list[dict[str, Any]]:
    """Ask until each unknown name has been tried as the end of a qualified one."""
    modules = scopes_in(index, expressions)
    aliases: dict[str, str] = {}
    choices: dict[str, list[str]] = {}
    for _round in range(_MAX_COMPLETIONS):
        results = await ask(modules=modules, aliases=aliases)
        new = {each["unknown"] for each in results if each.get("unknown")} - choices.keys()
        choices |= {name: await index.qualified(name) for name in new}
        completed = {name: choices[name][0] for name in new if len(choices[name]) == 1}
        if not completed:
            break
        aliases |= completed
    for each in results:
        if len(candidates := choices.get(each.get("unknown", ""), [])) > 1:
            each["note"] += f", but {', '.join(candidates[:6])}"
    return results


async def evaluate(
    reader: Reader,
    index: SymbolIndex,
    expressions: Sequence[Expression],
    frame: int | dict[str, Any] | None,
    limits: Limits,
) -> tuple[Value, ...]:
    """`frame` is an index in the selected thread, or the state of a suspended future."""
    operation = "evaluate_in_task" if isinstance(frame, dict) else "evaluate"
    trees = [(each.text, nodes.to_data(each.tree)) for each in expressions]
    ask = partial(reader.ask, operation, expressions=trees, frame=frame, limits=gdb_limits(limits))
    results = await with_names(index, expressions, ask)
    unknown = [each.pop("unknown", None) for each in results]
    if None not in unknown:
        lacks = (m.shortcoming for m in reader.modules.loaded if m.is_program or m.binary is None)
        raise unknown_names((each["note"] for each in results), lacks, in_frame=frame is not None)
    return reader.values([results])[0]
