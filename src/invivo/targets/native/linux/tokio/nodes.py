"""Reads one task, or the future of one `block_on`, into nodes of the wait graph."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from invivo.formats.rust_types import Field, RustTypes, ThreadLocal, Type
from invivo.targets.native.linux.tokio.cells import NOTIFIED, RUNNING, Cell, Cells
from invivo.targets.native.linux.tokio.futures import Branch, Suspension, Walk, polled_search
from invivo.targets.native.linux.tokio.holdings import Claim, Holdings, held_search
from invivo.targets.native.linux.tokio.leaves import Leaf, Leaves
from invivo.targets.native.linux.tokio.objects import Members, Memory, Object, UnreadableError
from invivo.targets.native.linux.tokio.source import Source, Variable
from invivo.targets.native.linux.tokio.threads import BlockedOn, RuntimeThread

# Linux has no thread ids above 2**22. A `block_on` adds its thread's id, and a task tokio's.
FIRST_BLOCK_ON, FIRST_TASK = 5_000_000, 10_000_000
_LARGEST_FRAMES = 1 << 18


@dataclass
class Layouts:
    """What is known about the types of one module. It is kept between looks."""

    types: RustTypes
    contexts: list[ThreadLocal]

    def __post_init__(self) -> None:
        self.members = Members()
        self.cells = Cells()
        self.leaves = Leaves(self.cells)
        self.polled = polled_search(self.leaves)
        self.held = held_search()


@dataclass
class Node:
    """A task, a branch of one, or a thread. Two reads are equal unless it has moved on."""

    id: int
    name: str = ""
    frames: list[Suspension] = field(default_factory=list)  # The innermost first.
    leaves: list[Leaf] = field(default_factory=list)
    children: list[int] = field(default_factory=list)
    # It goes on only when all its children have ended, as after a `join!`.
    needs_all: bool = False
    # The nodes above it that could drop it, as a `select!` does.
    cancellers: tuple[int, ...] = ()
    claims: list[Claim] = field(default_factory=list)
    is_unsure: bool = False
    is_ready: bool = False
    is_running: bool = False
    problem: str = ""


def id_of(cell: Cell) -> int:
    return cell.object.address if (own := cell.id) is None else FIRST_TASK + own


class NodeReader:
    """Reads the nodes of one look. It collects the `LocalSet`s and `JoinHandle`s that it meets."""

    def __init__(self, layouts: Layouts, memory: Memory, source: Source) -> None:
        self._layouts = layouts
        self._memory = memory
        self._source = source
        self._names: dict[Type, str] = {}
        self.local_sets: list[Object] = []
        self.handles: list[Object] = []
        self.notes: dict[str, None] = {}

    def of_task(self, cell: Cell) -> list[Node]:
        """The task's own node comes first. A task that has ended has none."""
        try:
            cell = cell.copied()
            state, future, number = cell.state, cell.future, id_of(cell)
        except UnreadableError:
            return []
        if future is None:
            return []
        if state & RUNNING:
            return [Node(number, self.name_of(future.type), is_running=True)]
        nodes = self._of_future(future, number)
        for each in nodes:
            each.is_ready |= bool(state & NOTIFIED)
        return nodes

    def of_thread(self, thread: RuntimeThread) -> list[Node]:
        """The thread's own node comes first. It stands for a future that has no user code."""
        own, holdings = Node(thread.thread.id), Holdings(self._layouts.held, self._source)
        for each in thread.variables:
            if value := self._object(each.type, each.address, each.pc):
                variable = Variable(each.name, Field(each.name, 0, value.type), 0, 1)
                own.claims += holdings.of_variable(value, variable, each.place)
        self.handles += holdings.handles
        if not (future := thread.future and self._pinned(thread.future)):
            if thread.block_on_frames:
                what = f"the future in `block_on` of thread {own.id} is not shown"
                self.notes[f"{what}: its address is optimized out"] = None
            return [own]
        nodes = self._of_future(future, FIRST_BLOCK_ON + own.id)
        first = nodes[0]
        if not thread.is_parked:
            return [own, *nodes] if first.frames else [own]
        if first.children or any(not each.is_library for each in first.frames):
            own.children, own.needs_all = [first.id], True
            return [own, *nodes]
        first.id, first.frames, first.claims = own.id, [], own.claims + first.claims
        return [first]

    def name_of(self, future: Type) -> str:
        """The last word of the async function that a future is, or is written in."""
        if future not in self._names:
            found = re.search(r"(\w+)(?:::\{\w+#\d+\})*::\{async_\w+_env#", future.name)
            self._names[future] = found[1] if found else ""
        return self._names[future]

    def _pinned(self, place: BlockedOn) -> Object | None:
        """An optimised `block_on` has no address for its future, which is then searched for.

        It is the one place in those frames that, read as the future's type, is suspended all the
        way down to a leaf that holds the waker of this very `block_on`.
        """
        future = self._object(place.type, place.address, place.pc)
        if future is None or place.address:
            return future
        start, end = place.stack
        memory, found = self._memory.with_copy(start, end - start), {}
        last = min(end - future.type.size, start + _LARGEST_FRAMES)
        for address in range(start, last + 1, 8) if place.waker else ():
            walk = Walk(self._layouts.leaves, self._layouts.polled)
            branch = walk.follow(Object(memory, future.type, address))
            if _has_waker(branch, place.waker):
                # A boxed future is found through each copy of its pointer.
                key = branch.frames[0].address if branch.frames else tuple(branch.leaves)
                found[key] = Object(self._memory, future.type, address)
        return found.popitem()[1] if len(found) == 1 else None

    def _object(self, type_name: str, address: int, pc: int) -> Object | None:
        kind = self._layouts.types.named(type_name, pc - self._memory.bias)
        return Object(self._memory, kind, address) if kind else None

    def _of_future(self, future: Object, number: int) -> list[Node]:
        walk = Walk(self._layouts.leaves, self._layouts.polled)
        nodes = list(self._nodes(walk.follow(future), number, ()))
        self.local_sets += walk.local_sets
        holdings = Holdings(self._layouts.held, self._source)
        # A future is also a variable of its caller, so the inner ones take their claims first.
        for node in reversed(nodes):
            for frame in node.frames:
                node.claims += holdings.of_frame(future.memory, frame)
        whole = Variable("", Field("", 0, future.type), 0, 1)
        nodes[0].claims += holdings.of_variable(future, whole, None)
        self.handles += holdings.handles
        if not (nodes[0].frames or nodes[0].leaves or nodes[0].children):
            nodes[0].is_ready = True
            nodes[0].frames = list(_not_begun(future))
        nodes[0].name = nodes[0].name or self.name_of(future.type)
        return nodes

    def _nodes(self, branch: Branch, number: int, cancellers: tuple[int, ...]) -> Iterator[Node]:
        own = next((each for each in branch.frames if not each.is_library), None)
        node = Node(number, self.name_of(own.future) if own else "", branch.frames[::-1])
        node.leaves, node.is_unsure, node.problem = branch.leaves, branch.is_unsure, branch.problem
        node.is_ready = any(each.is_ready for each in branch.leaves)
        node.cancellers = cancellers
        node.children = [_id_of_child(each.frames[0]) for each in branch.children]
        if branch.children and branch.frames and not (branch.leaves or branch.is_unsure):
            # The types of `join!` and `try_join!` are the same.
            statement = self._source.statement(*branch.frames[-1].state[1:])
            node.needs_all = bool(re.search(r"\bjoin(?:!|_all|\d?\()", statement))
            node.needs_all &= not re.search(r"select|try_join", statement)
        yield node
        above = cancellers if node.needs_all else (*cancellers, number)
        for child, each in zip(node.children, branch.children, strict=True):
            yield from self._nodes(each, child, above)


def _has_waker(branch: Branch, waker: int) -> bool:
    is_own = any(each.waker == waker for each in branch.leaves)
    return not branch.problem and (is_own or any(_has_waker(x, waker) for x in branch.children))


def _id_of_child(first: Suspension) -> int:
    """The address of its state. A future is pinned, and it shares that byte with no other."""
    enum = first.future.enum
    return first.address + (enum.tag.offset if enum and enum.tag else 0)


def _not_begun(future: Object) -> Iterable[Suspension]:
    if future.type.is_coroutine and (state := future.variant).type.short_name == "Unresumed":
        return [Suspension(future.type, future.address, state)]
    return []
