"""Refusals, text and files, as IronPython needs them."""

from __future__ import unicode_literals

import hashlib
import json
import os


class RefusalError(Exception):
    """`code` is one of invivo's error codes."""

    def __init__(self, code, what, next_step):
        Exception.__init__(self, what)
        self.code, self.what, self.next_step = code, what, next_step


def text(value):
    """Of a .NET value too, which `json` would reject."""
    try:
        return "" if value is None else "%s" % (value,)
    except UnicodeError:
        return repr(value)


def describe(error):
    if isinstance(error, RefusalError):
        return error.what
    return " ".join(map(text, error.args)) or type(error).__name__


def bad_arguments(what, next_step):
    return RefusalError("bad_arguments", what, next_step)


def expect(what, found, wanted):
    if found != wanted:
        what = "%s read back as `%s` and not as `%s`" % (what, text(found), text(wanted))
        raise RefusalError("engine_failed", what, "Make this change in the IDE")


def encoded(data):
    # IronPython's own escaping throws on Chinese text.
    return json.dumps(data, ensure_ascii=False, sort_keys=True).encode("utf-8")


def load(path):
    with open(path, "rb") as source:
        return json.loads(source.read().decode("utf-8"))


def publish(path, data):
    """A reader sees all of it or nothing. Windows cannot rename onto a file."""
    content = encoded(data)
    with open(path + ".part", "wb") as part:
        part.write(content)
    discard(path)
    os.rename(path + ".part", path)


def discard(path):
    if os.path.exists(path):
        os.remove(path)


def digest(path):
    with open(path, "rb") as source:
        return hashlib.sha256(source.read()).hexdigest()


def fingerprint(data):
    return hashlib.sha256(encoded(data)).hexdigest()
