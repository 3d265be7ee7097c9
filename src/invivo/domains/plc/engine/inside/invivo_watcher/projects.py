"""The primary project: opening it, and changing it between a backup and a save."""

from __future__ import unicode_literals

import os
import re
import shutil

import scriptengine

from . import controller, tree
from .common import RefusalError, bad_arguments, describe, digest, discard, load, publish, text

_SAVE_FIRST = "`plc_project` with action=save saves them"


class Session(object):
    """What the watcher remembers between requests."""

    def __init__(self):
        self.link = None
        # Opening or building can leave a project dirty. This is its fingerprint then.
        self.own_dirt = None

    def project(self, path):
        """Opens it, unless that would close another."""
        project = scriptengine.projects.primary
        if project is None:
            return self.open(path)
        if not is_at(project, path):
            what = "the IDE has %s open" % os.path.basename(project.path)
            raise RefusalError("busy", what, "`plc_project` with action=open changes over")
        return project

    def open(self, path):
        flags = scriptengine.VersionUpdateFlags
        as_it_is = flags.NoUpdates | flags.SilentMode
        project = scriptengine.projects.open(path, None, None, None, True, as_it_is, False)
        if project is None:
            raise RefusalError("bad_file", "the IDE did not open " + path, "Try it in the IDE")
        self.claim_dirt(project)
        return project

    def close(self):
        """Drops what is not saved."""
        if scriptengine.projects.primary is not None:
            controller.disconnect(self)
            scriptengine.projects.primary.close()

    def claim_dirt(self, project):
        self.own_dirt = tree.snapshot(project)["fingerprint"] if project.dirty else None

    def has_unsaved_work(self, project):
        return bool(project.dirty) and self.own_dirt != tree.snapshot(project)["fingerprint"]

    def change(self, project, backup, write):
        """`write` reads back what it wrote, and raises if that differs.

        Reopening is the rollback: it also undoes what the IDE has no call to take back.
        """
        path, notes, earlier = project.path, [], ""
        if project.dirty:
            if self.has_unsaved_work(project):
                notes.append("the IDE had unsaved changes, which were saved first")
            else:
                # An undo must bring back the bytes that the change before this one left.
                earlier = "-on-disk"
            shutil.copyfile(path, backup + "-on-disk" + _suffix(path))
            self.save(project)
        shutil.copyfile(path, backup + _suffix(path))
        before = digest(backup + _suffix(path))
        try:
            value = write()
            project = self.project(path)
            if project.dirty:
                self.save(project)
        except Exception as error:
            raise self._roll_back(path, backup, before, error)
        after = digest(path)
        if after != before:
            told = {"copy": earlier, "before": digest(backup + earlier + _suffix(path))}
            publish(backup + ".json", dict(told, version=1, after=after))
        return {"value": value, "notes": notes, "is_changed": after != before}

    def save(self, project):
        project.save()
        self.own_dirt = None
        if project.dirty:
            what = "the IDE did not save " + os.path.basename(project.path)
            raise RefusalError("storage_failed", what, "Check that the file is writable")

    def _roll_back(self, path, backup, before, error):
        what, copy = describe(error), backup + _suffix(path)
        try:
            project = self.project(path)
            is_intact = os.path.exists(path) and digest(path) == before
            if project.dirty or not is_intact:
                self.close()
                if not is_intact:
                    shutil.copyfile(copy, path)
                self.open(path)
        except Exception as second:
            what += ", and the rollback failed: " + describe(second)
            return RefusalError("outcome_unknown", what, "Look in the IDE. The backup is " + copy)
        what += "; the project is as it was"
        if isinstance(error, RefusalError):
            return RefusalError(error.code, what, error.next_step)
        return RefusalError("engine_failed", "the IDE refused: " + what, "Correct the change")


def is_at(project, path):
    spellings = [os.path.normcase(os.path.abspath(each)) for each in (project.path, path)]
    return spellings[0] == spellings[1]


def status(session, arguments):
    project = scriptengine.projects.primary
    if project is None:
        return None
    return {
        "path": text(project.path),
        "is_dirty": bool(project.dirty),
        "controllers": [tree.device_title(each) for each in tree.controllers(project)],
        "applications": [name for name, _ in tree.applications(project)],
    }


def switch(session, arguments):
    project = scriptengine.projects.primary
    if project is None or not is_at(project, arguments["path"]):
        _leave(session)
        session.open(arguments["path"])
    return status(session, arguments)


def create(session, arguments):
    """There is no call for templates, so one is copied. It fixes the controller."""
    path, wanted = arguments["path"], arguments["controller"]
    if os.path.exists(path):
        raise bad_arguments(path + " exists", "Give a new path")
    _leave(session)
    shutil.copyfile(arguments["template"], path)
    try:
        session.open(path)
        created = status(session, arguments)
        word = re.compile("(?<![a-z0-9])%s(?![a-z0-9])" % re.escape(wanted.lower()))
        if wanted and not any(word.search(each.lower()) for each in created["controllers"]):
            found = ", ".join(created["controllers"]) or "no controller"
            what = "the template is for %s and not for %s, so nothing was created" % (found, wanted)
            raise bad_arguments(what, "Give a project of that controller as `template`")
    except Exception:
        session.close()
        discard(path)
        raise
    return created


def save(session, arguments):
    project = session.project(arguments["path"])
    if project.dirty:
        shutil.copyfile(project.path, arguments["backup"] + _suffix(project.path))
        session.save(project)
    return status(session, arguments)


def archive(session, arguments):
    session.project(arguments["path"]).save_archive(arguments["to"])
    if not os.path.isfile(arguments["to"]):
        raise RefusalError("engine_failed", "the IDE wrote no archive", "Look at its message view")
    return status(session, arguments)


def restore(session, arguments):
    """Puts a backup's bytes back, if the project is still as the change left it."""
    path, backup = arguments["path"], arguments["backup"]
    receipt = load(backup + ".json")
    copy = backup + receipt["copy"] + _suffix(path)
    if digest(path) != receipt["after"]:
        what = "%s was saved again since, so nothing was changed" % os.path.basename(path)
        raise RefusalError("stale", what, "Undo the later changes first. The backup is " + copy)
    if digest(copy) != receipt["before"]:
        raise RefusalError("storage_failed", "the backup is damaged", "Use `edit` instead")
    project = scriptengine.projects.primary
    is_open = project is not None and is_at(project, path)
    if is_open:
        _leave(session, backup + "-unsaved" + _suffix(path))
    try:
        shutil.copyfile(copy, path)
        discard(backup + ".json")
    finally:
        if is_open:
            session.open(path)


def _leave(session, aside=None):
    """Only text is compared, so what seems to be the watcher's own dirt is kept as well."""
    project = scriptengine.projects.primary
    if project is None:
        return
    if project.dirty and (not aside or session.has_unsaved_work(project)):
        what = "%s has unsaved changes in the IDE" % os.path.basename(project.path)
        raise RefusalError("stale", what, _SAVE_FIRST + "; the user can also drop them")
    if project.dirty:
        project.save_as(aside)
    session.close()


def _suffix(path):
    return os.path.splitext(path)[1]
