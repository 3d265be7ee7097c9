"""Opens pids and core files, and runs programs, on Linux x86-64."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from invivo.core.ports import current_port
from invivo.targets.api import protocols
from invivo.targets.common.services import Services
from invivo.targets.native.backend import PortBackend

if TYPE_CHECKING:
    from invivo.targets.native.platform import NativePlatform

_READING = (
    protocols.Threaded,
    protocols.Evaluator,
    protocols.Symbols,
    protocols.Memory,
    protocols.Console,
)


class LinuxBackend(PortBackend):
    """The Linux port: ptrace and /proc, with gdb for debug information."""

    support: Sequence[protocols.Support] = (
        protocols.Support(
            "C, C++ or Rust process",
            (*_READING, protocols.Controlled, protocols.Writable, protocols.Traceable),
            tested="Linux x86-64, with Frida 16.7 and 17; "
            "Yama's `ptrace_scope=1` only by checking who traces whom",
            lacks="libc++ containers show their raw fields",
        ),
        protocols.Support("ELF core file", _READING, tested="Linux x86-64"),
    )

    def is_here(self) -> bool:
        return current_port() == "linux"

    def load_port(self) -> "NativePlatform":
        from invivo.targets.native.linux.platform import LinuxPlatform

        return LinuxPlatform(self.services.config, self.services.source_maps, self.services.cache)


def create(services: Services) -> protocols.Backend:
    return LinuxBackend(services)
