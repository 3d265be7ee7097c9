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
    context: EditContext, path: str, first: int, limit: int, column: int
) -> DocumentPage | Listing:
    address = context.manager.locate(path)
    if (entries := _entries(context, address)) is not None:
        check_offset(context.name(address), first, len(entries), "entry", "entries")
        page = entries[first - 1 :][: min(limit, _MAX_ENTRIES)]
        return Listing(str(address), tuple(page), len(entries), first)
    document = context.open(address)
    total = len(document.lines)
    check_offset(context.name(address), first, total, "line")
    width = width_of(context.room, limit)
    lines = context.show(document, range(first - 1, total)[:limit], width, column - 1)
    after = first + len(lines)
    next_offset = after if after <= total else None
    return DocumentPage(str(address), lines, total, _traits(document), next_offset)


def _entries(context: EditContext, address: Address) -> list[str] | None:
    if address.file.is_dir():
        with os.scandir(address.file) as found:
            return sorted(printable(f"{x.path}/" if x.is_dir() else x.path) for x in found)
    store = None if address.page else context.manager.project_store(address.file)
    pages = store.pages(context.draft, address.file) if store and address.file.exists() else None
    return None if pages is None else [str(Address(address.file, page)) for page in pages]


def check_offset(name: str, first: int, total: int, *noun: str) -> None:
    if first > max(total, 1):
        what = f"{name} has {count(total, *noun)}"
        raise InvivoError(Code.BAD_ARGUMENTS, what, "Give a lower `offset`")


def _traits(document: Document) -> tuple[str, ...]:
    stored = document.stored
    traits = []
    if name := stored.stored_as:
        traits.append(f"encoding guessed: {name}" if stored.is_guess else name)
    if stored.unsearched:
        traits.append(f"with {stored.unsearched} that is not shown")
    ends = [LINE_END_NAMES[each] for each, _ in line_ends(document.text).most_common()]
    if ends and ends != ["LF"]:
        traits.append(" and ".join(ends))
    if document.lines and not line_end(document.lines[-1]):
        traits.append("no final newline")
    return tuple(traits)
