"""What a tool may reach."""

from dataclasses import dataclass
from pathlib import Path

from invivo.core.config import Config
from invivo.core.events import EventLog
from invivo.core.policy import Policy
from invivo.core.progress import Progress
from invivo.diagnose.runs import Runs
from invivo.targets.archive import Archive
from invivo.targets.manager import Targets


@dataclass(frozen=True)
class Context:
    policy: Policy
    config: Config
    state_folder: Path
    archive: Archive
    events: EventLog
    targets: Targets
    progress: Progress

    @property
    def runs(self) -> Runs:
        return Runs(self.targets, self.archive, self.events, self.policy.secrecy, self.progress)
