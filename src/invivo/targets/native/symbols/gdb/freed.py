"""Marks the values that were read from freed memory."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property, partial
from typing import Any

from invivo.core.values import Kind
from invivo.formats import glibc_heap
from invivo.formats.binary import Read
from invivo.targets.native.image import read_word
from invivo.targets.native.symbols.gdb.modules import Loaded, Modules
from invivo.targets.native.symbols.gdb.tls import thread_locals

_MAX_THREADS = 4096
_LARGEST_DATA = 1 << 20
_LARGEST_THREAD_LOCALS = 1 << 16
# Where a thread's descriptor has its links. The ABI fixes the size of what comes before them.
_THREAD_LINKS = 0x2C0
_THREAD_LISTS = (b"_dl_stack_used", b"_dl_stack_user", b"stack_used", b"__stack_user")
_PUBLISHED_LISTS = (
    b"_thread_db_rtld_global__dl_stack_used",
    b"_thread_db_rtld_global__dl_stack_user",
)
# AddressSanitizer has one byte here for every eight of the program's.
_ASAN_SHADOW, _ASAN_FREED = 0x7FFF8000, b"\xfd"


class FreedMemory:
    """Asks the allocator of one set of modules."""

    def __init__(self, modules: Modules) -> None:
        self._modules = modules
        self.loaded = modules.loaded
        self._arena: glibc_heap.MainArena | None = None
        self._thread_locals_offset: int | None = None

    def mark(
        self, nodes: Sequence[dict[str, Any]], read: Read, thread_pointer: int, is_running: bool
    ) -> None:
        """In gdb's nodes, replace the addresses that they were `read_from` with `freed`."""
        # A list that changes while it is read can lead anywhere, but not twice to the same place.
        tests = [cache(partial(self._test, read, thread_pointer)) for _ in range(1 + is_running)]

        @cache
        def is_freed(address: int) -> bool:
            return self._modules.at(address) is None and all(x()(address) for x in tests)

        for each in nodes:
            _mark(each, is_freed, False)

    def _test(self, read: Read, thread_pointer: int) -> Callable[[int], bool]:
        if self._has_asan:
            return lambda address: read(_ASAN_SHADOW + (address >> 3), 1) == _ASAN_FREED
        if (libc := self._libc) and self._arena is None:
            self._arena = glibc_heap.find_main_arena(read, libc.section(".data")[:_LARGEST_DATA])
        if libc is None or self._arena is None:
            return lambda address: False
        blocks = partial(self._thread_locals, libc, read, thread_pointer)
        return glibc_heap.Heap(read, self._arena, blocks, self._masks_links).is_freed

    @cached_property
    def _has_asan(self) -> bool:
        return self._modules.address_of(b"__asan_init") is not None

    @cached_property
    def _libc(self) -> Loaded | None:
        shared = (each for each in self.loaded if each.name.startswith(("libc.so.6", "libc-2.")))
        program = self._modules.program
        found = next(shared, None)
        if found is None and program and program.binary:
            return program if program.binary.has_constant(b"malloc(): ") else None
        return found

    @cached_property
    def _masks_links(self) -> bool:
        """This symbol came in the same release. A static program may have been stripped of it."""
        libc = self._libc
        return libc is None or libc.is_program or bool(libc.address_of(b"__libc_single_threaded"))

    def _thread_locals(self, libc: Loaded, read: Read, selected: int) -> Iterator[bytes]:
        segment = libc.binary and libc.binary.elf.thread_locals
        for pointer in {selected, *self._thread_pointers(read)} - {0} if segment else ():
            if self._thread_locals_offset is None:
                start = thread_locals(self._modules, libc, pointer, read)
                self._thread_locals_offset = start and start - pointer
            if segment and self._thread_locals_offset:
                size = min(segment.memory_size, _LARGEST_THREAD_LOCALS)
                yield read(pointer + self._thread_locals_offset, size)

    def _thread_pointers(self, read: Read) -> Iterator[int]:
        """From glibc's lists of threads, so that none has to be stopped for its registers."""
        shared, offsets, heads = self._thread_lists
        base = shared and read_word(read, shared)
        published = [base + (read_word(read, x + 8, 4) or 0) for x in offsets] if base else []
        for head in published or heads:
            link = read_word(read, head)
            for _count in range(_MAX_THREADS):
                # A descriptor starts with its own address.
                if not link or read_word(read, link - _THREAD_LINKS) != link - _THREAD_LINKS:
                    break
                yield link - _THREAD_LINKS
                link = read_word(read, link)

    @cached_property
    def _thread_lists(self) -> tuple[int | None, list[int], list[int]]:
        """Since version 2.34 the loader has them, at offsets that are published for debuggers."""
        find = self._modules.address_of
        offsets = list(filter(None, map(find, _PUBLISHED_LISTS)))
        heads = [] if offsets else list(filter(None, map(find, _THREAD_LISTS)))
        return find(b"__nptl_rtld_global"), offsets, heads


def _mark(node: dict[str, Any], is_freed: Callable[[int], bool], is_in_freed: bool) -> None:
    """The parts of a marked value are not marked again."""
    addresses = node.pop("read_from", ())
    if not is_in_freed and any(map(is_freed, addresses)):
        node["freed"] = is_in_freed = True
    is_in_freed = is_in_freed and node.get("kind") != Kind.POINTER
    for each in filter(None, (node.get("key"), *node.get("children", ()))):
        _mark(each, is_freed, is_in_freed)
