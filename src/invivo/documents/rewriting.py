"""Replaces the matches of a pattern, with each metavariable as it matched."""

import asyncio
from bisect import bisect_right
from collections.abc import Sequence
from functools import cache, partial
from itertools import groupby

from invivo.core.errors import Code, InvivoError
from invivo.core.redaction import merged
from invivo.core.text import cost, count
from invivo.documents.anchors import NO_ANCHOR
from invivo.documents.changing import Spans, hunks_for, opened_as, replace_spans, with_summary
from invivo.documents.display import show_line, without_id, without_surrogates
from invivo.documents.document import Document
from invivo.documents.edit_context import ANCHOR_BYTES, EditContext
from invivo.documents.expansion import Expansion, Template, Variable
from invivo.documents.feedback import with_feedback
from invivo.documents.leftovers import has_leftover, with_all_named, with_exact_captures
from invivo.documents.manager import with_notes
from invivo.documents.meaning import MeaningError, MeaningKeeper
from invivo.documents.model import Edited, Revision, SourceLine
from invivo.documents.placeholders import true_pattern
from invivo.documents.protocols import Source
from invivo.documents.searching import SearchScope, find_matches
from invivo.documents.secrets import Secrets
from invivo.documents.splicing import Hunk, Span, bodies_of, line_starts, new_starts, splice
from invivo.engines.astgrep import METAVARIABLE, Match
from invivo.engines.syntax_tree import SyntaxTree
from invivo.formats.text_files import split_lines

MAX_FILES = 2000
_MAX_NAMED = 8
_PREVIEW_WIDTH = 200


async def rewrite(
    scope: SearchScope, pattern: str, replacement: str, language: str | None, apply: bool
) -> Edited:
    manager = scope.manager
    variables = _variables(pattern, replacement)
    texts, secrets = await manager.run_locked(partial(_true_texts, replacement=replacement))
    pattern = with_all_named(pattern)
    matches = await find_matches(scope, pattern, language)
    if len(matches) > MAX_FILES:
        what = f"{len(matches):,} files match, and one change can have {MAX_FILES:,}"
        raise InvivoError(Code.TOO_LARGE, what, "Narrow `path`")
    template_in = cache(partial(Template, texts, variables))
    spans: dict[Source, list[Span]] = {}
    left = []
    true = without_surrogates(true_pattern(pattern))
    for source, found in matches.items():
        template = template_in(found[0].language)
        some, larger = await asyncio.to_thread(_spans, scope, source, found, true, template)
        if some:
            spans[source] = some
        left += larger
    total = sum(map(len, spans.values()))
    notes = list(scope.notes())
    if left:
        larger_ones = count(len(left), "match", "matches")
        places = ", ".join(left[:_MAX_NAMED])
        notes.append(f"{larger_ones} left, with code that the pattern lacks: {places}")
    if nested := sum(map(len, matches.values())) - total - len(left):
        inner = count(nested, "match", "matches")
        notes.append(f"{inner} inside others left: rewrite again for those")
    if not spans:
        return Edited("no match, so nothing was written", None, (), notes=tuple(notes))
    matched = count(total, "match", "matches")
    if not apply:
        files = count(len(spans), "file")
        head = f"preview: {matched} in {files}; nothing was written, set `apply`"
        preview = partial(_previewed, summary=head, spans=spans, secrets=secrets)
        return with_notes(await manager.answer(preview), *notes)
    work = partial(replace_spans, verb="rewrote", spans=spans, secrets=secrets)
    written = await manager.change(work)
    summary = f"{written.edited.summary}, {matched}"
    return with_notes(await with_feedback(manager, with_summary(written, summary)), *notes)


def _variables(pattern: str, replacement: str) -> list[Variable]:
    captured = {name for _, name in METAVARIABLE.findall(pattern) if not name.startswith("_")}
    used = [Variable(name, sign == "$$$") for sign, name in METAVARIABLE.findall(replacement)]
    if unknown := {each.name for each in used} - captured:
        what = f"the pattern does not capture ${', $'.join(sorted(unknown))}"
        raise InvivoError(Code.BAD_ARGUMENTS, what, "Use the same names in both")
    if "$$$" in METAVARIABLE.sub("", replacement):
        what = "the replacement has a `$$$` without a name"
        raise InvivoError(Code.BAD_ARGUMENTS, what, "Write `$$$REST` in both")
    return used


def _true_texts(context: EditContext, replacement: str) -> tuple[list[str], list[str]]:
    """What stands around the metavariables, and the secrets in it.

    They are split off first, since a secret can have a `$` too.
    """
    texts, secrets = [], []
    for text in METAVARIABLE.split(replacement)[::3]:
        lines = [context.resolver.line(line) for line in bodies_of(text + "\n")]
        texts.append("\n".join(line.text for line in lines))
        secrets += [line.text[start:stop] for line in lines for start, stop in line.secrets]
    return texts, secrets


def _spans(
    scope: SearchScope, source: Source, matches: Sequence[Match], pattern: str, template: Template
) -> tuple[list[Span], list[str]]:
    """The replacements in one source, and the places of matches that exceed the pattern."""
    tree = SyntaxTree(without_surrogates(source.text), template.language)
    starts = line_starts(split_lines(source.text))

    def place(offset: int) -> str:
        return f"{scope.name(source.address)}:{bisect_right(starts, offset)}"

    outermost: list[Match] = []
    left = []
    for match in (x for x in matches if not outermost or x.start >= outermost[-1].stop):
        exact = with_exact_captures(match, tree)
        if has_leftover(exact, pattern, tree):
            left.append(place(match.start))
        else:
            outermost.append(exact)
    expanded = [Expansion(source.text, tree, x, template).build(pattern) for x in outermost]
    try:
        return MeaningKeeper(tree, outermost, template).spans(expanded) if expanded else [], left
    except MeaningError as error:
        what = f"at {place(error.offset)} the replacement {error}, so nothing was written"
        next_step = "Correct the replacement, or `edit` that place first"
        raise InvivoError(Code.BAD_ARGUMENTS, what, next_step) from None


def _previewed(context: EditContext, summary: str, spans: Spans, secrets: Sequence[str]) -> Edited:
    """What a rewrite would change: the lines as they are, with anchors, and as they would be."""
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
    before = context.show(document, range(hunk.start, hunk.stop), _PREVIEW_WIDTH)
    carried = {at: [x[1:] for x in some] for at, some in groupby(hunk.secrets, lambda x: x.line)}
    would_be = []
    for at, line in enumerate(hunk.bodies):
        secrets = merged([*after.to_mask(start + at), *carried.get(at, ())])
        text = show_line(line, secrets, 0, _PREVIEW_WIDTH, without_id)
        context.room = max(context.room - cost(text) - ANCHOR_BYTES, 0)
        if not context.room:
            break
        would_be.append(SourceLine(hunk.start + at + 1, NO_ANCHOR, text))
    sizes = len(hunk.bodies), hunk.stop - hunk.start
    return Revision(str(document.address), "preview", *sizes, tuple(would_be), before=before)
