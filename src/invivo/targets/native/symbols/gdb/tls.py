"""Where a thread's copy of a module's thread-local variables is."""

from collections.abc import Iterator

from invivo.formats.binary import Read
from invivo.targets.native.image import read_word
from invivo.targets.native.symbols.gdb.modules import Loaded, Modules

_MAX_LIBRARIES = 65536
_NOT_ALLOCATED = (1 << 64) - 1


def thread_locals(modules: Modules, module: Loaded, thread_pointer: int, read: Read) -> int | None:
    segment = module.binary and module.binary.elf.thread_locals
    if not segment or not thread_pointer:
        return None
    if module.is_program:
        # The ABI puts the program's block right below the thread pointer.
        alignment = max(segment.alignment, 1)
        padding = (-segment.address - segment.memory_size) % alignment
        return thread_pointer - segment.memory_size - padding
    entries = (at for at in _link_maps(modules, read) if read_word(read, at) == module.bias)
    if (entry := next(entries, None)) is None:
        return None
    # glibc publishes the offsets of these two fields for debuggers.
    offset = _field(modules, read, entry, b"_thread_db_link_map_l_tls_offset")
    if offset and offset < 1 << 32:
        return thread_pointer - offset
    number = _field(modules, read, entry, b"_thread_db_link_map_l_tls_modid")
    vector = read_word(read, thread_pointer + 8)
    if not number or not vector or number > (read_word(read, vector - 16) or 0):
        return None
    block = read_word(read, vector + 16 * number)
    return None if block in (0, _NOT_ALLOCATED) else block


def _field(modules: Modules, read: Read, entry: int, descriptor: bytes) -> int | None:
    address = modules.address_of(descriptor)
    offset = address and read_word(read, address + 8, 4)
    return read_word(read, entry + offset) if offset else None


def _link_maps(modules: Modules, read: Read) -> Iterator[int]:
    loader = next((each for each in modules.loaded if each.name.startswith("ld-")), None)
    r_debug = loader and loader.address_of(b"_r_debug")
    entry = r_debug and read_word(read, r_debug + 8)
    for _step in range(_MAX_LIBRARIES):
        if not entry:
            return
        yield entry
        entry = read_word(read, entry + 24)
