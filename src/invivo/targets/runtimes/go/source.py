"""What only the source tells of Go code, since Delve does not pass it on."""

import re
from collections.abc import Iterator, Sequence

_NOT_CODE = re.compile(r"""//.*|/\*(?s:.*?)\*/|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)+'|`[^`]*`""")
_NAMES = r"\b(\w+(?: *, *\w+)*)"
_RUNES = re.compile(
    rf"{_NAMES} +(?:\[\d*\]|\.\.\.)?rune\b"
    r"|for \w+, (\w+) := range"
    r"|(\w+)(?:, \w+)+ :?= \S*(?:De|Re)\w*Rune"
)
_ASSIGNMENT = re.compile(rf"\s*(?:var )?{_NAMES} :?= (.*)")
_FUNCTION = re.compile(r"\bfunc\b *")
_DEFER = re.compile(r"\s*defer (?![\w.]+\.(?:R?Unlock|Close|Done|Stop)\(\)|cancel\(\))")
_TYPE_WORDS = "chan", "func", "map", "struct", "interface"
_LONGEST_SIGNATURE = 60


def rune_names(lines: Sequence[str]) -> set[str]:
    """The names that seem to be declared as runes. Debug information says `int32` for them."""
    names: set[str] = set()
    for line in (each for each in lines if "une" in each or "'" in each or "range" in each):
        for found in _RUNES.finditer(line):
            names.update(each.strip() for each in found[found.lastindex or 0].split(","))
        if assigned := _ASSIGNMENT.match(line):
            values = _bracketed(f"({_NOT_CODE.sub(lambda x: x[0][0], assigned[2])})")[0]
            pairs = zip(assigned[1].split(","), values, strict=False)
            names.update(x.strip() for x, y in pairs if re.match(r" *(?:'|(?:\[\])?rune\b)", y))
    return names


def result_names(lines: Sequence[str], line: int, is_a_closure: bool) -> Iterator[list[str]]:
    """Delve's names for the results of each function that may have the line, innermost first."""
    for at in _enclosing(lines, line):
        code = _code("\n".join(lines[at : at + _LONGEST_SIGNATURE]))
        for found in _FUNCTION.finditer(code.partition("\n")[0]):
            if is_a_closure == (found.start() > 0):
                yield _results(code[found.end() :], is_a_closure)


def closure_names(line: str) -> set[str]:
    """The words of the function literals that begin on a line."""
    found = re.search(r"\S.*?\bfunc *\((.*)|^\s+func *\((.*)", _code(line))
    return set(re.findall(r"\w+", f"func {found[1] or found[2] or ''}")) if found else set()


def closure_parameters(line: str) -> set[str]:
    lists = re.findall(r"(?<=.)\bfunc *\(([^()]*)", _code(line))
    return {each.split()[0] for found in lists for each in found.split(",") if each.strip()}


def has_deferred(lines: Sequence[str], line: int) -> bool:
    """Whether the function at a line has deferred a call before it that could change a value."""
    start = next((at for at in _enclosing(lines, line) if _opens_a_function(lines[at])), line)
    return any(map(_DEFER.match, lines[start + 1 : line - 1]))


def _results(rest: str, is_a_closure: bool) -> list[str]:
    if not is_a_closure:
        if rest.startswith("("):
            rest = _bracketed(rest)[1]
        rest = rest.lstrip()[len(re.split(r"[(\[]", rest.lstrip())[0]) :]
        if rest.startswith("["):
            rest = _bracketed(rest)[1]
    rest = _bracketed(rest)[1].lstrip(" ")
    if not rest.startswith("("):
        return [] if rest.startswith(("{", "\n")) else ["~r0"]
    results = [each.split() for each in _bracketed(rest)[0] if each.strip()]
    are_named = any(len(x) > 1 and x[0].isidentifier() and x[0] not in _TYPE_WORDS for x in results)
    return [x[0] if are_named and x[0] != "_" else f"~r{at}" for at, x in enumerate(results)]


def _enclosing(lines: Sequence[str], line: int) -> Iterator[int]:
    """The index of a line, and then of those that open the blocks around it, by their indent."""
    depth = None
    for at in reversed(range(line if line <= len(lines) else 0)):
        text = lines[at].lstrip()
        indent = len(lines[at]) - len(text)
        is_outer = depth is not None and indent < depth and text and not text.startswith(")")
        if depth is None or is_outer:
            depth = indent + 1 if text.startswith(("}", ")")) and depth is None else indent
            yield at


def _opens_a_function(line: str) -> bool:
    return bool(_FUNCTION.search(code := _code(line))) and code.rstrip().endswith(("{", "(", ","))


def _code(text: str) -> str:
    return _NOT_CODE.sub(" ", text)


def _bracketed(text: str) -> tuple[list[str], str]:
    """The parts between the commas in the brackets with which a text begins, and what follows."""
    parts, depth, start = [], 0, 1
    for at, character in enumerate(text):
        depth += (character in "([{") - (character in ")]}")
        if depth == 0 or (depth == 1 and character == ","):
            parts.append(text[start:at])
            start = at + 1
        if depth == 0:
            break
    return parts, text[start:]
