"""Queries the agent in a game, over HTTP on loopback."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from invivo.core import local_http
from invivo.core.config import Config
from invivo.core.errors import Code, InvivoError
from invivo.core.redaction import TARGET_TEXT

Data = dict[str, Any]

_SECONDS, _MAX_ANSWER_BYTES = 10, 64 << 20
_LOAD = (
    "Ask the user to start the game with `invivo game agent`'s flag, or `invivo game attach PID`"
)


@dataclass(frozen=True)
class Observation:
    """An answer of the game's agent, as `text` or else as `data`."""

    data: Data
    text: str | None = field(default=None, metadata=TARGET_TEXT)
    # JSON is for programs, and is worthless once it is cut.
    answer_bytes: int = 0


def folder_of(config: Config, workspace: Path, state_folder: Path) -> Path:
    return workspace / (config.game.folder or state_folder / "game").expanduser()


class Client:
    """A blocking client of the game's agent. Snapshots can outlive a game, so it reads none."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def health(self) -> Data:
        return self._request("/health")

    def changes(self, cursor: Data | None, language: str | None) -> Observation:
        """The changes since `cursor`: as text in `language`, or as data if that is None."""
        self._check(self.health(), may_be_stale=True)
        seen = {"session": cursor["session"], "since": cursor["seq"]} if cursor else {}
        found = self._request("/changes", fresh=1, **seen, **_wording(language))
        return self._checked(found | {"resync": found["resync"] and bool(cursor)})

    def capture(self, language: str | None) -> Observation:
        self._check(health := self.health(), may_be_stale=True)
        found = self._request("/capture", session=health["session"], **_wording(language))
        if not language:
            cursor, picture = {x: found[x] for x in ("session", "seq")}, found.pop("screenshot")
            found = {**cursor, "cursor": cursor, "snapshot": found, "screenshot": picture}
        return self._checked(found | {"resync": False})

    def project(self, x: int, y: int, session: str, seq: int) -> Observation:
        """The pixel of a cell. It samples again, so a camera that has moved makes `seq` stale."""
        state = self.changes(None, None).data["snapshot"]
        if (state["session"], state["seq"]) != (session, seq):
            what = f"the observation is now session {state['session']}, seq {state['seq']}"
            raise InvivoError(Code.STALE_COORDINATES, what, "Observe again, and give that cursor")
        pixel_x, pixel_y = _centre(state, x, y)
        found = {"session": session, "seq": seq, "x": x, "y": y}
        return Observation(found | {"screenX": pixel_x, "screenY": pixel_y})

    def _checked(self, found: Data) -> Observation:
        self._check(health := self.health())
        if health["session"] != found["session"]:
            raise _unavailable("the game was restarted meanwhile", "Call again")
        text = found.pop("text", None)
        answer_bytes = _MAX_ANSWER_BYTES if text is None else 0
        return Observation(found | {"health": health}, text, answer_bytes)

    def _check(self, health: Data, may_be_stale: bool = False) -> None:
        if not health["compatible"]:
            next_step = "Use a version that has a profile; docs/how-to/game.md says how to add one"
            raise InvivoError(Code.UNSUPPORTED_GAME_VERSION, health["lastError"], next_step)
        if not health["installed"]:
            raise _unavailable("the game has not drawn a frame yet", "Call again")
        if not may_be_stale and (health["lastError"] or health["stale"]):
            why = health["lastError"] or "the game has not been at rest for over 10 s"
            raise _unavailable(why, "Decide nothing on earlier observations. `health` says more")

    def _request(self, route: str, **query: object) -> Data:
        try:
            connection = json.loads((self._folder / "connection.json").read_bytes())
            port, path = int(connection["port"]), f"{route}?{urlencode(query)}"
            method = "POST" if route == "/capture" else "GET"
            _, body = local_http.request(
                "127.0.0.1", port, method, path, timeout_s=_SECONDS, max_bytes=_MAX_ANSWER_BYTES
            )
            answer: Data = json.loads(body)
            # Another program may have the port by now.
            has_failed = answer.get("error") or answer["session"] != connection["session"]
        except (OSError, ValueError, LookupError, TypeError, AttributeError, OverflowError):
            raise _unavailable(f"no game is observed through {self._folder}", _LOAD) from None
        if has_failed:
            what = str(answer.get("error", "another game has that port"))
            raise _unavailable(what, "`health` says more")
        return answer


def _centre(state: Data, x: int, y: int) -> tuple[int, int]:
    rows, camera = state.get("knownMap", {}).get("visibility", []), state.get("camera")
    if not camera or "".join(rows[y : y + 1])[x : x + 1] != "v":
        raise _invalid(f"the cell {x},{y} is not visible now")
    if "window" in state["ui"]:
        raise _invalid("a window covers the map")
    across = int(camera["originX"] + (x + 0.5) * camera["cellSize"])
    down = int(camera["originY"] + (y + 0.5) * camera["cellSize"])
    if not (0 <= across < camera["width"] and 0 <= down < camera["height"]):
        raise _invalid(f"the cell {x},{y} is off the screen")
    for left, top, width, height in (each["bounds"] for each in state["ui"]["controls"]):
        if left <= across < left + width and top <= down < top + height:
            raise _invalid(f"a control covers the cell {x},{y}")
    return across, down


def _wording(language: str | None) -> Data:
    return {"format": "text", "language": language} if language else {}


def _invalid(what: str) -> InvivoError:
    return InvivoError(Code.INVALID_TARGET, what, "Give a cell that the player can click")


def _unavailable(what: str, next_step: str) -> InvivoError:
    return InvivoError(Code.OBSERVATION_UNAVAILABLE, what, next_step)
