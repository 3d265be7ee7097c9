from tests.contract.kinds import Commands, Kind
from tests.windows.toolchain import mingw_command


def commands(source, version):
    program = str(source.with_suffix(".exe"))
    return Commands([program], mingw_command(str(source), program, bits=int(version)))


KIND = Kind(
    "targets.native.windows.backend",
    "native",
    "till.cpp",
    "nullptr",
    commands,
    systems=("win32",),
    ids=("windows-64", "windows-32"),
)
