"""The demangled name of a function as people write it."""

import re

_TAG_OR_CLONE = re.compile(r"\[abi:\w+\]| ?\[clone .*|\.(?:isra|constprop|llvm|lto_priv)\..*")
_OPERATOR = re.compile(r"\boperator(?:\(\)|\[\]|<=>|(?:<<?=?|>>?=?) ?|->\*?| (?:[\w:]+ ?)+)")
_ANONYMOUS = "(anonymous namespace)"
_BRACKET = re.compile(r"->|[<({\[\]})>]")


def plain_name(symbol: str) -> str:
    """The name without a result type, parameters, ABI tags and the suffix of a clone.

    `int ns::max<int>(int, int) [clone .isra.0]` is `ns::max<int>`.
    """
    name = _TAG_OR_CLONE.sub("", symbol)
    if "(" not in name:
        return name
    outline = _outline(name)
    # The parameters are the last brackets. Earlier ones belong to a function around a lambda.
    end = outline.rfind("(")
    if end < 0 or "::" in outline[end:]:
        return name
    return name[outline.rfind(" ", 0, end - 1) + 1 : end].rstrip()


def without_template_arguments(name: str) -> str:
    """`Box<int>::get<2>` is `Box::get`, and Rust's `<Shape as Draw>::area` is `Shape::area`."""
    if "<" not in name:
        return name
    if name.startswith("<") and (end := _outline(name).find(">")) > 0:
        inner = name[1:end]
        name = inner[: f"{_outline(inner)} ".index(" ")] + name[end + 1 :]
    for found in reversed(list(re.finditer(r"(?:::| )?<_*>", _outline(name)))):
        name = name[: found.start()] + name[found.end() :]
    return name.rstrip()


def _outline(name: str) -> str:
    """The name with `_` for all that is inside brackets, or only looks like a bracket."""
    name = _OPERATOR.sub(lambda x: "x" * len(x[0]), name).replace(_ANONYMOUS, "x" * len(_ANONYMOUS))
    parts, depth, start = [], 0, 0
    for found in _BRACKET.finditer(name):
        if found[0] == "->":
            continue
        opens = found[0] in "<({["
        depth += 1 if opens else -1
        if depth == 1 and opens:
            parts.append(name[start : found.end()])
            start = found.end()
        elif depth == 0:
            parts.append("_" * (found.start() - start))
            start = found.start()
    return "".join(parts) + name[start:]
