"""Which processes have which files open, from one pass over /proc."""

import os
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from invivo.targets.native.linux import procfs

# A search gives up after this long. The relatives of the waiting process come first.
LONGEST_SEARCH_S = 2


class Descriptor(NamedTuple):
    """An open file of a process. /proc shows it under `tid`, since a main thread can end early."""

    pid: int
    tid: int
    number: int

    @classmethod
    def of(cls, pid: int, number: int) -> "Descriptor":
        return cls(pid, _living_thread(pid), number)

    @property
    def path(self) -> str:
        return f"/proc/{self.tid}/fd/{self.number}"

    def target(self) -> str:
        return procfs.descriptor_target(self.tid, self.number)

    def info(self) -> str:
        return procfs.descriptor_info(self.tid, self.number)

    def flags(self) -> int | None:
        """None once it is closed."""
        words = self.info().partition("flags:")[2].split()
        return int(words[0], 8) if words else None

    def status(self) -> os.stat_result | None:
        with suppress(OSError):
            return os.stat(self.path)
        return None

    def is_same_file(self, status: os.stat_result) -> bool:
        return (own := self.status()) is not None and os.path.samestat(own, status)


class Process(NamedTuple):
    """A process's place among the others."""

    parent: int
    group: int
    session: int


class ProcessTree:
    """The processes of this machine. It is read when first needed."""

    @cached_property
    def all(self) -> dict[int, Process]:
        stats = ((pid, procfs.stat(pid)) for pid in procfs.all_pids())
        return {pid: Process(*map(int, fields[1:4])) for pid, fields in stats if fields}

    def children(self, pid: int) -> list[int]:
        return self._children.get(pid, [])

    def ancestors(self, pid: int) -> Iterator[int]:
        # A pid that was used again during the reading could make a cycle.
        for _each in self.all:
            if pid not in self.all:
                return
            yield (pid := self.all[pid].parent)

    @cached_property
    def _children(self) -> dict[int, list[int]]:
        children = defaultdict(list)
        for pid, each in self.all.items():
            children[each.parent].append(pid)
        return children


class OpenFiles:
    """The descriptors of all processes for some files.

    `names` are the last parts of the links in /proc, such as `pipe:[71]` or `app.lock`: a process
    in a container has another path for the same file.
    """

    def __init__(self, names: Collection[str], waiter: int, tree: ProcessTree) -> None:
        self._names = names
        self._waiter = waiter
        self._tree = tree
        self._found: dict[str, list[Descriptor]] = defaultdict(list)
        self._unreadable: list[int] = []
        self._deadline = time.monotonic() + LONGEST_SEARCH_S
        self._is_cut = False
        if names:
            own = tree.all.get(waiter, Process(0, 0, 0))
            ranks = {
                pid: (x.group != own.group, x.session != own.session) for pid, x in tree.all.items()
            }
            self._search(sorted(ranks, key=ranks.__getitem__))
            # A process can have passed a file to a new child, and closed it.
            self._search(pid for pid in procfs.all_pids() if pid not in ranks)

    def named(self, name: str) -> list[Descriptor]:
        return self._found.get(name, [])

    def may_have_missed(self, holders: Collection[int]) -> bool:
        """Whether the file could be open in more processes than these."""
        return self._is_cut or bool(self.unreadable_relatives(holders))

    def unreadable_relatives(self, holders: Collection[int]) -> list[int]:
        """The processes that we may not read, and that could have inherited what these hold."""
        family = {self._waiter, *holders}
        groups = {self._tree.all[each].group for each in family if each in self._tree.all}
        above = set(self._tree.ancestors(self._waiter))
        return [
            pid
            for pid, (group, ancestors) in self._places_of_unreadable.items()
            if (group in groups and pid not in above) or not family.isdisjoint(ancestors)
        ]

    @cached_property
    def _places_of_unreadable(self) -> dict[int, tuple[int, list[int]]]:
        known = filter(self._tree.all.__contains__, self._unreadable)
        return {x: (self._tree.all[x].group, list(self._tree.ancestors(x))) for x in known}

    def _search(self, pids: Iterable[int]) -> None:
        for pid in pids:
            if time.monotonic() > self._deadline:
                self._is_cut = True
                return
            try:
                if not self._search_in(pid, pid) and (tid := _living_thread(pid)) != pid:
                    self._search_in(pid, tid)
            except PermissionError:
                # The files of a process that is exiting belong to root.
                if procfs.is_alive(tid := _living_thread(pid)):
                    self._search_in_if_allowed(pid, tid)
            except OSError:
                continue

    def _search_in_if_allowed(self, pid: int, tid: int) -> None:
        try:
            self._search_in(pid, tid)
        except OSError:
            self._unreadable.append(pid)

    def _search_in(self, pid: int, tid: int) -> bool:
        """Returns whether it has any descriptor."""
        folder = os.open(f"/proc/{tid}/fd", os.O_RDONLY | os.O_DIRECTORY)
        try:
            numbers = os.listdir(folder)
            for number in numbers:
                try:
                    name = name_of(os.readlink(number, dir_fd=folder))
                except FileNotFoundError:
                    continue
                if name in self._names:
                    self._found[name].append(Descriptor(pid, tid, int(number)))
        finally:
            os.close(folder)
        return bool(numbers)


def name_of(target: str) -> str:
    return target.rpartition("/")[2]


def _living_thread(pid: int) -> int:
    if procfs.is_alive(pid):
        return pid
    return next(filter(procfs.is_alive, procfs.threads(pid)), pid)
