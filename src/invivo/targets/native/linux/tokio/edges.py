"""The wait of each node: what its leaves wait for, and whose claims could end that."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from invivo.targets.api.model import Wait, WaitKind
from invivo.targets.native.linux.tokio.holdings import Claim, Held
from invivo.targets.native.linux.tokio.leaves import Awaited, Leaf
from invivo.targets.native.linux.tokio.nodes import FIRST_BLOCK_ON, Node
from invivo.targets.native.linux.tokio.source import Source

INFERRED = "the variables that tasks keep"
_MAX_OPEN_OWNERS = 64


class _Wording(NamedTuple):
    kind: WaitKind
    named: str
    unnamed: str
    # What follows the name in the source.
    use: str = ""


_LOCK, _EVENT = WaitKind.LOCK, WaitKind.EVENT
_AWAITED = r"(?<!\))(?:\.await| =>|\.blocking_recv\()"
_WORDINGS = {
    Awaited.MUTEX: _Wording(_LOCK, "{}", "a Mutex", r"\.(?:blocking_)?lock\w*\("),
    Awaited.READ_LOCK: _Wording(_LOCK, "{}", "a RwLock", r"\.(?:blocking_)?read\w*\("),
    Awaited.WRITE_LOCK: _Wording(_LOCK, "{}", "a RwLock", r"\.(?:blocking_)?write\w*\("),
    Awaited.PERMIT: _Wording(_LOCK, "a permit of {}", "a Semaphore", r"\.acquire\w*\("),
    Awaited.ROOM: _Wording(
        _EVENT, "room in {}", "room in a channel", r"\.\w*(?:send|reserve)\w*\("
    ),
    Awaited.TASK: _Wording(WaitKind.THREAD, "", "a task"),
    Awaited.REPLY: _Wording(_EVENT, "the value of {}", "the value of a oneshot", _AWAITED),
    Awaited.MESSAGE: _Wording(_EVENT, "a message in {}", "a message", r"\.(?:\w*recv\w*|next)\("),
    Awaited.WRITE: _Wording(WaitKind.WRITE, "", "write"),
    Awaited.READ: _Wording(WaitKind.READ, "", "read"),
    Awaited.CHILD: _Wording(WaitKind.CHILD, "", "wait"),
    Awaited.BARRIER: _Wording(_EVENT, "the others at {}", "the others at a Barrier", r"\.wait\("),
    Awaited.BROADCAST: _Wording(_EVENT, "a message in {}", "a broadcast", r"\.\w*recv\("),
    Awaited.CHANGE: _Wording(_EVENT, "a change of {}", "a watch", r"\.(?:changed|wait_for)\("),
    Awaited.NOTIFICATION: _Wording(_EVENT, "a notification of {}", "a Notify", r"\.notified\w*\("),
    Awaited.UNKNOWN: _Wording(_EVENT, "", "a future"),
    Awaited.TIMER: _Wording(WaitKind.OTHER, "", "sleep"),
    Awaited.NOTHING: _Wording(_EVENT, "", "pending(), which never ends"),
}

_Owned = tuple[Node, Claim]


class Edges:
    """`tasks` has the node, or the thread, that stands for the task at each address."""

    def __init__(self, nodes: Mapping[int, Node], tasks: Mapping[int, int], source: Source) -> None:
        self._nodes = nodes
        self._tasks = tasks
        self._source = source
        self._claims: dict[int, list[_Owned]] = {}
        self._owners: dict[tuple[Awaited, int, int], Wait] = {}
        for node in nodes.values():
            for claim in node.claims:
                self._claims.setdefault(claim.object, []).append((node, claim))

    def wait_of(self, node: Node, file: str, line: int) -> Wait | None:
        """The place is that of its innermost frame of user code."""
        if node.is_ready:
            return None
        leaves = [x for x in node.leaves if x.awaited is not Awaited.NOTHING] or node.leaves[:1]
        waits = [self._wait(each, file, line) for each in leaves]
        if node.children:
            joined = Wait(WaitKind.THREAD, "futures", any_one=not node.needs_all)
            waits.insert(0, joined.with_owners(node.children))
        if not waits:
            return None
        first, *others = waits
        # Any of the others would end the wait too.
        others_matter = any(
            x.is_open or not x.owners or not set(x.owners) <= set(first.owners)
            for x in others
            if not x.has_timeout
        )
        alike = [each for each in waits if each.kind is first.kind]
        return replace(
            first,
            any_one=first.any_one or bool(others and first.other_owners),
            is_open=bool(first.owners) and (first.is_open or others_matter or node.is_unsure),
            has_timeout=any(each.has_timeout for each in waits),
            descriptors=tuple(dict.fromkeys(x for each in alike for x in each.descriptors)),
        )

    def std_lock_wait(self, wait: Wait, futex: int) -> Wait:
        """A thread's wait for a lock of the standard library, whose guard a task may keep."""
        claims = [x for x in self._claims.get(futex, ()) if x[1].held is Held.STD_GUARD]
        claims = [each for each in claims if each[0].id >= FIRST_BLOCK_ON]
        return self._held_by(wait, claims, 1) if claims else wait

    def _wait(self, leaf: Leaf, file: str, line: int) -> Wait:
        kind, named, what, use = _WORDINGS[leaf.awaited]
        if name := use and self._source.receiver(file, line, use):
            what = named.format(name)
        if kind in (WaitKind.READ, WaitKind.WRITE):
            what += "".join(f"(fd {each})" for each in leaf.objects)
            return Wait(kind, what, descriptors=leaf.objects)
        if kind is WaitKind.CHILD:
            return Wait(kind, what, processes=leaf.objects)
        if kind is WaitKind.THREAD:
            owners = [self._tasks[each] for each in leaf.objects if each in self._tasks]
            what = what if len(leaf.objects) == 1 else f"one of {len(leaf.objects):,} tasks"
            is_open = len(owners) < len(leaf.objects)
            wait = Wait(kind, what, any_one=len(owners) > 1, is_open=is_open)
            return wait.with_owners(owners[:_MAX_OPEN_OWNERS] if is_open else owners)
        if not leaf.objects:
            what = f"a {leaf.name}" if leaf.name else what
            return Wait(kind, what, has_timeout=leaf.awaited is Awaited.TIMER)
        wait = self._with_owners(leaf)
        return replace(
            wait, kind=kind, what=what, held_as="" if wait.held_as == what else wait.held_as
        )

    def _with_owners(self, leaf: Leaf) -> Wait:
        """Thousands can wait for one object, so its owners are worked out once."""
        claims = self._claims.get(leaf.objects[0], [])
        has_a_share = leaf.has_permits and leaf.address
        key = leaf.awaited, leaf.objects[0], has_a_share or leaf.senders
        if key not in self._owners:
            others = [each for each in claims if each[1].address != leaf.address]
            self._owners[key] = self._owners_of(leaf, others)
        return self._owners[key]

    def _owners_of(self, leaf: Leaf, claims: list[_Owned]) -> Wait:
        def having(*held: Held) -> list[_Owned]:
            return [each for each in claims if each[1].held in held]

        wait, awaited = Wait(_EVENT, ""), leaf.awaited
        if awaited in (Awaited.REPLY, Awaited.MESSAGE):
            return self._held_by(wait, having(Held.SENDER), leaf.senders)
        if awaited is Awaited.ROOM:
            return self._held_by(wait, having(Held.RECEIVER), 1)
        if awaited in (Awaited.MUTEX, Awaited.READ_LOCK):
            return self._held_by(wait, having(Held.GUARD), 1)
        if awaited is Awaited.PERMIT:
            # Anybody can add permits.
            return self._held_by(wait, having(Held.GUARD, Held.SHARE), None)
        # A writer needs every guard to go, so one that is sure is enough for a deadlock.
        holders = having(Held.GUARD, Held.SHARE)
        sure = sum(claim.is_sure for _node, claim in holders)
        return replace(self._held_by(wait, holders, sure or None), any_one=False)

    def _held_by(self, wait: Wait, claims: list[_Owned], total: int | None) -> Wait:
        """`total` is how many such claims there are in truth, if that is known."""
        sure = [each for each in claims if each[1].is_sure]
        is_open = len({claim.address for _node, claim in sure}) != total
        claims = claims if is_open else sure
        # What is not a guard can be lent: to the branches of a task, or to scoped threads.
        lent = [node for node, x in claims if x.held in (Held.SENDER, Held.RECEIVER)]
        is_open |= any(each.id < FIRST_BLOCK_ON for each in lent)
        owners = [*dict.fromkeys([*(node.id for node, _claim in claims), *self._below(lent)])]
        if not owners:
            return wait
        claim = claims[0][1]
        is_a_guard = len(claims) == 1 and claim.held is not Held.SENDER
        held_as = (
            self._source.lock_of(claim.place, claim.name) if is_a_guard and claim.place else ""
        )
        wait = replace(wait, any_one=len(owners) > 1, is_open=is_open, inferred=INFERRED)
        return replace(wait, held_as=held_as).with_owners(
            owners[:_MAX_OPEN_OWNERS] if is_open else owners
        )

    def _below(self, nodes: Iterable[Node]) -> Iterator[int]:
        for each in nodes:
            yield from each.children
            yield from self._below(self._nodes[x] for x in each.children)
