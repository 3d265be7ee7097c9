"""An element with the messages that operate it, and what one look at a program may read."""

import threading
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from itertools import takewhile

from invivo.targets.api.surfaces import MAX_CHILDREN, MAX_ELEMENTS, Element, Gesture
from invivo.ui.win32.window import UnansweredError, Window

# Sends the messages of an action.
Delivery = Callable[[], object]
# Given the `value`. It refuses what cannot be done, before the program is told to do anything.
Plan = Callable[[str], Delivery]


@dataclass
class Part(Element):
    """`window` gets its messages."""

    window: Window = field(kw_only=True)
    plans: dict[Gesture, Plan] = field(default_factory=dict, repr=False)

    def takes(self, delivery: Delivery, *gestures: Gesture) -> None:
        for gesture in gestures:
            self.takes_value(lambda _: delivery, gesture)

    def takes_value(self, plan: Plan, gesture: Gesture) -> None:
        self.plans[gesture] = plan
        self.gestures |= {gesture}

    def add(self, identity: Hashable, role: str, name: str, *states: str) -> "Part":
        """An item has no handle, so it is known by its place and all that it holds."""
        key = self.key, identity, name
        item = Part(key, role, name, states=tuple(filter(None, states)), window=self.window)
        self.children.append(item)
        return item


class Budget:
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
        """The indexes of those that are to be elements."""
        return takewhile(lambda _: self.take(), self.first_of(total))
