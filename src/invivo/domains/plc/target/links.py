"""What a way to a controller offers. Values travel as literals of IEC 61131-3."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from invivo.core.errors import Code, InvivoError
from invivo.core.values import Status
from invivo.domains.plc.target.values import Path


@dataclass(frozen=True)
class Variable:
    """`path` is whole, so it means the same to a later server. `choices` are an enum's values."""

    path: Path
    type: str = ""
    is_group: bool = False
    choices: tuple[str, ...] = ()


class Sample(NamedTuple):
    """An array that is one variable has `elements`. Without a value, `literal` says why."""

    type: str
    literal: str = ""
    status: Status = Status.OK
    elements: Sequence[str] | None = None


class Link(Protocol):
    @property
    def address(self) -> str:
        """It names this controller and no other, and holds no password."""

    async def find(self, path: Path) -> Variable: ...

    async def members(self, groups: Sequence[Variable] | None) -> Sequence[Variable]:
        """Without groups, those at the top."""

    async def read(self, variables: Sequence[Variable]) -> list[Sample]: ...

    async def write(self, variable: Variable, kind: str, literal: str) -> None:
        """It is sent once. If it may have arrived, a failure is `outcome_unknown`."""

    async def close(self) -> None: ...


def unknown(path: Path, detail: str = "") -> InvivoError:
    what = f"the controller has no variable {path}" + f": {detail}" * bool(detail)
    return InvivoError(Code.NOT_FOUND, what, "`symbols` with a `pattern` lists what it has")
