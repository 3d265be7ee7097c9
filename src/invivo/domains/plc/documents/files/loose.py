"""All the files of Structured Text in a folder make one project."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from invivo.core.errors import InvivoError
from invivo.documents.folders import files_below, head_of
from invivo.documents.protocols import Files
from invivo.domains.plc.formats.st.links import Form, Link, Surroundings, any_of
from invivo.domains.plc.formats.st.pages import Page, Project
from invivo.formats.encodings import BinaryError, EncodingChoice, decode_exactly
from invivo.formats.text_files import split_lines

SUFFIXES = ".st", ".exp"
MAX_FILES = 10_000
_KEYWORD = re.compile(
    rb"^\s*(?:PROGRAM|FUNCTION|INTERFACE|TYPE|VAR_GLOBAL|CONFIGURATION|NAMESPACE)\b(?![ \t]*[(:=.])"
    rb"|\b(?:END_VAR|END_TYPE|FUNCTION_BLOCK)\b",
    re.IGNORECASE | re.MULTILINE,
)
# Some files of a PLC are no pages: statements alone, or the other objects of CODESYS 2.3.
_OTHER_SUFFIXES = ".il", ".sfc"
_OF_A_PLC = re.compile(
    r"\bEND_(?:IF|CASE|FOR|WHILE|VAR|VISUALIZATION|RESOURCE|TASK|MODULE|ALARMCONFIGURATION)\b"
    r"|:=[^\r\n]*;[ \t]*\r?$|^[ \t]*(?:LDN?|STN?|CAL)[ \t]",
    re.IGNORECASE | re.MULTILINE,
)


def words_of(file: Path) -> bytes:
    """The start of a file without the zeros of UTF-16, which is enough to look for keywords."""
    return head_of(file).replace(b"\0", b"")


def is_structured_text(file: Path) -> bool:
    """Goes by the file's keywords, since Smalltalk and Expect use the same suffixes."""
    return bool(_KEYWORD.search(words_of(file)))


def project_in(files: Files, root: Path, encoding: EncodingChoice) -> Project:
    pages: list[Page] = []
    gaps = []
    for file in filter(is_structured_text, files_below(root, SUFFIXES)):
        name = file.relative_to(root).as_posix()
        if len(pages) == MAX_FILES:
            gaps.append(f"{name} and the files after it, past {MAX_FILES:,}")
            break
        try:
            pages.append(page_of(name, decode_exactly(files.read(file) or b"", encoding)[0]))
        except (InvivoError, OSError, BinaryError):
            gaps.append(f"{name}, which cannot be read")
    return Project(tuple(pages), gaps=tuple(gaps))


def surroundings(files: Files, root: Path, words: Sequence[str]) -> Surroundings:
    links, word = [], any_of(words)
    for file in files_below(root, (*SUFFIXES, *_OTHER_SUFFIXES)):
        if file.suffix.lower() in SUFFIXES and is_structured_text(file):
            continue
        with suppress(InvivoError, OSError, BinaryError):
            text, name = decode_exactly(files.read(file) or b"")[0], file.relative_to(root)
            for number, line in enumerate(split_lines(text) if _OF_A_PLC.search(text) else (), 1):
                if word.search(line):
                    # A visualization has its variables in strings.
                    code = line.replace("'", " ") if file.suffix.lower() == ".exp" else line
                    noun = "a file that is not read as code"
                    links.append(Link(noun, name.as_posix(), number, code, Form.FIXED))
    return Surroundings(links)


def page_of(name: str, text: str) -> Page:
    return Page(name, text, application=name.rpartition("/")[0] or ".")
