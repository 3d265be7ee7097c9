"""Resolves names to symbols and types. An ambiguous name is an error."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from functools import cache

import gdb

from .console import READS_XML
from .problems import BadValueError, UnknownNameError
from .records import pointer_to

PROGRAM = "program"
RUST_NUMBER = re.compile(r"[iu](?:8|16|32|64|128|size)|f32|f64")

_PRIMITIVES = {
    **{f"i{bits}": name for bits, name in ((8, "signed char"), (16, "short"), (32, "int"))},
    **{f"u{bits}": f"unsigned {name}" for bits, name in ((8, "char"), (16, "short"), (32, "int"))},
    **dict.fromkeys(("i64", "isize", "ssize_t", "intptr_t"), "long"),
    **dict.fromkeys(("u64", "usize", "size_t", "uintptr_t"), "unsigned long"),
    "f32": "float",
    "f64": "double",
    "unsigned": "unsigned int",
}
_PRIMITIVES.update({f"int{bits}_t": _PRIMITIVES[f"i{bits}"] for bits in (8, 16, 32, 64)})
_PRIMITIVES.update({f"uint{bits}_t": _PRIMITIVES[f"u{bits}"] for bits in (8, 16, 32, 64)})
_WIDEST = {
    **dict.fromkeys(("i128", "__int128", "signed __int128", "__int128_t"), True),
    **dict.fromkeys(("u128", "unsigned __int128", "__uint128_t"), False),
}
_runtime: set[str] = set()


def reset(runtime: list[str]) -> None:
    _runtime.update(runtime)
    find_global.cache_clear()
    _find_type.cache_clear()
    rust_number.cache_clear()


def module_of(objfile: gdb.Objfile) -> str:
    """The name by which the server knows this file."""
    owner = objfile.owner or objfile
    is_program = owner.progspace is not None and owner.filename == owner.progspace.filename
    return PROGRAM if is_program else owner.username or ""


def module_of_symbol(symbol: gdb.Symbol) -> str:
    return module_of(symbol.symtab.objfile) if symbol.symtab else ""


def language_at(frame: gdb.Frame | None) -> str:
    """The frame's language. Without a frame, or in the runtime's libraries, it is the program's."""
    function = frame.function() if frame else None
    if frame and function is not None and module_of_symbol(function) not in _runtime:
        return str(frame.language())
    main = gdb.lookup_global_symbol("main")
    if main is None or main.symtab is None:
        # Rust's own `main` is inside its crate.
        usize = _lookup_type("usize", None)
        return "rust" if usize is not None and usize.code == gdb.TYPE_CODE_INT else "c++"
    return {".c": "c", ".rs": "rust"}.get(os.path.splitext(main.symtab.filename)[1], "c++")


@cache
def find_global(name: str, module: str = "", file: str = "") -> gdb.Symbol | None:
    """Find a symbol outside any function. The program's own win over its libraries'."""
    statics = list(gdb.lookup_static_symbols(name))
    if not module and not file:
        # libc's private `state` or `buffer` must not stand in for a misspelt name.
        statics = [each for each in statics if module_of_symbol(each) not in _runtime]
    if module:
        exported = [x.lookup_global_symbol(name) for x in gdb.objfiles() if module_of(x) == module]
    else:
        exported = [gdb.lookup_global_symbol(name)]
    found = [*statics, *filter(None, exported)]
    found = [each for each in found if each.addr_class != gdb.SYMBOL_LOC_TYPEDEF]
    if module:
        found = [each for each in found if module_of_symbol(each) == module]
    elif file:
        found = [each for each in found if f"/{each.symtab.fullname()}".endswith(f"/{file}")]
    else:
        found = [each for each in found if module_of_symbol(each) == PROGRAM] or found
    variables = {_place(each): each for each in found if each.is_variable}
    if len(variables) > 1:
        files = sorted({os.path.basename(each.symtab.filename) for each in variables.values()})
        note = f"`{name}` is defined in {', '.join(files[:6])}; write {files[0]}!{name}"
        raise BadValueError(note)
    return next(iter(variables.values() or found), None)


def value_of(symbol: gdb.Symbol, frame: gdb.Frame | None) -> gdb.Value:
    per_thread = symbol.addr_class in (gdb.SYMBOL_LOC_COMPUTED, gdb.SYMBOL_LOC_UNRESOLVED)
    if per_thread and not READS_XML and module_of_symbol(symbol) != PROGRAM:
        # It would read the program's thread-local at the same offset instead.
        note = "a library's thread-local needs a gdb that was built with XML support"
        raise BadValueError(note, "unsupported")
    return symbol.value(frame) if frame else symbol.value()


def _place(symbol: gdb.Symbol) -> object:
    """Return a key that is equal for two symbols of one object, as for a header's constant."""
    is_constant = symbol.type is not None and symbol.type == symbol.type.const()
    if symbol.addr_class == gdb.SYMBOL_LOC_STATIC and not is_constant:
        return int(pointer_to(symbol.value()))
    return symbol.symtab.fullname(), symbol.line


def linker_address(name: str) -> int | None:
    """The address of a symbol that has no debug information."""
    if not name.replace("::", "").replace("_", "").replace("$", "").isalnum():
        return None
    try:
        address = int(gdb.parse_and_eval(f"(unsigned long) &'{name}'"))
    except gdb.error:
        return None
    statics = gdb.lookup_static_symbols(name)
    private = any(
        module_of_symbol(each) in _runtime and each.is_variable and _place(each) == address
        for each in statics
    )
    return None if private else address


def resolve_type(name: str, pointers: int, block: gdb.Block | None) -> gdb.Type:
    found = _lookup_type(name, block) if block else None
    result = found if found is not None else find_type(name)
    for _ in range(pointers):
        result = result.pointer()
    return result


def find_type(name: str) -> gdb.Type:
    if (found := _find_type(name)) is None:
        raise UnknownNameError(name, f"no type `{name}` in the debug information")
    return found


@cache
def rust_number(name: str) -> gdb.Type:
    """One of Rust's own types. The debug information has only those that the program uses."""
    if name in _WIDEST:
        return find_type(name)
    with gdb.with_parameter("language", "rust"):
        return gdb.parse_and_eval(f"0 as {name}").type


@cache
def _find_type(name: str) -> gdb.Type | None:
    # A search from the program's own code finds its `node` before any of libc's.
    main = gdb.lookup_global_symbol("main")
    block = main.symtab.static_block() if main and main.symtab else None
    for candidate in filter(None, (name, _PRIMITIVES.get(name))):
        if (found := _lookup_type(candidate, block)) is not None:
            return found
    if name in _WIDEST:
        return gdb.selected_inferior().architecture().integer_type(128, _WIDEST[name])
    return None


def _lookup_type(name: str, block: gdb.Block | None) -> gdb.Type | None:
    for tag in ("", "struct ", "union ", "enum "):
        with suppress(gdb.error):
            return gdb.lookup_type(tag + name, block) if block else gdb.lookup_type(tag + name)
    return None
