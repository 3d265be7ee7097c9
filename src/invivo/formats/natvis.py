"""Parses natvis files: Visual Studio's rules for showing a C++ type."""

import re
from typing import NamedTuple

from invivo.formats.xml import tree
from invivo.formats.xml.tree import Element, XmlError

LARGEST_FILE = 4 << 20
_DEEPEST = 40
_PRIORITIES = {"Low": -2, "MediumLow": -1, "MediumHigh": 1, "High": 2}
_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{([^{}]*)\}")
_NESTING = {"<": 1, "(": 1, ">": -1, ")": -1}


class Rule(NamedTuple):
    """The rule for one type pattern. `shared` is the file's root, which has its intrinsics."""

    pattern: str
    node: Element
    priority: int
    file: str
    shared: Element


class Placeholder(NamedTuple):
    """An `{expression,specifier}` in a display string."""

    expression: str
    specifier: str


def parse(data: bytes, file: str) -> list[Rule]:
    if len(data) > LARGEST_FILE:
        raise XmlError("is larger than 4 MB")
    root = tree.parse(data.lstrip(b" \t\r\n"), _DEEPEST).root
    if root.tag != "AutoVisualizer":
        raise XmlError("is XML, but no natvis file")
    rules = []
    for node in root.all("Type"):
        for each in (node, *node.all("AlternativeType")):
            priority = _PRIORITIES.get(each.get("Priority") or node.get("Priority"), 0)
            rules.append(Rule(tidy(each.get("Name")), node, priority, file, root))
    return rules


def tidy(name: str) -> str:
    """Remove the spaces that do not matter from a type's name."""
    return re.sub(r" (?!\w)|(?<!\w) ", "", " ".join(name.split()))


def stem(name: str) -> str:
    return name.partition("<")[0]


def arguments_if_matching(pattern: str, name: str) -> list[str] | None:
    """What each `*` of a pattern stands for in a tidy name. A last one takes all the rest."""
    head, listed, tail = split_template(pattern)
    other_head, given, other_tail = split_template(name)
    if head != other_head or bool(listed) != bool(given):
        return None
    if not listed:
        return []
    if len(given) != len(listed) and not (listed[-1] == "*" and len(given) > len(listed)):
        return None
    found: list[str] = []
    for wanted, each in (*zip(listed, given, strict=False), (tail, other_tail)):
        inner = [each] if wanted == "*" else arguments_if_matching(wanted, each)
        if inner is None:
            return None
        if (wanted, each) == (tail, other_tail):
            found += given[len(listed) :]
        found += inner
    return found


def split_template(name: str) -> tuple[str, list[str], str]:
    """Split a name at its first template list: the text before, the arguments, the rest."""
    head, bracket, rest = name.partition("<")
    depth, start, arguments = 0, 0, []
    for found in re.finditer(r"[<>(),]", rest):
        if not depth and found[0] in ",>":
            arguments.append(rest[start : found.start()].strip())
            start = found.end()
            if found[0] == ">":
                return head, arguments, rest[start:]
        depth += _NESTING.get(found[0], 0)
    return head + bracket + rest, [], ""


def with_modules(text: str) -> str:
    """Rewrite natvis's `{,,module}name` in invivo's syntax, with `!`."""
    return re.sub(r"\{\s*,\s*,\s*([^{}`]+?)\s*\}\s*", r"`\1`!", text)


def pieces(display: str) -> list[str | Placeholder]:
    display = with_modules(display)
    found: list[str | Placeholder] = []
    at = 0
    for match in _PLACEHOLDER.finditer(display):
        found.append(display[at : match.start()])
        found.append(match[0][0] if match[1] is None else specified(match[1]))
        at = match.end()
    return [each for each in (*found, display[at:]) if each]


def specified(text: str) -> Placeholder:
    """Split a placeholder into its expression and the format specifier after its comma."""
    depth = 0
    for found in re.finditer(r"""[()\[\],]|"[^"]*"|'[^']*'""", text):
        if found[0] in "([":
            depth += 1
        elif found[0] in ")]":
            depth -= 1
        rest = text[found.end() :].strip()
        # A comma between template arguments is followed by the end of their list.
        if found[0] == "," and not depth and ">" not in re.sub(r"\[.*\]", "", rest):
            return Placeholder(text[: found.start()].strip(), rest)
    return Placeholder(text.strip(), "")
