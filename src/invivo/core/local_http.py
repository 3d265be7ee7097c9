"""One HTTP request to a server on this machine. httpx2 would take longer to import than to use."""

import http.client
from collections.abc import Mapping
from contextlib import closing


def request(
    host: str,
    port: int,
    method: str,
    path: str,
    body: str | None = None,
    headers: Mapping[str, str] | None = None,
    timeout_s: float | None = None,
    max_bytes: int | None = None,
) -> tuple[int, bytes]:
    """Return the status and the body, or raise OSError. It uses no proxy, and blocks."""
    try:
        with closing(http.client.HTTPConnection(host, port, timeout_s)) as connection:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return response.status, response.read(max_bytes)
    except http.client.HTTPException as error:
        raise OSError(str(error)) from None
