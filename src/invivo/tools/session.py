"""Puts a dispatcher together. Every front end starts here."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import invivo.answers  # noqa: F401 - registers the text form of each result
from invivo.core.audit import AuditLog
from invivo.core.config import load_config
from invivo.core.dispatcher import Dispatcher
from invivo.core.events import EventLog
from invivo.core.journal import Journal
from invivo.core.policy import Effect, Policy
from invivo.core.progress import Progress
from invivo.core.redaction import Redactor
from invivo.core.shared_services import SharedServices
from invivo.core.state import state_folder
from invivo.core.storage import Storage
from invivo.diagnose.capture import Capture
from invivo.diagnose.logs import Logs
from invivo.diagnose.watches import Watches
from invivo.documents.manager import DocumentManager
from invivo.targets.common.archive import Archive
from invivo.targets.manager import Targets
from invivo.tools.context import Context
from invivo.tools.toolsets import tools_of
from invivo.ui.driver import UiDriver

if TYPE_CHECKING:
    from invivo.agents.agent import Agent


@asynccontextmanager
async def open_session(
    policy: Policy, state: Path | None = None, monitor_url: str = "", agent: "Agent | None" = None
) -> AsyncIterator[Dispatcher[Context]]:
    """Open a session. A sub-agent's has its own targets, but shares the tree's event log."""
    config = load_config(policy.workspace)
    if policy.read_only:
        config = config.model_copy(update={"adapters": {}})
    folder = state or state_folder()
    storage = Storage(folder, config.limits.state_mb << 20)
    archive, journal = Archive(storage, policy.workspace), Journal(storage, policy.workspace)
    services = SharedServices(policy, config, folder)
    targets = Targets(services, archive)
    events = agent.tree.events if agent else EventLog()
    watches = Watches(targets)
    captures = policy.removed_by("capture_endpoint", "expert", Effect.CHANGES) is None
    redactor = agent.tree.redactor if agent else Redactor(policy.secrecy)
    logs, capture = Logs(events, redactor), Capture(events, redactor, captures)
    documents = DocumentManager(services, storage, journal, redactor)
    ui = UiDriver(targets, events)
    callers = SharedServices(policy, config, folder)

    def context(progress: Progress) -> Context:
        return Context(
            policy,
            config,
            folder,
            archive,
            journal,
            events,
            targets,
            watches,
            logs,
            capture,
            documents,
            ui,
            monitor_url,
            services,
            callers,
            dispatcher,
            agent,
            progress,
        )

    tools, audit = tools_of(policy.toolsets), AuditLog(folder)
    room = config.limits.answer_bytes
    dispatcher = Dispatcher(tools, policy, audit, room, context, tools_of, redactor)
    try:
        await documents.recover()
        yield dispatcher
    finally:
        # Between these, a pad or an agent can have begun another call.
        await dispatcher.close()
        await callers.close()
        await dispatcher.close()
        await documents.close()
        await watches.close()
        await targets.close()
        await services.close()
        await capture.close()
        logs.close()
