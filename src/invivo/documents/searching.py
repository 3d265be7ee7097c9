"""Finds text, or code of a given shape, in the workspace's files and in project files' pages."""

import asyncio
import dataclasses
import os
import re
import time
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate, filterfalse, islice
from pathlib import Path

from invivo.core.errors import Code, InvivoError
from invivo.core.tasks import both
from invivo.core.text import clip, count, first_of, size
from invivo.documents.display import without_surrogates
from invivo.documents.draft import Draft, missing
from invivo.documents.edit_context import EditContext
from invivo.documents.manager import DocumentManager
from invivo.documents.model import Excerpt, Hits
from invivo.documents.placeholders import true_pattern
from invivo.documents.protocols import Address, Source
from invivo.documents.splicing import line_starts
from invivo.engines import astgrep
from invivo.engines.ripgrep import Found
from invivo.engines.ripgrep import Query as Query
from invivo.formats.encodings import NO_CHOICE, EncodingChoice
from invivo.formats.text_files import split_lines

HIT_WIDTH = 200
# The parser holds the GIL while it works.
LARGEST_PARSED = 2 << 20
_MAX_MATCHES = 100_000
_FIRST_BATCH, _CHEAPEST_HIT = 16, 30
_DECODED_AT_ONCE = 64
_LONG_END = re.compile("\r\n?")
_LOOKS_LIKE_REGEX = re.compile(r"\\[bdsw(.]|\.[*+]|\w\|\w|^\^|\[.+-.+\]")


@dataclass
class SearchScope:
    """The file or folder to search. `gaps` says what makes the result incomplete."""

    manager: DocumentManager
    start: Address
    encoding: EncodingChoice = NO_CHOICE
    gaps: list[str] = field(default_factory=list)
    guessed: list[str] = field(default_factory=list)
    _members: set[str] = field(default_factory=set)

    def name(self, path: object) -> str:
        return self.manager.path_policy.name(path)

    def read(self, address: Address, draft: Draft | None = None) -> Source:
        try:
            draft = draft or Draft(self.manager.path_policy, self.encoding)
            text = self.manager.store_of(address).read(draft, address)
        except OSError as error:
            raise self.manager.path_policy.failure(error) from None
        if text is None:
            raise missing(self.name(address))
        if text.unsearched:
            self.gaps.append(f"{text.unsearched} in {self.name(address)}")
        if text.is_guess:
            self.guessed.append(self.name(address))
        return Source(address, text.content)

    def sources(
        self, addresses: Sequence[Address], draft: Draft | None = None, notes_gaps: bool = True
    ) -> Iterator[Source]:
        for address in addresses:
            try:
                yield self.read(address, draft)
            except InvivoError as error:
                if notes_gaps:
                    self.gaps.append(self.name(error.what))

    def plain(self, found: Found) -> list[str]:
        self.gaps += map(self.name, found.problems)
        suffixes = tuple(suffix for store in self.manager.stores for suffix in store.suffixes)
        projects = {x for x in found.counts if x.lower().endswith(suffixes)}
        names = found.counts.keys() - {x for x in projects if self.manager.project_store(Path(x))}
        return sorted(filterfalse(self.manager.path_policy.is_private, names - self._members))

    async def pages(self) -> list[Source]:
        """The pages of all project files in the scope."""
        if self.start.page:
            return [await asyncio.to_thread(self.read, self.start)]
        suffixes = [suffix for store in self.manager.stores for suffix in store.suffixes]
        if not suffixes:
            return []
        listed = sorted((await self.manager.ripgrep.files(self.start.file, suffixes)).counts)
        return await asyncio.to_thread(lambda: [x for file in listed for x in self._of(file)])

    def notes(self) -> tuple[str, ...]:
        gaps = [clip(each, 120) for each in dict.fromkeys(self.gaps)]
        return (f"not searched: {first_of(gaps, 3)}",) if gaps else ()

    def _of(self, name: str) -> list[Source]:
        file, draft = Path(name), Draft(self.manager.path_policy)
        store = self.manager.project_store(file)
        try:
            pages = store.pages(draft, file) if store else []
            self._members.update(map(str, store.members(draft, file) if store else ()))
        except InvivoError as error:
            self.gaps.append(self.name(error.what))
            return []
        return list(self.sources([Address(file, page) for page in pages], draft))


async def open_scope(manager: DocumentManager, path: str, encoding: str = "") -> SearchScope:
    start = manager.locate(path)
    if not os.path.exists(start.file):
        raise missing(manager.path_policy.name(start))
    # In a folder, most files are UTF-8 whatever the others are.
    choice = EncodingChoice(fallback=encoding) if start.file.is_dir() else EncodingChoice(encoding)
    result = SearchScope(manager, start, choice)
    if not start.file.is_dir() and not manager.project_store(start.file):
        # One file that cannot be searched is an error, and no gap.
        await asyncio.to_thread(result.read, start)
    return result


def query_of(pattern: str, is_regex: bool, ignores_case: bool) -> Query:
    if "\n" in pattern or "\r" in pattern:
        what = "a search by text looks at one line at a time"
        raise InvivoError(Code.BAD_ARGUMENTS, what, "Give one line, or use `syntax`")
    return Query(without_surrogates(true_pattern(pattern)), is_regex, ignores_case)


async def search_text(scope: SearchScope, query: Query, language: str | None, offset: int) -> Hits:
    """Search by text. ripgrep counts; only the files to be shown are read and matched again."""
    suffixes = astgrep.LANGUAGES[astgrep.language_named(language)] if language else ()

    async def matching_pages() -> dict[Source, list[int]]:
        return await _matching(scope, query, [] if language else await scope.pages())

    # Finding the project files is a walk of its own.
    in_pages, found = await both(matching_pages(), _counted(scope, query, suffixes))
    names = scope.plain(found)
    total = sum(map(len, in_pages.values())) + sum(found.counts[name] for name in names)
    hits = dict(in_pages)
    waiting = iter(names)
    listed, skipped = sum(map(len, hits.values())), 0
    batch_size = _FIRST_BATCH
    while listed + skipped < offset + scope.manager.room // _CHEAPEST_HIT:
        batch: list[Address] = []
        for name in waiting:
            if not batch and not listed and skipped + found.counts[name] <= offset:
                skipped += found.counts[name]
                continue
            batch.append(Address(Path(name)))
            if len(batch) == batch_size:
                break
        if not batch:
            break
        sources = await asyncio.to_thread(list, scope.sources(batch))
        hits |= (more := await _matching(scope, query, sources))
        listed += sum(map(len, more.values()))
        batch_size *= 2
    if next(waiting, None) is None:
        # A file that ends its lines with CR alone is one line to ripgrep.
        total = listed + skipped
    notes = scope.notes()
    if not total and not query.is_regex and _LOOKS_LIKE_REGEX.search(query.pattern):
        notes += ("the pattern was taken as plain text: set `regex` for a regular expression",)
    if scope.guessed and not query.pattern.isascii():
        notes += (_about_guesses(scope),)
    head = Hits("line", total, len(in_pages) + len(names), is_complete=not scope.gaps, notes=notes)
    return await scope.manager.answer(partial(_page, head, hits, offset, skipped), scope.encoding)


async def _counted(scope: SearchScope, query: Query, suffixes: Sequence[str]) -> Found:
    """Count matches. ripgrep reads every file as UTF-8, so others are decoded here if need be."""
    ripgrep, start = scope.manager.ripgrep, scope.start.file
    if scope.encoding.named:
        found, others = Found({}, []), Found({str(start): 0}, [])
    elif query.pattern.isascii() and not query.is_regex:
        return await ripgrep.count(query, start, suffixes)
    else:
        walks = ripgrep.count(query, start, suffixes), ripgrep.not_utf_8(start, suffixes)
        found, others = await both(*walks)
    waiting = iter(scope.plain(others))
    while batch := [Address(Path(name)) for name in islice(waiting, _DECODED_AT_ONCE)]:
        # One that proves to be binary keeps ripgrep's count, and is a gap only if it has one.
        sources = await asyncio.to_thread(list, scope.sources(batch, notes_gaps=False))
        hits = await _matching(scope, query, sources)
        for source in sources:
            found.counts.pop(str(source.address.file), None)
        found.counts.update({str(x.address.file): len(lines) for x, lines in hits.items()})
    return found


def _about_guesses(scope: SearchScope) -> str:
    first, *others = dict.fromkeys(scope.guessed)
    more = f" and {count(len(others), 'other file')}" if others else ""
    return f"the encoding of {clip(first, 120)}{more} is a guess; `encoding` corrects it"


async def search_syntax(
    scope: SearchScope, pattern: str, language: str | None, offset: int
) -> Hits:
    matches = await find_matches(scope, pattern, language)
    hits = {}
    for source, found in matches.items():
        starts = line_starts(split_lines(source.text))
        hits[source] = [bisect_right(starts, match.start) - 1 for match in found]
    total = sum(map(len, hits.values()))
    head = Hits("match", total, len(hits), is_complete=not scope.gaps, notes=scope.notes())
    return await scope.manager.answer(partial(_page, head, hits, offset, 0), scope.encoding)


async def find_matches(
    scope: SearchScope, pattern: str, language: str | None
) -> dict[Source, list[astgrep.Match]]:
    pattern = without_surrogates(true_pattern(pattern))
    chosen = astgrep.language_named(language) if language else None
    languages = [chosen] if chosen else astgrep.LANGUAGES
    suffixes = [suffix for each in languages for suffix in astgrep.LANGUAGES[each]]
    if scope.start.page or not (chosen or scope.start.file.is_dir() or _language_of(scope.start)):
        what = f"the syntax of {scope.name(scope.start)} is not known"
        raise InvivoError(Code.UNSUPPORTED, what, "Give `language`, or search by text")
    # Every match has the pattern's own words, which spares parsing most files.
    words = re.findall(r"[A-Za-z_]{3,}", astgrep.METAVARIABLE.sub(" ", pattern))
    if words:
        found = await _counted(scope, Query(max(words, key=len)), suffixes)
    else:
        found = await scope.manager.ripgrep.files(scope.start.file, suffixes)
    addresses = [Address(Path(name)) for name in scope.plain(found)]
    matcher = _Matcher(scope, pattern.strip(), chosen)
    if chosen:
        matcher.pattern_in(chosen)
    # A few at a time, so that a cancellation takes effect.
    waiting = scope.sources(addresses)
    while await asyncio.to_thread(matcher.take, islice(waiting, _FIRST_BATCH)):
        pass
    matcher.finish()
    return matcher.found


class _Matcher:
    def __init__(self, scope: SearchScope, pattern: str, language: str | None) -> None:
        self._scope = scope
        self._text = pattern
        self._language = language
        self._patterns: dict[str, astgrep.Pattern] = {}
        self._seconds = scope.manager.config.limits.engine_timeout_s
        self._deadline = time.monotonic() + self._seconds
        self._total = 0
        self.found: dict[Source, list[astgrep.Match]] = {}

    def pattern_in(self, language: str) -> astgrep.Pattern:
        if language not in self._patterns:
            self._patterns[language] = astgrep.Pattern(self._text, language)
        return self._patterns[language]

    def take(self, sources: Iterator[Source]) -> bool:
        """Match these sources, and return whether to go on."""
        gaps, had_any = self._scope.gaps, False
        for source in sources:
            had_any = True
            name = self._scope.name(source.address)
            if time.monotonic() > self._deadline or self._total > _MAX_MATCHES:
                limit = f"{self._seconds:g} s or {count(_MAX_MATCHES, 'match', 'matches')}"
                gaps.insert(0, f"{name} and the files after it, past {limit}")
                return False
            pattern = self.pattern_in(self._language or _language_of(source.address) or "")
            if len(source.text) > LARGEST_PARSED:
                gaps.append(f"{name}, which has over {size(LARGEST_PARSED)}")
            elif pattern.is_valid and (found := pattern.matches(without_surrogates(source.text))):
                self.found[source] = found
                self._total += len(found)
        return had_any

    def finish(self) -> None:
        patterns = self._patterns.values()
        if patterns and not self.found and not any(x.is_valid and x.is_sound for x in patterns):
            what = f"the pattern is not one piece of {' or '.join(self._patterns)} code"
            next_step = "Give one expression, statement or definition, such as `f($A, $$$REST)`"
            raise InvivoError(Code.BAD_ARGUMENTS, what, next_step)


def _language_of(address: Address) -> str | None:
    return astgrep.language_of(address.file.name)


async def _matching(
    scope: SearchScope, query: Query, sources: Sequence[Source]
) -> dict[Source, list[int]]:
    """Find the matching lines in the decoded texts, so that numbers and texts agree."""
    if not sources:
        return {}
    texts = [_LONG_END.sub("\n", x.text) if "\r" in x.text else x.text for x in sources]
    if not query.is_regex and not query.ignores_case:
        found = await asyncio.to_thread(lambda: [_lines_with(query.pattern, x) for x in texts])
        return {source: lines for source, lines in zip(sources, found, strict=True) if lines}
    texts = [text if text[-1:] in ("", "\n") else text + "\n" for text in texts]
    firsts = list(accumulate((text.count("\n") for text in texts), initial=0))
    hits: dict[Source, list[int]] = {}
    for at in await scope.manager.ripgrep.lines(query, "".join(texts)):
        which = bisect_right(firsts, at) - 1
        hits.setdefault(sources[which], []).append(at - firsts[which])
    return hits


def _lines_with(part: str, text: str) -> list[int]:
    lines = []
    line = done = 0
    while done >= 0 and (at := text.find(part, done)) >= 0:
        line += text.count("\n", done, at)
        lines.append(line)
        done = text.find("\n", at)
    return lines


def _page(
    head: Hits, hits: dict[Source, list[int]], offset: int, passed: int, context: EditContext
) -> Hits:
    excerpts = []
    for source, indexes in hits.items():
        wanted = indexes[max(offset - passed, 0) :]
        if wanted and not context.room:
            break
        passed += len(indexes)
        try:
            document = context.open(source.address) if wanted else None
        except InvivoError as error:
            context.notes.append(f"not shown: {error.what}")
            continue
        if document and document.text != source.text:
            context.notes.append(f"{context.name(source.address)} changed meanwhile: search again")
        elif document:
            lines = context.show(document, dict.fromkeys(wanted), HIT_WIDTH)
            passed -= sum(not lines or at >= lines[-1].number for at in wanted)
            if lines:
                excerpts.append(Excerpt(str(source.address), lines))
    next_offset = passed if offset <= passed < head.total else None
    return dataclasses.replace(head, excerpts=tuple(excerpts), next_offset=next_offset)
