"""The socket to which the agents in Python processes connect."""

import asyncio
import hmac
import json
import os
import secrets
import socket
import struct
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

import invivo
from invivo.core.ports import current_port
from invivo.engines.channel import LONGEST_MESSAGE, Channel, Message
from invivo.targets.runtimes.base.decoding import is_exiting

INSIDE = Path(__file__).parent / "inside"
SITE = Path(__file__).parent / "site"
# A later attach finds the package by this name, and another release of invivo does not.
PACKAGE = f"_invivo_{zlib.crc32(os.fsencode(f'{INSIDE}{invivo.__version__}')):08x}"


class AgentConnection(NamedTuple):
    """The connection from one agent. `problem` says why the agent could not start."""

    pid: int
    channel: Channel
    problem: str


class AgentListener:
    """Accepts agents that know its token. `settings` is what an agent needs to connect.

    The address is abstract, so a process of another user or mount namespace reaches it too. With
    any port but Linux's it is on loopback, which says nothing of who is at either end. There the
    agent sends its pid, and serves nobody who does not know the countersign.
    """

    def __init__(self, on_connection: Callable[[AgentConnection], None], timeout_s: float) -> None:
        self._on_connection = on_connection
        self._timeout_s = timeout_s
        self.settings = {
            "package": PACKAGE,
            "address": f"invivo-{secrets.token_hex(8)}",
            "token": secrets.token_hex(16),
        }

    async def __aenter__(self) -> Self:
        if current_port() != "linux":
            listener = socket.socket()
            if sys.platform == "win32":
                listener.setsockopt(socket.SOL_SOCKET, socket.SO_EXCLUSIVEADDRUSE, 1)
            listener.bind(("127.0.0.1", 0))
            port = listener.getsockname()[1]
            self.settings |= {"address": str(port), "countersign": secrets.token_hex(16)}
            self._server = await asyncio.start_server(
                self._greet, sock=listener, limit=LONGEST_MESSAGE
            )
        else:
            self._server = await asyncio.start_unix_server(
                self._greet, "\0" + self.settings["address"], limit=LONGEST_MESSAGE
            )
        return self

    async def __aexit__(self, *error: object) -> None:
        self._server.close()

    async def _greet(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, ValueError, TypeError, LookupError):
            hello = json.loads(await asyncio.wait_for(reader.readline(), self._timeout_s))
            if hmac.compare_digest(hello["token"], self.settings["token"]):
                pid = self._admit(hello, writer)
                name = f"the agent in process {pid}"
                channel = _AgentChannel(reader, writer, name, self._timeout_s)
                self._on_connection(AgentConnection(pid, channel, hello["problem"]))
                return
        writer.close()

    def _admit(self, hello: Message, writer: asyncio.StreamWriter) -> int:
        """Finish the handshake, and return the agent's pid."""
        connection = writer.get_extra_info("socket")
        if "countersign" in self.settings:
            writer.write(self.settings["countersign"].encode())
            return int(hello["pid"])
        peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        return int(struct.unpack("3i", peer)[0])


class _AgentChannel(Channel):
    def _handle_event(self, event: Message) -> None:
        super()._handle_event(event)
        if is_exiting(event) and current_port() != "linux":
            # The agent waits for this: an exit resets the connection, and what is unread is lost.
            self._writer.write(b'{"id": 0, "request": "release", "arguments": {}}\n')
