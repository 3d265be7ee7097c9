"""ast-grep: code that has the shape of a pattern."""

import re
from typing import TYPE_CHECKING, NamedTuple

from invivo.core.errors import Code, InvivoError

if TYPE_CHECKING:
    from ast_grep_py import SgNode

INSTALL = "Install the extra: `pip install '.[source]'` in invivo's folder"
METAVARIABLE = re.compile(r"(\$\$\$|\$\$?)([A-Z_][A-Z0-9_]*)")
# Only these reach the library, which panics at a name that it does not know.
LANGUAGES = {
    "bash": (".sh", ".bash"),
    "c": (".c", ".h"),
    "cpp": (".cpp", ".cc", ".cxx", ".hpp", ".hh", ".hxx", ".inl", ".h"),
    "csharp": (".cs",),
    "css": (".css",),
    "go": (".go",),
    "html": (".html", ".htm"),
    "java": (".java",),
    "javascript": (".js", ".mjs", ".cjs", ".jsx"),
    "json": (".json",),
    "kotlin": (".kt", ".kts"),
    "lua": (".lua",),
    "php": (".php",),
    "python": (".py", ".pyi"),
    "ruby": (".rb",),
    "rust": (".rs",),
    "scala": (".scala",),
    "swift": (".swift",),
    "tsx": (".tsx",),
    "typescript": (".ts", ".mts", ".cts"),
    "yaml": (".yaml", ".yml"),
}
_ALIASES = {"c++": "cpp", "c#": "csharp", "golang": "go", "shell": "bash"}
# By itself, `f($A)` is a declaration in C and a conversion in Go.
_AS_AN_EXPRESSION = {
    "c": ("void f() { x = ", "; }"),
    "cpp": ("void f() { x = ", "; }"),
    "go": ("func f() { ", " }"),
}


class Match(NamedTuple):
    """One match, in character offsets. `captures` has the range of each metavariable."""

    start: int
    stop: int
    captures: dict[str, tuple[int, int]]
    language: str


def version() -> str | None:
    from importlib import metadata

    try:
        return metadata.version("ast-grep-py")
    except metadata.PackageNotFoundError:
        return None


def language_of(file: str) -> str | None:
    return next((x for x in reversed(LANGUAGES) if file.lower().endswith(LANGUAGES[x])), None)


def language_named(name: str) -> str:
    lower = name.lower()
    found = lower if lower in LANGUAGES else _ALIASES.get(lower) or language_of(f".{lower}")
    if found is None:
        what = f"there is no language `{name[:40]}`"
        raise InvivoError(Code.BAD_ARGUMENTS, what, f"Use one of {', '.join(LANGUAGES)}")
    return found


class Pattern:
    """A compiled pattern. `is_valid` says whether it is one piece of code in its language."""

    def __init__(self, pattern: str, language: str) -> None:
        self._language = language
        self._names = {name: len(sign) == 3 for sign, name in METAVARIABLE.findall(pattern)}
        # As plain names, metavariables let the language's own parser judge the pattern.
        plain = pattern.replace("$", "_")
        self._rule: str | dict[str, str] = pattern
        if wrapper := _AS_AN_EXPRESSION.get(language):
            before, after = wrapper
            node = parse(before + plain + after, language)
            if kind := _kind_at(node, len(before), len(before) + len(plain)):
                self._rule = {"context": before + pattern + after, "selector": kind}
        try:
            self._find(parse("", language))
            self.is_valid = True
        except RuntimeError:
            self.is_valid = False
        self.is_sound = isinstance(self._rule, dict) or not _has_errors(parse(plain, language))

    def matches(self, text: str) -> list[Match]:
        found = []
        for node in self._find(parse(text, self._language)):
            captures = {}
            for name, is_many in self._names.items():
                single = None if is_many else node.get_match(name)
                nodes = [single] if single else node.get_multiple_matches(name)
                captures[name] = (span_of(nodes[0])[0], span_of(nodes[-1])[1]) if nodes else (0, 0)
            found.append(Match(*span_of(node), captures, self._language))
        return sorted(found, key=lambda match: (match.start, -match.stop))

    def _find(self, root: "SgNode") -> list["SgNode"]:
        return root.find_all(pattern=self._rule)  # type: ignore[arg-type]


def parse(text: str, language: str) -> "SgNode":
    try:
        from ast_grep_py import SgRoot
    except ImportError:
        raise InvivoError(Code.ENGINE_MISSING, "patterns need ast-grep-py", INSTALL) from None
    return SgRoot(text, language).root()


def span_of(node: "SgNode") -> tuple[int, int]:
    found = node.range()
    return found.start.index, found.end.index


def _has_errors(root: "SgNode") -> bool:
    return root.find(kind="ERROR") is not None


def _kind_at(root: "SgNode", start: int, stop: int) -> str | None:
    """Return the kind of the node with just this extent, if selecting by it gives that node."""
    node: SgNode | None = None if _has_errors(root) else root
    while node and span_of(node) != (start, stop):
        node = next((x for x in node.children() if span_of(x)[0] <= start < span_of(x)[1]), None)
    while node and (inner := [x for x in node.named_children() if span_of(x) == (start, stop)]):
        node = inner[0]
    first = node and root.find(kind=node.kind())
    return first.kind() if first and span_of(first) == (start, stop) else None
