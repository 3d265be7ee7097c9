"""A name and a value that stand apart: in XML, and as the `name` and `value` of a record."""

from invivo.core.redaction.literals import line_end, literal_at
from invivo.core.redaction.looks import MAX_JUDGED
from invivo.core.redaction.mentions import Mention
from invivo.core.redaction.names import MAX_NAME, hint_of_setting
from invivo.core.redaction.spans import Span, lazy

# How far from a name its value is looked for.
MAX_DISTANCE = 300

_IS_A_TAG = lazy(r"<(?:\w+:)?$")
_CONTENT = lazy(
    r"""["']?(?:[ \t][^<>]{0,200}+)?(?<!/)>\s{0,200}+"""
    r"(?:<!\[CDATA\[(.{1,4096}?)\]\]>|([^<]*[^<\s])\s*+</|([^<\s]++)\Z)"
)
_IS_A_NAME = lazy(
    r"""(?i)(?:\b(?:name|key|ParameterKey)\\*["']?[ \t]*[:=][ \t]*\\*["']?"""
    r"|<(?:name|key)>)[\w.:]*$"
)
_FIELD = lazy(
    r"""(?i)\b(?:(?P<value>(?:Parameter|default)?value)|name|key|valueFrom)\\*["']?"""
    r"[ \t]*+[:=][ \t]*+"
    r"|(?P<element><(?:value|string)>)|[{}]|[\r\n][ \t]*+- |</(?:variable|property|entry)>"
)
_VALUE_BEFORE = lazy(
    r"""(?i)(?:- |[{(]\s*|<\w+ )\\*["']?value\\*["']?[ \t]*[:=][ \t]*(?=[^\r\n{}]*\s*"""
    r"""\\*["']?(?:name|key)\\*["']?[ \t]*[:=][ \t]*\\*["']?$)"""
)
_BLOCK = lazy(r"[|>][-+]?[ \t]*+(?:\r\n?|\n)([ \t]++)([^\r\n]*+(?:(?:\r\n?|\n)\1[^\r\n]*+)*+)")
_COMMENT = lazy(r"[ \t]#")
_END_IN_BRACES = lazy(r"[,}]")


def in_element(mention: Mention) -> list[Span]:
    """Find the secret in `<password>x</password>`."""
    if not _IS_A_TAG().search(mention.before):
        return []
    return _content(mention, mention.stop)


def in_value_field(mention: Mention, is_code: bool) -> list[Span]:
    """Find the secret in `name: DB_PASSWORD` beside `value: x`, in YAML, JSON or XML."""
    text = mention.text
    if not _IS_A_NAME().search(mention.before):
        return []
    if is_code and not (mention.inside or mention.before.endswith(("- name: ", ">"))):
        return []
    mention = mention._replace(hint=hint_of_setting(mention.name))
    if text.startswith(('">', "'>"), mention.stop) and (spans := _content(mention, mention.stop)):
        return spans
    field = _FIELD().search(text, mention.stop, mention.stop + MAX_DISTANCE)
    if field and field["element"]:
        return _content(mention, field.end() - 1)
    if not (field and field["value"]):
        field = _VALUE_BEFORE().search(text, max(mention.start - 2 * MAX_NAME, 0), mention.start)
    return _value(mention, field.end()) if field else []


def _content(mention: Mention, at: int) -> list[Span]:
    found = _CONTENT().match(mention.text, at)
    if not found or not found.lastindex or not mention.hides(found[found.lastindex]):
        return []
    return [found.span(found.lastindex)]


def _value(mention: Mention, at: int) -> list[Span]:
    text = mention.text
    if literal := literal_at(text, at):
        start, stop = literal.span
    elif block := _BLOCK().match(text, at):
        start, stop = block.span(2)
    elif mention.before.endswith(("'", '"')) and "\n" not in text[mention.stop : at]:
        # Beside a name in quotes, a value without them is code.
        return []
    else:
        start, stop = at, line_end(text, at)
        ending = _END_IN_BRACES if "{" in mention.before else _COMMENT
        if found := ending().search(text, start, stop):
            stop = found.start()
    return [(start, stop)] if mention.hides(text[start : min(stop, start + MAX_JUDGED + 1)]) else []
