"""The text of a mutex or a wait group, whose fields are packed bits."""

from invivo.targets.runtimes.go.expressions.arithmetic import EvaluationError
from invivo.targets.runtimes.go.values.scope import FrameScope, integer_of
from invivo.targets.runtimes.go.values.variables import Variable

_LOCKED, _WAITER_SHIFT = 1, 3
# A writer subtracts it from the count of readers.
_MAX_READERS = 1 << 30


async def state_text(scope: FrameScope, variable: Variable) -> str | None:
    """None for any other type, and for fields that are not the known ones."""
    try:
        match variable.type:
            case "sync.Mutex":
                return f"sync.Mutex({await _mutex(scope, variable)})"
            case "sync.RWMutex":
                return f"sync.RWMutex({await _rw_mutex(scope, await scope.fields(variable))})"
            case "sync.WaitGroup":
                state = await _atomic(scope, (await scope.fields(variable))["state"])
                return f"sync.WaitGroup(counter {state >> 32})"
    except (EvaluationError, KeyError):
        pass
    return None


async def _mutex(scope: FrameScope, variable: Variable) -> str:
    fields = await scope.fields(variable)
    if "mu" in fields:
        fields = await scope.fields(fields["mu"])
    state = integer_of(fields["state"])
    waiting = f", {state >> _WAITER_SHIFT} waiting" if state >> _WAITER_SHIFT else ""
    return ("locked" if state & _LOCKED else "unlocked") + waiting


async def _rw_mutex(scope: FrameScope, fields: dict[str, Variable]) -> str:
    if (readers := await _atomic(scope, fields["readerCount"])) >= 0:
        return f"{readers} reading" if readers else "unlocked"
    active = max(await _atomic(scope, fields["readerWait"]), 0)
    state = f"{active} reading, a writer waiting" if active else "locked"
    blocked = readers + _MAX_READERS - active
    return state + (f", {blocked} waiting to read" if blocked else "")


async def _atomic(scope: FrameScope, variable: Variable) -> int:
    return integer_of((await scope.fields(variable))["v"])
