"""The models and protocols of UI automation, the same for every toolkit and for the web."""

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


# An action that can be sent to an element.
class Gesture(StrEnum):  # noqa: D101 - a docstring would get into a tool's schema
    CLICK = "click"
    SET_TEXT = "set_text"
    TOGGLE = "toggle"
    SELECT = "select"
    FOCUS = "focus"


@dataclass
class Element:
    """A visible element of a user interface."""

    key: Hashable  # Unique: never another element's, even in a later run.
    role: str
    name: str = ""
    value: str | None = None  # Never read for a password.
    states: tuple[str, ...] = ()
    gestures: frozenset[Gesture] = frozenset()
    options: tuple[str, ...] = ()  # The choices of a closed list.
    children: "list[Element]" = field(default_factory=list)


@dataclass
class UiTree:
    """The elements of a user interface at one moment. `notes` say what is missing."""

    roots: list[Element]
    notes: list[str] = field(default_factory=list)


@runtime_checkable
class Surface(Protocol):
    """A user interface to drive. It may never answer, so the caller sets a timeout."""

    async def read_tree(self) -> UiTree: ...

    async def act(self, element: Element, gesture: Gesture, value: str | None) -> None:
        """Send a gesture once, to an element of the latest tree. On an error, none was sent."""

    async def picture(self) -> Picture: ...


@runtime_checkable
class WebPage(Target, Protocol):
    """A page in a browser."""

    async def navigate(self, url: str, timeout_s: float) -> int | None:
        """Load a URL, and return the HTTP status."""

    async def run_script(self, script: str, timeout_s: float) -> Value: ...

    async def title(self) -> str: ...


# Called with the target's address, the kind of event, invivo's summary and the page's text.
PageListener = Callable[[str, EventKind, str, str], None]


@runtime_checkable
class Browser(Protocol):
    """A backend that can open web pages."""

    async def new_page(self, listener: PageListener, is_visible: bool) -> WebPage: ...


def no_such_option(element: Element) -> InvivoError:
    what = f"this {element.role} has no such option"
    return InvivoError(Code.NOT_FOUND, what, "Give one of its options as `value`")
