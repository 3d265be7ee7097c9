"""From the string that names a target to an open target, for one call at a time."""

import asyncio
import dataclasses
import importlib
import pkgutil
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import invivo.targets
from invivo.core.config import Config
from invivo.core.errors import Code, InvivoError
from invivo.targets import protocols
from invivo.targets.archive import REPORT_ID, Archive
from invivo.targets.model import Module, TargetInfo
from invivo.targets.protocols import (
    Backend,
    Controlled,
    Controller,
    Launch,
    Listener,
    Runner,
    Services,
    Target,
)

T = TypeVar("T")

# Targets that were merely read are closed past this number, the longest unused first.
MOST_IDLE = 8
MOST_ATTACHED = 64

SERVED_BY: dict[str, type] = {
    "inspect": protocols.Threaded,
    "evaluate": protocols.Evaluator,
    "symbols": protocols.Symbols,
    "read_memory": protocols.Memory,
    "debugger_command": protocols.Console,
    "control": protocols.Controlled,
    "set_value": protocols.Writable,
}
_NAME = re.compile(r"[^\W\d][\w.-]{0,63}")


@dataclass
class _Entry:
    backend: Backend
    target: Target | None = None
    attached: bool = False
    name: str = ""
    users: int = 0
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def is_kept(self) -> bool:
        return self.attached and self.target is not None and self.target.info().state != "exited"


class Targets:
    def __init__(self, workspace: Path, config: Config, archive: Archive) -> None:
        self._services = Services(workspace, config, archive, self._open_file)
        self._entries: dict[str, _Entry] = {}

    @cached_property
    def backends(self) -> list[Backend]:
        """One for each package in `invivo.targets`."""
        packages = [
            each.name for each in pkgutil.iter_modules(invivo.targets.__path__) if each.ispkg
        ]
        modules = (importlib.import_module(f"invivo.targets.{name}.backend") for name in packages)
        return [module.create(self._services) for module in modules]

    def runner(self, runtime: str | None) -> Runner:
        return next(each for each in self._backends_for(runtime) if isinstance(each, Runner))

    def address_of(self, text: str) -> str:
        return self._locate(text, None)[1]

    def open_targets(self) -> list[TargetInfo]:
        entries = [each for each in self._entries.values() if each.target]
        return [self._info(each) for each in entries]

    @asynccontextmanager
    async def use(
        self, text: str, protocol: type[T], runtime: str | None = None
    ) -> AsyncIterator[T]:
        async with self._enter(*self._locate(text, runtime)) as entry:
            assert entry.target is not None
            try:
                yield require(entry.target, protocol)
            except InvivoError:
                # If the target went away meanwhile, that is the real reason.
                entry.target.refresh()
                raise

    async def attach(
        self, text: str, name: str | None, runtime: str | None, listener: Listener | None
    ) -> tuple[TargetInfo, Module | None]:
        """With a `listener`, take control. Returns the target and its program."""
        backend, address = self._locate(text, runtime)
        self._check_admission(name, address)
        if (known := self._entries.get(address)) and known.target and _is_replaced(known.target):
            await self._drop(address)
        async with self._enter(backend, address) as entry:
            target = entry.target
            assert target is not None
            modules = await target.modules() if isinstance(target, protocols.Symbols) else []
            if listener and not isinstance(target, Controlled):
                if not isinstance(backend, Controller):
                    raise _cannot(target, Controlled)
                entry.target = await backend.control(target, listener)
            self._keep(entry, name)
            return self._info(entry), next(iter(modules), None)

    async def launch(
        self, launch: Launch, name: str | None, listener: Listener
    ) -> tuple[TargetInfo, Controlled]:
        self._check_admission(name, "")
        backends = self._backends_for(launch.invocation.runtime)
        backend = next(each for each in backends if isinstance(each, Controller))
        await self._make_room()
        target = await backend.launch(launch, listener)
        address = target.info().address
        replaced, entry = self._entries.pop(address, None), _Entry(backend, target)
        self._entries[address] = entry
        self._keep(entry, name)
        if replaced and replaced.target:
            await replaced.target.close()
        return self._info(entry), target

    async def detach(self, text: str, kill: bool) -> TargetInfo:
        address = self.address_of(text)
        entry = self._entries.get(address)
        if entry is None or (target := entry.target) is None:
            what = f"{text} is not open in this server"
            raise InvivoError(Code.NOT_FOUND, what, "`status` lists the open targets")
        if kill:
            if not isinstance(target, Controlled):
                what = f"invivo did not launch {text}, so it will not end it"
                raise InvivoError(Code.PERMISSION_DENIED, what, "`detach` without `kill`")
            await target.kill()
        info = self._info(entry)
        await self._drop(address)
        return dataclasses.replace(info, state="running") if info.state == "stopped" else info

    async def close(self) -> None:
        # Backends first: a launched program that stands at a stop must end there, not run on.
        if "backends" in vars(self):
            await asyncio.gather(*(each.close() for each in self.backends))
        await asyncio.gather(*map(self._drop, list(self._entries)))

    @asynccontextmanager
    async def _enter(self, backend: Backend, address: str) -> AsyncIterator[_Entry]:
        # Reinserting keeps the entries in the order of their last use.
        entry = self._entries[address] = self._entries.pop(address, _Entry(backend))
        entry.users += 1
        try:
            async with entry.lock:
                if entry.target is None:
                    await self._make_room()
                    entry.target = await entry.backend.open(address)
                entry.target.refresh()
                yield entry
        finally:
            entry.users -= 1
            if entry.target is None and not entry.users:
                self._entries.pop(address, None)

    async def _make_room(self) -> None:
        idle = [key for key, each in self._entries.items() if not each.users and not each.is_kept]
        for address in idle[: max(len(idle) - MOST_IDLE + 1, 0)]:
            await self._drop(address)

    async def _drop(self, address: str) -> None:
        if (entry := self._entries.get(address)) is None:
            return
        async with entry.lock:
            target, entry.target = entry.target, None
            entry.attached, entry.name = False, ""
            if not entry.users:
                self._entries.pop(address, None)
            if target:
                await target.close()

    async def _open_file(self, path: Path) -> Target:
        backend, address = self._locate(str(path), None)
        return await backend.open(address)

    def _backends_for(self, runtime: str | None) -> list[Backend]:
        known = sorted({name for each in self.backends for name in each.runtimes})
        if runtime is not None and runtime not in known:
            what = f"no backend serves the runtime `{runtime}`"
            raise InvivoError(Code.UNSUPPORTED, what, f"Leave it out, or use {' or '.join(known)}")
        # A backend without runtimes, such as the one for reports, goes by the address alone.
        chosen = [
            each for each in self.backends if runtime in (None, *each.runtimes) or not each.runtimes
        ]
        return sorted(chosen, key=lambda each: bool(each.runtimes))

    def _locate(self, text: str, runtime: str | None) -> tuple[Backend, str]:
        backends = self._backends_for(runtime)
        for address, entry in self._entries.items():
            if text and text == entry.name:
                return entry.backend, address
        for backend in backends:
            if (found := backend.locate(text)) is not None:
                return backend, found
        if "://" in text:
            what = f"no backend serves {text.partition('://')[0]}://"
            raise InvivoError(Code.UNSUPPORTED, what, "Give a pid, a report id or a core file")
        raise InvivoError(
            Code.NOT_FOUND,
            f"`{text}` is not a pid, an attached name, a report id or a file",
            "`processes` lists pids, and `status` names and reports",
        )

    def _keep(self, entry: _Entry, name: str | None) -> None:
        for other in self._entries.values():
            other.name = "" if other.name == name else other.name
        entry.attached, entry.name = True, name or entry.name

    def _check_admission(self, name: str | None, address: str) -> None:
        if (
            sum(each.is_kept for key, each in self._entries.items() if key != address)
            >= MOST_ATTACHED
        ):
            what = f"{MOST_ATTACHED} targets are attached"
            raise InvivoError(Code.TOO_LARGE, what, "`detach` one; `status` lists them")
        if name is None:
            return
        if not _NAME.fullmatch(name) or REPORT_ID.fullmatch(name):
            what = f"`{name}` cannot be a name"
            raise InvivoError(Code.BAD_ARGUMENTS, what, "Use one word that is no pid or report id")
        for key, entry in self._entries.items():
            if entry.name == name and key != address and entry.is_kept:
                what = f"`{name}` already names {key}"
                raise InvivoError(Code.BAD_ARGUMENTS, what, "Choose another, or `detach` that")

    def _info(self, entry: _Entry) -> TargetInfo:
        assert entry.target is not None
        return dataclasses.replace(entry.target.info(), name=entry.name)


def require(target: Target, protocol: type[T]) -> T:
    if isinstance(target, protocol):
        return target
    raise _cannot(target, protocol)


def _cannot(target: Target, protocol: type) -> InvivoError:
    info = target.info()
    working = [tool for tool, needed in SERVED_BY.items() if isinstance(target, needed)]
    if info.kind == "process" and protocol in (protocols.Controlled, protocols.Writable):
        what = f"process {info.address} is only being read"
        return InvivoError(Code.UNSUPPORTED, what, "`attach` to it with control=true")
    what = f"{info.address} is a {info.kind}, which cannot answer this"
    return InvivoError(Code.UNSUPPORTED, what, f"It serves {', '.join(working)} and events")


def _is_replaced(target: Target) -> bool:
    try:
        target.refresh()
    except InvivoError:
        return True
    return target.info().state == "exited"
