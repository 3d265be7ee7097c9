"""Libraries and tasks, and the entry to devices.

A lister returns rows. A writer checks its arguments and returns the function that writes, so a
refusal comes before any backup or save.
"""

from __future__ import unicode_literals

import re

import scriptengine

from . import devices, tree
from .common import bad_arguments, expect, text
from .objects import set_calls

_MICROSECONDS = {"us": 1, "\u00b5s": 1, "\u03bcs": 1, "ms": 10**3, "s": 10**6, "m": 6 * 10**7}


def listing(session, arguments):
    return _ACTIONS[arguments["subject"], arguments["action"]](
        session.project(arguments["path"]), arguments
    )


def configure(session, arguments):
    project, subject = session.project(arguments["path"]), arguments["subject"]
    write = _ACTIONS[subject, arguments["action"]](project, arguments)

    def rows():
        return _ACTIONS[subject, "list"](project, arguments)

    def write_and_compare():
        before = rows()
        write()
        after = rows()
        went, came = [x for x in before if x not in after], [x for x in after if x not in before]
        return {"before": went, "after": came}

    return session.change(project, arguments["backup"], write_and_compare)


def _application(project, arguments):
    return tree.choose("application", arguments["application"], tree.applications(project))


def _library_owner(project, arguments):
    return _application(project, arguments) if tree.applications(project) else project


def _references(owner):
    # Asking for the manager would create it.
    return list(owner.get_library_manager().references) if owner.has_library_manager else []


def _libraries(project, arguments):
    return [
        devices.row(
            each.name,
            ("namespace", each.namespace),
            ("resolves to", each.effective_resolution if each.is_placeholder else None),
            ("system", "yes" if each.system_library else None),
        )
        for each in _references(_library_owner(project, arguments))
    ]


def _installed_libraries(project, arguments):
    found = scriptengine.librarymanager.get_all_libraries(True)
    return [devices.row(each.displayname) for each in found]


def _title(name):
    return text(name).lstrip("#").split(",")[0].strip().lower()


def _add_library(project, arguments):
    owner, name = _library_owner(project, arguments), arguments["name"]
    installed = [
        (text(each.displayname), each)
        for each in scriptengine.librarymanager.get_all_libraries(True)
        if _title(each.displayname) == _title(name)
    ]
    if not installed:
        raise bad_arguments(name + " is not installed", "action=installed lists what is")
    library = tree.choose("library", name if "," in name else "", installed)
    placeholder = arguments["settings"].get("placeholder")
    if _title(placeholder or name) in [_title(each.name) for each in _references(owner)]:
        raise bad_arguments("the project has %s already" % (placeholder or name), "Remove it first")

    def write():
        if placeholder:
            owner.get_library_manager().add_placeholder(placeholder, library)
        else:
            owner.get_library_manager().add_library(library)
        added = "#" + placeholder if placeholder else text(library.displayname)
        expect("the presence of " + added, added in [x.name for x in _references(owner)], True)

    return write


def _remove_library(project, arguments):
    owner, name = _library_owner(project, arguments), arguments["name"]
    named = [(text(each.name), each) for each in _references(owner)]
    alike = [each for each, _ in named if "," not in name and _title(each) == _title(name)]
    reference = tree.choose("library", alike[0] if len(alike) == 1 else name, named)
    name = text(reference.name)
    if reference.system_library:
        raise bad_arguments("the IDE itself added " + name, "Remove the device that needs it")

    def write():
        owner.get_library_manager().remove_library(name)
        expect("the presence of " + name, name in [x.name for x in _references(owner)], False)

    return write


def _named_tasks(project, arguments):
    return [(tree.name_of(x), x) for x in tree.find(_application(project, arguments), "task")]


def _duration(number, unit):
    """The IDE gives either `20` and a unit, or `t#20ms`."""
    number = text(number).strip()
    return number + text(unit) if number.isdigit() else number


def _microseconds(duration):
    match = re.match(r"(?:t#|time#)?(\d+)(\D+)$", duration.lower())
    scale = match and _MICROSECONDS.get(match.group(2))
    return int(match.group(1)) * scale if scale else duration


def _tasks(project, arguments):
    def row(name, task):
        dog = task.watchdog
        return devices.row(
            name,
            ("kind", task.kind_of_task),
            ("interval", _duration(task.interval, task.interval_unit) or None),
            ("priority", task.priority),
            ("watchdog", _duration(dog.time, dog.time_unit) if dog.enabled else "off"),
            ("calls", ", ".join(tree.calls(task))),
        )

    return [row(name, task) for name, task in _named_tasks(project, arguments)]


def _check_calls(project, arguments):
    pool = [item for item, above in tree.walk(project) if all(x.is_folder for x in above)]
    programs = [
        tree.name_of(item).lower()
        for item in pool + list(_application(project, arguments).get_children(True))
        if tree.kind_of(item) == "pou"
        and re.search(r"(?im)^\s*PROGRAM\b", tree.part(item, "declaration") or "")
    ]
    for name in arguments["settings"].get("calls", ()):
        if name.split(".")[0].lower() not in programs:
            raise bad_arguments("there is no program " + name, "`write` it first")


def _set_duration(holder, field, duration):
    number, unit = re.match(r"(\d+)(\D+)$", duration).groups()
    setattr(holder, field + "_unit", unit)
    setattr(holder, field, number)
    found = _duration(getattr(holder, field), getattr(holder, field + "_unit"))
    if _microseconds(found) != _microseconds(duration):
        expect("the " + field, found, duration)


def _write_task(task, settings):
    if "interval" in settings:
        _set_duration(task, "interval", settings["interval"])
    if "priority" in settings:
        task.priority = text(settings["priority"])
        expect("the priority", text(task.priority), text(settings["priority"]))
    if "watchdog" in settings:
        is_on = task.watchdog.enabled = settings["watchdog"] != "off"
        expect("the watchdog's switch", bool(task.watchdog.enabled), is_on)
        if is_on:
            _set_duration(task.watchdog, "time", settings["watchdog"])
    if "calls" in settings:
        set_calls(task, settings["calls"])


def _add_task(project, arguments):
    application, name = _application(project, arguments), arguments["name"]
    if name.lower() in [each.lower() for each, _ in _named_tasks(project, arguments)]:
        raise bad_arguments("there is a task %s already" % name, "action=set changes it")
    _check_calls(project, arguments)

    def write():
        found = tree.find(application, "task_configuration")
        task = (found[0] if found else application.create_task_configuration()).create_task(name)
        task.kind_of_task = scriptengine.KindOfTask.Cyclic
        expect("the kind", task.kind_of_task, scriptengine.KindOfTask.Cyclic)
        _write_task(task, arguments["settings"])

    return write


def _set_task(project, arguments):
    task = tree.choose("task", arguments["name"], _named_tasks(project, arguments))
    if "interval" in arguments["settings"] and task.kind_of_task != scriptengine.KindOfTask.Cyclic:
        raise bad_arguments(arguments["name"] + " is not cyclic", "Leave `interval` out")
    _check_calls(project, arguments)
    return lambda: _write_task(task, arguments["settings"])


def _remove_task(project, arguments):
    task = tree.choose("task", arguments["name"], _named_tasks(project, arguments))
    return lambda: devices.remove(project, task)


_ACTIONS = {
    ("library", "list"): _libraries,
    ("library", "installed"): _installed_libraries,
    ("library", "add"): _add_library,
    ("library", "remove"): _remove_library,
    ("task", "list"): _tasks,
    ("task", "add"): _add_task,
    ("task", "set"): _set_task,
    ("task", "remove"): _remove_task,
}
_ACTIONS.update(devices.ACTIONS)
