"""One call's access to the documents: it opens, shows and revises them, and commits."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from itertools import chain
from typing import TYPE_CHECKING

from invivo.core.callers import SHELL, current_caller
from invivo.core.errors import Code, InvivoError
from invivo.core.text import cost
from invivo.documents.alignment import Block, align, gaps
from invivo.documents.anchors import NO_ANCHOR, AnchorTable, ShownLines, format_anchor, line_beside
from invivo.documents.display import Namer, Range, show_line
from invivo.documents.document import MAX_LINES, Document
from invivo.documents.draft import Draft, missing
from invivo.documents.model import Excerpt, Revision, SourceLine
from invivo.documents.placeholders import Resolver, line_digest
from invivo.documents.protocols import Address, Text
from invivo.documents.records import HiddenPart, checksums_of, digest_of
from invivo.documents.secrets import Secrets
from invivo.documents.splicing import Hunk, Spliced, splice
from invivo.formats.encodings import EncodingChoice
from invivo.formats.text_files import body, line_ends, split_lines

if TYPE_CHECKING:
    from invivo.documents.manager import DocumentManager

Changes = list[tuple[range, range]]
Revised = tuple[Document, Changes]

WIDTH = 800
ANCHOR_BYTES = 8
_HEADING_BYTES = 16
_MASKED = "secrets are masked; a mask that you write as shown stands for its secret"


def width_of(room: int, lines: int) -> int:
    """The characters to show of a line. Each takes up to six bytes, and one line must fit."""
    return max(min(WIDTH, room // 8) if lines > 1 else room // 7, 1)


def _is_shell() -> bool:
    return current_caller.get() == SHELL


class EditContext:
    """One call's open documents and pending changes, while it holds the lock.

    `room` is what is left of the answer. Only lines that fit in it count as shown.
    """

    def __init__(self, manager: "DocumentManager", room: int, encoding: EncodingChoice) -> None:
        self.manager = manager
        self.draft = Draft(manager.path_policy, encoding)
        self.resolver = Resolver(manager)
        self.room = room
        self.notes: list[str] = []
        self._open: dict[Address, Document] = {}
        self._to_save: dict[Address, Document] = {}
        self._revised: dict[Address, Document] = {}
        self._hidden: dict[Address, dict[HiddenPart, int]] = {}
        self._newly_hidden: dict[int, HiddenPart] = {}
        self._has_records = True

    def name(self, address: Address) -> str:
        return self.manager.path_policy.name(address)

    def open(self, address: Address, may_be_new: bool = False) -> Document:
        if address not in self._open:
            self._open[address] = self._load(address)
        if not (self._open[address].exists or may_be_new):
            raise self._missing(address)
        return self._open[address]

    def reopen(self, address: Address) -> Revised:
        """Read a document again, after this call has changed its file outside the draft."""
        self.draft = Draft(self.manager.path_policy, self.draft.encoding)
        after, changes = self._successor(self._open[address], address)
        self._open[address] = self._to_save[address] = after
        return after, changes

    def show(
        self, document: Document, indexes: Iterable[int], width: int = WIDTH, start: int = 0
    ) -> tuple[SourceLine, ...]:
        """Format as many of these lines as fit. A line gets its anchor when first shown."""
        table, seen = document.anchor_table, document.shown_lines
        shown = []
        previous = -2
        taken: set[int] = set()
        heading = cost(self.name(document.address)) + _HEADING_BYTES
        needs_saving = document.is_unrecorded or _is_shell()
        for at in indexes:
            had_anchor = bool(table.anchors[at])
            while not table.anchors[at] and (number := self._new_number()):
                # After the whole supply has been used, a number can still be in this document.
                taken = taken or set(table.anchors)
                table.anchors[at] = 0 if number in taken else number
            line, secrets = body(document.lines[at]), document.secrets.to_mask(at)
            text = show_line(line, secrets, start, width, self._namer(document, at))
            price = cost(text) - text.count("\t") + ANCHOR_BYTES
            if at != previous + 1:
                price += heading
            if price > self.room:
                self.room = 0
                break
            self.room -= price
            previous = at
            if secrets:
                self.notes.append(_MASKED)
            if document.stored.is_guess and not line.isascii():
                guess = document.stored.stored_as
                self.notes.append(f"{guess} is a guess; `encoding` confirms or corrects it")
            if anchor := table.anchors[at]:
                needs_saving = needs_saving or not had_anchor or bool(table.unseen[at])
                table.unseen[at] = 0
                if table.changed[at] > seen.since:
                    seen.shown[anchor] = table.revision
            shown.append(SourceLine(at + 1, format_anchor(anchor) if anchor else NO_ANCHOR, text))
        if needs_saving:
            self._to_save[document.address] = document
        return tuple(shown)

    def excerpt(self, document: Document, indexes: Sequence[int], width: int = WIDTH) -> Excerpt:
        lines = self.show(document, indexes, width)
        return Excerpt(str(document.address), lines, len(indexes) - len(lines))

    def revise(self, document: Document, hunks: Sequence[Hunk]) -> Revised:
        return self.replace(document, *splice(document.lines, hunks), hunks)

    def replace(
        self, document: Document, lines: list[str], blocks: list[Block], hunks: Sequence[Hunk]
    ) -> Revised:
        """Put new lines into the draft. The returned document exists once that is committed."""
        address, text = document.address, "".join(lines)
        if document.exists and text == document.text:
            return document, []
        secrets = self.refuse_uncovering(document, lines, blocks, hunks)
        store = self.manager.store_of(address)
        if (moved := store.write(self.draft, address, text) or address) != address:
            return self.follow(document, moved)
        found = self._read(address)
        if found is None or (found.saved is None and found.content != text):
            # The store has reformatted it.
            return self.follow(document, address, (lines, blocks))
        if found.content != text:
            # The same lines, read in another guessed encoding.
            lines = split_lines(found.content)
            secrets = secrets.after(lines)
        table = self._authored(document, document.anchor_table, blocks, len(lines))
        seen = document.shown_lines
        after = Document(address, found, lines, secrets, table, seen, is_unrecorded=True)
        self._revised[address] = after
        return after, list(gaps(blocks, len(document.lines), len(lines)))

    def refuse_uncovering(
        self, document: Document, lines: list[str], blocks: list[Block], hunks: Sequence[Hunk]
    ) -> Secrets:
        """Raises if the new lines would show a masked secret. Returns their secrets."""
        after = document.secrets.after(lines)
        document.secrets.refuse_uncovering(after, blocks, hunks, self.name(document.address))
        return after

    def follow(
        self, document: Document, address: Address, written: Spliced | None = None
    ) -> Revised:
        """Read a document that its store has changed in the draft, and perhaps moved."""
        after, changes = self._successor(document, address, written)
        if address != document.address:
            self.manager.shown_lines[current_caller.get().name, address] = document.shown_lines
            self._revised[document.address] = dataclasses.replace(document, exists=False)
        self._revised[address] = after
        return after, changes

    def commit(self, label: str, about: dict[str, object] | None = None) -> str | None:
        """Commit the draft. Return the change's id, or None if it changes nothing."""
        steps = self.draft.steps()
        external_edits = [x for x in self.draft.external_edits.values() if x.is_due]
        if not steps and not external_edits:
            return None
        about = {"revised": [[str(x.file), x.page] for x in self._revised], **(about or {})}
        if not external_edits:
            change = self.manager.transactions.commit(label, steps, about)
        elif steps or external_edits[1:]:
            what = "a project in an IDE cannot change together with other files"
            raise InvivoError(Code.UNSUPPORTED, what, "Make a call for each")
        else:
            self.notes += (record := external_edits[0].run(label)).notes
            change = self.manager.transactions.adopt(label, record, about)
        self.notes += self.draft.notes
        self._open |= self._revised
        self._to_save |= self._revised
        self._revised = {}
        return change

    def revision(self, document: Document, changes: Changes, verb: str) -> Revision:
        """Describe a change by its new lines, and the two around each pure deletion."""
        total = len(document.lines)
        wanted = (x or range(max(x.start - 1, 0), min(x.start + 1, total)) for _, x in changes)
        indexes = list(dict.fromkeys(chain.from_iterable(wanted)))
        lines = self.show(document, indexes)
        added, removed = sum(len(x) for _, x in changes), sum(len(x) for x, _ in changes)
        left_out = len(indexes) - len(lines)
        return Revision(str(document.address), verb, added, removed, lines, left_out)

    def relocate(self, old: Address, new: Address | None) -> None:
        self.save()
        self._open.pop(old, None)
        with self._using_records():
            self.manager.records.relocate(old, new)

    def save(self) -> None:
        shown = [each for each in self._to_save.values() if each.exists]
        self._to_save = {}
        hidden, self._newly_hidden = self._newly_hidden, {}
        if (shown or hidden) and self._has_records:
            with self._using_records():
                self.manager.records.save(shown, hidden, _is_shell())

    def _read(self, address: Address) -> Text | None:
        found = self.manager.store_of(address).read(self.draft, address)
        text = found.content if found else ""
        if len(text) > MAX_LINES and line_ends(text).total() > MAX_LINES:
            what = f"{self.name(address)} has over {MAX_LINES:,} lines"
            raise InvivoError(Code.TOO_LARGE, what, "Use another tool for a file of that size")
        return found

    def _load(self, address: Address) -> Document:
        found = self._read(address)
        stored = found or Text("")
        record = None
        with self._using_records():
            record = self.manager.records.load(address)
        lines, data = split_lines(stored.content), stored.as_bytes()
        if record is None:
            table = AnchorTable.blank(len(lines))
        elif record.whole == digest_of(data):
            table = record.anchor_table
        else:
            blocks = align(record.lines, checksums_of(data))
            table = record.anchor_table.carried_over(blocks, len(lines), is_foreign=True)
        seen = ShownLines(table.revision)
        if not _is_shell():
            seen = self.manager.shown_lines.setdefault((current_caller.get().name, address), seen)
        elif record and record.shell_lines:
            seen = record.shell_lines
        secrets = Secrets(lines, address.file.name, self.manager.redactor)
        is_unrecorded = record is None or table is not record.anchor_table
        return Document(address, stored, lines, secrets, table, seen, bool(found), is_unrecorded)

    def _successor(
        self, document: Document, address: Address, written: Spliced | None = None
    ) -> Revised:
        """Reads what this call has made of a document, perhaps by way of `written` lines."""
        found = self._read(address)
        stored = found or Text("")
        lines, table = split_lines(stored.content), document.anchor_table
        blocks = last_step = align(document.lines, lines)
        if written:
            table = self._authored(document, table, written[1], len(written[0]))
            last_step = align(written[0], lines)
        table = self._authored(document, table, last_step, len(lines))
        secrets = document.secrets.after(lines)
        seen = document.shown_lines
        after = Document(address, stored, lines, secrets, table, seen, bool(found), True)
        return after, list(gaps(blocks, len(document.lines), len(lines)))

    def _authored(
        self, document: Document, before: AnchorTable, kept: list[Block], lines: int
    ) -> AnchorTable:
        table = before.carried_over(kept, lines, is_foreign=False)
        for went, came in gaps(kept, len(before.anchors), lines):
            # A line does not count as read because its neighbours were deleted.
            for at in () if came else line_beside(came.start, lines):
                was_at = went.stop if at == came.start else went.start - 1
                if not document.shown_lines.knows(before, was_at):
                    table.unseen[at] = 1
        document.shown_lines.author(before, table)
        return table

    def _namer(self, document: Document, at: int) -> Namer:
        """Give ids to a line's hidden parts. An id lasts as long as the line's anchor."""
        digest = cache(partial(line_digest, document.lines[at]))

        def name(hidden: Range) -> str:
            address, anchor = document.address, document.anchor_table.anchors[at]
            part = HiddenPart(address, anchor, digest(), *hidden, self.draft.encoding.named)
            if not self._has_records:
                return ""
            if address not in self._hidden:
                self._hidden[address] = self.manager.records.hidden_parts(address)
            if part not in self._hidden[address]:
                if not (number := self._new_number()):
                    return ""
                self._hidden[address][part], self._newly_hidden[number] = number, part
            return format_anchor(self._hidden[address][part])

        return name

    def _missing(self, address: Address) -> InvivoError:
        error = missing(self.name(address))
        if address.page and address.file.exists():
            pages = self.manager.store_of(address).pages(self.draft, address.file)
            end = "/" + address.page.lower().rpartition("/")[2]
            alike = [each for each in pages if f"/{each.lower()}".endswith(end)]
            named = " or ".join(self.name(address._replace(page=each)) for each in alike[:3])
            error.next_step = f"Give {named}" if alike else "`read` on the file lists its pages"
        return error

    def _new_number(self) -> int:
        with self._using_records():
            return self.manager.records.new_number() if self._has_records else 0
        return 0

    @contextmanager
    def _using_records(self) -> Iterator[None]:
        """If the records fail, go on without them, since the text is still worth showing."""
        try:
            yield
        except InvivoError as error:
            self._has_records = False
            self.notes.append(f"new anchors are not recorded, so `edit` will refuse them: {error}")
