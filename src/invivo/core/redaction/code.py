"""The literals that code gives to a secret's name."""

from invivo.core.redaction.literals import Literal, literal_at
from invivo.core.redaction.looks import MAX_JUDGED, SCHEME, looks_like_credential
from invivo.core.redaction.mentions import Mention
from invivo.core.redaction.names import Hint, hint_of, hint_of_setting, is_a_field_name
from invivo.core.redaction.spans import Span, lazy

# Characters that are read of a list or a map under a secret's name.
MAX_COLLECTION = 4096

_TYPE = r"(?:[\w.|&'?*<> \t]|::|\[[^\]\r\n]{0,60}\]|\(\d+\)){1,80}?"
_ASSIGNMENT = lazy(
    r"""(?:\\*["'`”])?(?:\]|\[\w*\]|\.(?:[Vv]alue|[Tt]ext|内容))?[?!]?[ \t]*+(?:"""
    r"(?P<compares>[=!]==?|<>|≠|\.(?:equals\w*|Equals|compare\w*)\()"
    r"|:=|=>|<-|＝|(?:\?\?|\|\||\+)?="
    rf"|(?:AT %\S+ )?:[ \t]*+{_TYPE}:?=(?![=>])"
    r"|(?:string|\[\]byte|As String|\{ get;[\w; ]{0,20}\})[ \t]*+="
    r"|(?P<colon>:(?!:)))"
)
_IS_A_CONDITION = lazy(
    r"""(?:\?[ \t]*["']?[\w.$]*|\b(?:case|class|lambda)[ \t]+["']?[\w.]*"""
    r"""|^\s*(?:if|elif|while|for|def|with|except) [^{(]*|-> [\w.]*)$"""
)
_EARLIER_NAMES = lazy(r"\n\s*(?:[\w.]+, )+[\w.]*")
_ITEM_AND_COMMA = lazy(r"""[ \t]*+(?:"[^"\r\n]{0,200}+"|'[^'\r\n]{0,200}+'|[\w.]{1,80}+),""")
_DOCSTRING = lazy(r"""[ \t]*+[\r\n]\s{0,200}+r?(?:"{3}|'{3}|`)""")
_WRAPPER = lazy(
    r"(?:\s|\\(?=[\r\n])|[(&]|new |(?:[\w.]+\.|\w+::)?(?:\w*Str(?:ing)?\w*(?:::\w+)?|\[\]byte|str"
    r"|string|bytes|bytearray|Secret\w*(?:::\w+)?|Some|from|of|b64decode|fromhex|atob|dedent|_T"
    r"|TEXT|F|Field)\((?:default=)?){0,80}+"
)
_IS_A_LOOKUP = lazy(r"(?i)get|read|load|env|lookup|query|find|ask|prompt|input|format")
_JOINED = lazy(r"[ \t]*+(?:(?:[+.&＋]|\.\.|\\)\s{0,200}+|\s{1,200}+(?:[+.][ \t]*+)?)?")
_ALTERNATIVE = lazy(
    r"""(?:[\w.$?:\[\]()"'-]{0,120}+[ \t]*+(?:or|\|\||\?\?|\?:)|[ \t]*+if [^\r\n]{1,120}? else"""
    r"""|[\w.:()"]{1,120}?\.(?:unwrap_or|orElse|getOrElse)\("""
    r"""|[\w.:]{0,60}?(?i:env|environ\.get|config|getProperty|getOrDefault|fetch)\w{0,20}"""
    r"""\(["'][\w.-]+["'],[ \t]*+(?:default=)?|[\w.!=()]{1,80}+[ \t]\?)\s{0,200}+"""
)
_OTHER_BRANCH = lazy(r"[ \t]+:[ \t]+")
_ANY_CALL = lazy(r"[\w.:]{1,80}+\(")
_NUMBER = lazy(r"(?:\d{4,}+|0x[0-9A-Fa-f]{8,}+)(?![\w.])")
_BYTES = lazy(
    r"(?:\[\w*\]\w+)?[{\[]\s*+((?:0x[0-9a-fA-F]{1,2}\s*+,\s*+){7,}+(?:0x[0-9a-fA-F]{1,2})?)"
)
_COLLECTION = lazy(r"(?:\[\]string|vec!|&|(?:List|Set)\.of|Arrays\.asList|listOf)?[\[{(]")
_IN_A_COLLECTION = lazy(r"""[\[\]{}()]|\\*["']""")
_IS_A_KEY = lazy(r"\s*+(?::|=>)")
_ARGUMENT = lazy(r"[({][ \t]*+")
_TAKES_A_SECRET = lazy(
    r"(?:(?:set|with|Set|With)\w*|\.(?i:password|secret|token|api_?key|bearer_?auth)"
    r"|(?i:string|secret\w*)>? \w+)$"
)
_COPIES_OR_COMPARES = lazy(
    r"(?:(?:str|wcs|mem)n?(?:case|i)?(?:cpy|cmp|lcpy)\w*\([\w.>*&-]*|\.常量 \w*)$"
)
_COMPARED_WITH = lazy(r'"([^"\r\n]+)"\.equals\($')
_DEFAULT = lazy(r"""["'][ \t]*+[,{][^(){}]{0,200}?\bdefault[ \t]*+=[ \t]*+""")
_NEXT_ARGUMENT = lazy(r"[ \t]*+,\s{0,200}+")
_NEXT_ITEM = lazy(r"""\\*["'][ \t]*+,\s{0,200}+""")
_OPENS_A_PAIR = lazy(r"""(?P<call>\w*)[(\[{]\s*b?\\*["'][\w.]*$""")
_CLOSES_A_PAIR = lazy(r"\s{0,200}+[)\]}]")
_SETS_OR_GETS = lazy(
    r"(?i)^(?:set|put|add|append|insert|define)|env|header|property|default|^String(?:Var)?P?$"
)
# Prompts, sentences, versions and options.
_NO_SECRET = lazy(
    r"[A-Za-z ]+: ?|[A-Z][a-z]*(?: [a-z',]+){2,}[.?]|[~^]?\d{1,3}\.\d{1,3}\.\d{1,3}"
    r"|(?i:true|false|include|omit|same-origin)"
)
_LETTERS_AND_DIGITS = lazy(r"[a-z]{3,}(?!256|512)\d{3,}")
_VARIABLE_NAME = lazy(r"[A-Z]+(?:_[A-Z]+)+")
_PLAIN_WORDS = lazy(r"[A-Za-z_ .-]*")


def assigned(mention: Mention) -> list[Span]:
    """Find the secret in `name = "x"`, `name: str = "x"`, `"name": ["x"]` or `name == "x"`."""
    text = mention.text
    if not (operator := _ASSIGNMENT().match(text, mention.stop)):
        return []
    if operator["colon"] and _IS_A_CONDITION().search(mention.before):
        return []
    if operator["colon"] and _DOCSTRING().match(text, operator.end()):
        return []
    if operator["compares"]:
        found = literal_at(text, _skip_wrappers(text, operator.end()))
        is_quoted = text[mention.stop] in "\"'"
        return content(mention, found) if found and not is_quoted else []
    return expression(mention, _own_item(mention, operator.end()))


def _own_item(mention: Mention, at: int) -> int:
    """In `user, password = "a", "b"`, where the value for this name starts."""
    names = _EARLIER_NAMES().fullmatch(mention.before)
    for _name in range(names[0].count(",") if names else 0):
        if item := _ITEM_AND_COMMA().match(mention.text, at):
            at = item.end()
    return at


def expression(mention: Mention, at: int) -> list[Span]:
    text = mention.text
    while text[at : at + 1] in (" ", "\t"):
        at += 1
    first = _skip_wrappers(text, at)
    if literal := literal_at(text, first):
        spans, end = _joined(mention, literal)
        if text[at:first].endswith("(") and text.startswith(",", end):
            return spans + collection(mention, first - 1)
        return spans + _alternatives(mention, end)
    if number := _NUMBER().match(text, at):
        return [number.span()] if mention.hint is Hint.ALWAYS else []
    if octets := _BYTES().match(text, at):
        is_a_key = mention.hint is Hint.ALWAYS or "key" in mention.name.lower()
        return [octets.span(1)] if is_a_key else []
    if opening := _COLLECTION().match(text, at):
        return collection(mention, opening.end() - 1)
    if spans := _alternatives(mention, at):
        return spans
    call = _ANY_CALL().match(text, at)
    if call and not _IS_A_LOOKUP().search(call[0]) and (literal := literal_at(text, call.end())):
        return content(mention.weakened, literal)
    return []


def collection(mention: Mention, bracket: int) -> list[Span]:
    """Each item of `api_keys = [...]` is a secret. In a map, only what looks like one is."""
    text, spans = mention.text, []
    doubtful = mention.weakened
    if "tokens" in mention.name.lower() and mention.hint is not Hint.ALWAYS:
        mention = doubtful = mention._replace(hint=Hint.IF_RANDOM)
    is_list = text[bracket] != "{" or text[bracket + 1 : bracket + 2] == '"'
    depth, position = 0, bracket
    while found := _IN_A_COLLECTION().search(text, position, bracket + MAX_COLLECTION):
        position = found.end()
        if literal := literal_at(text, found.start()):
            position = max(literal.end, position)
            if _IS_A_KEY().match(text, position):
                is_list = mention.name.lower().endswith(("passwords", "keys"))
            else:
                is_item = is_list and depth == 1 and mention.name.lower() != "secrets"
                spans += content(mention if is_item else doubtful, literal)
            continue
        depth += 1 if found[0] in "[{(" else -1
        # A deeper level has names of its own, and is looked at when they are.
        if not 0 < depth <= 3:
            break
    return spans


def argument(mention: Mention) -> list[Span]:
    """Find the secret in `setPassword("x")`, `string password{"x"}` or `strcmp(password, "x")`."""
    text = mention.text
    if opening := _ARGUMENT().match(text, mention.stop):
        is_given = _TAKES_A_SECRET().search(mention.before + mention.name.rpartition(".")[2])
    elif opening := _NEXT_ARGUMENT().match(text, mention.stop):
        is_given = _COPIES_OR_COMPARES().search(mention.before)
    else:
        compared = _COMPARED_WITH().search(text, max(mention.start - MAX_JUDGED, 0), mention.start)
        return content(mention, Literal(*compared.span(1), mention.start)) if compared else []
    literal = literal_at(text, opening.end()) if is_given else None
    return content(mention, literal) if literal else []


def next_item(mention: Mention) -> list[Span]:
    """Find the secret in `("Authorization", "x")` or `["--password", "x"]`."""
    text = mention.text
    if default := _DEFAULT().match(text, mention.stop):
        literal = literal_at(text, default.end())
        return content(mention, literal) if literal else []
    comma = _NEXT_ITEM().match(text, mention.stop)
    if not comma or not (literal := literal_at(text, comma.end())):
        return []
    value = text[literal.start : min(literal.stop, literal.start + MAX_JUDGED)]
    if mention.name.startswith("-"):
        is_declared = "add_argument(" in mention.before or "option(" in mention.before.lower()
        if value.startswith("-") or is_declared:
            return []
        return content(mention._replace(hint=hint_of_setting(mention.name)), literal)
    if not (opening := _OPENS_A_PAIR().search(mention.before)):
        return []
    if _SETS_OR_GETS().search(opening["call"]) or (opening["call"] and mention.name.isupper()):
        return content(mention, literal)
    # A list of field names has this form too.
    is_a_tuple = opening[0].startswith("(") and not is_a_field_name(value)
    is_plain = _PLAIN_WORDS().fullmatch(value) and not SCHEME().match(value)
    is_pair = _CLOSES_A_PAIR().match(text, literal.end) and (is_a_tuple or not is_plain)
    return content(mention, literal) if is_pair or looks_like_credential(value) else []


def content(mention: Mention, literal: Literal) -> list[Span]:
    text, (start, stop) = mention.text, literal.span
    if text.startswith(("\n", "\r"), start):
        start = stop - len(text[start:stop].lstrip())
    if scheme := SCHEME().match(text, start, stop):
        start = scheme.end()
    value = text[start : min(stop, start + MAX_JUDGED + 1)]
    if mention.name in ("token", "TOKEN") and _LETTERS_AND_DIGITS().fullmatch(value):
        return [(start, stop)]
    if not mention.hides(value) or _NO_SECRET().fullmatch(value) or _is_a_name(value, mention.name):
        return []
    return [(start, stop)]


def _is_a_name(value: str, name: str) -> bool:
    """Whether it is a name, as in `KEY = "API_KEY"`. A password may well be `password`."""
    if _VARIABLE_NAME().fullmatch(value) and hint_of(value):
        return True
    value, name = (each.lower().replace("-", "").replace("_", "") for each in (value, name))
    return name.endswith(value) and len(value) > 5 and value not in ("password", "secret")


def _skip_wrappers(text: str, at: int) -> int:
    found = _WRAPPER().match(text, at)
    if not found or _IS_A_LOOKUP().search(found[0]):
        return at
    # `&quot;` is a quote.
    last = found.end() - 1
    return last if text.startswith(("&quot;", "&apos;"), last) else found.end()


def _joined(mention: Mention, literal: Literal) -> tuple[list[Span], int]:
    """The spans of a secret that is written as several literals, and where the last one ends."""
    text = mention.text
    if text.startswith(".join(", literal.end):
        return [], literal.end
    spans = content(mention, literal)
    while glue := _JOINED().match(text, literal.end):
        following = literal_at(text, glue.end())
        if not following or _IS_A_KEY().match(text, following.end):
            break
        is_docstring = text.startswith('"""', glue.end()) and glue[0].isspace()
        if is_docstring or (mention.inside and following.end > mention.inside[1] > literal.start):
            break
        literal = following
        spans += [literal.span] if spans else content(mention, literal)
    return spans, literal.end


def _alternatives(mention: Mention, at: int) -> list[Span]:
    """Find the secrets in `getenv("NAME") or "x"` or `live ? "x" : "y"`."""
    text = mention.text
    found = _ALTERNATIVE().match(text, at)
    if not found or not (literal := literal_at(text, found.end())):
        return []
    spans = content(mention, literal)
    colon = _OTHER_BRANCH().match(text, literal.end)
    if colon and (other := literal_at(text, colon.end())):
        spans += content(mention, other)
    return spans
