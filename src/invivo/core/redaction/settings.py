"""How settings, shell scripts, headers, logs and strings give a value to a name."""

from string import ascii_letters

from invivo.core.redaction import blocks, code
from invivo.core.redaction.literals import literal_at
from invivo.core.redaction.looks import MAX_JUDGED, SCHEME, looks_like_credential
from invivo.core.redaction.mentions import Mention
from invivo.core.redaction.names import Hint, hint_of_setting, words
from invivo.core.redaction.spans import Lazy, Span, lazy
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

# What a value starts with, and whether it is a value at all.
_ENDS_A_STRING = lazy(r"""["'`”](?:[\s,;)\]}+.%|<>]|$)""")
_DEFAULT = lazy(r"""["']?\$\{[\w.]+:[-=]?([^${}\r\n]{1,4096}+)\}""")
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
_TO_LINE_END = lazy(r"(?:[^\r\n\\]|\\(?:\r\n|[\s\S])?)*+")
_TO_COMMENT = lazy(r"(?:(?![ \t]#)[^\r\n\\]|\\(?:\r\n|[\s\S])?)*+")
_TO_NEXT_PAIR = lazy(rf"(?:(?!{_NEXT_PAIR})[^\r\n])*+")
_HEADER = lazy(r"(?:(?!\\r\\n|\\x0d|\\n[A-Z])[^\r\n])*+")
_TO_SEMICOLON = lazy(r"(?:[^\r\n;<]|;(?![\w ]{1,40}=|\s|$|[\"'<])|<(?!/))*+")
_IN_A_QUERY = lazy(r"""(?:[^\s&"'<]|&(?![\w.%\[\];-]{1,40}=))*+""")
_ONE_WORD = lazy(r"(?:(?![,;&][\w.-]{1,40}=|\\[nr]|\\x0[ad]|</)\S)*+")
_IN_BRACES = lazy(r"(?:(?! \w{1,40}:)[^,}\]\r\n])*+")
_IN_BRACKETS = lazy(r"[^\]\r\n]*+\]?")
_IN_APOSTROPHES = lazy(r"[^'\r\n]*+")
_SHELL_WORD = lazy(r"""(?:[^\s"'\\;|&)]|[;|&)](?=\w)|\\.|"(?:[^"\\\r\n]|\\.)*+"|'[^'\r\n]*+')*+""")

_NO_VALUES = words(
    "true false yes no on off null none nil undefined nan str string bearer redacted"
)
# After `cannot read the secret:` comes a reason.
_STARTS_A_REASON = words(
    """a an the no not too must is was has does should can cannot could unable failed failure
    missing invalid unknown unexpected expected required permission access open read connection
    context error empty bad wrong incorrect please if to for in of it this that you your optional
    timeout timed illegal unsupported file ok denied expired malformed signature token key"""
)
_GOES_ON = _STARTS_A_REASON | words("and or with from on at by as via but rejected accepted")


def after_separator(mention: Mention, syntax: Syntax) -> list[Span]:
    """Find the secret in `name=x`, `name: x` or `name = "x"`."""
    text = mention.text
    if not (separator := _SEPARATOR().match(text, mention.stop)):
        return []
    sign, at, before = separator["sign"], separator.end(), mention.before
    if (opening := before.rstrip(ascii_letters + ".")).endswith("${"):
        default = _DEFAULT().match(text, mention.start - len(before) + len(opening) - 2)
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
    return _value_at(mention, at, syntax, _extent_of(mention, sign, at, syntax, is_first))


def after_space(mention: Mention, syntax: Syntax) -> list[Span]:
    """Find the secret in `--name x`, `#define NAME "x"`, `ENV NAME x` or SQL's `PASSWORD 'x'`."""
    text = mention.text
    if mention.name.startswith("--") and (item := _NEXT_IN_A_LIST().match(text, mention.stop)):
        setting = mention._replace(hint=hint_of_setting(mention.name))
        return _value_at(setting, item.end(), syntax, _TO_NEXT_PAIR)
    if not (space := _SPACE().match(text, mention.stop)):
        return []
    at, before = space.end(), mention.before
    setting = mention._replace(hint=hint_of_setting(mention.name))
    is_code = syntax is Syntax.CODE and not mention.inside
    if ("set" in before or "define" in before or "ENV" in before) and _DECLARES().search(before):
        if is_code or "define" in before:
            word = _ONE_WORD().match(text, at, at + MAX_JUDGED)
            is_bare = word and looks_like_credential(word[0]) and not word[0].isupper()
            return code.expression(mention, at) or ([word.span()] if word and is_bare else [])
        return _value_at(setting, at, syntax, _TO_LINE_END if "ENV" in before else _SHELL_WORD)
    if mention.name.startswith("-") and before[-1] in "\n \t\"'`[(=" and not is_code:
        first = (text[at : at + MAX_JUDGED].split(maxsplit=1) or ["-"])[0]
        is_help = first.strip("[],").replace("-", "_").lower() in _usage_words(mention.name)
        return [] if first[0] in "-<|>" or is_help else _value_at(setting, at, syntax, _SHELL_WORD)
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
        return _value_at(mention.weakened, verb.end(), syntax, _ONE_WORD)
    if mention.name == "password" and _DESCRIBES_A_LOGIN().search(before):
        return _value_at(mention, at, syntax, _ONE_WORD)
    if is_first and not is_code and syntax is not Syntax.SHELL:
        rest = text[at : at + MAX_JUDGED].splitlines()[:1] or [""]
        is_one_word = len(rest[0].split()) == 1 and rest[0][0] not in "{(["
        if is_one_word and (syntax is not Syntax.TEXT or looks_like_credential(rest[0])):
            return _value_at(mention, at, syntax, _ONE_WORD)
    if mention.name == "password" and not is_code:
        return _value_at(mention._replace(hint=Hint.IF_CREDENTIAL), at, syntax, _ONE_WORD)
    return []


def in_comment_or_long_string(mention: Mention) -> list[Span]:
    """Find, in code, a secret without quotes that cannot be an expression."""
    text = mention.text
    separator = _SEPARATOR().match(text, mention.stop)
    word = separator and _ONE_WORD().match(text, separator.end(), separator.end() + MAX_JUDGED)
    if not word or not looks_like_credential(word[0]):
        return []
    is_comment = mention.before.lstrip().startswith(("#", "//")) or " # " in mention.before
    if not is_comment and _EXPRESSION().fullmatch(word[0]):
        return []
    return _value_at(mention, word.start(), Syntax.TEXT, _ONE_WORD)


def _usage_words(flag: str) -> frozenset[str]:
    """The words that follow a flag in its help text."""
    name = flag.lstrip("-").replace("-", "_").lower()
    return _STARTS_A_REASON | {name, "text", "string", "value", "option", "flag", "or", "and"}


def _value_at(mention: Mention, at: int, syntax: Syntax, extent: Lazy) -> list[Span]:
    """The secrets in the value at `at`. `extent` matches the value if it has no quotes."""
    text, inside = mention.text, mention.inside
    limit = inside[1] if inside and at <= inside[1] else len(text)
    if at == limit and (at == len(text) or _ENDS_A_STRING().match(text, at)):
        return []
    if inside and text.startswith(("`", "\\n"), at):
        return []
    if default := _DEFAULT().match(text, at):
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
        if not is_longer or extent not in (_SHELL_WORD, _TO_LINE_END, _TO_COMMENT):
            return code.content(mention, literal)
    if text.startswith(("[", "{"), at) and _IS_A_COLLECTION().match(text, at):
        return code.collection(mention, at)
    if scheme := SCHEME().match(text, at, limit):
        at = scheme.end()
    start = _bare(text, at, min(limit, at + MAX_JUDGED), extent)
    if not _is_a_secret(mention, text[at:start], syntax):
        return []
    stop = _bare(text, at, limit, extent)
    if extent in (_TO_LINE_END, _TO_COMMENT):
        stop = blocks.continued(mention, stop)
    return [(at, stop)]


def _extent_of(mention: Mention, sign: str, at: int, syntax: Syntax, is_first: bool) -> Lazy:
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
        return _SHELL_WORD
    if sign == "=" and (name.startswith("-") or " -D" in before or "\n-D" in before):
        return _TO_NEXT_PAIR if is_first and name.startswith("-") else _ONE_WORD
    if is_first and not mention.inside:
        if syntax is Syntax.SETTINGS:
            is_command = sign == "=" and before.startswith("\n\t") and text[at - 1] == "="
            return _SHELL_WORD if is_command else _TO_COMMENT
        if sign == "=" and syntax is Syntax.TEXT and _BEFORE_A_COMMAND().match(text, at):
            return _SHELL_WORD
        return _TO_LINE_END if syntax is Syntax.PROPERTIES else _TO_NEXT_PAIR
    if mention.inside and mention.inside[0] == mention.start and mention.name.isupper():
        return _SHELL_WORD if _BEFORE_A_COMMAND().match(text, at) else _TO_NEXT_PAIR
    # A first word of only letters may be that of a phrase, unless a sentence goes on after it.
    first, second, *_ = *text[at : at + MAX_JUDGED].split(" ", 2), ""
    is_phrase = first.isalpha() and (sign != "=" or (second.isalpha() and second not in _GOES_ON))
    return _TO_NEXT_PAIR if is_phrase else _ONE_WORD


def _bare(text: str, at: int, limit: int, extent: Lazy) -> int:
    found = extent().match(text, at, limit)
    value = found[0].rstrip() if found else ""
    if extent in (_ONE_WORD, _TO_NEXT_PAIR):
        value = value.removesuffix(",").removesuffix(";")
    if extent is _ONE_WORD:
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
    is_reason = first != value and first.lower().rstrip(",:") in _STARTS_A_REASON
    if is_reason and before.strip():
        return False
    # Tracebacks and manuals quote code.
    is_spaced = mention.text.startswith(" ", mention.stop)
    if is_spaced or before.endswith(("(", ", ", "  ", "\t", ".", "`")):
        is_passed_on = first.rstrip(",)") == mention.name and (not is_spaced or "." in before)
        if is_passed_on or _CODE().fullmatch(value):
            return False
    return mention.hides(value if mention.hint is Hint.ALWAYS else first) and mention.hides(first)
