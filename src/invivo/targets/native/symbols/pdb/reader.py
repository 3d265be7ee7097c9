"""Answers questions about an image. It blocks, so it runs in a worker thread."""

import dataclasses
import itertools
from collections.abc import Sequence
from contextlib import suppress

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions import Expression
from invivo.core.values import Limits, Value
from invivo.formats.binary import Read
from invivo.formats.cpp_types import TypeKind
from invivo.formats.windows.minidump import ThreadState
from invivo.targets.api.model import Frame, Layout, Place, Reading, Stacks, Thread
from invivo.targets.api.protocols import Scope
from invivo.targets.common.selection import choose_frame, choose_thread
from invivo.targets.common.services import Services
from invivo.targets.native.symbols.pdb import search
from invivo.targets.native.symbols.pdb.files import SymbolFiles
from invivo.targets.native.symbols.pdb.image import Image, Snapshot
from invivo.targets.native.symbols.pdb.modules import Module, Modules
from invivo.targets.native.symbols.pdb.program import Natvis, WindowsProgram
from invivo.targets.native.symbols.pdb.stacks import StackFrame, Unwinder
from invivo.targets.native.symbols.pdb.typed import records
from invivo.targets.native.symbols.pdb.typed.loading import Loader
from invivo.targets.native.symbols.pdb.typed.objects import (
    BadValueError,
    Object,
    UnknownNameError,
    integer_of,
    pointer_to,
)
from invivo.targets.native.symbols.pdb.typed.viewing import Viewing
from invivo.targets.native.windows import faults, locks

_DEPTH_TO_USER_CODE = 64
_NOBODY = Snapshot(())


class Reader:
    def __init__(self, image: Image, files: SymbolFiles, services: Services) -> None:
        self.image, self.modules = image, Modules(image, files)
        self._natvis, self._workspace = Natvis(services.config, image), str(services.workspace)

    def unwinder(self, snapshot: Snapshot = _NOBODY) -> Unwinder:
        self.modules.update()
        return Unwinder(self.image, self.modules, self._natvis, self._workspace, snapshot)

    def viewing(self, home: Module, read: Read) -> Viewing:
        """Of other memory than the image has now."""
        program = WindowsProgram(self.modules, self._natvis, self.image.pointer_size, read, home)
        return Viewing(program, self._natvis.rules)

    def stacks(self, scope: Scope, depth: int) -> Stacks:
        usage, load = self.image.load()
        snapshot = self.image.snapshot(None, scope.may_pause)
        unwinder, states = self.unwinder(snapshot), snapshot.threads
        if scope.thread is not None:
            states = [choose_thread(states, scope.thread)]
        unwound = [self.thread(unwinder, each, depth) for each in states]
        threads = [dataclasses.replace(x, cpu_percent=load.get(x.id)) for x, _levels in unwound]
        failure = None
        if snapshot.raised and scope.thread is None and threads:
            failure = faults.explain(unwinder, snapshot.raised, threads, unwound[0][1])
            threads = list(failure.threads)
        return Stacks(tuple(threads), failure, usage, snapshot.stopped_ms, unwinder.notes)

    def thread(
        self, unwinder: Unwinder, state: ThreadState, depth: int
    ) -> tuple[Thread, list[StackFrame]]:
        thread, levels = unwinder.thread(state, depth)
        tids = {each.id for each in unwinder.snapshot.threads}
        wait = locks.wait_of(unwinder, state, thread, levels, tids)
        return dataclasses.replace(thread, wait=wait), levels

    def variables(self, scope: Scope, limits: Limits) -> Reading:
        unwinder, tid, level, frame = self.enter(scope)
        values = unwinder.variables(level, limits)
        notes = unwinder.notes + ("this frame has no debug information",) * (values is None)
        return Reading(
            values or (), self.image.running, tid, frame, unwinder.snapshot.stopped_ms, notes
        )

    def evaluate(self, expressions: Sequence[Expression], scope: Scope, limits: Limits) -> Reading:
        expressions = [Expression(each.text, each.tree) for each in expressions]
        unwinder, tid, level, frame = self.enter_if_meant(scope)
        values, unknown = evaluated(unwinder, level, expressions, limits)
        if len(unknown) == len(values):
            lacks = (x.shortcoming for x in self.modules.all[:1])
            hint = "Search with `symbols`" + "; a local needs `frame`" * (level is None)
            raise InvivoError(
                Code.NOT_FOUND, "; ".join(dict.fromkeys(unknown)), next(filter(None, lacks), hint)
            )
        return Reading(
            values, self.image.running, tid, frame, unwinder.snapshot.stopped_ms, unwinder.notes
        )

    def enter(self, scope: Scope) -> tuple[Unwinder, int, StackFrame, Frame]:
        snapshot = self.image.snapshot(scope.thread, scope.may_pause)
        state, unwinder = choose_thread(snapshot.threads, scope.thread), self.unwinder(snapshot)
        if not state.registers:
            what = f"the frames of thread {state.id} are not known"
            raise InvivoError(Code.NOT_STOPPED, what, "Allow the brief stop, or read globals")
        if scope.frame is None:
            thread, levels = unwinder.thread(state, _DEPTH_TO_USER_CODE)
        else:
            walk = unwinder.walk(state)
            levels = list(
                itertools.islice(unwinder.levels(state, walk), scope.frame, scope.frame + 1)
            )
            thread = Thread(state.id, "", tuple(map(unwinder.describe, levels)), walk.problem)
        frame = choose_frame(thread, scope.frame)
        return unwinder, state.id, next(x for x in levels if x.number == frame.index), frame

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
        except BadValueError as error:
            lacks = (x.shortcoming for x in self.modules.all[:1])
            next_step = next(filter(None, lacks), "Search with `*` in `type`")
            raise InvivoError(Code.NOT_FOUND, error.note, next_step) from None
        return search.layout_of(kind)

    def address_of(self, expression: Expression) -> int:
        interpreter = self.unwinder().interpreter(None)
        try:
            item = interpreter.value(expression.tree)
            if item.type.kind not in (TypeKind.POINTER, TypeKind.INTEGER):
                item = pointer_to(interpreter.program, item)
            return integer_of(interpreter.program, item) % (1 << 8 * item.type.size)
        except BadValueError as error:
            what = f"the address is not known: {error.note}"
            raise InvivoError(
                Code.NOT_FOUND, what, "Give a number or a global, as in &name"
            ) from None

    def place(self, address: int) -> Place:
        unwinder, protection = self.unwinder(), self.image.protection(address)
        if (module := self.modules.at(address)) is None:
            known = {"": "not mapped", None: "in no module"}
            return Place(address, known.get(protection, f"anonymous memory {protection}"))
        region, offset = f"{module.name} {protection or ''}".strip(), address - module.start
        if module.pdb and (function := module.pdb.function_at(offset)):
            frame, distance = unwinder.place(address), offset - function.start
            return Place(
                address,
                region,
                function.name + f"{distance:+}" * bool(distance),
                frame.file,
                frame.line,
            )
        if classes := unwinder.program.classes_with_vtable(address):
            return Place(address, region, f"vtable for {classes[0].name}")
        if found := search.variable_at(self.modules, address):
            name, item = found
            distance = address - (item.address or 0)
            return Place(
                address, region, name + records.path_to(item.type, distance) * bool(distance)
            )
        section = module.pe.section_at(offset) if module.pe else None
        is_code = section is None or section.is_code
        return Place(address, region, module.function_name(address) if is_code else "")


def evaluated(
    unwinder: Unwinder, level: StackFrame | None, expressions: Sequence[Expression], limits: Limits
) -> tuple[tuple[Value, ...], list[str]]:
    """And the notes of those that name something unknown."""
    interpreter, values, unknown = unwinder.interpreter(level), [], []
    assert isinstance(interpreter.context, Viewing)
    for each in expressions:

        def fetch(expression: Expression = each) -> Object:
            try:
                return interpreter.value(expression.tree)
            except UnknownNameError as error:
                unknown.append(error.note)
                raise

        value = Loader(interpreter.context, limits).load(each.text, fetch)
        is_unset = level is not None and unwinder.is_unset(level, each.text)
        values.append(dataclasses.replace(value, uninitialised=is_unset))
    return tuple(values), unknown
