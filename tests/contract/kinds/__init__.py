"""The kinds of program that the contract runs against. Each module here has one, as `KIND`.

A kind's id is the name of its module, and perhaps a version after a hyphen, as in `windows-64`.
With `-portable` instead, it is the usual version on the portable port.
"""

import importlib
import pkgutil
import shutil
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from invivo.targets.api.protocols import Support
from invivo.targets.native.portable.backend import PortableBackend
from tests.cache import cached, inputs_of
from tests.harness import PROGRAMS, line_of

PORTABLE = "-portable"


class Commands(NamedTuple):
    """How to start and build the program. `prepared` starts it so that a debugger can attach."""

    plain: list[str]
    build: list[str] | None = None
    prepared: list[str] | None = None


@dataclass(frozen=True)
class Kind:
    # As in `plugins.BACKENDS`. Its first `Support` row says which scenarios apply.
    backend: str
    # What answers call its runtime.
    runtime: str
    # A file in tests/programs/till, and how its language writes a null.
    program: str
    null: str
    # Given the program's source and the version in the id, which can be empty.
    commands: Callable[[Path, str], Commands]
    # As in `sys.platform`.
    systems: tuple[str, ...] = ("linux",)
    # The ids that every scenario runs with, if not just the module's name.
    ids: Sequence[str] = ()
    # More ids or pytest parameters, for the scenarios that are marked `every_version`.
    other_versions: Sequence[object] = ()
    # The title of its `Support` row in the portable port, if the scenarios are to run there too.
    portable: str = ""


@dataclass(frozen=True)
class Till:
    """The contract's program, in one language and one folder."""

    runtime: str
    source: Path
    build: list[str]
    plain: list[str]
    prepared: list[str]
    null: str

    def command(self, mode):
        return [*self.plain, mode]

    def at(self, marker):
        return line_of(f"till/{self.source.name}", marker)


def kind_of(kind_id):
    return importlib.import_module(f"{__name__}.{kind_id.partition('-')[0]}").KIND


def support_of(kind_id) -> Support:
    kind = kind_of(kind_id)
    if kind_id.endswith(PORTABLE):
        return next(each for each in PortableBackend.support if each.title == kind.portable)
    module = importlib.import_module(f"invivo.{kind.backend}")
    (backend,) = (x for x in vars(module).values() if "support" in getattr(x, "__dict__", ()))
    return backend.support[0]


def all_kinds():
    return {each.name: kind_of(each.name) for each in pkgutil.iter_modules(__path__)}


def describe_till(kind_id, folder=PROGRAMS / "till"):
    kind = kind_of(kind_id)
    source = folder / kind.program
    plain, build, prepared = kind.commands(source, kind_id.removesuffix(PORTABLE).partition("-")[2])
    return Till(kind.runtime, source, build or [], plain, prepared or plain, kind.null)


def make_till(kind_id, folder):
    till = describe_till(kind_id, folder)
    shutil.copy(PROGRAMS / "till" / till.source.name, folder)
    if till.build:
        subprocess.run(till.build, check=True)
    return till


def shared_till(kind_id):
    """It stays in the cache with its source, since its debug information names that folder."""
    original = describe_till(kind_id)
    inputs = inputs_of(original.build, original.source)
    return describe_till(kind_id, cached("till 收银", inputs, lambda x: make_till(kind_id, x)))
