"""Evaluates the calls in an expression by running the program's functions in a stopped thread."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from invivo.core.errors import Code as ErrorCode
from invivo.core.errors import InvivoError
from invivo.core.expressions import Expression, nodes
from invivo.core.values import Limits, Status, Value
from invivo.engines.win32 import injection
from invivo.formats.cpp_types import Type, TypeKind
from invivo.formats.windows import exceptions
from invivo.formats.windows.minidump import Raised, ThreadState
from invivo.formats.windows.registers import Registers
from invivo.targets.api.control import CALL_SECONDS
from invivo.targets.api.model import Reading
from invivo.targets.api.protocols import Scope
from invivo.targets.native.events import Thrown
from invivo.targets.native.symbols.pdb.modules import Modules
from invivo.targets.native.symbols.pdb.stacks import Unwinder
from invivo.targets.native.symbols.pdb.typed import arithmetic, containers, objects
from invivo.targets.native.symbols.pdb.typed.interpreter import Interpreter
from invivo.targets.native.symbols.pdb.typed.loading import Loader
from invivo.targets.native.symbols.pdb.typed.objects import BadValueError, MisfitError, Object
from invivo.targets.native.symbols.pdb.typed.viewing import Viewing
from invivo.targets.native.windows import conventions, faults
from invivo.targets.native.windows.live import left_calls
from invivo.targets.native.windows.live.exceptions import C_RUNTIME
from invivo.targets.native.windows.live.overloads import Candidate, choose
from invivo.targets.native.windows.live.traced_process import TracedProcess

SCRATCH_BYTES = 64 << 10

_ABANDONED = "a call was abandoned midway: what it had changed or locked by then stays so"
_SYSTEM_CALLS = "ntdll", "win32u"
_ABORTS, _EXITS = "it aborted", "it would have ended the program"
_ENDS_IN_THE_C_RUNTIME = {"abort": _ABORTS, "exit": _EXITS, "_exit": _EXITS}
_ENDS_IN_NTDLL = "RtlExitUserProcess", "RtlExitUserThread", "NtTerminateProcess"


class Calls:
    """The calls in one process. Their strings and results lie in memory that is kept for them."""

    def __init__(self, traced: TracedProcess) -> None:
        self._traced = traced
        self._scratch = self._used = 0

    def evaluate(
        self,
        loop: asyncio.AbstractEventLoop,
        expression: Expression,
        scope: Scope,
        limits: Limits,
    ) -> Reading:
        """It blocks, while `loop` talks to the supervisor."""
        unwinder, tid, frame, described = self._traced.reader.enter(scope)
        state = next(each for each in unwinder.snapshot.threads if each.id == tid)
        self._used = 0
        stop = _Stop(loop, unwinder, state, [])
        interpreter = unwinder.interpreter(frame)
        interpreter.call = lambda node, caller: self._call(stop, node, caller)
        assert isinstance(interpreter.context, Viewing)
        results: list[Object] = []

        def fetch() -> Object:
            results.append(interpreter.value(expression.tree))
            return results[0]

        value = Loader(interpreter.context, limits).load(expression.text, fetch)
        if results and results[0].type.kind is TypeKind.VOID:
            value = Value(expression.text, "void", text="void")
        notes = (*stop.notes, *unwinder.notes)
        return Reading((unwinder.marked(frame, value),), False, tid, described, None, notes)

    def _call(self, stop: "_Stop", node: nodes.Call, caller: Interpreter) -> Object:
        receiver = caller.value(node.receiver) if node.receiver else None
        arguments = [caller.value(each) for each in node.arguments]
        chosen = choose(stop.unwinder.modules, caller, node.name, receiver, arguments)
        self._require_its_own_code(stop)
        try:
            registers = self._pass(chosen, caller, arguments, stop.state.registers)
            ends = _ends(stop.unwinder.modules)
            running = self._traced.call(stop.state.id, registers, ends, CALL_SECONDS)
            registers, raised = asyncio.run_coroutine_threadsafe(running, stop.loop).result()
        except OSError as error:
            raise BadValueError(f"it could not be called: {error.strerror or error}") from None
        stop.unwinder.forget_memory()
        assert isinstance(caller.context, Viewing)
        caller.context.renew()
        if problem := _why_it_failed(stop.unwinder, registers, raised, ends):
            stop.notes.append(_ABANDONED)
            raise BadValueError(problem)
        if chosen.code.may_drop_its_result and chosen.prototype.result.size:
            raise BadValueError(
                "it ran, but its result may be optimised away", Status.OPTIMIZED_OUT
            )
        result = conventions.result_of(chosen.prototype, registers, caller.program.pointer_size)
        return result or Object(chosen.prototype.result)

    def _require_its_own_code(self, stop: "_Stop") -> None:
        """In a system call or an exception, a thread's registers cannot be put back."""
        now = self._traced.image.state_of(stop.state.id).registers
        module = stop.unwinder.modules.at(now.get("rip", 0))
        is_in_the_system = module is not None and any(map(module.is_called, _SYSTEM_CALLS))
        if is_in_the_system or now != stop.state.registers:
            what = f"thread {stop.state.id} is in a system call or an exception, so it cannot call"
            raise InvivoError(ErrorCode.UNSUPPORTED, what, "Stop it at a line, or step out")

    def _pass(
        self, chosen: Candidate, caller: Interpreter, arguments: Sequence[Object], now: Registers
    ) -> Registers:
        """Write the arguments and the return address to the stack. Returns the registers."""
        prototype, size = chosen.prototype, caller.program.pointer_size
        given = [chosen.this, *arguments] if chosen.this else arguments
        passed = [
            self._bytes(caller, x, y) for x, y in zip(given, prototype.parameters, strict=True)
        ]
        places, words = conventions.locations(prototype, size, chosen.code.has_msvc_abi)
        if result_place := conventions.result_location(prototype, size, chosen.code.has_msvc_abi):
            room = self._copy(bytes(prototype.result.size))
            places, passed = [*places, result_place], [*passed, room.to_bytes(size, "little")]
        stack = bytearray(size * (words + 5))
        stack[:size] = _return_address(self._traced.reader.modules).to_bytes(size, "little")
        sp = (now["rsp"] - len(stack)) // 16 * 16 - size
        registers = {"rip": chosen.code.start, "rsp": sp}
        for place, data in zip(places, passed, strict=True):
            if place.register:
                registers[place.register] = int.from_bytes(data, "little")
            else:
                stack[place.stack : place.stack + len(data)] = data
        self._traced.image.process.write(sp, bytes(stack))
        return registers

    def _bytes(self, caller: Interpreter, item: Object, kind: Type) -> bytes:
        program, size = caller.program, caller.program.pointer_size
        if kind.kind is TypeKind.REFERENCE:
            target = objects.target_of(program, kind)
            if item.bit_size or not arithmetic.is_same(item.type, target):
                item = arithmetic.converted(program, item, target)
            return (item.address or self._copy(item.data)).to_bytes(size, "little")
        if item.type.kind is TypeKind.ARRAY and item.address is None:
            item = Object(item.type, self._copy(item.data))
        item = arithmetic.converted(program, containers.as_scalar(caller.context, item), kind)
        if kind.is_integral and kind.size < 4:
            return objects.made("int", objects.number_of(program, item)).data
        return item.data

    def _copy(self, data: bytes) -> int:
        process = self._traced.image.process
        if self._used + len(data) > SCRATCH_BYTES:
            raise MisfitError(f"its strings and results have more than {SCRATCH_BYTES >> 10} KiB")
        self._scratch = self._scratch or injection.allocate(process, SCRATCH_BYTES)
        address, self._used = self._scratch + self._used, self._used + len(data) // 16 * 16 + 16
        process.write(address, data)
        return address


class _Stop(NamedTuple):
    loop: asyncio.AbstractEventLoop
    unwinder: Unwinder
    state: ThreadState
    notes: list[str]


def _return_address(modules: Modules) -> int:
    """A breakpoint instruction that every process has."""
    for ntdll in modules.named("ntdll"):
        if address := ntdll.address_of("DbgBreakPoint"):
            return address
    raise OSError("its ntdll has no DbgBreakPoint")


def _ends(modules: Modules) -> dict[int, str]:
    """Where a call is over, and what has gone wrong if it gets there."""
    ends = {_return_address(modules): ""}
    for module in modules.all:
        named = _ENDS_IN_THE_C_RUNTIME if C_RUNTIME.fullmatch(module.name) else {}
        if module.is_called("ntdll"):
            named = dict.fromkeys(_ENDS_IN_NTDLL, _EXITS)
        ends |= {at: why for name, why in named.items() if (at := module.address_of(name))}
    return ends


def _why_it_failed(
    unwinder: Unwinder, registers: Registers, raised: Raised | None, ends: dict[int, str]
) -> str:
    if raised is None:
        what = f"it ran for more than {CALL_SECONDS} s, and was abandoned"
        module = unwinder.modules.at(registers.get("rip", 0))
        if module and any(map(module.is_called, _SYSTEM_CALLS)):
            return f"{what} in a system call; the thread goes on once that ends"
        return what
    if raised.address in ends:
        return ends[raised.address]
    if raised.code == exceptions.CPP_EXCEPTION:
        return left_calls.describe(Thrown(*faults.thrown_by_msvc(unwinder.program, raised)))
    if raised.code == exceptions.GCC_EXCEPTION:
        return left_calls.describe(Thrown(*faults.raised_by_gcc(unwinder.program, raised)))
    return f"it crashed: {faults.summary_of(unwinder, raised, ())}"
