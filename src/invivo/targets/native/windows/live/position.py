"""Where a stopped thread is, and which call each of its frames is."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from invivo.formats.cpp_types import Type, TypeKind
from invivo.formats.pdb.database import Pdb
from invivo.formats.pdb.lines import Line
from invivo.formats.pdb.types import Prototype
from invivo.formats.pdb.units import Activation, Function, Unit
from invivo.formats.symbol_names import without_template_arguments
from invivo.formats.windows.minidump import ThreadState
from invivo.targets.native.port import FrameId
from invivo.targets.native.symbols.pdb.modules import Module, c_symbol
from invivo.targets.native.symbols.pdb.sources import is_library_file
from invivo.targets.native.symbols.pdb.stacks import StackFrame, Unwinder
from invivo.targets.native.symbols.pdb.typed.objects import plain_name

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

    @property
    def pdb(self) -> Pdb:
        assert self.module.pdb is not None
        return self.module.pdb

    @property
    def pointer_size(self) -> int:
        return self.pdb.pointer_size

    @property
    def has_msvc_abi(self) -> bool:
        return not self.pdb.globals.named(c_symbol("__mingw_app_type", self.pointer_size))

    @property
    def is_optimised(self) -> bool:
        return self.activations(self.start)[-1].is_optimised

    @property
    def may_drop_its_result(self) -> bool:
        """clang computes no result that none of a function's callers needs, if it sees them all."""
        return self.function.is_local and not self.unit.is_by_msvc and self.is_optimised

    def activations(self, address: int) -> list[Activation]:
        return self.unit.activations(self.function, address - self.module.start)

    def prototype(self) -> Prototype | None:
        found = self.pdb.types.signature(self.function.type)
        if found is None or found.result.kind is not TypeKind.RECORD or self.unit.is_by_msvc:
            return found
        # clang's flag for a class that is returned in memory is exact in neither ABI.
        result = found.result
        if self.has_msvc_abi:
            has_bases = any(each.is_base for each in result.body.fields)
            in_memory = found.returns_a_class or has_bases or result.body.has_private_fields
        else:
            in_memory = found.returns_a_class and self._has_a_destructor(result)
        return found._replace(returns_a_class=in_memory)

    def _has_a_destructor(self, kind: Type) -> bool:
        """One that does nothing has no code, although the class may declare it."""
        name = plain_name(kind.name)
        stem = without_template_arguments(name).rpartition("::")[2]
        found = (x.startswith(f"{name}::~") for _id, x in self.pdb.function_ids(f"~{stem}"))
        return kind.size <= 8 and (kind.body.has_vtable or any(found))

    def rows(self) -> list[tuple[int, Line]]:
        """Where each line begins, those of inlined calls too."""
        own = self.unit.lines.rows(self.function.start, self.function.start + self.function.size)
        inlined = (row for _id, rows in self.unit.inlined_calls(self.function) for row in rows)
        found = ((self.module.start + at, line) for at, line in (*own, *inlined))
        return sorted(found, key=lambda each: each[0])

    def body(self) -> int:
        """The address past the prologue, where the arguments are in their places."""
        if self.is_optimised:
            return self.start
        if (end := self.unit.prologue_end(self.function)) and end > self.function.start:
            return self.module.start + end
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
