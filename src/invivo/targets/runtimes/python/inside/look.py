"""The agent for one look. It only reads, sets no hook, and ends with its connection."""

from __future__ import annotations

import json
import sys
from contextlib import closing, suppress

from . import engine, threads
from .connection import Connection
from .reading import Reading, has_tasks
from .stacks import drop_copies
from .unpatched import thread

if has_tasks():
    # Imports are quick only while the bootstrap loads this module.
    from .tasks import survey  # noqa: F401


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
        # A debugger's agent writes those copies back too.
        if threads.hidden == {ident}:
            _drop_all_copies(ident)
        threads.hidden.discard(ident)


def _drop_all_copies(own: int) -> None:
    for ident in list(sys._current_frames()):
        if ident != own:
            # Each stack is fetched anew, as its thread may have moved on.
            drop_copies(sys._current_frames().get(ident))
    if sys.version_info < (3, 13) and "gevent.hub" in sys.modules:
        from .tasks.gevent_greenlets import compiled, find_greenlets

        for each in find_greenlets():
            drop_copies(compiled(each, "gr_frame"))
