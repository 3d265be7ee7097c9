"""Compiles a probe's `when`, so that the supervisor can decide it at the hit."""

from typing import Any

from invivo.core.expressions import Expression, nodes
from invivo.formats import x86_64
from invivo.targets.native.symbols.gdb.evaluation import with_names
from invivo.targets.native.symbols.gdb.reader import Reader
from invivo.targets.native.symbols.gdb.symbol_index import SymbolIndex
from invivo.targets.native.symbols.gdb.tls import thread_locals

# gdb looks names up in a frame, so it is shown a model thread that stands at the probe. Each
# register holds a marker that no real address is near, and each word there holds its own address
# plus `_LOADED`. An address that gdb computes then tells which register and loads led to it.
_SPACING = 1 << 48
_LOADED = 1 << 56
_MARKERS = {name: number * _SPACING for number, name in enumerate(x86_64.NAMES, 1)}


async def compile_condition(
    reader: Reader, index: SymbolIndex, expression: Expression, address: int
) -> object | None:
    """Data for `engines.ptrace.conditions.load`, or None if only the server can decide.

    It holds for this code address, and for as long as the same modules are loaded.
    """
    if not reader.is_ready:
        await reader.refresh()
    tree = nodes.to_data(expression.tree)
    model = {
        "markers": _MARKERS,
        "spacing": _SPACING,
        "loaded": _LOADED,
        "thread_locals": _thread_locals_offset(reader),
    }
    arch = reader.image.arch
    registers = {**_MARKERS, **dict.fromkeys(arch.vector_registers, 0), arch.pc_register: address}
    answer: dict[str, Any] = {}

    def read(start: int, size: int) -> bytes:
        return reader.image.read(start, size) if start < _SPACING // 2 else _words(start, size)

    async def ask(**names: dict[str, str]) -> list[dict[str, Any]]:
        with reader.looking_at(read, registers):
            answer.update(await reader.ask("compile_condition", tree=tree, model=model, **names))
        return [{"unknown": name, "note": ""} for name in answer["unknown"]]

    await with_names(index, [expression], ask)
    compiled: object | None = answer["compiled"]
    return compiled


def _thread_locals_offset(reader: Reader) -> int | None:
    program, pointer = reader.modules.program, reader.image.arch.thread_pointer(_MARKERS)
    start = thread_locals(reader.modules, program, pointer, _words) if program else None
    return None if start is None else start - pointer


def _words(start: int, size: int) -> bytes:
    addresses = range(start - start % 8, start + size, 8)
    words = b"".join(((each + _LOADED) % (1 << 64)).to_bytes(8, "little") for each in addresses)
    return words[start % 8 :][:size]
