"""The natvis rules in force, and which of them are for a type."""

from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from invivo.core.text import printable
from invivo.formats import natvis
from invivo.formats.natvis import Rule
from invivo.formats.xml.tree import XmlError

_STANDARD = Path(__file__).with_name("standard.natvis")
_MAX_REMEMBERED = 20_000


class Match(NamedTuple):
    """A rule that fits a type, and what each `*` of its pattern stands for."""

    rule: Rule
    arguments: list[str]


class Rules:
    """The loaded natvis rules. The lower rank wins, and invivo's own rules come last."""

    def __init__(self) -> None:
        self.problems: dict[str, None] = {}
        self._by_stem: dict[str, list[tuple[int, Rule]]] = {}
        self._sources: set[object] = set()
        self._matches: dict[str, list[Match]] = {}
        self._add(_standard(), rank=1 << 10)

    def load_file(self, path: Path, rank: int) -> None:
        def content() -> bytes:
            with path.open("rb") as file:
                return file.read(natvis.LARGEST_FILE + 1)

        self._load(path, printable(path.name), content, rank)

    def load_embedded(self, name: str, data: bytes, rank: int) -> None:
        """Load a file from a PDB, only once: many modules of a program embed the same one."""
        self._load(hash(data), name, partial(bytes, data), rank)

    def matching(self, name: str) -> list[Match]:
        if (known := self._matches.get(name)) is not None:
            return known
        tidy, found = natvis.tidy(name), []
        for rank, rule in self._by_stem.get(natvis.stem(tidy), ()):
            if (arguments := natvis.arguments_if_matching(rule.pattern, tidy)) is not None:
                exactness = len(rule.pattern.replace("*", "").replace(",", ""))
                found.append(((rank, -rule.priority, -exactness), Match(rule, arguments)))
        if len(self._matches) > _MAX_REMEMBERED:
            self._matches = {}
        self._matches[name] = known = [each for _, each in sorted(found, key=lambda x: x[0])]
        return known

    def _load(self, key: object, name: str, content: Callable[[], bytes], rank: int) -> None:
        if key in self._sources:
            return
        self._sources.add(key)
        try:
            self._add(natvis.parse(content(), name), rank)
        except XmlError as error:
            self.problems[f"{name} is not used: it {error}"] = None
        except OSError as error:
            self.problems[f"{name} is not used: {error.strerror}"] = None

    def _add(self, rules: Iterable[Rule], rank: int) -> None:
        for rule in rules:
            self._by_stem.setdefault(natvis.stem(rule.pattern), []).append((rank, rule))
        self._matches = {}


def is_standard(rule: Rule) -> bool:
    return rule.shared is _standard()[0].shared


@cache
def _standard() -> list[Rule]:
    return natvis.parse(_STANDARD.read_bytes(), _STANDARD.name)
