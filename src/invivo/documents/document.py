"""A document while a call works on it."""

from dataclasses import dataclass

from invivo.documents.anchors import AnchorTable, ShownLines
from invivo.documents.protocols import Address, Source, Text
from invivo.documents.secrets import Secrets

MAX_LINES = 1_000_000


@dataclass
class Document:
    """`stored` is what its store has read. `is_unrecorded` says that its marks are not saved."""

    address: Address
    stored: Text
    lines: list[str]
    secrets: Secrets
    marks: AnchorTable
    sight: ShownLines
    exists: bool = True
    is_unrecorded: bool = False

    @property
    def text(self) -> str:
        return self.stored.content

    @property
    def source(self) -> Source:
        return Source(self.address, self.text)
