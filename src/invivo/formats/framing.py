"""JSON messages behind a `Content-Length` header, as DAP and LSP send them."""

import json
import re
from collections.abc import Iterator
from typing import Any

LONGEST = 1 << 26
_LONGEST_HEADER = 4096
_LENGTH = re.compile(rb"^content-length: *(\d{1,12})\r?$", re.IGNORECASE | re.MULTILINE)


class BadFrameError(ValueError):
    """The stream is not of this protocol."""


def frame(message: dict[str, Any]) -> bytes:
    body = json.dumps(message).encode()
    return b"Content-Length: %d\r\n\r\n%s" % (len(body), body)


class Unframer:
    """Splits a byte stream into its JSON messages."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> Iterator[dict[str, Any]]:
        self._buffer += data
        while (start := self._buffer.find(b"\r\n\r\n", 0, _LONGEST_HEADER) + 4) >= 4:
            length = _LENGTH.search(bytes(self._buffer[: start - 2]))
            if length is None or int(length[1]) > LONGEST:
                raise BadFrameError("a header has no usable length")
            end = start + int(length[1])
            if len(self._buffer) < end:
                return
            body = self._buffer[start:end].decode(errors="replace")
            del self._buffer[:end]
            yield _object(body)
        if len(self._buffer) >= _LONGEST_HEADER:
            raise BadFrameError("there is no header")


def _object(body: str) -> dict[str, Any]:
    try:
        message = json.loads(body)
    except (ValueError, RecursionError):
        raise BadFrameError("a message is not JSON") from None
    if not isinstance(message, dict):
        raise BadFrameError("a message is not an object")
    return message
