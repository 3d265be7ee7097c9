"""What a live process and a core file have in common, which is all that the rest needs."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from invivo.formats.linux import Mapping, SignalInfo
from invivo.formats.x86_64 import Registers
from invivo.targets.api.model import TargetInfo

Read = Callable[[int, int], bytes]


@dataclass(frozen=True)
class ThreadState:
    """`partial` says why only some registers are known, or none."""

    id: int
    name: str
    registers: Registers
    partial: str = ""


@dataclass(frozen=True)
class Snapshot:
    """The threads at one moment. `read` gives their stacks as they were then.

    `read_lock` gives the locks that they waited for as they were then, except for the `restless`
    threads: a lock read later could show a deadlock that never was. `signal` ended the first one.
    `thread_ids` has our id for each id that the process knows; in a pid namespace they differ.
    """

    threads: Sequence[ThreadState]
    read: Read
    read_lock: Read
    signal: SignalInfo | None = None
    stopped_ms: float | None = None
    thread_ids: dict[int, int] = field(default_factory=dict)
    restless: frozenset[int] = frozenset()
    notes: tuple[str, ...] = ()


class Image(Protocol):
    pid: int
    notes: Sequence[str]

    @property
    def running(self) -> bool: ...

    @property
    def roots(self) -> Sequence[str]:
        """Where the target's files are, as prefixes to their paths."""

    def info(self) -> TargetInfo: ...

    def check(self) -> None:
        """Raise if the process has gone."""

    def auxv(self) -> bytes: ...

    def mappings(self, files_only: bool = False) -> list[Mapping]: ...

    def read(self, address: int, size: int) -> bytes:
        """The bytes up to the first that cannot be read. Any thread may call."""

    def candidates(self, mapping: Mapping) -> list[str]:
        """Paths at which the mapped file may be."""

    def vouches_for(self, mapping: Mapping, file: os.stat_result) -> bool:
        """Whether a file is the mapped one, for when no build id can tell."""

    def found(self, files: Sequence[tuple[Mapping, int]]) -> None:
        """Hear which mappings have a matching file, open under which descriptor."""

    async def snapshot(self, thread: int | None, may_pause: bool) -> Snapshot: ...

    def close(self) -> None: ...


def read_word(read: Read, address: int, size: int = 8) -> int | None:
    data = read(address, size)
    return int.from_bytes(data, "little") if len(data) == size else None
