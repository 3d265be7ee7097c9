"""Flattens a UI tree into a list of controls, without the elements that only do layout."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from invivo.core.redaction import TARGET_TEXT
from invivo.core.values import Kind, Status, Value
from invivo.targets.api.surfaces import PASSWORD, Element, Gesture

_LAYOUT = {"generic", "none", "paragraph", "section", "rowgroup", "layouttable", "layouttablerow"}
_LAYOUT |= {"layouttablecell", "strong", "emphasis", "redundantobject", "unknown"}


@dataclass(frozen=True)
class Control:
    """An element as the caller sees it. Its `value` has its name, so a secret one is redacted."""

    ref: str
    depth: int
    role: str
    name: str = field(default="", metadata=TARGET_TEXT)
    value: Value | None = None
    states: tuple[str, ...] = ()
    options: tuple[Value, ...] = ()


Outline = dict[Hashable, tuple[int, Element]]


def outline(roots: Sequence[Element]) -> Outline:
    """Each element with its depth, in reading order."""
    return {element.key: (depth, element) for depth, element in _flattened(roots, 0, "")}


def control(ref: str, depth: int, element: Element) -> Control:
    label = element.name.replace(" ", "_")
    value = None if element.value is None else Value(label, kind=Kind.TEXT, text=element.value)
    if element.role == PASSWORD:
        value = Value(label, status=Status.REDACTED)
    options = tuple(Value(kind=Kind.TEXT, text=each) for each in element.options)
    role = "group" if element.role == "generic" else element.role
    return Control(ref, depth, role, element.name, value, element.states, options)


def appearance(element: Element, with_focus: bool = False) -> object:
    """What to compare to see a change. The focus is left out, as nearly every action moves it."""
    states = {each for each in element.states if with_focus or each != "focused"}
    return element.role, element.name, element.value, states, element.options


def rewritten_texts(before: Outline, after: Outline) -> dict[Hashable, Hashable]:
    """Map the old key of each replaced text to its new one. A page changes text by replacing it."""

    def places(shown: Outline, other: Outline) -> dict[object, Hashable]:
        found: dict[object, Hashable] = {}
        above, distance = None, 0
        for key, (depth, element) in shown.items():
            above, distance = (key, 0) if key in other else (above, distance + 1)
            if distance and element.role == "text":
                found[above, distance, depth] = key
        return found

    old, new = places(before, after), places(after, before)
    return {old[place]: new[place] for place in old.keys() & new.keys()}


def _flattened(
    elements: Sequence[Element], depth: int, above: str
) -> Iterator[tuple[int, Element]]:
    for element in elements:
        is_bare = not element.name and not element.value
        is_layout = is_bare and element.role in _LAYOUT and not element.gestures - {Gesture.CLICK}
        # A button's text is its name already.
        is_echo = element.role in ("text", "image") and (is_bare or element.name in above)
        if is_layout or (is_echo and not element.value):
            yield from _flattened(element.children, depth, above)
        else:
            yield depth, element
            is_title = element.role in ("window", "document", "dialog")
            yield from _flattened(element.children, depth + 1, "" if is_title else element.name)
