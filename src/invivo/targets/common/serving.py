"""Which protocol each tool needs, and the errors for a target that lacks it."""

from typing import TypeVar, cast

from invivo.core.errors import Code, InvivoError
from invivo.targets.api import protocols
from invivo.targets.api.protocols import Target

T = TypeVar("T")

SERVED_BY: dict[str, type] = {
    "inspect": protocols.Threaded,
    "evaluate": protocols.Evaluator,
    "symbols": protocols.Symbols,
    "read_memory": protocols.Memory,
    "debugger_command": protocols.Console,
    "control": protocols.Controlled,
    "set_value": protocols.Writable,
    "trace": protocols.Traceable,
}
_UNDER_CONTROL = (protocols.Controlled, protocols.Writable, protocols.Calling)
_serves: dict[tuple[type, type], bool] = {}


def serves(target: object, protocol: type) -> bool:
    """A cached `isinstance`, which would check every member of a protocol each time."""
    key = type(target), protocol
    if key not in _serves:
        _serves[key] = isinstance(target, protocol)
    return _serves[key]


def require(target: Target, protocol: type[T]) -> T:
    if serves(target, protocol):
        return cast(T, target)
    raise cannot(target, protocol)


def not_stopped() -> InvivoError:
    next_step = "`control` with action=pause stops it"
    return InvivoError(Code.NOT_STOPPED, "the program is running", next_step)


def cannot_trace(runtime: str) -> InvivoError:
    what = f"{runtime} programs cannot be traced"
    return InvivoError(Code.UNSUPPORTED, what, "A probe with `show` logs each call of a function")


def nothing_traced(address: str) -> InvivoError:
    return InvivoError(Code.NOT_FOUND, f"{address} has no trace", "Give `functions` to begin one")


def cannot(target: Target, protocol: type) -> InvivoError:
    info = target.info()
    working = [tool for tool, needed in SERVED_BY.items() if isinstance(target, needed)]
    if info.kind == "process" and protocol in _UNDER_CONTROL:
        what = f"process {info.address} is only being read"
        return InvivoError(Code.UNSUPPORTED, what, "`attach` to it with control=true")
    if protocol is protocols.Calling:
        what = f"{info.address} is a {info.kind}, whose code cannot be called"
        return InvivoError(Code.UNSUPPORTED, what, "Leave `calls` out, or `launch` the program")
    what = f"{info.address} is a {info.kind}, which cannot answer this"
    next_step = f"It serves {', '.join(working or ['the ui tools'])} and events"
    return InvivoError(Code.UNSUPPORTED, what, next_step)
