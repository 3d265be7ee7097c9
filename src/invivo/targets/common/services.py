"""The services that each backend is created with."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from invivo.core.config import Config
from invivo.core.shared_services import SharedServices
from invivo.targets.api.protocols import Backend, Target
from invivo.targets.common.archive import Archive
from invivo.targets.common.source_maps import SourceMaps


@dataclass(frozen=True)
class Services:
    """The argument of `create` in each module of `plugins.BACKENDS`."""

    workspace: Path
    config: Config
    archive: Archive
    open_file: Callable[[Path], Awaitable[Target]]
    cache: Path
    backends: Callable[[], Sequence[Backend]]
    source_maps: SourceMaps
    shared: SharedServices
