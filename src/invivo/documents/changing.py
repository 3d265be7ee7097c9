"""Changes to whole documents: move, remove, replace spans, and undo any change."""

import dataclasses
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from invivo.core.errors import Code, InvivoError
from invivo.core.journal import Entry
from invivo.documents.document import Document
from invivo.documents.draft import Draft
from invivo.documents.edit_context import EditContext
from invivo.documents.editing import Written, conclude
from invivo.documents.model import Edited, Revision
from invivo.documents.protocols import Address, ExternalEditRecord, NamePosition, Source
from invivo.documents.secrets import Secrets
from invivo.documents.splicing import Hunk, Secret, Span, hunks_of, splice
from invivo.formats.text_files import split_lines


def replace_spans(
    turn: EditContext,
    verb: str,
    spans: Mapping[Source, Sequence[Span]],
    secrets: Sequence[str] = (),
) -> Written:
    """The spans hold true text. `secrets` are those in it that came from elsewhere."""
    plans = [(opened_as(turn, source), each) for source, each in spans.items()]
    return conclude(turn, verb, [turn.revise(x, hunks_for(x, each, secrets)) for x, each in plans])


def hunks_for(document: Document, spans: Sequence[Span], secrets: Sequence[str]) -> list[Hunk]:
    return [document.secrets.carried_into(x, secrets) for x in hunks_of(document.lines, spans)]


def rename(
    turn: EditContext,
    verb: str,
    spans: Mapping[Source, Sequence[Span]],
    source: Source,
    spot: NamePosition,
    to: str,
) -> Written:
    documents = [opened_as(turn, each) for each in spans]
    moved = turn.manager.language_store(source.address).rename(turn.draft, source, spot, to)
    if moved is None:
        return replace_spans(turn, verb, spans)
    for document, each in zip(documents, spans.values(), strict=True):
        hunks = hunks_for(document, each, ())
        turn.refuse_uncovering(document, *splice(document.lines, hunks), hunks)
    return conclude(
        turn, verb, [turn.follow(x, moved.get(x.address, x.address)) for x in documents]
    )


def opened_as(turn: EditContext, source: Source) -> Document:
    document = turn.open(source.address)
    if document.text != source.text:
        what = f"{turn.name(source.address)} changed meanwhile, so nothing was written"
        raise InvivoError(Code.STALE, what, "Call again")
    return document


def move(turn: EditContext, path: str, to: str) -> Edited:
    old, new = (turn.manager.locate(each, follows_link=False) for each in (path, to))
    store = turn.manager.store_of(old)
    if store is not turn.manager.store_of(new):
        what = "a page can only become another page of its format"
        raise InvivoError(Code.UNSUPPORTED, what, "`read` it, `write` the new one and `remove` it")
    if not old.page and old.file.name != new.file.name and not old.file.is_symlink():
        _refuse_uncovering(turn, old, new)
    store.move(turn.draft, old, new)
    summary = f"moved {turn.name(old)} to {turn.name(new)}"
    change = turn.commit(summary, {"moved": [[str(each.file), each.page] for each in (old, new)]})
    turn.relocate(old, new)
    return Edited(summary, change, (Revision(str(old), "moved", to=str(new)),))


def _refuse_uncovering(turn: EditContext, old: Address, new: Address) -> None:
    """A file's name decides its syntax, and in code a secret needs quotes."""
    try:
        text = turn.manager.store_of(old).read(Draft(turn.manager.path_policy), old)
    except InvivoError:
        # What `read` refuses, such as a folder, has nothing masked.
        return
    lines = split_lines(text.content) if text else []
    before, after = (Secrets(lines, each.file.name, turn.manager.redactor) for each in (old, new))
    hidden = [Secret(at, *each) for at in range(len(lines)) for each in before.in_line(at)]
    before.refuse_uncovering(after, (), [Hunk(0, len(lines), lines, hidden)], turn.name(new))


def remove(turn: EditContext, path: str) -> Edited:
    address = turn.manager.locate(path, follows_link=False)
    turn.manager.store_of(address).remove(turn.draft, address)
    summary = f"removed {turn.name(address)}"
    change = turn.commit(summary)
    turn.relocate(address, None)
    return Edited(summary, change, (Revision(str(address), "removed"),))


def undo(turn: EditContext, change: str | None) -> Written:
    # Found again under the lock, because another server may have undone it meanwhile.
    entry = turn.manager.journal.find(change)
    revised = []
    for address in addresses(entry, "revised"):
        # One that cannot be opened has changed, which the transaction will say.
        with suppress(InvivoError):
            revised.append(turn.open(address, may_be_new=True).address)
    for step in turn.manager.transactions.steps_of(entry):
        if owner := turn.manager.project_store(step.path):
            owner.check_change(step.path)
    if told := entry.locator["about"].get("receipt"):
        receipt = ExternalEditRecord(turn.manager.path_policy.real(told[0]), told[1])
        store = turn.manager.project_store(receipt.file)
        assert store
        store.revert(receipt)
    turn.manager.transactions.undo(entry)
    if moved := addresses(entry, "moved"):
        turn.relocate(moved[1], moved[0])
    revisions, sources = [], []
    for address in revised:
        document, changes = turn.reopen(address)
        if document.exists:
            revisions.append(turn.revision(document, changes, "restored"))
            sources.append(document.source)
        else:
            turn.relocate(address, None)
            revisions.append(Revision(str(address), "removed"))
    return Written(Edited(f"undone: {entry.label}", entry.id, tuple(revisions)), sources)


def with_summary(written: Written, summary: str) -> Written:
    if written.edited.change is None:
        return written
    return written._replace(edited=dataclasses.replace(written.edited, summary=summary))


def addresses(entry: Entry, key: str) -> list[Address]:
    return [Address(Path(file), page) for file, page in entry.locator["about"].get(key, ())]
