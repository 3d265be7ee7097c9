"""What a test framework's module implements, and what it is given."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, runtime_checkable

from invivo.core.errors import Code, InvivoError
from invivo.core.text import size
from invivo.targets.api.platform import ExecOverride, Program, Tap
from invivo.targets.api.report import RunnerResults

MAX_RESULTS_BYTES = 256 << 20


class Collection(Protocol):
    """One run, as a framework sees it."""

    # On Windows only the variables of a program can be changed.
    can_change_arguments: bool
    # If not, `at_exec` is called only for the command of the run.
    sees_every_exec: bool
    # By pid. `at_exec` adds one for a runner that cannot be made to write its results to a file.
    taps: dict[int, Tap]
    # After the run: the processes in which a debugger saw a failure.
    crashed: frozenset[int]
    # For what is kept from run to run, such as a compiled reporter. It may not exist yet.
    cache: Path | None
    # The same command has just passed, so results from the runner's cache would prove nothing.
    is_a_repeat: bool

    def new_path(self, name: str) -> Path:
        """An unused path that ends in `name`, in a private folder that is deleted after the run."""

    def lineage(self, pid: int) -> tuple[int, ...]:
        """The ancestors of a process that executed a program in this run, the nearest first."""

    @property
    def reported(self) -> Sequence[RunnerResults]:
        """What the runtimes, and the frameworks that come earlier in the list, have reported."""


@dataclass
class TestFramework:
    """Finds one framework's runners in a run, and reads their results. Each run has its own."""

    collection: Collection

    async def prepare(self, program: Program) -> None:
        """Do any slow work that this program needs. It is called before `at_exec`."""

    def at_exec(self, program: Program) -> ExecOverride | None:
        """If the program is a runner, note it, and have it write results where they can be read.

        Every program of a run waits for this, so it must be quick for those that are no runner.
        """
        raise NotImplementedError

    def wants(self, program: Program) -> bool:
        """Whether `at_exec` has to see this file again, perhaps with other arguments."""
        raise NotImplementedError

    @property
    def wants_every_exec(self) -> bool:
        """Whether `at_exec` has to see all files from now on, as when a runner's children count."""
        return False

    def settle(self) -> None:
        """Pass on any output that is held back. A worker thread calls it when the run has ended."""

    def results(self) -> Iterable[RunnerResults]:
        """Yield the results of each runner. A worker thread calls it after the run has ended."""
        raise NotImplementedError


@runtime_checkable
class HasTestFrameworks(Protocol):
    """A runtime that reads the test frameworks of its language by itself."""

    def test_frameworks(self) -> Sequence[type[TestFramework]]: ...


def outermost(runners: Sequence[RunnerResults], collection: Collection) -> list[RunnerResults]:
    """Leave out the runners that a test started: their failures may be deliberate."""
    outer = {each.pid for each in runners if not each.starts_runners}
    return [each for each in runners if outer.isdisjoint(collection.lineage(each.pid))]


def option_values(arguments: Sequence[str], *names: str) -> list[str]:
    """Return the values of an option that is written `NAME VALUE` or `NAME=VALUE`."""
    values: list[str] = []
    for at, argument in enumerate(arguments):
        name, equals, value = argument.partition("=")
        if name in names:
            values += [value] if equals else arguments[at + 1 : at + 2]
    return values


def read_results(path: Path) -> bytes:
    """The bytes of a results file. A missing file has none."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_RESULTS_BYTES + 1)
    except FileNotFoundError:
        return b""
    if len(data) > MAX_RESULTS_BYTES:
        what = f"a results file is larger than {size(MAX_RESULTS_BYTES)}"
        raise InvivoError(Code.BAD_FILE, what, "Run fewer tests at a time")
    return data
