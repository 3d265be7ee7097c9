"""Threads as stacks: frames with their source and variables."""

import dataclasses
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import count, islice, zip_longest
from typing import NamedTuple, Protocol

from invivo.core.values import Limits, Status, Value
from invivo.formats.binary import DamagedError, Read
from invivo.formats.pdb.units import Activation
from invivo.formats.pdb.variables import Variable
from invivo.formats.windows.decoration import readable
from invivo.formats.windows.minidump import ThreadState
from invivo.formats.windows.registers import Registers
from invivo.targets.api.model import Frame, Thread
from invivo.targets.native.arch import Arch, x86_of
from invivo.targets.native.arch.x86 import import_called_before
from invivo.targets.native.symbols.pdb.frame_variables import (
    FrameVariables,
    PhysicalFrame,
    with_coroutine_locals,
)
from invivo.targets.native.symbols.pdb.image import Image, Pages, Snapshot
from invivo.targets.native.symbols.pdb.modules import Modules
from invivo.targets.native.symbols.pdb.program import Natvis, PdbProgram
from invivo.targets.native.symbols.pdb.sources import Sources, is_library_file
from invivo.targets.native.symbols.pdb.typed.interpreter import Interpreter
from invivo.targets.native.symbols.pdb.typed.loading import Loader
from invivo.targets.native.symbols.pdb.typed.objects import Object
from invivo.targets.native.symbols.pdb.typed.viewing import Viewing

_MAX_VARIABLES, _MAX_DOUBTS = 500, 4
_LONGEST_PERIOD, _BEFORE_A_JUMP = 16, 64
_LINES_OF_A_HEADING, _LINES_AHEAD = 12, 400


class StackWalk(Protocol):
    """Yields a thread's frames, innermost first. Afterwards, `problem` says why it ended early."""

    problem: str

    def __iter__(self) -> Iterator[PhysicalFrame]: ...


WalkStack = Callable[[Modules, Read, Arch, Registers], StackWalk]


class StackFrame(NamedTuple):
    """A frame as the user counts them. Calls that were inlined share their `physical` one."""

    number: int
    physical: PhysicalFrame
    activation: Activation | None
    is_inlined: bool
    block: int


class Unwinder:
    """Describes the frames and variables of one snapshot, for one call."""

    def __init__(
        self,
        image: Image,
        modules: Modules,
        natvis: Natvis,
        sources: Sources,
        snapshot: Snapshot,
        walk_stack: WalkStack | None,
    ) -> None:
        self.image, self.modules, self.snapshot = image, modules, snapshot
        self.arch = x86_of(image.pointer_size)
        self._natvis, self._sources, self._walk_stack = natvis, sources, walk_stack
        self._pages = Pages(image.read, snapshot.stacks)
        self._shortcomings: dict[str, None] = {}
        self._doubts: dict[str, str] = {}
        self._viewings: list[Viewing] = []
        self._activations = cache(self._activations_at)
        self.program = self.viewing().program

    @property
    def notes(self) -> tuple[str, ...]:
        of_rules = [note for each in self._viewings for note in each.notes]
        found = (*self.image.notes, *self.snapshot.notes, *self._shortcomings, *of_rules)
        return (*dict.fromkeys(found), *islice(self._doubts.values(), _MAX_DOUBTS))

    def viewing(self, frame: StackFrame | None = None, read: Read | None = None) -> Viewing:
        home, block = (frame.physical.module, frame.block) if frame else (None, 0)
        parts = self.modules, self._natvis, self.image.pointer_size, read or self._pages.read
        self._viewings.append(Viewing(PdbProgram(*parts, home, block), self._natvis.rules))
        return self._viewings[-1]

    def forget_memory(self) -> None:
        """The program has run."""
        self._pages.forget()

    def with_copy(self, start: int, stack: bytes) -> "Unwinder":
        """An unwinder that sees a stack as it was when this copy was made."""
        snapshot = dataclasses.replace(self.snapshot, stacks=[(start, stack)])
        parts = self.image, self.modules, self._natvis, self._sources
        return Unwinder(*parts, snapshot, self._walk_stack)

    def walk(self, state: ThreadState) -> StackWalk:
        assert self._walk_stack is not None
        return self._walk_stack(self.modules, self.program.read, self.arch, state.registers)

    def frames(self, state: ThreadState, walk: StackWalk | None = None) -> Iterator[StackFrame]:
        numbers = count()
        for physical in (walk or self.walk(state)) if state.registers else ():
            found: Sequence[Activation | None] = self._activations(physical.inside) or (None,)
            for each in found:
                yield StackFrame(next(numbers), physical, each, each is not found[-1], state.block)

    def thread(self, state: ThreadState, depth: int) -> tuple[Thread, list[StackFrame]]:
        walk = self.walk(state)
        frames = list(islice(_without_repeats(self.frames(state, walk), depth), depth + 1))
        described = tuple(self.describe(*each) for each in zip_longest(frames, frames[1:]))
        if len(frames) > depth:
            return Thread(state.id, state.name, described[:depth], goes_deeper=True), frames
        partial = walk.problem if state.registers else "its registers are not known"
        return Thread(state.id, state.name, described, partial), frames

    def describe(self, frame: StackFrame, caller: StackFrame | None = None) -> Frame:
        module, address, activation = frame.physical.module, frame.physical.pc, frame.activation
        if module is None:
            return Frame(frame.number, address=address)
        new_frame = partial(Frame, frame.number, module=module.name, address=address)
        if activation is None:
            name = module.function_name(frame.physical.inside) or self._as_called(caller)
            lacks_symbols = module.is_users and module.shortcoming
            if lacks_symbols:
                self._shortcomings[module.shortcoming] = None
            name = name or f"{module.name}+{address - module.start:#x}"
            return new_frame(name, library=not lacks_symbols)
        new_frame = partial(new_frame, readable(activation.name), optimised=activation.is_optimised)
        if activation.line is None:
            return new_frame(library=True)
        file, number = activation.line
        if not module.is_users or is_library_file(file.path):
            return new_frame(file=file.path.replace("\\", "/"), line=number, library=True)
        source = self._sources.get(file)
        return source.text.quoted_in(new_frame(file=source.path, line=number, stale=source.stale))

    def place(self, address: int, index: int = 0) -> Frame:
        """Describe a place in the code, as a frame that is on no stack."""
        return self.describe(self.frame_at(address, index))

    def frame_at(self, address: int, index: int) -> StackFrame:
        """A frame without registers. `index` counts outwards through the calls inlined there."""
        physical = PhysicalFrame({}, address, address, self.modules.at(address))
        activation = next(iter(self._activations(address)[index:]), None)
        return StackFrame(index, physical, activation, False, 0)

    def interpreter(self, frame: StackFrame | None) -> Interpreter:
        viewing = self.viewing(frame)
        if frame is None or frame.activation is None:
            return Interpreter(viewing)
        located = self._located(frame, viewing)
        variables: dict[str, Callable[[], Object]] = {
            each.name: partial(located.object_of, each) for each in frame.activation.variables
        }
        return Interpreter(viewing, variables, function=frame.activation.name)

    def variables(self, frame: StackFrame, limits: Limits) -> tuple[Value, ...] | None:
        if frame.activation is None:
            return None
        interpreter = self.interpreter(frame)
        loader = Loader(self._viewings[-1], limits)
        # Compilers add variables of their own.
        shown = [x for x in interpreter.variables.items() if re.match(r"(?!__)\w", x[0])]
        loaded = (loader.load(*each) for each in shown[:_MAX_VARIABLES])
        return tuple(self.marked(frame, each) for each in loaded)

    def with_variables(
        self, thread: Thread, frames: Sequence[StackFrame], wanted: Sequence[Frame], limits: Limits
    ) -> Thread:
        numbers = {each.index for each in wanted}
        loaded = {x.number: self.variables(x, limits) for x in frames if x.number in numbers}
        filled = (dataclasses.replace(x, variables=loaded.get(x.index)) for x in thread.frames)
        return dataclasses.replace(thread, frames=tuple(filled))

    def marked(self, frame: StackFrame, value: Value) -> Value:
        """Add to the value of a variable why it may not be what its name says."""
        variables = frame.activation.variables if frame.activation else []
        variable = next((each for each in reversed(variables) if each.name == value.name), None)
        if variable is None or value.status is not Status.OK:
            return value
        if doubt := self._located(frame, self._viewings[-1]).doubt_about(variable):
            self._doubts.setdefault(value.name, f"`{value.name}` may be wrong: {doubt}")
        note = value.note or doubt
        return dataclasses.replace(value, note=note, uninitialised=self._is_unset(frame, variable))

    def _located(self, frame: StackFrame, viewing: Viewing) -> FrameVariables:
        assert frame.activation is not None
        assert isinstance(viewing.program, PdbProgram)
        activations = self._activations(frame.physical.inside)
        return FrameVariables(viewing.program, frame.physical, activations)

    def _is_unset(self, frame: StackFrame, variable: Variable) -> bool:
        """Whether a variable may be uninitialised. Only the source says where it is declared."""
        activation, module, name = frame.activation, frame.physical.module, variable.name
        if not (activation and module and module.pdb) or variable.fixed:
            return False
        if not activation.is_entered or variable.is_parameter or frame.is_inlined:
            # Only the newer records follow an argument from its register to its place.
            return not activation.is_entered and not variable.is_parameter
        function = module.pdb.function_at(frame.physical.inside - module.start)
        unit = module.pdb.unit_at(function.start) if function else None
        first = unit.lines.at(function.start) if unit and function else None
        if not (first and activation.line and first.file == activation.line.file):
            return False
        lines, now = self._sources.get(first.file).text.lines, activation.line.number - 1
        mention = re.compile(rf"\b{re.escape(name)}\b").search
        if now < first.number or name == "this":
            return False
        heading = _LINES_OF_A_HEADING if variable.is_parameter is None else 0
        if any(map(mention, lines[max(first.number - heading - 1, 0) : now])):
            return False
        return any(map(mention, lines[now : now + _LINES_AHEAD]))

    def _activations_at(self, address: int) -> list[Activation]:
        module = self.modules.at(address)
        try:
            if module is None or (pdb := module.pdb) is None:
                return []
            found = pdb.activations(address - module.start)
            return [with_coroutine_locals(each, pdb.types) for each in found]
        except DamagedError as error:
            self._shortcomings[f"the PDB of {module.name if module else ''} is {error}"] = None
            return []

    def _as_called(self, caller: StackFrame | None) -> str:
        """Name a function by its call, since nothing says where one of an x86 library ends."""
        if caller is None or self.image.pointer_size == 8:
            return ""
        target = import_called_before(self.program.read, caller.physical.pc)
        module = self.modules.at(target) if target else None
        return module.function_name(target) if module and target else ""


def _without_repeats(frames: Iterator[StackFrame], depth: int) -> Iterator[StackFrame]:
    """Leave out whole cycles of a recursion that is deeper than `depth`."""
    head = list(islice(frames, min(_BEFORE_A_JUMP, depth + 1)))
    yield from head
    places = [each.physical.inside for each in head[-3 * _LONGEST_PERIOD :]]
    periods = (n for n in range(1, _LONGEST_PERIOD + 1) if places[n:] == places[:-n])
    if len(head) < _BEFORE_A_JUMP or (period := next(periods, None)) is None:
        yield from frames
        return
    run: list[StackFrame] = []
    for position, frame in enumerate(frames):
        run.append(frame)
        if frame.physical.inside != places[position % period - period]:
            break
    surplus = len(run) - 2 * period
    yield from run[max(surplus - surplus % period, 0) :] if len(run) + len(head) > depth else run
    yield from frames
