"""Decodes the failures that the hooks in Python processes record."""

from collections.abc import Sequence

from invivo.targets.api.runtime import RuntimeFailure
from invivo.targets.runtimes.base.decoding import Data, Decoder


def decode_failures(records: Sequence[Data], decoder: Decoder) -> tuple[list[RuntimeFailure], int]:
    """Returns the failures, and the number of those that were only counted."""
    remote = [each for each in records if each["priority"] == "remote" and "type" in each]
    counted = _joined([each for each in records if each["priority"] != "remote"])
    found = []
    for record in (each for each in counted if "type" in each):
        causes = [x for each in record["causes"] for x in _from_the_worker(each, record, remote)]
        data = {**record, "causes": causes}
        if record["consequence"] and record["priority"] == "fatal":
            data["priority"] = "consequence"
        found.append(decoder.failure(data, record["pid"], record["time"]))
    return found, len(counted) - len(found)


def _joined(records: Sequence[Data]) -> list[Data]:
    """Make one failure of an exception that ended a greenlet, and then the program.

    gevent raises it again with a copy of its traceback, which has no values.
    """
    joined = list(records)
    for fatal in records:
        if fatal["priority"] != "fatal" or "type" not in fatal:
            continue
        survived = (x for x in records if x["priority"] == "survived")
        if first := next((x for x in survived if _identity(x) == _identity(fatal)), None):
            inner, frames = first["thread"]["frames"], fatal["thread"]["frames"]
            if _places(frames[: len(inner)]) == _places(inner):
                thread = {**fatal["thread"], "frames": [*inner, *frames[len(inner) :]]}
                joined = [{**x, "thread": thread} if x is fatal else x for x in joined]
                joined = [each for each in joined if each is not first]
    return joined


def _places(frames: Sequence[Data]) -> list[tuple[str, int]]:
    return [(each["file"], each["line"]) for each in frames]


def _identity(record: Data) -> list[object]:
    return [record.get(name) for name in ("pid", "identity", "type", "message")]


def _from_the_worker(cause: Data, record: Data, remote: Sequence[Data]) -> list[Data]:
    """Replace the text of a pool worker's traceback with its own record, which has values."""
    if cause["type"].endswith("RemoteTraceback"):
        for other in remote:
            if (other["type"], other["message"]) == (record["type"], record["message"]):
                raised = {"relation": "in a worker as", "frames": other["thread"]["frames"]}
                return [{"type": other["type"], "message": "", **raised}, *other["causes"]]
    return [cause]
