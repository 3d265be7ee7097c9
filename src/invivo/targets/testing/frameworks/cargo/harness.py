"""One process that runs tests with libtest, and the list of tests that it gives when asked."""

import mmap
import subprocess
from contextlib import suppress
from pathlib import Path

from invivo.core.errors import InvivoError
from invivo.core.text import decode
from invivo.formats import libtest
from invivo.formats.libtest import Listed
from invivo.targets.api.platform import Listening, Program, Tap, TestThread
from invivo.targets.testing.framework import read_results
from invivo.targets.testing.frameworks.cargo import commands

# rustdoc compiles the crate's doctests before it lists them.
LISTING_TIMEOUT_S = 30
_LIST = ("--list", "-Zunstable-options", "--format=json")


class Harness:
    """A test binary or rustdoc. `cargo` is the program that started it, if one did."""

    def __init__(self, program: Program, cargo: Program | None, log: Path) -> None:
        self.program = program
        self.cargo = cargo
        self.is_rustdoc = program.name == "rustdoc"
        self.arguments = commands.test_arguments(program)
        # None if it could not be asked.
        self.listed: list[Listed] | None = None
        self.threads: list[TestThread] = []
        # The taps of the harnesses that rustdoc has built and started.
        self.merged: list[Tap] = []
        # Some versions of rustdoc print from another thread, as do tests that are not captured.
        has_flag = not {"--nocapture", "--no-capture"}.isdisjoint(self.arguments)
        taps_all = self.is_rustdoc or has_flag or program.env.get("RUST_TEST_NOCAPTURE", "0") != "0"
        self.tap = Tap(
            log,
            Listening.ALL_THREADS if taps_all else Listening.MAIN_THREAD,
            self._list_threads,
            # A doctest has no debug information, and rustdoc prints its panic.
            stops_at_panics_of_children=not self.is_rustdoc,
        )

    def _list_threads(self) -> list[TestThread]:
        if self.is_rustdoc:
            # Asking it is slow, and only the terse format leaves out the names.
            if not {"-q", "--quiet", "terse", "--format=terse"}.isdisjoint(self.arguments):
                self.listed = self._list()
            return []
        self.listed = self._list()
        is_shuffled = any(each.startswith("--shuffle") for each in self.arguments)
        if self.listed and not is_shuffled:
            plain = self._list("--exclude-should-panic")
            names = {each.name for each in (self.listed if plain is None else plain)}
            started = (each.name for each in self.listed if not each.is_ignored)
            self.threads = [TestThread(name, name not in names) for name in started]
        return self.threads

    def _list(self, *flags: str) -> list[Listed] | None:
        """List the tests, in a process that runs none, so that no test sees `RUSTC_BOOTSTRAP`."""
        given = commands.without(self.arguments, ("--format", "--logfile", "-Z"))
        arguments = [*_LIST, *flags, *(each for each in given if each not in flags)]
        if self.is_rustdoc:
            own = commands.without(self.program.command[1:], ("--test-args",))
            arguments = [*own, f"--test-args={' '.join(arguments)}"]
        path = self.tap.path.with_suffix(".list")
        with suppress(OSError, subprocess.SubprocessError, InvivoError), path.open("wb") as output:
            subprocess.run(
                [self.program.path, *arguments],
                cwd=self.program.cwd,
                env={**self.program.env, "RUSTC_BOOTSTRAP": "1"},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.DEVNULL,
                timeout=LISTING_TIMEOUT_S,
                check=True,
            )
            return libtest.listing(decode(read_results(path)))
        return None


def has_standard_main(path: str) -> bool:
    """Whether `rustc --test` wrote its `main`. Another program may take `--list` for anything."""
    try:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            if data.rfind(b"4test16test_main_static") >= 0:
                return True
            # Link-time optimisation leaves neither function.
            is_called = any(data.rfind(b"4test9test_main" + end) >= 0 for end in (b"\0", b"17h"))
            return not is_called and commands.is_built_by_cargo(path)
    except (OSError, ValueError):
        return False
