import pytest

from invivo.formats.pdb.database import Pdb
from tests.harness import lacking
from tests.runtimes import ENGINES


@pytest.fixture(scope="module")
def real():
    """A PDB that MSVC wrote."""
    path = ENGINES / "windows-python/python312.pdb"
    return Pdb(path) if path.exists() else lacking("Windows Python")
