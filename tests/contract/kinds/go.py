from tests.contract.kinds import Commands, Kind
from tests.harness import require


def commands(source, version):
    require("dlv")
    program = str(source.with_suffix(""))
    build = [require("go"), "build", "-gcflags=-N -l", "-o", program, str(source)]
    return Commands([program], build)


KIND = Kind(
    "targets.runtimes.go.backend",
    "go",
    "till.go",
    "nil",
    commands,
    portable="Go process, portable port",
)
