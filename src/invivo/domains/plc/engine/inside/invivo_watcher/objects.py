"""Reads and edits POUs, their members, types and variable lists."""

from __future__ import unicode_literals

import scriptengine

from . import devices, tree
from .common import RefusalError, digest, expect, text

_POUS = {"PROGRAM": "Program", "FUNCTION_BLOCK": "FunctionBlock", "FUNCTION": "Function"}


def read(session, arguments):
    """Nothing, if the project is the saved file that the client has seen."""
    project = session.project(arguments["path"])
    saved = _saved(project)
    if saved and saved == arguments["saved"]:
        return None
    return dict(tree.snapshot(project), saved=saved)


def edit(session, arguments):
    project = session.project(arguments["path"])
    now = read(session, arguments)
    if now and now["fingerprint"] != arguments["fingerprint"]:
        what = "the project changed in the IDE meanwhile, so nothing was written"
        raise RefusalError("stale", what, "`read` it again")

    def write():
        items = dict((text(item.guid), item) for item in project.get_children(True))
        items[""] = project
        for step in arguments["steps"]:
            _STEPS[step["do"]](items, step)

    done = session.change(project, arguments["backup"], write)
    return dict(done, value=dict(tree.snapshot(project), saved=_saved(project)))


def _saved(project):
    return "" if project.dirty else digest(project.path)


def _create(items, step):
    """A type given here is only a start: the declaration replaces it."""
    parent, name, kind = items[step["parent"]], step["name"], step["kind"]
    if kind in _POUS:
        sort = getattr(scriptengine.PouType, _POUS[kind])
        language = scriptengine.ImplementationLanguages.st
        parent.create_pou(name, sort, language, "INT" if kind == "FUNCTION" else None, None, None)
    elif kind == "TYPE":
        parent.create_dut(name, scriptengine.DutType.Structure, None)
    else:
        getattr(parent, "create_" + {"VAR_GLOBAL": "gvl"}.get(kind, kind.lower()))(name)
    # Not every call returns what it made.
    made = [
        item
        for item in parent.get_children(False)
        if tree.name_of(item) == name and (tree.kind_of(item) == "folder") == (kind == "folder")
    ]
    expect("the number of objects named " + name, len(made), 1)
    items[step["id"]] = made[0]


def _set(items, step):
    item = items[step["id"]]
    for which in ("declaration", "implementation"):
        if step[which] is not None and tree.part(item, which) != step[which]:
            getattr(item, "textual_" + which).replace(step[which])
            if tree.part(item, which) != step[which]:
                what = "the IDE did not keep the %s of %s" % (which, tree.name_of(item))
                raise RefusalError("engine_failed", what, "Make this change in the IDE")


def _rename(items, step):
    items[step["id"]].rename(step["name"])
    expect("the name", tree.name_of(items[step["id"]]), step["name"])


def _move(items, step):
    item, parent = items[step["id"]], items[step["parent"]]
    item.move(parent, -1)
    expect("its presence in the new place", text(item.guid) in _guids(parent, False), True)


def _remove(items, step):
    guid = text(items[step["id"]].guid)
    items[step["id"]].remove()
    expect("its presence in the project", guid in _guids(items[""], True), False)


def _calls(items, step):
    set_calls(items[step["id"]], step["calls"])


def _map(items, step):
    devices.remap(items[step["id"]], step["channel"], step["was"], step["to"])


def set_calls(task, wanted):
    """Entries are replaced where they can be, because some IDEs cannot remove one."""
    present = [(text(name), comment) for name, comment in task.pous]
    for index, name in enumerate(wanted):
        if index >= len(present):
            task.pous.add(name, None)
        elif present[index][0] != name:
            task.pous.replace(index, name, present[index][1])
    for index in reversed(range(len(wanted), len(present))):
        task.pous.remove(index)
    expect("the calls of " + tree.name_of(task), ", ".join(tree.calls(task)), ", ".join(wanted))


def _guids(parent, is_recursive):
    return [text(item.guid) for item in parent.get_children(is_recursive)]


_STEPS = {
    "create": _create,
    "set": _set,
    "rename": _rename,
    "move": _move,
    "remove": _remove,
    "calls": _calls,
    "map": _map,
}
