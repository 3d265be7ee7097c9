"""What a name says about its value: `password` is a secret, `token` may be, `sort_key` is not."""

from enum import IntEnum
from functools import lru_cache

from invivo.core.redaction.spans import lazy

MAX_NAME = 100


class Hint(IntEnum):
    """Which values a name makes secret."""

    NONE = 0
    # Such as `key`: only what looks random.
    IF_RANDOM = 1
    # Such as `token`: what looks like a credential, and so not a word of a language.
    IF_CREDENTIAL = 2
    # Such as `pass`: any string, but not the number of a pass.
    IF_TEXT = 3
    ALWAYS = 4


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Every name with a hint has one of these in it, in lower case.
STEMS = words(
    "pass pw psw psk secret token key cred auth cookie jwt sess sig bearer pin mnemonic salt _pat"
)
CHINESE_STEMS = ("密码", "口令", "密钥", "秘钥", "私钥", "令牌")

_WORD = lazy(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_IDENTIFIER = lazy(r"[\w-]+")
_ITEM = lazy(r"[A-Za-z_.-]+\d?")
_TWO_WORDS = lazy(r"[\w.-]+[ .](?i:key|token|pass)")
_PASSWORD = lazy(
    r"\w*pass(?:word|wd|phrase|code)s?|\w*secrets?|(?:db|user|admin|root)?(?:pwd|pswd?)|psk"
    r"|(?:db|user|admin|root|pg|ssh|require|store|key)pass|(?:bind|root)pw|masterauth|pincode"
    r"|(?:api|private|priv|access|secret|signing|encryption|master|auth|app)keys?"
    r"|(?:auth|access|api|refresh|bearer|csrf|csrfmiddleware|session)token"
)
_CHINESE_ABOUT = lazy(r"(?:长度|类型|提示|错误|标签|次数|路径|文件|名称?|方式|字符)$")
# These name a secret only at the end: `cookie_domain` and `jwt_issuer` do not.
_LAST_WORDS = words("cred creds credential credentials authorization cookie cookies jwt")
_HOLDERS = words("value val str string text bytes data header headers jar raw json b base hex buf")
_ABOUT = words(
    """count len length size type types kind index idx pos path paths file files filename name
    names dir directory folder url uri endpoint field fields label prompt error errors err id ids
    expiry expires expiration ttl timeout lifetime age at time date policy pattern regex re format
    enabled disabled required valid ok set changed matches mode method algorithm alg version ref
    class provider manager validator validators hasher hashers encoder helper callback handler
    factory env var variable arn region min max limit strength attempts prefix stdin scheme
    template hint placeholder title help description msg message column param parameter option
    flag location source usage offset width reset form view widget command cmd store fd methods
    vars"""
)
_QUESTIONS = words(
    """is has have use uses need needs require requires show hide allow should can no max min num
    ask existing env"""
)
_SERVICES = words(
    """openai anthropic claude gemini stripe aws azure gcp google github gitlab gh slack discord
    telegram twilio sendgrid mailgun datadog sentry npm pypi hf huggingface vault docker heroku
    cloudflare firebase supabase algolia"""
)
_KINDS_OF_KEY = _SERVICES | words(
    """api private priv access signing encryption encrypt decryption master auth license licence
    subscription account hmac aes jwt ssh deploy webhook admin"""
)
_KINDS_OF_TOKEN = _SERVICES | words(
    """access auth oauth api refresh bearer session csrf xsrf id jwt bot security private personal
    admin app client service deploy reset login identity ci registry webhook sas"""
)
_KINDS_OF_PASSWORD = words(
    """db database smtp mail email imap admin root user ftp sftp ssh mysql pg postgres redis mongo
    rabbitmq mqtt ldap bind wifi auth login sql keystore key store default my vault become"""
)
_KINDS_OF_PIN = words("card sim user admin security")
_FIELD_NAMES = words("user username email login name host port id password token secret")
_OTHER_KEYS = words(
    """sort cache primary foreign public pub partition hash lookup map dict index row group object
    idempotency unique routing redis s storage host"""
)


@lru_cache(maxsize=8192)
def hint_of(name: str) -> Hint:
    """The hint of one identifier, such as `dbPassword`, `--api-key` or `X-Auth-Token`."""
    if not name.isascii() and any(each in name for each in CHINESE_STEMS):
        return Hint.NONE if _CHINESE_ABOUT().search(name) else Hint.ALWAYS
    parts = [each.lower() for each in _WORD().findall(name[-MAX_NAME:])]
    if not parts or (len(parts) > 1 and parts[0] in _QUESTIONS):
        return Hint.NONE
    if parts[-2:] == ["session", "id"] or parts[-1] in ("sessionid", "jsessionid", "phpsessid"):
        return Hint.IF_RANDOM
    if parts[-2:] == ["secret", "id"]:
        return Hint.IF_CREDENTIAL
    if parts[-1] in _ABOUT:
        return Hint.NONE
    while len(parts) > 1 and parts[-1] in _HOLDERS:
        parts.pop()
    return max(_hint_at(parts, at, name) for at in range(len(parts)))


@lru_cache(maxsize=8192)
def hint_in(expression: str) -> Hint:
    """The strongest hint of any name in an expression, or of a key such as `api.key`."""
    if expression.startswith("--") and _ITEM().fullmatch(expression):
        return hint_of_setting(expression)
    if _TWO_WORDS().fullmatch(expression):
        return max(hint_of(expression), *map(hint_of, _IDENTIFIER().findall(expression)))
    return max(map(hint_of, _IDENTIFIER().findall(expression)), default=Hint.NONE)


def looks_secret(name: str) -> bool:
    """Whether a name, or any name in an expression, says that its value is a secret."""
    return name not in ("PWD", "OLDPWD") and hint_in(name) is Hint.ALWAYS


def hint_of_setting(name: str) -> Hint:
    """The hint of a flag, environment variable or setting, where a `token` is no lexer's."""
    hint = hint_of(name)
    is_doubtful = hint in (Hint.IF_CREDENTIAL, Hint.IF_TEXT)
    if is_doubtful and name.lower().endswith(("token", "pass", "pw")):
        return Hint.IF_CREDENTIAL if _IS_GRAMMAR().search(name) else Hint.ALWAYS
    return hint


_IS_GRAMMAR = lazy(
    r"(?i)(?:^|[_.-])(?:[be]os|eof|pad|unk|sep|cls|mask|start|end|stop|proxy|fastcgi|uwsgi|grpc"
    r"|render|first|second|single|multi|two|low|high|must)[_.-]?(?:token|pass)$"
)


def hint_of_item(text: str) -> Hint:
    """The hint of a string that may name the next one, such as a header's name or a flag."""
    if len(text) > MAX_NAME or not _ITEM().fullmatch(text):
        return Hint.NONE
    return hint_of_setting(text) if text[0] == "-" or "_" in text else hint_of(text)


def is_a_field_name(text: str) -> bool:
    """Whether it names a field: `("password", "email")` looks like a name and its value."""
    return text in _FIELD_NAMES or (not text.isalnum() and hint_of_item(text) is Hint.ALWAYS)


def _hint_at(parts: list[str], at: int, name: str) -> Hint:
    word, before = parts[at], parts[at - 1] if at else ""
    is_last = at == len(parts) - 1
    if _PASSWORD().fullmatch(word) or (before, word) in (("pass", "phrase"), ("pin", "code")):
        return Hint.ALWAYS
    if word in _LAST_WORDS:
        return Hint.ALWAYS if is_last else Hint.IF_CREDENTIAL
    if word in ("token", "tokens"):
        is_named = before in _KINDS_OF_TOKEN and (is_last or word == "token")
        return Hint.ALWAYS if is_named else Hint.IF_CREDENTIAL
    if word in ("key", "keys"):
        if before in _KINDS_OF_KEY:
            return Hint.ALWAYS
        if before in _OTHER_KEYS or not is_last:
            return Hint.NONE
        return Hint.IF_CREDENTIAL if before and name.isupper() else Hint.IF_RANDOM
    if not is_last:
        return Hint.NONE
    if word in ("pass", "pw"):
        if before in _KINDS_OF_PASSWORD:
            return Hint.ALWAYS
        return Hint.IF_CREDENTIAL if before not in ("", "m") or name == "PASS" else Hint.IF_TEXT
    if (word == "pin" and before in _KINDS_OF_PIN) or (before, word) == ("wallet", "mnemonic"):
        return Hint.ALWAYS
    if word in ("auth", "bearer"):
        return Hint.IF_CREDENTIAL
    return Hint.IF_RANDOM if word in ("sig", "signature", "salt", "pat") else Hint.NONE
