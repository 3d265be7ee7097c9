"""The threads and tasks that an agent reports, with what the system knows of their waits."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from invivo.engines.channel import Channel, Message
from invivo.targets.api.model import Frame, Stacks, Thread, Wait, WaitKind
from invivo.targets.api.platform import ProcessServices
from invivo.targets.api.protocols import Scope
from invivo.targets.common.selection import choose_thread
from invivo.targets.common.source import Sources
from invivo.targets.common.wait_graph import grouped, worth_values
from invivo.targets.runtimes.base.decoding import IN_A_REPORT, Decoder
from invivo.targets.runtimes.python import waits
from invivo.targets.runtimes.python.supervisors import with_workers

# Of many tasks, so many kinds get variables besides those that explain a hang.
_GROUPS_WITH_VALUES = 20
_BLOCKING_PERCENT = 50


async def read_stacks(
    channel: Channel, decoder: Decoder, system: ProcessServices, pid: int, scope: Scope, depth: int
) -> Stacks:
    replies: list[Message] = []
    decoding = _Decoding(decoder, pid)
    limits = vars(IN_A_REPORT) if scope.with_values else None

    async def read() -> tuple[Stacks, None]:
        found = await channel.ask(
            "stacks", thread=scope.thread, depth=depth, limits=limits, may_pause=scope.may_pause
        )
        replies.append(found)
        threads = tuple(map(decoding.thread, found["threads"]))
        return Stacks(threads, notes=tuple(found["notes"])), None

    stacks = await waits.with_waits(read, system, pid)
    reply = replies[-1]
    data = {each["id"]: each for each in reply["threads"]}
    threads = [
        replace(x, wait=None, cpu_percent=None) if data[x.id].get("parked") else x
        for x in stacks.threads
    ]
    threads = with_workers(_with_running_tasks(threads, data), pid)
    if scope.thread is not None:
        threads = [choose_thread(threads, scope.thread)]
    if reply["lacks_values"]:
        firsts = [each[0].id for each in grouped(x for x in threads if x.has_user_code)]
        chosen = [*worth_values(threads), *firsts[:_GROUPS_WITH_VALUES]]
        again = await channel.ask("task_frames", tasks=[*{*chosen}], depth=depth, limits=limits)
        frames = {each["id"]: decoding.thread(each).frames for each in again}
        threads = [replace(x, frames=frames[x.id]) if x.id in frames else x for x in threads]
    return replace(stacks, threads=tuple(threads))


class _Decoding:
    """Thousands of tasks have the same few frames."""

    def __init__(self, decoder: Decoder, pid: int) -> None:
        self._decoder = decoder
        self._sources = Sources((f"/proc/{pid}/root", ""))
        self._frames: dict[tuple[object, ...], Frame] = {}

    def thread(self, data: Message) -> Thread:
        thread = self._decoder.thread({**data, "frames": ()})
        return replace(thread, frames=tuple(map(self._frame, data["frames"])))

    def _frame(self, data: Message) -> Frame:
        if "variables" in data:
            return self._decoder.frame(data, self._sources)
        if (key := tuple(data.values())) not in self._frames:
            self._frames[key] = self._decoder.frame(data, self._sources)
        return self._frames[key]


def _with_running_tasks(threads: Sequence[Thread], data: Mapping[int, Message]) -> list[Thread]:
    """A task that runs takes over the wait and the locks of its thread, which waits for it."""
    running = {each["runs_in"]: each["id"] for each in data.values() if "runs_in" in each}
    by_id = {each.id: each for each in threads}
    for thread, task in ((by_id[x], by_id[y]) for x, y in running.items()):
        by_id[task.id] = replace(task, wait=thread.wait, cpu_percent=thread.cpu_percent)
    for each in list(by_id.values()):
        wait = each.wait
        if wait and wait.kind is not WaitKind.THREAD and not running.keys().isdisjoint(wait.owners):
            wait = wait.with_owners(running.get(x, x) for x in wait.owners)
            by_id[each.id] = replace(each, wait=wait)
    for thread_id, task_id in running.items():
        if not data[thread_id]["parked"]:
            task = by_id[task_id]
            # A task that blocks the loop is the reason why no other gets on.
            blocks = task.wait or (task.cpu_percent or 0) >= _BLOCKING_PERCENT
            owners = dict.fromkeys([task_id, *([] if blocks else data[thread_id]["main_tasks"])])
            wait = Wait(WaitKind.THREAD, "").with_owners(owners)
            by_id[thread_id] = replace(by_id[thread_id], wait=wait)
    return list(by_id.values())
