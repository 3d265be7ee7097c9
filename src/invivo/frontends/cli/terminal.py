"""Colour and progress, on a terminal only. Elsewhere the text is exactly what an agent gets."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from invivo.core.progress import Progress, no_progress

if TYPE_CHECKING:
    from rich.text import Text

# Status 1 is for a program or a fix that failed.
ERROR_STATUS = 2

_STYLES = {
    r"^(?:now )?(?:crashed|hung|deadlock|\w+_failure|build_failed|failed)\b": "bold red",
    r"^(?:stopped|stepped|delivered|running|tracing|trace ended|probe \d+)\b": "bold",
    r"^(?:fixed|passed|exited: status 0)\b": "bold green",
    r"^(?:now )?exited: status [1-9]\d*|^but on the way|^also\b": "bold yellow",
    r"(?<=   )report r\d+|(?<=^  )#\d+": "bold",
    r"(?<=\s)[^\s:\"]+\.\w+:\d+(?= in |$| {3})": "cyan",
    r"<(?:optimized_out|unreadable|unsupported|not_passed|redacted)[^>]*>": "yellow",
    r"^  \| .*|^ *\(.*\)$|^ *….*|^output.*:$": "dim",
    r"(?<=\)) (?:threw \S+|incomplete)": "yellow",
    r"^\w{5}│": "dim",
    r"^note: .*|\bmissing(?=, for)": "yellow",
}


def present(text: str, envelope: dict[str, Any] | None, is_error: bool) -> None:
    if envelope:
        print(json.dumps(envelope))
    else:
        show(text, is_error)
    if is_error:
        sys.exit(ERROR_STATUS)


def show(text: str, is_error: bool = False) -> None:
    stream = sys.stderr if is_error else sys.stdout
    if not stream.isatty():
        print(text, file=stream)
        return
    from rich.console import Console

    Console(file=stream).print(styled(text, is_error), soft_wrap=True)


def styled(text: str, is_error: bool = False, is_cropped: bool = False) -> "Text":
    from rich.text import Text

    result = Text(text, no_wrap=is_cropped, overflow="ellipsis" if is_cropped else None)
    for pattern, style in ({r"\A\w+:": "bold red"} if is_error else _STYLES).items():
        result.highlight_regex(f"(?m){pattern}", style)
    return result


@contextmanager
def spinner(doing: str) -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield no_progress
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(doing)) as status:

        async def progress(message: str) -> None:
            status.update(Text(message))

        yield progress
