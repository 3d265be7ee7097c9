"""A live process or a core file, as gdb reads it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from invivo.formats.binary import Read
from invivo.formats.linux import Mapping, SignalInfo
from invivo.formats.x86_64 import Registers
from invivo.targets.native import image
from invivo.targets.native.arch import Arch


@dataclass(frozen=True)
class ThreadState:
    """A thread and its registers. `partial` says why only some are known, or none."""

    id: int
    name: str
    registers: Registers
    partial: str = ""


@dataclass(frozen=True)
class Snapshot(image.Snapshot[ThreadState]):
    """A snapshot whose `read` gives the stacks as they were. `signal` ended the first thread.

    `read_lock` gives the locks that they waited for as they were then, except for the `restless`
    threads: a lock read later could show a deadlock that never was.
    `thread_ids` has our id for each id that the process knows; in a pid namespace they differ.
    """

    read: Read
    read_lock: Read
    signal: SignalInfo | None = None
    thread_ids: dict[int, int] = field(default_factory=dict)
    restless: frozenset[int] = frozenset()


class Image(image.Image, Protocol):
    """An image of ELF modules, which are found through its mappings."""

    pid: int
    arch: Arch

    @property
    def roots(self) -> Sequence[str]:
        """Where the target's files are, as prefixes to their paths."""

    def auxv(self) -> bytes: ...

    def mappings(self, files_only: bool = False) -> list[Mapping]: ...

    def candidates(self, mapping: Mapping) -> list[str]:
        """Paths at which the mapped file may be."""

    def vouches_for(self, mapping: Mapping, file: os.stat_result) -> bool:
        """Whether a file is the mapped one, for when no build id can tell."""

    def set_files(self, files: Sequence[tuple[Mapping, int]]) -> None:
        """Take the mappings that have a matching file, each with its open descriptor."""

    def program_registers(self, registers: Registers, read: Read) -> Registers:
        """A thread's registers without a trace's hook. Outside, the same object."""

    async def snapshot(self, thread: int | None, may_pause: bool) -> Snapshot: ...
