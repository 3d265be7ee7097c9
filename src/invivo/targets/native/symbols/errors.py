"""The errors and notes that both symbol readers give."""

from collections.abc import Iterable

from invivo.core.errors import Code, InvivoError

NO_VARIABLES = "this frame has no debug information"


def unknown_names(notes: Iterable[str], shortcomings: Iterable[str], in_frame: bool) -> InvivoError:
    """No expression could be evaluated. Missing debug information is the likeliest reason."""
    hint = "Search with `symbols`" if in_frame else "Search with `symbols`; a local needs `frame`"
    next_step = next(filter(None, shortcomings), hint)
    return InvivoError(Code.NOT_FOUND, "; ".join(dict.fromkeys(notes)), next_step)


def unknown_module(name: str) -> InvivoError:
    what = f"no module is called `{name}`"
    return InvivoError(Code.NOT_FOUND, what, "`symbols` with no pattern lists the modules")


def check_type_fragment(fragment: str) -> None:
    if len(fragment) < 2:
        what = "a search for types needs two letters in a row"
        raise InvivoError(Code.BAD_ARGUMENTS, what, "Give more of the name")
