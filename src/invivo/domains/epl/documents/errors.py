"""The errors of an edit to a project."""

from collections.abc import Iterator
from contextlib import contextmanager

from invivo.core.errors import Code, InvivoError
from invivo.documents.protocols import Address
from invivo.domains.epl.formats.project.lexer import TextError
from invivo.domains.epl.formats.project.pages import ProjectVersion


@contextmanager
def edit_errors(address: Address, version: ProjectVersion) -> Iterator[None]:
    """Refuses to edit a compiled module, and turns a `TextError` into an `InvivoError`."""
    if version.project.is_compiled:
        what = f"{address.file} is a compiled module"
        raise InvivoError(Code.UNSUPPORTED, what, "Change its source, and compile that")
    try:
        yield
    except TextError as error:
        place = f"{address}:{error.line}: " if error.line else ""
        what = f"{place}{error}, so nothing was written"
        raise InvivoError(Code.BAD_ARGUMENTS, what, error.next_step) from None
