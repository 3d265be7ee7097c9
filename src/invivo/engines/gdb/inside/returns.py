"""`$return`: where a call will leave its result, and expressions that use it.

At the return, the server shows gdb the thread as it was when the call began, so the parameters are
found as in any frame.
"""

from __future__ import annotations

import re
from contextlib import suppress
from functools import cache

import gdb

from . import evaluate, frames, scope, signatures, symbols
from .interpreter import Interpreter
from .problems import BadValueError, Json, RefusedError
from .records import REFERENCES, bare, pointer_to

_RESULT = "$return"
_LARGEST_PARAMETER = 4096
_LOOK_AHEAD = 24
_SPELLINGS = {"rax": r"[re]?ax|al", "rdx": r"[re]?dx|dl", "rdi": r"[re]?di|dil"}
_WIDENS_RAX = {"cwde": "rax", "cdqe": "rax", "cdq": "rdx", "cqo": "rdx"}
_OVERWRITES = re.compile(r"v?mov|lea|set|pop|v?cvt")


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
    entry = int(pointer_to(function.value()))
    return {
        **found,
        "signature": signature_at(entry),
        "is_long_double": is_long_double(_result_type(called)),
        "is_rust": called.language() == "rust",
        "read_by_caller": _read_at(return_address),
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


def _instruction(address: int) -> tuple[str, list[str], int]:
    """Its mnemonic, its operands, and the address of the next one."""
    found = gdb.selected_inferior().architecture().disassemble(address)[0]
    mnemonic, _, operands = re.sub(r"\s*[#<].*", "", str(found["asm"])).partition(" ")
    return mnemonic, operands.strip().split(","), address + int(found["length"])


@cache
def _read_at(address: int) -> list[str]:
    """The registers of a result that this code is seen to read before it changes them."""
    undecided, read = {"rax", "rdx", "xmm0", "xmm1"}, []
    for _count in range(_LOOK_AHEAD):
        mnemonic, (first, *others), address = _instruction(address)
        if mnemonic.startswith(("call", "ret", "ud2", "int3")):
            break
        if mnemonic == "jmp":
            if not first.startswith("0x"):
                break
            address = int(first, 16)
            continue
        if widened := _WIDENS_RAX.get(mnemonic):
            mnemonic, first, others = "mov", widened, ["rax"]
        clears = "xor" in mnemonic and set(others) == {first}
        for register in sorted(undecided):
            named = re.compile(rf"\b(?:{_SPELLINGS.get(register, register)})\b")
            is_set = named.fullmatch(first) and _OVERWRITES.match(mnemonic)
            sources = [] if clears else others if is_set else [first, *others]
            if any(map(named.search, sources)) and "nop" not in mnemonic:
                read.append(register)
            elif not named.fullmatch(first):
                continue
            undecided.remove(register)
    return read


@cache
def _keeps_rdi(entry: int, pc: int) -> bool:
    """Whether the first parameter is still in its register."""
    for _count in range(_LOOK_AHEAD):
        if entry == pc:
            return True
        mnemonic, operands, entry = _instruction(entry)
        if re.fullmatch(_SPELLINGS["rdi"], operands[0]) or mnemonic.startswith(("call", "j")):
            break
    return False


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
