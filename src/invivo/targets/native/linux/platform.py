"""The Linux port's platform: it opens processes and core files, and keeps engines ready."""

import asyncio
import os
import re
from contextlib import closing
from functools import partial
from pathlib import Path

from invivo.core.config import Config
from invivo.core.errors import Code, InvivoError
from invivo.engines.gdb import install
from invivo.engines.gdb.client import Gdb
from invivo.engines.prestarted import Prestarted
from invivo.engines.ptrace.client import SupervisorClient
from invivo.targets.api.model import Engine
from invivo.targets.api.output import Output
from invivo.targets.api.platform import RuntimeHooks
from invivo.targets.api.protocols import Target
from invivo.targets.api.report import Dump, Invocation, Report
from invivo.targets.common.frida import frida_engine
from invivo.targets.common.source_maps import SourceMaps
from invivo.targets.native.linux import procfs
from invivo.targets.native.linux.control.runner import LinuxRunner
from invivo.targets.native.linux.core import CoreFile
from invivo.targets.native.linux.preloading import PreloadLibrary
from invivo.targets.native.linux.process import LiveProcess, require_x86_64
from invivo.targets.native.linux.system import LinuxProcessServices
from invivo.targets.native.linux.target import NativeTarget
from invivo.targets.native.linux.unsupported_arch import UnsupportedArchProcess
from invivo.targets.native.platform import NativePlatform, require_another_process
from invivo.targets.native.symbols.gdb.binaries import Binary, find_debug_file, open_each
from invivo.targets.native.symbols.gdb.reader import Reader
from invivo.targets.native.symbols.libraries import is_library_code

# Late enough not to compete with sending the answer, and for a command line to have exited.
_NEXT_ENGINES_AFTER_S = 0.02
_MAX_REMEMBERED = 64


class LinuxPlatform(NativePlatform):
    """Processes and core files of Linux x86-64."""

    def __init__(self, config: Config, source_maps: SourceMaps, cache: Path) -> None:
        system = LinuxProcessServices(lambda image: self._read(image))
        super().__init__(config, system)
        self._guardians = system.guardians
        self._timed_out = system.supervisors
        self._config = config
        self._prestarted = Prestarted(Gdb.start, ahead=_start_with_libc)
        self._supervisors = Prestarted(partial(SupervisorClient.start, "parent"))
        self._library = PreloadLibrary(cache)
        self._read = partial(
            Reader, prestarted=self._prestarted, config=config, source_maps=source_maps
        )
        self._has_run = False
        self._gdb_version = ""
        self._sources: dict[tuple[int, ...], list[Path]] = {}

    def new_runner(self, hooks: RuntimeHooks | None) -> LinuxRunner:
        return LinuxRunner(
            hooks,
            self._open_process,
            self._read,
            self._prestarted.prepare,
            self._supervisors,
            self._library,
            self._guardians,
            self._timed_out,
        )

    async def open(self, address: str) -> Target:
        if not address.isdecimal():
            return NativeTarget(self._read(CoreFile(Path(address))))
        try:
            return self._open_process(int(address))
        except InvivoError as error:
            if error.code is not Code.UNSUPPORTED:
                raise
            return UnsupportedArchProcess(LiveProcess(int(address)), error)

    async def run(
        self, invocation: Invocation, output: Output, dump: Dump | None, hooks: RuntimeHooks | None
    ) -> Report:
        # A command line has one run, so only a second one shows that more will come.
        if self._has_run:
            self._prestarted.refills = self._supervisors.refills = True
        self._has_run = True
        report = await super().run(invocation, output, dump, hooks)
        if hooks:
            self._prestarted.prepare(after_s=_NEXT_ENGINES_AFTER_S)
            self._supervisors.prepare(after_s=_NEXT_ENGINES_AFTER_S)
        return report

    async def sources(self, binary: Path) -> list[Path]:
        folders = [str(each) for each in self._config.debug_dirs]
        for path, opened in open_each([str(binary)]):
            with closing(opened):
                if opened.elf.has_debug_info:
                    return await self._sources_in(opened)
                if found := find_debug_file(opened, path, [""], folders):
                    with closing(found[1]):
                        return await self._sources_in(found[1])
        return []

    async def engines(self) -> list[Engine]:
        purpose = "stacks and values of C, C++ and Rust"
        try:
            path = install.find_gdb()
            if not self._gdb_version:
                started = await self._prestarted.take()
                self._gdb_version = started.version
                await started.close()
            gdb = Engine("gdb", purpose, self._gdb_version, path)
        except InvivoError as error:
            gdb = Engine("gdb", purpose, remedy=f"{error.what}. {error.next_step}")
        libstdcxx = install.libstdcxx_printers()
        rust = await asyncio.to_thread(install.rust_printers)
        return [
            gdb,
            await self._library.engine(),
            frida_engine(),
            _printers("libstdc++", libstdcxx, "C++ maps, sets and lists", "apt install libstdc++6"),
            _printers("Rust", rust, "Rust maps and sets", "rustup toolchain install stable"),
        ]

    async def close(self) -> None:
        await super().close()
        while self._guardians:
            await self._guardians.popitem()[1].close()
        await self._prestarted.close()
        await self._supervisors.close()
        self._library.close()

    def _open_process(self, pid: int) -> NativeTarget:
        _check_pid(pid)
        require_x86_64(pid)
        return NativeTarget(self._read(LiveProcess(pid)))

    async def _sources_in(self, binary: Binary) -> list[Path]:
        if binary.key not in self._sources:
            if len(self._sources) >= _MAX_REMEMBERED:
                self._sources.clear()
            self._sources[binary.key] = await self._ask_for_sources(binary)
        return self._sources[binary.key]

    async def _ask_for_sources(self, binary: Binary) -> list[Path]:
        gdb = await self._prestarted.take()
        try:
            async with asyncio.timeout(self._config.limits.engine_timeout_s):
                await gdb.request("open", path=binary.handle, debug_folders=[], stub=None)
                files = await gdb.request("sources")
        except TimeoutError:
            what = "gdb took too long to list them"
            raise InvivoError(Code.BUSY, what, "Raise limits.engine_timeout_s") from None
        finally:
            await gdb.close()
        return [Path(each) for each in files if not is_library_code(each, "")]


async def _start_with_libc() -> Gdb:
    gdb = await Gdb.start()
    if libc := re.search(rb"(?m) (/[\w./+-]+/libc\.so\.6)$", procfs.read(os.getpid(), "maps")):
        gdb.send("read_ahead", library=libc[1].decode())
    return gdb


def _printers(library: str, folder: Path | None, purpose: str, install_command: str) -> Engine:
    name = f"{library} printers"
    if folder is None:
        return Engine(name, purpose, remedy=f"Run `{install_command}`", optional=True)
    return Engine(name, purpose, "", str(folder), optional=True)


def _check_pid(pid: int) -> None:
    owner = int(procfs.status_fields(pid).get("Tgid", pid))
    if owner != pid:
        what = f"{pid} is a thread of process {owner}"
        raise InvivoError(Code.BAD_ARGUMENTS, what, f"Use target={owner} and thread={pid}")
    require_another_process(pid)
