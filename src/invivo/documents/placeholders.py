"""Turns a caller's text into true text: each placeholder becomes what it was shown for."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from invivo.core.errors import Code, InvivoError
from invivo.documents import anchors
from invivo.documents.display import LINE_PREFIX, PLACEHOLDER, Range, character_of, escape_of
from invivo.documents.draft import Draft
from invivo.documents.protocols import Address
from invivo.documents.records import HiddenPart, digest_of
from invivo.documents.secrets import Secrets
from invivo.documents.splicing import Hunk, Secret, bodies_of
from invivo.documents.steps import Put
from invivo.formats.encodings import EncodingChoice
from invivo.formats.text_files import body

if TYPE_CHECKING:
    from invivo.documents.manager import DocumentManager

# A line that has left its document is looked for in so many of the document's latest changes.
MAX_CHANGES_SEARCHED = 20
_SIGNS = "<redacted", "…", "⟦", anchors.SEPARATOR


class TrueText(NamedTuple):
    """Text of one line, and the secrets in it."""

    text: str
    secrets: Sequence[Range] = ()


def line_digest(line: str) -> bytes:
    return digest_of(body(line).encode(errors="surrogatepass"))


def true_pattern(pattern: str) -> str:
    """Resolve a pattern's escapes. A mask is refused: a search could reveal its secret."""

    def resolved(found: re.Match[str]) -> str:
        if found["mask"] or found["head"] or found["tail"]:
            what = f"the pattern has `{found[0]}`, which is not in the file"
            raise InvivoError(Code.BAD_ARGUMENTS, what, "Match the text around it")
        return character_of(found) or found[0]

    return PLACEHOLDER.sub(resolved, pattern)


class _Version:
    """The lines that a document has or had."""

    def __init__(self, lines: list[str], secrets: Secrets) -> None:
        self._lines = lines
        self._secrets = secrets

    def find(self, part: HiddenPart) -> TrueText | None:
        if (at := self._by_digest.get(part.line)) is None:
            return None
        inside = (
            (max(start, part.start) - part.start, min(stop, part.stop) - part.start)
            for start, stop in self._secrets.in_line(at)
            if start < part.stop and part.start < stop
        )
        return TrueText(self._lines[at][part.start : part.stop], list(inside))

    @cached_property
    def _by_digest(self) -> dict[bytes, int]:
        return {line_digest(line): at for at, line in enumerate(self._lines)}


class Resolver:
    """Resolves the placeholders of one call."""

    def __init__(self, manager: "DocumentManager") -> None:
        self._manager = manager
        self._versions: dict[tuple[Address, str], tuple[list[_Version], Iterator[_Version]]] = {}

    def hunk(self, replaced: range, text: str, present: Sequence[str]) -> Hunk:
        """Resolve `text` into a hunk. A line that is in `present` may also be given literally."""
        bodies, secrets = bodies_of(text), []
        literal: set[str] | None = None
        for at, line in enumerate(bodies if any(x in text for x in _SIGNS) else ()):
            try:
                true = self.line(line)
            except InvivoError:
                literal = set(map(body, present)) if literal is None else literal
                if line not in literal:
                    raise
            else:
                bodies[at] = true.text
                secrets += [Secret(at, *each) for each in true.secrets]
        return Hunk(replaced.start, replaced.stop, bodies, secrets)

    def line(self, line: str) -> TrueText:
        if LINE_PREFIX.match(line):
            what = "the text has anchors at the start of its lines"
            bar = anchors.SEPARATOR
            next_step = f"Give what follows {bar}. To write that bar itself, give {escape_of(bar)}"
            raise InvivoError(Code.BAD_ARGUMENTS, what, next_step)
        pieces, secrets = [], []
        done = length = 0
        for found in PLACEHOLDER.finditer(line):
            true = self._meaning(found)
            length += found.start() - done
            pieces += [line[done : found.start()], true.text]
            secrets += [(length + start, length + stop) for start, stop in true.secrets]
            done, length = found.end(), length + len(true.text)
        return TrueText("".join(pieces) + line[done:], secrets)

    def _meaning(self, found: re.Match[str]) -> TrueText:
        if character := character_of(found):
            return TrueText(character)
        name = found["mask"] or found["head"] or found["tail"] or ""
        is_mask = found[0].startswith("<")
        part = None
        if anchors.PATTERN.fullmatch(name):
            part = self._manager.records.hidden_part(anchors.number_of(name))
        if part and (true := self._find(part)):
            return true
        lost = "a secret" if is_mask else "the rest of a line that was shown cut"
        what = f"`{found[0]}` stands for {lost}, which would be lost, so nothing was written"
        if part:
            why = f"{what}: its line in {self._manager.path_policy.name(part.address)} has changed"
            raise InvivoError(Code.STALE, why, "`read` that line, and use what it shows now")
        next_step = (
            "Copy it with its id as `read` shows it, or give the true text. To write these very "
            f"characters, start them with {escape_of(found[0][0])}"
        )
        raise InvivoError(Code.BAD_ARGUMENTS, what, next_step)

    def _find(self, part: HiddenPart) -> TrueText | None:
        key = part.address, part.encoding
        if key not in self._versions:
            self._versions[key] = [], self._newest_first(*key)
        known, older = self._versions[key]
        for version in known:
            if true := version.find(part):
                return true
        for version in older:
            known.append(version)
            if true := version.find(part):
                return true
        return None

    def _newest_first(self, address: Address, encoding: str) -> Iterator[_Version]:
        manager = self._manager
        choice = EncodingChoice(encoding)

        def version(lines: list[str]) -> _Version:
            return _Version(lines, Secrets(lines, address.file.name, manager.redactor))

        with suppress(InvivoError, OSError):
            yield version(manager.lines_of(address, Draft(manager.path_policy, choice)))
        for entry in manager.journal.changes_of_file(address.file, MAX_CHANGES_SEARCHED):
            with suppress(InvivoError, OSError):
                puts = [x for x in manager.transactions.steps_of(entry) if isinstance(x, Put)]
                yield from map(version, manager.versions(puts, address, choice) if puts else ())
