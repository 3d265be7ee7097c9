"""A call in progress, whose result is read by the System V ABI once it has returned."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from invivo.core.expressions import RESULT, Expression, nodes
from invivo.core.values import Limits, Status, Value
from invivo.formats.signatures import Parameter, locate_result, signature_from_data
from invivo.formats.x86_64 import RED_ZONE, Registers
from invivo.targets.native.linux.control.traced_process import TracedProcess
from invivo.targets.native.symbols.gdb.evaluation import with_names
from invivo.targets.native.symbols.gdb.reader import gdb_limits

# The part of a frame that is kept besides the parameters. It has the registers that it saved.
_FRAME_TOP = 1024
_LARGEST_IN_REGISTERS = 16
_MAY_BE_DROPPED = "the compiler may have dropped it, as this caller is not seen to use it"


class HiddenResultError(Exception):
    """Where a result is cannot be known. The arguments are the status and the note."""


class BegunCall:
    """A `CallInProgress`. `found` is the answer to gdb's `call_in_progress`."""

    popped = 0

    def __init__(
        self, traced: TracedProcess, registers: Registers, frame: int, found: dict[str, Any]
    ) -> None:
        self.return_address: int = found["return_address"]
        self.base: int = found["base"]
        self._registers, self._frame, self._found = registers, frame, found
        bottom = max(registers["rsp"] - RED_ZONE, self.base - _FRAME_TOP)
        spans = [(bottom, self.base - bottom), *found["parameters"]]
        self._memory = [(start, traced.process.read(start, size)) for start, size in spans]

    async def evaluate(
        self, returned: Any, expressions: Sequence[Expression], limits: Limits
    ) -> tuple[Value, ...]:
        """`returned` is a `GdbThread`."""
        try:
            if (result := self._result()) is None:
                return tuple(map(_of_nothing, expressions))
            address, data = self._place_of(result, returned.state.registers)
        except HiddenResultError as error:
            status, note = error.args
            return tuple(Value(each.text, status=status, note=note) for each in expressions)
        traced: TracedProcess = returned.traced
        trees = [(each.text, nodes.to_data(each.tree)) for each in expressions]
        request = {"expressions": trees, "frame": self._frame, "limits": gdb_limits(limits)}
        ask = partial(traced.reader.ask, "evaluate_at_return", result_at=address, **request)
        read = partial(_read_over, traced, [*self._memory, (address, data)])
        with traced.reader.looking_at(read, self._registers):
            values = await with_names(traced.target.index, expressions, ask)
            for each in values:
                each.pop("unknown", None)
            return traced.reader.values([values])[0]

    def _result(self) -> Parameter | None:
        if self._found["signature"] is None:
            note = "the function has no debug information; `trace` it with `signatures`"
            raise HiddenResultError(Status.UNSUPPORTED, note)
        return signature_from_data(self._found["signature"]).result

    def _place_of(self, result: Parameter, registers: Registers) -> tuple[int, bytes]:
        """Its address. One in registers is given a place below the frame, and its bytes too."""
        found = self._found
        names = result_registers(result, found["is_long_double"])
        # An optimiser may change a function whose callers it all knows.
        parameters = found["signature"]["parameters"]
        is_plain = parameters and not any(each.get("stated") for each in parameters)
        may_differ = bool(result.stated) or (found["is_rust"] and not is_plain)
        if not names and not may_differ:
            return registers["rax"], b""
        # Rust passes the address in any case. Elsewhere, the returned one must confirm it.
        is_passed = found["is_rust"] or registers["rax"] == self._registers["rdi"]
        if not names and found["keeps_rdi"] and is_passed:
            return self._registers["rdi"], b""
        if may_differ and not (names and set(names) <= set(found["read_by_caller"])):
            raise HiddenResultError(Status.OPTIMIZED_OUT, _MAY_BE_DROPPED)
        address = (self._registers["rsp"] - RED_ZONE - _LARGEST_IN_REGISTERS) & -16
        return address, result_bytes(result, names, registers)


def result_registers(result: Parameter, is_long_double: bool) -> Sequence[str]:
    """Where the ABI has a result. None are named for one in memory."""
    if is_long_double:
        return ["st0"]
    location = locate_result(Parameter(result.name, result.shape, result.passing))
    if location.reason:
        note = f"the ABI hides how a {result.shape.type} is returned"
        raise HiddenResultError(Status.UNSUPPORTED, note)
    return () if location.is_indirect else location.registers


def result_bytes(result: Parameter, names: Sequence[str], registers: Registers) -> bytes:
    data, width = bytearray(result.shape.size), 16 if names == ["st0"] else 8
    for name, offset in zip(names, offsets_of(result), strict=False):
        data[offset : offset + width] = registers[name].to_bytes(16, "little")[:width]
    return bytes(data[: result.shape.size])


def offsets_of(value: Parameter) -> Sequence[int]:
    """Where in a value the content of each of its registers lies."""
    return value.offsets or (0, 8)


def _of_nothing(expression: Expression) -> Value:
    if expression.tree == nodes.Name(RESULT):
        return Value(expression.text, "void", text="void")
    return Value(expression.text, status=Status.UNSUPPORTED, note="the function returns nothing")


def _read_over(
    traced: TracedProcess, earlier: Sequence[tuple[int, bytes]], address: int, size: int
) -> bytes:
    data = bytearray(traced.process.read(address, size))
    for start, content in earlier:
        first, last = max(start, address), min(start + len(content), address + len(data))
        if first < last:
            data[first - address : last - address] = content[first - start : last - start]
    return bytes(data)
