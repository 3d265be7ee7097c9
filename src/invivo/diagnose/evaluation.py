"""Evaluates several expressions, of which one that is refused fails alone."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from invivo.core.expressions import Expression
from invivo.core.expressions.lexer import RefusedExpressionError
from invivo.core.text import clip
from invivo.core.values import Status, Value
from invivo.targets.api.model import Reading

_LONGEST_NAME = 120


async def together(
    texts: Sequence[str], read: Callable[[Sequence[Expression]], Awaitable[Reading]]
) -> Reading:
    """Read the accepted expressions at one moment. Without any, raise the first refusal."""
    refusals: dict[str, RefusedExpressionError] = {}
    while accepted := [each for each in texts if each.strip() not in refusals]:
        try:
            reading = await read([Expression(each) for each in accepted])
        except RefusedExpressionError as refusal:
            if refusal.source.strip() not in map(str.strip, accepted):
                raise
            refusals[refusal.source.strip()] = refusal
            continue
        if not refusals:
            return reading
        values, found = iter(reading.values), (refusals.get(each.strip()) for each in texts)
        return replace(reading, values=tuple(_as_value(x) if x else next(values) for x in found))
    raise next(iter(refusals.values()))


async def in_turn(
    texts: Sequence[str], call: Callable[[Expression], Awaitable[Reading]]
) -> Reading:
    """Evaluate each expression once, in order, and let it call the program's code."""
    readings: list[Reading] = []
    values: list[Value] = []
    refusals = []
    for text in texts:
        try:
            readings.append(await call(Expression(text, may_call=True)))
            values += readings[-1].values
        except RefusedExpressionError as refusal:
            refusals.append(refusal)
            values.append(_as_value(refusal))
    if not readings:
        raise refusals[0]
    notes = dict.fromkeys(note for each in readings for note in each.notes)
    return replace(readings[-1], values=tuple(values), notes=tuple(notes))


def _as_value(refusal: RefusedExpressionError) -> Value:
    name = clip(refusal.source.strip(), _LONGEST_NAME)
    problem = refusal.what.removesuffix(f" of `{clip(refusal.source, _LONGEST_NAME)}`")
    return Value(name, status=Status.UNSUPPORTED, note=f"{problem}. {refusal.next_step}")
