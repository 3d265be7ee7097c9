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
    resync = "   resync: this is all of the state" if data["resync"] else ""
    page.add(f"cursor {_compact(data['cursor'])}{resync}")
    if picture := data.get("screenshot"):
        page.add(f"screenshot {picture['path']}   {picture['width']}×{picture['height']}")
    page.add(*result.text.split("\n"))


def _compact(data: object) -> str:
    """One line of JSON. Unprintable characters get JSON's escapes, so that a page adds none."""
    text = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
    return text if text.isprintable() else json.dumps(data, separators=(",", ":"))
