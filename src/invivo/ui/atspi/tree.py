"""A program's accessible objects as elements."""

import asyncio
from collections.abc import Sequence
from enum import IntEnum

from invivo.core.text import clip
from invivo.targets.api import surfaces
from invivo.targets.api.surfaces import LONGEST_TEXT, MAX_CHILDREN, Element, Gesture, UiTree
from invivo.ui.atspi.bus import Bus, Node


class State(IntEnum):
    """The bit numbers of the AT-SPI states that are used here."""

    CHECKED = 4
    EDITABLE = 7
    EXPANDABLE = 9
    EXPANDED = 10
    FOCUSABLE = 11
    FOCUSED = 12
    MODAL = 16
    SELECTABLE = 22
    SELECTED = 23
    SENSITIVE = 24
    SHOWING = 25
    INDETERMINATE = 32


_ROLES = {
    "push button": "button",
    "toggle button": "toggle",
    "check box": "checkbox",
    "radio button": "radio",
    "combo box": "combobox",
    "spin button": "spinbutton",
    "password text": surfaces.PASSWORD,
    "text": "textbox",
    "entry": "textbox",
    "label": "text",
    "frame": "window",
    "page tab": "tab",
    "page tab list": "tablist",
    "table cell": "cell",
    "table column header": "columnheader",
    "check menu item": "menuitemcheckbox",
    "radio menu item": "menuitemradio",
    **dict.fromkeys(
        ("filler", "panel", "scroll pane", "viewport", "split pane", "layered pane"), "generic"
    ),
}
_CHECKABLE = {"toggle", "checkbox", "radio", "switch", "menuitemcheckbox", "menuitemradio"}
_SHOWN = State.FOCUSED, State.SELECTED, State.EXPANDED, State.MODAL
_LABELLED_BY = 2


class TreeReader:
    """Reads the visible accessible objects of a program, once."""

    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._seen: set[Node] = set()
        self._notes: list[str] = []

    async def read(self, applications: Sequence[Node]) -> UiTree:
        roots = [x for each in applications for x in await self._below(each, 0)]
        return UiTree(roots, self._notes)

    async def options(self, node: Node, depth: int = 0) -> list[tuple[str, Node]]:
        """The options of a combo box, which are in a menu or list that is not showing."""
        found = []
        for child in await self._children(node):
            role = await self._bus.call(child, "Accessible.GetRoleName")
            if role in ("menu item", "list item"):
                found.append((await self._bus.get(child, "Accessible.Name") or "", child))
            elif role in ("menu", "list") and depth < 3:
                found += await self.options(child, depth + 1)
        return found

    async def _below(self, node: Node, depth: int) -> list[Element]:
        children = await self._children(node) if depth < surfaces.DEEPEST else []
        elements = await asyncio.gather(*(self._element(x, depth + 1) for x in children))
        return [each for each in elements if each]

    async def _children(self, node: Node) -> list[Node]:
        total = await self._bus.get(node, "Accessible.ChildCount") or 0
        if total > MAX_CHILDREN:
            self._notes.append(f"of a long list, only the first {MAX_CHILDREN} items are read")
            asked = (("Accessible.GetChildAtIndex", "i", at) for at in range(MAX_CHILDREN))
            found = await asyncio.gather(*(self._bus.call(node, *each) for each in asked))
        else:
            found = await self._bus.call(node, "Accessible.GetChildren") if total > 0 else []
        return [Node(*each) for each in found or () if each]

    async def _element(self, node: Node, depth: int) -> Element | None:
        bus = self._bus
        low, high = await bus.call(node, "Accessible.GetState") or (0, 0)
        states = {each for each in State if (high << 32 | low) >> each & 1}
        if State.SHOWING not in states or node in self._seen:
            return None
        if len(self._seen) >= surfaces.MAX_ELEMENTS:
            self._notes.append(f"only {surfaces.MAX_ELEMENTS:,} elements are there")
            return None
        self._seen.add(node)
        kind, name, interfaces = await asyncio.gather(
            bus.call(node, "Accessible.GetRoleName"),
            bus.get(node, "Accessible.Name"),
            bus.call(node, "Accessible.GetInterfaces"),
        )
        if kind in (None, "separator", "scroll bar"):
            return None
        role = _ROLES.get(kind, kind.replace(" ", ""))
        has = {each.rpartition(".")[2] for each in interfaces or ()}
        element = Element(node, role, clip(name or "", LONGEST_TEXT), states=_states(role, states))
        if role == "combobox":
            element.options = tuple(option for option, _ in await self.options(node))
        if "Value" in has and (number := await bus.get(node, "Value.CurrentValue")) is not None:
            element.value = f"{number:.15g}"
        elif "Text" in has and role != surfaces.PASSWORD and (role == "textbox" or not name):
            text = await bus.call(node, "Text.GetText", "ii", 0, await self._length(node))
            element.value = clip(text or "", LONGEST_TEXT)
        if role == "combobox" and element.name in element.options:
            element.name, element.value = "", element.name
        is_typed = "EditableText" in has and State.EDITABLE in states
        is_selectable = State.SELECTABLE in states or role in ("radio", "tab")
        can = {
            Gesture.CLICK: "Action" in has and role != "generic",
            Gesture.FOCUS: State.FOCUSABLE in states and role != "generic",
            Gesture.SET_TEXT: is_typed or role in ("slider", "spinbutton"),
            Gesture.TOGGLE: role in _CHECKABLE or State.EXPANDABLE in states,
            Gesture.SELECT: element.options or is_selectable,
        }
        element.gestures = frozenset(gesture for gesture, is_possible in can.items() if is_possible)
        if element.gestures and not element.name:
            element.name = await self._label(node)
        # Qt says that the list of a closed combo box is showing.
        children = await self._below(node, depth)
        element.children = [x for x in children if role != "combobox" or x.role != "list"]
        return element

    async def _length(self, node: Node) -> int:
        return min(await self._bus.get(node, "Text.CharacterCount") or 0, LONGEST_TEXT + 1)

    async def _label(self, node: Node) -> str:
        for relation, others in await self._bus.call(node, "Accessible.GetRelationSet") or ():
            if relation == _LABELLED_BY and others:
                return clip(await self._bus.get(Node(*others[0]), "Accessible.Name") or "", 200)
        return ""


def _states(role: str, states: set[State]) -> tuple[str, ...]:
    words = [] if State.SENSITIVE in states else [surfaces.DISABLED]
    if State.INDETERMINATE in states and role in _CHECKABLE:
        words.append("mixed")
    elif role in _CHECKABLE or State.CHECKED in states:
        words.append("checked" if State.CHECKED in states else "unchecked")
    return (*words, *(each.name.lower() for each in _SHOWN if each in states))
