"""Lets the plugins in `VALUE_DECODERS` show the types of their application in `evaluate`.

A decoder's `around(target, below)` gives the function to call instead of `below`. It is asked for
all machine code, so it must cost nothing until a value looks like one of its own.
"""

from collections.abc import Awaitable, Callable, Sequence

from invivo import plugins
from invivo.core.expressions import Expression
from invivo.core.values import Limits
from invivo.targets.api.model import Reading
from invivo.targets.api.protocols import Evaluator, Scope

Evaluate = Callable[[Sequence[Expression], Scope, Limits], Awaitable[Reading]]

_MACHINE_CODE = ("native", "wine")


def with_decoders(target: Evaluator) -> Evaluate:
    evaluate: Evaluate = target.evaluate
    if target.info().runtime in _MACHINE_CODE:
        for decoder in plugins.load(plugins.VALUE_DECODERS):
            evaluate = decoder.around(target, evaluate)
    return evaluate
