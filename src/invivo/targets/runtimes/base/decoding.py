"""Makes models from the JSON of an agent."""

import dataclasses
import hashlib
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from invivo.core.values import Limits, value_from_data
from invivo.targets.api import model
from invivo.targets.api.control import Hit
from invivo.targets.api.model import Frame, Reading, Thread, Wait, WaitKind
from invivo.targets.api.runtime import Priority, RuntimeFailure
from invivo.targets.common.source import Sources

Data = Mapping[str, Any]

IN_A_REPORT = Limits(depth=3, items=20, text=200, nested_items=12, nested_text=120, nodes=300)


class Decoder:
    """Decodes frames, values and failures, and adds the source lines that an agent does not read.

    `locate` gives a frame's file here, and the time when the running code was made from it.
    """

    def __init__(self, locate: Callable[[Frame], tuple[Frame, float]]) -> None:
        self._locate = locate

    def frame(self, data: Data, sources: Sources | None = None) -> Frame:
        variables = data.get("variables")
        frame = Frame(
            data.get("index", 0),
            data.get("function", ""),
            data.get("file", ""),
            data.get("line"),
            data.get("module", ""),
            library=data.get("library", False),
            variables=None if variables is None else tuple(map(value_from_data, variables)),
            ran_handler=data.get("ran_handler", False),
        )
        return self.with_source(frame, sources or Sources())

    def with_source(self, frame: Frame, sources: Sources) -> Frame:
        frame, built = self._locate(frame)
        if not frame.file or not frame.line:
            return dataclasses.replace(frame, file="", line=None)
        if frame.library and frame.variables is None:
            return frame
        stale = sources.changed_since(frame.file, built)
        return sources.with_line(dataclasses.replace(frame, stale=stale))

    def frames(self, data: Sequence[Data]) -> tuple[Frame, ...]:
        sources = Sources()
        return tuple(self.frame(each, sources) for each in data)

    def thread(self, data: Data) -> Thread:
        wait = data.get("wait")
        return Thread(
            data["id"],
            data.get("name", ""),
            self.frames(data["frames"]),
            data.get("partial", ""),
            wait_from_data(wait) if wait else None,
            goes_deeper=data.get("goes_deeper", False),
            kind=data.get("kind", "thread"),
            is_main=data.get("is_main", False),
            unlisted=data.get("unlisted", 0),
            died_of=data.get("died_of", ""),
            message=data.get("message", ""),
        )

    def reading(self, data: Data) -> Reading:
        return Reading(
            tuple(map(value_from_data, data["values"])),
            data.get("running", False),
            data.get("thread"),
            self.frame(data["frame"]) if data.get("frame") else None,
            data.get("stopped_ms"),
            tuple(data.get("notes", ())),
        )

    def hit(self, data: Data) -> Hit:
        return Hit(
            data["probe"],
            data["number"],
            data["thread"],
            self.frame(data["frame"]),
            tuple(map(value_from_data, data.get("values", ()))),
            value_from_data(data["before"]) if data.get("before") else None,
            value_from_data(data["after"]) if data.get("after") else None,
            data.get("thrown", ""),
            data.get("message", ""),
            data.get("problem", ""),
            self.frames(data.get("callers", ())),
        )

    def failure(self, data: Data, pid: int | None, time: float) -> RuntimeFailure:
        """Decode an exception: its `type`, `message`, `thread` and `causes`, and any `test`."""
        thread, name = self.thread(data["thread"]), data["type"]
        priority = Priority[data["priority"].upper()]
        related = []
        index = thread.frames[-1].index + 1 if thread.frames else 0
        for cause in data.get("causes", ()):
            # The numbers go on, so that `inspect` can name these frames too.
            own = self.frames(cause["frames"])
            frames = [dataclasses.replace(each, index=index + each.index) for each in own]
            index = frames[-1].index + 1 if frames else index
            title = f"{cause['relation']} {cause['type']}"
            related.append(model.RelatedStack(title, tuple(frames), cause["message"]))
        kind, summary, identity = model.FailureKind.EXCEPTION, f"uncaught {name}", name
        test = None
        if test_id := data.get("test"):
            kind, summary = model.FailureKind.TEST, f"{test_id} failed with {name}"
            identity = f"{name} {_digest(test_id)}"
            expected, actual = data.get("compared") or (None, None)
            test = model.TestResult(
                test_id, error=name, message=data["message"], expected=expected, actual=actual
            )
        elif data.get("overflow"):
            kind = model.FailureKind.STACK_OVERFLOW
        if priority is Priority.SURVIVED and thread.name:
            summary += f' in thread "{thread.name}"'
        failure = model.Failure(
            kind, summary, identity, data["message"], pid, (), (thread,), tuple(related), test
        )
        return RuntimeFailure(failure, priority, time)


def wait_from_data(data: Data) -> Wait:
    """An agent sends the fields of `Wait`, with all the owners as `owners`."""
    fields: dict[str, Any] = {x: tuple(y) if isinstance(y, list) else y for x, y in data.items()}
    owners = fields.pop("owners", ())
    wait = Wait(WaitKind(fields.pop("kind")), **fields)
    return wait.with_owners(owners) if owners else wait


def is_exiting(event: Data) -> bool:
    """Whether this is the last event of an agent, whose program is about to exit."""
    return bool(event["event"] == "exiting")


def gist(message: str) -> str:
    """A fingerprint of the kind of a message: of the words before its first value."""
    return _digest(re.split(r"[:;\d\"\[]", message.removeprefix("runtime error: "))[0].strip())


def _digest(text: str) -> str:
    # The text is the program's, and redaction must not change a fingerprint.
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
