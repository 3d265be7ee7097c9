"""What a value looks like: a credential, a word of a language, or a stand-in for a secret."""

from invivo.core.redaction.names import Hint
from invivo.core.redaction.spans import lazy

# A longer value is judged by its start.
MAX_JUDGED = 200

# What stands before the credential in an `Authorization` header.
SCHEME = lazy(r"(?i)(?:bearer|basic|token|digest|negotiate|ntlm|apikey|bot|oauth)[ \t]+")

_PIECE = lazy(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_DIGITS = lazy(r"[0-9]+")
_ONE_WORD = lazy(r"(?a)[\w.~+/=:@!#$%^&*-]+(?:\|[\w=-]{16,})?")
_NUMBER_OR_DATE = lazy(
    r"(?i)[-+]?(?:0x[0-9a-f_]{1,16}|0[bo][0-7_]+|[\d_.]+(?:e[-+]?\d+)?)[a-z]{0,3}\d{0,2}"
    r"|\d{4}-\d\d-\d\d[\dTZ:.+-]*"
)
_UUID = lazy(r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_HEXADECIMAL = lazy(r"(?i)(?:0x)?(?=\d*[a-f])[0-9a-f]{16,}")
_CONSONANTS = lazy(r"(?i)[b-df-hj-np-tv-xz]{6}")
_KEYBOARD_RUN = lazy(r"(?i)abcde|qwert|asdf")
_SAYS_SECRET = lazy(r"(?i)(?<![a-z])(?:secret|token|pass(?:word)?|key)(?![a-z])")
_PATH = lazy(r"(?:~|\.{1,2})?(?:/[\w.@ -]*)+|[A-Za-z]:[\\/].*")
_ABSOLUTE = lazy(r"/|[A-Za-z]:[\\/]|\\\\")
_STAND_IN = lazy(
    r"(?:\$\{\{.*\}\}|\{\{.*\}\}|\{%.*%\}|<%.*%>|[$#]\{[^{}]*\}|\$\(.*\)"
    r"|\$[A-Z_][A-Z_\d]*|\$[a-z]+_[a-z_]+|\$\d"
    r"|\{(?:[A-Za-z_][\w.]*(?:[(\[].*[)\]])?|\d?)(?:![rsa])?(?::[^{}]{0,6})?\}|%\w+%|@[A-Z_]+@"
    r"|%(?:\(\w+\)|[-.*#+\d]*)[sdrvqwx]|<[A-Za-z][A-Za-z _-]*>|\[(?i:redacted|filtered|hidden)\]"
    r"|\{await .*\}|<[.…]+>|\\[nrt]|[-\s:;,./=?*•…\"'])+"
)


def is_secret(hint: Hint, value: str) -> bool:
    """Whether this text, under a name with that hint, is to be hidden."""
    if hint is Hint.IF_CREDENTIAL:
        return looks_like_credential(value)
    if hint is Hint.IF_RANDOM:
        return looks_random(value)
    return hint >= Hint.IF_TEXT


def looks_like_credential(value: str) -> bool:
    """Whether it is one word that a person would not write as a name or a number."""
    value = value[:MAX_JUDGED].strip()
    if scheme := SCHEME().match(value):
        value = value[scheme.end() :]
    if len(value) < 8 or not _ONE_WORD().fullmatch(value) or "://" in value or is_path(value):
        return False
    if _NUMBER_OR_DATE().fullmatch(value):
        return value.isdecimal() and len(value) > 20
    if looks_random(value):
        return True
    numbers = _DIGITS().findall(value)
    if not numbers:
        is_phrase = len(value) >= 12 and "-" in value[1:] and _SAYS_SECRET().search(value)
        return bool(is_phrase or _KEYBOARD_RUN().search(value))
    if not any(each.isalpha() for each in value):
        return False
    if not value.replace(".", "_").replace("::", "_").isidentifier():
        return True
    # Names have numbers too, as `utf8_decode` and `total_2024` do.
    unusual = [each for each in numbers if each not in ("8", "16", "32", "64", "128", "256", "512")]
    if len(unusual) != 1:
        return bool(unusual)
    is_made_up = _KEYBOARD_RUN().search(value) or _SAYS_SECRET().search(value)
    return len(unusual[0]) > 4 or (len(unusual[0]) > 2 and ("_" not in value or bool(is_made_up)))


def looks_random(value: str) -> bool:
    """Whether it is long, and has no words in it."""
    value = value[:MAX_JUDGED]
    if len(value) < 16 or not _ONE_WORD().fullmatch(value) or _UUID().fullmatch(value):
        return False
    if _HEXADECIMAL().fullmatch(value):
        return True
    pieces = _PIECE().findall(value)
    if len(pieces) == 1:
        return value.isalpha() and bool(_CONSONANTS().search(value))
    in_words = sum(len(each) for each in pieces if len(each) >= 4)
    signs = len(value) - sum(map(len, pieces))
    changes = len(pieces) - signs
    return 4 * changes >= len(value) and 4 * in_words < 3 * len(value)


def is_path(value: str) -> bool:
    return bool(_PATH().fullmatch(value[:MAX_JUDGED])) and not looks_random(value)


def names_a_place(name: str, value: str) -> bool:
    """Whether the value is a path: `PWD` can be the shell's folder, and credentials a file."""
    name = name.upper().strip("\"']")
    if name.endswith("PWD"):
        return bool(_ABSOLUTE().match(value))
    return name.endswith(("CREDENTIALS", "KEY")) and is_path(value)


def is_stand_in(value: str) -> bool:
    """Whether it is a placeholder for a secret, such as `${PASSWORD}`, `%s` or `****`."""
    position = 0
    while position < len(value) <= MAX_JUDGED:
        if not (found := _STAND_IN().match(value, position)):
            return False
        position = found.end()
    return position == len(value)
