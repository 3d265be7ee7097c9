"""Leaves most of a crowd of like goroutines unlisted, and none that explains a wait."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

from invivo.targets.api.model import Thread, Wait, WaitKind
from invivo.targets.common.wait_graph import WaitGraph

# With the same stack and wait.
MAX_ALIKE = 64


def listed(threads: Sequence[Thread], first: int | None) -> list[Thread]:
    """The main goroutine has the lowest id, so it comes first unless another has stopped."""
    ordered = sorted(threads, key=lambda each: each.id != first)
    kept = {ordered[0].id, *(each.id for each in WaitGraph(ordered).explain().causes[:1000])}
    return _folded(ordered, kept)


def _folded(threads: Sequence[Thread], kept: set[int]) -> list[Thread]:
    """Like stacks have the same `frames`, and not just equal ones."""
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for each in threads:
        groups[_likeness(each)].append(each.id)
    by_id = {each.id: each for each in threads}
    group_of = {number: group[0] for group in groups.values() for number in group}
    order = [*{*kept, *(number for group in groups.values() for number in group[:MAX_ALIKE])}]
    listed, changed = set(order), {}
    for number in order:
        if (wait := by_id[number].wait) is None or wait.owner is None:
            continue
        # A few of each kind stand for the thousands that a wait group can wait for.
        owners = wait.owners if len(wait.owners) <= MAX_ALIKE else _some(wait, group_of, kept)
        changed[number] = wait if owners == wait.owners else wait.with_owners(owners)
        order += (each for each in owners if each not in listed and each in by_id)
        listed.update(owners)
    unlisted = Counter(group_of[each.id] for each in threads if each.id not in listed)
    return [
        dataclasses.replace(x, wait=changed.get(x.id, x.wait), unlisted=unlisted[x.id])
        for x in threads
        if x.id in listed
    ]


def _likeness(thread: Thread) -> Hashable:
    wait = thread.wait
    owner = wait.owner if wait and wait.kind is WaitKind.LOCK else None
    return id(thread.frames), wait and (
        wait.kind,
        wait.what,
        wait.has_timeout,
        wait.processes,
        owner,
    )


def _some(wait: Wait, group_of: dict[int, int], kept: set[int]) -> tuple[int, ...]:
    seen: Counter[int] = Counter()
    found = []
    for each in wait.owners:
        seen[group_of[each]] += 1
        if each in kept or seen[group_of[each]] <= MAX_ALIKE:
            found.append(each)
    return tuple(found)
