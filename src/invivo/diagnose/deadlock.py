"""Cycles of threads that wait for each other."""

from collections.abc import Sequence
from dataclasses import replace

from invivo.core.text import count
from invivo.targets.api.model import Failure, FailureKind, Thread


def cycles(threads: Sequence[Thread]) -> list[list[Thread]]:
    """Find the cycles in which each thread waits for the next. Each starts at its lowest id."""
    by_id = {each.id: each for each in threads}
    visited: set[int] = set()
    found = []
    for start in threads:
        path: list[int] = []
        current: int | None = start.id
        while current is not None and current in by_id and current not in visited:
            visited.add(current)
            path.append(current)
            wait = by_id[current].wait
            current = wait.owner if wait else None
        if current in path:
            ring = path[path.index(current) :]
            first = ring.index(min(ring))
            found.append([by_id[tid] for tid in ring[first:] + ring[:first]])
    return found


def as_deadlock(threads: Sequence[Thread], hang: Failure | None = None) -> Failure | None:
    """The deadlock among `threads`, if there is one. It keeps what `hang` says of the process."""
    rings = cycles(threads)
    if not rings:
        return None
    stuck = [each for ring in rings for each in ring]
    summary = f"{count(len(stuck), 'thread')} wait for each other"
    if len(stuck) == 1:
        summary = "a thread waits for a lock that it holds itself"
    ordered = (*stuck, *(each for each in threads if each not in stuck))
    base = hang or Failure(FailureKind.DEADLOCK, "", "")
    return replace(base, kind=FailureKind.DEADLOCK, summary=summary, identity="", threads=ordered)
