"""The context that each tool gets as its first argument."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from invivo.core.config import Config
from invivo.core.dispatcher import Dispatcher
from invivo.core.events import EventKind, EventLog
from invivo.core.journal import FILES, Journal
from invivo.core.policy import Policy
from invivo.core.progress import Progress
from invivo.core.redaction import Redactor
from invivo.core.shared_services import SharedServices
from invivo.diagnose.capture import Capture
from invivo.diagnose.logs import Logs
from invivo.diagnose.runs import Runs
from invivo.diagnose.watches import Watches
from invivo.documents.manager import DocumentManager
from invivo.documents.model import Edited
from invivo.documents.projects import Project
from invivo.targets.api.report import Invocation
from invivo.targets.common.archive import Archive
from invivo.targets.manager import Targets
from invivo.ui.driver import UiDriver

if TYPE_CHECKING:
    from invivo.agents.agent import Agent


@dataclass(frozen=True)
class Context:
    """The services of a session, and the progress callback of one call."""

    policy: Policy
    config: Config
    state_folder: Path
    archive: Archive
    journal: Journal
    events: EventLog
    targets: Targets
    watches: Watches
    logs: Logs
    capture: Capture
    documents: DocumentManager
    ui: UiDriver
    monitor_url: str
    services: SharedServices
    # The services that call tools themselves, and so must end before all else.
    callers: SharedServices
    dispatcher: "Dispatcher[Context]"
    # The sub-agent that owns this session, or None for the client's own.
    agent: "Agent | None"
    progress: Progress

    @property
    def redactor(self) -> Redactor:
        return self.dispatcher.redactor

    @property
    def runs(self) -> Runs:
        feeds = self.events, self.logs, self.capture
        return Runs(
            self.targets, self.archive, *feeds, self.redactor, self.progress, self.policy.workspace
        )

    def serves(self, toolset: str) -> bool:
        return bool(self.policy.toolsets & {toolset, "all"})

    def logged(self, edited: Edited) -> Edited:
        if edited.change:
            self.events.add(FILES, EventKind.CHANGE, f"{edited.change} {edited.summary}")
        return edited

    def build_steps(self, project: Project) -> list[Invocation]:
        seconds = self.config.limits.build_timeout_s
        folder = str(project.folder)
        return [self.invocation([*x], folder, None, "", None, seconds) for x in project.commands]

    def invocation(
        self,
        command: list[str],
        cwd: str,
        env: dict[str, str] | None,
        stdin: str | None,
        runtime: str | None,
        timeout_s: float = Invocation.timeout_s,
    ) -> Invocation:
        folder = os.path.normpath(self.policy.workspace / os.path.expanduser(cwd))
        variables = {**os.environ, "PWD": folder, **(env or {})}
        return Invocation(
            tuple(command), folder, variables, stdin, timeout_s, runtime, with_runtimes=True
        )
