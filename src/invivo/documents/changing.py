"""Changes to whole documents: move, remove, replace spans, and undo any change."""

import dataclasses
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from invivo.core.errors import Code, InvivoError
from invivo.core.journal import Entry
from invivo.documents.document import Document
from invivo.documents.edit_context import EditContext
from invivo.documents.editing import Written, finish
from invivo.documents.model import Edited, Revision
from invivo.documents.protocols import Address, ExternalEditRecord, NamePosition, Source
from invivo.documents.secrets import Secrets
from invivo.documents.splicing import Hunk, Secret, Span, hunks_of, splice

Spans = Mapping[Source, Sequence[Span]]


def replace_spans(
    context: EditContext, verb: str, spans: Spans, secrets: Sequence[str] = ()
) -> Written:
    """Apply and commit spans of true text. `secrets` are those in it from elsewhere."""
    plans = [(opened_as(context, source), each) for source, each in spans.items()]
    revised = [context.revise(x, hunks_for(x, each, secrets)) for x, each in plans]
    return finish(context, verb, revised)


def hunks_for(document: Document, spans: Sequence[Span], secrets: Sequence[str]) -> list[Hunk]:
    return [document.secrets.carried_into(x, secrets) for x in hunks_of(document.lines, spans)]


def rename(
    context: EditContext, verb: str, spans: Spans, source: Source, position: NamePosition, to: str
) -> Written:
    documents = [opened_as(context, each) for each in spans]
    store = context.manager.language_store(source.address)
    moved = store.rename(context.draft, source, position, to)
    if moved is None:
        return replace_spans(context, verb, spans)
    for document, each in zip(documents, spans.values(), strict=True):
        hunks = hunks_for(document, each, ())
        context.refuse_uncovering(document, *splice(document.lines, hunks), hunks)
    revised = [context.follow(x, moved.get(x.address, x.address)) for x in documents]
    return finish(context, verb, revised)


def opened_as(context: EditContext, source: Source) -> Document:
    document = context.open(source.address)
    if document.text != source.text:
        what = f"{context.name(source.address)} changed meanwhile, so nothing was written"
        raise InvivoError(Code.STALE, what, "Call again")
    return document


def move(context: EditContext, path: str, to: str) -> Edited:
    old, new = (context.manager.locate(each, follows_link=False) for each in (path, to))
    store = context.manager.store_of(old)
    if store is not context.manager.store_of(new):
        what = "a page can only become another page of its format"
        raise InvivoError(Code.UNSUPPORTED, what, "`read` it, `write` the new one and `remove` it")
    if not old.page and old.file.name != new.file.name and not old.file.is_symlink():
        _refuse_uncovering(context, old, new)
    store.move(context.draft, old, new)
    summary = f"moved {context.name(old)} to {context.name(new)}"
    change = context.commit(summary, {"moved": [[str(x.file), x.page] for x in (old, new)]})
    context.relocate(old, new)
    return Edited(summary, change, (Revision(str(old), "moved", to=str(new)),))


def _refuse_uncovering(context: EditContext, old: Address, new: Address) -> None:
    """Raise if the new name would unmask a secret: in code, only literals are secrets."""
    try:
        lines = context.manager.lines_of(old)
    except InvivoError:
        # What `read` refuses, such as a folder, has nothing masked.
        return
    before, after = (Secrets(lines, x.file.name, context.manager.redactor) for x in (old, new))
    hidden = [Secret(at, *each) for at in range(len(lines)) for each in before.in_line(at)]
    before.refuse_uncovering(after, (), [Hunk(0, len(lines), lines, hidden)], context.name(new))


def remove(context: EditContext, path: str) -> Edited:
    address = context.manager.locate(path, follows_link=False)
    context.manager.store_of(address).remove(context.draft, address)
    summary = f"removed {context.name(address)}"
    change = context.commit(summary)
    context.relocate(address, None)
    return Edited(summary, change, (Revision(str(address), "removed"),))


def undo(context: EditContext, change: str | None) -> Written:
    # Found again under the lock, because another server may have undone it meanwhile.
    entry = context.manager.journal.find(change)
    revised = []
    for address in addresses(entry, "revised"):
        # One that cannot be opened has changed, which the transaction will say.
        with suppress(InvivoError):
            revised.append(context.open(address, may_be_new=True).address)
    for step in context.manager.transactions.steps_of(entry):
        if owner := context.manager.project_store(step.path):
            owner.check_change(step.path)
    if stored := entry.locator["about"].get("receipt"):
        record = ExternalEditRecord(context.manager.path_policy.real(stored[0]), stored[1])
        store = context.manager.project_store(record.file)
        assert store
        store.revert(record)
    context.manager.transactions.undo(entry)
    if moved := addresses(entry, "moved"):
        context.relocate(moved[1], moved[0])
    revisions, sources = [], []
    for address in revised:
        document, changes = context.reopen(address)
        if document.exists:
            revisions.append(context.revision(document, changes, "restored"))
            sources.append(document.source)
        else:
            context.relocate(address, None)
            revisions.append(Revision(str(address), "removed"))
    return Written(Edited(f"undone: {entry.label}", entry.id, tuple(revisions)), sources)


def with_summary(written: Written, summary: str) -> Written:
    if written.edited.change is None:
        return written
    return written._replace(edited=dataclasses.replace(written.edited, summary=summary))


def addresses(entry: Entry, key: str) -> list[Address]:
    return [Address(Path(file), page) for file, page in entry.locator["about"].get(key, ())]
