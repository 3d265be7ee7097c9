"""`make stress`. Each test can add figures, which are printed for docs/explanation/stress.md."""

import pytest

from stress.server import Server

pytest_plugins = ["tests.conftest", "tests.agents.conftest"]


def pytest_collection_modifyitems(items):
    for each in items:
        each.add_marker(pytest.mark.timeout(1800))


def pytest_terminal_summary(terminalreporter):
    reports = sorted(terminalreporter.stats.get("passed", ()), key=lambda each: each.nodeid)
    for title, result in (x for each in reports for x in each.user_properties):
        terminalreporter.write_line(f"| {title} | {result} |")


@pytest.fixture
def figure(record_property):
    return record_property


@pytest.fixture(params=["native", "python", "jvm", "go"])
def kind(request, runtimes):
    return request.param


@pytest.fixture
def till(kind, tills):
    return tills(kind)


@pytest.fixture
def server(cleanup, tmp_path, runtimes):
    """It ends before `cleanup` waits for the programs, which their debugger could hold."""
    with Server(tmp_path, "--toolsets", "all", "--enable-python") as running:
        yield running
