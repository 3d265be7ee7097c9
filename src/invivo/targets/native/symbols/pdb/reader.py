"""Answers questions about an image. It blocks, so it runs in a worker thread."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions import Expression
from invivo.core.values import Limits, Value
from invivo.formats.binary import Read
from invivo.formats.cpp_types import TypeKind
from invivo.targets.api.model import Frame, Layout, Place, Reading, Thread
from invivo.targets.api.protocols import Scope
from invivo.targets.common.selection import choose_frame, choose_thread
from invivo.targets.common.services import Services
from invivo.targets.native.symbols.errors import NO_VARIABLES, unknown_names
from invivo.targets.native.symbols.pdb import search
from invivo.targets.native.symbols.pdb.files import symbol_files
from invivo.targets.native.symbols.pdb.image import Image, Snapshot
from invivo.targets.native.symbols.pdb.modules import Module, Modules
from invivo.targets.native.symbols.pdb.program import Natvis, PdbProgram
from invivo.targets.native.symbols.pdb.sources import Sources
from invivo.targets.native.symbols.pdb.stacks import StackFrame, Unwinder, WalkStack
from invivo.targets.native.symbols.pdb.typed import objects, records
from invivo.targets.native.symbols.pdb.typed.loading import Loader
from invivo.targets.native.symbols.pdb.typed.viewing import Viewing

_DEPTH_TO_USER_CODE = 64
_NO_THREADS = Snapshot(())


class Reader:
    """Reads one image with its PDBs. An image that has threads needs its port's `walk_stack`."""

    def __init__(
        self, image: Image, services: Services, walk_stack: WalkStack | None = None
    ) -> None:
        self.image = image
        self.modules = Modules(image, symbol_files(services))
        self._natvis = Natvis(services.config, image)
        self._workspace = str(services.workspace)
        self._walk_stack = walk_stack

    def unwinder(self, snapshot: Snapshot = _NO_THREADS) -> Unwinder:
        self.modules.update()
        sources = Sources(self.image, self._workspace)
        return Unwinder(self.image, self.modules, self._natvis, sources, snapshot, self._walk_stack)

    def viewing(self, home: Module, read: Read) -> Viewing:
        """View values in other memory than the image has now, such as a hook's copy."""
        program = PdbProgram(self.modules, self._natvis, self.image.pointer_size, read, home)
        return Viewing(program, self._natvis.rules)

    def variables(self, scope: Scope, limits: Limits) -> Reading:
        unwinder, tid, frame, described = self.enter(scope)
        values = unwinder.variables(frame, limits)
        notes = (*unwinder.notes, NO_VARIABLES) if values is None else unwinder.notes
        stopped_ms = unwinder.snapshot.stopped_ms
        return Reading(values or (), self.image.running, tid, described, stopped_ms, notes)

    def evaluate(self, expressions: Sequence[Expression], scope: Scope, limits: Limits) -> Reading:
        expressions = [Expression(each.text, each.tree) for each in expressions]
        unwinder, tid, frame, described = self.enter_if_meant(scope)
        values, unknown = evaluated(unwinder, frame, expressions, limits)
        if len(unknown) == len(values):
            lacks = (each.shortcoming for each in self.modules.all[:1])
            raise unknown_names(unknown, lacks, in_frame=frame is not None)
        stopped_ms = unwinder.snapshot.stopped_ms
        return Reading(values, self.image.running, tid, described, stopped_ms, unwinder.notes)

    def enter(self, scope: Scope) -> tuple[Unwinder, int, StackFrame, Frame]:
        """Take a snapshot, and find the thread and the frame of `scope` in it."""
        snapshot = self.image.snapshot(scope.thread, scope.may_pause)
        state, unwinder = choose_thread(snapshot.threads, scope.thread), self.unwinder(snapshot)
        if not state.registers:
            what = f"the frames of thread {state.id} are not known"
            raise InvivoError(Code.NOT_STOPPED, what, "Allow the brief stop, or read globals")
        if scope.frame is None:
            thread, frames = unwinder.thread(state, _DEPTH_TO_USER_CODE)
        else:
            walk = unwinder.walk(state)
            frames = list(islice(unwinder.frames(state, walk), scope.frame, scope.frame + 1))
            thread = Thread(state.id, "", tuple(map(unwinder.describe, frames)), walk.problem)
        chosen = choose_frame(thread, scope.frame)
        return unwinder, state.id, next(x for x in frames if x.number == chosen.index), chosen

    def enter_if_meant(
        self, scope: Scope
    ) -> tuple[Unwinder, int | None, StackFrame | None, Frame | None]:
        if (scope.thread, scope.frame) != (None, None):
            return self.enter(scope)
        if not self.image.running:
            with suppress(InvivoError):
                return self.enter(scope)
        return self.unwinder(), None, None, None

    def read(self, address: int, size: int) -> bytes:
        return self.unwinder().program.read(address, size)

    def layout(self, name: str) -> Layout:
        try:
            kind = self.unwinder().interpreter(None).type_named(name)
        except objects.BadValueError as error:
            lacks = (x.shortcoming for x in self.modules.all[:1])
            next_step = next(filter(None, lacks), "Search with `*` in `type`")
            raise InvivoError(Code.NOT_FOUND, error.note, next_step) from None
        return search.layout_of(kind)

    def address_of(self, expression: Expression) -> int:
        interpreter = self.unwinder().interpreter(None)
        try:
            item = interpreter.value(expression.tree)
            if item.type.kind not in (TypeKind.POINTER, TypeKind.INTEGER):
                item = objects.pointer_to(interpreter.program, item)
            return objects.integer_of(interpreter.program, item) % (1 << 8 * item.type.size)
        except objects.BadValueError as error:
            what = f"the address is not known: {error.note}"
            next_step = "Give a number or a global, as in &name"
            raise InvivoError(Code.NOT_FOUND, what, next_step) from None

    def place(self, address: int) -> Place:
        unwinder, protection = self.unwinder(), self.image.protection(address)
        if (module := self.modules.at(address)) is None:
            known = {"": "not mapped", None: "in no module"}
            return Place(address, known.get(protection, f"anonymous memory {protection}"))
        region, offset = f"{module.name} {protection or ''}".strip(), address - module.start
        if module.pdb and (function := module.pdb.function_at(offset)):
            frame, distance = unwinder.place(address), offset - function.start
            symbol = f"{function.name}{distance:+}" if distance else function.name
            return Place(address, region, symbol, frame.file, frame.line)
        if classes := unwinder.program.classes_with_vtable(address):
            return Place(address, region, f"vtable for {classes[0].name}")
        if found := search.variable_at(self.modules, address):
            name, item = found
            if distance := address - (item.address or 0):
                name += records.path_to(item.type, distance)
            return Place(address, region, name)
        section = module.pe.section_at(offset) if module.pe else None
        is_code = section is None or section.is_code
        return Place(address, region, module.function_name(address) if is_code else "")


def evaluated(
    unwinder: Unwinder, frame: StackFrame | None, expressions: Sequence[Expression], limits: Limits
) -> tuple[tuple[Value, ...], list[str]]:
    """Evaluate in a frame. Returns the values, and the notes of those with an unknown name."""
    interpreter = unwinder.interpreter(frame)
    values, unknown = [], []
    assert isinstance(interpreter.context, Viewing)
    for each in expressions:

        def fetch(expression: Expression = each) -> objects.Object:
            try:
                return interpreter.value(expression.tree)
            except objects.UnknownNameError as error:
                unknown.append(error.note)
                raise

        value = Loader(interpreter.context, limits).load(each.text, fetch)
        values.append(unwinder.marked(frame, value) if frame else value)
    return tuple(values), unknown
