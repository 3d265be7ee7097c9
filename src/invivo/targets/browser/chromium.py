"""Chromium with an empty profile, reached through pipes. It ends with invivo."""

import asyncio
import itertools
import os
from contextlib import suppress

from playwright.async_api import Browser, Error, Playwright, async_playwright

from invivo.core.errors import Code, InvivoError
from invivo.core.tasks import uninterrupted
from invivo.targets.api.surfaces import PageListener
from invivo.targets.browser.page import Tab, reason_of

MAX_PAGES = 16
_CLOSING_S = 5


class Chromium:
    """The running browsers: one headless and one visible, each started on first use."""

    def __init__(self, program: str) -> None:
        self._program = program
        self._playwright: Playwright | None = None
        self._browsers: dict[bool, Browser] = {}
        self._numbers = itertools.count(1)
        self._lock = asyncio.Lock()

    async def new_page(self, listener: PageListener, is_visible: bool) -> Tab:
        """Open a page with its own cookies and storage."""
        # Playwright goes on with what was cancelled, and would leave a browser that nobody has.
        opening = asyncio.ensure_future(self._open(listener, is_visible))
        try:
            return await uninterrupted(opening)
        except asyncio.CancelledError:
            if not opening.cancelled() and not opening.exception():
                await opening.result().close()
            raise

    async def _open(self, listener: PageListener, is_visible: bool) -> Tab:
        async with self._lock:
            if sum(len(each.contexts) for each in self._browsers.values()) >= MAX_PAGES:
                what = f"{MAX_PAGES} pages are open"
                raise InvivoError(Code.TOO_LARGE, what, "Close one; `status` lists them")
            try:
                browser = await self._browser(is_visible)
                context = await browser.new_context(accept_downloads=False)
                page = await context.new_page()
                session = await context.new_cdp_session(page)
            except Error as error:
                what = f"Chromium did not start: {reason_of(error)}"
                raise InvivoError(Code.ENGINE_FAILED, what, "Try it by itself") from None
            return Tab(f"page:{next(self._numbers)}", page, session, listener)

    async def close(self) -> None:
        with suppress(Error, TimeoutError):
            async with asyncio.timeout(_CLOSING_S):
                await asyncio.gather(*(each.close() for each in self._browsers.values()))
        if self._playwright:
            await self._playwright.stop()

    async def _browser(self, is_visible: bool) -> Browser:
        browser = self._browsers.get(is_visible)
        if browser is None or not browser.is_connected():
            self._playwright = self._playwright or await async_playwright().start()
            browser = self._browsers[is_visible] = await self._playwright.chromium.launch(
                executable_path=self._program,
                headless=not is_visible,
                # It refuses to start as root with its sandbox.
                chromium_sandbox=not (os.name == "posix" and os.geteuid() == 0),
            )
        return browser
