"""Parses addresses such as `jdwp://127.0.0.1:5005`. They have no login, so only loopback."""

import ipaddress
from typing import NamedTuple
from urllib.parse import urlsplit

from invivo.core.errors import Code, InvivoError


class Endpoint(NamedTuple):
    """The loopback address of a debug server."""

    scheme: str
    host: str
    port: int

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}:{self.port}"

    def closed(self, how_to_listen: str) -> InvivoError:
        what = f"nothing listens at {self}, or it has a debugger already"
        return InvivoError(Code.NOT_FOUND, what, f"Start the program with {how_to_listen}")


def endpoint_of(scheme: str, text: str) -> Endpoint | None:
    if not text.startswith(f"{scheme}://"):
        return None
    try:
        parts = urlsplit(text)
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not port:
        what = f"`{text}` has no usable port"
        raise InvivoError(Code.BAD_ARGUMENTS, what, f"Write {scheme}://127.0.0.1:PORT")
    host = "127.0.0.1" if host in (None, "localhost") else host
    if not _is_loopback(host):
        what = f"{host} is not this machine's loopback address"
        next_step = "Run `invivo serve` there through ssh, or forward the port"
        raise InvivoError(Code.PERMISSION_DENIED, what, next_step)
    return Endpoint(scheme, host, port)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
