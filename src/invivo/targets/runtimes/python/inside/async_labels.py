"""asyncio's locks, events, futures and loops by their state. Their fields say it less clearly."""

from __future__ import annotations

from . import objects
from .objects import is_a, loaded

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MODULES = ("asyncio.", "_asyncio", "uvloop")
_QUEUES = ("Queue", "LifoQueue", "PriorityQueue")


def text_of(item: Any) -> str | None:
    """None for any other object, and for a subclass of the program's, which has its own fields."""
    if not objects.module_name(type(item)).startswith(_MODULES):
        return None
    name, fields = objects.type_name(item), objects.fields(item)
    if is_a(item, loaded("asyncio", "AbstractEventLoop")):
        return f"<{name}>"
    if is_a(item, future := loaded("_asyncio", "Future")):
        task = loaded("_asyncio", "Task")
        name += f" {task.get_name(item)!r}" if is_a(item, task) else ""
        state, error = (vars(future)[x].__get__(item) for x in ("_state", "_exception"))
        failure = "" if error is None else f" with {objects.type_name(error)}"
        return f"<{name} {state.lower()}{failure}>"
    if is_a(item, loaded("asyncio", "Lock")):
        state = "locked" if fields["_locked"] else "unlocked"
    elif is_a(item, loaded("asyncio", "Event")):
        state = "set" if fields["_value"] else "not set"
    elif is_a(item, loaded("asyncio", "Semaphore")):
        state = f"{fields['_value']} free"
    else:
        return None
    return f"<{name} {state}{f', {len(x)} waiting' if (x := fields['_waiters']) else ''}>"


def queued_in(item: Any) -> tuple[str, Any] | None:
    """The label and the container of an `asyncio.Queue`."""
    if not objects.is_exactly(item, tuple(loaded("asyncio", each) for each in _QUEUES)):
        return None
    fields, name = objects.fields(item), objects.type_name(item)
    most = fields["_maxsize"]
    return f"{name} of at most {most}" if type(most) is int and most > 0 else name, fields["_queue"]
