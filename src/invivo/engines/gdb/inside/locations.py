"""Resolves breakpoint locations and a stepping thread's position. The server does the rest."""

from __future__ import annotations

import re

import gdb

from . import frames, scope, symbols
from .console import console
from .problems import Json

_MAX_BASES = 64


def _resolve(**where: object) -> list[Json]:
    """Resolve locations, past any prologue, with a gdb breakpoint that is never inserted."""
    try:
        made = gdb.Breakpoint(internal=True, **where)  # type: ignore[call-overload]
    except (gdb.error, RuntimeError):
        return []
    try:
        return [
            {
                "address": each.address,
                "function": _function_name(each.address) or _readable(each),
                "file": each.fullname or "",
                "line": each.source[1] if each.source else None,
            }
            for each in made.locations
            if not (each.function or "").endswith("@plt")
        ]
    finally:
        made.delete()


def _function_name(address: int) -> str:
    """Name the function at an address. A location's own name can be mangled."""
    block = gdb.block_for_pc(address)
    while block is not None and block.function is None:
        block = block.superblock
    return bare_name(block.function) if block and block.function else ""


def _readable(location: gdb.BreakpointLocation) -> str:
    name = location.function or ""
    return symbols.linker_symbol(location.address)[0] if name.startswith("_Z") else name


def bare_name(function: gdb.Symbol) -> str:
    return re.sub(r"(?<!operator)\([^()]*\)(?: const)?$", "", function.print_name)


def of_line(file: str, line: int) -> list[Json]:
    return _resolve(source=file, line=line)


def is_known(file: str) -> bool:
    pattern = re.sub(r"\W+", ".*", file.rpartition("/")[2], flags=re.ASCII)
    listed = re.split(r", |\n", console(f"info sources -basename -- {pattern}"))
    return any(f"/{each}".endswith(f"/{file}") for each in listed)


def function_locations(name: str) -> list[Json]:
    return _resolve(function=name)


def unknown_names(places: list[tuple[int, int]], names: list[str]) -> list[list[str]]:
    """For each address and frame, the names that are no variable, member of `this` or global."""
    found = []
    for address, index in places:
        block = gdb.block_for_pc(address)
        while block is not None and index:
            index -= 1 if block.function else 0
            block = block.superblock
        found.append([each for each in names if not (block and _is_visible(each, block))])
    return found


def _is_visible(name: str, block: gdb.Block) -> bool:
    symbol, is_of_this = gdb.lookup_symbol(name, block)
    if symbol is None or symbol.symtab is None:
        return is_of_this
    if scope.is_of_an_outer_function(symbol, block):
        return False
    unit = symbol.symtab.static_block()
    if unit.start <= block.start < unit.end:
        return True
    # The C library has functions and private variables with the most common names.
    return not symbol.is_function and gdb.lookup_global_symbol(name) is not None


def position(limit: int) -> Json:
    """Return the address range of the current line, and `limit` frames with their `rsp`."""
    place = gdb.find_pc_line(gdb.newest_frame().pc())
    span = [place.pc, place.last + 1] if place.last is not None and place.pc else []
    found: list[object] = []
    # To leave `main`, a thread needs its caller.
    with gdb.with_parameter("backtrace past-main", True):
        frame: gdb.Frame | None = gdb.newest_frame()
        while frame is not None:
            # What made a tail call has no frame left, and is never returned to.
            if frame.type() != gdb.TAILCALL_FRAME:
                sp, physical = int(frame.read_register("rsp")), frame.type() != gdb.INLINE_FRAME
                found.append([frames.describe(frame.level(), frame), sp, physical])
            try:
                frame = frame.older() if len(found) < limit else None
            except gdb.error:
                break
    return {"span": span, "frames": found}


def thrown(type_info: int, thrown_object: int) -> Json:
    """Return a C++ exception's type and its bases, and the message of a standard one."""
    names: list[str] = []
    pending = [(type_info, 0)]
    message, nested_at = "", None
    while pending and len(names) < _MAX_BASES:
        address, offset = pending.pop(0)
        names.append(readable_type(_string(_word(address + 8))))
        if names[-1] in ("std::logic_error", "std::runtime_error"):
            message = _string(_word(thrown_object + offset + 8))
        if names[-1] == "std::nested_exception":
            nested_at = offset
        # The Itanium ABI has one layout for a single base and one for several.
        layout = symbols.object_at(_word(address))
        if "__si_class_type_info" in layout:
            pending.append((_word(address + 16), offset))
        elif "__vmi_class_type_info" in layout:
            count = min(_word(address + 16) >> 32, _MAX_BASES)
            entries = range(address + 24, address + 24 + 16 * count, 16)
            pending += [(_word(each), offset + (_word(each + 8) >> 8)) for each in entries]
    return {"types": names, "message": message, "nested_at": nested_at}


def readable_type(mangled: str) -> str:
    mangled = mangled.lstrip("*")
    if not re.fullmatch(r"\w+", mangled):
        return mangled
    return console(f"demangle -l c++ _ZTS{mangled}").strip().removeprefix("typeinfo name for ")


def _word(address: int) -> int:
    return int.from_bytes(bytes(gdb.selected_inferior().read_memory(address, 8)), "little")


def _string(address: int) -> str:
    try:
        text = gdb.Value(address).cast(gdb.lookup_type("char").pointer())
        return text.string(errors="backslashreplace")[:2000]
    except gdb.error:
        return ""
