"""Where a value without quotes ends, and whether it is a value at all."""

from invivo.core.redaction import blocks, code
from invivo.core.redaction.literals import literal_at
from invivo.core.redaction.looks import MAX_JUDGED, SCHEME
from invivo.core.redaction.mentions import Mention
from invivo.core.redaction.names import Hint, words
from invivo.core.redaction.spans import Lazy, Span, lazy
from invivo.core.redaction.syntax import Syntax

_ENDS_A_STRING = lazy(r"""["'`”](?:[\s,;)\]}+.%|<>]|$)""")
DEFAULT = lazy(r"""["']?\$\{[\w.]+:[-=]?([^${}\r\n]{1,4096}+)\}""")
_VARIABLE = lazy(r"""(?:"?\$[\w{(@*]|`)""")
_YAML_TAG = lazy(r"(?:!!\w+|&[a-z][\w-]*)[ \t]+(?=\S)")
_REFERENCE = lazy(r"(?:\*[a-z_][\w-]*|![A-Z]\w+ .*|!secret .*)")
_CODE = lazy(
    r"(?:await |new )?[A-Za-z_][A-Za-z_.]*[(\[](?:.*[)\]].*|[\"'].*)?|(?:self|this|args)\.\w+\W*"
)
_BEFORE_A_COMMAND = lazy(r"\S{1,200}+ (?:[\w.]*/|(?:[\w.-]{1,40}+ ){1,3}-)")
_WRAPPER = lazy(r"""(?:(?:Some|Ok|String|Secret\w*|Optional)[(\[]){1,3}(?=b?\\?["'])""")
_IS_MASKED = lazy(r"<redacted(?::\w+)?>(?!\w)")
_IS_A_COLLECTION = lazy(r"""[\[{](?:\s|\\*["'\]}]|\w+: )""")

# Where a value ends. A comma, semicolon or ampersand does so only before the next name.
_NEXT_PAIR = r"""[,;&]?[ \t]+[\w.-]{1,40}=|[,;][ \t]+["']?[\w.-]{1,40}["']?: """
TO_LINE_END = lazy(r"(?:[^\r\n\\]|\\(?:\r\n|[\s\S])?)*+")
_TO_COMMENT = lazy(r"(?:(?![ \t]#)[^\r\n\\]|\\(?:\r\n|[\s\S])?)*+")
TO_NEXT_PAIR = lazy(rf"(?:(?!{_NEXT_PAIR})[^\r\n])*+")
_HEADER = lazy(r"(?:(?!\\r\\n|\\x0d|\\n[A-Z])[^\r\n])*+")
_TO_SEMICOLON = lazy(r"(?:[^\r\n;<]|;(?![\w ]{1,40}=|\s|$|[\"'<])|<(?!/))*+")
_IN_A_QUERY = lazy(r"""(?:[^\s&"'<]|&(?![\w.%\[\];-]{1,40}=))*+""")
ONE_WORD = lazy(r"(?:(?![,;&][\w.-]{1,40}=|\\[nr]|\\x0[ad]|</)\S)*+")
_IN_BRACES = lazy(r"(?:(?! \w{1,40}:)[^,}\]\r\n])*+")
_IN_BRACKETS = lazy(r"[^\]\r\n]*+\]?")
_IN_APOSTROPHES = lazy(r"[^'\r\n]*+")
SHELL_WORD = lazy(r"""(?:[^\s"'\\;|&)]|[;|&)](?=\w)|\\.|"(?:[^"\\\r\n]|\\.)*+"|'[^'\r\n]*+')*+""")

_NO_VALUES = words(
    "true false yes no on off null none nil undefined nan str string bearer redacted"
)
# After `cannot read the secret:` comes a reason.
STARTS_A_REASON = words(
    """a an the no not too must is was has does should can cannot could unable failed failure
    missing invalid unknown unexpected expected required permission access open read connection
    context error empty bad wrong incorrect please if to for in of it this that you your optional
    timeout timed illegal unsupported file ok denied expired malformed signature token key"""
)
_GOES_ON = STARTS_A_REASON | words("and or with from on at by as via but rejected accepted")


def value_at(mention: Mention, at: int, syntax: Syntax, extent: Lazy) -> list[Span]:
    """The secrets in the value at `at`. `extent` matches the value if it has no quotes."""
    text, inside = mention.text, mention.inside
    limit = inside[1] if inside and at <= inside[1] else len(text)
    if at == limit and (at == len(text) or _ENDS_A_STRING().match(text, at)):
        return []
    if inside and text.startswith(("`", "\\n"), at):
        return []
    if default := DEFAULT().match(text, at):
        return [default.span(1)] if mention.hides(default[1]) and default[1][0] not in "?+" else []
    if syntax is Syntax.SHELL and _VARIABLE().match(text, at):
        return []
    if syntax is Syntax.SETTINGS and (tag := _YAML_TAG().match(text, at)):
        at = tag.end()
    if wrapper := _WRAPPER().match(text, at):
        at = wrapper.end()
    if literal := literal_at(text, at, may_cross_lines=not inside):
        goes_on = text[literal.end : literal.end + 1]
        is_longer = goes_on.isalnum() or (goes_on in ("\\", '"', "'") and literal.end < limit)
        if not is_longer or extent not in (SHELL_WORD, TO_LINE_END, _TO_COMMENT):
            return code.content(mention, literal)
    if text.startswith(("[", "{"), at) and _IS_A_COLLECTION().match(text, at):
        return code.collection(mention, at)
    if scheme := SCHEME().match(text, at, limit):
        at = scheme.end()
    start = _bare(text, at, min(limit, at + MAX_JUDGED), extent)
    if not _is_a_secret(mention, text[at:start], syntax):
        return []
    stop = _bare(text, at, limit, extent)
    if extent in (TO_LINE_END, _TO_COMMENT):
        stop = blocks.continued(mention, stop)
    return [(at, stop)]


def extent_of(mention: Mention, sign: str, at: int, syntax: Syntax, is_first: bool) -> Lazy:
    before, text = mention.before, mention.text
    name = mention.name.lower()
    if before.endswith(("?", "&", "&amp;")) or sign.startswith("%"):
        return _IN_A_QUERY
    if sign == ":" and before.rfind("{") > before.rfind("}") and not is_first:
        return _IN_BRACES
    if text.startswith(":[", mention.stop):
        return _IN_BRACKETS
    if sign == ":" and name.endswith(("authorization", "cookie")):
        return _IN_APOSTROPHES if before.endswith("'") else _HEADER
    if before.endswith(";") or (before.endswith("; ") and sign == "="):
        return _TO_SEMICOLON
    is_exported = syntax is Syntax.TEXT and before.endswith("export ")
    if sign == "=" and not mention.inside and (syntax is Syntax.SHELL or is_exported):
        return SHELL_WORD
    if sign == "=" and (name.startswith("-") or " -D" in before or "\n-D" in before):
        return TO_NEXT_PAIR if is_first and name.startswith("-") else ONE_WORD
    if is_first and not mention.inside:
        if syntax is Syntax.SETTINGS:
            is_command = sign == "=" and before.startswith("\n\t") and text[at - 1] == "="
            return SHELL_WORD if is_command else _TO_COMMENT
        if sign == "=" and syntax is Syntax.TEXT and _BEFORE_A_COMMAND().match(text, at):
            return SHELL_WORD
        return TO_LINE_END if syntax is Syntax.PROPERTIES else TO_NEXT_PAIR
    if mention.inside and mention.inside[0] == mention.start and mention.name.isupper():
        return SHELL_WORD if _BEFORE_A_COMMAND().match(text, at) else TO_NEXT_PAIR
    # A first word of only letters may be that of a phrase, unless a sentence goes on after it.
    first, second, *_ = *text[at : at + MAX_JUDGED].split(" ", 2), ""
    is_phrase = first.isalpha() and (sign != "=" or (second.isalpha() and second not in _GOES_ON))
    return TO_NEXT_PAIR if is_phrase else ONE_WORD


def _bare(text: str, at: int, limit: int, extent: Lazy) -> int:
    found = extent().match(text, at, limit)
    value = found[0].rstrip() if found else ""
    if extent in (ONE_WORD, TO_NEXT_PAIR):
        value = value.removesuffix(",").removesuffix(";")
    if extent is ONE_WORD:
        for opening, closing in ("()", "[]", "{}"):
            if opening not in value:
                value = value.removesuffix(closing)
    return at + len(value)


def _is_a_secret(mention: Mention, value: str, syntax: Syntax) -> bool:
    first = value.partition(" ")[0]
    if _IS_MASKED().match(first) or value.lower().rstrip(".)") in _NO_VALUES:
        return False
    if syntax is Syntax.SETTINGS:
        return mention.hides(value) and not _REFERENCE().fullmatch(value)
    if syntax in (Syntax.PROPERTIES, Syntax.SHELL):
        return mention.hides(value)
    before = mention.before
    is_reason = first != value and first.lower().rstrip(",:") in STARTS_A_REASON
    if is_reason and before.strip():
        return False
    # Tracebacks and manuals quote code.
    is_spaced = mention.text.startswith(" ", mention.stop)
    if is_spaced or before.endswith(("(", ", ", "  ", "\t", ".", "`")):
        is_passed_on = first.rstrip(",)") == mention.name and (not is_spaced or "." in before)
        if is_passed_on or _CODE().fullmatch(value):
            return False
    return mention.hides(value if mention.hint is Hint.ALWAYS else first) and mention.hides(first)
