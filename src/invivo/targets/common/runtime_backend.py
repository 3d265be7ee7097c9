"""The base of a backend that serves one runtime."""

from collections.abc import Sequence
from typing import cast

from invivo.targets.api.protocols import Target
from invivo.targets.api.runtime import Language, Runtime
from invivo.targets.common.services import Services


class RuntimeBackend:
    """The base of a backend that is one guest, and has no addresses of its own."""

    language: Language

    def __init__(self, services: Services) -> None:
        self.services = services
        self.timeout_s = services.config.limits.engine_timeout_s
        self.runtimes: tuple[str, ...] = (self.language.runtime,)
        self.guests: Sequence[Runtime] = (cast(Runtime, self),)

    def locate(self, text: str) -> str | None:
        return None

    async def open(self, address: str) -> Target:
        raise LookupError(address)

    async def close(self) -> None:
        """Its sessions end with their targets."""
