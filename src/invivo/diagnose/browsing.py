"""Opens and drives web pages, and logs their console output, errors and requests."""

import os
from dataclasses import dataclass
from urllib.parse import urlsplit

from invivo.core.errors import Code, InvivoError
from invivo.core.events import Event, EventKind, EventLog
from invivo.core.policy import Policy
from invivo.core.redaction import Redactor, redact
from invivo.core.tasks import uninterrupted
from invivo.targets.api.surfaces import Browser, WebPage
from invivo.targets.manager import Targets

_PAGE_EVENTS = [EventKind(x) for x in ("output", "fault", "request", "dropped")]


@dataclass(frozen=True)
class Browsing:
    """The operations behind the `browser` tool."""

    targets: Targets
    events: EventLog
    redactor: Redactor
    policy: Policy

    def url_of(self, given: str) -> str:
        """Check a URL, or make one from a path. A file must be in the workspace."""
        try:
            parts = urlsplit(given)
        except ValueError as error:
            raise InvivoError(Code.BAD_ARGUMENTS, f"`url`: {error}", "Correct it") from None
        if parts.scheme in ("http", "https", "data") or given == "about:blank":
            return given
        if parts.scheme == "file" or os.path.exists(self.policy.workspace / given):
            from urllib.request import url2pathname

            if parts.scheme != "file":
                return self.policy.inside(given).as_uri()
            path = self.policy.inside(url2pathname(parts.path))
            return path.as_uri() + parts._replace(scheme="", netloc="", path="").geturl()
        what = "`url` is neither a web address nor a file in the workspace"
        raise InvivoError(Code.BAD_ARGUMENTS, what, "Write it whole, as http://localhost:8000/")

    async def open(
        self, url: str, name: str | None, is_visible: bool, timeout_s: float
    ) -> tuple[WebPage, int | None]:
        """Open a page, and return it with its HTTP status. One that is only slow stays open."""
        page = await self.targets.start_with(
            Browser, name, lambda browser: browser.new_page(self._log, is_visible)
        )
        try:
            return page, await page.navigate(url, timeout_s)
        except BaseException as error:
            if not (isinstance(error, InvivoError) and error.code is Code.OUTCOME_UNKNOWN):
                await uninterrupted(self.targets.detach(page.info().address, kill=False))
            raise

    def events_since(self, mark: int, page: WebPage) -> tuple[Event, ...]:
        return tuple(self.events.since(mark, page.info().address, _PAGE_EVENTS))

    def _log(self, target: str, kind: EventKind, summary: str, text: str) -> None:
        masked = redact(Event(0, 0, target, kind, summary, text), self.redactor)
        self.events.add(target, kind, masked.summary, masked.text)
