"""What the system's threads wait for, from the objects in their frames."""

from __future__ import annotations

from .stacks import Stack


def add_waits(threads: list[Stack], tasks: list[Stack]) -> None:
    """Set the `wait` of each thread that is known to be in one.

    `tasks` are the suspended tasks and greenlets, which can hold a thread's lock too.
    """
