"""Finds the modules that have tokio in them, and opens their debug information."""

import re
from weakref import WeakKeyDictionary

from invivo.formats import line_tables
from invivo.formats.dwarf_entries import DebugInfo, Section
from invivo.formats.rust_types import RustTypes
from invivo.targets.native.linux.tokio.nodes import Layouts
from invivo.targets.native.linux.tokio.objects import UnknownLayoutError
from invivo.targets.native.symbols.gdb.binaries import Binary
from invivo.targets.native.symbols.gdb.modules import Loaded

_CONTEXTS = "tokio::runtime::context::CONTEXT", "tokio::task::local::CURRENT"
_USED = re.compile(r"\.debug_(?:info|abbrev|str|aranges|line|line_str|str_offsets|addr)")
# How a compressed section begins: with zlib, or with zstd.
_ZLIB, _ZSTD = (bytes([each, 0, 0, 0, 0, 0, 0, 0]) for each in (1, 2))

_layouts: WeakKeyDictionary[Loaded, Layouts | str] = WeakKeyDictionary()


def layouts_of(module: Loaded) -> Layouts:
    """Raises `UnknownLayoutError` with what is missing."""
    if module not in _layouts:
        try:
            _layouts[module] = _open(module)
        except UnknownLayoutError as error:
            _layouts[module] = str(error)
    if isinstance(found := _layouts[module], str):
        raise UnknownLayoutError(found)
    return found


def _open(module: Loaded) -> Layouts:
    binary = module.debug or module.binary
    if binary is None or ".debug_info" not in binary.elf.sections:
        raise UnknownLayoutError(f"{module.name} has no debug information; build it with debug = 2")
    sections = {x: _section(binary, x) for x in binary.elf.sections if _USED.fullmatch(x)}
    types = RustTypes(DebugInfo(sections))
    contexts = [each for path in _CONTEXTS for each in types.thread_locals(path)]
    contexts = [each for each in contexts if each.offset or binary.mentions(each.symbol.encode())]
    if not contexts:
        remedy = 'build it with debug = 2 and split-debuginfo = "off"'
        raise UnknownLayoutError(f"{module.name} lacks the types of tokio; {remedy}")
    layouts = Layouts(types, contexts)
    if not any(layouts.cells.owners.may_find_in(each.type) for each in contexts):
        raise UnknownLayoutError("this version of tokio has no `OwnedTasks` in its context")
    return layouts


def _section(binary: Binary, name: str) -> Section:
    start, length = binary.elf.sections[name]
    header = binary.read(start, 8)
    if header == _ZSTD:
        raise UnknownLayoutError("debug information that is compressed with zstd is not read")
    if header == _ZLIB:
        data = line_tables.uncompressed(binary.read(start, length))
        return Section(lambda at, size: data[at : at + size], len(data))
    return Section(lambda at, size: binary.read(start + at, max(min(size, length - at), 0)), length)
