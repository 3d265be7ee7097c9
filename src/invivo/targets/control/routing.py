"""Decides whether a probe or a traced name belongs to a runtime or to machine code."""

import os
from collections.abc import Callable, Sequence

from invivo.core.errors import InvivoError
from invivo.core.expressions import parse
from invivo.targets.api.control import Probe
from invivo.targets.api.runtime import Language
from invivo.targets.api.tracing import Selector


def is_for(language: Language, probe: Probe) -> bool:
    if place := probe.file_and_line:
        if language.suffixes and not os.path.normcase(place[0]).endswith(language.suffixes):
            return False
    elif probe.changes and _has_native_name(language, probe):
        return False
    return expression_error(language.check, probe) is None


def is_for_machine_code(probe: Probe, languages: Sequence[Language]) -> bool:
    return _owner(probe, languages) is None and expression_error(parse, probe) is None


def is_in_c(probe: Probe) -> bool:
    place = probe.file_and_line
    return place is not None and place[0].endswith((".c", ".cc", ".cpp", ".h"))


def binds_natively(language: Language, probe: Probe) -> bool:
    """Whether a probe for machine code is meant for a process of this runtime too.

    A plain name is not: `main` and `read` are functions of the interpreter as well.
    """
    return bool(probe.file_and_line) or _has_native_name(language, probe)


def traces_in(language: Language, selector: Selector) -> bool:
    return selector.runtime in ("", language.runtime) and not traces_natively(language, selector)


def traces_natively(language: Language | None, selector: Selector) -> bool:
    """Whether it is for the machine code of a process of this runtime, or of none."""
    if selector.runtime:
        return selector.runtime == "native"
    name = selector.pattern
    return language is None or "!" in name or bool(language.native_names.search(name))


def error_in(language: Language, probe: Probe) -> InvivoError | None:
    """What is wrong with a probe that could only be meant for this runtime's own code."""
    is_its_own = _owner(probe, [language]) or not binds_natively(language, probe)
    return expression_error(language.check, probe) if is_its_own or not language.suffixes else None


def require_valid(probe: Probe, languages: Sequence[Language], only: Language | None) -> None:
    if only and (error := error_in(only, probe)):
        raise error
    if is_for_machine_code(probe, languages) or any(is_for(each, probe) for each in languages):
        return
    owner = _owner(probe, languages)
    if error := expression_error(owner.check if owner else parse, probe):
        raise error


def expression_error(check: Callable[[str], object], probe: Probe) -> InvivoError | None:
    try:
        for text in filter(None, (probe.changes, probe.when, *probe.show)):
            check(text)
    except InvivoError as error:
        return error
    return None


def _owner(probe: Probe, languages: Sequence[Language]) -> Language | None:
    place = probe.file_and_line
    suffix = os.path.normcase(os.path.splitext(place[0])[1]) if place else None
    return next((each for each in languages if suffix in each.suffixes), None)


def _has_native_name(language: Language, probe: Probe) -> bool:
    return bool(language.native_names.search(probe.where or probe.changes or probe.throws))
