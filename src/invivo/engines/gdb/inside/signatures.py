"""Describes a function's signature, in the form of `formats.signatures`, and its callers."""

from __future__ import annotations

import re
from contextlib import suppress

import gdb

from . import c_passing, locations, rust_passing, symbols
from .console import console
from .problems import Json
from .trace_shapes import shape_of

_CLONE = re.compile(r"\.(?:isra|constprop|llvm|argprom|specialized)\b")
_CONSTANTS_ONLY = re.compile(r"(?!.*\.(?:isra|llvm|argprom|specialized)\b).*\.constprop\b.*")
_WHOLE_NUMBERS = ("integer", "bool", "enum")
_CONSTANT = re.compile(r"(?:a constant with value|the constant) (-?\d+)(?: \(0x\w+\))?")
_SCOPE_ENTRY = re.compile(r"^Symbol (\S+) is (.*?)(?:, length \d+)?\.$", re.MULTILINE | re.DOTALL)
_RANGE = re.compile(r"Range (0x\w+)-(0x\w+): (.*?)(?=\n *(?:Range|Base)|\Z)", re.DOTALL)
_IN_A_REGISTER = re.compile(r"a variable in \$(\w+)(?: \[\d+-byte piece\])?")


def describe(functions: list[tuple[str, int]]) -> list[Json]:
    """Return the `file` and `signature` of each function that has debug information."""
    found: list[Json] = [{} for _function in functions]
    for entry, (name, address) in zip(found, functions):
        symbol = symbols.function_at(address)
        with suppress(gdb.error, RuntimeError):
            if symbol and symbol.symtab and not symbol.symtab.filename.endswith((".S", ".s")):
                signature = _signature(symbol, address, name)
                entry.update(file=symbol.symtab.fullname(), signature=signature)
    return found


def callers(address: int) -> list[Json]:
    """The place of the call that returns to `address`, then those that it was inlined into."""
    place, block = gdb.find_pc_line(address - 1), gdb.block_for_pc(address - 1)
    symtab, line, found = place.symtab, place.line, []
    while block is not None:
        if function := block.function:
            where = {"file": symtab.fullname(), "line": line} if symtab and line else {}
            found.append({"function": locations.bare_name(function), **where})
            # gdb gives an inlined function the place of its call.
            symtab, line = function.symtab, function.line
        block = block.superblock
    return found or [{"function": symbols.linker_symbol(address - 1)[0]}]


def _signature(function: gdb.Symbol, address: int, name: str) -> Json:
    block = symbols.function_block(address)
    producer = (function.symtab.producer or "") if function.symtab else ""
    is_rust = "rustc" in producer
    places = _places(block, address) if block else {}
    # LLVM drops the arguments and results of a private function without renaming it.
    is_private = "clang" in producer and gdb.lookup_global_symbol(function.name) is None
    is_optimised = bool(places) or not (is_rust or _has_a_plain_start(address))
    is_rearranged = bool(_CLONE.search(name)) or (is_private and is_optimised)
    parameters = []
    for label, kind in _declared(function, block, is_rearranged):
        parameter = parameter_of(label, kind, producer)
        stated = places.get(label, [])
        is_a_constant = len(stated) == 1 and stated[0].startswith("=")
        words = len(parameter.get("offsets", ())) or -(-kind.sizeof // 8)
        if is_a_constant and parameter["shape"].get("slot", {}).get("encoding") in _WHOLE_NUMBERS:
            parameter["stated"] = stated
        elif stated and len(stated) == words and parameter["passing"] != ["reference"]:
            parameter["stated"] = ["unknown"] if is_a_constant else stated
        elif is_rearranged:
            parameter["stated"] = stated if stated == ["optimized_out"] else ["unknown"]
        parameters.append(parameter)
    assert function.type is not None
    returned = function.type.target()
    if returned.strip_typedefs().code == gdb.TYPE_CODE_VOID or (is_rust and not returned.sizeof):
        return {"parameters": parameters, "result": None}
    result = parameter_of("result", returned, producer, result_of=address)
    # Propagating constants changes the parameters alone.
    if is_rearranged and not _CONSTANTS_ONLY.fullmatch(name):
        is_in_one_register = result["passing"] in (["integer"], ["float"])
        result["stated"] = ["if_used" if is_in_one_register else "unknown"]
    return {"parameters": parameters, "result": result}


def _declared(
    function: gdb.Symbol, block: gdb.Block | None, is_rearranged: bool
) -> list[tuple[str, gdb.Type]]:
    """The parameters in order. Those without a name have no symbol, but take a register too.

    A name that could belong to several parameters of one type is given to each, with a `?`.
    """
    named = [(x.name, x.type) for x in block or () if x.is_argument and x.type is not None]
    assert function.type is not None
    kinds = [each.type for each in function.type.fields() if each.type is not None]
    if is_rearranged or len(kinds) <= len(named):
        return named
    wanted, present = [_bare(kind) for _name, kind in named], list(map(_bare, kinds))
    earliest = _positions(wanted, present)
    latest = [len(kinds) - 1 - x for x in reversed(_positions(wanted[::-1], present[::-1]))]
    names: list[list[str]] = [[] for _kind in kinds]
    for (name, kind), first, last in zip(named, earliest, latest):
        for position in (x for x in range(first, last + 1) if present[x] == _bare(kind)):
            names[position].append(name if first == last else f"{name}?")
    return [(" or ".join(each), kind) for each, kind in zip(names, kinds)]


def _bare(kind: gdb.Type) -> str:
    return str(kind.strip_typedefs().unqualified())


def _positions(wanted: list[str], present: list[str]) -> list[int]:
    """The earliest places at which `present` has all of `wanted`, in order."""
    rest = iter(enumerate(present))
    found = (next((at for at, each in rest if each == one), None) for one in wanted)
    return [at for at in found if at is not None]


def _has_a_plain_start(address: int) -> bool:
    """Whether the function sets up its frame first, as clang's do without optimisation."""
    code = bytes(gdb.selected_inferior().read_memory(address, 8))
    return b"\x55\x48\x89\xe5" in code


def _places(block: gdb.Block, address: int) -> dict[str, list[str]]:
    """The registers of those parameters that the debug information places at the very entry."""
    found: dict[str, list[str]] = {}
    try:
        scopes = console(f"info scope *{address:#x}")
    except gdb.error:
        # gdb cannot print every expression that it can evaluate.
        return found
    # The scopes come innermost first, and an inlined call can begin at the entry too.
    for name, text in _SCOPE_ENTRY.findall(scopes):
        found.pop(name, None)
        if text.startswith("multi-location"):
            ranges = _RANGE.findall(text)
            text = next((x for a, b, x in ranges if int(a, 16) <= address < int(b, 16)), "")
        parts = [_IN_A_REGISTER.fullmatch(each.strip()) for each in text.split(", and ")]
        if all(parts):
            found[name] = [each[1].replace("ymm", "xmm") for each in parts if each]
        elif constant := _CONSTANT.fullmatch(text.strip()):
            found[name] = [f"={constant[1]}"]
        elif text.startswith("optimized out"):
            found[name] = ["optimized_out"]
    names = {each.name for each in block if each.is_argument}
    return {name: place for name, place in found.items() if name in names}


def parameter_of(
    name: str, declared: gdb.Type, producer: str, result_of: int | None = None
) -> Json:
    kind, is_rust = declared.strip_typedefs(), "rustc" in producer
    found = {"name": name, "shape": shape_of(declared, is_rust), "alignment": kind.alignof}
    if is_rust:
        return {**found, **rust_passing.passing(kind, producer, result_of)}
    return {**found, "passing": c_passing.passing(kind, result_of is not None)}
