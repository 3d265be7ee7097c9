"""The first thing that an interpreter of a run imports. It leaves no trace of how it got here."""

import os
import sys


def _begin() -> None:
    here = os.path.dirname(__file__)
    prefix = "_INVIVO_"
    names = [each for each in os.environ if each.startswith(prefix)]
    settings = {each[len(prefix) :].lower(): os.environ.pop(each) for each in names}
    os.environ.pop("PYTHONPATH", None)
    if "pythonpath" in settings:
        os.environ["PYTHONPATH"] = settings["pythonpath"]
    sys.path.remove(here)
    sys.path_importer_cache.pop(here, None)
    if sys.version_info[:2] >= (3, 10):
        package = sys.modules[settings["package"]] = type(sys)(settings["package"])
        package.__path__ = [os.path.join(os.path.dirname(here), "inside")]
        __import__(settings["package"] + ".hooks").hooks.begin(settings)


_begin()
# The interpreter's own comes next. If it has none, `site` expects this very ImportError.
del sys.modules["sitecustomize"]
__import__("sitecustomize")
