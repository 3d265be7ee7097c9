"""The command lines of cargo, rustdoc and test binaries, and the targets that they stand for."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from invivo.targets.api.platform import Program
from invivo.targets.testing.framework import option_values

_HASHED = re.compile(r"(.+)-([0-9a-f]{16})")
_UNIT = re.compile(r"test-(lib|bin|integration-test|example|bench)-(.+)\.json")
_GLOBAL_OPTIONS = ("--color", "--config", "-C", "-Z")
# Those that decide what is built, and so belong in a command that runs one test again.
_BUILD_FLAGS = (
    *("--offline", "--locked", "--frozen", "--release", "-r"),
    *("--all-features", "--no-default-features"),
)
_BUILD_OPTIONS = (
    *("--features", "-F", "--profile", "--target", "--target-dir"),
    *("--manifest-path", "--config", "-Z"),
)
_RUNS_NO_TESTS = frozenset({"--list", "--help", "-h", "--bench"})


class Target(NamedTuple):
    """A cargo target. `id` prefixes its tests' ids; `selection` has cargo's options, if known."""

    id: str
    selection: tuple[str, ...] = ()


def runs_tests(cargo: Sequence[str]) -> bool:
    words = (x for x in without(cargo[1:], _GLOBAL_OPTIONS) if not x.startswith(("-", "+")))
    return next(words, "") in ("test", "t") and "--no-run" not in cargo


def is_readable(arguments: Sequence[str]) -> bool:
    """Whether a harness with these arguments runs tests, and prints one of its usual formats."""
    formats = set(option_values(arguments, "--format"))
    return _RUNS_NO_TESTS.isdisjoint(arguments) and formats <= {"pretty", "terse"}


def is_built_by_cargo(path: str) -> bool:
    return _HASHED.fullmatch(Path(path).name) is not None


def test_arguments(program: Program) -> list[str]:
    if program.name != "rustdoc":
        return list(program.command[1:])
    return [word for each in option_values(program.command, "--test-args") for word in each.split()]


def without(arguments: Sequence[str], options: Collection[str]) -> list[str]:
    """The arguments that are neither one of these options nor its value."""
    pairs = zip(("", *arguments), arguments, strict=False)
    return [x for before, x in pairs if before not in options and not _is_one_of(x, options)]


def target_of(program: Program) -> Target:
    """Identify a binary as nextest does: `package`, `package::test` or `package::bin/name`."""
    package = program.env.get("CARGO_PKG_NAME", "")
    if program.name == "rustdoc":
        selection = ("-p", package, "--doc") if package else ()
        return Target(f"{package}::doc" if package else "doc", selection)
    if not (hashed := _HASHED.fullmatch(program.name)):
        return Target(program.name)
    for record in fingerprints(Path(program.path).parent, hashed[2], "test-*.json"):
        if unit := _UNIT.fullmatch(record.name):
            package, (kind, name) = record.parent.name.rpartition("-")[0], unit.groups()
            if kind == "lib":
                return Target(package, ("-p", package, "--lib"))
            if kind == "integration-test":
                return Target(f"{package}::{name}", ("-p", package, "--test", name))
            return Target(f"{package}::{kind}/{name}", ("-p", package, f"--{kind}", name))
    return Target(f"{package}::{hashed[1]}" if package else hashed[1])


def fingerprints(output_folder: Path, unit_hash: str, pattern: str) -> Iterator[Path]:
    """The files in which cargo keeps what it knows of one compilation."""
    return output_folder.parent.glob(f".fingerprint/*-{unit_hash}/{pattern}")


def cargo_test(cargo: Program, target: Target) -> list[str]:
    """A command that builds the target as `cargo` did. The harness's arguments can follow."""
    given = cargo.command[1 : cargo.command.index("--") if "--" in cargo.command else None]
    kept = [
        argument
        for before, argument in zip(("", *given), given, strict=False)
        if argument in _BUILD_FLAGS
        or before in _BUILD_OPTIONS
        or _is_one_of(argument, _BUILD_OPTIONS)
    ]
    # rustup takes `+nightly` off the command line, and says so in these variables.
    is_chosen = cargo.env.get("RUSTUP_TOOLCHAIN_SOURCE") == "cli"
    toolchain = [f"+{cargo.env.get('RUSTUP_TOOLCHAIN')}"] if is_chosen else []
    return ["cargo", *toolchain, "test", *kept, *target.selection, "--"]


def _is_one_of(argument: str, options: Collection[str]) -> bool:
    """A long option may have its value after `=`, and a short one right after its letter."""
    return argument.partition("=")[0] in options or argument[:2] in options
