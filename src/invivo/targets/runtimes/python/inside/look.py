"""The agent for one look. It only reads, sets no hook, and ends with its connection."""

from __future__ import annotations

import json
from contextlib import closing, suppress

from . import engine, threads
from .connection import Connection
from .reading import Reading
from .unpatched import thread


def attach(settings: dict[str, str]) -> None:
    """Serve in this thread, which was started for it. A debugger's agent can be there too."""
    ident = thread.get_ident()
    reading = Reading(dict(json.loads(settings["native_ids"])))
    threads.hidden.add(ident)
    try:
        with engine.muting(), suppress(OSError, ValueError), closing(Connection(settings)) as link:
            for message in link.messages():
                link.send({"id": message.pop("id"), **reading.answer(**message)})
    finally:
        threads.hidden.discard(ident)
