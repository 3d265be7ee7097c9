"""The script that gdb runs at its start. It loads this folder as a package, and no neighbour."""

import importlib
import os
import signal
import sys
import types
from contextlib import suppress

_PR_SET_PDEATHSIG = 1

# While gdb reads a huge program, it does not notice that its input has closed.
with suppress(ImportError, OSError):
    importlib.import_module("ctypes").CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)

package = types.ModuleType("invivo_inside")
package.__path__ = [os.path.dirname(os.path.abspath(__file__))]
sys.modules[package.__name__] = package
importlib.import_module("invivo_inside.command").install()
