"""One web page as a target."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from playwright.async_api import CDPSession, ConsoleMessage, Dialog, Error, Page, Request, Response
from playwright.async_api import TimeoutError as PlaywrightTimeoutError

from invivo.core.errors import Code, InvivoError
from invivo.core.events import MAX_SHOWN, EventKind
from invivo.core.pictures import Picture
from invivo.core.rates import RateLimiter
from invivo.core.text import clip, count
from invivo.core.values import Kind, Value, value_from_data
from invivo.targets.api.model import Reading, TargetInfo
from invivo.targets.api.surfaces import Element, Gesture, PageListener, UiTree, no_such_option
from invivo.targets.browser.accessibility import Converter, Key

BURST, RATE = 2000, 200
_CLOSING_S = 5
_GROUP = "invivo"


class Tab:
    """A browser tab: a `WebPage` to script, and a `Surface` to drive."""

    def __init__(
        self, address: str, page: Page, session: CDPSession, listener: PageListener
    ) -> None:
        self._address = address
        self._page = page
        self._session = session
        self._listener = listener
        self._limiter = RateLimiter(BURST, RATE)
        self._dropped = 0
        self._ending = ""
        self._accepts_dialog = False
        page.on("console", self._on_console)
        page.on("pageerror", self._on_exception)
        page.on("requestfailed", self._on_failure)
        page.on("response", self._on_response)
        page.on("dialog", self._on_dialog)
        page.on("popup", lambda x: self._emit(EventKind.OUTPUT, "a popup, left alone", x.url))
        page.on("crash", lambda _: self._end("crashed"))
        page.on("close", lambda _: self._end("was closed"))

    def info(self) -> TargetInfo:
        state = "exited" if self._ending else "running"
        return TargetInfo(self._address, "page", "browser", state, ("chromium", self._page.url))

    def refresh(self) -> None:
        if self._ending:
            what = f"{self._address} {self._ending}"
            raise InvivoError(Code.NOT_FOUND, what, "`events` has its history")

    async def close(self) -> None:
        with suppress(Error, TimeoutError):
            await asyncio.wait_for(self._page.context.close(), _CLOSING_S)
        self._end("was closed")

    async def navigate(self, url: str, timeout_s: float) -> int | None:
        self._listener(self._address, EventKind.START, "", url)
        try:
            response = await self._page.goto(url, timeout=timeout_s * 1000)
        except PlaywrightTimeoutError:
            what = f"{self._address} has not finished loading in {timeout_s:g} s"
            raise InvivoError(Code.OUTCOME_UNKNOWN, what, "`ui_snapshot` shows how far") from None
        except Error as error:
            self.refresh()
            what = f"the page did not load: {reason_of(error).partition(' at ')[0]}"
            raise InvivoError(Code.NOT_FOUND, what, "Check the URL and its server") from None
        return response.status if response else None

    async def title(self) -> str:
        """Ask the browser for the title, so that a page that is stuck has one too."""
        with self._failures():
            history = await self._session.send("Page.getNavigationHistory")
        return str(history["entries"][history["currentIndex"]]["title"])

    async def run_script(self, script: str, timeout_s: float) -> Value:
        options = {"expression": script, "replMode": True, "objectGroup": _GROUP}
        try:
            async with asyncio.timeout(timeout_s):
                with self._failures():
                    await self._session.send("Runtime.releaseObjectGroup", {"objectGroup": _GROUP})
                    result = _result(await self._session.send("Runtime.evaluate", options))
                    if result.get("subtype") == "promise":
                        promise = {"promiseObjectId": result["objectId"]}
                        result = _result(await self._session.send("Runtime.awaitPromise", promise))
                    kinds = "objectId", "value", "unserializableValue"
                    given = {key: result[key] for key in kinds if key in result}
                    empty = {"expression": "({})", "objectGroup": _GROUP}
                    holder = await self._session.send("Runtime.evaluate", empty)
                    return value_from_data(await self._call(holder["result"], "value.js", given))
        except TimeoutError:
            what = f"the script has not finished in {timeout_s:g} s, and may still run"
            raise InvivoError(Code.OUTCOME_UNKNOWN, what, "Look again, or close the page") from None

    async def read_tree(self) -> UiTree:
        while True:
            converter = Converter()
            try:
                tree = (await self._session.send("Page.getFrameTree"))["frameTree"]
                roots = await self._frame(tree, converter)
            except Error:
                # It is between two documents.
                self.refresh()
                await asyncio.sleep(0.05)
            else:
                if converter.frames:
                    converter.notes.append("frames of other sites are not entered")
                return UiTree(roots, converter.notes)

    async def act(self, element: Element, gesture: Gesture, value: str | None) -> None:
        assert isinstance(element.key, Key)
        node = {"backendNodeId": element.key.node}
        with self._failures():
            found = await self._session.send("DOM.resolveNode", {**node, "objectGroup": _GROUP})

            async def step(name: str, *wanted: str) -> str:
                given = {"value": name}, {"value": value}
                obstacle: str = await self._call(found["object"], "element.js", *given)
                if obstacle == "without that option":
                    raise no_such_option(element)
                if obstacle not in ("", *wanted):
                    what = f"the {element.role} is {obstacle}, so nothing was sent"
                    raise InvivoError(Code.STALE, what, "`ui_screenshot` shows what is there")
                return obstacle

            self._accepts_dialog = gesture is Gesture.CLICK and value == "accept"
            if gesture is Gesture.FOCUS:
                await step("focus")
            elif gesture is Gesture.SET_TEXT:
                if await step("fill", "typed"):
                    keyboard = self._page.keyboard
                    await (keyboard.insert_text(value) if value else keyboard.press("Delete"))
            elif gesture is not Gesture.SELECT or await step("choose", "clicked"):
                await self._session.send("DOM.scrollIntoViewIfNeeded", node)
                await step("reach")
                quad, *_ = (await self._session.send("DOM.getContentQuads", node))["quads"]
                # Chromium's own mouse, which gives all the events of a real click.
                await self._page.mouse.click(sum(quad[::2]) / 4, sum(quad[1::2]) / 4)

    async def picture(self) -> Picture:
        with self._failures():
            return Picture.of(self._address, await self._page.screenshot(timeout=0))

    async def _frame(self, tree: dict[str, Any], converter: Converter) -> list[Element]:
        frame = {"frameId": tree["frame"]["id"]}
        nodes = (await self._session.send("Accessibility.getFullAXTree", frame))["nodes"]
        roots = converter.convert(nodes, tree["frame"]["loaderId"])
        for inner in tree.get("childFrames", ()):
            owner = await self._session.send("DOM.getFrameOwner", {"frameId": inner["frame"]["id"]})
            if element := converter.frames.pop(owner["backendNodeId"], None):
                element.children = await self._frame(inner, converter)
        return roots

    async def _call(self, holder: dict[str, Any], script: str, *arguments: dict[str, Any]) -> Any:
        call = {
            "objectId": holder["objectId"],
            "functionDeclaration": _script(script),
            "arguments": list(arguments),
            "returnByValue": True,
        }
        return _result(await self._session.send("Runtime.callFunctionOn", call))["value"]

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except Error as error:
            self.refresh()
            what = f"Chromium says: {reason_of(error)}"
            raise InvivoError(Code.ENGINE_FAILED, what, "The page may have changed: look") from None

    # The page's events

    def _on_console(self, message: ConsoleMessage) -> None:
        # That request is an event already, and `verbose` is Chromium's own advice.
        is_a_request = message.text.startswith("Failed to load resource")
        if str(message.type) != "verbose" and not is_a_request:
            self._emit(EventKind.OUTPUT, f"console.{message.type}", message.text)

    def _on_exception(self, error: Error) -> None:
        stack = error.stack or ""
        summary = f"{error.name}: {error.message}".removeprefix(": ")
        self._emit(EventKind.FAULT, "uncaught", stack if error.message in stack else summary)

    def _on_failure(self, request: Request) -> None:
        text = f"{request.method} {request.url}"
        self._emit(EventKind.REQUEST, f"failed ({request.failure})", text)

    def _on_response(self, response: Response) -> None:
        if response.status >= 400 and not response.url.endswith("/favicon.ico"):
            request = f"{response.request.method} {response.url}"
            self._emit(EventKind.REQUEST, f"failed (status {response.status})", request)

    async def _on_dialog(self, dialog: Dialog) -> None:
        accepts = self._accepts_dialog or dialog.type in ("alert", "beforeunload")
        self._accepts_dialog = False
        outcome = "accepted" if accepts else 'dismissed (a click with value "accept" accepts it)'
        self._emit(EventKind.OUTPUT, f"{dialog.type} dialog, {outcome}", dialog.message)
        with suppress(Error):
            await (dialog.accept() if accepts else dialog.dismiss())

    def _emit(self, kind: EventKind, summary: str, text: str) -> None:
        if self._limiter.take(1):
            self._listener(self._address, kind, summary, clip(text, MAX_SHOWN))
            return
        if not self._dropped:
            asyncio.get_running_loop().call_later(1, self._emit_dropped)
        self._dropped += 1

    def _emit_dropped(self) -> None:
        dropped, self._dropped = count(self._dropped, "message"), 0
        self._listener(self._address, EventKind.DROPPED, f"{dropped} past the limits", "")

    def _end(self, how: str) -> None:
        if not self._ending:
            self._ending = how
            self._listener(self._address, EventKind.EXIT, how, "")


def reason_of(error: Error) -> str:
    return clip(error.message.partition("\n")[0].split(": ", 1)[-1], 300)


def _result(answer: dict[str, Any]) -> dict[str, Any]:
    if details := answer.get("exceptionDetails"):
        thrown = details.get("exception", {})
        text = str(thrown.get("description") or thrown.get("value") or details["text"])
        value = Value("exception", kind=Kind.TEXT, text=clip(text, 1000))
        raise InvivoError(Code.BAD_ARGUMENTS, "the script threw", "Correct it", Reading((value,)))
    return dict(answer["result"])


@cache
def _script(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")
