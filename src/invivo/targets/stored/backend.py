"""Opens report ids."""

from collections.abc import Sequence

from invivo.targets.archive import REPORT_ID
from invivo.targets.model import Engine
from invivo.targets.protocols import (
    Backend,
    Console,
    Evaluator,
    Memory,
    Services,
    Support,
    Symbols,
    Target,
    Threaded,
)
from invivo.targets.stored.target import DumpedReport, StoredReport


class StoredBackend:
    runtimes: tuple[str, ...] = ()
    support: Sequence[Support] = (
        Support(
            "Report",
            (Threaded, Evaluator),
            tested="Linux",
            lacks="`evaluate` knows only the variables that were stored",
        ),
        Support(
            "Report with `dump`", (Threaded, Evaluator, Symbols, Memory, Console), tested="Linux"
        ),
    )

    def __init__(self, services: Services) -> None:
        self._services = services

    def locate(self, text: str) -> str | None:
        if text == "last":
            return self._services.archive.get(text).id
        return text if REPORT_ID.fullmatch(text) else None

    async def open(self, address: str) -> Target:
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
