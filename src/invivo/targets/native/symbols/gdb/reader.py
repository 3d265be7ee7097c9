"""Keeps a gdb in step with one image."""

import asyncio
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from invivo.core.config import Config
from invivo.core.errors import Code, InvivoError
from invivo.core.values import Limits, Value, value_from_data
from invivo.engines.gdb import install
from invivo.engines.gdb.client import Gdb
from invivo.engines.gdb.stub import Library, Stub
from invivo.engines.prestarted import Prestarted
from invivo.formats import x86_64
from invivo.formats.binary import Read
from invivo.formats.x86_64 import Registers
from invivo.targets.common.source_maps import Mapped, SourceMaps
from invivo.targets.native.symbols.gdb import split_units
from invivo.targets.native.symbols.gdb.freed import FreedMemory
from invivo.targets.native.symbols.gdb.image import Image
from invivo.targets.native.symbols.gdb.modules import Loaded, Modules
from invivo.targets.native.symbols.gdb.tls import thread_locals

_NO_THREAD = dict.fromkeys(x86_64.NAMES, 0)


def gdb_name(module: Loaded) -> str:
    """What the code inside gdb calls this module."""
    return "program" if module.is_program or module.binary is None else module.binary.handle


def gdb_limits(limits: Limits) -> dict[str, Any]:
    """The limits of a request whose nodes go to `Reader.values`."""
    return {**vars(limits), "with_read_from": True}


class Reader:
    """Asks gdb about one image. gdb keeps no state of its own, so a new one can take over."""

    def __init__(
        self, image: Image, prestarted: Prestarted[Gdb], config: Config, source_maps: SourceMaps
    ) -> None:
        self.image = image
        self._source_maps = source_maps
        self._debug_folders = [str(each) for each in config.debug_dirs]
        self.modules = Modules(image, self._debug_folders)
        self._freed = FreedMemory(self.modules)
        self._prestarted = prestarted
        self._timeout_s = config.limits.engine_timeout_s
        self._stub = Stub()
        self._gdb: Gdb | None = None
        self._loading: asyncio.Task[None] | None = None
        self._loaded: list[Loaded] = []
        self._real_names: dict[str, str] = {}
        self._changed: set[str] = set()
        self._has_lost_a_module = False

    async def refresh(self, modules: bool = True) -> None:
        """Begin a call: forget what was read before, and load any new `modules`."""
        await self._finish_loading()
        if modules or self._gdb is None:
            self.update_modules()
        lost, self._has_lost_a_module = self._has_lost_a_module, False
        names = self._real_names.items()
        renamed = lost or any(os.readlink(handle) != name for handle, name in names)
        if self._gdb and (renamed or not self._gdb.alive):
            await self._end_gdb()
        self.look_at(self.image.read, _NO_THREAD)
        self._changed.add("memory")
        if self._gdb is None or self._loaded != self.modules.loaded:
            self._loading = asyncio.create_task(self._load())
            await self._finish_loading()

    def update_modules(self) -> None:
        """Update the list of modules only. gdb catches up at the next `refresh`."""
        self._has_lost_a_module |= self.modules.update()

    @property
    def is_ready(self) -> bool:
        """Whether `ask` can go without `refresh`, for what does not depend on memory."""
        is_idle = self._gdb is not None and self._gdb.alive and self._loading is None
        return is_idle and self._loaded == self.modules.loaded

    def mapped(self, address: int) -> Mapped | None:
        """What a source map says of an address, with its range as addresses too."""
        module = self.modules.at(address)
        if module is None or (file := module.binary) is None:
            return None
        base = module.start
        found = self._source_maps.at(file.status.st_size, lambda: file.digest, address - base)
        return found and found._replace(start=base + found.start, end=base + found.end)

    def mapped_line(self, name: str, line: int) -> list[int]:
        """Where source maps have the line begin in each function."""
        starts: dict[object, int] = {}
        for module in self.modules.loaded:
            if file := module.binary:
                digest = partial(getattr, file, "digest")
                for each in self._source_maps.of_line(file.status.st_size, digest, name, line):
                    starts.setdefault((module, each.function), module.start + each.start)
        return list(starts.values())

    def look_at(self, read: Read, registers: Registers) -> None:
        """Select the thread and the memory that gdb sees."""
        view = self._stub.view
        if read != view.read:
            self._changed.add("memory")
        if registers != view.registers:
            self._changed.add("registers")
        view.read, view.registers = read, registers

    @contextmanager
    def looking_at(self, read: Read, registers: Registers) -> Iterator[None]:
        """Select a thread and memory, and then again those that were selected before."""
        before = self._stub.view.read, self._stub.view.registers
        self.look_at(read, registers)
        try:
            yield
        finally:
            self.look_at(*before)

    async def ask(self, operation: str, **arguments: Any) -> Any:
        assert self._gdb is not None
        changed, self._changed = sorted(self._changed), set()
        try:
            async with asyncio.timeout(self._timeout_s):
                return await self._gdb.request(operation, changed=changed, **arguments)
        except TimeoutError:
            await self._end_gdb()
            what = f"gdb gave no answer in {self._timeout_s:g} s; the target was not touched"
            next_step = "Ask for less, or raise limits.engine_timeout_s in invivo.toml"
            raise InvivoError(Code.OUTCOME_UNKNOWN, what, next_step) from None

    def values(self, groups: Sequence[Sequence[dict[str, Any]]]) -> list[tuple[Value, ...]]:
        """The values of each group of gdb's nodes, with those in freed memory marked."""
        if self._freed.loaded is not self.modules.loaded:
            self._freed = FreedMemory(self.modules)
        view = self._stub.view
        pointer = self.image.arch.thread_pointer(view.registers)
        nodes = [node for each in groups for node in each]
        self._freed.mark(nodes, view.read, pointer, self.image.running)
        return [tuple(map(value_from_data, each)) for each in groups]

    async def close(self) -> None:
        if self._loading:
            self._loading.cancel()
            await asyncio.gather(self._loading, return_exceptions=True)
        await self._end_gdb()
        self.modules.close()

    async def _finish_loading(self) -> None:
        # Loading goes on after a timeout or a cancellation, or a huge program would never open.
        if self._loading is None:
            return
        if not (await asyncio.wait([self._loading], timeout=self._timeout_s))[0]:
            what = f"gdb is still reading debug information after {self._timeout_s:g} s"
            raise InvivoError(Code.BUSY, what, "The target runs on untouched; call again")
        loading, self._loading = self._loading, None
        loading.result()

    async def _load(self) -> None:
        try:
            modules = list(self.modules.loaded)
            opened = self._gdb is not None
            gdb = self._gdb = self._gdb or await self._prestarted.take()
            await split_units.check(modules, gdb.version)
            await self._pin([each for each in modules if each.is_program or not gdb.reads_xml])
            self._describe(modules)
            files = [each.binary for each in modules if each.binary]
            is_rust = any(each.is_rust for each in files)
            rust = await asyncio.to_thread(install.rust_printers) if is_rust else None
            is_cpp = any(each.mentions(b"_ZNSt") for each in files)
            libstdcxx = install.libstdcxx_printers() if is_cpp else None
            if not opened:
                await self._open(gdb)
            await gdb.request(
                "libraries",
                biases={each.path: each.bias for each in self._stub.view.libraries},
                debug_files={gdb_name(each): each.debug.handle for each in modules if each.debug},
                runtime=[gdb_name(each) for each in modules if each.is_runtime],
                without_tables=sorted(x for each in modules for x in each.bounds_without_tables),
                libstdcxx=libstdcxx and str(libstdcxx),
                rust=rust and str(rust),
            )
            self._loaded = modules
        except InvivoError:
            await self._end_gdb()
            raise

    def _describe(self, modules: list[Loaded]) -> None:
        view = self._stub.view
        view.auxv = self.modules.auxv
        view.program_key = next((each.start for each in modules if each.is_program), 0)
        view.libraries = [
            Library(each.binary.handle, each.start, each.bias, each.bias + dynamic.address)
            for each in modules
            if each.binary and not each.is_program and (dynamic := each.binary.elf.dynamic)
        ]
        view.thread_locals = self._thread_locals

    def _thread_locals(self, key: int) -> int | None:
        view, modules = self._stub.view, self.modules
        module = next((each for each in modules.loaded if each.start == key), None)
        if module is None and (key or not view.libraries):
            # Without our list, gdb knows the program's real link map, and none for a library.
            module = modules.program
        pointer = self.image.arch.thread_pointer(view.registers)
        return thread_locals(self.modules, module, pointer, view.read) if module else None

    async def _pin(self, modules: list[Loaded]) -> None:
        """gdb opens these again by their real names, so it must go when a name changes."""
        for binary in filter(None, (each.binary for each in modules)):
            await asyncio.to_thread(binary.unshadow)
            self._real_names[binary.handle] = os.readlink(binary.handle)

    async def _open(self, gdb: Gdb) -> None:
        program = self.modules.program
        path = program.binary.handle if program and program.binary else None
        folders = [*self._debug_folders, *(f"{root}/usr/lib/debug" for root in self.image.roots)]
        if program and program.lost_units:
            # gdb also looks for `.dwo` files beside the program, and it has been given a copy.
            folders.append(os.path.dirname(program.path))
        with self._stub.listening() as address:
            await gdb.request("open", path=path, debug_folders=folders, stub=address)

    async def _end_gdb(self) -> None:
        gdb, self._gdb = self._gdb, None
        self._real_names.clear()
        if gdb:
            await gdb.close()
