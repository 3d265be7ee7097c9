"""The backend of stored reports."""

import re
from collections.abc import Sequence

from invivo.targets.api import protocols
from invivo.targets.api.model import Engine
from invivo.targets.api.protocols import Backend, Support, Target
from invivo.targets.common.archive import REPORT_ID
from invivo.targets.common.services import Services
from invivo.targets.stored.target import DumpedReport, StoredReport

_ONE_FAILURE = re.compile(r"(r[0-9]{1,15})\.([1-9][0-9]{0,3})")
_FROM_THE_REPORT = protocols.Threaded, protocols.Evaluator
_FROM_THE_DUMP = protocols.Symbols, protocols.Memory, protocols.Console


class StoredBackend:
    """Opens `r7`, `r7.2` (its second failure) and `last`."""

    runtimes: tuple[str, ...] = ()
    support: Sequence[Support] = (
        Support(
            "Report",
            _FROM_THE_REPORT,
            tested="Linux",
            lacks="`evaluate` knows only the variables that were stored",
        ),
        Support("Report with `dump`", _FROM_THE_REPORT + _FROM_THE_DUMP, tested="Linux"),
    )

    def __init__(self, services: Services) -> None:
        self._services = services

    def locate(self, text: str) -> str | None:
        if text == "last":
            return self._services.archive.get(text).id
        return text if REPORT_ID.fullmatch(text) or _ONE_FAILURE.fullmatch(text) else None

    async def open(self, address: str) -> Target:
        if part := _ONE_FAILURE.fullmatch(address):
            return StoredReport(self._services.archive.get(part[1]), int(part[2]))
        record = self._services.archive.get(address)
        if record.dump is None:
            return StoredReport(record)
        return DumpedReport(record, self._services.open_file)

    async def engines(self) -> list[Engine]:
        return []

    async def close(self) -> None:
        """Nothing stays open between calls."""


def create(services: Services) -> Backend:
    return StoredBackend(services)
