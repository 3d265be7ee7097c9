"""An element with the messages that operate it, and the limits on one reading of a program."""

import threading
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from itertools import takewhile

from invivo.targets.api.surfaces import MAX_CHILDREN, MAX_ELEMENTS, Element, Gesture
from invivo.ui.win32.window import UnansweredError, Window

# Sends the messages of an action.
Delivery = Callable[[], object]
# Checks the `value`, and raises for what cannot be done before any action is sent to the program.
Plan = Callable[[str], Delivery]


@dataclass
class Widget(Element):
    """An element whose actions are messages to `window`."""

    window: Window = field(kw_only=True)
    plans: dict[Gesture, Plan] = field(default_factory=dict, repr=False)

    def add_action(self, delivery: Delivery, *gestures: Gesture) -> None:
        for gesture in gestures:
            self.add_plan(lambda _: delivery, gesture)

    def add_plan(self, plan: Plan, gesture: Gesture) -> None:
        self.plans[gesture] = plan
        self.gestures |= {gesture}

    def add(self, identity: Hashable, role: str, name: str, is_selected: bool = False) -> "Widget":
        """Add an item. It has no handle, so its key is its place and its content."""
        states = ("selected",) if is_selected else ()
        item = Widget((self.key, identity, name), role, name, states=states, window=self.window)
        self.children.append(item)
        return item


class Budget:
    """Limits the elements of one reading, and notes what was left out."""

    def __init__(self) -> None:
        self.notes: list[str] = []
        self.is_cancelled = threading.Event()
        self._left = MAX_ELEMENTS

    def take(self) -> bool:
        """Whether there is room for one more element."""
        if self.is_cancelled.is_set():
            raise UnansweredError
        self._left -= 1
        if self._left == -1:
            self.notes.append(f"only {MAX_ELEMENTS:,} elements are there")
        return self._left >= 0

    def first_of(self, total: int) -> range:
        if total > MAX_CHILDREN:
            self.notes.append(f"of a long list, only the first {MAX_CHILDREN} items are read")
        return range(min(total, MAX_CHILDREN))

    def items(self, total: int) -> Iterator[int]:
        """The indexes of the items that there is room for, each of which takes one element."""
        return takewhile(lambda _: self.take(), self.first_of(total))
