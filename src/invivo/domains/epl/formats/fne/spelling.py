"""Spells what a library declares, as its own help does."""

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
    returns = library.type_name(signature.returns, core) + " 数组" * signature.returns_array
    listed = ", ".join([*parameters, *["…"] * signature.repeats])
    return f"{item.name} ({listed})" + f": {returns}" * bool(returns)


def _parameter(library: Library, parameter: Parameter, core: Library | None) -> str:
    traits = (word for flag, word in _TAKES.items() if flag in parameter.takes)
    text = " ".join([f"{parameter.name}:", library.type_name(parameter.type, core), *traits])
    text += f" = {parameter.default!r}" * (parameter.default is not None)
    return f"[{text}]" if parameter.is_optional else text
