"""Opens targets by name, and keeps them open between calls."""

import asyncio
import dataclasses
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, cast

from invivo import plugins
from invivo.core.errors import Code, InvivoError
from invivo.core.shared_services import SharedServices
from invivo.core.tasks import uninterrupted
from invivo.targets.api import protocols
from invivo.targets.api.control import Stop
from invivo.targets.api.model import Module, TargetInfo
from invivo.targets.api.platform import Platform, ProcessServices
from invivo.targets.api.protocols import Backend, Controlled, Launch, Target, TargetListener
from invivo.targets.api.runtime import Runtime, RuntimeProvider, RuntimeViews
from invivo.targets.api.tracing import Selector, TraceSummary
from invivo.targets.common.archive import REPORT_ID, Archive
from invivo.targets.common.services import Services
from invivo.targets.common.serving import nothing_traced, require, serves
from invivo.targets.common.source_maps import SourceMaps

if TYPE_CHECKING:
    from invivo.targets.control.launcher import TargetLauncher

T = TypeVar("T")
Kept = TypeVar("Kept", bound=Target)

# Targets that were merely read are closed past this number, the longest unused first.
MAX_IDLE = 8
MAX_ATTACHED = 64

_NAME = re.compile(r"[^\W\d][\w.-]{0,63}")


@dataclass
class _Entry:
    backend: Backend
    target: Target | None = None
    attached: bool = False
    name: str = ""
    runtime: str | None = None
    users: int = 0
    # Control was taken for a trace, and is given up with it.
    is_borrowed: bool = False
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def is_kept(self) -> bool:
        is_wanted = self.attached or self.is_borrowed
        return is_wanted and self.target is not None and self.target.info().state != "exited"


class Targets:
    """The open targets of a server. Each has a lock that lets one call in at a time."""

    def __init__(self, shared: SharedServices, archive: Archive) -> None:
        self.source_maps = SourceMaps()
        self._services = Services(
            shared.policy.workspace,
            shared.config,
            archive,
            self._open_file,
            shared.state_folder / "cache",
            lambda: self.backends,
            self.source_maps,
            shared,
        )
        self._entries: dict[str, _Entry] = {}

    @cached_property
    def backends(self) -> list[Backend]:
        return [each.create(self._services) for each in plugins.load(plugins.BACKENDS)]

    def launcher(self, runtime: str | None) -> "TargetLauncher":
        from invivo.targets.control.launcher import TargetLauncher

        self._check_runtime(runtime)
        return TargetLauncher(self._platform, self._runtimes, runtime, self._services.cache)

    def runtime_finder(self) -> Callable[[str], str]:
        """A function, safe in any thread, that gives the runtime of a program by its file name."""
        known = [each.language for each in self._runtimes]
        return lambda name: next((x.runtime for x in known if x.is_interpreter(name)), "native")

    @property
    def process_services(self) -> ProcessServices:
        return self._platform.process_services()

    def address_of(self, text: str) -> str:
        return self._locate(text, None)[1]

    def open_targets(self) -> list[TargetInfo]:
        return [self._info(each) for each in self._entries.values() if each.target]

    async def stop_at(self, address: str) -> Stop | None:
        """Where an open target is stopped. This does not wait for the target's lock."""
        if not self.is_controlled(address):
            return None
        outcome = await cast(Controlled, self._entries[address].target).outcome(0)
        return outcome if isinstance(outcome, Stop) else None

    def is_controlled(self, address: str) -> bool:
        return address in self._entries and serves(self._entries[address].target, Controlled)

    @asynccontextmanager
    async def use(
        self, text: str, protocol: type[T], runtime: str | None = None
    ) -> AsyncIterator[T]:
        async with self._enter(*self._locate(text, runtime)) as entry:
            assert entry.target is not None
            try:
                yield require(await _view(entry, runtime), protocol)
            except InvivoError:
                # If the target went away meanwhile, that is the real reason.
                entry.target.refresh()
                raise

    @asynccontextmanager
    async def use_once(self, pid: int, protocol: type[T]) -> AsyncIterator[T]:
        """Use a process that nobody has named. It does not become one of the open targets."""
        backend, address = self._locate(str(pid), None)
        if address in self._entries:
            async with self.use(address, protocol) as target:
                yield target
            return
        opened = await self._open(backend, address)
        try:
            yield require(await _view(_Entry(backend, opened), None), protocol)
        finally:
            await uninterrupted(opened.close())

    async def attach(
        self, text: str, name: str | None, runtime: str | None, listener: TargetListener | None
    ) -> tuple[TargetInfo, Module | None]:
        """Keep a target open, under control if there is a `listener`. Also returns its program."""
        backend, address = self._locate(text, runtime)
        self._check_admission(name, address)
        if (known := self._entries.get(address)) and known.target and _is_replaced(known.target):
            await self._drop(address)
        async with self._enter(backend, address) as entry:
            target = entry.target
            assert target is not None
            seen = await _view(entry, runtime)
            is_native = isinstance(seen, protocols.Symbols) and seen.info().runtime == "native"
            modules = await require(seen, protocols.Symbols).modules() if is_native else []
            if listener and not isinstance(target, Controlled):
                entry.target = await self._control(entry, runtime, listener)
            entry.runtime = runtime or entry.runtime
            if listener:
                entry.is_borrowed = False
            self._keep(entry, name)
            return self._info(entry), next(iter(modules), None)

    async def launch(
        self, launch: Launch, name: str | None, listener: TargetListener
    ) -> tuple[TargetInfo, Controlled]:
        self._check_admission(name, "")
        launcher = self.launcher(launch.invocation.runtime)
        await self._make_room()
        target = await launcher.launch(launch, listener)
        address = target.info().address
        replaced = self._entries.pop(address, None)
        entry = self._entries[address] = _Entry(cast(Backend, self._platform), target)
        self._keep(entry, name)
        if replaced and replaced.target:
            await replaced.target.close()
        return self._info(entry), target

    async def start_with(
        self, protocol: type[T], name: str | None, start: Callable[[T], Awaitable[Kept]]
    ) -> Kept:
        """Keep the target that `start` makes with the backend that has this protocol."""
        self._check_admission(name, "")
        backend = next(each for each in self.backends if serves(each, protocol))
        target = await start(cast(T, backend))
        entry = self._entries[target.info().address] = _Entry(backend, target)
        self._keep(entry, name)
        return target

    async def trace(
        self,
        text: str,
        selectors: Sequence[Selector],
        runtime: str | None,
        listener: TargetListener,
    ) -> tuple[TargetInfo, TraceSummary]:
        backend, address = self._locate(text, runtime)
        if runtime == "native":
            selectors = [dataclasses.replace(x, runtime=x.runtime or runtime) for x in selectors]
        async with self._enter(backend, address) as entry:
            assert entry.target is not None
            is_new = not isinstance(entry.target, protocols.Traceable)
            if is_new and not selectors:
                raise nothing_traced(address)
            if is_new:
                self._check_admission(None, address)
                entry.target = await self._control(entry, runtime, listener, selectors)
                entry.is_borrowed = True
            info = self._info(entry)
            try:
                summary = await require(entry.target, protocols.Traceable).trace(selectors)
            except BaseException:
                if is_new:
                    await uninterrupted(self._give_back(entry))
                raise
            if not selectors:
                await uninterrupted(self._give_back(entry))
            return info, summary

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
        info = dataclasses.replace(self._info(entry), note="")
        await self._drop(address)
        return dataclasses.replace(info, state="running") if info.state == "stopped" else info

    async def close(self) -> None:
        # Backends first: a launched program that is stopped must end there, not run on.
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
                    entry.target = await self._open(entry.backend, address)
                entry.target.refresh()
                yield entry
        finally:
            entry.users -= 1
            if entry.target is None and not entry.users:
                self._entries.pop(address, None)

    async def _control(
        self,
        entry: _Entry,
        runtime: str | None,
        listener: TargetListener,
        trace: Sequence[Selector] = (),
    ) -> Target:
        assert entry.target is not None
        launcher = self.launcher(runtime or entry.runtime)
        return await launcher.control(entry.target, str(self._services.workspace), listener, trace)

    async def _give_back(self, entry: _Entry) -> None:
        """End the control that a trace took, unless it now serves a stop or a probe."""
        target = entry.target
        if not (entry.is_borrowed and isinstance(target, Controlled)):
            return
        if target.info().state == "running" and not await target.change_probes((), ()):
            entry.target, entry.is_borrowed = None, False
            await target.close()
            if entry.attached:
                with suppress(InvivoError):
                    entry.target = await self._open(entry.backend, target.info().address)

    async def _make_room(self) -> None:
        idle = [key for key, each in self._entries.items() if not each.users and not each.is_kept]
        for address in idle[: max(len(idle) - MAX_IDLE + 1, 0)]:
            await self._drop(address)

    async def _drop(self, address: str) -> None:
        if (entry := self._entries.get(address)) is None:
            return
        async with entry.lock:
            target, entry.target = entry.target, None
            entry.attached = entry.is_borrowed = False
            entry.name, entry.runtime = "", None
            if not entry.users:
                self._entries.pop(address, None)
            if target:
                await target.close()

    async def _open_file(self, path: Path) -> Target:
        backend, address = self._locate(str(path), None)
        return await backend.open(address)

    async def _open(self, backend: Backend, address: str) -> Target:
        from invivo.targets.control.process import Process

        target = await backend.open(address)
        if isinstance(backend, Platform) and target.info().kind == "process":
            return Process(target, self._runtimes, backend.process_services())
        return target

    @cached_property
    def _platform(self) -> Platform:
        return next(each for each in self.backends if isinstance(each, Platform) and each.is_here())

    @cached_property
    def _runtimes(self) -> list[Runtime]:
        providers = (each for each in self.backends if isinstance(each, RuntimeProvider))
        return [runtime for each in providers for runtime in each.provided_runtimes]

    def _check_runtime(self, runtime: str | None) -> None:
        known = sorted({name for each in self.backends for name in each.runtimes})
        if runtime is not None and runtime not in known:
            what = f"no backend serves the runtime `{runtime}`"
            next_step = f"Leave it out, use {', '.join(known)}, or name an adapter in invivo.toml"
            raise InvivoError(Code.UNSUPPORTED, what, next_step)

    def _locate(self, text: str, runtime: str | None) -> tuple[Backend, str]:
        self._check_runtime(runtime)
        for address, entry in self._entries.items():
            if text and text in (entry.name, address):
                return entry.backend, address
        # A report's id comes before any file, and the platform takes the files that are left.
        platform = cast(Backend, self._platform)
        for backend in sorted(self.backends, key=lambda each: each is platform):
            if (found := backend.locate(text)) is not None:
                return backend, found
        if "://" in text:
            what = f"no backend serves {text.partition('://')[0]}://"
            raise InvivoError(Code.UNSUPPORTED, what, "Use jdwp://, dap:// or opc.tcp://")
        what = f"`{text}` is not a pid, an attached name, a report id or a file"
        next_step = "`processes` lists pids, and `status` names and reports"
        raise InvivoError(Code.NOT_FOUND, what, next_step)

    def _keep(self, entry: _Entry, name: str | None) -> None:
        for other in self._entries.values():
            if other.name == name:
                other.name = ""
        entry.attached, entry.name = True, name or entry.name

    def _check_admission(self, name: str | None, address: str) -> None:
        others = {key: x for key, x in self._entries.items() if key != address and x.is_kept}
        if len(others) >= MAX_ATTACHED:
            what = f"{MAX_ATTACHED} targets are attached"
            raise InvivoError(Code.TOO_LARGE, what, "`detach` one; `status` lists them")
        if name is None:
            return
        if not _NAME.fullmatch(name) or REPORT_ID.fullmatch(name):
            what = f"`{name}` cannot be a name"
            raise InvivoError(Code.BAD_ARGUMENTS, what, "Use one word that is no pid or report id")
        for key, entry in others.items():
            if entry.name == name:
                what = f"`{name}` already names {key}"
                raise InvivoError(Code.BAD_ARGUMENTS, what, "Choose another, or `detach` that")

    def _info(self, entry: _Entry) -> TargetInfo:
        assert entry.target is not None
        return dataclasses.replace(entry.target.info(), name=entry.name)


async def _view(entry: _Entry, runtime: str | None) -> Target:
    assert entry.target is not None
    if serves(entry.target, RuntimeViews):
        return await cast(RuntimeViews, entry.target).view(runtime or entry.runtime)
    return entry.target


def _is_replaced(target: Target) -> bool:
    try:
        target.refresh()
    except InvivoError:
        return True
    return target.info().state == "exited"
