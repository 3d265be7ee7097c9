"""Sends commands to a running IDE. Sending proves nothing, so each answer checks the effect."""

import os
import re
import time
from contextlib import suppress

from invivo.core.errors import Code, InvivoError
from invivo.documents.rows import Rows
from invivo.domains.epl.documents.ides import debugged_by
from invivo.domains.epl.engine.addin import AddIn, Function, Outcome, output_of
from invivo.domains.epl.engine.frames import Frame

_ERROR = re.compile(r"错误 ?[(（]\d+[)）]")
_STEPS = {
    "into": Function.INTO,
    "over": Function.OVER,
    "out": Function.OUT,
    "continue": Function.RUN,
}
_SHOWN = 4000


def output(frame: Frame) -> Rows:
    if (text := output_of(frame)) is None:
        raise InvivoError(Code.BUSY, "the IDE's output pane does not answer", "Look at the IDE")
    return Rows("the end of the output pane", output=text[-_SHOWN:])


class IdeDriver:
    """Saves, compiles and debugs in one IDE, through the add-in. Its methods block."""

    def __init__(self, frame: Frame, seconds: float) -> None:
        self._frame, self._seconds, self._addin = frame, seconds, AddIn(frame)
        self._earlier = output_of(frame) or ""

    def save(self) -> Rows:
        if not self._addin.is_enabled(Function.SAVE):
            return Rows("not saved: the IDE has nothing to save, or cannot now")
        before = self._stamp()
        self._execute(Function.SAVE)
        return Rows("saved" if self._stamp() != before else "unconfirmed: the file has not changed")

    def compile(self) -> Rows:
        has_passed = self._execute(Function.COMPILE) is Outcome.YES
        if has_passed and not _ERROR.search(self._new_output()):
            return self._result("passed")
        # Errors that repeat are not new output, so the whole pane is shown.
        return Rows("failed", output=output(self._frame).output)

    def run(self) -> Rows:
        if self._addin.is_enabled(Function.STOP):
            raise InvivoError(Code.BUSY, "the IDE is running a program", "`stop` it, or `continue`")
        if (compiled := self.compile()).summary == "failed":
            return Rows("startup_failed: it does not compile", output=compiled.output)
        earlier, deadline = debugged_by(self._frame), time.monotonic() + self._seconds
        self._send(Function.RUN)
        while time.monotonic() < deadline:
            if new := [each for each in debugged_by(self._frame) if each not in earlier]:
                return self._result(f"running: process {new[0]}, which is a target to read")
            if _ERROR.search(self._new_output()):
                return self._result("startup_failed")
            time.sleep(0.05)
        summary = "startup_unconfirmed: no new process was seen. Do not run it again blindly"
        return self._result(summary)

    def stop(self) -> Rows:
        self._execute(Function.STOP)
        deadline = time.monotonic() + self._seconds
        while (left := debugged_by(self._frame)) and time.monotonic() < deadline:
            time.sleep(0.05)
        return self._result(f"unconfirmed: process {left[0]} still runs" if left else "stopped")

    def step(self, action: str) -> Rows:
        if not self._addin.is_enabled(Function.STOP):
            raise InvivoError(Code.NOT_STOPPED, "the IDE runs no program", "`run` one first")
        outcome = self._addin.outcome(self._send(_STEPS[action]), self._seconds)
        taken = "was taken" if outcome is Outcome.YES else "was sent"
        row = self._addin.caret_row()
        return self._result(f"{action} {taken}; the IDE's caret is in row {row}")

    def breakpoint(self, statement: str) -> Rows:
        """Toggles a breakpoint at the caret, which is all that the add-in interface offers."""
        wanted = "".join(statement.split())
        if wanted:
            rows = enumerate(self._addin.rows(self._seconds))
            found = [at for at, text in rows if wanted in "".join(text.split())]
            if len(found) != 1:
                what = f"{len(found)} rows of the page that the IDE shows have that text"
                next_step = "Give more of it, or have that page opened"
                raise InvivoError(Code.BAD_ARGUMENTS, what, next_step)
            self._addin.outcome(self._addin.send(Function.TO_ROW, found[0]), self._seconds)
            if self._addin.caret_row() != found[0]:
                raise InvivoError(Code.ENGINE_FAILED, "the caret did not move", "Look at the IDE")
        self._execute(Function.BREAKPOINT)
        return Rows(f"the breakpoint in row {self._addin.caret_row()} was set, or else cleared")

    def _send(self, function: Function) -> int:
        if function is not Function.COMPILE and not self._addin.is_enabled(function):
            what = f"the IDE has `{function.name.lower()}` disabled now, so nothing was sent"
            raise InvivoError(Code.BUSY, what, "action=list shows whether it runs a program")
        return self._addin.send(function)

    def _execute(self, function: Function) -> Outcome:
        outcome = self._addin.outcome(self._send(function), self._seconds)
        if outcome is Outcome.PENDING:
            what = f"the IDE has not finished after {self._seconds:g} s, and may show a dialog"
            raise InvivoError(Code.OUTCOME_UNKNOWN, what, "Do not repeat it: read action=output")
        if outcome is Outcome.UNHANDLED:
            raise InvivoError(Code.UNSUPPORTED, "the IDE ignored the command", "Do it in the IDE")
        return outcome

    def _new_output(self) -> str:
        """The output since this call began. A compilation clears the pane; otherwise it grows."""
        return (output_of(self._frame) or "").removeprefix(self._earlier)

    def _result(self, summary: str) -> Rows:
        return Rows(summary, output=self._new_output()[-_SHOWN:])

    def _stamp(self) -> int | None:
        with suppress(OSError):
            return os.stat(self._frame.project).st_mtime_ns
        return None
