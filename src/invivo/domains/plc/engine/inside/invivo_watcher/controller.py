"""The online connection. Only `download` logs in with an option that can transfer code."""

from __future__ import unicode_literals

import sys

import clr
import scriptengine
from System.Reflection import BindingFlags

from . import tree
from .common import RefusalError, describe, text

_RESUME = "import sys; sys.invivo_resume()"


class Link(object):
    def __init__(self, application):
        self.guid = text(application.guid)
        self.online = scriptengine.online.create_online_application(application)
        # A login that the user made is left as it is.
        self.is_ours = False


def serve(session, arguments):
    if arguments["action"] == "disconnect":
        return disconnect(session)
    project = session.project(arguments["path"])
    application = tree.choose("application", arguments["application"], tree.applications(project))
    if session.link and session.link.guid != text(application.guid):
        disconnect(session)

    def work():
        session.link = session.link or Link(application)
        if arguments["action"] != "download":
            _connect(session.link, arguments)
        return _ACTIONS[arguments["action"]](session.link, arguments)

    try:
        return _in_a_script(work)
    except RefusalError:
        raise
    except Exception as error:
        what = "the controller could not be reached: " + describe(error)
        raise RefusalError("engine_failed", _without_password(what, arguments), _CHECK)


_CHECK = "Check the device's communication settings in the IDE, and the credentials"


def disconnect(session):
    link, session.link = session.link, None

    def leave():
        if link.is_ours and link.online.is_logged_in:
            link.online.logout()
        link.online.Dispose()

    try:
        if link:
            _in_a_script(leave)
    except Exception:
        # Its project may be closed by now, which has ended the connection too.
        pass


def executor():
    """Online calls fail with "Stack empty" unless a script runs. This can start one."""
    flags = BindingFlags.Instance | BindingFlags.NonPublic
    field = clr.GetClrType(type(scriptengine.online)).GetField("_executor", flags)
    found = field and field.GetValue(scriptengine.online)
    return found if hasattr(found, "ExecuteSource") else None


def _in_a_script(work):
    runner, values, errors = executor(), [], []
    if runner is None:
        return work()

    def resume():
        try:
            values.append(work())
        except Exception as error:
            errors.append(error)

    sys.invivo_resume = resume
    try:
        runner.ExecuteSource(_RESUME)
    finally:
        del sys.invivo_resume
    if errors:
        raise errors[0]
    return values[0]


def _without_password(what, arguments):
    return what.replace(arguments["password"], "<redacted>") if arguments["password"] else what


def _log_in(link, option, arguments):
    if arguments["user"]:
        scriptengine.online.set_default_credentials(arguments["user"], arguments["password"])
    link.is_ours = link.is_ours or not link.online.is_logged_in
    link.online.login(option, False)


def _connect(link, arguments):
    if link.online.is_logged_in:
        return
    if not hasattr(scriptengine.OnlineChangeOption, "Keep"):
        what = "this IDE has no script login that is sure to download nothing"
        raise RefusalError("unsupported", what, "Ask the user to log in from the IDE's menu")
    _log_in(link, scriptengine.OnlineChangeOption.Keep, arguments)


def _once(doing, act, arguments):
    """A failure on the way says nothing about what has reached the controller."""
    try:
        act()
    except Exception as error:
        what = "%s failed, and may have reached the controller: %s" % (doing, describe(error))
        next_step = "It was not repeated. Read the controller's state before you go on"
        raise RefusalError("outcome_unknown", _without_password(what, arguments), next_step)


def _state(link, arguments):
    return {
        "state": text(link.online.application_state),
        "flags": text(link.online.operation_state),
        "forced": [text(each) for each in link.online.get_forced_expressions()],
    }


def _start(link, arguments):
    _once("the start", link.online.start, arguments)
    return _state(link, arguments)


def _stop(link, arguments):
    _once("the stop", link.online.stop, arguments)
    return _state(link, arguments)


def _download(link, arguments):
    """`Never` forbids an online change, and `Force` demands one. `Try` would fall back."""
    options = scriptengine.OnlineChangeOption
    if arguments["is_full"]:
        _once("the download", lambda: _log_in(link, options.Never, arguments), arguments)
    else:
        doing = "the online change (no full download was tried)"
        _once(doing, lambda: _log_in(link, options.Force, arguments), arguments)
    if not link.online.is_logged_in:
        what = "the IDE gave up the login, and nothing else was tried"
        raise RefusalError("engine_failed", what, "`build` shows errors; else see the IDE")
    return _state(link, arguments)


def _read(link, arguments):
    def one(expression):
        try:
            return {"text": text(link.online.read_value(expression))}
        except Exception as error:
            return {"problem": describe(error)}

    expressions = arguments["expressions"]
    try:
        values = [{"text": text(each)} for each in link.online.read_values(tuple(expressions))]
    except Exception:
        values = []
    if len(values) != len(expressions):
        values = [one(each) for each in expressions]
    return {"values": values, "state": text(link.online.application_state)}


def _write(link, arguments):
    online, expression = link.online, arguments["expression"]
    prepared = [text(each) for each in online.get_prepared_expressions()]
    if prepared:
        what = "values are prepared in the IDE, and would be written too: " + ", ".join(prepared)
        raise RefusalError("busy", what, "Ask the user to write or clear them")
    forced = [text(each).lower() for each in online.get_forced_expressions()]
    if any(("." + each).endswith("." + expression.lower()) for each in forced):
        raise RefusalError("busy", expression + " is forced", "Ask the user to release it")
    online.set_prepared_value(expression, arguments["literal"])
    try:
        _once("the write", online.write_prepared_values, arguments)
    finally:
        try:
            # Left there, it would go out with the user's next write.
            online.set_prepared_value(expression, None)
        except Exception:
            pass


_ACTIONS = {
    "state": _state,
    "start": _start,
    "stop": _stop,
    "download": _download,
    "read": _read,
    "write": _write,
}
