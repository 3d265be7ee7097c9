"""`$return`: a call that has begun, and what its expressions see once it has returned."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from invivo.core.errors import Code as ErrorCode
from invivo.core.errors import InvivoError
from invivo.core.expressions import RESULT, Expression
from invivo.core.values import Limits, Status, Value
from invivo.formats.binary import Read
from invivo.formats.cpp_types import TypeKind
from invivo.formats.pdb.types import Prototype
from invivo.formats.windows.registers import Registers
from invivo.targets.native.image import read_word
from invivo.targets.native.port import StoppedThread
from invivo.targets.native.symbols.pdb.stacks import StackFrame, Unwinder
from invivo.targets.native.symbols.pdb.target import in_a_thread
from invivo.targets.native.symbols.pdb.typed import objects
from invivo.targets.native.symbols.pdb.typed.interpreter import Interpreter
from invivo.targets.native.symbols.pdb.typed.loading import Loader
from invivo.targets.native.symbols.pdb.typed.objects import BadValueError, MisfitError, Object
from invivo.targets.native.windows import conventions
from invivo.targets.native.windows.live.position import Code

if TYPE_CHECKING:
    from invivo.targets.native.windows.live.debuggee import PdbThread

_LARGEST_PARAMETER = 4096

Fetch = Callable[[], Object]


@dataclass(frozen=True)
class PdbCall:
    """A `CallInProgress`. `copies` has the memory of its parameters, by address."""

    return_address: int
    base: int
    popped: int
    frame: StackFrame
    code: Code
    prototype: Prototype
    variables: dict[str, Fetch]
    copies: dict[int, bytes]

    async def evaluate(
        self, returned: StoppedThread, expressions: Sequence[Expression], limits: Limits
    ) -> tuple[Value, ...]:
        thread: PdbThread = returned  # type: ignore[assignment]
        state = thread.unwinder, thread.state.registers
        return await in_a_thread(self._evaluate, *state, expressions, limits)

    def _evaluate(
        self,
        unwinder: Unwinder,
        registers: Registers,
        expressions: Sequence[Expression],
        limits: Limits,
    ) -> tuple[Value, ...]:
        read = unwinder.program.read
        viewing = unwinder.viewing(self.frame, partial(_read_over, self.copies, read))
        result = partial(result_of, self.code, self.prototype, registers, read)
        variables: dict[str, Fetch] = {**self.variables, RESULT: result}
        interpreter = Interpreter(viewing, variables, function=self.code.function.name)
        return tuple(
            Loader(viewing, limits).load(each.text, partial(interpreter.value, each.tree))
            for each in expressions
        )


def call_in(unwinder: Unwinder, frame: StackFrame) -> PdbCall:
    """The call of a physical frame that has just begun. It blocks."""
    physical, size, read = frame.physical, unwinder.arch.pointer_size, unwinder.program.read
    code = Code.at(physical.module, physical.inside)
    prototype = code.prototype() if code else None
    if code is None or prototype is None:
        what = "no PDB has the type of its result"
        raise InvivoError(ErrorCode.UNSUPPORTED, what, "Use `trace` with `signatures`")
    if physical.base is None or not (address := read_word(read, physical.base - size, size)):
        what = "its caller cannot be found"
        raise InvivoError(ErrorCode.UNSUPPORTED, what, "Probe a line instead")
    # An x86 function may take its arguments off the stack.
    popped = 4 * conventions.locations(prototype, 4, True)[1] + 4 if size == 4 else 0
    copies: dict[int, bytes] = {}
    variables = dict(_kept(unwinder, frame, prototype, copies))
    return PdbCall(address, physical.base, popped, frame, code, prototype, variables, copies)


def result_of(code: Code, prototype: Prototype, registers: Registers, read: Read) -> Object:
    """What a function has just returned."""
    size = code.pointer_size
    if (item := conventions.result_of(prototype, registers, size)) is None:
        is_void = prototype.result.kind is TypeKind.VOID
        raise MisfitError("it returns nothing" if is_void else "its result cannot be read")
    if code.may_drop_its_result and not conventions.uses(
        prototype, read(registers["rip"], 8), size
    ):
        raise BadValueError(conventions.UNUSED, Status.OPTIMIZED_OUT)
    return item


def _kept(
    unwinder: Unwinder, frame: StackFrame, prototype: Prototype, copies: dict[int, bytes]
) -> Iterator[tuple[str, Fetch]]:
    """What each variable's name stands for at the return."""
    assert frame.activation is not None
    fetchers, declared = unwinder.interpreter(frame).variables, iter(prototype.parameters)
    for variable in frame.activation.variables:
        name = variable.name
        # The older records do not say what is a parameter, but those come first.
        is_parameter = not variable.fixed and variable.is_parameter is not False
        kind = next(declared, None) if is_parameter and name != "__$ReturnUdt" else None
        try:
            if kind is None and not variable.fixed:
                raise BadValueError(f"`{name}` is gone at the return; only parameters are kept")
            item = fetchers[name]()
            # A large object is passed as a reference to a copy, which the function may change.
            is_a_copy = kind is not None and kind.kind is TypeKind.RECORD
            item = objects.unreferenced(unwinder.program, item) if is_a_copy else item
        except BadValueError as error:
            yield name, partial(_fail, error)
            continue
        if kind and item.address is not None:
            size = min(item.type.size, _LARGEST_PARAMETER)
            copies[item.address] = unwinder.program.read(item.address, size)
        yield name, partial(Object, *item)


def _fail(error: BadValueError) -> Object:
    raise error


def _read_over(copies: dict[int, bytes], read: Read, address: int, size: int) -> bytes:
    data = bytearray(read(address, size))
    for start, copy in copies.items():
        first, stop = max(start, address), min(start + len(copy), address + len(data))
        if first < stop:
            data[first - address : stop - address] = copy[first - start : stop - start]
    return bytes(data)
