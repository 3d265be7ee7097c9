"""A document while a call works on it."""

from dataclasses import dataclass

from invivo.documents.anchors import AnchorTable, ShownLines
from invivo.documents.protocols import Address, Source, Text
from invivo.documents.secrets import Secrets

MAX_LINES = 1_000_000


@dataclass
class Document:
    """An open document. `is_unrecorded` says that its anchors are not saved yet."""

    address: Address
    stored: Text
    lines: list[str]
    secrets: Secrets
    anchor_table: AnchorTable
    shown_lines: ShownLines
    exists: bool = True
    is_unrecorded: bool = False

    @property
    def text(self) -> str:
        return self.stored.content

    @property
    def source(self) -> Source:
        return Source(self.address, self.text)
