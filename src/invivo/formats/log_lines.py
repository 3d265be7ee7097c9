"""The lines of a log that is read in pieces, which can end inside a line or a character."""

import codecs
from contextlib import suppress

from invivo.formats.encodings import decode_file

LONGEST_LINE = 64 << 10

_WIDE = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


class LogLines:
    """Splits a log into lines. Unless its `head` has a UTF-16 BOM, each is decoded by itself."""

    def __init__(self, head: bytes) -> None:
        encoding = _WIDE.get(head[:2])
        self.unit = 2 if encoding else 1
        self._wide = codecs.getincrementaldecoder(encoding)("replace") if encoding else None
        self._unfinished = b""

    def feed(self, data: bytes) -> list[str]:
        data = self._wide.decode(data).encode() if self._wide else data
        *lines, self._unfinished = (self._unfinished + data).split(b"\n")
        if len(self._unfinished) > LONGEST_LINE:
            whole = _whole_characters(self._unfinished)
            lines.append(self._unfinished[:whole])
            self._unfinished = self._unfinished[whole:]
        return [_text(each) for each in lines]

    def flush(self) -> list[str]:
        rest, self._unfinished = self._unfinished, b""
        return [_text(rest)] if rest else []


def _text(line: bytes) -> str:
    return decode_file(line.removesuffix(b"\r"))


def _whole_characters(data: bytes) -> int:
    for encoding in ("utf-8", "gb18030"):
        decoder = codecs.getincrementaldecoder(encoding)()
        with suppress(UnicodeDecodeError):
            decoder.decode(data)
            return len(data) - len(decoder.getstate()[0])
    return len(data)
