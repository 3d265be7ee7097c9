"""Takes requests from the mailbox, one at a time, on the IDE's own thread."""

from __future__ import unicode_literals

import os
import sys
import time

import clr
import scriptengine

from . import building, configuration, controller, objects, projects, scripts, uses
from .common import RefusalError, describe, discard, load, publish, text

_POLL_MS = 50
OPERATIONS = {
    "status": projects.status,
    "open": projects.switch,
    "create": projects.create,
    "save": projects.save,
    "archive": projects.archive,
    "restore": projects.restore,
    "objects": objects.read,
    "edit": objects.edit,
    "uses": uses.read,
    "build": building.build,
    "list": configuration.listing,
    "configure": configuration.configure,
    "online": controller.serve,
    "script": scripts.run,
    "probe": scripts.probe,
}


class Watcher(object):
    def __init__(self, folder):
        self.folder = folder
        self.version = load(self._path("version.json"))
        self.session = projects.Session()
        self.timer = self.forms = None
        self.is_busy = False

    def announce(self):
        told = {"version": self.version, "pid": int(os.getpid()), "since": time.time()}
        publish(self._path("watcher.json"), told)

    def stay(self):
        """A timer leaves the IDE usable, and works on every release, which a thread does not."""
        clr.AddReference("System.Windows.Forms")
        from System.Windows.Forms import Application, Timer

        self.forms, self.timer = Application, Timer()
        self.timer.Interval = _POLL_MS
        self.timer.Tick += self.tick
        self.timer.Start()

    def stop(self):
        if self.timer:
            self.timer.Stop()
            self.timer = None
            controller.disconnect(self.session)
            discard(self._path("watcher.json"))

    def tick(self, sender, event):
        # A build pumps messages, so ticks come inside of ticks.
        if self.is_busy:
            return
        self.is_busy = True
        try:
            if os.path.exists(self._path("stop")):
                self.stop()
            elif not any(form.Modal for form in self.forms.OpenForms):
                self.serve()
        except BaseException:
            # It would take the IDE down. The client sees that no result comes.
            pass
        finally:
            self.is_busy = False

    def serve(self):
        for name in sorted(os.listdir(self._path("requests"))):
            stem, suffix = os.path.splitext(self._path("requests", name))
            if suffix != ".request":
                continue
            try:
                # The client withdraws a request by renaming it too, so only one of both succeeds.
                os.rename(stem + suffix, stem + ".claimed")
            except OSError:
                continue
            result = self._result(stem + ".claimed")
            try:
                publish(stem + ".result", result)
            except (TypeError, ValueError) as error:
                what = "the command ran, but its result has no JSON form: " + describe(error)
                publish(stem + ".result", _failure("outcome_unknown", what, "Look in the IDE"))

    def _result(self, path):
        try:
            try:
                request = load(path)
            finally:
                # It may hold a password.
                discard(path)
            if request["version"] != self.version:
                return _failure("stale", "the watcher is of another version", "Shut it down")
            if time.time() > request["deadline"]:
                return _failure("busy", "the request expired before it was run", "Call again")
            return {"value": OPERATIONS[request["operation"]](self.session, request["arguments"])}
        except RefusalError as error:
            return _failure(error.code, error.what, error.next_step)
        except Exception as error:
            what = "the IDE failed: " + describe(error)
            return _failure("engine_failed", what, "Look at its message view")

    def _path(self, *names):
        return os.path.join(self.folder, *names)


def _failure(code, what, next_step):
    return {"error": {"code": code, "what": text(what), "next": next_step}}


def start(folder):
    # A script's globals may not outlive it.
    if getattr(sys, "invivo_watcher", None):
        sys.invivo_watcher.stop()
    watcher = sys.invivo_watcher = Watcher(folder)
    discard(os.path.join(folder, "stop"))
    if scriptengine.system.ui_present:
        watcher.stay()
        watcher.announce()
    else:
        watcher.announce()
        watcher.serve()
        watcher.session.close()
