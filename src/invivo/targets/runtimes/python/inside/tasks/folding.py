"""Leaves out tasks that are just like others, so that thousands cost the server little."""

from __future__ import annotations

from collections.abc import Hashable

from ..stacks import Stack

# A larger group is listed only in part.
_LARGEST_WHOLE_GROUP = 20
_LISTED_OF_A_GROUP = 3
# How far down their chains of waits two tasks are compared.
_ROUNDS = 4


def folded(threads: list[Stack], tasks: list[Stack]) -> list[Stack]:
    """The tasks to list. Every owner of a listed wait is listed, and no cycle is made or lost.

    Two are alike if their stacks and waits are, and their owners are the same or alike in turn.
    A wait for many that are alike then names only the listed ones.
    """
    if len(tasks) <= _LARGEST_WHOLE_GROUP:
        return tasks
    labels = _labels(tasks)
    groups: dict[int, list[Stack]] = {}
    for each in tasks:
        groups.setdefault(labels[each.id], []).append(each)
    listed = {
        x.id: x
        for group in groups.values()
        for x in (group if len(group) <= _LARGEST_WHOLE_GROUP else group[:_LISTED_OF_A_GROUP])
    }
    by_id, waiting = {each.id: each for each in tasks}, [*threads, *listed.values()]
    for stack in waiting:
        if stack.wait and (owners := stack.wait["owners"]):
            owners = owners if stack.wait["kind"] == "lock" else _some_of(owners, labels)
            stack.wait = {**stack.wait, "owners": owners}
            new = [by_id[x] for x in owners if x in by_id and x not in listed]
            listed.update((each.id, each) for each in new)
            waiting += new
    for group in groups.values():
        group[0].details["unlisted"] = sum(each.id not in listed for each in group)
    return [each for each in tasks if each.id in listed]


def _some_of(owners: list[int], labels: dict[int, int]) -> list[int]:
    if len(owners) <= _LARGEST_WHOLE_GROUP:
        return owners
    groups: dict[int, list[int]] = {}
    for each in sorted(owners):
        groups.setdefault(labels.get(each, -each), []).append(each)
    return [x for group in groups.values() for x in group[:_LISTED_OF_A_GROUP]]


def _labels(tasks: list[Stack]) -> dict[int, int]:
    """Tasks that are alike get the same number."""
    numbers: dict[Hashable, int] = {}
    shapes = {each.id: numbers.setdefault(_shape(each), len(numbers)) for each in tasks}
    waiters = [x for x in tasks if x.wait and x.wait["kind"] != "lock" and x.wait["owners"]]
    labels = shapes | {each.id: -each.id for each in waiters}
    for _round in range(_ROUNDS):
        # Those that wait for one queue share a list.
        lists = {id(x.wait["owners"]): x.wait["owners"] for x in waiters if x.wait}
        owners = {key: frozenset(labels.get(x, -x) for x in each) for key, each in lists.items()}
        labels = labels | {
            x.id: numbers.setdefault((shapes[x.id], owners[id(x.wait["owners"])]), len(numbers))
            for x in waiters
            if x.wait
        }
    return labels


def _shape(stack: Stack) -> Hashable:
    wait = stack.wait or {}
    fields = [(x, y) for x, y in wait.items() if type(y) is not list]
    named = (wait.get("owners") if wait.get("kind") == "lock" else None), wait.get("processes")
    places = [id(each.f_code) for each in stack.frames]
    details = stack.details.get("died_of"), stack.details.get("runs_in"), stack.ident
    return *places, *stack.lines, *fields, *(tuple(x or ()) for x in named), *details
