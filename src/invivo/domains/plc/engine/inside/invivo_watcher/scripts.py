"""The one operation that runs a caller's code, and the self-test."""

from __future__ import unicode_literals

import re
import sys
import traceback

import scriptengine

from . import controller, tree
from .common import RefusalError, describe, text

_LONGEST_OUTPUT = 64000
_NEEDED = {
    "system": ("get_message_categories", "get_message_objects", "clear_messages"),
    "projects": ("open", "primary"),
    "librarymanager": ("get_all_libraries",),
    "device_repository": ("get_all_devices", "get_device"),
    "online": ("create_online_application", "set_default_credentials"),
    "VersionUpdateFlags": ("NoUpdates", "SilentMode"),
    "OnlineChangeOption": ("Never", "Force"),
    "ImplementationLanguages": ("st",),
}


class _Output(object):
    def __init__(self):
        self.text, self.left_out = "", 0

    def write(self, more):
        more, room = text(more), _LONGEST_OUTPUT - len(self.text)
        self.text += more[:room]
        self.left_out += max(len(more) - room, 0)

    def flush(self):
        pass


def run(session, arguments):
    if not arguments["path"]:
        return {"value": _execute(arguments["code"], None), "notes": [], "is_changed": False}
    project = session.project(arguments["path"])
    return session.change(
        project, arguments["backup"], lambda: _execute(arguments["code"], project)
    )


def _execute(code, project):
    names = {"__name__": "__main__", "project": project}
    names.update((x, getattr(scriptengine, x)) for x in dir(scriptengine) if x[0] != "_")
    # Text that names an encoding does not compile.
    code = re.sub(r"\A((?:#.*\n)?)#.*coding[:=].*", r"\1#", code)
    output, streams = _Output(), (sys.stdout, sys.stderr)
    sys.stdout = sys.stderr = output
    try:
        eval(compile(code + "\n", "<script>", "exec"), names)
    except SystemExit:
        pass
    except Exception as error:
        lines = [x[1] for x in traceback.extract_tb(sys.exc_info()[2]) if x[0] == "<script>"]
        line = lines[-1] if lines else getattr(error, "lineno", "?")
        told = error.msg if isinstance(error, SyntaxError) else describe(error)
        what = "line %s raised %s: %s" % (line, type(error).__name__, told)
        what += ", after printing " + output.text[-300:].strip() if output.text else ""
        raise RefusalError("bad_arguments", what, "Correct the script, which is Python 2.7")
    finally:
        sys.stdout, sys.stderr = streams
    return {"output": output.text, "left_out": output.left_out}


def probe(session, arguments):
    """Only reads, and opens nothing."""
    project = scriptengine.projects.primary
    return {
        "echo": arguments["echo"],
        "python": text(sys.version).split("\n")[0].strip(),
        "missing": sorted(
            name + "." + member
            for name, members in _NEEDED.items()
            for member in members
            if not hasattr(getattr(scriptengine, name, None), member)
        ),
        "can_keep": hasattr(getattr(scriptengine, "OnlineChangeOption", None), "Keep"),
        "has_executor": hasattr(scriptengine, "online") and controller.executor() is not None,
        "categories": len(list(scriptengine.system.get_message_categories(False))),
        "objects": None if project is None else len(tree.snapshot(project)["objects"]),
    }
