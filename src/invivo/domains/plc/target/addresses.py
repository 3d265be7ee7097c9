"""`opc.tcp://USER@HOST:PORT/PATH?OPTIONS`. A password is taken out of it at once."""

from typing import NamedTuple
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from invivo.core.errors import Code, InvivoError

SCHEME = "opc.tcp://"
POLICIES = "Basic256Sha256", "Aes128Sha256RsaOaep", "Aes256Sha256RsaPss"
_USUAL_PORT = 4840
_CHOICES = {"security": POLICIES, "mode": ("Sign", "SignAndEncrypt"), "clear_password": ("yes",)}
_FILES = "certificate", "key", "server_certificate", "user_certificate", "user_key"
_TOGETHER = ("security", "certificate", "key"), ("user_certificate", "user_key")


class OpcAddress(NamedTuple):
    """A server's address, without its password."""

    url: str
    user: str
    options: dict[str, str]

    def __str__(self) -> str:
        user = f"{quote(self.user, safe='')}@" if self.user else ""
        query = f"?{urlencode(sorted(self.options.items()), safe='/')}" if self.options else ""
        return f"{SCHEME}{user}{self.url.removeprefix(SCHEME)}{query}"


def parse(text: str) -> tuple[OpcAddress, str | None]:
    """Returns the address and its password. No error repeats the text, which may hold one."""
    try:
        parts = urlsplit(text)
        host, port = parts.hostname, parts.port or _USUAL_PORT
    except ValueError:
        host = None
    if not host or parts.fragment or "@" in parts.path + parts.query:
        next_step = "Write opc.tcp://HOST:4840, and %-escape a password"
        raise _bad("that is no OPC UA address", next_step)
    options = dict(parse_qsl(parts.query))
    for name, value in options.items():
        if name not in _FILES and value not in _CHOICES.get(name, ()):
            known = (f"{each}={'|'.join(choices)}" for each, choices in _CHOICES.items())
            next_step = f"Use {', '.join([*known, *_FILES])}"
            raise _bad("an option of the address is not known", next_step)
    for names in _TOGETHER:
        if 0 < len(options.keys() & set(names)) < len(names):
            raise _bad(f"the options {', '.join(names)} go together", "Give all of them")
    if options.keys() & {"mode", "server_certificate"} and "security" not in options:
        raise _bad("`mode` and `server_certificate` need `security`", f"Add security={POLICIES[0]}")
    url = f"{SCHEME}{f'[{host}]' if ':' in host else host}:{port}{parts.path.rstrip('/')}"
    password = parts.password and unquote(parts.password)
    return OpcAddress(url, unquote(parts.username or ""), options), password


def _bad(what: str, next_step: str) -> InvivoError:
    return InvivoError(Code.BAD_ARGUMENTS, what, next_step)
