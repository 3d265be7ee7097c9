"""Names the addresses in libraries that `dlclose` has unloaded, from the files of those."""

import os
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from typing import NamedTuple

from invivo.core.errors import InvivoError
from invivo.core.text import printable
from invivo.engines.preload import records
from invivo.engines.preload.records import Library
from invivo.formats.call_sites import LONGEST_CALL, calls_before
from invivo.targets.api.model import Frame
from invivo.targets.native.image import read_word
from invivo.targets.native.linux.file_image import FileImage
from invivo.targets.native.linux.process import LiveProcess
from invivo.targets.native.printed_stacks import NamedFrames
from invivo.targets.native.symbols.gdb.binaries import open_each
from invivo.targets.native.symbols.gdb.image import Image, Snapshot, ThreadState
from invivo.targets.native.symbols.gdb.modules import Modules
from invivo.targets.native.symbols.gdb.reader import Reader
from invivo.targets.native.symbols.gdb.stacks import Unwinder

# Each library that is read costs a gdb.
MAX_READ = 4
_MAX_PROCESSES = 64
_MAX_INLINED = 32


class _History(NamedTuple):
    """The libraries that a process has unloaded, the last first, and those that it has now."""

    unloaded: list[Library]
    loaded: list[Library]

    def at(self, address: int) -> list[Library]:
        return [each for each in self.unloaded if each.start <= address < each.end]

    def loaded_at(self, address: int) -> list[Library]:
        return [each for each in self.loaded if each.start <= address < each.end]


class UnloadedLibraries:
    """What the failed processes of a run had unloaded. It can be asked after they have ended."""

    def __init__(self, new_reader: Callable[[Image], Reader]) -> None:
        self._new_reader = new_reader
        self._histories: dict[int, _History] = {}

    def note(self, process: LiveProcess, modules: Modules) -> None:
        """Read a suspended process's record."""
        self._histories.pop(process.pid, None)
        variable = modules.address_of(records.LIBRARIES)
        table = variable and read_word(process.read, variable)
        if table and len(self._histories) < _MAX_PROCESSES:
            known = reversed(records.libraries(process.read, table))
            gone = [x for x in known if process.read(x.start, len(x.head)) != x.head]
            loaded = [
                Library(
                    each.start, each.end, process.read(each.start, records.HEAD_BYTES), each.path
                )
                for each in modules.loaded
            ]
            self._histories[process.pid] = _History(gone, loaded)

    def note_at_exit(self, pid: int) -> None:
        """For a process that is let go before it looks for leaks."""
        with (
            suppress(InvivoError),
            closing(LiveProcess(pid)) as process,
            closing(Modules(process, ())) as modules,
        ):
            modules.update()
            self.note(process, modules)

    async def what_was_at(self, pid: int, address: int) -> str:
        """Say what an address that is not mapped was, or nothing. It may have been in several."""
        history = self._histories.get(pid)
        found = history.at(address) if history else []
        names: dict[str, None] = {}
        for library in found[:MAX_READ]:
            name, symbol = _name(library.path), ""
            with suppress(InvivoError):
                async with self._opened(library) as reader:
                    if reader:
                        symbol = (await reader.ask("symbol_at", address=address))["symbol"]
                    elif os.path.exists(library.path):
                        name = f"an earlier build of {name}"
            names[f"{symbol} of {name}" if symbol else f"in {name}"] = None
        if len(found) > MAX_READ:
            names["in an earlier library"] = None
        return f"{' or '.join(names)}, which dlclose has unloaded" if names else ""

    async def name_frames(self, pid: int, addresses: Collection[int]) -> NamedFrames:
        """Name addresses that a sanitizer has recorded, at any time of the process's life."""
        history = self._histories.get(pid, _History([], []))
        wanted: dict[Library, list[int]] = {}
        named = NamedFrames({}, [])
        for address in addresses:
            found = history.at(address)
            loaded = history.loaded_at(address) if found else []
            if len(found) + len(loaded) > 1:
                found = [each for each in found if _may_call_at(each, address)]
                loaded = [each for each in loaded if _may_call_at(each, address)]
            if len(found) + len(loaded) > 1:
                named.notes.append(_may_be_in_any([each.path for each in (*loaded, *found)]))
            elif found:
                wanted.setdefault(found[0], []).append(address)
                named.frames[address] = [Frame(0, module=_name(found[0].path), address=address)]
        for library in list(wanted)[:MAX_READ]:
            async with self._opened(library) as reader:
                if reader is None:
                    named.notes.append(f"{_name(library.path)} is gone or is another build now")
                    continue
                for address in wanted[library]:
                    named.frames[address] = await _frames_at(reader, address)
        return named

    @asynccontextmanager
    async def _opened(self, library: Library) -> AsyncIterator[Reader | None]:
        """None if its file is gone or has been built again."""
        async with AsyncExitStack() as exits:
            reader = None
            for path, binary in open_each([library.path]):
                exits.callback(binary.close)
                if binary.read(0, len(library.head)) == library.head:
                    reader = self._new_reader(FileImage(binary, path, library.start))
                    exits.push_async_callback(reader.close)
                    await reader.refresh()
            yield reader


def _name(path: str) -> str:
    return printable(os.path.basename(path))


def _may_call_at(library: Library, address: int) -> bool:
    """Whether a frame can be there. A sanitizer gives the last byte of its call."""
    for path, binary in open_each([library.path]):
        with closing(binary):
            if binary.read(0, len(library.head)) == library.head:
                read, end = FileImage(binary, path, library.start).read, address + 1
                return bool(calls_before(read(end - LONGEST_CALL, LONGEST_CALL), end))
    return True


def _may_be_in_any(paths: Sequence[str]) -> str:
    names = ", ".join(dict.fromkeys(map(_name, paths[:MAX_READ])))
    return (
        f"libraries were loaded at one address in turn ({names}), so a frame there may be of any "
        "of them; leave out dlclose to tell"
    )


async def _frames_at(reader: Reader, address: int) -> list[Frame]:
    """The function at an address, after those that were inlined into it there."""
    state, read = ThreadState(0, "", {"rip": address, "rsp": 0, "rbp": 0}), reader.image.read
    thread = await Unwinder(reader, Snapshot([state], read, read)).thread(state, _MAX_INLINED)
    return [each for each in thread.frames if each.address == address]
