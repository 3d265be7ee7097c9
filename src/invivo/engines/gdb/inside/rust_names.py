"""Finds a Rust function by the end of its path. gdb wants all of it, with the generic arguments."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Callable

import gdb

from .console import console

_HASH = re.compile(r"::h[0-9a-f]{16}$|\[[0-9a-f]{8,16}\]|\.llvm\.\d+$")
_IMPL = re.compile(r"<(.*) as (.*)>::(?!<)(.*)|.*<impl (.*) for (.*)>::(?!<)(.*)")
_SOURCE = re.compile(r"\{ symtab (.*\.rs) \(")
_STANDARD = re.compile(r"/rustc/|/rust/deps/|library/|.*/rustlib/src/")
_ROW = re.compile(r"^\d+ +\d+ +(0x[0-9a-f]+)", re.MULTILINE)


def without_generics(name: str) -> str:
    name = name.replace("->", "")
    while (shorter := re.sub(r"(?<=[\w}])(?:::)?<(?!impl )[^<>]*>", "", name)) != name:
        name = shorter
    return name


def _paths(name: str) -> list[str]:
    """A method of a trait goes by its type's path, by the trait's, and by both."""
    name = without_generics(_HASH.sub("", name)).replace("{{closure}}", "{closure}")
    if found := _IMPL.fullmatch(name):
        kind, trait, rest = found.group(1, 2, 3) if found[1] else found.group(5, 4, 6)
        kind = re.sub(r"^(?:&|mut |dyn )+", "", kind)
        both = f"{kind.rpartition('::')[2]} as {trait.rpartition('::')[2]}::{rest}"
        return [both, f"{kind}::{rest}", f"{trait}::{rest}"]
    # The newer mangling has `<Type>::method`, and a method in another module `<impl Type>::method`.
    return [re.sub(r"^(?:.*<impl |<)([^<>]*)>", r"\1", name)]


@lru_cache(maxsize=1024)
def is_meant(asked: str, name: str) -> bool:
    end = _paths(asked)[0].removeprefix("crate::")
    paths = _paths(name)
    paths += [re.sub(r"\{closure#\d+\}", "{closure}", each) for each in paths]
    return any(f"::{each}".endswith(f"::{end}") for each in paths)


def matcher(asked: str) -> Callable[[gdb.Symbol], bool]:
    """Debug information has `{impl#2}` where the linker's name has the type and the trait."""
    word = last_word(asked)

    def matches(function: gdb.Symbol) -> bool:
        if word not in function.name or not function.symtab.filename.endswith(".rs"):
            return False
        if is_meant(asked, function.name):
            return True
        is_mangled = re.fullmatch(r"_[ZR][\w$.]+", function.linkage_name)
        return bool(is_mangled) and is_meant(asked, _demangled(function.linkage_name))

    return matches


def last_word(asked: str) -> str:
    words = re.findall(r"\w+", re.sub(r"\{.*", "", _paths(asked)[0]))
    return words[-1] if words else asked


@lru_cache(maxsize=1024)
def _demangled(name: str) -> str:
    try:
        return console(f"demangle -l rust {name}").strip()
    except gdb.error:
        return name


def addresses_of(asked: str, in_std: bool = False) -> Iterator[int]:
    """Addresses in the functions that may be meant, by the lines of the user's files or `std`'s."""
    word = last_word(asked)
    if not re.fullmatch(r"\w+", word):
        return
    # This makes gdb read the units that have such a name.
    console(f"info functions -q -n ::{word}\\($\\|<\\|::{{\\)")
    for file in set(_SOURCE.findall(console("maintenance info symtabs"))):
        if bool(_STANDARD.match(file)) != in_std:
            continue
        pattern = re.sub(r"[^\w/]", ".", file, flags=re.ASCII)
        table = console(f'interpreter-exec console "maintenance info line-table ^{pattern}$"')
        for address in {int(each, 16) for each in _ROW.findall(table)}:
            block = gdb.block_for_pc(address)
            while block is not None and not (block.function and word in block.function.name):
                block = block.superblock
            if block is not None:
                yield address
