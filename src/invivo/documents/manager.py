"""A server's documents: their stores, their records, and the lock on them."""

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
from invivo.documents.draft import Draft, PastFiles
from invivo.documents.edit_context import EditContext
from invivo.documents.editing import Written
from invivo.documents.model import Verdict
from invivo.documents.path_policy import PathPolicy
from invivo.documents.protocols import Address, LanguageService, Services, Store
from invivo.documents.records import Records
from invivo.documents.steps import Put
from invivo.documents.transactions import Transactions
from invivo.engines import astgrep, ripgrep
from invivo.engines.ripgrep import Ripgrep
from invivo.formats.encodings import NO_CHOICE, EncodingChoice
from invivo.formats.text_files import split_lines
from invivo.targets.api.model import Engine

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

T = TypeVar("T")
Noted = TypeVar("Noted", bound="DataclassInstance")
Work = Callable[[EditContext], T]

_LONGEST_WAIT_S = 30
_MAX_SHOWN_DOCUMENTS = 5000
# For the first line of an answer, its last, and its notes.
_FRAME_BYTES = 900


class DocumentManager:
    """Finds the store of each document, and runs work on documents under one lock."""

    def __init__(
        self, shared: SharedServices, storage: Storage, journal: Journal, redactor: Redactor
    ) -> None:
        policy = self.policy = shared.policy
        config = self.config = shared.config
        self.redactor = redactor
        self.path_policy = PathPolicy(policy, storage.folder)
        self.records = Records(storage.folder, storage.cap_bytes // 8)
        self.transactions = Transactions(journal, self.path_policy)
        # What each caller was shown. The shell's is in the records: each command is a process.
        self.shown_lines: dict[tuple[str, Address], ShownLines] = {}
        self.journal = journal
        self.room = max(config.limits.answer_bytes - _FRAME_BYTES, config.limits.answer_bytes // 2)
        self._storage = storage
        self._services = Services(policy, config, shared, self.path_policy)
        self._lock = threading.Lock()
        self._recovery_notes: list[str] = []

    @cached_property
    def stores(self) -> list[Store]:
        """All stores. That of plain files is last."""
        return [each.create(self._services) for each in plugins.load(plugins.STORES)]

    @property
    def ripgrep(self) -> Ripgrep:
        return Ripgrep(self.path_policy.root, self.config.limits.engine_timeout_s)

    def store_of(self, address: Address) -> Store:
        """A document's store. A project file without a page is moved and removed like any file."""
        return (address.page and self.project_store(address.file)) or self.stores[-1]

    def project_store(self, file: Path) -> Store | None:
        name = file.name.lower()
        candidates = (x for x in self.stores if name.endswith(tuple(x.suffixes)))
        return next((x for x in candidates if x.holds(file)), None)

    def lines_of(self, address: Address, draft: Draft | None = None) -> list[str]:
        """The lines of a document, or none if it does not exist."""
        text = self.store_of(address).read(draft or Draft(self.path_policy), address)
        return split_lines(text.content) if text else []

    def versions(
        self, puts: list[Put], address: Address, encoding: EncodingChoice = NO_CHOICE
    ) -> tuple[list[str], list[str]]:
        """The lines of a document before and after those steps of a change in the journal."""
        old = PastFiles(self.path_policy, encoding, {x.path: x.old for x in puts})
        new = PastFiles(self.path_policy, encoding, {x.path: x.new for x in puts})
        return self.lines_of(address, old), self.lines_of(address, new)

    def language_store(self, address: Address) -> Store:
        """The store whose language service knows a document, also for a plain file."""
        name = "" if address.page else address.file.name.lower()
        for store in self.stores:
            if name.endswith(tuple(store.text_suffixes)) and store.holds(address.file):
                return store
        return self.store_of(address)

    def language_service_of(self, address: Address) -> LanguageService:
        return self.language_store(address).language_service

    async def build(self, path: Path) -> Verdict | None:
        for store in self.stores:
            if verdict := await store.build(path):
                return verdict
        return None

    def locate(self, path: str, follows_link: bool = True) -> Address:
        """Resolve a path. `#` starts a page only after a project file, so `C#/a.cs` is a file."""
        if has_scheme(path):
            scheme = path.partition(":")[0]
            what = f"{scheme}:// is no file, and can only be read or searched by text"
            raise InvivoError(Code.UNSUPPORTED, what, "Give a path in the workspace")
        for at in (at for at, letter in enumerate(path) if letter == "#"):
            is_named_so = any(path[:at].lower().endswith(tuple(x.suffixes)) for x in self.stores)
            if is_named_so and self.project_store(file := self.path_policy.real(path[:at])):
                return Address(file, path[at + 1 :])
            if Path(path[:at]).suffix:
                self._refuse_page_of_no_project(path, at, is_named_so)
        resolve = self.path_policy.real if follows_link else self.path_policy.entry
        return Address(resolve(path))

    async def run_locked(
        self, work: Work[T], room: int | None = None, encoding: EncodingChoice = NO_CHOICE
    ) -> T:
        """Run `work` in a thread, holding the lock that all calls of all servers share."""
        return (await self._run_with_notes(work, self.room if room is None else room, encoding))[0]

    async def answer(self, work: Work[Noted], encoding: EncodingChoice = NO_CHOICE) -> Noted:
        """Like `run_locked`, and add the context's notes to the result."""
        return self._with_all_notes(*await self._run_with_notes(work, self.room, encoding))

    async def change(self, work: Work[Written], encoding: EncodingChoice = NO_CHOICE) -> Written:
        """Like `answer`, for a change. Half of the answer is left for diagnostics."""
        written, notes = await self._run_with_notes(work, self.room // 2, encoding)
        return written._replace(edited=self._with_all_notes(written.edited, notes))

    async def recover(self) -> None:
        """Resolve interrupted changes before anything is built or run. Locking does this too."""
        with suppress(InvivoError):
            if not self.policy.read_only and self.journal.interrupted():
                await self.run_locked(lambda context: None)

    async def engines(self) -> list[Engine]:
        of_stores = [x for store in self.stores for x in await store.language_service.engines()]
        return [
            Engine("ripgrep", "search", *await ripgrep.installed(), ripgrep.INSTALL, optional=True),
            Engine("ast-grep", "syntax patterns", astgrep.version(), "", astgrep.INSTALL, True),
            *of_stores,
        ]

    async def close(self) -> None:
        for store in vars(self).get("stores", ()):
            await store.language_service.close()

    def _refuse_page_of_no_project(self, path: str, at: int, is_named_so: bool) -> None:
        """Raise where `write` would make a plain file with the `#` in its name."""
        file, name = self.path_policy.real(path[:at]), path[:at] + path[at:].partition("/")[0]
        if os.path.lexists(self.path_policy.entry(name)):
            return
        if file.is_file():
            what = f"{self.path_policy.name(file)} is no project file, so it has no pages"
            next_step = "Give its path alone, or its project's with #PAGE"
            raise InvivoError(Code.BAD_FILE, what, next_step)
        if is_named_so:
            what = f"there is no project {self.path_policy.name(file)}"
            raise InvivoError(Code.NOT_FOUND, what, "Create it in its IDE, or copy an existing one")

    def _with_all_notes(self, result: Noted, notes: list[str]) -> Noted:
        recovered, self._recovery_notes = self._recovery_notes, []
        return with_notes(result, *recovered, *notes)

    async def _run_with_notes(
        self, work: Work[T], room: int, encoding: EncodingChoice
    ) -> tuple[T, list[str]]:
        context = EditContext(self, room, encoding)
        return await uninterrupted(asyncio.to_thread(self._work, work, context)), context.notes

    def _work(self, work: Work[T], context: EditContext) -> T:
        with self._lock, self._file_lock() as is_locked:
            if is_locked and not self.policy.read_only:
                with suppress(InvivoError):
                    self._recovery_notes += self.transactions.recover()
            while len(self.shown_lines) > _MAX_SHOWN_DOCUMENTS:
                del self.shown_lines[next(iter(self.shown_lines))]
            try:
                return work(context)
            except OSError as error:
                raise self.path_policy.failure(error) from None
            except InvivoError as error:
                # Stores name a document by its whole path.
                error.what = self.path_policy.name(error.what)
                raise
            finally:
                context.save()

    @contextmanager
    def _file_lock(self) -> Iterator[bool]:
        import filelock

        is_locked = True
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
                is_locked = False
            yield is_locked


def has_scheme(path: str) -> bool:
    """Whether it starts with `SCHEME://`. One letter would be a drive."""
    return bool(re.match(r"[A-Za-z][A-Za-z0-9+.-]{1,31}://", path))


def with_notes(result: Noted, *notes: str) -> Noted:
    noted: Any = result
    return dataclasses.replace(result, notes=tuple(dict.fromkeys((*noted.notes, *notes))))
