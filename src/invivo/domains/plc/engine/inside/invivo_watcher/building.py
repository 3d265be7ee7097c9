"""Compiles, and hands over the messages. It never cleans: that would end online change."""

from __future__ import unicode_literals

import scriptengine

from . import tree
from .common import text

_BUILD = "97f48d64-a2a3-4856-b640-75c046e37ea9"
_CODE_CHECKS = "220493a1-f49b-4416-9a3f-a545db707cbe"
_SEVERITIES = "FatalError", "Error", "Warning", "Information", "Text"


def build(session, arguments):
    project = session.project(arguments["path"])
    is_ours = not session.has_unsaved_work(project)
    # `build` alone misses errors that only the code generator finds.
    runs = [
        {"name": name, "steps": [_step(application.build), _step(application.generate_code)]}
        for name, application in tree.applications(project)
    ] or [{"name": "the POU pool", "steps": [_step(project.check_all_pool_objects)]}]
    if is_ours:
        session.claim_dirt(project)
    return {"runs": runs, "objects": tree.snapshot(project)["objects"]}


def _step(compile_it):
    """The messages that came of it."""
    for category in _categories():
        if text(category).lower() in (_BUILD, _CODE_CHECKS):
            scriptengine.system.clear_messages(category)
    before = _messages()
    compile_it()
    # A message that survived its clearing proves nothing about this build.
    return [each for each in _messages() if each not in before]


def _categories():
    # By default, one that has never held a message is left out.
    return list(scriptengine.system.get_message_categories(False))


def _messages():
    # A mask of severities has lost errors.
    return [
        _told(message, text(category).lower() == _BUILD)
        for category in _categories()
        for message in scriptengine.system.get_message_objects(category)
    ]


def _told(message, is_of_the_build):
    known = [x for x in _SEVERITIES if message.severity == getattr(scriptengine.Severity, x)]
    has_code = bool(message.prefix) and message.number is not None
    return {
        "severity": known[0] if known else text(message.severity),
        "text": text(message.text),
        "object": "" if message.object is None else text(message.object.guid),
        "position": text(getattr(message, "position_text", None)),
        "code": "%s%04d" % (text(message.prefix), int(message.number)) if has_code else "",
        "is_of_the_build": is_of_the_build,
    }
