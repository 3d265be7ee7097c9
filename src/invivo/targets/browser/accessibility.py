"""Chromium's accessibility tree as elements."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from invivo.core.text import clip
from invivo.targets.api import surfaces
from invivo.targets.api.surfaces import LONGEST_TEXT, MAX_ELEMENTS, Element, Gesture

Node = dict[str, Any]

_ROLES = {
    "RootWebArea": "document",
    "StaticText": "text",
    "Iframe": "frame",
    "LabelText": "generic",
    "DisclosureTriangle": "button",
    "InputTime": "textbox",
    "Date": "textbox",
    "DateTime": "textbox",
    "ColorWell": "textbox",
}
_LEFT_OUT = {"InlineTextBox", "LineBreak", "ListMarker", "MenuListPopup"}
_FLAGS = {"disabled": surfaces.DISABLED, "focused": "focused", "selected": "selected"}
_FLAGS |= {"expanded": "expanded", "readonly": "read-only", "modal": "modal", "invalid": "invalid"}
_TYPED = {"textbox", "searchbox", "spinbutton", "slider"}
_CHOSEN = {"option", "tab", "radio", "menuitemradio", "treeitem"}
_UNSET = None, False, "false"


class Key(NamedTuple):
    """Identifies an element. Node ids start again in each document."""

    document: str
    node: int


class Converter:
    """Converts the accessibility trees of a page's frames, within one limit on elements."""

    def __init__(self) -> None:
        self.notes: list[str] = []
        self.frames: dict[int, Element] = {}
        self._left = MAX_ELEMENTS

    def convert(self, nodes: Sequence[Node], document: str) -> list[Element]:
        self._nodes, self._document = {each["nodeId"]: each for each in nodes}, document
        return self._elements(nodes[0], 0) if nodes else []

    def _elements(self, node: Node, depth: int) -> list[Element]:
        role = _value(node, "role")
        if role in _LEFT_OUT:
            return []
        if self._left <= 0 or depth > 2 * surfaces.DEEPEST:
            self.notes.append(f"only the first {MAX_ELEMENTS:,} elements are there")
            return []
        if node.get("ignored") or "backendDOMNodeId" not in node:
            return self._below(node, depth)
        self._left -= 1
        element = self._element(node, _ROLES.get(role, role.lower()))
        if role == "Iframe":
            self.frames[node["backendDOMNodeId"]] = element
        elif Gesture.SET_TEXT not in element.gestures and element.role not in _TYPED:
            element.children = self._below(node, depth)
        return [element]

    def _below(self, node: Node, depth: int) -> list[Element]:
        return [x for each in self._children(node) for x in self._elements(each, depth + 1)]

    def _element(self, node: Node, role: str) -> Element:
        facts = {x["name"]: x["value"].get("value") for x in node.get("properties", ())}
        states = [state for name, state in _FLAGS.items() if facts.get(name) not in _UNSET]
        if mark := facts.get("checked", facts.get("pressed")):
            states.append({"true": "checked", "false": "unchecked"}.get(mark, "mixed"))
        popups = [x for x in self._children(node) if _value(x, "role") == "MenuListPopup"]
        options = [x for popup in popups for x in self._options(popup)]
        is_typed = role in _TYPED or (facts.get("editable") and facts.get("focusable"))
        can = {
            Gesture.CLICK: role != "document",
            Gesture.FOCUS: facts.get("focusable") and role != "document",
            Gesture.SET_TEXT: is_typed and not facts.get("readonly"),
            Gesture.TOGGLE: mark or "expanded" in facts,
            Gesture.SELECT: options or role in _CHOSEN,
        }
        value = str(_value(node, "value")) if is_typed or "value" in node else None
        if value and set(value) == {"•"}:
            role, value = surfaces.PASSWORD, None
        return Element(
            Key(self._document, node["backendDOMNodeId"]),
            role,
            clip(" ".join(_value(node, "name").split()), LONGEST_TEXT),
            value and clip(value, LONGEST_TEXT),
            () if role == "document" else tuple(states),
            frozenset(gesture for gesture, is_possible in can.items() if is_possible),
            tuple(options[: surfaces.MAX_CHILDREN]),
        )

    def _options(self, node: Node) -> list[str]:
        if _value(node, "role") in ("option", "MenuListOption"):
            return [_value(node, "name")]
        return [x for each in self._children(node) for x in self._options(each)]

    def _children(self, node: Node) -> list[Node]:
        return [self._nodes[each] for each in node.get("childIds", ()) if each in self._nodes]


def _value(node: Node, name: str) -> Any:
    return node.get(name, {}).get("value", "")
