"""One look at the runtimes of a module: their tasks as threads, with the waits between them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from invivo.formats.binary import Read
from invivo.targets.api.model import Frame, Thread, Wait, WaitKind
from invivo.targets.common.wait_graph import WaitGraph
from invivo.targets.native.linux.tokio.cells import RUNNING, Cell, polled_id
from invivo.targets.native.linux.tokio.edges import Edges
from invivo.targets.native.linux.tokio.futures import Suspension
from invivo.targets.native.linux.tokio.nodes import FIRST_TASK, Layouts, Node, NodeReader, id_of
from invivo.targets.native.linux.tokio.objects import (
    Memory,
    Object,
    UnknownLayoutError,
    UnreadableError,
)
from invivo.targets.native.linux.tokio.source import Source
from invivo.targets.native.linux.tokio.threads import RuntimeThread

# How often the members of a cycle are read again, if the process runs.
_READS_OF_A_CYCLE = 4


class Look:
    """`at_the_stop` reads the stacks as they were. It is None if the process does not run."""

    def __init__(
        self, layouts: Layouts, memory: Memory, source: Source, at_the_stop: Read | None, now: Read
    ) -> None:
        self._layouts = layouts
        self._memory = memory
        self._source = source
        self._at_the_stop, self._now = at_the_stop, now
        self._reader = NodeReader(layouts, memory, source)
        self._threads: dict[int, RuntimeThread] = {}
        # For each node, how to read it again with the others of its task, and what they were.
        self._origins: dict[int, tuple[Callable[[], list[Node]], list[Node]]] = {}
        # The threads that run each list of tasks, and the list of each node.
        self._workers: dict[int, list[RuntimeThread]] = {}
        self._list_of: dict[int, int] = {}
        self._tasks: dict[int, int] = {}
        self._polled: dict[int, int] = {}
        self._frames: dict[tuple[int, object], Frame] = {}
        self.nodes: dict[int, Node] = {}
        # The thread of each task that is being polled.
        self.running_on: dict[int, int] = {}
        self.notes = self._reader.notes

    def read(self, threads: Sequence[RuntimeThread], storage: dict[int, int]) -> list[Thread]:
        """The threads, and after them the tasks. `storage` has each thread's thread-locals."""
        self._threads = {each.thread.id: each for each in threads}
        lists: dict[int, Object] = {}
        for thread in threads:
            self._add(partial(self._reader.of_thread, thread))
            for each in self._lists_of(thread, storage.get(thread.thread.id)):
                lists[each.address] = each
        if not lists and any(each.runs_tasks for each in threads):
            self.notes["tokio's tasks are not shown: no thread's context leads to them"] = None
        for each in lists.values():
            self._add_tasks(each)
        self._find_running()
        found = self._as_threads(Edges(self.nodes, self._tasks, self._source))
        found = self._with_cancelling(self._behind_occupied_workers(self._with_running(found)))
        found = self._confirmed(found)
        return [*map(found.pop, self._threads), *found.values(), *self._dead()]

    def _add(self, read: Callable[[], list[Node]]) -> list[Node]:
        nodes = read()
        for each in nodes:
            self.nodes[each.id], self._origins[each.id] = each, (read, nodes)
        return nodes

    def _lists_of(self, thread: RuntimeThread, storage: int | None) -> Iterator[Object]:
        """Those of the runtime that it has entered, and of a `LocalSet` that it runs."""
        roots, self._reader.local_sets = self._reader.local_sets, []
        for each in self._layouts.contexts if storage else ():
            roots.append(Object(self._memory, each.type, (storage or 0) + each.offset))
            then = Memory(self._at_the_stop or self._now, 0, self._layouts.members)
            if thread.polls_a_task and (number := polled_id(replace(roots[-1], memory=then))):
                self._polled[FIRST_TASK + number] = thread.thread.id
        for root in roots:
            for owner, _path in self._layouts.cells.owners.find(root):
                workers = self._workers.setdefault(owner.address, [])
                is_local = owner.type.template.endswith("LocalOwnedTasks")
                # `block_on` of a runtime that has workers runs none of its tasks.
                if (is_local or thread.runs_tasks) and thread not in workers:
                    workers.append(thread)
                yield owner

    def _add_tasks(self, owner: Object) -> None:
        cells, problem = self._layouts.cells.owned_by(owner)
        if problem:
            self.notes[f"some tokio tasks are missing: {problem}"] = None
        for cell in cells:
            nodes = self._add(partial(self._reader.of_task, cell))
            self._list_of |= {each.id: owner.address for each in nodes}
            if nodes:
                self._tasks[cell.object.address] = nodes[0].id

    def _find_running(self) -> None:
        """Match tasks to the threads that poll them. A `spawn_blocking` is only its thread."""
        running = {at: x for at, x in self._tasks.items() if self.nodes[x].is_running}
        for cell in self._cells_of_handles():
            if cell.object.address not in self._tasks and cell.state & RUNNING:
                running[cell.object.address] = id_of(cell)
        # Old versions do not say what a thread polls, but its stack points to that.
        without_ids = {at for at, each in running.items() if at == each}
        read = self._at_the_stop or self._now
        busy = [x for x in self._threads.values() if without_ids and x.polls_a_task]
        seen = [(at, x.thread.id) for x in busy for at in without_ids.intersection(x.stack(read))]
        seen = [each for each in seen if not self._waits_for(each[1], each[0])]
        counts = Counter(at for at, _thread in seen)
        self._polled |= {at: thread for at, thread in seen if counts[at] == 1}
        for address, number in running.items():
            if (tid := self._polled.get(number)) is None:
                continue
            if address not in self._tasks:
                self._tasks[address] = tid
            # A main thread's context is not on its stack, so it may be of a later moment.
            elif not self._at_the_stop or address in self._threads[tid].stack(read):
                self.running_on[number] = tid

    def _waits_for(self, thread: int, task: int) -> bool:
        return self._threads[thread].is_parked or any(
            task in each.objects for each in self.nodes[thread].leaves
        )

    def _cells_of_handles(self) -> Iterable[Cell]:
        cells = {}
        for handle in self._reader.handles:
            with suppress(UnreadableError, UnknownLayoutError):
                if cell := self._layouts.cells.of_handle(handle):
                    cells[cell.object.address] = cell.copied()
        return cells.values()

    def _as_threads(self, edges: Edges) -> dict[int, Thread]:
        found: dict[int, Thread] = {}
        for node in self.nodes.values():
            if runtime_thread := self._threads.get(node.id):
                thread = runtime_thread.thread
                if thread.wait and thread.wait.kind is WaitKind.LOCK and not thread.wait.owners:
                    futex = runtime_thread.registers.get("rdi", 0)
                    thread = replace(thread, wait=edges.std_lock_wait(thread.wait, futex))
            else:
                frames = tuple(self._frame(*each) for each in enumerate(node.frames))
                problem = "it began to run after the stop" if node.is_running else node.problem
                thread = Thread(node.id, node.name, frames, problem, kind="task")
            if node.leaves or node.children:
                place = next((x for x in thread.frames if not x.library), Frame(0))
                thread = replace(thread, wait=edges.wait_of(node, place.file, place.line or 0))
            found[node.id] = thread
        return found

    def _with_running(self, found: dict[int, Thread]) -> dict[int, Thread]:
        """A task that is being polled takes over the frames and the wait of its thread."""
        task_on = {thread: task for task, thread in self.running_on.items()}
        for number, each in found.items() if task_on else ():
            if each.wait and not task_on.keys().isdisjoint(each.wait.owners):
                owners = dict.fromkeys(task_on.get(x, x) for x in each.wait.owners)
                found[number] = replace(each, wait=each.wait.with_owners(owners))
        for tid, task in task_on.items():
            thread, frames = found[tid], self._threads[tid].frames_of_its_task
            found[task] = replace(found[task], frames=frames, partial="", wait=thread.wait)
            if thread.wait:
                found[tid] = replace(thread, wait=Wait(WaitKind.THREAD, "a task", task))
        return found

    def _frame(self, index: int, suspension: Suspension) -> Frame:
        key = index, suspension.state
        if key not in self._frames:
            self._frames[key] = self._source.frame(index, suspension)
        return self._frames[key]

    def _behind_occupied_workers(self, found: dict[int, Thread]) -> dict[int, Thread]:
        """Without a free worker no task goes on, and no timer fires."""
        task_on = {thread: task for task, thread in self.running_on.items()}
        for address, workers in self._workers.items():
            if not workers or not all(x.is_occupied and not x.has_left_its_tasks for x in workers):
                continue
            owners = [task_on.get(each.thread.id, each.thread.id) for each in workers]
            wait = Wait(WaitKind.EVENT, "a free thread", any_one=True).with_owners(owners)
            awaited = {x for each in owners if (own := found[each].wait) for x in own.owners}
            for node in (self.nodes[x] for x, at in self._list_of.items() if at == address):
                own = found[node.id].wait
                is_due = node.id in awaited and not (own and own.owners and not own.has_timeout)
                if (node.is_ready or is_due) and not node.is_running:
                    found[node.id] = replace(found[node.id], wait=wait)
        return found

    def _with_cancelling(self, found: dict[int, Thread]) -> dict[int, Thread]:
        """A branch is not deadlocked while another could end the `select!` that they are in."""
        waits = {
            x.id: own for x in self.nodes.values() if x.cancellers and (own := found[x.id].wait)
        }
        if not waits:
            return found
        trial = dict(found)
        for number, wait in waits.items():
            if wait.owners:
                owners = (*wait.owners, *self.nodes[number].cancellers)
                wait = replace(wait.with_owners(owners), any_one=True)
                trial[number] = replace(found[number], wait=wait)
        stuck = {x.id for ring in WaitGraph(list(trial.values())).deadlocks() for x in ring}
        for number, wait in waits.items():
            if wait.owners and number not in stuck:
                found[number] = replace(found[number], wait=replace(wait, is_open=True))
        return found

    def _confirmed(self, found: dict[int, Thread]) -> dict[int, Thread]:
        """The tasks were read at different moments, so a cycle counts only if it stays the same."""
        members = _in_cycles(found) if self._at_the_stop else set()
        # A cycle of threads alone was seen in one stop.
        if all(x in self._threads and found[x] == self._threads[x].thread for x in members):
            return found
        for _read in range(_READS_OF_A_CYCLE):
            checked: dict[int, bool] = {}
            moved = {each for each in members if not self._is_unchanged(each, checked)}
            for each in moved:
                wait = found[each].wait
                found[each] = replace(found[each], wait=wait and wait.with_owners(()))
            members = _in_cycles(found) if moved else members
        return found

    def _is_unchanged(self, number: int, checked: dict[int, bool]) -> bool:
        number = self.running_on.get(number, number)
        thread = self._threads.get(number)
        if thread and not thread.is_still_blocked(self._at_the_stop or self._now, self._now):
            return False
        read, before = self._origins[number]
        if before[0].id not in checked:
            checked[before[0].id] = read() == before
        return checked[before[0].id]

    def _dead(self) -> Iterator[Thread]:
        """The tasks that panicked, and whose `JoinHandle` is kept but not awaited."""
        awaited = {x for each in self.nodes.values() for leaf in each.leaves for x in leaf.objects}
        for cell in self._cells_of_handles():
            with suppress(UnreadableError, UnknownLayoutError):
                if cell.object.address in awaited or (message := cell.panic) is None:
                    continue
                kind, frames = cell.future_type, []
                if start := kind.start:
                    frames = [self._source.frame(0, Suspension(kind, 0, start))]
                lost = "its stack is gone, and the place of the panic is in the output"
                name = self._reader.name_of(kind)
                task = Thread(id_of(cell), name, tuple(frames), lost, kind="task")
                yield replace(task, died_of="a panic", message=message)


def _in_cycles(found: dict[int, Thread]) -> set[int]:
    """Those that are in a cycle or between two: what is left when all ends are cut off."""
    edges = {
        number: set(each.wait.owners)
        for number, each in found.items()
        if each.wait and each.wait.owners and not each.wait.has_timeout
    }
    for _direction in range(2):
        reverse: dict[int, set[int]] = {each: set() for each in edges}
        for number, owners in edges.items():
            owners -= {each for each in owners if each not in reverse}
            for owner in owners:
                reverse[owner].add(number)
        ends = [number for number, owners in edges.items() if not owners]
        for end in ends:
            for waiter in reverse.pop(end):
                edges[waiter].discard(end)
                ends += [] if edges[waiter] else [waiter]
        edges = reverse
    return set(edges)
