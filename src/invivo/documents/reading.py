"""A page of a document's lines, or of what a folder or project file holds."""

import os

from invivo.core.errors import Code, InvivoError
from invivo.core.text import count, printable
from invivo.documents.document import Document
from invivo.documents.edit_context import EditContext, width_of
from invivo.documents.model import DocumentPage, Listing
from invivo.documents.protocols import Address
from invivo.formats.text_files import LINE_END_NAMES, line_end, line_ends

_MAX_ENTRIES = 1000


def read(
    turn: EditContext, path: str, first: int, limit: int, column: int
) -> DocumentPage | Listing:
    address = turn.manager.locate(path)
    if (entries := _entries(turn, address)) is not None:
        _check_offset(turn, address, first, len(entries), "entry", "entries")
        page = entries[first - 1 :][: min(limit, _MAX_ENTRIES)]
        return Listing(str(address), tuple(page), len(entries), first)
    document = turn.open(address)
    total = len(document.lines)
    _check_offset(turn, address, first, total, "line")
    width = width_of(turn.room, limit)
    lines = turn.show(document, range(first - 1, total)[:limit], width, column - 1)
    after = first + len(lines)
    return DocumentPage(
        str(address), lines, total, _traits(document), after if after <= total else None
    )


def _entries(turn: EditContext, address: Address) -> list[str] | None:
    if address.file.is_dir():
        with os.scandir(address.file) as found:
            return sorted(printable(each.path) + "/" * each.is_dir() for each in found)
    store = None if address.page else turn.manager.project_store(address.file)
    pages = store.pages(turn.draft, address.file) if store and address.file.exists() else None
    return None if pages is None else [str(Address(address.file, page)) for page in pages]


def _check_offset(turn: EditContext, address: Address, first: int, total: int, *noun: str) -> None:
    if first > max(total, 1):
        what = f"{turn.name(address)} has {count(total, *noun)}"
        raise InvivoError(Code.BAD_ARGUMENTS, what, "Give a lower `offset`")


def _traits(document: Document) -> tuple[str, ...]:
    stored, traits = document.stored, []
    if stored.stored_as:
        traits.append(
            f"encoding guessed: {stored.stored_as}" if stored.is_guess else stored.stored_as
        )
    if stored.unsearched:
        traits.append(f"with {stored.unsearched} that is not shown")
    ends = [LINE_END_NAMES[each] for each, _ in line_ends(document.text).most_common()]
    if ends and ends != ["LF"]:
        traits.append(" and ".join(ends))
    if document.lines and not line_end(document.lines[-1]):
        traits.append("no final newline")
    return tuple(traits)
