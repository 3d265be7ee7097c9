"""What threads wait for, as far as their stacks and the source tell without the agent.

A thread that sleeps on a lock waits for the one that its line takes, and holds those of the `with`
statements around its frames.
"""

import ast
import dataclasses
import warnings
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from invivo.targets.api.model import Frame, Thread, Wait, WaitKind
from invivo.targets.runtimes.python.standard_frames import innermost_places, place_of

# The address of each local, by thread and frame.
Identities = Mapping[tuple[int, int], Mapping[str, int]]

CONDITION = "Condition.wait"

_LARGEST_FILE = 2 << 20
_FROM_THE_SOURCE = "the source"
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


class _Use(NamedTuple):
    """A `with`, or a call of a method of `lock`. The ranges are of lines."""

    method: str
    lock: ast.expr
    is_local: bool
    taken: range
    # For a release, those at which it can have happened.
    held: range = range(0)
    may_give_up: bool = False


def with_waits(
    threads: Sequence[Thread], on_a_lock: Collection[int], identities: Identities
) -> list[Thread]:
    source = _Source(threads, identities)
    return [
        dataclasses.replace(x, wait=source.wait_of(x)) if x.id in on_a_lock else x for x in threads
    ]


class _Source:
    def __init__(self, threads: Sequence[Thread], identities: Identities) -> None:
        self._threads = threads
        self._identities = identities
        self._uses: dict[str, list[_Use]] = {}

    def wait_of(self, thread: Thread) -> Wait | None:
        places = innermost_places(thread)
        if "threading.py:join" in places[:2]:
            return self._of_join(thread, places.index("threading.py:join"))
        if places[:1] == ["threading.py:_shutdown"]:
            return Wait(WaitKind.THREAD, "the threads that are no daemons to end")
        if places[:1] == ["threading.py:wait"]:
            return Wait(WaitKind.OTHER, CONDITION)
        if places and places[0].endswith("_bootstrap>:acquire"):
            return Wait(WaitKind.LOCK, "an import")
        inner = (x for x in thread.frames if not place_of(x).endswith((":__enter__", ":acquire")))
        if (frame := next(inner, None)) is None:
            return None
        uses = self._uses_at(frame, "with", "acquire")
        return self._of_lock(thread, frame, uses) if uses else None

    def _of_lock(self, thread: Thread, frame: Frame, uses: list[_Use]) -> Wait:
        name = " or ".join(ast.unparse(each.lock) for each in uses)
        holders = self._holders.get(self._key(uses[0], thread, frame), {})
        if len(uses) > 1 or len(holders) != 1:
            return Wait(WaitKind.LOCK, "a lock" if name == "self" else name)
        ((owner, held_as),) = holders.items()
        # A library's class can have several permits, or other processes among its users.
        is_plain = frame.index == 0 or place_of(thread.frames[0]).startswith("threading.py")
        return Wait(
            WaitKind.LOCK,
            name,
            owner,
            is_open=uses[0].may_give_up or not is_plain,
            inferred=_FROM_THE_SOURCE,
            held_as="" if held_as == name else held_as,
        )

    def _of_join(self, thread: Thread, depth: int) -> Wait:
        """The joined thread has the same `Thread` object at the bottom of its stack."""
        owner = self._by_object.get(self._self_in(thread, thread.frames[depth]) or 0)
        calls = [y for x in thread.frames[depth + 1 : depth + 2] for y in self._uses_at(x, "join")]
        is_open = not calls or any(each.may_give_up for each in calls)
        # A pool's threads only pass on what its processes do, and an exit waits for more.
        is_a_librarys = len(innermost_places(thread)) > depth + 1
        return Wait(WaitKind.THREAD, "a thread to end", owner, is_open=is_open or is_a_librarys)

    def _self_in(self, thread: Thread, frame: Frame) -> int | None:
        return self._identities.get((thread.id, frame.index), {}).get("self")

    @cached_property
    def _by_object(self) -> dict[int | None, int]:
        last = ((each, each.frames[-1]) for each in self._threads if each.frames)
        return {self._self_in(x, y): x.id for x, y in last if place_of(y).startswith("threading")}

    @cached_property
    def _holders(self) -> dict[Hashable, dict[int, str]]:
        """For each lock, the threads that hold it and what they call it."""
        found: dict[Hashable, dict[int, str]] = defaultdict(dict)
        for thread in self._threads:
            for frame, use in self._held_by(thread):
                if key := self._key(use, thread, frame):
                    found[key][thread.id] = ast.unparse(use.lock)
        return found

    def _held_by(self, thread: Thread) -> Iterator[tuple[Frame, _Use]]:
        # A condition's lock is free for as long as its thread waits.
        if any(each.endswith(":wait") for each in innermost_places(thread)[:1]):
            return
        for frame in (each for each in thread.frames if not each.library):
            around = [each for each in self._uses_in(frame) if frame.line in each.held]
            if any(each.method == "release" for each in around):
                return
            yield from ((frame, each) for each in around)

    def _key(self, use: _Use, thread: Thread, frame: Frame) -> Hashable:
        """A key for a lock, equal for two expressions only if they are the same object."""
        root, path = _split(use.lock)
        if root is None or frame.library:
            return None
        if not use.is_local:
            return frame.file, root, *path
        address = self._identities.get((thread.id, frame.index), {}).get(root)
        return address and (address, *path)

    def _uses_at(self, frame: Frame, *methods: str) -> list[_Use]:
        return [x for x in self._uses_in(frame) if x.method in methods and frame.line in x.taken]

    def _uses_in(self, frame: Frame) -> list[_Use]:
        if frame.file not in self._uses:
            self._uses[frame.file] = []
            with (
                suppress(OSError, SyntaxError, ValueError, RecursionError),
                open(frame.file, "rb") as file,
                warnings.catch_warnings(action="ignore"),
            ):
                module = ast.parse(file.read(_LARGEST_FILE))
                self._uses[frame.file] = list(_uses(module, frozenset(), _LARGEST_FILE))
        return [] if frame.stale else self._uses[frame.file]


def _uses(node: ast.AST, local: frozenset[str], end: int) -> Iterator[_Use]:
    """`local` has the variables of the functions around the node, and `end` the last line."""
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.Lambda():
            local, end = local | _assigned_in(node), node.end_lineno or 0
        case ast.With(items=items, body=body):
            taken = range(node.lineno, max(body[0].lineno, node.lineno + 1))
            # A function that is defined there runs at another time.
            defines = any(isinstance(each, _FUNCTIONS) for each in ast.walk(node))
            assigned = _assigned_in(node)
            for lock in (each.context_expr for each in items):
                root = _split(lock)[0]
                last = 0 if defines or root in assigned else node.end_lineno or 0
                yield _Use("with", lock, root in local, taken, range(taken.stop, last + 1))
        case ast.Call(func=ast.Attribute(attr="acquire" | "release" | "join") as method):
            taken = range(node.lineno, (node.end_lineno or 0) + 1)
            held = range(node.lineno, end + 1) if method.attr == "release" else range(0)
            is_local = _split(method.value)[0] in local
            has_arguments = bool(node.args or node.keywords)
            yield _Use(method.attr, method.value, is_local, taken, held, has_arguments)
    for each in ast.iter_child_nodes(node):
        yield from _uses(each, local, end)


def _assigned_in(node: ast.AST) -> frozenset[str]:
    names = (x for x in ast.walk(node) if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store))
    parameters = (each.arg for each in ast.walk(node) if isinstance(each, ast.arg))
    return frozenset((*(each.id for each in names), *parameters))


def _split(lock: ast.expr) -> tuple[str | None, list[str]]:
    """The variable that an expression starts with, and its attributes."""
    path: list[str] = []
    while isinstance(lock, ast.Attribute):
        path, lock = [lock.attr, *path], lock.value
    return lock.id if isinstance(lock, ast.Name) else None, path
