"""The answers of the `game` toolset."""

import json

from invivo.core.text import Page, render
from invivo.domains.game.client import Observation


@render.register
def _(result: Observation, page: Page) -> None:
    data = result.data
    if result.text is None:
        page.add(_compact(data))
        return
    if lost := data["health"]["droppedLogs"]:
        page.add_notes([f"{lost:,} lines of the log were lost"])
    page.add(
        f"cursor {_compact(data['cursor'])}"
        + "   resync: this is all of the state" * data["resync"]
    )
    if picture := data.get("screenshot"):
        page.add(f"screenshot {picture['path']}   {picture['width']}×{picture['height']}")
    page.add(*result.text.split("\n"))


def _compact(data: object) -> str:
    """What a page would escape is escaped here, as JSON does it."""
    text = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
    return text if text.isprintable() else json.dumps(data, separators=(",", ":"))
