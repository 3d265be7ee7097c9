"""A user interface, in terms that hold for every toolkit and for the web."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Protocol, runtime_checkable

from invivo.core.errors import Code, InvivoError
from invivo.core.events import EventKind
from invivo.core.pictures import Picture
from invivo.core.values import Value
from invivo.targets.api.protocols import Target

MAX_ELEMENTS = 5000
MAX_CHILDREN = 500
DEEPEST = 100
LONGEST_TEXT = 1000
INSTALL = "Install the extra: `pip install '.[ui]'` in invivo's folder"
DISABLED, PASSWORD = "disabled", "password"


class Gesture(StrEnum):
    CLICK = "click"
    SET_TEXT = "set_text"
    TOGGLE = "toggle"
    SELECT = "select"
    FOCUS = "focus"


@dataclass
class Element:
    """One that can be seen. Its `key` is never another element's, also in a later run.

    `options` are the choices of a closed list. The `value` of a password is never read.
    """

    key: Hashable
    role: str
    name: str = ""
    value: str | None = None
    states: tuple[str, ...] = ()
    gestures: frozenset[Gesture] = frozenset()
    options: tuple[str, ...] = ()
    children: "list[Element]" = field(default_factory=list)


@dataclass
class UiTree:
    """`notes` say what is missing from it."""

    roots: list[Element]
    notes: list[str] = field(default_factory=list)


@runtime_checkable
class Surface(Protocol):
    """A program may never answer. The caller sets the time limit, and cancels."""

    async def scene(self) -> UiTree: ...

    async def act(self, element: Element, gesture: Gesture, value: str | None) -> None:
        """Send it once, to an element of the latest scene. An error means that nothing was sent."""

    async def picture(self) -> Picture: ...


@runtime_checkable
class WebPage(Target, Protocol):
    async def navigate(self, url: str, timeout_s: float) -> int | None:
        """Returns the HTTP status."""

    async def run_script(self, script: str, timeout_s: float) -> Value: ...

    async def title(self) -> str: ...


# Given the target's address, the kind, invivo's words and the page's.
PageListener = Callable[[str, EventKind, str, str], None]


@runtime_checkable
class Browser(Protocol):
    async def new_page(self, listener: PageListener, is_visible: bool) -> WebPage: ...


def no_such_option(element: Element) -> InvivoError:
    what = f"this {element.role} has no such option"
    return InvivoError(Code.NOT_FOUND, what, "Give one of its options as `value`")
