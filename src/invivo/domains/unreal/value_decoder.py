"""Decides whether a call of `evaluate` is about Unreal. If it may be, one type is looked up."""

import re
from collections.abc import Sequence
from functools import partial

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions import Expression, nodes
from invivo.core.values import Limits, Status, Value
from invivo.diagnose.value_decoders import Evaluate
from invivo.domains.unreal.steps import operands_in
from invivo.targets.api.model import Reading
from invivo.targets.api.protocols import Evaluator, Scope

# The engine's naming rule: AActor, UWorld, FName, TArray.
_LIKE_THE_ENGINES = re.compile(r"\b[AUFT][A-Z]\w*[a-z]")
_MAX_REMEMBERED = 1000

# Whether the target at each address was Unreal the last time that this was looked up.
_is_unreal: dict[str, bool] = {}


def around(target: Evaluator, below: Evaluate) -> Evaluate:
    async def evaluate(expressions: Sequence[Expression], scope: Scope, limits: Limits) -> Reading:
        decoded = partial(_decoded, target, expressions, scope, limits)
        was_unreal = _is_unreal.get(target.info().address)
        if was_unreal and (reading := await decoded()):
            return reading
        trees = _trees(expressions)
        has_steps = not all(isinstance(each, nodes.Name) for each in trees)
        try:
            plain = await below(expressions, scope, limits)
        except InvivoError as error:
            if error.code is Code.NOT_FOUND and has_steps and (reading := await decoded()):
                return reading
            raise
        is_suspect = (
            any(map(_looks_unreal, plain.values))
            or (has_steps and any(each.status is not Status.OK for each in plain.values))
            # With the engine's natvis rules, a subscript succeeds and leaves no trace of its type.
            or (was_unreal is None and any(x for each in trees for x in operands_in(each)))
        )
        if trees and is_suspect and (reading := await decoded()):
            return reading
        return plain

    return evaluate


async def _decoded(
    target: Evaluator, expressions: Sequence[Expression], scope: Scope, limits: Limits
) -> Reading | None:
    from invivo.domains.unreal.program import open_program

    program = await open_program(target, scope)
    if len(_is_unreal) >= _MAX_REMEMBERED:
        _is_unreal.clear()
    _is_unreal[target.info().address] = program is not None
    if program is None:
        return None
    from invivo.domains.unreal.evaluation import evaluate

    return await evaluate(program, expressions, limits)


def _trees(expressions: Sequence[Expression]) -> list[nodes.Node]:
    try:
        return [each.tree for each in expressions]
    except InvivoError:
        # The target refuses them too, or has another runtime that knows their syntax.
        return []


def _looks_unreal(value: Value) -> bool:
    parts = filter(None, (value.key, *value.children))
    return bool(_LIKE_THE_ENGINES.search(value.type)) or any(map(_looks_unreal, parts))
