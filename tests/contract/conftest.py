"""The same scenarios for each kind in `kinds/`. Its backend's `Support` row says which apply."""

import sys

import pytest

from invivo.targets.common.serving import SERVED_BY
from tests.contract.kinds import PORTABLE, all_kinds, support_of

# What a `Support` row can be `without`, and the tool that each is a part of.
FEATURES = {
    "lock waits": "inspect",
    "deadlock cycles": "inspect",
    "stale sources": "inspect",
    "reading while running": "evaluate",
    "globals without control": "evaluate",
    "return values": "control",
    "watches": "control",
    "$return": "control",
    "calls": "control",
    "control by pid": "control",
    "wrappers that clear the environment": "run",
}


def pytest_generate_tests(metafunc):
    here = {name: x for name, x in all_kinds().items() if sys.platform in x.systems}
    ids = [each for name, kind in here.items() for each in kind.ids or [name]]
    is_central = metafunc.definition.get_closest_marker("every_version")
    if is_central:
        ids += [each for kind in here.values() for each in kind.other_versions]
    if sys.platform == "linux":
        marks = [] if is_central else [pytest.mark.exhaustive]
        ids += [pytest.param(x + PORTABLE, marks=marks) for x in here if here[x].portable]
    metafunc.parametrize("kind", ids)


@pytest.fixture(autouse=True)
def port(kind, monkeypatch):
    if kind.endswith(PORTABLE):
        monkeypatch.setenv("INVIVO_PORT", "portable")


@pytest.fixture
def supports(kind):
    """Whether the kind's backend serves a tool, or has one of the `FEATURES`."""
    support = support_of(kind)
    assert set(support.without) <= FEATURES.keys()

    def has(need):
        tool = FEATURES.get(need, need)
        is_served = tool == "run" or SERVED_BY[tool] in support.protocols
        return is_served and need not in support.without

    return has


@pytest.fixture
def till(kind, supports, tills, runtimes, request):
    for marker in request.node.iter_markers("needs"):
        if lacking := [each for each in marker.args if not supports(each)]:
            pytest.skip(f"declared: {kind} has no {' or '.join(lacking)}")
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
