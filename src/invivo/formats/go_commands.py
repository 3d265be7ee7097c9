"""The arguments of `go test` and of a test binary."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_FLAG = re.compile(r"--?(?:test\.)?([^-=][^=]*)(?:=(.*))?", re.DOTALL)
_SWITCHES = re.compile(
    "a|artifacts|asan|benchmem|buildvcs|c|cover|failfast|fullpath|h|help|json|linkshared"
    "|modcacherw|msan|n|paniconexit0|race|short|trimpath|v|work|x"
)
_WITH_A_VALUE = re.compile(
    "C|asmflags|bench|benchtime|buildmode|compiler|count|covermode|coverpkg|cpu|debug-.*|exec|fuzz"
    "|fuzz(?:minimize)?time|gc(?:cgo)?flags|installsuffix|ldflags|list|mod|modfile|o|outputdir"
    "|overlay|p|parallel|pgo|pkgdir|(?:block|cover|cpu|mem|mutex)profile(?:rate|fraction)?|run"
    "|shuffle|skip|tags|timeout|toolexec|trace|vet"
)


class Flag(NamedTuple):
    """One flag. `name` has no dashes and no `test.`; `words` are the arguments that it spans."""

    name: str
    value: str
    words: tuple[str, ...]


class GoArguments(NamedTuple):
    """The parsed arguments of `go test` or of a test binary."""

    flags: list[Flag]
    packages: list[str]
    rest: list[str]  # For the tests: all from `-args`, `--` or a word that is not a package.

    def value(self, name: str) -> str:
        """Return a flag's last value, or "" if it is absent or switched off."""
        value = next((each.value for each in reversed(self.flags) if each.name == name), "")
        is_off = _SWITCHES.fullmatch(name) and value.lower() in ("false", "f", "0")
        return "" if is_off else value

    def words_without(self, *names: str) -> list[str]:
        return [word for each in self.flags if each.name not in names for word in each.words]


def parse(words: Sequence[str], *, takes_packages: bool = True) -> GoArguments:
    """Parse the words that follow `go test`, or the name of a test binary."""
    flags: list[Flag] = []
    packages: list[str] = []
    at = 0
    while at < len(words) and words[at] not in ("-args", "--args", "--"):
        found = _FLAG.fullmatch(words[at])
        if found is None:
            if not takes_packages:
                break
            packages.append(words[at])
            at += 1
            continue
        name, value = found.groups()
        following = words[at + 1] if at + 1 < len(words) else "-"
        is_known = bool(_SWITCHES.fullmatch(name) or _WITH_A_VALUE.fullmatch(name))
        # A flag of the tests' own may take a value, and no package can follow it.
        takes_next = _WITH_A_VALUE.fullmatch(name) or not (is_known or following.startswith("-"))
        if packages or not is_known:
            takes_packages = False
        if value is None and takes_next:
            flags.append(Flag(name, following, tuple(words[at : at + 2])))
        else:
            flags.append(Flag(name, "true" if value is None else value, (words[at],)))
        at += len(flags[-1].words)
    return GoArguments(flags, packages, list(words[at:]))


def pattern_for(test: str) -> str:
    """The value of `-run` that selects one test or subtest."""
    parts = (re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", each) for each in test.split("/"))
    return "/".join(f"^{each}$" for each in parts)
