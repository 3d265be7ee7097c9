"""A document as it was before and after a change in the journal."""

from pathlib import Path
from typing import TYPE_CHECKING

from invivo.documents.draft import Draft
from invivo.documents.path_policy import PathPolicy
from invivo.documents.protocols import Address
from invivo.documents.steps import Node, Put
from invivo.formats.encodings import EncodingChoice

if TYPE_CHECKING:
    from invivo.documents.manager import DocumentManager


class _AsItWas(Draft):
    def __init__(
        self, path_policy: PathPolicy, encoding: EncodingChoice, nodes: dict[Path, Node | None]
    ) -> None:
        super().__init__(path_policy, encoding)
        self._nodes = nodes

    def read(self, path: Path) -> bytes | None:
        if path not in self._nodes:
            return super().read(path)
        return node.data if (node := self._nodes[path]) else None


def versions(
    manager: "DocumentManager", puts: list[Put], address: Address, encoding: EncodingChoice
) -> tuple[list[str], list[str]]:
    """The document's lines before and after those steps."""
    old = _AsItWas(manager.path_policy, encoding, {x.path: x.old for x in puts})
    new = _AsItWas(manager.path_policy, encoding, {x.path: x.new for x in puts})
    return manager.lines_of(address, old), manager.lines_of(address, new)
