"""`$return`: where a call will leave its result, and expressions that use it.

At the return, the server shows gdb the thread as it was when the call began, so the parameters are
found as in any frame.
"""

from __future__ import annotations

import re
from contextlib import suppress
from functools import cache

import gdb

from . import evaluate, frames, result_use, scope, signatures, symbols
from .interpreter import Interpreter
from .problems import BadValueError, Json, RefusedError
from .records import REFERENCES, bare, pointer_to

_RESULT = "$return"
_LARGEST_PARAMETER = 4096
_LONGEST_PROLOGUE = 256
_MAY_CHANGE_RDI = re.compile(r"call|j|rep|\w+ +(?:[re]?di|dil)\b")


def call_in_progress(frame: int) -> Json | None:
    """Where a call returns to, and the memory of its parameters. None if it is inlined."""
    called = frames.frame_at(frame)
    if called.type() == gdb.INLINE_FRAME:
        return None
    with gdb.with_parameter("backtrace past-main", True):
        caller = called.older()
        while caller is not None and caller.type() == gdb.TAILCALL_FRAME:
            caller = caller.older()
        if caller is None:
            raise RefusedError("unsupported", "its caller cannot be found", "Probe a line instead")
        return_address, base = caller.pc(), int(caller.read_register("rsp"))
    parameters = []
    for variable in scope.visible(called).values():
        with suppress(BadValueError, gdb.error):
            if variable.symbol.is_argument:
                value = variable.symbol.value(called)
                size = min(value.type.sizeof, _LARGEST_PARAMETER)
                parameters.append((int(pointer_to(value)), size))
    found = {"return_address": return_address, "base": base, "parameters": parameters}
    if (function := called.function()) is None:
        return {**found, "signature": None}
    if "{async_fn_env" in str(_result_type(called)):
        what = f"it returns a future; `{function.name}::{{async_fn#0}}` has each poll's result"
        raise RefusedError("unsupported", what, "Probe that")
    entry = int(pointer_to(function.value()))
    return {
        **found,
        "signature": signature_at(entry),
        "is_long_double": is_long_double(_result_type(called)),
        "is_rust": called.language() == "rust",
        "read_by_caller": _is_used(entry, return_address),
        "keeps_rdi": _keeps_rdi(entry, called.pc()),
    }


@cache
def signature_at(entry: int) -> Json | None:
    return signatures.describe([(symbols.linker_symbol(entry)[0], entry)])[0].get("signature")


def is_long_double(kind: gdb.Type) -> bool:
    return kind.strip_typedefs().name == "long double"


def _result_type(frame: gdb.Frame) -> gdb.Type:
    function = frame.function()
    assert function is not None
    assert function.type is not None
    return function.type.target()


@cache
def _is_used(entry: int, return_address: int) -> list[str]:
    registers = "rax", "rdx", "xmm0", "xmm1"
    return [each for each in registers if result_use.is_used(entry, return_address, each)]


@cache
def _keeps_rdi(entry: int, pc: int) -> bool:
    """Whether the first parameter is still in its register."""
    if not 0 <= pc - entry < _LONGEST_PROLOGUE:
        return False
    code = gdb.selected_inferior().architecture().disassemble(entry, pc)[:-1]
    return not any(_MAY_CHANGE_RDI.match(str(each["asm"])) for each in code)


class _AtReturn(Interpreter):
    """Knows `$return`, and no local variable but the parameters."""

    def __init__(
        self, index: int, modules: dict[str, str], aliases: dict[str, str], result_at: int
    ) -> None:
        super().__init__(index, modules, aliases)
        kind = _result_type(frames.frame_at(index))
        self._result = gdb.Value(result_at).cast(kind.pointer())

    def value(self, node: Json) -> gdb.Value:
        if node["node"] != "Name" or node["scope"]:
            return super().value(node)
        if node["name"] == _RESULT:
            result = self._result.dereference()
            return result.referenced_value() if bare(result).code in REFERENCES else result
        if (variable := self.locals.get(node["name"])) and _is_gone(variable.symbol):
            raise BadValueError(f"`{node['name']}` is gone at the return; only parameters are kept")
        return super().value(node)

    def look_up(self, node: Json) -> scope.Variable | gdb.Symbol | None:
        if node["name"] == _RESULT:
            assert self._frame is not None
            return self._frame.function()
        return super().look_up(node)


def _is_gone(symbol: gdb.Symbol) -> bool:
    is_lasting = symbol.addr_class in (gdb.SYMBOL_LOC_STATIC, gdb.SYMBOL_LOC_CONST)
    return not (symbol.is_argument or is_lasting)


def evaluate_at_return(
    expressions: list[tuple[str, Json]],
    frame: int,
    limits: Json,
    modules: dict[str, str],
    aliases: dict[str, str],
    result_at: int,
) -> list[Json]:
    interpreter = _AtReturn(frame, modules, aliases, result_at)
    return evaluate.values_of(interpreter, expressions, limits)
