"""Replaces the matches of a pattern, with each metavariable as it matched."""

import asyncio
from collections.abc import Sequence
from functools import cache, partial

from invivo.core.errors import Code, InvivoError
from invivo.core.text import count
from invivo.documents.changing import replace_spans, with_summary
from invivo.documents.desk import Desk, with_notes
from invivo.documents.display import without_surrogates
from invivo.documents.expansion import Expansion, Template, Variable
from invivo.documents.feedback import with_feedback
from invivo.documents.meaning import MeaningError, MeaningKeeper
from invivo.documents.model import Edited
from invivo.documents.previews import previewed
from invivo.documents.protocols import Source
from invivo.documents.searching import Survey, find_matches
from invivo.documents.splicing import Span, bodies_of
from invivo.documents.turn import Turn
from invivo.engines.astgrep import METAVARIABLE, Match
from invivo.engines.syntax_tree import SyntaxTree
from invivo.formats.text_files import split_lines

MOST_FILES = 2000


async def rewrite(
    survey: Survey, pattern: str, replacement: str, language: str | None, apply: bool
) -> Edited:
    desk, variables = survey.desk, _variables(pattern, replacement)
    texts, secrets = await desk.take_turn(partial(_true_texts, replacement=replacement))
    matches = await find_matches(survey, pattern, language)
    if len(matches) > MOST_FILES:
        what = f"{len(matches):,} files match, and one change can have {MOST_FILES:,}"
        raise InvivoError(Code.TOO_LARGE, what, "Narrow `path`")
    template_in = cache(partial(Template, texts, variables))
    spans = {}
    for source, found in matches.items():
        template = template_in(found[0].language)
        spans[source] = await asyncio.to_thread(_spans, desk, source, found, pattern, template)
    total = sum(map(len, spans.values()))
    notes = list(survey.notes())
    if nested := sum(map(len, matches.values())) - total:
        inner = count(nested, "match", "matches")
        notes.append(f"{inner} inside others left: rewrite again for those")
    if not spans:
        return Edited("no match, so nothing was written", None, (), notes=tuple(notes))
    matched = count(total, "match", "matches")
    if not apply:
        files = count(len(spans), "file")
        head = f"preview: {matched} in {files}; nothing was written, set `apply`"
        preview = partial(previewed, summary=head, spans=spans, secrets=secrets)
        return with_notes(await desk.answer(preview), *notes)
    work = partial(replace_spans, verb="rewrote", spans=spans, secrets=secrets)
    written = await desk.change(work)
    summary = f"{written.edited.summary}, {matched}"
    return with_notes(await with_feedback(desk, with_summary(written, summary)), *notes)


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


def _true_texts(turn: Turn, replacement: str) -> tuple[list[str], list[str]]:
    """What stands around the metavariables, and the secrets in it.

    They are split off first, since a secret can have a `$` too.
    """
    texts, secrets = [], []
    for text in METAVARIABLE.split(replacement)[::3]:
        lines = [turn.resolver.line(line) for line in bodies_of(text + "\n")]
        texts.append("\n".join(line.text for line in lines))
        secrets += [line.text[start:stop] for line in lines for start, stop in line.secrets]
    return texts, secrets


def _spans(
    desk: Desk, source: Source, matches: Sequence[Match], pattern: str, template: Template
) -> list[Span]:
    outermost: list[Match] = []
    for match in matches:
        if not outermost or match.start >= outermost[-1].stop:
            outermost.append(match)
    tree = SyntaxTree(without_surrogates(source.text), template.language)
    expanded = [Expansion(source.text, tree, x, template).build(pattern) for x in outermost]
    try:
        return MeaningKeeper(tree, outermost, template).spans(expanded)
    except MeaningError as error:
        line = len(split_lines(source.text[: error.offset + 1]))
        place = f"{desk.bounds.name(source.address)}:{line}"
        what = f"at {place} the replacement {error}, so nothing was written"
        next_step = "Correct the replacement, or `edit` that place first"
        raise InvivoError(Code.BAD_ARGUMENTS, what, next_step) from None
