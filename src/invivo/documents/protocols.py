"""The protocols that a kind of document implements. No tool knows more of it than this."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from invivo.core.config import Config
from invivo.core.policy import Policy
from invivo.core.shared_services import SharedServices
from invivo.core.text import printable
from invivo.documents.model import Check, Format, Symbol, Verdict
from invivo.documents.path_policy import PathPolicy
from invivo.documents.splicing import Span
from invivo.formats.encodings import EncodingChoice
from invivo.targets.api.model import Engine


class Address(NamedTuple):
    """A file after its links are resolved, and the page in it if it is a project file."""

    file: Path
    page: str = ""

    def __str__(self) -> str:
        return printable(f"{self.file}#{self.page}" if self.page else str(self.file))


class Text(NamedTuple):
    """A document as its store has read it.

    `stored_as` names an encoding that is worth a mention. `unsearched` says what is not in
    `content`, such as "a ladder body". `saved` has the bytes of its lines, if they can be read in
    several encodings, so that anchors hold in all of those.
    """

    content: str
    stored_as: str = ""
    unsearched: str = ""
    saved: bytes | None = None
    is_guess: bool = False

    def as_bytes(self) -> bytes:
        return self.content.encode(errors="surrogatepass") if self.saved is None else self.saved


class Source(NamedTuple):
    """A document as it was at one moment."""

    address: Address
    text: str


class NamePosition(NamedTuple):
    """A name in a source, at that many characters from its start."""

    offset: int
    name: str


class Place(NamedTuple):
    """A line of a document, counting from 1."""

    address: Address
    line: int


class Places(NamedTuple):
    """The places that a query found. `notes` say why there may be more."""

    found: list[Place]
    notes: tuple[str, ...] = ()


class ExternalEditRecord(NamedTuple):
    """The record of a change that another program made. Its store interprets `backup`."""

    file: Path
    backup: str
    notes: tuple[str, ...] = ()


class ExternalEdit(Protocol):
    """A change to a file that another program has open, and so must make itself."""

    @property
    def is_due(self) -> bool: ...

    def run(self, label: str) -> ExternalEditRecord: ...


class Files(Protocol):
    """The workspace as it will be. Nothing reaches the disk before the whole change is known."""

    external_edits: dict[Path, ExternalEdit]
    # For the answer: what a store has changed besides the pages that it was asked to.
    notes: list[str]
    # The call's `encoding` argument, for plain files.
    encoding: EncodingChoice

    def read(self, path: Path) -> bytes | None: ...

    def put(self, path: Path, data: bytes) -> None: ...

    def remove(self, path: Path) -> None: ...

    def move(self, path: Path, to: Path) -> None: ...


class LanguageService(Protocol):
    """Answers questions about a language, for exactly the given text. It writes nothing."""

    async def check(self, sources: Sequence[Source]) -> list[Check]:
        """Get diagnostics. It never fails: a check that could not be made is a result too."""

    async def definition(self, source: Source, position: NamePosition) -> Places: ...

    async def references(self, source: Source, position: NamePosition) -> Places: ...

    async def hover(self, source: Source, position: NamePosition) -> str: ...

    async def symbols(self, source: Source) -> list[Symbol]: ...

    async def formatting(self, source: Source) -> list[Span]: ...

    async def renaming(
        self, source: Source, position: NamePosition, to: str
    ) -> dict[Source, list[Span]]: ...

    async def engines(self) -> list[Engine]: ...

    async def close(self) -> None: ...


class Store(Protocol):
    """One format. It is called in a thread, and by one call at a time across all servers.

    A store only turns pages into the bytes of `Files`. Anchors, atomic writes, the journal and
    the policy are the same for all. A store derives from this class, for its defaults.
    """

    # The suffixes of the plain files that its language service serves.
    text_suffixes: Sequence[str] = ()
    names_ignore_case: bool = False

    @property
    def suffixes(self) -> Sequence[str]:
        """The suffixes of its project files, in lower case. The store of plain files has none."""

    @property
    def language_service(self) -> LanguageService: ...

    def holds(self, file: Path) -> bool:
        """Whether a file with one of its suffixes is its own. It may be missing. Be quick."""
        return True

    def members(self, files: Files, file: Path) -> Sequence[Path]:
        """The other files that hold a project's pages."""
        return ()

    def pages(self, files: Files, file: Path) -> list[str]: ...

    def read(self, files: Files, address: Address) -> Text | None:
        """Read a document, or return None if there is none."""

    def write(self, files: Files, address: Address, content: str) -> Address | None:
        """Create or replace a document. `read` may return it reformatted.

        Returns the page's new address, if its text has given it another name.
        """

    def move(self, files: Files, address: Address, to: Address) -> None: ...

    def remove(self, files: Files, address: Address) -> None: ...

    def rename(
        self, files: Files, source: Source, position: NamePosition, to: str
    ) -> Mapping[Address, Address] | None:
        """Make the whole change that `LanguageService.renaming` has described, where pages alone
        cannot express it. Returns the pages whose addresses changed; None leaves it to `write`."""
        return None

    def check_change(self, file: Path) -> None:
        """Raise if a project file must not be written now. `undo` asks, since it needs no store."""
        return

    def revert(self, record: ExternalEditRecord) -> None:
        """Take back one of its external edits, unless the file has changed since."""
        return

    async def build(self, path: Path) -> Verdict | None:
        """Check or compile the project at this file or folder, or None if there is none of its
        kind. This alone is called on the event loop, and without the lock."""
        return None

    def support(self) -> Sequence[Format]:
        return ()


class Services(NamedTuple):
    """What `create(services)` in a package's module `store` is given."""

    policy: Policy
    config: Config
    shared: SharedServices
    path_policy: PathPolicy
