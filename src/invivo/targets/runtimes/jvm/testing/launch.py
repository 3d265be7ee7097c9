"""How Maven or Gradle was started, and what its reporter wrote."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from invivo.core.text import clip
from invivo.targets.api.platform import Program
from invivo.targets.testing.framework import read_results

# It is not masked yet, so it is cut far beyond what an answer shows.
_WIDEST_REASON = 4000

Event = dict[str, Any]


@dataclass(frozen=True)
class Launch:
    """One build. `script` and `arguments` start it again in `cwd`."""

    pid: int
    script: str
    arguments: tuple[str, ...]
    cwd: str
    events_file: Path

    def events(self) -> list[Event]:
        """The events before the first damaged line. A complete file ends with `ended`."""
        events = []
        for line in read_results(self.events_file).decode(errors="replace").split("\n"):
            try:
                event = json.loads(line)
            except ValueError:
                break
            if not isinstance(event, dict) or "event" not in event:
                break
            events.append(event)
        return events


def script_of(program: Program, names: tuple[str, ...]) -> str | None:
    """The script that a shell is about to run, if it has one of these names."""
    if len(program.command) > 1 and os.path.basename(program.command[1]) in names:
        return program.command[1]
    return None


def in_one_line(reason: str) -> str:
    return clip(" ".join(reason.split()), _WIDEST_REASON)


def is_java(program: Program) -> bool:
    return program.path.endswith(("/java", "\\java.exe"))
