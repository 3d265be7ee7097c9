"""What names symbols in an IDE's project besides its pages: tasks, devices and other objects."""

import html
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from invivo.domains.plc.engine.bridge import Bridge
from invivo.domains.plc.engine.snapshot import APPLICATION, Item, Snapshot
from invivo.domains.plc.formats.st.links import Form, Link, blanked, unquoted


class Call(NamedTuple):
    """One entry in a task's list of programs."""

    task: str
    number: int


class Channel(NamedTuple):
    """An input or output of a device, with the variable that it is mapped to."""

    device: str
    name: str
    variable: str


def of(bridge: Bridge, file: Path, snapshot: Snapshot, words: Sequence[str]) -> Iterator[Link]:
    """The links that may have one of `words`. It reads every device, so only a rename asks."""
    items = snapshot.items
    for task in items.values():
        for number, program in enumerate(task.calls):
            link = Link("task call", task.name, 0, program, slot=Call(task.id, number))
            yield link._replace(application=snapshot.application_of(task))
    others = [each.id for each in items.values() if _may_have_code(snapshot, each)]
    reply = bridge.ask("uses", path=str(file), words=list(words), objects=others)
    for device, channel, variable in reply["mappings"]:
        yield _mapping(snapshot, Channel(device, channel, variable))
    for key, texts in reply["objects"]:
        name, application = items[key].name, snapshot.application_of(items[key])
        owner = snapshot.pages.get(key) or snapshot.pages.get(items[key].parent)
        # A graphical body is in the way of all that it can reach without a dot, exported or not.
        if texts is None and key not in snapshot.pages:
            yield Link("the IDE does not export it", name, 0, "", Form.UNREAD)
        prefix = rf"(?<![\w.])(?:\w+\.)?{re.escape(application.rpartition('/')[2])}\."
        for text in (unquoted(html.unescape(each)) for each in texts or ()):
            path = re.sub(prefix, "", text, flags=re.IGNORECASE) if application else text
            link = Link("an object that is no text", name, 0, path, Form.SEALED)
            yield link._replace(application=application, scope=owner.name if owner else "")


def _may_have_code(snapshot: Snapshot, item: Item) -> bool:
    """True for a graphical body, a transition, a trace, a recipe or the symbol configuration."""
    parent = snapshot.items.get(item.parent)
    if page := snapshot.pages.get(item.id):
        return bool(page.unread)
    if item.kind == "visualization":
        return True
    if item.kind or not parent or parent.kind in ("task", "libman"):
        return False
    return parent.id in snapshot.pages or bool(snapshot.application_of(item))


def _mapping(snapshot: Snapshot, channel: Channel) -> Link:
    device = snapshot.items[channel.device]
    link = Link("I/O mapping", f"{device.name} {channel.name}", 0, channel.variable, slot=channel)
    first, dot, _ = channel.variable.partition(".")
    if not dot:
        # A name on its own declares a variable.
        return link._replace(form=Form.FIXED)
    for each in (x for x in snapshot.items.values() if x.kind == APPLICATION):
        is_named = each.name.rpartition("/")[2].upper() == first.upper()
        if is_named and _controller(snapshot, each) == _controller(snapshot, device):
            return link._replace(path=blanked(link.path, len(first) + 1), application=each.name)
    return link


def _controller(snapshot: Snapshot, item: Item) -> str:
    while item.parent:
        item = snapshot.items[item.parent]
    return item.id
