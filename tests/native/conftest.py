import pytest

from tests.harness import lacking
from tests.runtimes import ENGINES


@pytest.fixture
def engine(request, monkeypatch, tmp_path):
    """What traces: a release of Frida, or breakpoints."""
    if request.param == "frida-16" and not (ENGINES / "frida-16").exists():
        lacking("Frida 16.7")
    if request.param != "frida":
        folder = ENGINES / "frida-16" if request.param == "frida-16" else tmp_path
        monkeypatch.setenv("INVIVO_FRIDA", str(folder))
    return request.param.removesuffix("-16")
