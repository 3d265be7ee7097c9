"""The first thing that an interpreter of a run imports.

It takes its variables out again, except those that the portable port leaves for descendants. Those
can be of any Python 3, so this file uses no recent syntax.
"""

import os
import sys


def _ask_for_variables() -> "dict[str, str]":
    """In a descendant whose exec invivo did not see. There are none if the run is over."""
    import _socket

    connection, reply = _socket.socket(_socket.AF_UNIX), b""
    try:
        connection.connect(os.path.join(os.environ["INVIVO_PYTHON_RUN"], "announce"))
        connection.sendall(b"%d\n" % os.getpid())
        while True:
            more = connection.recv(1 << 16)
            if not more:
                break
            reply += more
    except (OSError, KeyError):
        return {}
    finally:
        connection.close()
    return dict(each.split("=", 1) for each in os.fsdecode(reply).split("\0") if each)


def _begin() -> None:
    here = os.path.dirname(__file__)
    prefix = "_INVIVO_"
    given = {each: os.environ.pop(each) for each in list(os.environ) if each.startswith(prefix)}
    if given:
        os.environ.pop("PYTHONPATH", None)
        if prefix + "PYTHONPATH" in given:
            os.environ["PYTHONPATH"] = given[prefix + "PYTHONPATH"]
    elif sys.platform != "win32":
        given = _ask_for_variables()
    settings = {name[len(prefix) :].lower(): value for name, value in given.items()}
    sys.path.remove(here)
    sys.path_importer_cache.pop(here, None)
    if settings and sys.version_info[:2] >= (3, 10):
        package = sys.modules[settings["package"]] = type(sys)(settings["package"])
        package.__path__ = [os.path.join(os.path.dirname(here), "inside")]
        __import__(settings["package"] + ".hooks").hooks.begin(settings)


_begin()
# The interpreter's own comes next. If it has none, `site` expects this very ImportError.
del sys.modules["sitecustomize"]
__import__("sitecustomize")
