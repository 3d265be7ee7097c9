"""What a rewrite would change: the lines as they are, with anchors, and as they would be."""

from collections.abc import Mapping, Sequence
from itertools import groupby

from invivo.core.errors import InvivoError
from invivo.core.redaction import merged
from invivo.core.text import cost
from invivo.documents.anchors import NO_ANCHOR
from invivo.documents.changing import hunks_for, opened_as
from invivo.documents.display import show_line, without_id
from invivo.documents.document import Document
from invivo.documents.edit_context import ANCHOR_BYTES, EditContext
from invivo.documents.model import Edited, Revision, SourceLine
from invivo.documents.protocols import Source
from invivo.documents.secrets import Secrets
from invivo.documents.splicing import Hunk, Span, new_starts, splice

_WIDTH = 200


def previewed(
    context: EditContext,
    summary: str,
    spans: Mapping[Source, Sequence[Span]],
    secrets: Sequence[str],
) -> Edited:
    revisions = []
    for source, each in spans.items():
        document = opened_as(context, source)
        hunks = hunks_for(document, each, secrets)
        lines, blocks = splice(document.lines, hunks)
        after = document.secrets.after(lines)
        try:
            document.secrets.refuse_uncovering(after, blocks, hunks, context.name(document.address))
        except InvivoError as error:
            context.notes.append(f"`apply` will be refused: {error.what.partition(', so')[0]}")
        for hunk, start in zip(hunks, new_starts(hunks), strict=True):
            if context.room:
                revisions.append(_revision(context, document, hunk, after, start))
    notes = () if context.room else ("not all are shown: narrow `path` to see the rest",)
    return Edited(summary, None, tuple(x for x in revisions if x.before), notes=notes)


def _revision(
    context: EditContext, document: Document, hunk: Hunk, after: Secrets, start: int
) -> Revision:
    before = context.show(document, range(hunk.start, hunk.stop), _WIDTH)
    carried = {at: [x[1:] for x in some] for at, some in groupby(hunk.secrets, lambda x: x.line)}
    would_be = []
    for at, line in enumerate(hunk.bodies):
        secrets = merged([*after.to_mask(start + at), *carried.get(at, ())])
        text = show_line(line, secrets, 0, _WIDTH, without_id)
        context.room = max(context.room - cost(text) - ANCHOR_BYTES, 0)
        if not context.room:
            break
        would_be.append(SourceLine(hunk.start + at + 1, NO_ANCHOR, text))
    sizes = len(hunk.bodies), hunk.stop - hunk.start
    return Revision(str(document.address), "preview", *sizes, tuple(would_be), before=before)
