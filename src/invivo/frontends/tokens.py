"""The token of an HTTP server, left where the same user's command line finds it."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from invivo.core.errors import Code, InvivoError
from invivo.core.state import open_private, state_folder

VARIABLE = "INVIVO_TOKEN"
# In a request's `_meta`, this asks for the envelope whether or not the server is `--structured`.
WANTS_ENVELOPE = "dev.invivo/structured"
FROM_SHELL = "dev.invivo/shell"


def token_file(port: int) -> Path:
    return state_folder() / f"port-{port}.token"


@contextmanager
def published_token(port: int) -> Iterator[str]:
    # Programs that invivo runs must not inherit the key to it.
    token = os.environ.pop(VARIABLE, "") or secrets.token_urlsafe(32)
    path = token_file(port)
    try:
        with open(open_private(path, os.O_TRUNC), "w") as file:
            file.write(token)
    except OSError as error:
        what = f"cannot write {path}: {error.strerror}"
        raise InvivoError(Code.STORAGE_FAILED, what, "Set INVIVO_HOME to another folder") from None
    try:
        yield token
    finally:
        path.unlink(missing_ok=True)


def find_token(port: int) -> str:
    with suppress(OSError):
        return os.environ.get(VARIABLE) or token_file(port).read_text()
    what = f"no server of this user is known on port {port}"
    next_step = f"Start `invivo serve --transport streamable-http`, or set {VARIABLE}"
    raise InvivoError(Code.NOT_FOUND, what, next_step)
