"""Where a stopped thread is, and which call each of its frames is."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from invivo.formats.pdb.lines import Line
from invivo.formats.pdb.units import Function, Unit
from invivo.formats.windows.minidump import ThreadState
from invivo.targets.native.port import FrameId
from invivo.targets.native.symbols.pdb.modules import Module
from invivo.targets.native.symbols.pdb.sources import is_library_file
from invivo.targets.native.symbols.pdb.stacks import StackFrame, Unwinder

FAR = 256


class Code(NamedTuple):
    """A function that has a record in a PDB."""

    module: Module
    unit: Unit
    function: Function

    @classmethod
    def at(cls, module: Module | None, address: int) -> "Code | None":
        unit = module.pdb.unit_at(address - module.start) if module and module.pdb else None
        function = unit.function_at(address - module.start) if unit and module else None
        return cls(module, unit, function) if module and unit and function else None

    @property
    def start(self) -> int:
        return self.module.start + self.function.start

    def rows(self) -> list[tuple[int, Line]]:
        """Where each line begins, those of inlined calls too."""
        own = self.unit.lines.rows(self.function.start, self.function.start + self.function.size)
        inlined = (row for _name, rows in self.unit.inlined_calls(self.function) for row in rows)
        found = ((self.module.start + at, line) for at, line in (*own, *inlined))
        return sorted(found, key=lambda each: each[0])

    def body(self) -> int:
        """The address past the prologue, where the arguments are in their places."""
        if self.unit.activations(self.function, self.function.start)[-1].is_optimised:
            return self.start
        later = (at for at, _line in self.rows() if at >= self.start + max(self.function.body, 1))
        return next(later, self.start + self.function.body)


def is_users(frame: StackFrame) -> bool:
    line, module = frame.activation and frame.activation.line, frame.physical.module
    return bool(line and module and module.is_users and not is_library_file(line.file.path))


def call_of(frame: StackFrame) -> FrameId:
    function = frame.activation.name if frame.activation else ""
    return FrameId(frame.physical.base or 1 << 64, function)


def near_frames(unwinder: Unwinder, state: ThreadState) -> Iterator[StackFrame]:
    return itertools.islice(unwinder.frames(state), FAR)


def user_frame(unwinder: Unwinder, state: ThreadState) -> StackFrame | None:
    """The innermost frame of the user's own code, or else the innermost."""
    own = (each for each in near_frames(unwinder, state) if is_users(each))
    return next(own, None) or next(unwinder.frames(state), None)
