"""The accessibility bus of a program's desktop session."""

import asyncio
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any, NamedTuple

from jeepney import DBusAddress, DBusErrorResponse, new_method_call
from jeepney.auth import BEGIN, Authenticator
from jeepney.bus import get_bus
from jeepney.io.asyncio import DBusConnection, DBusRouter, open_dbus_connection
from jeepney.io.common import RouterClosed
from jeepney.wrappers import unwrap_msg

from invivo.core.errors import Code, InvivoError

ADVICE = (
    "It needs a D-Bus session with at-spi2-core, and a window that is open. Start a Qt program "
    "with QT_LINUX_ACCESSIBILITY_ALWAYS_ON=1"
)
_PREFIX = "org.a11y.atspi."
# The bus refuses a client with too many calls under way.
_MAX_PENDING = 64


class Node(NamedTuple):
    """An accessible object. The name of its `owner`, a connection, is never reused on its bus."""

    owner: str
    path: str


REGISTRY = Node("org.a11y.atspi.Registry", "/org/a11y/atspi/accessible/root")
_DAEMON = Node("org.freedesktop.DBus", "/org/freedesktop/DBus")


class Bus:
    """Makes AT-SPI calls over one D-Bus connection."""

    def __init__(self, router: DBusRouter) -> None:
        self._router = router
        self._pending = asyncio.Semaphore(_MAX_PENDING)

    async def call(self, node: Node, member: str, signature: str = "", *arguments: object) -> Any:
        """Call a method, such as `Action.DoAction`. Return None if it fails or the node is gone."""
        interface, _, method = member.rpartition(".")
        whole = interface if "." in interface else _PREFIX + interface
        address = DBusAddress(node.path, node.owner, whole)
        message = new_method_call(address, method, signature or None, arguments)
        try:
            async with self._pending:
                reply = unwrap_msg(await self._router.send_and_get_reply(message))
        except DBusErrorResponse:
            return None
        except (RouterClosed, OSError):
            what = "the accessibility bus has gone away"
            raise InvivoError(Code.ENGINE_FAILED, what, ADVICE) from None
        return reply[0] if reply else True

    async def get(self, node: Node, member: str) -> Any:
        interface, name = member.split(".")
        get = "org.freedesktop.DBus.Properties.Get"
        variant = await self.call(node, get, "ss", _PREFIX + interface, name)
        return variant and variant[1]

    async def set_number(self, node: Node, member: str, number: float) -> Any:
        interface, name = member.split(".")
        arguments = _PREFIX + interface, name, ("d", number)
        return await self.call(node, "org.freedesktop.DBus.Properties.Set", "ssv", *arguments)

    async def pid_of(self, node: Node) -> int | None:
        """Ask the bus for a node's pid, so that a frozen program holds nothing up."""
        ask = "org.freedesktop.DBus.GetConnectionUnixProcessID"
        pid: int | None = await self.call(_DAEMON, ask, "s", node.owner)
        return pid


@asynccontextmanager
async def connect(environment: Mapping[str, str]) -> AsyncIterator[Bus]:
    """Connect by the program's environment, since an MCP client passes few variables to invivo."""
    address = environment.get("AT_SPI_BUS_ADDRESS")
    if not address:
        folder = environment.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}"
        session = environment.get("DBUS_SESSION_BUS_ADDRESS") or f"unix:path={folder}/bus"
        async with _open(session) as bus:
            launcher = Node("org.a11y.Bus", "/org/a11y/bus")
            address = await bus.call(launcher, "org.a11y.Bus.GetAddress")
    async with _open(address or "") as bus:
        yield bus


@asynccontextmanager
async def direct_connection(bus: Bus, node: Node) -> AsyncIterator[Bus]:
    """A new connection straight to a node's program, if it offers one.

    GTK reads no further from a connection while a handler runs, and a modal dialog runs in one.
    """
    application = Node(node.owner, REGISTRY.path)
    address = await bus.call(application, "Application.GetApplicationBusAddress")
    async with AsyncExitStack() as stack:
        with suppress(InvivoError):
            bus = await stack.enter_async_context(_open(address or "", is_peer=True))
        yield bus


async def _to_peer(address: str) -> DBusConnection:
    """Connect without jeepney's `Hello`, which only a bus answers."""
    reader, writer = await asyncio.open_unix_connection(get_bus(address))
    try:
        login = Authenticator()
        for message in login:
            writer.write(message)
            login.feed(await reader.readuntil(b"\n"))
        writer.write(BEGIN)
    except BaseException:
        writer.close()
        raise
    return DBusConnection(reader, writer)


@asynccontextmanager
async def _open(address: str, is_peer: bool = False) -> AsyncIterator[Bus]:
    try:
        if not address.startswith("unix:"):
            raise ValueError(address)
        connection = await (_to_peer if is_peer else open_dbus_connection)(address)
    except (OSError, ValueError, RuntimeError, EOFError):
        what = "the program has no accessibility bus"
        raise InvivoError(Code.UNSUPPORTED, what, ADVICE) from None
    try:
        async with DBusRouter(connection) as router:
            yield Bus(router)
    finally:
        connection.writer.close()
