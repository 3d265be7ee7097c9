import pytest


@pytest.fixture
def without_locals(monkeypatch):
    """A failed C++ check still stops its test, but no gdb is started to read it."""
    monkeypatch.setattr("invivo.targets.native.failed_checks.MAX_CHECKS", 0)
