"""Parses the names of C++ types, as gdb and MSVC print them."""

import re

_BEFORE = re.compile(r"^(?:(?:const|volatile|class|struct|union|enum) )+")
_AFTER = re.compile(r"(?:\s*(?:&|\b(?:const|volatile|__ptr64)\b))+$")


def bare(name: str) -> str:
    """The name without qualifiers or a reference."""
    name = _AFTER.sub("", _BEFORE.sub("", name.strip()))
    return name if "<" in name else name.replace("__int64", "long long")


def pointee(name: str) -> str | None:
    """What a bare type points to, if it is a pointer. Code counts as `void`."""
    if name.endswith("*"):
        return bare(name[:-1])
    return "void" if "(*)" in _outline(name) else None


def template_of(name: str) -> str:
    """`TArray` for `UE::TArray<int>`."""
    return _outline(name).rpartition("::")[2].strip()


def arguments_of(name: str) -> list[str]:
    """The arguments of the last template in the name."""
    arguments: list[str] = []
    depth = start = 0
    for at, character in enumerate(name):
        if depth == 1 and character in ",>":
            arguments.append(bare(name[start:at]))
            start = at + 1
        elif depth == 0 and character == "<":
            arguments, start = [], at + 1
        if character in "<(":
            depth += 1
        elif character in ">)":
            depth -= 1
    return arguments


def _outline(name: str) -> str:
    count = 1
    while count:
        name, count = re.subn(r"<[^<>]*>", "", name)
    return name
