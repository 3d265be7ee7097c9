"""Finds what may name a variable besides code: I/O mappings, visualizations, traces and so on."""

from __future__ import unicode_literals

import os
import re
import shutil
import tempfile

from . import devices, tree
from .common import text

_VALUE = re.compile(r">([^<]+)<")


def read(session, arguments):
    """Only values that have one of `words` are told. `objects` has the ids of those to export."""
    project = session.project(arguments["path"])
    words = [each.lower() for each in arguments["words"]]

    def has_a_word(value):
        return any(each in value.lower() for each in words)

    mappings = [
        [text(device.guid), name, variable]
        for device in tree.find(project, "device")
        for name, variable in devices.mapped(device)
        if has_a_word(variable)
    ]
    wanted, objects = set(arguments["objects"]), []
    for item in project.get_children(True):
        if text(item.guid) in wanted:
            values = _values(item)
            objects.append([text(item.guid), values and sorted(filter(has_a_word, values))])
    return {"mappings": mappings, "objects": objects}


def _values(item):
    """The texts in its export, or None if the IDE cannot make one."""
    folder = tempfile.mkdtemp()
    try:
        path = os.path.join(folder, "object.export")
        item.export_native(path, False)
        with open(path, "rb") as source:
            return list(set(_VALUE.findall(source.read().decode("utf-8"))))
    except Exception:
        return None
    finally:
        shutil.rmtree(folder, True)
