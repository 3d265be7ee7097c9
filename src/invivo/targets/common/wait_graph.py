"""The wait graph: who waits for whom, and which threads explain a hang. It knows no runtime.

Its nodes are threads, tasks and processes, and its edges are the owners of each `Wait`. A process
can go on if any of its threads can. All the work here is linear in the nodes and edges.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from invivo.targets.api.model import Thread, Wait, WaitKind

# The most stacks that an answer explains with their values.
MAX_EXPLAINED = 6

_LOCKS = WaitKind.LOCK, WaitKind.FILE_LOCK

# A pid and the id of a thread in it. Without an id, the process itself.
_Node = tuple[int | None, int | None]


class Shape(Enum):
    """What an `Explanation` has found."""

    DEADLOCK = auto()
    CYCLE = auto()  # A cycle that someone outside it could still end.
    DEAD_TASK = auto()
    CHAIN = auto()
    ALONE = auto()  # One thread, for which nobody is known to wait.


class Explanation(NamedTuple):
    """The threads that explain a hang: its `causes`, and then those that wait for them."""

    shape: Shape
    causes: list[Thread]
    waiters: list[Thread]

    @property
    def members(self) -> list[Thread]:
        return [*self.causes, *self.waiters]


class WaitGraph:
    """The graph of some threads. The main thread is that of `root`, by default the first's."""

    def __init__(self, threads: Sequence[Thread], root: int | None = None) -> None:
        self.threads = threads
        self._root = root
        self._threads = {_node(each): each for each in threads}
        self._edges: dict[_Node, list[_Node]] = {}
        for each in sorted(threads, key=lambda x: not x.is_main):
            self._edges.setdefault((each.pid, None), []).append(_node(each))
        for each in threads:
            self._edges[_node(each)] = _edges_of(each)
        self._waiters: dict[_Node, list[_Node]] = defaultdict(list)
        for node, owners in self._edges.items():
            for owner in owners:
                self._waiters[owner].append(node)

    def find(self, pid: int | None, thread_id: int) -> Thread | None:
        return self._threads.get((pid, thread_id))

    def deadlocks(self) -> list[list[Thread]]:
        """The cycles that nothing can end. In each, a thread is followed by one it waits for."""
        return self._cycles(lambda wait: not (wait.has_timeout or wait.is_open))

    def likely_cycles(self) -> list[list[Thread]]:
        """The cycles that someone outside them could end, or else a timeout on a lock."""
        rings = self._cycles(lambda wait: not wait.has_timeout)
        rings = [ring for ring in rings if not all(map(_may_await_work, ring))]
        return rings or self._cycles(lambda wait: wait.kind is WaitKind.LOCK)

    def explain(self, suspect: Thread | None = None) -> Explanation:
        """Find the cause. A `suspect`, such as a busy thread, gives way only to a deadlock."""
        if stuck := [each for ring in self.deadlocks() for each in ring]:
            return Explanation(Shape.DEADLOCK, stuck, [])
        if suspect:
            return self._chain_to([suspect])
        found = self._cycle_or_chain()
        if dead := [each for each in self.threads if each.died_of]:
            return Explanation(Shape.DEAD_TASK, dead, [x for x in found.members if not x.died_of])
        return found

    def reached_from(self, starts: Iterable[Thread]) -> list[Thread]:
        """These threads and all that they wait for, the nearest first."""
        return self._walk(starts, self._followed)

    @property
    def main(self) -> Thread:
        threads = self._edges.get((self._root, None)) or self._edges[self.threads[0].pid, None]
        return self._threads[threads[0]]

    @property
    def on_locks(self) -> list[Thread]:
        """The threads that wait for a lock whose owner is known."""
        return [x for x in self.threads if x.wait and x.wait.kind in _LOCKS and _edges_of(x)]

    def _cycle_or_chain(self) -> Explanation:
        if rings := self.likely_cycles():
            return Explanation(Shape.CYCLE, [each for ring in rings for each in ring], [])
        return self._chain_to(self._ends())

    def _ends(self) -> list[Thread]:
        """The ends of the main thread's chains, or else of the others."""
        ends = self._ends_among(self.reached_from([self.main])[1:])
        # A server's main thread sleeps, or waits for requests, however stuck those are.
        if any(map(_is_stuck_in_user_code, ends)):
            return ends
        if holders := self._ends_among(self.reached_from(self.on_locks)):
            return holders
        stuck = filter(_is_stuck_in_user_code, self.threads)
        starts = [each for each in stuck if self._next_threads(each)]
        others = self._ends_among(self.reached_from(starts))
        if ends := (others if any(map(_is_stuck_in_user_code, others)) else ends or others):
            return ends
        on_a_lock = (x for x in self.threads if x.wait and x.wait.kind in _LOCKS)
        return sorted(filter(_is_stuck_in_user_code, on_a_lock), key=_suspicion)[:1] or [self.main]

    def _ends_among(self, reached: list[Thread]) -> list[Thread]:
        inside = set(map(_node, reached))
        ends = [x for x in reached if inside.isdisjoint(self._next_threads(x))]
        ends = [each for each in ends if not is_idle(each)]
        with_code = [each for each in ends if each.has_user_code or not each.frames]
        if not with_code and any(each.has_user_code for each in self.threads):
            with_code = [each for each in ends if each.pid != self.main.pid or self._holds(each)]
        elif not with_code:
            with_code = [x for x in ends if not (x.wait and x.wait.has_timeout) or self._holds(x)]
        return sorted(with_code, key=_suspicion)

    def _holds(self, thread: Thread) -> bool:
        """Whether it holds up more than the main thread."""
        waiters = (self._threads.get(each) for each in self._waiters.get(_node(thread), ()))
        waits = ((x, x.wait) for x in waiters if x and x.wait)
        return any(wait.kind in _LOCKS or (x.has_user_code and not x.is_main) for x, wait in waits)

    def _next_threads(self, thread: Thread) -> list[_Node]:
        """The threads that it waits for, less those that have nothing to do."""
        nodes = self._followed(_node(thread))
        nodes += [x for each in nodes if each[1] is None for x in self._followed(each)]
        threads = filter(None, map(self._threads.get, nodes))
        return [_node(each) for each in threads if each is not thread and not is_idle(each)]

    def _followed(self, node: _Node) -> list[_Node]:
        """A chain enters a process at its main thread."""
        edges = self._edges.get(node, [])
        return edges[:1] if node[1] is None else list(edges)

    def _chain_to(self, ends: list[Thread]) -> Explanation:
        def waiters_of(node: _Node) -> list[_Node]:
            waiting = self._waiters.get(node, ())
            return [x for x in waiting if x[1] is not None or self._edges[x][0] == node]

        waiters = [x for x in self._walk(ends, waiters_of)[len(ends) :] if not is_idle(x)]
        return Explanation(Shape.CHAIN if waiters else Shape.ALONE, ends, waiters)

    def _walk(self, starts: Iterable[Thread], step: Callable[[_Node], list[_Node]]) -> list[Thread]:
        order = list(map(_node, starts))
        seen = set(order)
        for node in order:
            for each in step(node):
                if each not in seen:
                    seen.add(each)
                    order.append(each)
        return [self._threads[each] for each in order if each in self._threads]

    def _cycles(self, blocks: Callable[[Wait], bool]) -> list[list[Thread]]:
        stuck = self._stuck(blocks)

        def needed(node: _Node) -> list[_Node]:
            owners = sorted((x for x in self._edges[node] if x in stuck), key=lambda x: x == node)
            return owners if self._takes_one(node) else owners[:1]

        visited: set[_Node] = set()
        in_rings: set[_Node] = set()
        rings = []
        for start in filter(stuck.__contains__, self._threads):
            path, node = [], start
            while node not in visited:
                visited.add(node)
                path.append(node)
                node = needed(node)[0]
            if node in path and node not in in_rings:
                cycle = [self._threads[x] for x in path[path.index(node) :] if x in self._threads]
                first = min(cycle, key=lambda x: (x.is_main, x.pid or 0, x.id))
                # Where one of several owners would do, they are all part of it.
                ring = self._walk([first], lambda x: [y for y in needed(x) if y not in in_rings])
                in_rings.update(map(_node, ring))
                rings.append(ring)
        return rings

    def _stuck(self, blocks: Callable[[Wait], bool]) -> set[_Node]:
        """The nodes that are left once every one that can go on has ended its owners' waits."""
        lacking: dict[_Node, int] = {}
        for node, owners in self._edges.items():
            thread = self._threads.get(node)
            if owners and (thread is None or (thread.wait and blocks(thread.wait))):
                lacking[node] = 1 if self._takes_one(node) else len(owners)
        free = [each for each in self._waiters if each not in lacking]
        while free:
            for waiter in self._waiters.get(free.pop(), ()):
                if waiter in lacking:
                    lacking[waiter] -= 1
                    if not lacking[waiter]:
                        del lacking[waiter]
                        free.append(waiter)
        return set(lacking)

    def _takes_one(self, node: _Node) -> bool:
        thread = self._threads.get(node)
        return thread is None or bool(thread.wait and (thread.wait.any_one or thread.wait.is_open))


def worth_values(threads: Sequence[Thread]) -> set[int]:
    """The ids of the few threads whose variables an answer about a hang shows."""
    if not threads:
        return set()
    graph = WaitGraph(threads)
    busy = [each for each in threads if each.wait is None and each.has_user_code]
    found = graph.explain()
    members = found.members if found.shape is not Shape.DEADLOCK else found.causes[:MAX_EXPLAINED]
    if found.shape is not Shape.DEADLOCK:
        members = [threads[0], *members[:1], *busy[:1], *members[1:]]
        members = [each[0] for each in grouped(members)][: MAX_EXPLAINED + 2]
    return {each.id for each in members}


def grouped(threads: Iterable[Thread]) -> list[list[Thread]]:
    """Group the threads with the same stack and wait, in the order of each group's first."""
    groups: dict[Hashable, list[Thread]] = {}
    for thread in threads:
        groups.setdefault(_likeness(thread), []).append(thread)
    return list(groups.values())


def is_idle(thread: Thread) -> bool:
    return thread.wait is not None and thread.wait.kind is WaitKind.IDLE


def _likeness(thread: Thread) -> Hashable:
    places = tuple((x.function or x.address, x.file, x.line) for x in thread.user_frames)
    wait: Hashable = None
    if thread.wait:
        kind = thread.wait.kind
        what = "" if kind is WaitKind.THREAD else thread.wait.what
        wait = kind, what, thread.wait.owner if kind is WaitKind.LOCK else None
    return thread.kind, thread.died_of, thread.partial, wait, places


def _node(thread: Thread) -> _Node:
    return thread.pid, thread.id


def _edges_of(thread: Thread) -> list[_Node]:
    if thread.wait is None:
        return []
    edges: list[_Node] = [(thread.pid, each) for each in thread.wait.owners]
    return [*dict.fromkeys([*edges, *((each, None) for each in thread.wait.processes)])]


def _may_await_work(thread: Thread) -> bool:
    """Workers that only feed each other's queues or sockets are idle."""
    wait = thread.wait
    return wait is None or (wait.is_open and wait.kind in (WaitKind.READ, WaitKind.EVENT))


def _is_stuck_in_user_code(thread: Thread) -> bool:
    return thread.has_user_code and not (thread.wait and thread.wait.has_timeout)


def _suspicion(thread: Thread) -> tuple[bool, str, int]:
    """The place settles ties, so that the same hang has the same cause in every run."""
    frame = next(iter(thread.user_frames), None)
    place = (frame.file, frame.line or 0) if frame else ("", 0)
    return not _is_stuck_in_user_code(thread), *place
