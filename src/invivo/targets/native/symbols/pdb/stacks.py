"""Threads as stacks: frames with their source and variables."""

import dataclasses
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

from invivo.core.values import Limits, Status, Value
from invivo.formats.binary import DamagedError
from invivo.formats.pdb.units import VIRTUAL_FRAME, Activation, Variable
from invivo.formats.windows.decoration import readable
from invivo.formats.windows.minidump import ThreadState
from invivo.formats.windows.registers import CODEVIEW
from invivo.targets.api.model import Frame, Thread
from invivo.targets.native.symbols.pdb.image import Image, Pages, Snapshot
from invivo.targets.native.symbols.pdb.modules import Modules
from invivo.targets.native.symbols.pdb.program import Natvis, WindowsProgram
from invivo.targets.native.symbols.pdb.sources import Sources, is_library_file
from invivo.targets.native.symbols.pdb.typed.interpreter import Interpreter
from invivo.targets.native.symbols.pdb.typed.loading import Loader
from invivo.targets.native.symbols.pdb.typed.objects import BadValueError, MisfitError, Object
from invivo.targets.native.symbols.pdb.typed.viewing import Viewing
from invivo.targets.native.symbols.pdb.unwinding import Physical, StackWalk, called_before

_MAX_VARIABLES = 500
_LONGEST_PERIOD, _BEFORE_A_JUMP = 16, 64
_LINES_OF_A_HEADING, _LINES_AHEAD = 12, 400


class StackFrame(NamedTuple):
    """A frame as the user counts them. Calls that were inlined share their `physical` one."""

    number: int
    physical: Physical
    activation: Activation | None
    is_inlined: bool
    block: int


class Unwinder:
    """Serves one call, on one snapshot."""

    def __init__(
        self, image: Image, modules: Modules, natvis: Natvis, workspace: str, snapshot: Snapshot
    ) -> None:
        self.image, self.modules, self.snapshot = image, modules, snapshot
        self._natvis, self._sources = natvis, Sources(image, workspace)
        self._pages = Pages(image.read, snapshot.stacks)
        self._shortcomings: dict[str, None] = {}
        self._viewings: list[Viewing] = []
        self._activations = cache(self._activations_at)
        self.program = self.viewing().program

    @property
    def notes(self) -> tuple[str, ...]:
        of_rules = [note for each in self._viewings for note in each.notes]
        found = (*self.image.notes, *self.snapshot.notes, *self._shortcomings, *of_rules)
        return tuple(dict.fromkeys(found))

    def viewing(self, level: StackFrame | None = None) -> Viewing:
        home, block = (level.physical.module, level.block) if level else (None, 0)
        parts = self.modules, self._natvis, self.image.pointer_size, self._pages.read
        self._viewings.append(Viewing(WindowsProgram(*parts, home, block), self._natvis.rules))
        return self._viewings[-1]

    def walk(self, state: ThreadState) -> StackWalk:
        return StackWalk(self.modules, self.program.read, self.image.pointer_size, state.registers)

    def levels(self, state: ThreadState, walk: StackWalk | None = None) -> Iterator[StackFrame]:
        numbers = itertools.count()
        for physical in (walk or self.walk(state)) if state.registers else ():
            found: Sequence[Activation | None] = self._activations(physical.inside) or (None,)
            for each in found:
                yield StackFrame(next(numbers), physical, each, each is not found[-1], state.block)

    def thread(self, state: ThreadState, depth: int) -> tuple[Thread, list[StackFrame]]:
        walk = self.walk(state)
        levels = list(
            itertools.islice(_without_repeats(self.levels(state, walk), depth), depth + 1)
        )
        frames = [self.describe(x, y) for x, y in itertools.zip_longest(levels, levels[1:])][:depth]
        partial = walk.problem if state.registers else "its registers are not known"
        goes_deeper = len(levels) > depth
        return Thread(
            state.id,
            state.name,
            tuple(frames),
            partial * (not goes_deeper),
            goes_deeper=goes_deeper,
        ), levels

    def describe(self, level: StackFrame, caller: StackFrame | None = None) -> Frame:
        physical, activation = level.physical, level.activation
        module, address = physical.module, physical.registers["rip"]
        if module is None:
            return Frame(level.number, address=address)
        frame = Frame(level.number, module=module.name, address=address, library=True)
        if activation is None:
            name = module.function_name(physical.inside) or self._as_called(caller)
            if module.is_users and module.shortcoming:
                self._shortcomings[module.shortcoming] = None
                frame = dataclasses.replace(frame, library=False)
            return dataclasses.replace(
                frame, function=name or f"{module.name}+{address - module.start:#x}"
            )
        frame = dataclasses.replace(
            frame, function=readable(activation.name), optimised=activation.is_optimised
        )
        if activation.line is None:
            return frame
        file, number = activation.line
        if not module.is_users or is_library_file(file.path):
            return dataclasses.replace(frame, file=file.path.replace("\\", "/"), line=number)
        source = self._sources.get(file)
        frame = dataclasses.replace(
            frame, file=source.path, line=number, library=False, stale=source.stale
        )
        return source.text.quoted_in(frame)

    def place(self, address: int) -> Frame:
        """A place in the code, as a frame that is on no stack."""
        physical = Physical({"rip": address}, address, self.modules.at(address))
        return self.describe(
            StackFrame(0, physical, next(iter(self._activations(address)), None), False, 0)
        )

    def interpreter(self, level: StackFrame | None) -> Interpreter:
        viewing = self.viewing(level)
        if level is None or level.activation is None:
            return Interpreter(viewing)
        variables: dict[str, Callable[[], Object]] = {
            each.name: partial(_object_of, viewing, level, each)
            for each in level.activation.variables
        }
        return Interpreter(viewing, variables, function=level.activation.name)

    def variables(self, level: StackFrame, limits: Limits) -> tuple[Value, ...] | None:
        if level.activation is None:
            return None
        interpreter = self.interpreter(level)
        loader = Loader(self._viewings[-1], limits)
        # Compilers add variables of their own.
        shown = [x for x in interpreter.variables.items() if re.match(r"(?!__)\w", x[0])]
        loaded = (loader.load(*each) for each in shown[:_MAX_VARIABLES])
        return tuple(
            dataclasses.replace(x, uninitialised=self.is_unset(level, x.name)) for x in loaded
        )

    def with_variables(
        self, thread: Thread, levels: Sequence[StackFrame], wanted: Sequence[Frame], limits: Limits
    ) -> Thread:
        numbers = {each.index for each in wanted}
        loaded = {x.number: self.variables(x, limits) for x in levels if x.number in numbers}
        frames = (dataclasses.replace(x, variables=loaded.get(x.index)) for x in thread.frames)
        return dataclasses.replace(thread, frames=tuple(frames))

    def is_unset(self, level: StackFrame, name: str) -> bool:
        """A PDB does not say where a variable is declared, but its source does."""
        activation, module = level.activation, level.physical.module
        variable = (
            next((x for x in activation.variables if x.name == name), None) if activation else None
        )
        if not (activation and variable and module and module.pdb) or variable.fixed:
            return False
        if not activation.is_entered or variable.is_parameter or level.is_inlined:
            # Only the newer records follow an argument from its register to its place.
            return not activation.is_entered and not variable.is_parameter
        function = module.pdb.function_at(level.physical.inside - module.start)
        unit = module.pdb.unit_at(function.start) if function else None
        first = unit.lines.at(function.start) if unit and function else None
        if not (first and activation.line and first.file == activation.line.file):
            return False
        lines, now = self._sources.get(first.file).text.lines, activation.line.number - 1
        mention = re.compile(rf"\b{re.escape(name)}\b").search
        above = lines[
            max(first.number - _LINES_OF_A_HEADING * (variable.is_parameter is None) - 1, 0) : now
        ]
        is_declared_later = any(map(mention, lines[now : now + _LINES_AHEAD]))
        return (
            now >= first.number
            and name != "this"
            and is_declared_later
            and not any(map(mention, above))
        )

    def _activations_at(self, address: int) -> list[Activation]:
        module = self.modules.at(address)
        try:
            return module.pdb.activations(address - module.start) if module and module.pdb else []
        except DamagedError as error:
            self._shortcomings[f"the PDB of {module.name if module else ''} is {error}"] = None
            return []

    def _as_called(self, caller: StackFrame | None) -> str:
        """Nothing says where a function of an x86 library ends, but the call says which it is."""
        if caller is None or self.image.pointer_size == 8:
            return ""
        target = called_before(self.program.read, 4, caller.physical.registers["rip"])
        module = self.modules.at(target) if target else None
        return module.function_name(target) if module and target else ""


def _object_of(viewing: Viewing, level: StackFrame, variable: Variable) -> Object:
    physical, program = level.physical, viewing.program
    assert physical.module is not None
    assert physical.module.pdb is not None
    assert isinstance(program, WindowsProgram)
    if variable.fixed and (found := program.object_of(physical.module, variable.fixed)):
        return found
    kind = physical.module.pdb.types.get(variable.type)
    register = physical.registers.get(CODEVIEW.get(variable.register, ""))
    if variable.register == VIRTUAL_FRAME:
        register = physical.start
    if register is None and variable.is_in_pieces:
        raise MisfitError("the optimiser has split it into pieces")
    if register is None:
        raise BadValueError("", Status.OPTIMIZED_OUT)
    if variable.offset is not None:
        return Object(kind, (register + variable.offset) % (1 << 8 * program.pointer_size))
    return Object(kind, None, register.to_bytes(16, "little")[: kind.size])


def _without_repeats(levels: Iterator[StackFrame], depth: int) -> Iterator[StackFrame]:
    """Where a recursion is deeper than what is asked for, whole turns of it are left out."""
    head = list(itertools.islice(levels, min(_BEFORE_A_JUMP, depth + 1)))
    yield from head
    places = [each.physical.inside for each in head[-3 * _LONGEST_PERIOD :]]
    periods = (n for n in range(1, _LONGEST_PERIOD + 1) if places[n:] == places[:-n])
    if len(head) < _BEFORE_A_JUMP or (period := next(periods, None)) is None:
        yield from levels
        return
    run: list[StackFrame] = []
    for position, level in enumerate(levels):
        run.append(level)
        if level.physical.inside != places[position % period - period]:
            break
    surplus = len(run) - 2 * period
    yield from run[max(surplus - surplus % period, 0) :] if len(run) + len(head) > depth else run
    yield from levels
