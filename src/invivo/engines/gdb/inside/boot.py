"""The script that gdb runs at its start. It loads this folder as a package, and no neighbour."""

import importlib
import os
import sys
import types

package = types.ModuleType("invivo_inside")
package.__path__ = [os.path.dirname(os.path.abspath(__file__))]
sys.modules[package.__name__] = package
importlib.import_module("invivo_inside.command").install()
