"""The records of the hooks in Python processes, as incidents."""

from collections.abc import Sequence
from typing import Any

from invivo.targets.api.runtime import RuntimeFailure
from invivo.targets.runtimes.base.decoding import Decoder

Record = dict[str, Any]


def incidents(records: Sequence[Record], decoder: Decoder) -> tuple[list[RuntimeFailure], int]:
    """And the number of those that were only counted."""
    remote = [each for each in records if each["weight"] == "remote" and "type" in each]
    counted = [each for each in records if each["weight"] != "remote"]
    found = []
    for record in (each for each in counted if "type" in each):
        causes = [told for each in record["causes"] for told in _retold(each, record, remote)]
        weight = (
            "consequence"
            if record["consequence"] and record["weight"] == "fatal"
            else record["weight"]
        )
        data = record | {"causes": causes, "weight": weight}
        found.append(decoder.incident(data, record["pid"], record["time"]))
    return found, len(counted) - len(found)


def _retold(cause: Record, record: Record, remote: Sequence[Record]) -> list[Record]:
    """A pool's worker has the values that the text of its traceback lacks."""
    if cause["type"].endswith("RemoteTraceback"):
        for other in remote:
            if (other["type"], other["message"]) == (record["type"], record["message"]):
                raised = {"relation": "in a worker as", "frames": other["thread"]["frames"]}
                return [{"type": other["type"], "message": "", **raised}, *other["causes"]]
    return [cause]
