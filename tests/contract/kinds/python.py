import sys

from tests.contract.kinds import Commands, Kind
from tests.harness import ON_WINDOWS
from tests.runtimes import PYTHONS, matrix, python


def commands(source, version):
    return Commands([python(version) if version else sys.executable, str(source)])


KIND = Kind(
    "targets.runtimes.python.backend",
    "python",
    "till.py",
    "None",
    commands,
    systems=("linux", "win32"),
    # The tests themselves run on 3.11.
    other_versions=() if ON_WINDOWS else matrix(PYTHONS, "python-", without="3.11"),
    portable="Python process, portable port",
)
