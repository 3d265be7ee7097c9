"""The waits of tasks for sockets, pipes and child processes."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from .. import objects
from ..objects import loaded
from .fields import part
from .look import Data, wait

_MAX_LAYERS = 3
_ANYIO = "anyio._backends._asyncio"
_SELECTOR = "asyncio.selector_events"
# By function: the kind of wait, and the path from its variables to a transport or a socket.
CALLS = {
    ("asyncio.streams", "_wait_for_data"): ("read", "self", "_transport"),
    ("asyncio.streams", "drain"): ("write", "self", "_transport"),
    **{(_SELECTOR, f"sock_{x}"): ("read", "sock") for x in ("recv", "recv_into", "recvfrom")},
    **{(_SELECTOR, f"sock_{x}"): ("write", "sock") for x in ("sendall", "sendto")},
    (_SELECTOR, "sock_accept"): ("other", "sock"),
    (_SELECTOR, "sock_connect"): ("other", "sock"),
    (_ANYIO, "receive"): ("read", "self", "_transport"),
    (_ANYIO, "send"): ("write", "self", "_transport"),
}


def of_call(module: str, function: str, variables: dict[str, Any]) -> Data | None:
    kind, name, *path = CALLS[module, function]
    if (transport := part(variables.get(name), *path)) is None:
        return None
    if kind == "other":
        return wait(kind, function.removeprefix("sock_"))
    descriptor = _descriptor_of(transport)
    return wait(kind, kind, descriptors=[descriptor] if descriptor >= 0 else [])


def of_process(process: Any) -> Data:
    pid = part(process, "pid")
    return wait("child", "wait", processes=[pid] if type(pid) is int else [])


def _descriptor_of(transport: Any) -> int:
    """-1 if it is closed, or of a kind that is not known."""
    for _layer in range(_MAX_LAYERS):
        if objects.is_a(transport, socket := loaded("_socket", "socket")):
            return int(socket.fileno(transport))
        if objects.module_name(type(transport)) == "uvloop.loop":
            return _of_uvloop(transport)
        for name in ("_sock_fd", "_fileno"):
            if type(number := part(transport, name)) is int:
                return number
        transport = part(transport, "_ssl_protocol", "_transport")
    return -1


def _of_uvloop(transport: Any) -> int:
    """It keeps the number where only its own code can read it."""
    with suppress(AttributeError, OSError, RuntimeError):
        return int(transport.get_extra_info("socket").fileno())
    return -1
