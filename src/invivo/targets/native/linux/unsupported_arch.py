"""A process whose machine code cannot be read. A runtime on top of it may be."""

from contextlib import AbstractAsyncContextManager
from typing import TypeVar

from invivo.core.errors import InvivoError
from invivo.targets.api.model import TargetInfo
from invivo.targets.common.forwarding import Forwarding
from invivo.targets.native.linux.process import LiveProcess

T = TypeVar("T")


class UnsupportedArchProcess(Forwarding):
    """A target that answers each question about machine code with `error`."""

    def __init__(self, process: LiveProcess, error: InvivoError) -> None:
        self._process, self.error = process, error

    def info(self) -> TargetInfo:
        return self._process.info()

    def refresh(self) -> None:
        self._process.check()

    async def close(self) -> None:
        self._process.close()

    def _inner(self, protocol: type[T]) -> AbstractAsyncContextManager[T]:
        raise self.error
