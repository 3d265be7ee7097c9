"""Reads the object tree. Objects are known by their markers, since names are the user's."""

from __future__ import unicode_literals

import scriptengine

from .common import RefusalError, fingerprint, text

_KINDS = {
    "6f9dac99-8de1-4efc-8465-68ac443b7d08": "pou",
    "2db5746d-d284-4425-9f7f-2663a34b0ebc": "TYPE",
    "ffbfa93a-b94d-45fc-a329-229860183b1d": "VAR_GLOBAL",
    "261bd6e6-249c-4232-bb6f-84c2fbeef430": "VAR_GLOBAL",
    "6654496c-404d-479a-aad2-8551054e5f1e": "INTERFACE",
    "f8a58466-d7f6-439f-bbb8-d4600e41d099": "METHOD",
    "f89f7675-27f1-46b3-8abb-b7da8e774ffd": "interface method",
    "5a3b8626-d3e9-4f37-98b5-66420063d91e": "PROPERTY",
    "792f2eb6-721e-4e64-ba20-bc98351056db": "accessor",
    "8ac092e5-3128-4e26-9e7e-11016c6684f2": "ACTION",
    "f18bec89-9fef-401d-9953-2f11739a6808": "visualization",
}
_MARKERS = "folder", "device", "application", "libman", "task_configuration", "task"


def kind_of(item):
    marked = [each for each in _MARKERS if getattr(item, "is_" + each, False)]
    return marked[0] if marked else _KINDS.get(text(item.type).lower(), "")


def name_of(item):
    return text(item.get_name())


def walk(parent, above=()):
    """Each object, with those above it."""
    for item in parent.get_children(False):
        yield item, above
        for each in walk(item, above + (item,)):
            yield each


def find(parent, kind):
    return [item for item in parent.get_children(True) if getattr(item, "is_" + kind, False)]


def controllers(project):
    return [item for item in project.get_children(False) if getattr(item, "is_device", False)]


def applications(project):
    """With the device's name before its own, where that is needed to tell them apart."""
    found = [(item, above) for item, above in walk(project) if kind_of(item) == "application"]
    names = [name_of(item).lower() for item, _ in found]
    is_unique = len(set(names)) == len(names)
    return [
        (name_of(item) if is_unique else name_of(above[0]) + "/" + name_of(item), item)
        for item, above in found
    ]


def choose(noun, name, named):
    """The one with this name, or without a name the only one."""
    found = [item for each, item in named if not name or each.lower() == name.lower()]
    if len(found) == 1:
        return found[0]
    known = ", ".join(each for each, _ in named[:20])
    if found:
        raise RefusalError(
            "bad_arguments", "there is more than one " + noun, "Name one of " + known
        )
    what = ("there is no %s %s" % (noun, name)).rstrip()
    raise RefusalError("not_found", what, "Give one of " + known if known else "Add one first")


def identity(device_id):
    return "%s|%s|%s" % (text(device_id.type), text(device_id.id), text(device_id.version))


def device_title(device):
    device_id = device.get_device_identification()
    description = scriptengine.device_repository.get_device(device_id)
    name = "not installed" if description is None else text(description.device_info.name)
    return "%s (%s)" % (name, identity(device_id))


def part(item, which):
    """The declaration or implementation, or None if it has none as text."""
    if not getattr(item, "has_textual_" + which, False):
        return None
    return text(getattr(item, "textual_" + which).text).replace("\r\n", "\n").replace("\r", "\n")


def calls(task):
    return [text(name) for name, _ in task.pous]


def snapshot(project):
    names = dict((text(item.guid), name) for name, item in applications(project))
    found = []
    for item, above in walk(project):
        guid, kind = text(item.guid), kind_of(item)
        found.append(
            {
                "id": guid,
                "parent": text(above[-1].guid) if above else "",
                "name": names.get(guid) or name_of(item),
                "kind": kind,
                "declaration": part(item, "declaration"),
                "implementation": part(item, "implementation"),
                "calls": calls(item) if kind == "task" else [],
            }
        )
    return {"objects": found, "fingerprint": fingerprint(found)}
