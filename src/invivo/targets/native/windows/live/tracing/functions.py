"""Which functions a trace means, and how their arguments and results are read."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from invivo.core.values import Status, Value
from invivo.formats.cpp_types import PRIMITIVES, TypeKind
from invivo.formats.pdb.types import Prototype
from invivo.formats.pdb.units import Function
from invivo.formats.pdb.variables import Variable
from invivo.formats.windows.registers import CODEVIEW, Registers
from invivo.targets.api.tracing import IN_A_CALL, Selector
from invivo.targets.common.wildcards import has_wildcards, split_scope
from invivo.targets.native.symbols.pdb import search
from invivo.targets.native.symbols.pdb.modules import Module, Modules, c_symbol
from invivo.targets.native.symbols.pdb.sources import is_library_file
from invivo.targets.native.symbols.pdb.typed.loading import Loader
from invivo.targets.native.symbols.pdb.typed.objects import (
    BadValueError,
    Object,
    followed,
    integer_of,
    made,
)
from invivo.targets.native.symbols.pdb.typed.viewing import Viewing
from invivo.targets.native.windows.conventions import Location, locations, result_of
from invivo.targets.native.windows.live.position import Code
from invivo.targets.native.windows.live.tracing.stated import from_signature


@dataclass(eq=False)
class Traced:
    """A traced function, and where its arguments are.

    A parameter without a location was optimised out. `lengths` names those of buffers.
    """

    name: str
    address: int
    module: Module
    selector: Selector
    prototype: Prototype | None = None
    names: Sequence[str] = ()
    locations: Sequence[Location | None] = ()
    stack_words: int = 0
    size: int = 0
    may_drop_its_result: bool = False
    lengths: dict[str, str] = dataclasses.field(default_factory=dict)

    def arguments(self, viewing: Viewing, registers: Registers, slot: int) -> tuple[Value, ...]:
        if self.prototype is None:
            return (Value("…", status=Status.UNSUPPORTED, note="give its `signatures`"),)
        fetchers = {
            x: partial(self._argument, viewing, registers, slot, n)
            for n, x in enumerate(self.names)
        }
        for name, length in self.lengths.items():
            fetchers[name] = partial(_buffer, viewing, fetchers[name], fetchers[length])
        wanted, loader = self.selector.arguments, Loader(viewing, IN_A_CALL)
        shown = (each for each in fetchers.items() if wanted is None or each[0] in wanted)
        return tuple(loader.load(*each) for each in shown)

    def result(self, viewing: Viewing, registers: Registers) -> Value | None:
        item = result_of(self.prototype, registers, viewing.program.pointer_size)
        return Loader(viewing, IN_A_CALL).load(self.name, lambda: item) if item else None

    def _argument(self, viewing: Viewing, registers: Registers, slot: int, position: int) -> Object:
        assert self.prototype is not None
        declared, place = self.prototype.parameters[position], self.locations[position]
        if place is None or (place.register and place.register not in registers):
            raise BadValueError("", Status.OPTIMIZED_OUT)
        kind = declared.pointer(viewing.program.pointer_size) if place.is_indirect else declared
        item = Object(kind, slot + place.stack)
        if place.register:
            item = Object(kind, None, registers[place.register].to_bytes(16, "little")[: kind.size])
        if position == 0 and self.prototype.this_offset:
            item = made(kind, integer_of(viewing.program, item) - self.prototype.this_offset)
        return followed(viewing.program, item) if place.is_indirect else item


def matching(modules: Modules, selector: Selector, size: int) -> Iterator[Traced]:
    scope, pattern = split_scope(selector.pattern)
    for module in modules.named(scope) if scope else [x for x in modules.all if x.is_users]:
        for name, address, record in search.functions(module, pattern):
            code = Code.at(module, address) if record else None
            line = code.unit.lines.at(code.function.start) if code else None
            is_own = line is not None and not is_library_file(line.file.path)
            if is_own or scope or not module.pdb or not has_wildcards(pattern):
                yield _described(Traced(name, address, module, selector), code, size)


def code_size(module: Module, address: int, size: int) -> int:
    """A function's size by its unwind information, which only x64 has, or 0."""
    entry = module.pe.function_entry(address - module.start) if module.pe and size == 8 else None
    return entry[1] - entry[0] if entry else 0


def _described(traced: Traced, code: Code | None, size: int) -> Traced:
    pdb = traced.module.pdb if code else None
    variables: list[Variable] = []
    if signature := traced.selector.signature:
        traced.prototype, traced.names, traced.lengths = from_signature(signature, size)
    elif code and pdb and (prototype := code.prototype()):
        declared = prototype.parameters
        variables = _parameters(code, code.function, len(declared))
        traced.names = [x.name for x in variables] or [f"arg{n + 1}" for n in range(len(declared))]
        # A class that cannot be copied as bytes is passed as a reference, and its variable says so.
        stated = [pdb.types.get(x.type) for x in variables] or declared
        pairs = zip(declared, stated, strict=True)
        kinds = (y if y.kind is TypeKind.REFERENCE else x for x, y in pairs)
        traced.prototype = prototype._replace(parameters=tuple(kinds))
    if traced.prototype:
        is_msvc = not (pdb and pdb.globals.named(c_symbol("__mingw_app_type", size)))
        traced.locations, traced.stack_words = locations(traced.prototype, size, is_msvc)
    if code and variables:
        traced.locations = entry_locations(code, traced.locations)
    traced.may_drop_its_result = bool(code and code.may_drop_its_result)
    traced.size = code.function.size if code else code_size(traced.module, traced.address, size)
    return traced


def entry_locations(code: Code, usual: Sequence[Location | None]) -> Sequence[Location | None]:
    """Where the arguments are at a function's start. One that was optimised out has None."""
    variables = _parameters(code, code.function, len(usual))
    at_start = code.unit.activations(code.function, code.function.start)[-1]
    if not (variables and at_start.is_optimised):
        return usual
    named = {each.name: each for each in at_start.variables}
    return [_optimised(named.get(x.name), y) for x, y in zip(variables, usual, strict=True)]


def _parameters(code: Code, function: Function, count: int) -> list[Variable]:
    """The variables of a function's parameters, or none unless all have names."""
    variables = code.unit.activations(function, code.body() - code.module.start)[-1].variables
    own = [
        x
        for x in variables
        if not x.fixed and x.is_parameter is not False and x.name != "__$ReturnUdt"
    ]
    own = [x._replace(name=x.name or f"arg{n}") for n, x in enumerate(own[:count], 1)]
    return own if len({each.name for each in own}) == count else []


def _optimised(variable: Variable | None, usual: Location | None) -> Location | None:
    """Locate a parameter by its record: an optimiser that sees every caller has no convention."""
    if variable is None or usual is None or not (variable.place or variable.incoming):
        return None
    if variable.place and variable.place.offset is None:
        part = CODEVIEW.get(variable.place.register)
        return usual._replace(register=part.name) if part and not part.start else None
    return None if usual.register else usual


def _buffer(viewing: Viewing, start: Callable[[], Object], length: Callable[[], Object]) -> Object:
    address, count = (integer_of(viewing.program, each()) for each in (start, length))
    return Object(PRIMITIVES["char"].array(count), address) if address and count > 0 else start()
