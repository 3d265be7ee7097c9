"""The diagnostics of documents, with the lines that the first ones point to."""

import asyncio
import dataclasses
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress

from invivo.core.errors import Code, InvivoError
from invivo.documents.edit_context import EditContext
from invivo.documents.editing import Written
from invivo.documents.manager import DocumentManager, with_notes
from invivo.documents.model import Edited, Excerpt, Feedback
from invivo.documents.protocols import Address, Source
from invivo.documents.splicing import Span, hunks_of, splice
from invivo.formats.diagnostics import Diagnostic
from invivo.formats.text_files import split_lines

MAX_CHECKED = 20
_LINES_SHOWN = 8
_WIDTH = 160


async def with_feedback(manager: DocumentManager, written: Written) -> Edited:
    changed = {(x.path, line.number) for x in written.edited.revisions for line in x.lines}
    feedback = await check(manager, written.sources, changed)
    return with_notes(dataclasses.replace(written.edited, feedback=feedback), *feedback.notes)


async def check(
    manager: DocumentManager,
    sources: Sequence[Source],
    changed: Container[tuple[str, int | None]] = (),
) -> Feedback:
    """Get diagnostics. Those in the `changed` lines go first, as a file may have many old ones."""
    groups: dict[int, list[Source]] = {}
    for source in sources[:MAX_CHECKED]:
        groups.setdefault(id(manager.language_store(source.address)), []).append(source)
    checking = (manager.language_service_of(x[0].address).check(x) for x in groups.values())
    checks = tuple(each for found in await asyncio.gather(*checking) for each in found)
    notes = []
    if len(sources) > MAX_CHECKED:
        notes.append(f"only the first {MAX_CHECKED} of {len(sources)} files were checked")
    # Two servers often report one syntax error.
    unique = {(x.file, x.line, x.column, x.message): x for one in checks for x in one.diagnostics}
    found = sorted(unique.values(), key=lambda x: (x.severity, (x.file, x.line) not in changed))
    feedback = Feedback(checks, tuple(found), notes=tuple(notes))
    # The change is made by now, and no failure to quote a line may hide that.
    with suppress(InvivoError):
        return dataclasses.replace(feedback, excerpts=await lines_of(manager, found, sources))
    return feedback


async def lines_of(
    manager: DocumentManager, diagnostics: Iterable[Diagnostic], checked: Sequence[Source] = ()
) -> tuple[Excerpt, ...]:
    """Quote the first diagnostics' lines with anchors, so that the next call can be the edit."""
    first = [each for each in diagnostics if each.line][:_LINES_SHOWN]
    texts: dict[Address, str] = dict(checked)

    def quote(context: EditContext) -> tuple[Excerpt, ...]:
        excerpts = []
        for file, line in dict.fromkeys((each.file, each.line or 0) for each in first):
            with suppress(InvivoError, OSError):
                document = context.open(manager.locate(file))
                is_current = texts.get(document.address, document.text) == document.text
                if is_current and line <= len(document.lines):
                    excerpts.append(Excerpt(file, context.show(document, [line - 1], _WIDTH)))
        return tuple(excerpts)

    return await manager.run_locked(quote, manager.room // 6) if first else ()


async def formatted(manager: DocumentManager, source: Source) -> tuple[str, str]:
    """The text to write, and a note if it could not be formatted."""
    try:
        spans: list[Span] = await manager.language_service_of(source.address).formatting(source)
    except InvivoError as error:
        return source.text, "" if error.code is Code.UNSUPPORTED else f"not formatted: {error.what}"
    lines = split_lines(source.text)
    return "".join(splice(lines, hunks_of(lines, spans))[0]), ""
