"""Where the methods of a Java, Kotlin or Groovy file are declared."""

import re
from collections.abc import Sequence

_TOKEN = re.compile(
    r'//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)|"""(?s:.*?)(?:"""|\Z)'
    r"""|"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?"""
    r"|(?<![.:\w])(?:class|interface|enum|record)\s+(?P<type>\w+)"
    r"|\bnew\s+\w+"
    r"|(?<=[\w>\]])\s++(?P<method>\w++|`[^`\n]+`)(?=\s*\()"
    r"|(?P<brace>[{}])"
)


def methods_in(lines: Sequence[str]) -> dict[tuple[str, str], list[int]]:
    """The lines of each method's overloads, by its class (as `Outer$Inner`) and its name."""
    text = "\n".join(lines)
    found: dict[tuple[str, str], list[int]] = {}
    # For each open brace, the class whose body it begins. It is empty for any other block.
    blocks: list[str] = []
    named = ""
    line, counted = 1, 0
    for token in _TOKEN.finditer(text):
        if token["type"]:
            named = f"{blocks[-1]}${token['type']}" if blocks else token["type"]
        elif token["brace"] == "{":
            blocks.append(named)
            named = ""
        elif token["brace"]:
            del blocks[-1:]
        elif token["method"] and blocks and blocks[-1]:
            line += text.count("\n", counted, token.start("method"))
            counted = token.start("method")
            found.setdefault((blocks[-1], token["method"].strip("`")), []).append(line)
    return found
