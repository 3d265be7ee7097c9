"""Secrets that are known by their form, under any name.

The patterns are our own: detect-secrets, the established Python library, takes a quarter of a
second to import, and reports values line by line without saying where they are.
"""

from collections.abc import Iterator

from invivo.core.redaction.looks import MAX_JUDGED, is_stand_in, looks_like_credential, looks_random
from invivo.core.redaction.spans import Span, lazy

MAX_KEY_BODY = 16 << 10

_SHORTEST_KEY = 20
_IN_A_KEY = b"abcdefghijklmnopqrstuvwxyz0123456789_-."
_AS_RUNS = bytes(ord("w") if each in _IN_A_KEY else ord(" ") for each in range(256))

_PREFIXED = lazy(
    r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))(?:"
    r"(?P<jwt>eyJ[\w-]{8,2000}+(?:\.[\w-]++){1,4})"
    r"|(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}(?![A-Za-z0-9])"
    r"|(?:gh[pousr]|npm|hf|gsk|r8|whsec|shp(?:at|ca|pa|ss)|[sr]k_(?:live|test)|do[opr]_v1|lin_api"
    r"|sbp|ntn)_(?=[a-z]*+[A-Z0-9]|[a-z]{24})[A-Za-z0-9]{16,}+[\w-]*+"
    r"|(?:github_pat_|gl(?:pat|dt|rt|ptt|cbt)-|xox[abeprs]-|xapp-\d-|AIza|GOCSPX-|pypi-AgE"
    r"|dckr_pat_|sk-(?:ant|proj|svcacct|admin|or)-|AGE-SECRET-KEY-1|sq0(?:atp|csp)-|glsa_"
    r"|sb_secret_|PMAK-|ATATT3)[\w-]{16,}+"
    r"|(?:ya29|hv[sb])\.[\w.-]{20,}+|SG\.[\w-]{16,}+\.[\w-]{16,}+|dapi[0-9a-f]{32}"
    r"|(?P<if_random>(?:sk|xai|pplx)-[\w-]{20,}+)"
    r"|(?<=\d{8}:)AA[\w-]{33})"
)
_CUT_JWT = lazy(r"eyJ(?:hbGci|0eXAi|raWQi)[\w.-]*+")
_AT_A_CUT = lazy(
    r"""://[^\s:/?#"'\[]*+:(?!\d{1,5}(?:[/?#]|\Z))([^\s"'/@]++)\Z"""
    r"|\b((?:gh[pousr]_|github_pat_|glpat-|xox[abp]-|[sr]k_live_|sk-(?:ant|proj)-|AKIA|AIza|eyJ)"
    r"[\w.-]++)\Z|[Bb]earer (\S++)\Z"
)
_KEY_MARK = lazy(r"-----?[ ]?(BEGIN|END) [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?[ ]?-----?")
# What separates the lines of a key in a file, in JSON, in a comment or in joined literals.
_BETWEEN_LINES = (
    r"""(?:[\s"'`,#*>|.;]|\\+(?:x0[ad]|[nr"'])?|&#1[03];|[+](?=[\s"'])|//(?=\s)|b(?=["']))"""
)
_KEY_LINE = lazy(
    rf"{_BETWEEN_LINES}*+(?:(?:Proc-Type|DEK-Info|Version|Comment): [^\r\n\\]*+"
    r"|(?P<data>[A-Za-z0-9+/=]++))"
)
_END_OF_A_LINE = lazy(r"(?<=[ \t|\n])([A-Za-z0-9+/=]{4,}+)(?=[\r\n]|\Z)")
_BASE64_LINE = lazy(r"[A-Za-z0-9+/=]{16,}")
_USER_AND_PASSWORD = lazy(
    r"""://(?P<user>[^\s:/?#"'<>\\]{0,200}+)(?::(?P<password>(?:(?!://)[^\s"'`]){1,4096}+))?"""
)
_PORT = lazy(r"\d{1,5}(?:[/?#,;)\]}>]|$)|[:\da-f]*\]")
_HOST_AND_REST = lazy(r"@[\w.\[\]:%${}-]*+(?:[/?#,;)>\\]|$)")

# Each has words, in lower case, without which it cannot match. Its group is the secret.
_WORD = r"""["']?((?<=")[^"\r\n]++|(?<=')[^'\r\n]++|[^\s"'`-][^\s"'`]*+)"""
_SECOND_ARGUMENT = lazy(
    r"""(?:[Ll]ogin|[Aa]uth|Credentials?)\((?:"[^"\r\n]{1,99}"|'[^'\r\n]{1,99}'),"""
    r""" *(?=["'])""" + _WORD
)
_IN_CONTEXT = (
    ("hooks.slack.com/", lazy(r"hooks\.slack\.com/(?:services|workflows)/([\w/]{20,})")),
    ("/api/webhooks/", lazy(r"/api/webhooks/\d+/([\w-]{30,})")),
    ("@tcp(", lazy(r"""(?<![\w.-])[\w.-]{1,64}+:([^\s"'`]{1,200})@tcp\(""")),
    ("jdbc:oracle", lazy(r"""jdbc:oracle:\w+:\w+/([^\s"'@]++)@""")),
    ("identified ", lazy(r"(?i)identified (?:with \w+ )?by '([^'\r\n]++)")),
    ("curl ", lazy(r"""curl [^\r\n]{0,200}?(?<= )(?:-u ?|--user[ =])["']?[^\s:]{1,99}:""" + _WORD)),
    ("mysql", lazy(r"mysql(?:dump|admin)?[ \"'][^\r\n|;]{0,200}?(?<=[ \"'])-p" + _WORD)),
    ("sshpass ", lazy(r"sshpass -p ?" + _WORD)),
    (" login ", lazy(r"(?:docker|podman|az) login (?:[^\r\n|;]{0,200}? )?-p " + _WORD)),
    ("redis-cli ", lazy(r"redis-cli (?:[^\r\n|;]{0,200}? )?-a " + _WORD)),
    ("login(", _SECOND_ARGUMENT),
    ("auth(", _SECOND_ARGUMENT),
    ("credential", _SECOND_ARGUMENT),
    ("fernet(", lazy(r"""Fernet\(b?["']([\w=-]{16,})""")),
    ("userpwd", lazy(r'USERPWD, *"[^":\r\n]{0,99}:([^"\r\n]++)')),
    ("htpasswd ", lazy(r"htpasswd -\w{0,9}b\w{0,9} \S{1,200} \S{1,99} " + _WORD)),
    ("chpasswd", lazy(r"""echo ["']?[\w.-]{1,64}+:([^\r\n"'|]{1,200}?)["']? *\| *chpasswd""")),
    ("--password-stdin", lazy(r"echo " + _WORD + r"""["']? *\|[^\r\n|]{0,200}--password-stdin""")),
    ("$2", lazy(r"(\$2[abxy]\$\d\d\$[./A-Za-z0-9]{53})")),
)
# A text that has a shape has a long word, a name's stem, or one of these.
CLUES = ("://", "basic ", *(words for words, _ in _IN_CONTEXT))
_AFTER_A_SCHEME = lazy(r"(?:[Bb]earer |Basic (?=(?:[A-Za-z0-9+/=]{4})++\b|\S+=))([\w.~+/=-]{8,}+)")


def shaped_secrets(text: str, lowered: bytes) -> Iterator[Span]:
    """Find the secrets of a known form. `lowered` has one byte for each character."""
    if len(text) >= _SHORTEST_KEY:
        yield from _prefixed(text, lowered.translate(_AS_RUNS))
    if "PRIVATE KEY" in text:
        yield from _private_keys(text)
    if "://" in text and "@" in text:
        yield from _in_urls(text)
    if "earer " in text or "Basic " in text:
        for found in _AFTER_A_SCHEME().finditer(text):
            if looks_like_credential(found[1]):
                yield found.span(1)
    yield from in_context(text, lowered)


def in_context(text: str, lowered: bytes) -> Iterator[Span]:
    """Find the secrets that a well-known command or address has in a fixed place."""
    for words, pattern in _IN_CONTEXT:
        if words.encode() in lowered:
            yield from (x.span(1) for x in pattern().finditer(text) if not is_stand_in(x[1]))


def has_long_word(lowered: bytes) -> bool:
    return b"w" * _SHORTEST_KEY in lowered.translate(_AS_RUNS)


def cut_secret(text: str) -> list[Span]:
    """The start of a secret at the end of a text that was cut, too short to have its shape."""
    found = _AT_A_CUT().search(text, max(len(text) - MAX_JUDGED, 0))
    return [found.span(found.lastindex)] if found and found.lastindex else []


def _prefixed(text: str, runs: bytes) -> Iterator[Span]:
    """Only long words are tried, since finding those is far quicker than any pattern."""
    stop = 0
    while (start := runs.find(b"w" * _SHORTEST_KEY, stop)) >= 0:
        stop = runs.find(b" ", start)
        stop = len(runs) if stop < 0 else stop
        if text[start:stop].replace("_", "").replace(".", "").isalpha() and stop - start < 30:
            continue
        for found in _PREFIXED().finditer(text, start, stop):
            if not found["if_random"] or looks_random(found[0]):
                yield found.span()
        yield from (each.span() for each in _CUT_JWT().finditer(text, start, stop))


def _private_keys(text: str) -> Iterator[Span]:
    """A text that was cut may have only the first line of a key's frame, or only the last."""
    done, marks = 0, list(_KEY_MARK().finditer(text))
    for mark, following in zip(marks, [*marks[1:], None], strict=False):
        if mark[1] == "BEGIN":
            body = _key_body(text, mark.end())
            end = min(following.start() if following else len(text), mark.end() + MAX_KEY_BODY)
            yield from _logged_lines(text, mark.end(), end)
        elif text[done : mark.start()].endswith("\n") or done == 0:
            body = _body_before(text, done, mark.start())
        else:
            body = None
        done = mark.end()
        if body:
            yield body


def _key_body(text: str, position: int) -> Span | None:
    lines: list[Span] = []
    while line := _KEY_LINE().match(text, position):
        position = line.end()
        if line["data"]:
            lines.append(line.span("data"))
            if len(lines) > 2 and all(stop - start < 16 for start, stop in lines[-3:]):
                break
    rest = text[position : position + 100].lstrip(" \t\r\n\"'`,#*>|+\\nr;")
    if not rest.startswith("----") and position < len(text.rstrip("…")):
        # Code that mentions the frame goes on with words of its own.
        while lines and lines[-1][1] - lines[-1][0] < 16:
            lines.pop()
        if lines and lines[0][1] - lines[0][0] < 16:
            return None
    return (lines[0][0], lines[-1][1]) if lines else None


def _logged_lines(text: str, position: int, end: int) -> Iterator[Span]:
    """A log puts words of its own before each line of a key. Only the last line is short."""
    is_first = True
    for line in _END_OF_A_LINE().finditer(text, position, end):
        is_full = len(line[1]) >= 60
        if not is_first or is_full:
            yield line.span(1)
        if not is_first and not is_full:
            return
        is_first = is_first and not is_full


def _body_before(text: str, earliest: int, mark: int) -> Span | None:
    earliest = max(earliest, mark - MAX_KEY_BODY)
    start = stop = earliest + len(text[earliest:mark].rstrip())
    for at, line in enumerate(reversed(text[earliest:stop].splitlines(keepends=True))):
        data = line.strip()
        is_first = start - len(line) == 0
        if not _BASE64_LINE().fullmatch(data.ljust(16, "=") if is_first or not at else data):
            break
        start -= len(line)
    return (start, stop) if start < stop else None


def _in_urls(text: str) -> Iterator[Span]:
    for found in _USER_AND_PASSWORD().finditer(text):
        user, rest = found["user"], found["password"] or ""
        if "@" in user and looks_random(token := user.partition("@")[0]):
            yield found.start("user"), found.start("user") + len(token)
        if "@" not in rest or user.startswith("[") or _PORT().match(rest):
            continue
        # The password may have an @ itself, and so may the path after the host.
        host = _HOST_AND_REST().search(rest)
        length = host.start() if host and "/" in host[0] else rest.rindex("@")
        if not is_stand_in(rest[:length]):
            yield found.start("password"), found.start("password") + length
