"""Exports calls in Chrome's Trace Event Format, which Perfetto opens."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from invivo.answers.formatting import inline, joined
from invivo.answers.traces import caller_of
from invivo.core.calls import Call
from invivo.core.errors import Code, InvivoError
from invivo.core.text import printable

_HEAD = '{"otherData":{"producer":"invivo","version":1},"displayTimeUnit":"ns","traceEvents":[\n'
_WIDTH = 1000


def require_replaceable(path: Path) -> None:
    """Raise unless `path` is new, empty or an earlier export."""
    name = printable(str(path))
    if not path.parent.is_dir():
        raise InvivoError(Code.NOT_FOUND, f"the folder of {name} does not exist", "Create it")
    try:
        if not path.exists():
            return
        if path.is_file():
            with open(path, "rb") as file:
                if file.read(32) in (_HEAD.encode()[:32], b""):
                    return
    except OSError:
        pass
    raise InvivoError(Code.BAD_ARGUMENTS, f"{name} exists, and is no trace", "Choose another name")


def write_trace(path: Path, calls: Sequence[Call]) -> None:
    origin = min((each.started for each in calls), default=0)
    ordered = sorted(calls, key=lambda each: each.started)
    lines = (json.dumps(event) for call in ordered for event in _events(call, origin))
    partial = path.with_name(f".{os.getpid()}.{id(calls)}.partial")
    try:
        with open(partial, "x", encoding="ascii") as file:
            file.write(_HEAD)
            file.writelines(f"{',' if at else ''}{line}\n" for at, line in enumerate(lines))
            file.write("]}\n")
        partial.replace(path)
    except OSError as error:
        partial.unlink(missing_ok=True)
        what = f"cannot write {printable(str(path))}: {error.strerror}"
        next_step = "Call `trace` again with another path"
        raise InvivoError(Code.STORAGE_FAILED, what, next_step) from None


def _events(call: Call, origin: float) -> Iterator[dict[str, Any]]:
    details = {
        "call": call.id,
        "parent": call.parent,
        "outcome": call.outcome,
        "arguments": {each.name or "?": inline(each, _WIDTH) for each in call.arguments},
        "result": call.result and inline(call.result, _WIDTH),
        "exception": joined(": ", call.exception, call.message),
        "meaning": call.meaning,
        "caller": caller_of(call),
    }
    start = round((call.started - origin) * 1e6, 3)
    event = {"name": call.function, "cat": "call", "pid": call.pid, "tid": call.thread, "ts": start}
    event["args"] = {name: each for name, each in details.items() if each}
    if call.seconds is None:
        yield event | {"ph": "B"}
    elif call.yields:
        # Other calls run on its thread while it is suspended, so it nests with none.
        identity = {"local": hex(call.id)}
        yield event | {"ph": "b", "id2": identity}
        yield event | {"ph": "e", "id2": identity, "ts": start + call.seconds * 1e6, "args": {}}
    else:
        yield event | {"ph": "X", "dur": round(call.seconds * 1e6, 3)}
