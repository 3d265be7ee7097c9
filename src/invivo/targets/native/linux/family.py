"""The processes of one run: what each executes, and how it ended."""

import os
import signal
from dataclasses import dataclass, field

from invivo.targets.api.report import Child, ending_of
from invivo.targets.native.linux.faults import signal_name
from invivo.targets.native.linux.traps import BinaryFeatures, Trap

_MAX_PROGRAMS = 256
# Parents end their workers, servers and pipelines with these every day.
_DISMISSALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGPIPE, signal.SIGKILL)
# They fail with a status of their own, however their command ended.
_BUILD_TOOLS = ("make", "gmake", "ninja")


@dataclass(frozen=True)
class Program:
    """What a process executes. A fork shares its parent's."""

    path: str = ""
    command: tuple[str, ...] = ()
    traits: BinaryFeatures = field(default_factory=BinaryFeatures)
    traps: dict[int, Trap] = field(default_factory=dict)


class ProcessTree:
    def __init__(self) -> None:
        self.root = 0
        self.root_code: int | None = None
        self.sanitized = False
        self.paths: dict[str, None] = {}
        self._programs: dict[int, Program] = {}
        self._parents: dict[int, int] = {}
        # For each process, the deepest failure below its last child that failed.
        self._failed_below: dict[int, Child] = {}
        # For each process and signal, the last child that was dismissed with it.
        self._dismissed: dict[int, dict[int, Child]] = {}

    def born(self, pid: int, parent: int) -> None:
        self._programs.setdefault(pid, self.program(parent))
        self._parents[pid] = parent

    def executes(self, pid: int, program: Program) -> None:
        self._programs[pid] = program
        self.sanitized |= program.traits.sanitized
        if len(self.paths) < _MAX_PROGRAMS:
            self.paths[program.path] = None

    def program(self, pid: int) -> Program:
        return self._programs.get(pid, Program())

    def lineage(self, pid: int) -> tuple[int, ...]:
        """Its ancestors in the family, the nearest first."""
        found: list[int] = []
        while pid != self.root and (pid := self._parents.get(pid, self.root)) not in found:
            found.append(pid)
        return tuple(found)

    def runs_parents_program(self, pid: int) -> bool:
        parent = self._programs.get(self._parents.get(pid, 0))
        return parent is not None and parent.path == self.program(pid).path

    def ended(self, pid: int, code: int) -> None:
        if pid == self.root:
            self.root_code = code
            return
        deeper = self._cause(pid, code)
        program, parent = self._programs.pop(pid, Program()), self._parents.pop(pid, 0)
        self._failed_below.pop(pid, None)
        self._dismissed.pop(pid, None)
        if not code or parent not in self._programs:
            return
        ending = ending_of(code, signal_name(-code) if code < 0 else None)
        child = deeper or Child(program.command, ending)
        if number := _dismissal(code):
            self._dismissed.setdefault(parent, {})[number] = child
        else:
            self._failed_below[parent] = child

    @property
    def failed_child(self) -> Child | None:
        return self._cause(self.root, self.root_code) if self.root_code else None

    def _cause(self, pid: int, code: int) -> Child | None:
        """A dismissed child counts only if the process passed that on, and no other failed."""
        if failed := self._failed_below.get(pid):
            return failed
        dismissed = self._dismissed.get(pid, {})
        if os.path.basename(self.program(pid).path) in _BUILD_TOOLS:
            return next(iter(dismissed.values()), None)
        return dismissed.get(_dismissal(code))


def _dismissal(code: int) -> int:
    """The signal of that kind which an ending stands for, or 0. Shells add 128 to its number."""
    return next((each for each in _DISMISSALS if code in (-each, 128 + each)), 0)
