"""A server's documents: their stores, their records, and whose turn it is."""

import asyncio
import dataclasses
import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from invivo import plugins
from invivo.core.errors import Code, InvivoError
from invivo.core.journal import Journal
from invivo.core.redaction import Redactor
from invivo.core.shared_services import SharedServices
from invivo.core.storage import Storage
from invivo.core.tasks import uninterrupted
from invivo.documents.anchors import ShownLines
from invivo.documents.edit_context import EditContext
from invivo.documents.editing import Written
from invivo.documents.model import Verdict
from invivo.documents.path_policy import PathPolicy
from invivo.documents.protocols import Address, LanguageService, Services, Store
from invivo.documents.records import Records
from invivo.documents.transactions import Transactions
from invivo.engines import astgrep, ripgrep
from invivo.engines.ripgrep import Ripgrep
from invivo.formats.encodings import NO_CHOICE, EncodingChoice
from invivo.targets.api.model import Engine

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

T = TypeVar("T")
Noted = TypeVar("Noted", bound="DataclassInstance")

_LONGEST_WAIT_S = 30
_MAX_SIGHTS = 5000
# For the first line of an answer, its last, and its notes.
_FRAME_BYTES = 900


class DocumentManager:
    def __init__(
        self, shared: SharedServices, storage: Storage, journal: Journal, redactor: Redactor
    ) -> None:
        policy, config = shared.policy, shared.config
        self.policy, self.config, self.redactor = policy, config, redactor
        self.path_policy = PathPolicy(policy, storage.folder)
        self.records = Records(storage.folder, storage.cap_bytes // 8)
        self.transactions = Transactions(journal, self.path_policy)
        # By the caller's name. The shell's are in the records, since each command is a process.
        self.sights: dict[tuple[str, Address], ShownLines] = {}
        self.journal = journal
        self.room = max(config.limits.answer_bytes - _FRAME_BYTES, config.limits.answer_bytes // 2)
        self._storage = storage
        self._services = Services(policy, config, shared, self.path_policy)
        self._lock = threading.Lock()
        self._untold: list[str] = []

    @cached_property
    def stores(self) -> list[Store]:
        """That of plain files is last."""
        return [each.create(self._services) for each in plugins.load(plugins.STORES)]

    @property
    def ripgrep(self) -> Ripgrep:
        return Ripgrep(self.path_policy.root, self.config.limits.engine_timeout_s)

    def store_of(self, address: Address) -> Store:
        """A project file that is named without a page is moved and removed like any file."""
        return (address.page and self.project_store(address.file)) or self.stores[-1]

    def project_store(self, file: Path) -> Store | None:
        name = file.name.lower()
        return next(
            (x for x in self.stores if name.endswith((*x.suffixes,)) and x.holds(file)), None
        )

    def language_store(self, address: Address) -> Store:
        """The one whose analyst knows the document, which for a plain file can be another's."""
        name = "" if address.page else address.file.name.lower()
        found = (
            x for x in self.stores if name.endswith((*x.text_suffixes,)) and x.holds(address.file)
        )
        return next(found, None) or self.store_of(address)

    def language_service_of(self, address: Address) -> LanguageService:
        return self.language_store(address).language_service

    async def build(self, path: Path) -> Verdict | None:
        for store in self.stores:
            if verdict := await store.build(path):
                return verdict
        return None

    def locate(self, path: str, follows_link: bool = True) -> Address:
        """`#` starts a page only after the name of a project file, so `C#/a.cs` is a file."""
        if has_scheme(path):
            what = (
                f"{path.partition(':')[0]}:// is no file, and can only be read or searched by text"
            )
            raise InvivoError(Code.UNSUPPORTED, what, "Give a path in the workspace")
        for at in (at for at, letter in enumerate(path) if letter == "#"):
            is_named_so = any(path[:at].lower().endswith((*x.suffixes,)) for x in self.stores)
            if is_named_so and self.project_store(file := self.path_policy.real(path[:at])):
                return Address(file, path[at + 1 :])
            if Path(path[:at]).suffix:
                self._refuse_page_of_no_project(path, at, is_named_so)
        return Address(
            self.path_policy.real(path) if follows_link else self.path_policy.entry(path)
        )

    async def run_locked(
        self,
        work: Callable[[EditContext], T],
        room: int | None = None,
        encoding: EncodingChoice = NO_CHOICE,
    ) -> T:
        """Runs `work` in a thread, while no other call of any server has a turn."""
        return (await self._noted(work, self.room if room is None else room, encoding))[0]

    async def answer(
        self, work: Callable[[EditContext], Noted], encoding: EncodingChoice = NO_CHOICE
    ) -> Noted:
        """A turn whose result gets the turn's notes."""
        return self._telling(*await self._noted(work, self.room, encoding))

    async def change(
        self, work: Callable[[EditContext], Written], encoding: EncodingChoice = NO_CHOICE
    ) -> Written:
        """Half of the answer is left for diagnostics."""
        written, notes = await self._noted(work, self.room // 2, encoding)
        return written._replace(edited=self._telling(written.edited, notes))

    async def recover(self) -> None:
        """Every turn does this. At the start it is done too, before anything is built or run."""
        with suppress(InvivoError):
            if not self.policy.read_only and self.journal.interrupted():
                await self.run_locked(lambda turn: None)

    async def engines(self) -> list[Engine]:
        analysed = [
            each for store in self.stores for each in await store.language_service.engines()
        ]
        return [
            Engine("ripgrep", "search", *await ripgrep.installed(), ripgrep.INSTALL, optional=True),
            Engine("ast-grep", "syntax patterns", astgrep.version(), "", astgrep.INSTALL, True),
            *analysed,
        ]

    async def close(self) -> None:
        for store in vars(self).get("stores", ()):
            await store.language_service.close()

    def _refuse_page_of_no_project(self, path: str, at: int, is_named_so: bool) -> None:
        """`write` would make a plain file with the `#` in its name."""
        file, name = self.path_policy.real(path[:at]), path[:at] + path[at:].partition("/")[0]
        if os.path.lexists(self.path_policy.entry(name)):
            return
        if file.is_file():
            what = f"{self.path_policy.name(file)} is no project file, so it has no pages"
            raise InvivoError(
                Code.BAD_FILE, what, "Give its path alone, or its project's with #PAGE"
            )
        if is_named_so:
            what = f"there is no project {self.path_policy.name(file)}"
            raise InvivoError(Code.NOT_FOUND, what, "Create it in its IDE, or copy an existing one")

    def _telling(self, result: Noted, notes: list[str]) -> Noted:
        recovered, self._untold = self._untold, []
        return with_notes(result, *recovered, *notes)

    async def _noted(
        self, work: Callable[[EditContext], T], room: int, encoding: EncodingChoice
    ) -> tuple[T, list[str]]:
        turn = EditContext(self, room, encoding)
        return await uninterrupted(asyncio.to_thread(self._work, work, turn)), turn.notes

    def _work(self, work: Callable[[EditContext], T], turn: EditContext) -> T:
        with self._lock, self._alone() as is_alone:
            if is_alone and not self.policy.read_only:
                with suppress(InvivoError):
                    self._untold += self.transactions.recover()
            while len(self.sights) > _MAX_SIGHTS:
                del self.sights[next(iter(self.sights))]
            try:
                return work(turn)
            except OSError as error:
                raise self.path_policy.failure(error) from None
            except InvivoError as error:
                # Stores name a document by its whole path.
                error.what = self.path_policy.name(error.what)
                raise
            finally:
                turn.save()

    @contextmanager
    def _alone(self) -> Iterator[bool]:
        import filelock

        with ExitStack() as stack:
            try:
                self._storage.folder.mkdir(0o700, parents=True, exist_ok=True)
                lock = filelock.FileLock(self._storage.folder / "documents.lock", mode=0o600)
                stack.enter_context(lock.acquire(_LONGEST_WAIT_S, poll_interval=0.005))
            except filelock.Timeout:
                what = f"another server has held the documents for {_LONGEST_WAIT_S} s"
                raise InvivoError(Code.BUSY, what, "Call again, or end that server") from None
            except OSError:
                # Where no lock can be made, the journal cannot be written, so nothing changes.
                is_alone = False
            else:
                is_alone = True
            yield is_alone


def has_scheme(path: str) -> bool:
    """One letter would be a drive."""
    return bool(re.match(r"[A-Za-z][A-Za-z0-9+.-]{1,31}://", path))


def with_notes(result: Noted, *notes: str) -> Noted:
    noted: Any = result
    return dataclasses.replace(result, notes=tuple(dict.fromkeys((*noted.notes, *notes))))
