"""Finds the secrets in a text, by their shape and by the name before them."""

import re
from collections.abc import Iterator

from invivo.core.redaction import blocks, code, pairs, settings
from invivo.core.redaction.looks import is_secret
from invivo.core.redaction.mentions import Mention, mentions
from invivo.core.redaction.names import STEMS, Hint, hint_of
from invivo.core.redaction.shapes import CLUES, has_long_word, shaped_secrets
from invivo.core.redaction.spans import Span, lazy, tidy
from invivo.core.redaction.syntax import Syntax, syntax_of

_SHORT = 500
_ANY_CLUE = re.compile("|".join(map(re.escape, (*STEMS, *CLUES))).encode())
_ONLY_WORD = lazy(r"(?<![^\r\n])(?![#;-])[^\s=:]++=*+(?![^\r\n])")
_PGPASS = lazy(r"(?<![^\r\n])(?!#)(?:[^:\r\n]*+:){4}([^\r\n]++)")
_NETRC = lazy(r"(?<!\S)password[ \t]++(\S++)")
_HTPASSWD = lazy(r"(?<![^\r\n])[^:\r\n]++:([^\r\n]++)")
_OWN_FORMATS = {"pgpass": _PGPASS, "netrc": _NETRC, "htpasswd": _HTPASSWD}


def secrets_in_file(text: str, file_name: str) -> list[Span]:
    """The sorted, disjoint spans of the secrets in a document, or in some whole lines of it.

    `file_name` decides the syntax: in code only literals are secrets.
    """
    syntax = syntax_of(file_name)
    spans = list(_secrets(text, syntax))
    if syntax is Syntax.TEXT:
        spans += _by_file_name(text, file_name)
    return tidy(text, spans)


def secrets_in_text(text: str, syntax: Syntax = Syntax.TEXT) -> list[Span]:
    """The spans of the secrets in output, a message or a string. Most are short and have none."""
    if len(text) < _SHORT and text.isascii():
        lowered = text.encode().lower()
        if not _ANY_CLUE.search(lowered) and not has_long_word(lowered):
            return []
    return tidy(text, _secrets(text, syntax))


def _secrets(text: str, syntax: Syntax) -> Iterator[Span]:
    # Unlike `str.lower`, this keeps every character in its place.
    lowered = text.encode("ascii", "replace").lower()
    yield from shaped_secrets(text, lowered)
    if syntax is not Syntax.CODE and "kind:" in text and "Secret" in text:
        yield from blocks.kubernetes_secrets(text)
    last = 0, 0
    for mention in mentions(text, lowered):
        if not last[0] <= mention.start < last[1] and (spans := _values(mention, syntax)):
            last = spans[0]
            yield from spans


def _values(mention: Mention, syntax: Syntax) -> list[Span]:
    following = mention.text[mention.stop : mention.stop + 1]
    is_code = syntax in (Syntax.CODE, Syntax.MARKUP)
    is_quoted = following in ('"', "'", "`", "”", "\\")
    if following in ">< \r\n,\"'\\":
        spans = pairs.in_value_field(mention, is_code) or pairs.in_element(mention)
        if spans or (is_quoted and (spans := code.next_item(mention))):
            return spans
    if is_code and mention.inside and mention.stop < mention.inside[1]:
        is_code, syntax = False, Syntax.TEXT
    if not is_code:
        return _in_text(mention, syntax)
    spans = code.assigned(mention) or code.argument(mention)
    if spans or is_quoted:
        return spans
    if syntax is Syntax.MARKUP and following == "=":
        return settings.after_separator(mention, Syntax.TEXT)
    return settings.after_space(mention, Syntax.CODE) or settings.in_comment_or_long_string(mention)


_CODE_IN_TEXT = lazy(
    r"""(?:\\*["'])?\]?[ \t]*+(?:[=!]=|:=[ \t]*+["']|[({,]"""
    r"""|:[ \t]*+[A-Za-z&][\w\[\]|.()]{1,40}+[ \t]++:?=[ \t]*+\w?["']"""
    r"""|=[ \t]++(?:[\w.:]{0,60}+\(|\w?"[^"\r\n]{0,200}+"[ \t]*+\+))"""
)


def _in_text(mention: Mention, syntax: Syntax) -> list[Span]:
    """Find the secret in plain text, which can quote code, as a traceback or a manual does."""
    if syntax is Syntax.TEXT and _CODE_IN_TEXT().match(mention.text, mention.stop):
        spans = code.assigned(mention) or code.argument(mention)
        if mention.inside and mention.stop < mention.inside[1]:
            return [each for each in spans if each[1] <= mention.inside[1]]
        if spans or mention.text.startswith(":", mention.stop):
            return spans
    return settings.after_separator(mention, syntax) or settings.after_space(mention, syntax)


def _by_file_name(text: str, file_name: str) -> list[Span]:
    """Some files hold secrets without a name beside them, as `.pgpass` and `api_key.txt` do."""
    name = file_name.removesuffix(".txt").lstrip("._")
    if pattern := _OWN_FORMATS.get(name):
        return [each.span(1) for each in pattern().finditer(text)]
    stem, _, suffix = name.rpartition(".")
    hint = hint_of(name)
    if hint is Hint.NONE or (stem and not hint_of(suffix)):
        return []
    return [each.span() for each in _ONLY_WORD().finditer(text) if is_secret(hint, each[0])]
