"""The one decoder for text files. Encoding its text again gives the same bytes."""

import codecs
import io
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import filterfalse, islice
from typing import NamedTuple

_DECLARATION = re.compile(
    rb"""<\?xml[^>]*\sencoding\s*=\s*["']([\w.-]+)"""
    # A comment in the first two lines, as Python, Ruby, Emacs and Vim read it.
    rb"|(?:[^\r\n]*(?:\r\n?|\n))??[ \t\f]*(?:#|//|/\*|;|--)[^\r\n]*?coding[:=][ \t]*([\w.-]+)"
)
_DECLARED_WITHIN = 512
# With Korean or Big5 among them, 2% of short GBK texts were taken for those.
_CANDIDATES = "gb18030", "cp1252", "cp932", "cp1251"
_SAMPLE_LINES, _SAMPLE_WORDS = 1000, 300
_NAMES = {"utf-8": "UTF-8", "gbk": "GBK", "gb18030": "GB18030", "cp932": "CP932"}
# With the ASCII that can be the second byte of a character.
_WORD_BYTES = re.compile(rb"[0-9@-\xff]+")
_WORD = re.compile("[A-Za-z\x80-\U0010ffff]+")


class BinaryError(ValueError):
    """The bytes are not text."""


class WrongEncodingError(ValueError):
    """The bytes are not in the encoding that was named."""


class Encoding(NamedTuple):
    """How a file is saved. A stray byte, which is no text in it, is a lone surrogate."""

    name: str
    codec: str
    mark: bytes = b""
    errors: str = "surrogateescape"
    is_guess: bool = False

    @property
    def extends_ascii(self) -> bool:
        return self.encode("a\r\n") == b"a\r\n"

    def decode(self, data: bytes) -> str:
        return data[len(self.mark) :].decode(self.codec, self.errors)

    def encode(self, text: str) -> bytes:
        return self.mark + text.encode(self.codec, self.errors)


class EncodingChoice(NamedTuple):
    """The encodings that the user has given. `named` is for this file, and `fallback` for any file
    that declares no encoding and has no UTF-8 beyond ASCII."""

    named: str = ""
    fallback: str = ""


NO_CHOICE = EncodingChoice()
UTF_8 = Encoding("UTF-8", "utf-8")
# The mark of UTF-32 starts with that of UTF-16.
_MARKED = (
    Encoding("UTF-8 with BOM", "utf-8", codecs.BOM_UTF8),
    Encoding("UTF-32", "utf-32-le", codecs.BOM_UTF32_LE, "strict"),
    Encoding("UTF-32", "utf-32-be", codecs.BOM_UTF32_BE, "strict"),
    Encoding("UTF-16", "utf-16-le", codecs.BOM_UTF16_LE, "surrogatepass"),
    Encoding("UTF-16", "utf-16-be", codecs.BOM_UTF16_BE, "surrogatepass"),
)


def decode_exactly(data: bytes, choice: EncodingChoice = NO_CHOICE) -> tuple[str, Encoding]:
    """The text, and the encoding that turns it into `data` again."""
    if marked := next((each for each in _MARKED if data.startswith(each.mark)), None):
        try:
            text, encoding = marked.decode(data), marked
        except UnicodeDecodeError:
            raise BinaryError from None
    elif choice.named:
        encoding = _encoding_named(choice.named)
        text = _text_in(data, encoding)
    elif b"\0" in data:
        raise BinaryError
    else:
        text, encoding = _detected(data, choice.fallback)
    if "\0" in text:
        raise BinaryError
    return text, encoding


def decode_for_display(data: bytes, choice: EncodingChoice = NO_CHOICE) -> tuple[str, Encoding]:
    """Decode text that is only shown, and so never rejected. Stray bytes become escapes."""
    with suppress(UnicodeDecodeError):
        return data.decode("utf-8-sig"), UTF_8
    try:
        _, encoding = decode_exactly(data, choice)
    except BinaryError:
        encoding = UTF_8
    return encoding._replace(errors="backslashreplace").decode(data), encoding


def decode_file(data: bytes) -> str:
    return decode_for_display(data)[0]


def stray_bytes_in(text: str) -> int:
    return 0 if text.isascii() else len(text) - len(text.encode("utf-32-le", "ignore")) // 4


def new_words(text: str, old: str) -> set[str]:
    """The non-ASCII words that `old` lacks. Only they depend on knowing the encoding."""

    def words(lines: Iterable[str]) -> set[str]:
        return set(filterfalse(str.isascii, _WORD.findall(" ".join(lines))))

    before, after = (set(filterfalse(str.isascii, each.split("\n"))) for each in (old, text))
    added = words(after - before)
    return added and added - words(before)


def _detected(data: bytes, fallback: str) -> tuple[str, Encoding]:
    declared = _DECLARATION.match(data[:_DECLARED_WITHIN])
    stated = [declared[declared.lastindex or 0].decode()] if declared else []
    # Editors save a file as UTF-8 and leave its old declaration.
    names = [*stated, fallback, "utf-8"] if data.isascii() else ["utf-8", *stated, fallback]
    for name in filter(None, names):
        with suppress(LookupError, WrongEncodingError):
            encoding = _encoding_named(name)
            if encoding.extends_ascii:
                return _text_in(data, encoding), encoding
    guess = _guess(data)
    return _reversible(data, guess), guess


def _guess(data: bytes) -> Encoding:
    import chardet

    # Each word that is not ASCII, once: much ASCII or much repetition would drown them.
    lines = islice(filterfalse(bytes.isascii, io.BytesIO(data)), _SAMPLE_LINES)
    words = dict.fromkeys(_WORD_BYTES.findall(b" ".join(lines)))
    sample = b" ".join(islice((x for x in words if not x.isascii()), _SAMPLE_WORDS))
    found = chardet.detect(sample, include_encodings=_CANDIDATES)
    encoding = _encoding_named(found["encoding"] or "cp1252")
    # GB18030 reads every GBK file, and users know those by the older name.
    return encoding._replace(name=encoding.name.replace("GB18030", "GBK"), is_guess=True)


def _encoding_named(name: str) -> Encoding:
    codec = codecs.lookup(name).name
    if marked := {"utf-8-sig": _MARKED[0], "utf-32": _MARKED[1], "utf-16": _MARKED[3]}.get(codec):
        return marked
    # Files that claim GB2312 use its superset.
    codec = "gbk" if codec == "gb2312" else codec
    return Encoding(_NAMES.get(codec) or codec.upper().replace("CP125", "Windows-125"), codec)


def _text_in(data: bytes, encoding: Encoding) -> str:
    """Decode, allowing a few stray bytes, as from a paste or a cut character."""
    if data and encoding.mark:
        raise WrongEncodingError(encoding.name)
    if encoding.codec == "utf-8":
        with suppress(UnicodeDecodeError):
            return data.decode()
    text = encoding.decode(data) if encoding.codec == "utf-8" else _reversible(data, encoding)
    stray = stray_bytes_in(text)
    if stray and 3 * stray > len(text) - len(text.encode("ascii", "ignore")) - stray:
        raise WrongEncodingError(encoding.name)
    return text


def _reversible(data: bytes, encoding: Encoding) -> str:
    with suppress(UnicodeError):
        text = encoding.decode(data)
        if not data or encoding.encode(text) == data:
            return text
        text = "".join(_reversible_line(x, encoding) for x in data.splitlines(keepends=True))
        if encoding.encode(text) == data:
            return text
    raise WrongEncodingError(encoding.name)


def _reversible_line(line: bytes, encoding: Encoding) -> str:
    """CP932 and Big5 have two codes for some characters. The rarer one stays as stray bytes."""
    if encoding.encode(text := encoding.decode(line)) == line:
        return text
    decoder = codecs.getincrementaldecoder(encoding.codec)(encoding.errors)
    pieces, start = [], 0
    for stop in range(1, len(line) + 1):
        piece = decoder.decode(line[stop - 1 : stop], final=stop == len(line))
        code = line[start : stop - len(decoder.getstate()[0])]
        is_exact = encoding.encode(piece) == code
        pieces.append(piece if is_exact else code.decode("ascii", "surrogateescape"))
        start += len(code)
    return "".join(pieces)
