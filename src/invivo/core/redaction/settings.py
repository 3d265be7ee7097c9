"""How settings, shell scripts, headers, logs and strings give a value to a name."""

from string import ascii_letters

from invivo.core.redaction import blocks, code
from invivo.core.redaction.bare_values import (
    DEFAULT,
    ONE_WORD,
    SHELL_WORD,
    STARTS_A_REASON,
    TO_LINE_END,
    TO_NEXT_PAIR,
    extent_of,
    value_at,
)
from invivo.core.redaction.literals import literal_at
from invivo.core.redaction.looks import MAX_JUDGED, looks_like_credential
from invivo.core.redaction.mentions import Mention
from invivo.core.redaction.names import Hint, hint_of_setting
from invivo.core.redaction.spans import Span, lazy
from invivo.core.redaction.syntax import Syntax

_SEPARATOR = lazy(
    r"""(?:\\*["'])?\]?(?:\[\d*\])?[ \t]*+"""
    r"(?P<sign>:[-=](?=[^\r\n]{0,200}\})|=>|->(?= )|[:?+]?=(?!=)|%3[dD]|:(?!:)|[：＝])[ \t]*+"
)
_SPACE = lazy(r"(?:[ \t]|\\(?:\r\n?|\n))++")
_STARTS_A_LINE = lazy(r"\n[ \t]*(?:[<>#;*-]+ *)?(?:export |set )?[\w.:/-]*")
_DECLARES = lazy(
    r"(?:#[ \t]*define|\bENV|\bsetenv|\bsetx|\bset -\w+|\bconfig(?:ure)? set|\bset\()[ \t]*\S*$"
)
_DESCRIBES_A_LOGIN = lazy(r"\b(?:login|machine) \S+ +$")
_EXPRESSION = lazy(r"[*&$@!~-]*[A-Za-z_](?:[\w.]|::|[-+*/%&|^][A-Za-z_])*(?:[-+*/%&|^]\d{1,3})?:?")
_MORE_WORDS = lazy(r" +[a-z]")
_IS = lazy(r"(?:is|was|to):? +")
_NEXT_IN_A_LIST = lazy(r"""["']?(?:\r\n?|\n)[ \t]*+- +(?!["']?-)""")


def after_separator(mention: Mention, syntax: Syntax) -> list[Span]:
    """Find the secret in `name=x`, `name: x` or `name = "x"`."""
    text = mention.text
    if not (separator := _SEPARATOR().match(text, mention.stop)):
        return []
    sign, at, before = separator["sign"], separator.end(), mention.before
    if (opening := before.rstrip(ascii_letters + ".")).endswith("${"):
        default = DEFAULT().match(text, mention.start - len(before) + len(opening) - 2)
        is_message = default and default[1].startswith(("?", "+"))
        return [default.span(1)] if default and not is_message and mention.hides(default[1]) else []
    is_setting = syntax is not Syntax.TEXT or before.endswith(("?", "&", "export "))
    if mention.name == "key" and before.endswith(("?", "&")):
        mention = mention._replace(hint=Hint.IF_CREDENTIAL)
    is_variable = sign == "=" and "_" in mention.name and mention.name.isupper()
    if is_setting or is_variable or mention.name.startswith("-"):
        mention = mention._replace(hint=max(mention.hint, hint_of_setting(mention.name)))
    is_first = bool(_STARTS_A_LINE().fullmatch(before))
    if separator[0].startswith("= ") and not is_first:
        return []
    if sign == ":" and not mention.inside and (spans := blocks.below(mention, at)) is not None:
        return spans
    if mention.name in ("PASS", "Pass") and sign == ":" and syntax is Syntax.TEXT:
        return []
    if sign == ":" and at == mention.stop + 1 and not is_first and before[-1] not in " {[":
        # As in `arn:aws:secret:name` and `user:password:x`.
        mention = mention.weakened
    return value_at(mention, at, syntax, extent_of(mention, sign, at, syntax, is_first))


def after_space(mention: Mention, syntax: Syntax) -> list[Span]:
    """Find the secret in `--name x`, `#define NAME "x"`, `ENV NAME x` or SQL's `PASSWORD 'x'`."""
    text = mention.text
    if mention.name.startswith("--") and (item := _NEXT_IN_A_LIST().match(text, mention.stop)):
        setting = mention._replace(hint=hint_of_setting(mention.name))
        return value_at(setting, item.end(), syntax, TO_NEXT_PAIR)
    if not (space := _SPACE().match(text, mention.stop)):
        return []
    at, before = space.end(), mention.before
    setting = mention._replace(hint=hint_of_setting(mention.name))
    is_code = syntax is Syntax.CODE and not mention.inside
    if ("set" in before or "define" in before or "ENV" in before) and _DECLARES().search(before):
        if is_code or "define" in before:
            word = ONE_WORD().match(text, at, at + MAX_JUDGED)
            is_bare = word and looks_like_credential(word[0]) and not word[0].isupper()
            return code.expression(mention, at) or ([word.span()] if word and is_bare else [])
        return value_at(setting, at, syntax, TO_LINE_END if "ENV" in before else SHELL_WORD)
    if mention.name.startswith("-") and before[-1] in "\n \t\"'`[(=" and not is_code:
        first = (text[at : at + MAX_JUDGED].split(maxsplit=1) or ["-"])[0]
        is_help = first.strip("[],").replace("-", "_").lower() in _usage_words(mention.name)
        return [] if first[0] in "-<|>" or is_help else value_at(setting, at, syntax, SHELL_WORD)
    return _after_a_keyword(mention, at, syntax, is_code)


def _after_a_keyword(mention: Mention, at: int, syntax: Syntax, is_code: bool) -> list[Span]:
    """Find the secret in `requirepass x`, `PASSWORD 'x'` or `the password is x`."""
    text, before = mention.text, mention.before
    is_first = bool(_STARTS_A_LINE().fullmatch(before)) and "#" not in before
    is_keyword = mention.name == "PASSWORD" or (is_first and not mention.inside)
    if is_keyword and text[at : at + 1] in ("'", '"') and (literal := literal_at(text, at)):
        is_own = not mention.inside or literal.end <= mention.inside[1]
        is_own &= mention.name == "PASSWORD" or not _MORE_WORDS().match(text, literal.end)
        return code.content(mention, literal) if is_own else []
    if not is_code and (verb := _IS().match(text, at)):
        return value_at(mention.weakened, verb.end(), syntax, ONE_WORD)
    if mention.name == "password" and _DESCRIBES_A_LOGIN().search(before):
        return value_at(mention, at, syntax, ONE_WORD)
    if is_first and not is_code and syntax is not Syntax.SHELL:
        rest = text[at : at + MAX_JUDGED].splitlines()[:1] or [""]
        is_one_word = len(rest[0].split()) == 1 and rest[0][0] not in "{(["
        if is_one_word and (syntax is not Syntax.TEXT or looks_like_credential(rest[0])):
            return value_at(mention, at, syntax, ONE_WORD)
    if mention.name == "password" and not is_code:
        return value_at(mention._replace(hint=Hint.IF_CREDENTIAL), at, syntax, ONE_WORD)
    return []


def in_comment_or_long_string(mention: Mention) -> list[Span]:
    """Find, in code, a secret without quotes that cannot be an expression."""
    text = mention.text
    separator = _SEPARATOR().match(text, mention.stop)
    word = separator and ONE_WORD().match(text, separator.end(), separator.end() + MAX_JUDGED)
    if not word or not looks_like_credential(word[0]):
        return []
    is_comment = mention.before.lstrip().startswith(("#", "//")) or " # " in mention.before
    if not is_comment and _EXPRESSION().fullmatch(word[0]):
        return []
    return value_at(mention, word.start(), Syntax.TEXT, ONE_WORD)


def _usage_words(flag: str) -> frozenset[str]:
    """The words that follow a flag in its help text."""
    name = flag.lstrip("-").replace("-", "_").lower()
    return STARTS_A_REASON | {name, "text", "string", "value", "option", "flag", "or", "and"}
