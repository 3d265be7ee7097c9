"""Opens web pages. The first one imports Playwright and starts Chromium."""

import os
import re
import shutil
from collections.abc import Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING

from invivo.core.errors import Code, InvivoError
from invivo.targets.api.model import Engine
from invivo.targets.api.protocols import Backend, Support, Target
from invivo.targets.api.surfaces import INSTALL, PageListener, WebPage
from invivo.targets.common.services import Services

if TYPE_CHECKING:
    from invivo.targets.browser.chromium import Chromium

VARIABLE = "INVIVO_CHROMIUM"
_NAMES = "chromium", "chromium-browser", "google-chrome", "chrome", "microsoft-edge", "msedge"
_REMEDY = f"Install Chromium, such as with `apt install chromium`, or set {VARIABLE}"


class BrowserBackend:
    """The backend for `page:N` addresses."""

    runtimes: tuple[str, ...] = ()
    support: Sequence[Support] = (
        Support(
            "Web page",
            (),
            tested="Chromium on Linux",
            lacks="It serves the `ui` toolset and `events`. Frames of other sites are not entered",
        ),
    )

    def __init__(self) -> None:
        self._chromium: Chromium | None = None

    def locate(self, text: str) -> str | None:
        return text if re.fullmatch(r"page:\d{1,9}", text) else None

    async def open(self, address: str) -> Target:
        what = f"{address} is not open in this server"
        raise InvivoError(Code.NOT_FOUND, what, "`browser` opens a page")

    async def new_page(self, listener: PageListener, is_visible: bool) -> WebPage:
        if not find_spec("playwright"):
            raise InvivoError(Code.ENGINE_MISSING, "web pages need Playwright", INSTALL)
        if not (program := _program()):
            raise InvivoError(Code.ENGINE_MISSING, "there is no Chromium", _REMEDY)
        from invivo.targets.browser.chromium import Chromium

        self._chromium = self._chromium or Chromium(program)
        return await self._chromium.new_page(listener, is_visible)

    async def engines(self) -> list[Engine]:
        program = _program() if find_spec("playwright") else None
        remedy = _REMEDY if find_spec("playwright") else INSTALL
        return [Engine("Chromium", "web pages", program and "", program or "", remedy, True)]

    async def close(self) -> None:
        if self._chromium:
            await self._chromium.close()


def _program() -> str | None:
    names = [chosen] if (chosen := os.environ.get(VARIABLE)) else _NAMES
    return next(filter(None, map(shutil.which, names)), None)


def create(services: Services) -> Backend:
    return BrowserBackend()
