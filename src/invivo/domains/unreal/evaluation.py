"""`evaluate` for a program that has Unreal's types."""

import dataclasses
from collections.abc import Sequence

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions import Expression
from invivo.core.values import Limits, Status, Value
from invivo.domains.unreal.decoder import Decoder
from invivo.domains.unreal.errors import BadValueError, UnknownMemberError, UnknownNameError
from invivo.domains.unreal.loading import Loader
from invivo.domains.unreal.navigation import Navigator
from invivo.domains.unreal.program import Program
from invivo.domains.unreal.steps import operands_in, steps_of
from invivo.targets.api.model import Reading

_RAW = "what was not decoded still has its raw members, by name; `symbols` with `type` lists them"
_ALL_MEMBERS = "Evaluate the object by itself to see them all"
_LATE = "Unreal's types were read after the stop, those on the stack too"


async def evaluate(program: Program, expressions: Sequence[Expression], limits: Limits) -> Reading:
    """Asks the target first, then decodes. A plain path costs only that one request."""
    decoder = Decoder(program)
    target_error = None
    plain: Sequence[Value | None] = [None] * len(expressions)
    try:
        whole = dataclasses.replace(limits, with_addresses=True)
        plain = (await program.evaluate(expressions, whole)).values
    except InvivoError as error:
        if error.code is not Code.NOT_FOUND:
            raise
        target_error = error
    pairs = list(zip(expressions, plain, strict=True))
    doubtful = [x for x, value in pairs if not _was_reached(value) or any(operands_in(x.tree))]
    navigator = await _navigator(decoder, doubtful)
    loaders = [Loader(decoder, limits) for _ in pairs]
    values, unknown = [], []
    for (expression, value), loader in zip(pairs, loaders, strict=True):
        try:
            tree = expression.tree
            if value and _was_reached(value) and not await navigator.needs_decoding(tree):
                values.append(await loader.refine(value))
            else:
                values.append(await loader.load(expression.text, await navigator.resolve(tree)))
        except BadValueError as problem:
            values.append(problem.as_value(expression.text))
            if isinstance(problem, UnknownNameError):
                unknown.append(problem)
    if target_error and len(unknown) == len(values):
        what = "; ".join(dict.fromkeys(each.note for each in unknown))
        is_member = all(isinstance(each, UnknownMemberError) for each in unknown)
        next_step = _ALL_MEMBERS if is_member else target_error.next_step
        raise InvivoError(Code.NOT_FOUND, what, next_step)
    return _reading(program.readings, values, loaders)


def _was_reached(value: Value | None) -> bool:
    """Whether the target came to the end of the expression, readable or not."""
    return value is not None and (value.status is Status.OK or value.address is not None)


async def _navigator(decoder: Decoder, expressions: Sequence[Expression]) -> Navigator:
    steps = [step for each in expressions for step in steps_of(each.tree)]
    values = await decoder.program.ask_in_scope(steps) if steps else ()
    return Navigator(decoder, dict(zip(map(id, steps), values, strict=True)))


def _reading(readings: list[Reading], values: list[Value], loaders: list[Loader]) -> Reading:
    first = readings[0]
    stops = [each.stopped_ms for each in readings if each.stopped_ms is not None]
    notes = first.notes
    if stops and first.running and any(each.has_decoded for each in loaders):
        notes += (_LATE,)
    if any(each.has_failed for each in loaders):
        notes += (_RAW,)
    stopped_ms = sum(stops) if stops else None
    return dataclasses.replace(first, values=tuple(values), stopped_ms=stopped_ms, notes=notes)
