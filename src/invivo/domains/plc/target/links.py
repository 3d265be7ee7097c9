"""The protocol of a connection to a controller. Values travel as literals of IEC 61131-3."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from invivo.core.errors import Code, InvivoError
from invivo.core.values import Status
from invivo.domains.plc.target.values import Path


@dataclass(frozen=True)
class Variable:
    """A variable. Its `path` is absolute, so a later server can use it. `choices` are an enum's."""

    path: Path
    type: str = ""
    is_group: bool = False
    choices: tuple[str, ...] = ()


class Sample(NamedTuple):
    """A value that was read. An array has `elements`. If the read failed, `literal` says why."""

    type: str
    literal: str = ""
    status: Status = Status.OK
    elements: Sequence[str] | None = None


class Link(Protocol):
    """A connection to one controller."""

    @property
    def address(self) -> str:
        """Identifies this controller and no other. It holds no password."""

    async def find(self, path: Path) -> Variable: ...

    async def members(self, groups: Sequence[Variable] | None) -> Sequence[Variable]:
        """The members of these groups, or with None the top-level variables."""

    async def read(self, variables: Sequence[Variable]) -> list[Sample]: ...

    async def write(self, variable: Variable, kind: str, literal: str) -> None:
        """Sends the write once. If it may have arrived, a failure is `outcome_unknown`."""

    async def close(self) -> None: ...


def unknown(path: Path, detail: str = "") -> InvivoError:
    what = f"the controller has no variable {path}"
    if detail:
        what += f": {detail}"
    return InvivoError(Code.NOT_FOUND, what, "`symbols` with a `pattern` lists what it has")
