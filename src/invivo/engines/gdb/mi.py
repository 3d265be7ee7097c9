"""The part of gdb's machine interface that invivo uses: one command, and its result record."""

import base64
import json
import re
from typing import Any, NamedTuple

_RESULT = re.compile(rb'(\d{1,18})\^(done|error),(?:reply|msg)="((?:[^"\\]++|\\.)*+)"')


class Reply(NamedTuple):
    """The reply to the request with this token."""

    token: int
    body: dict[str, Any]


def encode_request(token: int, request: dict[str, Any]) -> bytes:
    # In base64 no text of a user or a target can end the command or start another.
    return b"%d-invivo x%s\n" % (token, base64.b64encode(json.dumps(request).encode()))


def decode_reply(line: bytes) -> Reply | None:
    """The reply in this line, or None for any other output."""
    match = _RESULT.match(line)
    if match is None:
        return None
    token = int(match[1])
    if match[2] == b"error":
        return Reply(token, {"broken": match[3].decode(errors="replace").replace('\\"', '"')})
    try:
        body = json.loads(base64.b64decode(match[3]))
    except (ValueError, RecursionError):
        body = None
    return Reply(token, body if isinstance(body, dict) else {"broken": "an unreadable reply"})
