"""What the tools, backends and stores of one server share, such as the link to an IDE."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol, TypeVar, cast

from invivo.core.config import Config
from invivo.core.policy import Policy


class Service(Protocol):
    """An object that `SharedServices` owns and closes."""

    async def close(self) -> None: ...


T = TypeVar("T")
ServiceT = TypeVar("ServiceT", bound=Service)


class SharedServices:
    """Creates each service on first use and closes it with the server."""

    def __init__(self, policy: Policy, config: Config, state_folder: Path) -> None:
        self.policy = policy
        self.config = config
        self.state_folder = state_folder
        self._made: dict[object, Service] = {}

    def get(self, make: Callable[["SharedServices"], ServiceT]) -> ServiceT:
        """The single service that `make` creates. `make` must do no work: threads may race."""
        return self.get_from(make, self)

    def get_from(self, make: Callable[[T], ServiceT], source: T) -> ServiceT:
        return cast(ServiceT, self._made.get(make) or self._made.setdefault(make, make(source)))

    async def close(self) -> None:
        while self._made:
            await self._made.popitem()[1].close()
