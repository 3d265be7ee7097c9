"""Demangles plain linker names: scopes and a name, without templates or parameters."""

import re

_MSVC = re.compile(r"\?(\?[01])?((?:[A-Za-z_]\w*@)+)@")
_MSVC_TYPE = re.compile(r"\.\?A[UVT]((?:[A-Za-z_]\w*@)+)@")
_MSVC_PRIMITIVES = {".H": "int", ".I": "unsigned int", ".N": "double", ".PEAD": "char *"}
_ITANIUM_PRIMITIVES = {"i": "int", "j": "unsigned int", "d": "double", "PKc": "const char *"}
_X86_C = re.compile(r"[_@]([^@]+)(?:@\d+)?")


def readable(name: str) -> str:
    return re.sub(r"\?A0x\w+|`anonymous[ -]namespace'", "(anonymous namespace)", name)


def undecorated(name: str, pointer_size: int) -> str:
    """Demangle a name, or return it as it is if it is not plain."""
    if found := _MSVC.match(name):
        parts = found[2].split("@")[-2::-1]
        if found[1]:  # A constructor, or with `?1` a destructor.
            parts.append(f"~{parts[-1]}" if found[1] == "?1" else parts[-1])
        return "::".join(parts)
    if pointer_size == 4 and (found := _X86_C.fullmatch(name)):
        name = found[1]
    return (name.startswith("_Z") and _itanium(name[2:].removeprefix("L"))[0]) or name


def class_name(unique: str) -> str:
    """Demangle a type's name in RTTI, or its unique one in a PDB. Return "" unless plain."""
    if found := _MSVC_TYPE.fullmatch(unique):
        return "::".join(found[1].split("@")[-2::-1])
    if primitive := _MSVC_PRIMITIVES.get(unique) or _ITANIUM_PRIMITIVES.get(unique):
        return primitive
    name, rest = _itanium(unique.removeprefix("_ZTS"))
    return "" if rest else name


def vtable_owners(symbol: str) -> list[str]:
    """The unique names that the class of this vtable could have."""
    if symbol.startswith("??_7"):
        ends = (each.start() for each in re.finditer("(?<=@)6B", symbol))
        return [f".?A{keyword}{symbol[4:end]}" for end in ends for keyword in "VU"]
    return [f"_ZTS{found[1]}"] if (found := re.fullmatch(r"__?ZTV(.+)", symbol)) else []


def _itanium(text: str) -> tuple[str, str]:
    """Demangle the name at the start of the text. Return it and the rest."""
    is_nested, text = text.startswith("N"), re.sub(r"^NK?", "", text)
    parts = ["std"] if text.startswith("St") else []
    text = text.removeprefix("St")
    while found := re.match(r"[1-9]\d{0,3}", text):
        end = found.end() + int(found[0])
        parts, text = [*parts, text[found.end() : end]], text[end:]
        if not is_nested:
            return "::".join(parts), text
    return ("::".join(parts), text[1:]) if is_nested and text.startswith("E") else ("", text)
