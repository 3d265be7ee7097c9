"""The user interface of a Linux process and its children."""

import asyncio
import math
from collections.abc import Sequence
from contextlib import suppress

import psutil

from invivo.core.errors import Code, InvivoError
from invivo.core.pictures import Picture
from invivo.targets.api.surfaces import Element, Gesture, UiTree, no_such_option
from invivo.ui.atspi.bus import ADVICE, REGISTRY, Bus, Node, connect, direct_connection
from invivo.ui.atspi.tree import TreeReader
from invivo.ui.atspi.windows import screenshot

_HANDLING_S = 0.3
_CLICKS = "click", "press", "activate", "jump", "toggle", "showmenu", "show menu"
_TOGGLES = "toggle", "expand or contract", "click", "press", "activate"


class Desktop:
    """The `Surface` of a Linux process, through AT-SPI."""

    def __init__(self, pid: int) -> None:
        self._pid = pid

    async def read_tree(self) -> UiTree:
        pids, environment = self._processes()
        async with connect(environment) as bus:
            children = await bus.call(REGISTRY, "Accessible.GetChildren")
            applications = [Node(*x) for x in children or ()]
            owners = await asyncio.gather(*map(bus.pid_of, applications))
            own = [node for node, pid in zip(applications, owners, strict=True) if pid in pids]
            if not own:
                what = f"process {self._pid} is not on the accessibility bus, or not yet"
                raise InvivoError(Code.NOT_FOUND, what, ADVICE)
            return await TreeReader(bus).read(own)

    async def act(self, element: Element, gesture: Gesture, value: str | None) -> None:
        assert isinstance(element.key, Node)
        async with connect(self._processes()[1]) as bus:
            # None is no error: the program has ended, perhaps because of this action.
            if await _send(bus, element, element.key, gesture, value) is False:
                what = f"the {element.role} refuses `{gesture}`"
                raise InvivoError(Code.UNSUPPORTED, what, "Try another action, or an element in it")

    async def picture(self) -> Picture:
        pids, environment = self._processes()
        png = await asyncio.to_thread(screenshot, environment.get("DISPLAY", ""), pids)
        return Picture.of(f"process {self._pid}", png)

    def _processes(self) -> tuple[set[int], dict[str, str]]:
        """The pids and variables of the process tree: a wrapper may have made the session."""
        try:
            process = psutil.Process(self._pid)
            children, environment = process.children(recursive=True), process.environ()
        except psutil.AccessDenied:
            what = f"process {self._pid} is another user's"
            raise InvivoError(Code.PERMISSION_DENIED, what, "Run invivo as that user") from None
        except psutil.NoSuchProcess:
            what = f"process {self._pid} has ended"
            raise InvivoError(Code.NOT_FOUND, what, "Start it again") from None
        for child in children:
            with suppress(psutil.Error):
                environment |= child.environ()
        return {self._pid, *(each.pid for each in children)}, environment


async def _send(
    bus: Bus, element: Element, node: Node, gesture: Gesture, value: str | None
) -> object:
    match gesture:
        case Gesture.CLICK:
            return await _do(bus, node, _CLICKS)
        case Gesture.TOGGLE:
            return await _do(bus, node, _TOGGLES)
        case Gesture.FOCUS:
            return await bus.call(node, "Component.GrabFocus")
        case Gesture.SET_TEXT if element.role in ("slider", "spinbutton"):
            return await bus.set_number(node, "Value.CurrentValue", _number(value or ""))
        case Gesture.SET_TEXT:
            return await bus.call(node, "EditableText.SetTextContents", "s", value)
        case Gesture.SELECT if element.options:
            options = await TreeReader(bus).options(node)
            at = next((at for at, (name, _) in enumerate(options) if name == value), None)
            if at is None:
                raise no_such_option(element)
            return await _choose(bus, node, at, options[at][1])
        case Gesture.SELECT:
            parent = await bus.get(node, "Accessible.Parent")
            at = await bus.call(node, "Accessible.GetIndexInParent")
            return bool(parent) and await _choose(bus, Node(*parent), at, node)


async def _choose(bus: Bus, parent: Node, at: int | None, child: Node) -> object:
    interfaces = await bus.call(parent, "Accessible.GetInterfaces") or ()
    if at is not None and "org.a11y.atspi.Table" in interfaces:
        row = await bus.call(parent, "Table.GetRowAtIndex", "i", at)
        if row is not None and await bus.call(parent, "Table.AddRowSelection", "i", row):
            return True
    if at is not None and "org.a11y.atspi.Selection" in interfaces:
        return await bus.call(parent, "Selection.SelectChild", "i", at)
    return await _do(bus, child, _CLICKS)


async def _do(bus: Bus, node: Node, wanted: Sequence[str]) -> object:
    total = min(await bus.get(node, "Action.NActions") or 0, 16)
    names = [str(await bus.call(node, "Action.GetName", "i", at)).lower() for at in range(total)]
    at = next((names.index(each) for each in wanted if each in names), None)
    if at is None:
        return False
    # Qt answers when the handler returns, which for a modal dialog is when that is closed.
    async with direct_connection(bus, node) as connection:
        # A connection that breaks now may be this very action's doing.
        with suppress(TimeoutError, InvivoError):
            call = connection.call(node, "Action.DoAction", "i", at)
            return await asyncio.wait_for(call, _HANDLING_S)
    return None


def _number(text: str) -> float:
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number
    raise InvivoError(Code.BAD_ARGUMENTS, "this control holds a number", "Give one as `value`")
