"""The script that the IDE runs. It lies in the mailbox, beside the watcher's package.

All code here is IronPython 2.7: ASCII only, and the IDE's arguments go by position, because their
names differ between releases.
"""

import os
import sys
import traceback


def main(folder):
    # The IDE keeps modules between scripts, and they may be those of another version.
    for name in [each for each in sys.modules if each.split(".")[0] == "invivo_watcher"]:
        del sys.modules[name]
    sys.path.insert(0, folder)
    sys.dont_write_bytecode = True
    try:
        from invivo_watcher import watcher

        watcher.start(folder)
    except Exception:
        with open(os.path.join(folder, "failure.txt"), "w") as report:
            traceback.print_exc(file=report)
        raise
    finally:
        sys.path.remove(folder)


main(os.path.dirname(os.path.abspath(globals().get("__file__") or sys.argv[0])))
