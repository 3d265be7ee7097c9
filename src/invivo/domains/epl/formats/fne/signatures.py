"""Formats the signatures of commands and events, as a library's own help does."""

from invivo.domains.epl.formats.fne.model import Command, Event, Library, Parameter, Takes

_TAKES = {
    Takes.VARIABLE: "参考",
    Takes.ARRAY_VARIABLE: "参考 数组",
    Takes.ANY_VARIABLE: "参考",
    Takes.ARRAY: "数组",
    Takes.ARRAY_OR_SCALAR: "数组或单值",
}


def signature_of(library: Library, item: Command | Event, core: Library | None) -> str:
    """An unusable command has no signature, which is not an empty one."""
    if (signature := item.signature) is None:
        return f"{item.name}: no signature"
    parameters = [_parameter(library, each, core) for each in signature.parameters]
    if signature.repeats:
        parameters.append("…")
    returns = library.type_name(signature.returns, core)
    if signature.returns_array:
        returns += " 数组"
    call = f"{item.name} ({', '.join(parameters)})"
    return f"{call}: {returns}" if returns else call


def _parameter(library: Library, parameter: Parameter, core: Library | None) -> str:
    traits = (word for flag, word in _TAKES.items() if flag in parameter.takes)
    text = " ".join([f"{parameter.name}:", library.type_name(parameter.type, core), *traits])
    if parameter.default is not None:
        text += f" = {parameter.default!r}"
    return f"[{text}]" if parameter.is_optional else text
