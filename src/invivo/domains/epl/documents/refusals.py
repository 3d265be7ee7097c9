"""Why a project is not changed."""

from collections.abc import Iterator
from contextlib import contextmanager

from invivo.core.errors import Code, InvivoError
from invivo.documents.protocols import Address
from invivo.domains.epl.formats.project.lexer import TextError
from invivo.domains.epl.formats.project.pages import ProjectVersion


@contextmanager
def refusing(address: Address, edition: ProjectVersion) -> Iterator[None]:
    if edition.project.is_compiled:
        what = f"{address.file} is a compiled module"
        raise InvivoError(Code.UNSUPPORTED, what, "Change its source, and compile that")
    try:
        yield
    except TextError as error:
        what = f"{address}:{error.line}: " * bool(error.line) + f"{error}, so nothing was written"
        raise InvivoError(Code.BAD_ARGUMENTS, what, error.next_step) from None
