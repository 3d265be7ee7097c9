"""Values that go on below their name, in lines that are indented further."""

from collections.abc import Iterator
from itertools import islice

from invivo.core.redaction.looks import is_secret, is_stand_in
from invivo.core.redaction.mentions import Mention
from invivo.core.redaction.spans import Span, lazy

# Entries that are read of a map or a list below a secret's name.
MAX_ENTRIES = 50

_BLOCK_SIGN = lazy(r"(?:!\S+ +)?(?P<sign>[|>][-+\d]{0,2})?[ \t]*+(?:#[^\r\n]*+)?(?=[\r\n])")
_NEXT_LINE = lazy(r"(?:[ \t]*+(?:\r\n?|\n))++(?P<indent>[ \t]*+)(?P<content>[^\r\n]++)")
_ENTRY = lazy(
    r"""(?P<dash>- +)?(?P<key>["']?[\w./-]+["']?(?::(?: +|$)| *= *))?"""
    r"""(?:"(?P<double>.*)"|'(?P<single>.*)'|(?P<bare>.*?))(?: +#.*)?"""
)
_LEADING = lazy(r"""\n[ \t]*(?:- +)*(?=["']?[\w./]*$)""")
_KUBERNETES_SECRET = lazy(r"""kind: *["']?Secret\b""")
_DATA = lazy(r"(?<![^\r\n])(?P<indent>[ \t]*+)(?:data|stringData):[ \t]*+(?=[\r\n])")
_MAX_MANIFEST = 4096
_MAX_ENTRY = 200


def below(mention: Mention, at: int) -> list[Span] | None:
    """The secrets below YAML's `name:` or `name: |`. None if the value is on the name's line."""
    text = mention.text
    if not (opening := _BLOCK_SIGN().match(text, at)):
        return None
    if not (leading := _LEADING().match(mention.before)):
        return []
    indent = leading.end() - 1
    first = next(_lines(text, opening.end(), indent - 1), None)
    entry = first and _ENTRY().fullmatch(text, first[0], min(first[1], first[0] + _MAX_ENTRY))
    if not first or not entry:
        return []
    if opening["sign"] or not (entry["dash"] or entry["key"] or text[first[0]] in "#\"'[{"):
        if not mention.hides(text[first[0] : first[1]]):
            return []
        lines = list(_lines(text, opening.end(), indent))
        return [(lines[0][0], lines[-1][1])] if lines else []
    is_list = entry["dash"] and mention.name.lower() not in ("secrets", "credentials")
    spans = []
    lines_below = _lines(text, opening.end(), indent - 1 if entry["dash"] else indent)
    for start, stop in islice(lines_below, MAX_ENTRIES):
        span, key = _entry(text, start, stop)
        if key and entry["dash"] and not entry["key"]:
            break
        is_own = not key and (is_list or start == first[0]) and text[start] != "#"
        hint = mention.hint if is_own and (is_list or not entry["dash"]) else mention.weakened.hint
        value = text[span[0] : span[1]]
        if is_secret(hint, value) and not is_stand_in(value):
            spans.append(span)
    return spans


def continued(mention: Mention, stop: int) -> int:
    """Where a value ends that YAML or an INI file carries on in the next lines."""
    text = mention.text
    if leading := _LEADING().match(mention.before):
        for start, end in _lines(text, stop, leading.end() - 1):
            if text[start] in "#;" or _entry(text, start, end)[1]:
                break
            stop = end
    return stop


def kubernetes_secrets(text: str) -> Iterator[Span]:
    """Every value in the data of a `kind: Secret`, whatever its name."""
    done = 0
    for data in _DATA().finditer(text):
        if data.start() < done:
            continue
        lines = list(_lines(text, data.end(), len(data["indent"])))
        end = lines[-1][1] if lines else data.end()
        before = text[max(data.start() - _MAX_MANIFEST, 0) : data.start()].rpartition("---")[2]
        after = text[end : end + _MAX_MANIFEST].partition("---")[0]
        done = end
        if not lines or not _KUBERNETES_SECRET().search(before if "kind:" in before else after):
            continue
        depth = _indent(text, lines[0][0])
        for start, stop in lines:
            span = _entry(text, start, stop)[0] if _indent(text, start) == depth else (start, stop)
            value = text[span[0] : span[1]]
            if value.strip("|>+-") and text[start] != "#" and not is_stand_in(value):
                yield span


def _indent(text: str, start: int) -> int:
    before = text[max(start - _MAX_ENTRY, 0) : start]
    return len(before) - len(before.rstrip(" \t"))


def _lines(text: str, position: int, indent: int) -> Iterator[Span]:
    """The contents of the lines after `position` that are indented by more than `indent`."""
    while (line := _NEXT_LINE().match(text, position)) and len(line["indent"]) > indent:
        position = line.end()
        yield line.span("content")


def _entry(text: str, start: int, stop: int) -> tuple[Span, bool]:
    """The value of a line, and whether it has a name."""
    is_long = stop - start > _MAX_ENTRY
    entry = _ENTRY().fullmatch(text, start, min(stop, start + _MAX_ENTRY))
    if not entry or not entry.lastgroup:
        return (start, stop), False
    first, last = entry.span(entry.lastgroup)
    return (first, stop if is_long else last), bool(entry["key"])
