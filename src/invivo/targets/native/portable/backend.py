"""Opens pids and runs programs where there is no native port, as on macOS and on arm64."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from invivo.core.ports import is_portable
from invivo.targets.api.protocols import (
    Backend,
    Controlled,
    Evaluator,
    Support,
    Threaded,
    Traceable,
    Writable,
)
from invivo.targets.common.services import Services
from invivo.targets.native.backend import PortBackend

if TYPE_CHECKING:
    from invivo.targets.native.platform import NativePlatform

_CONTROL = (Threaded, Evaluator, Controlled, Writable)
_TESTED = "only Linux x86-64 with `INVIVO_PORT=portable`; not macOS or arm64"


class PortableBackend(PortBackend):
    """The portable port: subprocess and psutil. Only the runtimes' own debuggers work on it."""

    support: Sequence[Support] = (
        Support(
            "Python process, portable port",
            (*_CONTROL, Traceable),
            tested=_TESTED,
            lacks="as on Linux, and: control of a running process needs `dap://`; "
            "no debugger behind a wrapper that clears the environment",
            without=(
                "watches",
                "globals without control",
                "control by pid",
                "wrappers that clear the environment",
            ),
        ),
        Support(
            "JVM, portable port",
            (*_CONTROL, Traceable),
            tested=_TESTED,
            lacks="as on Linux, and: no debugger behind a wrapper that clears the environment, "
            "or in a JVM that a `java` command starts",
            without=("globals without control", "wrappers that clear the environment"),
        ),
        Support(
            "Go process, portable port",
            _CONTROL,
            tested=_TESTED,
            lacks="as on Linux, and: no debugger behind a wrapper, `go run` or `go test`; "
            "a launched program ends at `detach`",
            without=(
                "watches",
                "reading while running",
                "deadlock cycles",
                "wrappers that clear the environment",
            ),
        ),
        Support(
            "C, C++ or Rust process, portable port",
            (),
            tested=_TESTED,
            lacks="a crash or a hang has no stack; all else needs a debug adapter",
        ),
    )

    def is_here(self) -> bool:
        return is_portable()

    def load_port(self) -> "NativePlatform":
        from invivo.targets.native.portable.platform import PortablePlatform

        return PortablePlatform(self.services.config)


def create(services: Services) -> Backend:
    return PortableBackend(services)
