"""Adapts a dispatcher to a `Toolbox`."""

from typing import Any

from invivo.agents.toolbox import Reply
from invivo.core.dispatcher import Answer, Dispatcher


def manuals(dispatcher: Dispatcher[Any]) -> dict[str, str]:
    return {x.name: f"{x.signature()}\n\n{x.description}" for x in dispatcher.tools}


def reply_of(answer: Answer) -> Reply:
    return {**answer.envelope(), "text": answer.text}
