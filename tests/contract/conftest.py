"""The same scenarios for each backend. What one lacks, it declares in its row of the table."""

import importlib

import pytest

from tests.harness import ON_WINDOWS
from tests.runtimes import JDKS, PYTHONS, matrix

BACKENDS = {
    "native": "native.linux",
    "windows": "native.windows",
    "python": "runtimes.python",
    "jvm": "runtimes.jvm",
    "go": "runtimes.go",
}
LINUX_KINDS = ["native", "python", "jvm", "go"]
WINDOWS_KINDS = ["windows-64", "windows-32", "python"]
# `python` and `jvm` are the two versions that this leaves out.
OTHER_VERSIONS = [*matrix(PYTHONS, "python-", without="3.11"), *matrix(JDKS, "jvm-", without="17")]


def pytest_generate_tests(metafunc):
    if ON_WINDOWS:
        kinds = WINDOWS_KINDS
    elif metafunc.definition.get_closest_marker("every_version"):
        kinds = [*LINUX_KINDS, *OTHER_VERSIONS]
    else:
        kinds = LINUX_KINDS
    metafunc.parametrize("kind", kinds)


@pytest.fixture
def till(kind, tills, runtimes, request):
    package = importlib.import_module(f"invivo.targets.{BACKENDS[kind.partition('-')[0]]}.backend")
    (backend,) = (x for x in vars(package).values() if "support" in getattr(x, "__dict__", ()))
    for needs in request.node.iter_markers("needs"):
        if needs.args[0] in backend.support[0].without:
            pytest.skip(f"declared: {kind} has no {needs.args[0]}")
    return tills(kind)


@pytest.fixture
def invivo(session, till):
    return session(workspace=till.source.parent)


@pytest.fixture
def stopped(invivo, till):
    """Launches a mode as `till`, and returns the answer at its first stop."""

    def launched(mode, *probes):
        answer = invivo.launch(
            command=till.command(mode), name="till", probes=list(probes), timeout_s=60
        )
        assert answer.text.startswith("stopped: "), answer.text
        return answer

    return launched


@pytest.fixture
def server(start, till):
    child = start(*till.prepared, "serve", cwd=till.source.parent)
    assert child.first_line == "ready"
    return child
