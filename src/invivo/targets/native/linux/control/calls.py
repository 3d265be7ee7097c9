"""Evaluates an expression that calls the program's functions, by the System V ABI."""

import dataclasses
import signal
import time
from functools import partial
from typing import Any

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions import Expression, nodes
from invivo.core.values import Limits, Status, Value
from invivo.engines.ptrace.function_calls import RUNTIME, Outcome, Request
from invivo.formats import linux
from invivo.formats.signatures import Signature, locate_parameters, signature_from_data
from invivo.formats.x86_64 import RED_ZONE, Registers
from invivo.targets.api.control import CALL_SECONDS
from invivo.targets.api.model import Reading
from invivo.targets.api.protocols import Scope
from invivo.targets.native.linux.control import results, unwinding
from invivo.targets.native.linux.control.results import HiddenResultError
from invivo.targets.native.linux.control.traced_process import TracedProcess
from invivo.targets.native.symbols.gdb.evaluation import with_names
from invivo.targets.native.symbols.gdb.reader import gdb_limits

_FUTEX = 202
_ABANDONED = "a call was abandoned midway: what it had changed or locked by then stays so"


class _FailedCallError(Exception):
    """The message says how a call came out, if not by returning."""


class CallingEvaluation:
    """One expression, in a process that is stopped for the user."""

    def __init__(self, traced: TracedProcess) -> None:
        self._traced = traced
        self._reader = traced.reader
        self._notes: tuple[str, ...] = ()
        self._tid = 0
        self._seconds_left: float = CALL_SECONDS

    async def evaluate(self, expression: Expression, scope: Scope, limits: Limits) -> Reading:
        reader, target, tree = self._reader, self._traced.target, nodes.to_data(expression.tree)
        await reader.refresh()
        snapshot, unwinder, self._tid, frame = await target.enter(scope)
        sp = next(each.registers["rsp"] for each in snapshot.threads if each.id == self._tid)
        await reader.ask("begin_calling", text=expression.text, tree=tree, sp=sp - RED_ZONE)
        request = {"frame": frame.index, "limits": gdb_limits(limits)}
        ask = partial(reader.ask, "go_on_calling", exported=self._exported(expression), **request)
        try:
            while "call" in (found := (await with_names(target.index, [expression], ask))[0]):
                await self._make(found["call"])
                await reader.refresh(modules=False)
                unwinder.look_at(self._tid)
            found.pop("unknown", None)
            (value,) = reader.values([[found]])[0]
        except HiddenResultError as error:
            value = Value(expression.text, status=error.args[0], note=error.args[1])
        except _FailedCallError as error:
            value = Value(expression.text, status=Status.UNREADABLE, note=str(error))
        return Reading((value,), False, self._tid, frame, notes=(*unwinder.notes, *self._notes))

    def _exported(self, expression: Expression) -> dict[str, int]:
        calls = (x for x in nodes.walk(expression.tree) if isinstance(x, nodes.Call))
        found = {each.name: self._address_of(each.name) for each in calls if not each.receiver}
        return {name: address for name, address in found.items() if address}

    def _address_of(self, name: str) -> int:
        # The dynamic loader has private copies of some of the C library's functions.
        modules = (x for x in self._reader.modules.by_relevance() if not x.name.startswith("ld-"))
        found = ((each, each.address_of(name.encode())) for each in modules)
        return next((at for each, at in found if at and at in each.section(".text")), 0)

    async def _make(self, plan: dict[str, Any]) -> None:
        write, signature = self._traced.process.write, signature_from_data(plan["signature"])
        result, names = signature.result, None
        if result:
            names = results.result_registers(result, plan["is_long_double"])
        if plan["is_long_double"]:
            signature = dataclasses.replace(signature, result=None)
        registers, stack = _passed(signature, list(map(bytes.fromhex, plan["arguments"])))
        if result and not names:
            registers["rdi"] = plan["result_at"]
        address = plan["address"]
        if plan["is_indirect"]:
            address = (await self._run(plan, address, {}))["rax"]
        for start, data in plan["writes"]:
            write(start, bytes.fromhex(data))
        returned = await self._run(plan, address, registers, stack)
        if result and names:
            write(plan["result_at"], results.result_bytes(result, names, returned))

    async def _run(
        self, plan: dict[str, Any], address: int, registers: Registers, stack: bytes = b""
    ) -> Registers:
        bottom = (plan["sp"] - len(stack)) & -64
        if stack:
            self._traced.process.write(bottom, stack)
        began = time.monotonic()
        outcome = await self._ask(
            {**registers, "rip": address, "rsp": bottom - 8}, self._seconds_left
        )
        self._seconds_left -= time.monotonic() - began
        if outcome.kind == "returned":
            return outcome.registers
        raise _FailedCallError(await self._explain(outcome, f"`{plan['name']}`", bottom - 8))

    async def _ask(self, registers: Registers, seconds: float) -> Outcome:
        runtime = {name: self._reader.modules.address_of(name.encode()) or 0 for name in RUNTIME}
        request = Request(registers, runtime, seconds)
        try:
            return await self._traced.supervisor.call(self._traced.pid, self._tid, request)
        except OSError as error:
            what = f"thread {self._tid} cannot make a call now: {error.strerror}"
            raise InvivoError(Code.BUSY, what, "Step once, or give another `thread`") from None

    async def _explain(self, outcome: Outcome, name: str, sp: int) -> str:
        if outcome.kind == "ended":
            return f"{name} ended the thread or the program; `control` tells how"
        await self._reader.refresh()
        if outcome.kind == "threw":
            reason = await unwinding.describe(self._traced, outcome.detail)
            await self._discard(outcome.detail, sp, is_panic=reason == unwinding.PANICKED)
            return name + reason.removeprefix("it")
        self._notes = (_ABANDONED,)
        where = await self._place(outcome.registers)
        if outcome.kind == "jumped":
            return f"{name} was about to leave by longjmp{where}"
        if outcome.kind == "crashed":
            fault = linux.parse_siginfo(bytes.fromhex(outcome.detail))
            return f"{name} crashed with {signal.Signals(fault.number).name}{where}"
        if outcome.registers["orig_rax"] == _FUTEX:
            where += "; it waits for another thread, and those stay stopped"
        return f"{name} ran past the limit of {CALL_SECONDS} s{where}"

    async def _discard(self, exception: int, sp: int, is_panic: bool) -> None:
        """Do as a handler does, so that the runtime no longer takes the thread for unwinding."""
        modules, functions = self._reader.modules, self._traced.target.index.functions
        handlers = [modules.address_of(each) for each in (b"__cxa_begin_catch", b"__cxa_end_catch")]
        if is_panic:
            in_rust = (each for each in modules.loaded if each.binary and each.binary.is_rust)
            found = [
                x for each in in_rust for x in await functions(each, "std::panicking::*::cleanup")
            ]
            handlers = [address for _name, address in found[:1]]
        for address in filter(None, handlers):
            await self._ask({"rip": address, "rsp": sp, "rdi": exception}, CALL_SECONDS)

    async def _place(self, registers: Registers) -> str:
        """The user's line in the abandoned call, whose frames are still in the memory."""
        with self._reader.looking_at(self._traced.process.read, registers):
            stack = await self._reader.ask("stack", limit=32)
        own = (x for x in map(self._traced.place, stack["frames"]) if x.file and not x.library)
        if (frame := next(own, None)) is None:
            return ""
        return f" at {frame.file.rpartition('/')[2]}:{frame.line} in {frame.function}"


def _passed(signature: Signature, arguments: list[bytes]) -> tuple[Registers, bytes]:
    """The registers, and what lies above the return address."""
    registers, stack = {}, bytearray()
    places = locate_parameters(signature)
    for parameter, place, data in zip(signature.parameters, places, arguments, strict=True):
        if place.reason:
            raise HiddenResultError(
                Status.UNSUPPORTED, f"an argument cannot be passed: {place.reason}"
            )
        if place.stack is not None:
            stack = stack.ljust(place.stack - 8, b"\0") + data
        for name, offset in zip(place.registers, results.offsets_of(parameter), strict=False):
            registers[name] = int.from_bytes(data[offset : offset + 8], "little")
    # A function with `...` is told how many vector registers it has been passed.
    registers["rax"] = sum(name.startswith("xmm") for name in registers)
    return registers, bytes(stack)
