"""A text file is one document, and keeps its encoding."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path

from invivo.core.errors import Code, InvivoError
from invivo.core.text import clip
from invivo.documents.protocols import Address, Files, LanguageService, Services, Store, Text
from invivo.formats import encodings
from invivo.formats.encodings import Encoding, EncodingChoice
from invivo.formats.text_files import split_lines


class PlainStore(Store):
    """The store of ordinary text files."""

    suffixes: Sequence[str] = ()

    def __init__(self, services: Services) -> None:
        self._services = services

    @cached_property
    def language_service(self) -> LanguageService:
        from invivo.documents.languages.service import LanguageServers

        return LanguageServers(self._services)

    def pages(self, files: Files, file: Path) -> list[str]:
        return []

    def read(self, files: Files, address: Address) -> Text | None:
        if (data := files.read(address.file)) is None:
            return None
        content, encoding = _decoded(address, data, self._choice(files))
        name = "" if encoding == encodings.UTF_8 else encoding.name
        if encodings.stray_bytes_in(content):
            name = f"{encoding.name} with stray bytes"
        saved = data if encoding.extends_ascii else None
        return Text(content, name, saved=saved, is_guess=encoding.is_guess)

    def write(self, files: Files, address: Address, content: str) -> None:
        data, choice = files.read(address.file) or b"", self._choice(files)
        old, encoding = _decoded(address, data, choice)
        if not choice.named and data.isascii():
            # Its bytes are bound to no encoding yet, so the new text's declaration counts.
            _, encoding = encodings.decode_exactly(content.encode("ascii", "ignore"), choice)
        elif encoding.is_guess and encodings.new_words(content, old):
            raise InvivoError(
                Code.BAD_ARGUMENTS,
                f"{address} is not UTF-8 and its encoding is a guess ({encoding.name}), so new "
                "text that is not ASCII was not written",
                f'If it reads right, give `encoding` "{encoding.name}" to `edit` or `write`, or '
                "set `encoding` in invivo.toml",
            )
        elif choice.named and not data.isascii():
            _refuse_a_mix(address, data, choice, encoding, encodings.new_words(content, old))
        try:
            files.put(address.file, encoding.encode(content))
        except UnicodeEncodeError as error:
            line = len(split_lines(content[: error.start + 1]))
            raise InvivoError(
                Code.BAD_ARGUMENTS,
                f"{address} is in the encoding {encoding.name}, which has no "
                f"U+{ord(content[error.start]):04X} for line {line}, so nothing was written",
                "Write that character as an escape of its language",
            ) from None

    def move(self, files: Files, address: Address, to: Address) -> None:
        files.move(address.file, to.file)

    def remove(self, files: Files, address: Address) -> None:
        files.remove(address.file)

    def _choice(self, files: Files) -> EncodingChoice:
        named, fallback = files.encoding
        return EncodingChoice(named, fallback or self._services.config.encoding)


# A change reads its file again, and a guess costs several passes over it.
@lru_cache(maxsize=1)
def _decoded(address: Address, data: bytes, choice: EncodingChoice) -> tuple[str, Encoding]:
    try:
        return encodings.decode_exactly(data, choice)
    except encodings.BinaryError:
        next_step = "Give a text file; UTF-16 needs its byte order mark, or `encoding`"
        raise InvivoError(Code.BAD_FILE, f"{address} is a binary file", next_step) from None
    except encodings.WrongEncodingError as error:
        what = f"{address} is not in the encoding {error}"
        next_step = "Give the `encoding` that it is saved in, or none to see a guess"
        raise InvivoError(Code.BAD_ARGUMENTS, what, next_step) from None


def _refuse_a_mix(
    address: Address, data: bytes, choice: EncodingChoice, named: Encoding, added: set[str]
) -> None:
    """Raise if new text could mix two encodings: the caller may have read it in the other."""
    with suppress(encodings.BinaryError):
        text, usual = encodings.decode_exactly(data, choice._replace(named=""))
        if not added or usual.codec == named.codec:
            return
        if usual == encodings.UTF_8:
            what = f"{address} is UTF-8, so text in the encoding {named.name} was not written"
            raise InvivoError(Code.BAD_ARGUMENTS, what, "Leave `encoding` out")
        if misread := added & encodings.new_words(text, ""):
            what = (
                f"{address} has `{clip(min(misread), 20)}` when read as {usual.name} and not as "
                f"{named.name}, so nothing was written"
            )
            next_step = "`read` it with that `encoding` first"
            raise InvivoError(Code.BAD_ARGUMENTS, what, next_step)


def create(services: Services) -> PlainStore:
    return PlainStore(services)
