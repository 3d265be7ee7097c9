"""The processes of one run: what each executes, and which child explains a failed exit."""

import os
from collections.abc import Sequence

from invivo.core.text import printable
from invivo.targets.api.platform import Program
from invivo.targets.api.report import Child, ending_of
from invivo.targets.native.events import Exited

_MAX_PATHS = 256
# They fail with a status of their own, however their command ended.
_BUILD_TOOLS = ("make", "gmake", "ninja")


class ProcessTree:
    """The living processes of a run. `paths` has all programs.

    `main` stands for the program, and `exit` is how that ended. It is the root, until that leaves a
    daemon behind.
    """

    def __init__(self, root: int) -> None:
        self.root = self.main = root
        self.exit: Exited | None = None
        self.paths: dict[str, None] = {}
        self._programs: dict[int, Program] = {}
        self._parents: dict[int, int] = {}
        # For each process, the deepest failure below its last child that failed.
        self._failed_below: dict[int, Child] = {}
        # For each process and kind of interrupt, the last child that ended with it.
        self._interrupted: dict[int, dict[int, Child]] = {}

    def add(self, pid: int, ancestors: tuple[int, ...], programs: Sequence[Program] = ()) -> None:
        """Until it executes a program of its own, a process has that of its nearest ancestor."""
        for program in programs:
            self._programs.setdefault(program.pid, program)
        if ancestors:
            self._parents[pid] = ancestors[0]
        if known := next(filter(None, map(self._programs.get, ancestors)), None):
            self._programs.setdefault(pid, known)

    def executed(self, program: Program) -> None:
        self.add(program.pid, program.lineage)
        self._programs[program.pid] = program
        if len(self.paths) < _MAX_PATHS:
            self.paths[program.path] = None

    def exited(self, event: Exited) -> None:
        pid = event.pid
        if pid == self.root:
            self.exit = event
            return
        command = self.command(pid) or tuple(map(printable, event.command))
        child = self._cause(event) or Child(command, ending_of(event.code, event.signal))
        known_parent = self._parents.pop(pid, 0)
        parent = event.parent or (known_parent if known_parent in self._programs else 0)
        for table in (self._programs, self._failed_below, self._interrupted):
            table.pop(pid, None)
        if not (event.code and parent):
            return
        if event.interrupt:
            self._interrupted.setdefault(parent, {})[event.interrupt] = child
        else:
            self._failed_below[parent] = child

    def command(self, pid: int) -> tuple[str, ...]:
        program = self._programs.get(pid)
        return tuple(map(printable, program.command)) if program else ()

    def runs_parents_program(self, pid: int) -> bool:
        """Whether it is a copy of its parent, as the process of a test of a crash is."""
        parent = self._programs.get(self._parents.get(pid, 0))
        return parent is not None and parent.path == self._path(pid)

    @property
    def failed_child(self) -> Child | None:
        return self._cause(self.exit) if self.exit and self.exit.code else None

    def _path(self, pid: int) -> str:
        return self._programs[pid].path if pid in self._programs else ""

    def _cause(self, event: Exited) -> Child | None:
        """An interrupted child counts only if the process passed that on, and no other failed."""
        if failed := self._failed_below.get(event.pid):
            return failed
        interrupted = self._interrupted.get(event.pid, {})
        if os.path.basename(self._path(event.pid) or "".join(event.command[:1])) in _BUILD_TOOLS:
            return next(iter(interrupted.values()), None)
        return interrupted.get(event.interrupt)
