"""A source file's text, as frames quote it."""

import dataclasses
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from invivo.core.config import FILE_NAME, load_config
from invivo.core.errors import InvivoError
from invivo.core.text import clip
from invivo.formats.encodings import EncodingChoice, decode_for_display
from invivo.formats.text_files import body, split_lines
from invivo.targets.api.model import Frame

LARGEST_FILE = 32 << 20
_WIDEST_LINE = 200


class SourceText(NamedTuple):
    """The lines without their ends, and the encoding's name if that is a guess."""

    lines: Sequence[str] = ()
    guessed_encoding: str = ""

    def line(self, number: int) -> str:
        """Return a line without its indentation, and cut if it is long."""
        text = self.lines[number - 1] if 0 < number <= len(self.lines) else ""
        return clip(text.replace("\t", " ").strip(), _WIDEST_LINE)

    def quoted_in(self, frame: Frame) -> Frame:
        source = self.line(frame.line or 0)
        guess = "" if source.isascii() else self.guessed_encoding
        return dataclasses.replace(frame, source=source, guessed_encoding=guess)


def source_text(path: str, data: bytes) -> SourceText:
    text, encoding = decode_for_display(data)
    if encoding.is_guess and (setting := _encoding_setting(Path(path))):
        text, encoding = decode_for_display(data, EncodingChoice(fallback=setting))
    lines = list(map(body, split_lines(text)))
    return SourceText(lines, encoding.name if encoding.is_guess else "")


def _encoding_setting(file: Path) -> str:
    """Return the `encoding` of the project that a file is in. A frame can be in any project."""
    with suppress(InvivoError, OSError):
        for folder in file.parents:
            if (folder / FILE_NAME).is_file():
                return load_config(folder).encoding
    return ""
