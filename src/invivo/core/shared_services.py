"""What the tools, backends and stores of one server share, such as the link to an IDE."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol, TypeVar, cast

from invivo.core.config import Config
from invivo.core.policy import Policy


class Service(Protocol):
    async def close(self) -> None: ...


T = TypeVar("T")
ServiceT = TypeVar("ServiceT", bound=Service)


class SharedServices:
    """A service is made on first use and closed with the server, so an unused one costs nothing."""

    def __init__(self, policy: Policy, config: Config, state_folder: Path) -> None:
        self.policy, self.config, self.state_folder = policy, config, state_folder
        self._made: dict[object, Service] = {}

    def get(self, make: Callable[["SharedServices"], ServiceT]) -> ServiceT:
        """The one service that `make` makes. It must do no work yet: two threads may race here."""
        return self.get_from(make, self)

    def get_from(self, make: Callable[[T], ServiceT], source: T) -> ServiceT:
        return cast(ServiceT, self._made.get(make) or self._made.setdefault(make, make(source)))

    async def close(self) -> None:
        while self._made:
            await self._made.popitem()[1].close()
