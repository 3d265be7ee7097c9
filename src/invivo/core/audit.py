"""The audit log: which tool was called, when, and how it ended. Never code or values."""

import json
import logging
import os
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from invivo.core.state import open_private

FORMAT_VERSION = 1
ROTATE_AT = 4 << 20

log = logging.getLogger(__name__)


class AuditLog:
    """Appends one JSON line for each call to `audit.jsonl`, which all servers share."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "audit.jsonl"
        self._warned = False

    def record(
        self, request_id: str, tool: str, arguments: Sequence[str], outcome: str, seconds: float
    ) -> None:
        entry = {
            "version": FORMAT_VERSION,
            "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "server": os.getpid(),
            "requestId": request_id,
            "tool": tool,
            "arguments": arguments,
            "outcome": outcome,
            "ms": round(seconds * 1000, 1),
        }
        try:
            # One appending write keeps the lines of several servers whole.
            with open(open_private(self._path, os.O_APPEND), "ab", buffering=0) as file:
                file.write(json.dumps(entry).encode() + b"\n")
                full = file.tell() > ROTATE_AT
            if full:
                self._path.replace(self._path.with_suffix(".old.jsonl"))
        except OSError as error:
            # A full disk is a bad time to lose the debugger as well.
            if not self._warned:
                log.warning("cannot write the audit log: %s", error)
            self._warned = True
