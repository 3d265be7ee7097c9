"""ripgrep, which finds files as git would and matches any pattern in linear time."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from invivo.core.errors import Code, InvivoError
from invivo.core.text import clip, decode
from invivo.engines.children import bytes_of, find_program, output_of

_PACKAGE = "winget install BurntSushi.ripgrep.MSVC" if os.name == "nt" else "apt install ripgrep"
INSTALL = f"Install ripgrep, such as with `{_PACKAGE}`"
_WALK = ("--hidden", "--no-require-git", "--null", "--glob=!{.git,.hg,.svn}")
# After ASCII and whole characters, a byte that starts no character, or a character cut short.
_NOT_UTF_8 = (
    r"(?:^|[\x00-\x7f])[^\x00-\x7f]*"
    r"(?-u:[\x80-\xc1\xf5-\xff]|(?:[\xc2-\xf4]|[\xe0-\xf4][\x80-\xbf]|[\xf0-\xf4][\x80-\xbf]{2})"
    r"(?:[^\x80-\xbf]|$))"
)


class Query(NamedTuple):
    """A pattern, and how to match it."""

    pattern: str
    is_regex: bool = False
    ignores_case: bool = False
    is_word: bool = False

    def flags(self) -> list[str]:
        switches = {"-F": not self.is_regex, "-i": self.ignores_case, "-w": self.is_word}
        return [*(flag for flag, on in switches.items() if on), "--crlf", "-e", self.pattern]


class Found(NamedTuple):
    """The number of matching lines in each file, and the files that could not be read."""

    counts: dict[str, int]
    problems: list[str]


class Ripgrep:
    """Searches the files under one folder."""

    def __init__(self, root: Path, timeout_s: float) -> None:
        self._root = root
        self._timeout_s = timeout_s

    async def files(self, start: Path, suffixes: Sequence[str]) -> Found:
        return await self._listed(start, suffixes, "--files")

    async def count(self, query: Query, start: Path, suffixes: Sequence[str] = ()) -> Found:
        flags = "--count", "--with-filename", *_WALK, *_only(suffixes)
        listed, problems = await self._run(*flags, *query.flags(), "--", str(start))
        # A name can hold a newline, and a count cannot.
        name, *records = listed.split(b"\0")
        counts = {}
        for record in records:
            number, _, next_name = record.partition(b"\n")
            counts[os.fsdecode(name)] = int(number)
            name = next_name
        return Found(counts, problems)

    async def not_utf_8(self, start: Path, suffixes: Sequence[str]) -> Found:
        return await self._listed(start, suffixes, "--files-with-matches", "-e", _NOT_UTF_8)

    async def lines(self, query: Query, text: str) -> list[int]:
        """The indexes of the lines that match. They are separated by LF."""
        flags = "--line-number", "--text", "--max-columns=1", "--encoding=none"
        data = text.encode(errors="replace")
        listed, _ = await self._run(*flags, *query.flags(), "-", given=data)
        return [int(line.partition(b":")[0]) - 1 for line in listed.split(b"\n")[:-1]]

    async def _listed(self, start: Path, suffixes: Sequence[str], *flags: str) -> Found:
        listed, problems = await self._run(*flags, *_WALK, *_only(suffixes), "--", str(start))
        return Found(dict.fromkeys(map(os.fsdecode, listed.split(b"\0")[:-1]), 0), problems)

    async def _run(self, *arguments: str, given: bytes | None = None) -> tuple[bytes, list[str]]:
        if not (program := find_program("rg")):
            raise InvivoError(Code.ENGINE_MISSING, "searching needs ripgrep", INSTALL)
        command = program, "--no-config", *arguments
        _, out, err = await bytes_of(command, self._timeout_s, given, self._root)
        problems = [line.removeprefix("rg: ") for line in decode(err).splitlines()]
        paths = self._root.anchor, f".{os.sep}"
        is_about_files = all(x.startswith((*paths, "No files", "Running")) for x in problems)
        if not out and not is_about_files:
            reason = next((x for x in problems if x.startswith("error")), problems[0])
            what = f"ripgrep refuses the pattern: {clip(reason.removeprefix('error: '), 200)}"
            raise InvivoError(Code.BAD_ARGUMENTS, what, "Correct it, or leave `regex` out")
        return out, [each for each in problems if each.startswith(paths)]


async def installed() -> tuple[str | None, str]:
    """Return ripgrep's version and path."""
    program = find_program("rg")
    words = (await output_of([program, "--version"], 10))[1].split() if program else []
    return next(iter(words[1:]), None), program or ""


def _only(suffixes: Sequence[str]) -> list[str]:
    """Filter by suffix with a file type. A glob would bring back what .gitignore leaves out."""
    globs = (f"--type-add=wanted:*{x}" for each in suffixes for x in (each, each.upper()))
    return [*globs, "--type=wanted"] if suffixes else []
