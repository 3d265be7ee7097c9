"""Decodes the failures that the hooks in Python processes record."""

from collections.abc import Sequence

from invivo.targets.api.runtime import RuntimeFailure
from invivo.targets.runtimes.base.decoding import Data, Decoder


def decode_failures(records: Sequence[Data], decoder: Decoder) -> tuple[list[RuntimeFailure], int]:
    """Returns the failures, and the number of those that were only counted."""
    remote = [each for each in records if each["priority"] == "remote" and "type" in each]
    counted = [each for each in records if each["priority"] != "remote"]
    found = []
    for record in (each for each in counted if "type" in each):
        causes = [x for each in record["causes"] for x in _from_the_worker(each, record, remote)]
        data = {**record, "causes": causes}
        if record["consequence"] and record["priority"] == "fatal":
            data["priority"] = "consequence"
        found.append(decoder.failure(data, record["pid"], record["time"]))
    return found, len(counted) - len(found)


def _from_the_worker(cause: Data, record: Data, remote: Sequence[Data]) -> list[Data]:
    """Replace the text of a pool worker's traceback with its own record, which has values."""
    if cause["type"].endswith("RemoteTraceback"):
        for other in remote:
            if (other["type"], other["message"]) == (record["type"], record["message"]):
                raised = {"relation": "in a worker as", "frames": other["thread"]["frames"]}
                return [{"type": other["type"], "message": "", **raised}, *other["causes"]]
    return [cause]
