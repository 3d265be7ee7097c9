"""What differs between debug adapters."""

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions import parse
from invivo.core.values import Kind, Value
from invivo.engines.channel import Message
from invivo.targets.api.model import Failure, FailureKind, Frame, Wait
from invivo.targets.api.runtime import Language
from invivo.targets.common.processes import is_installed
from invivo.targets.runtimes.dap.events import Stopped

_LITERAL = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""")
_CALL = re.compile(r"(\w+)\s*\(")
_QUOTED = re.compile(r"""(?:0x[0-9a-f]+ )?(["'])(.*)\1""", re.DOTALL)
_NULL = re.compile(r"null(?:ptr)?|None|nil|undefined|0x0+")
_INSTALLED = re.compile(
    r"/(?:site-packages|dist-packages|node_modules|\.cargo|\.rustup)/|^/usr/include/"
)


class Dialect:
    """How to talk to an adapter and read its answers. This base assumes only the protocol."""

    # Whether a step that another thread's breakpoint interrupts goes on with `continue`.
    resumes_steps = False
    # The adapter's commands that turn a scope of the globals on and off.
    globals_commands: tuple[str, str] | None = None

    def __init__(self, language: Language) -> None:
        self.language = language

    def format(self, text: str) -> str:
        """An expression as the adapter takes it. Raises if it does not parse, or has a call."""
        text = parse(text).text
        code = _LITERAL.sub('""', text)
        calls = _CALL.findall(code)
        if calls or "`" in code:
            what = f"`{calls[0] if calls else text}` could run code through this adapter"
            raise InvivoError(Code.BAD_ARGUMENTS, what, "Read its fields")
        return text

    def learn(self, frames: Sequence[Message]) -> None:
        """Look at a whole stack, before `is_library` is asked about its frames."""

    def is_library(self, frame: Message) -> bool:
        source = frame.get("source") or {}
        path = source.get("path") or ""
        hints = frame.get("presentationHint"), source.get("presentationHint")
        if "subtle" in hints or "deemphasize" in hints:
            return True
        return is_installed(path) or bool(_INSTALLED.search(path)) or not os.path.isfile(path)

    def thread_name(self, thread: Message) -> str:
        return str(thread.get("name", ""))

    def wait_of(self, frames: Sequence[Frame]) -> Wait | None:
        return None

    def is_cut_by_a_signal(self, frames: Sequence[Frame]) -> bool:
        """Whether frames may be lost behind a signal handler, and would show a moment later."""
        return False

    def is_an_exception(self, stopped: Stopped) -> bool:
        return stopped.reason in ("exception", "signal")

    def failure_of(self, stopped: Stopped, details: Message) -> tuple[str, str]:
        """The type and message of the exception behind a stop."""
        name = details.get("exceptionId") or stopped.text or "exception"
        return str(name), str(details.get("description") or stopped.description)

    def failure(self, name: str, message: str) -> Failure:
        return Failure(FailureKind.EXCEPTION, f"uncaught {name}", name, message)

    def summary(self, variable: Message) -> Value:
        """A variable without its name, its type or any children."""
        if variable.get("variablesReference"):
            return self.shape(variable)
        return self.scalar(str(variable.get("value", "")))

    def scalar(self, text: str) -> Value:
        if quoted := _QUOTED.fullmatch(text):
            content = quoted[2]
            with suppress(ValueError):
                content = json.loads(f'"{content}"')
            return Value(kind=Kind.TEXT, text=content, total=len(content))
        return Value(kind=Kind.NULL if _NULL.fullmatch(text) else Kind.SCALAR, text=text)

    def shape(self, variable: Message) -> Value:
        """A variable that has children, without them. Its text could hold a secret."""
        text = str(variable.get("value", ""))
        if (plain := self.scalar(text)).kind is not Kind.SCALAR:
            return plain
        total = variable.get("indexedVariables")
        kind = Kind.SEQUENCE if total else Kind.RECORD
        return Value(kind=kind, text=str(variable.get("type", "")), total=total)

    def require_settable(self, variable: Value) -> None:
        if variable.kind not in (Kind.SCALAR, Kind.NULL, Kind.TEXT):
            what = f"{variable.name} is no simple value, so it could not be put back"
            raise InvivoError(Code.UNSUPPORTED, what, "Set one of its fields")
