"""What Python's threads wait for.

The system says which of them sleep on a lock. The source says which lock: a thread waits for the
one that its line takes, and holds those of the `with` statements around its frames.
"""

import ast
import dataclasses
import os
import warnings
from collections.abc import Awaitable, Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from invivo.targets.api.model import Frame, Stacks, Thread, Wait, WaitKind
from invivo.targets.api.platform import Activity, ProcessServices

# The address of each local, by thread and frame.
Identities = Mapping[tuple[int, int], Mapping[str, int]]

_LARGEST_FILE = 2 << 20
_TAKES_A_LOCK = ("__enter__", "acquire")
_JOINS = ("join", "_shutdown")


class _Use(NamedTuple):
    lock: ast.expr
    taken: range
    held: range
    may_give_up: bool = False


async def with_waits(
    read: Callable[[], Awaitable[tuple[Stacks, Identities]]], system: ProcessServices, pid: int
) -> Stacks:
    activity = await system.activity(pid)
    stacks, identities = await read()
    explained = _explained(stacks, activity, identities)
    if any(each.wait and each.wait.owner for each in explained.threads):
        # Stacks that are read while running can show a cycle that never was.
        later = await system.activity(pid)
        still = {x for x in activity.on_a_lock if activity.marks[x] == later.marks.get(x)}
        activity = dataclasses.replace(activity, on_a_lock=frozenset(still))
        explained = _explained(stacks, activity, identities)
    return explained


def needs_agent(threads: Sequence[Thread]) -> bool:
    """Whether one of these threads, as py-spy read them, waits for an object that it cannot see."""
    return any(x.wait and x.wait.kind is WaitKind.LOCK and not x.wait.owner for x in threads)


def _explained(stacks: Stacks, activity: Activity, identities: Identities) -> Stacks:
    locks = _Locks(identities)
    holders: dict[Hashable, int] = {}
    if activity.on_a_lock:
        holders = {key: each.id for each in stacks.threads for key in locks.held_by(each)}
    threads = tuple(
        dataclasses.replace(
            each,
            cpu_percent=activity.cpu_percent.get(each.id),
            wait=(each.id in activity.on_a_lock and locks.wait_of(each, holders))
            or activity.waits.get(each.id),
        )
        for each in stacks.threads
    )
    return dataclasses.replace(stacks, threads=threads, usage=activity.usage)


class _Locks:
    def __init__(self, identities: Identities) -> None:
        self._identities = identities
        self._uses: dict[str, list[_Use]] = {}

    def held_by(self, thread: Thread) -> Iterator[Hashable]:
        # A condition's lock is free for as long as its thread waits.
        if _in_threading(thread.frames[:1], ("wait",)):
            return
        for frame in (each for each in thread.frames if not each.library):
            for use in self._uses_in(frame):
                if frame.line in use.held and (key := self._key(use.lock, thread, frame)):
                    yield key

    def wait_of(self, thread: Thread, holders: Mapping[Hashable, int]) -> Wait | None:
        if _in_threading(thread.frames[:2], _JOINS):
            return Wait(WaitKind.THREAD, "a thread to end")
        if _in_threading(thread.frames[:1], ("wait",)):
            return Wait(WaitKind.OTHER, "Condition.wait")
        inner = (x for x in thread.frames if not (x.library and _short(x) in _TAKES_A_LOCK))
        if (frame := next(inner, None)) is None:
            return None
        uses = [each for each in self._uses_in(frame) if frame.line in each.taken]
        owned = [x for x in uses if self._key(x.lock, thread, frame) in holders]
        if len(owned) == 1 and not owned[0].may_give_up:
            owner = holders[self._key(owned[0].lock, thread, frame)]
            return Wait(WaitKind.LOCK, ast.unparse(owned[0].lock), owner)
        names = " or ".join(ast.unparse(each.lock) for each in uses)
        return Wait(WaitKind.LOCK, names) if uses else None

    def _key(self, lock: ast.expr, thread: Thread, frame: Frame) -> Hashable:
        """A key for a lock, equal for two expressions only if they are the same object."""
        path: list[str] = []
        while isinstance(lock, ast.Attribute):
            path, lock = [lock.attr, *path], lock.value
        if not isinstance(lock, ast.Name) or frame.library:
            return None
        address = self._identities.get((thread.id, frame.index), {}).get(lock.id)
        is_local = address is not None and frame.function != "<module>"
        return (address if is_local else (frame.file, lock.id)), *path

    def _uses_in(self, frame: Frame) -> list[_Use]:
        if frame.file not in self._uses:
            self._uses[frame.file] = []
            with (
                suppress(OSError, SyntaxError, ValueError, RecursionError),
                open(frame.file, "rb") as file,
                warnings.catch_warnings(action="ignore"),
            ):
                self._uses[frame.file] = list(_uses(ast.parse(file.read(_LARGEST_FILE))))
        return [] if frame.stale else self._uses[frame.file]


def _uses(module: ast.Module) -> Iterator[_Use]:
    for node in ast.walk(module):
        match node:
            case ast.With(items=items, body=body):
                taken = range(node.lineno, max(body[0].lineno, node.lineno + 1))
                # A function that is defined there runs at another time.
                defines = any(isinstance(x, ast.FunctionDef | ast.Lambda) for x in ast.walk(node))
                held = range(taken.stop, 0 if defines else (node.end_lineno or 0) + 1)
                yield from (_Use(each.context_expr, taken, held) for each in items)
            case ast.Call(func=ast.Attribute(attr="acquire", value=lock)):
                taken = range(node.lineno, node.lineno + 1)
                yield _Use(lock, taken, range(0), bool(node.args or node.keywords))


def _short(frame: Frame) -> str:
    return frame.function.rpartition(".")[2]


def _in_threading(frames: Sequence[Frame], names: Sequence[str]) -> bool:
    return any(os.path.basename(x.file) == "threading.py" and _short(x) in names for x in frames)
