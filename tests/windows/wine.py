"""Windows programs that run under Wine, to be read from Linux."""

import functools
import subprocess

import psutil
import pytest

from tests.cache import build_program
from tests.harness import PROGRAMS, Child
from tests.windows.toolchain import windows_command


@pytest.fixture(scope="session")
def wine(native, tmp_path_factory):
    """The environment of a Wine of our own."""
    from tests.windows.inside import windows

    with windows(tmp_path_factory.mktemp("wine")) as environment:
        yield environment


@pytest.fixture(scope="session")
def build_for_windows(tmp_path_factory):
    @functools.cache
    def built(name, *flags, **options):
        source = PROGRAMS / name
        program = tmp_path_factory.mktemp("程序 ") / f"{source.stem}.exe"
        return build_program(
            "程序", source, program, lambda x: windows_command(source, x, *flags, **options)
        )

    return built


class WineChild(Child):
    """`target` is the program's pid in Linux, and `pid` that of its launcher."""

    def __init__(self, environment, program, *arguments):
        from tests.windows.inside import wine_command

        super().__init__(
            *wine_command(), program, *arguments, env=environment, stderr=subprocess.STDOUT
        )
        self._program = max(
            (
                x
                for x in psutil.process_iter(["cmdline", "environ"])
                if _is(x, program, environment)
            ),
            key=psutil.Process.create_time,
        )
        self.target = self._program.pid

    def __exit__(self, *error):
        if self._program.is_running():
            self._program.kill()
        super().__exit__(*error)


def _is(process, program, environment):
    prefix = (process.info["environ"] or {}).get("WINEPREFIX")
    first = "".join((process.info["cmdline"] or [])[:1]).replace("\\", "/")
    return prefix == environment["WINEPREFIX"] and first.endswith(str(program))
