"""The other end of a socket that is connected within this machine."""

import ipaddress
import socket
import struct
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from invivo.core.text import decode, printable

_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY = 4, 20
_DUMP_REQUEST = 0x301
# The attributes of a unix socket: its name, its peer, and the clients that it has yet to accept.
_NAME, _PEER, _PENDING = 0, 2, 3
_SHOW_THOSE = 1 | 4 | 8
_MESSAGE = struct.Struct("<IHH8x")
_UNIX_REQUEST = struct.Struct("<B3xIII8x")
_UNIX_SOCKET = struct.Struct("<2xBxI8x")
_ATTRIBUTE = struct.Struct("<HH")
_LISTENING = 10

_Address = tuple[ipaddress.IPv4Address | ipaddress.IPv6Address, int]


class Socket(NamedTuple):
    """A socket in words. `peer` is the inode of its other end, or of the listener there."""

    words: str
    peer: int | None = None
    is_accepted: bool = True


class _Unix(NamedTuple):
    state: int
    name: str
    peer: int
    pending: tuple[int, ...]


class _Tcp(NamedTuple):
    state: int
    local: _Address
    remote: _Address


class Sockets:
    """The sockets that a process can reach. Each table is read when first needed."""

    def __init__(self, tid: int) -> None:
        self._tid = tid

    def describe(self, inode: int, protocol: str) -> Socket:
        if protocol.startswith("UNIX"):
            return self._describe_unix(inode)
        if protocol.startswith("TCP") and inode in self._tcp:
            return self._describe_tcp(inode)
        return Socket("a socket")

    def _describe_unix(self, inode: int) -> Socket:
        if (own := self._unix.get(inode)) is None:
            return Socket("a unix socket")
        peer = own.peer or self._unix_listeners.get(inode)
        name = own.name or (self._unix[peer].name if peer in self._unix else "")
        words = f"the unix socket {name}" if name else "a unix socket"
        if own.state == _LISTENING:
            return Socket(f"{words}, which listens")
        if peer and not own.peer:
            return Socket(f"{words}, which has not accepted the connection", peer, False)
        return Socket(words, peer)

    def _describe_tcp(self, inode: int) -> Socket:
        own = self._tcp[inode]
        if own.state == _LISTENING:
            return Socket(f"a socket that listens on {_address_text(own.local)}")
        words = f"a TCP connection to {_address_text(own.remote)}"
        peer = self._tcp_by_ends.get((own.remote, own.local))
        if peer == 0:
            # A connection gets its inode when it is accepted.
            hosts = own.remote[0], ipaddress.IPv4Address(0), ipaddress.IPv6Address(0)
            listeners = (self._tcp_listeners.get((host, own.remote[1])) for host in hosts)
            if listener := next(filter(None, listeners), None):
                return Socket(f"{words}, which has not accepted it", listener, False)
        return Socket(words, peer or None)

    @cached_property
    def _unix(self) -> dict[int, _Unix]:
        """Only those of our own network namespace."""
        with suppress(OSError):
            return dict(map(_parse_unix, _dump_unix()))
        return {}

    @cached_property
    def _unix_listeners(self) -> dict[int, int]:
        return {client: inode for inode, each in self._unix.items() for client in each.pending}

    @cached_property
    def _tcp_rows(self) -> list[tuple[int, _Tcp]]:
        rows = []
        for table in ("tcp", "tcp6"):
            with suppress(OSError), open(f"/proc/{self._tid}/net/{table}") as file:
                for x in map(str.split, list(file)[1:]):
                    rows.append((int(x[9]), _Tcp(int(x[3], 16), _address(x[1]), _address(x[2]))))
        return rows

    @cached_property
    def _tcp(self) -> dict[int, _Tcp]:
        return dict(self._tcp_rows)

    @cached_property
    def _tcp_by_ends(self) -> dict[tuple[_Address, _Address], int]:
        return {(each.local, each.remote): inode for inode, each in self._tcp_rows}

    @cached_property
    def _tcp_listeners(self) -> dict[_Address, int]:
        return {each.local: inode for inode, each in self._tcp_rows if each.state == _LISTENING}


def _dump_unix() -> Iterator[bytes]:
    """Ask the kernel, as `ss` does: /proc does not have the peers of unix sockets."""
    request = _UNIX_REQUEST.pack(socket.AF_UNIX, 0xFFFFFFFF, 0, _SHOW_THOSE)
    header = _MESSAGE.pack(_MESSAGE.size + len(request), _SOCK_DIAG_BY_FAMILY, _DUMP_REQUEST)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_SOCK_DIAG) as kernel:
        kernel.settimeout(1)
        kernel.send(header + request)
        while True:
            data, at = kernel.recv(1 << 16), 0
            while at < len(data):
                size, kind, _flags = _MESSAGE.unpack_from(data, at)
                if kind != _SOCK_DIAG_BY_FAMILY:
                    return
                yield data[at + _MESSAGE.size : at + size]
                at += size + 3 & ~3


def _parse_unix(message: bytes) -> tuple[int, _Unix]:
    state, inode = _UNIX_SOCKET.unpack_from(message)
    attributes, at = {}, _UNIX_SOCKET.size
    while at < len(message):
        size, kind = _ATTRIBUTE.unpack_from(message, at)
        attributes[kind] = message[at + _ATTRIBUTE.size : at + size]
        at += size + 3 & ~3
    name = printable(decode(attributes.get(_NAME, b"").rstrip(b"\0").replace(b"\0", b"@")))
    peer = int.from_bytes(attributes.get(_PEER, b""), "little")
    return inode, _Unix(
        state, name, peer, tuple(memoryview(attributes.get(_PENDING, b"")).cast("I"))
    )


def _address(text: str) -> _Address:
    host, _, port = text.partition(":")
    # /proc prints each four bytes as a number of this processor.
    packed = b"".join(bytes.fromhex(host[at : at + 8])[::-1] for at in range(0, len(host), 8))
    address = ipaddress.ip_address(packed)
    return getattr(address, "ipv4_mapped", None) or address, int(port, 16)


def _address_text(address: _Address) -> str:
    host, port = address
    return f"[{host}]:{port}" if host.version == 6 else f"{host}:{port}"
