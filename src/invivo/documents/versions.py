"""A document as it was before and after a change in the journal."""

from pathlib import Path
from typing import TYPE_CHECKING

from invivo.documents.draft import Draft
from invivo.documents.path_policy import PathPolicy
from invivo.documents.protocols import Address
from invivo.documents.steps import Put
from invivo.formats.encodings import EncodingChoice
from invivo.formats.text_files import split_lines

if TYPE_CHECKING:
    from invivo.documents.manager import DocumentManager


class _AsItWas(Draft):
    def __init__(
        self, path_policy: PathPolicy, encoding: EncodingChoice, contents: dict[Path, bytes | None]
    ) -> None:
        super().__init__(path_policy, encoding)
        self._contents = contents

    def read(self, path: Path) -> bytes | None:
        return self._contents[path] if path in self._contents else super().read(path)


def versions(
    manager: "DocumentManager", puts: list[Put], address: Address, encoding: EncodingChoice
) -> tuple[list[str], list[str]]:
    """Its lines before and after those steps."""

    def lines(contents: dict[Path, bytes | None]) -> list[str]:
        text = manager.store_of(address).read(
            _AsItWas(manager.path_policy, encoding, contents), address
        )
        return split_lines(text.content) if text else []

    return (
        lines({x.path: x.old.data if x.old else None for x in puts}),
        lines({x.path: x.new.data if x.new else None for x in puts}),
    )
