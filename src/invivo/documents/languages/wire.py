"""What language servers send, as invivo's models. Their columns are UTF-16 units."""

import os
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit

from invivo.documents.display import without_surrogates
from invivo.documents.model import Symbol
from invivo.documents.protocols import Address, Place, Source
from invivo.documents.splicing import Span, line_starts
from invivo.engines.channel import Message
from invivo.formats.diagnostics import Diagnostic, Severity
from invivo.formats.text_files import body, split_lines

_SEVERITIES = {None: Severity.ERROR, 1: Severity.ERROR, 2: Severity.WARNING}
_KINDS = (
    "symbol file module namespace package class method property field constructor enum interface "
    "function variable constant string number boolean array object key null member struct event "
    "operator type"
)
_LONGEST_MESSAGE = 600


class Positions:
    """Converts between offsets in a text and LSP positions."""

    def __init__(self, text: str) -> None:
        self._lines = split_lines(without_surrogates(text))
        self._starts = line_starts(self._lines)

    def column(self, position: Message) -> int:
        """The column in characters, from 0. One past the end of its line means that end."""
        if position["line"] >= len(self._lines):
            return 0
        line, units = body(self._lines[position["line"]]), int(position["character"])
        if line.isascii():
            return min(units, len(line))
        return len(line.encode("utf-16-le")[: 2 * units].decode("utf-16-le", "ignore"))

    def offset(self, position: Message) -> int:
        line: int = min(position["line"], len(self._lines))
        return self._starts[line] + self.column(position)

    def position(self, offset: int) -> Message:
        line = bisect_right(self._starts, offset) - 1
        before = self._lines[line][: offset - self._starts[line]]
        return {"line": line, "character": len(before.encode("utf-16-le")) // 2}


def file_of(uri: str) -> Path:
    parts = urlsplit(uri)
    path = os.fsdecode(unquote_to_bytes(parts.path))
    if os.name == "nt":
        path = f"//{parts.netloc}{path}" if parts.netloc else path.removeprefix("/")
    return Path(os.path.realpath(path))


def diagnostics(source: Source, items: Sequence[Message]) -> tuple[Diagnostic, ...]:
    """Convert errors and warnings, leaving hints out."""
    positions, found = Positions(source.text if items else ""), []
    for item in (each for each in items if each.get("severity") in _SEVERITIES):
        start = item["range"]["start"]
        words = _text(item["message"]).replace("(fix available)", "").split()
        message = without_surrogates(" ".join(words)[:_LONGEST_MESSAGE])
        place = str(source.address), start["line"] + 1, positions.column(start) + 1
        code = str(item.get("code") or "")
        found.append(Diagnostic(_SEVERITIES[item.get("severity")], message, *place, code))
    return tuple(sorted(dict.fromkeys(found), key=lambda each: (each.line, each.column)))


def spans(text: str, edits: Sequence[Message] | None) -> list[Span]:
    positions = Positions(text)
    ranges = ((x["range"]["start"], x["range"]["end"], x["newText"]) for x in edits or ())
    found = [Span(positions.offset(a), positions.offset(b), new) for a, b, new in ranges]
    ordered: list[Span] = []
    for span in sorted(found, key=lambda span: span[:2]):
        # A header that several files include is renamed once for each.
        if ordered and span == ordered[-1] and span.stop > span.start:
            continue
        if span.start < (ordered[-1].stop if ordered else 0) or span.stop < span.start:
            raise ValueError("its edits overlap")
        ordered.append(span)
    return ordered


def edits_by_file(edit: Message | None) -> dict[Path, list[Message]]:
    pairs = list(((edit or {}).get("changes") or {}).items())
    if changes := (edit or {}).get("documentChanges"):
        if any("kind" in each for each in changes):
            raise ValueError("it would also create, move or delete files")
        pairs = [(each["textDocument"]["uri"], each["edits"]) for each in changes]
    found: dict[Path, list[Message]] = {}
    for uri, edits in pairs:
        found.setdefault(file_of(uri), []).extend(edits)
    return found


def places(result: Any) -> list[Place]:
    found = []
    for each in result if isinstance(result, list) else filter(None, [result]):
        start = (each.get("targetSelectionRange") or each["range"])["start"]
        file = file_of(each.get("targetUri") or each["uri"])
        found.append((Place(Address(file), start["line"] + 1), start["character"]))
    return [place for place, _ in dict.fromkeys(found)]


def hover(result: Message | None) -> str:
    lines = without_surrogates(_text(result["contents"]) if result else "").splitlines()
    return "\n".join(x for x in lines if x.strip() and not x.startswith(("```", "---")))


def symbols(items: Sequence[Message] | None, depth: int = 0) -> Iterator[Symbol]:
    kinds = _KINDS.split()

    def extent(item: Message) -> Any:
        return item.get("range") or item["location"]["range"]

    for item in sorted(items or (), key=lambda item: int(extent(item)["start"]["line"])):
        line = (item.get("selectionRange") or extent(item))["start"]["line"] + 1
        kind = kinds[item["kind"] if item["kind"] < len(kinds) else 0]
        name = without_surrogates(item["name"])
        yield Symbol(name, kind, line, extent(item)["end"]["line"] + 1, depth)
        yield from symbols(item.get("children"), depth + 1)


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(map(_text, content))
    return str(content["value"] if isinstance(content, dict) else content)
