import asyncio
import base64
import functools
import os
import platform
import shutil
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from types import SimpleNamespace

import hypothesis
import pytest
from anyio.from_thread import start_blocking_portal

from invivo.core.errors import InvivoError
from invivo.core.policy import Policy
from invivo.tools.session import open_session
from tests.cache import CACHE, build_program
from tests.contract.kinds import describe_till, make_till, shared_till
from tests.harness import (
    EXAMPLES,
    INVIVO,
    ON_WINDOWS,
    PROGRAMS,
    Caller,
    Child,
    compile_command,
    lacking,
    require,
)
from tests.runtimes import ENGINES
from tests.selection import pytest_collection_modifyitems  # noqa: F401
from tests.windows.toolchain import compile_for_windows
from tests.windows.wine import build_for_windows, wine  # noqa: F401

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")
collect_ignore = [] if ON_WINDOWS else ["windows/hosted"]
if not ON_WINDOWS:
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))


@pytest.fixture(scope="session")
def preload_library():
    """It is compiled once for all tests and runs. Other systems have none."""
    if sys.platform == "linux":
        from invivo.engines.preload.build import library_in

        with suppress(InvivoError):
            return Path(asyncio.run(library_in(CACHE / "invivo")))
    return None


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch, preload_library):
    folder = tmp_path_factory.mktemp("home") / "state"
    monkeypatch.setenv("INVIVO_HOME", str(folder))
    folder.mkdir(0o700)
    if preload_library:
        (folder / "cache").mkdir(0o700)
        shutil.copytree(preload_library.parent, folder / "cache" / preload_library.parent.name)
    return folder


@pytest.fixture
def new_home(home):
    """A state folder that does not exist yet."""
    shutil.rmtree(home)
    return home


@pytest.fixture(scope="session")
def native():
    if ON_WINDOWS:
        return
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        lacking("Linux on x86-64")
    require(os.environ.get("INVIVO_GDB", "gdb"))


@pytest.fixture(scope="session")
def build(native, tmp_path_factory):
    """Compiles one of tests/programs or examples, once for each set of options."""

    @functools.cache
    def built(name, *flags, **options):
        source = PROGRAMS / name if (PROGRAMS / name).exists() else EXAMPLES / name
        program = tmp_path_factory.mktemp("program") / source.stem
        if ON_WINDOWS:
            return compile_for_windows(source, program.with_suffix(".exe"), *flags, **options)
        return build_program(
            source.stem, source, program, lambda x: compile_command(source, x, *flags, **options)
        )

    return built


@pytest.fixture
def put(tmp_path):
    """Makes a file in the workspace, with exactly these bytes."""

    def made(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return made


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def start(cleanup):
    return lambda *command, **options: cleanup.enter_context(Child(*command, **options))


@pytest.fixture
def portal(cleanup):
    return cleanup.enter_context(start_blocking_portal())


@pytest.fixture
def session(cleanup, portal, tmp_path):
    """Opens a server's dispatcher in this process, with the given policy."""

    def opened(**policy):
        chosen = Policy(**{"workspace": tmp_path, "toolsets": frozenset({"all"}), **policy})
        dispatcher = cleanup.enter_context(portal.wrap_async_context_manager(open_session(chosen)))
        return Caller(portal, dispatcher.call)

    return opened


@pytest.fixture
def unsampled(monkeypatch):
    """For a test of many looks at a busy program, each of which would sample it for a second."""

    async def with_loop(targets, info, stacks, scope, runtime):
        return stacks

    monkeypatch.setattr("invivo.diagnose.busy_threads.with_loop", with_loop)


@pytest.fixture
def invivo(session):
    return session()


@pytest.fixture
def connect(cleanup, portal):
    """Connects the SDK's client to a transport."""
    from mcp import Client

    def connected(server, **options):
        client = cleanup.enter_context(portal.wrap_async_context_manager(Client(server, **options)))
        heard = []

        async def on_progress(progress, total, message):
            heard.append(message)

        async def call(tool, arguments):
            result = await client.call_tool(tool, arguments, progress_callback=on_progress)
            content, *images = result.content
            image = base64.b64decode(images[0].data) if images else None
            data = result.structured_content
            return SimpleNamespace(text=content.text, error=result.is_error, data=data, image=image)

        caller = Caller(portal, call)
        caller.progress = heard
        caller.ask = lambda method, *given: portal.call(getattr(client, method), *given)
        caller.list_tools = lambda: portal.call(client.list_tools).tools
        return caller

    return connected


@pytest.fixture
def serve(connect, tmp_path):
    """Starts `invivo serve` with these flags, under a real MCP client."""
    from mcp import StdioServerParameters

    def served(*flags, **options):
        arguments = [*INVIVO[1:], "serve", "--workspace", str(tmp_path), *flags]
        server = StdioServerParameters(command=INVIVO[0], args=arguments, env=dict(os.environ))
        return connect(server, **options)

    return served


@pytest.fixture
def http_server(cleanup, home, tmp_path):
    command = [*INVIVO, "serve", "--transport", "streamable-http", "--toolsets", "all"]
    server = cleanup.enter_context(
        subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True)
    )
    cleanup.callback(server.kill)
    server.url = server.stderr.readline().split()[-1]
    server.port = int(server.url.removesuffix("/mcp").rpartition(":")[2])
    server.token = (home / f"port-{server.port}.token").read_text()
    return server


@pytest.fixture
def cli(tmp_path):
    def ran(*arguments, **options):
        options.setdefault("input", "")
        command = [*INVIVO, *map(str, arguments)]
        return subprocess.run(
            command, cwd=tmp_path, capture_output=True, encoding="utf-8", **options
        )

    return ran


@pytest.fixture(scope="session")
def engines_on_path(native):
    first = [f"{ENGINES}/bin", os.path.dirname(sys.executable)]
    os.environ["PATH"] = os.pathsep.join([*first, os.environ["PATH"]])


@pytest.fixture
def runtimes(engines_on_path, home):
    """Delve is on the PATH, and invivo keeps its compiled JDI helper for all tests and runs."""
    if not ON_WINDOWS:
        shared = CACHE / "invivo"
        shared.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(home / "cache", ignore_errors=True)
        (home / "cache").symlink_to(shared)


@pytest.fixture(scope="session")
def tills(engines_on_path, tmp_path_factory):
    """The contract's program of a kind. A test that changes it calls `make_till` for its own."""

    @functools.cache
    def till(kind):
        # Windows Python reaches the compilers only through a service.
        if ON_WINDOWS or not describe_till(kind).build:
            return make_till(kind, tmp_path_factory.mktemp("till 收银"))
        return shared_till(kind)

    return till
