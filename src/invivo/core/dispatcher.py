"""Runs every tool call: policy, validation, the call, redaction and the audit record."""

import asyncio
import logging
import secrets
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Generic, Protocol, TypeVar

from pydantic_core import to_jsonable_python

from invivo.core.audit import AuditLog
from invivo.core.callers import Caller, current_caller, new_caller
from invivo.core.errors import Code, InvivoError
from invivo.core.policy import ONLY_THE_USER, Policy
from invivo.core.progress import Progress, no_progress
from invivo.core.redaction import Redactor, redact
from invivo.core.registry import Tool
from invivo.core.text import clip, cost, escape, to_text

ContextT = TypeVar("ContextT")

SCHEMA_VERSION = 1
_LONGEST_ERROR = 900

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Answer:
    """The outcome of a tool call: its text, and its result or error."""

    tool: str
    request_id: str
    text: str
    result: object = None
    error: InvivoError | None = None

    @classmethod
    def failed(cls, tool: str, request_id: str, error: InvivoError) -> "Answer":
        """The answer for an error. Its text leaves `error.details` out."""
        what, next_step = (clip(each, _LONGEST_ERROR) for each in (error.what, error.next_step))
        error = InvivoError(error.code, what, next_step, error.details)
        return cls(tool, request_id, escape(str(error)), error=error)

    def envelope(self) -> dict[str, Any]:
        """The answer as `--structured` and `--json` give it."""
        head = {
            "schemaVersion": SCHEMA_VERSION,
            "ok": self.error is None,
            "tool": self.tool,
            "requestId": self.request_id,
        }
        if self.error is None:
            return {**head, "result": to_jsonable_python(self.result)}
        error = self.error
        fields = {"code": error.code, "message": error.what, "next": error.next_step}
        if error.details is not None:
            fields["details"] = to_jsonable_python(error.details)
        return {**head, "error": fields}

    def reply(self) -> dict[str, Any]:
        """The answer as a `Toolbox` takes it."""
        return {**self.envelope(), "text": self.text}


class CallListener(Protocol):
    """Is notified of every call. The arguments are as given, and the answer is redacted."""

    def began(
        self, request_id: str, tool: str, arguments: Mapping[str, object], by: str
    ) -> None: ...

    def ended(self, request_id: str, answer: Answer | None) -> None:
        """`answer` is None if the call was cancelled."""


class Dispatcher(Generic[ContextT]):
    """The entry point to the tools, for every front end."""

    def __init__(
        self,
        tools: Iterable[Tool],
        policy: Policy,
        audit: AuditLog,
        answer_bytes: int,
        context: Callable[[Progress], ContextT],
        others: Callable[[], Iterable[Tool]] = tuple,
        redactor: Redactor | None = None,
    ) -> None:
        """`others` has the tools that are not served. They are loaded only to explain a name."""
        self._known = {each.name: each for each in tools}
        self._others = others
        self.policy = policy
        self.redactor = redactor or Redactor(policy.secrecy)
        self._audit = audit
        self._answer_bytes = answer_bytes
        self.context = context
        self.caller = new_caller()
        self.listener: CallListener | None = None
        self._running: set[asyncio.Future[object]] = set()
        # A misspelt flag must not leave a tool on unnoticed.
        if policy.denied - set(self._known) or policy.toolsets - self._toolsets:
            self._load_others()
        _check_names("--deny", policy.denied, set(self._known))
        _check_names("--toolsets", policy.toolsets, self._toolsets)

    @property
    def tools(self) -> list[Tool]:
        """The tools that the policy allows."""
        return [each for each in self._known.values() if not self._removed_by(each)]

    def manuals(self) -> dict[str, str]:
        return {x.name: f"{x.signature()}\n\n{x.description}" for x in self.tools}

    async def call(
        self,
        name: str,
        arguments: Mapping[str, object],
        progress: Progress = no_progress,
        by: str = "agent",
        caller: Caller | None = None,
    ) -> Answer:
        """Answer one call. Only cancellation leaves as an exception.

        `by` is a label for the monitor. A front end that serves several callers gives `caller`.
        """
        earlier = current_caller.set(caller or self.caller)
        request_id = secrets.token_hex(6)
        started = time.monotonic()
        outcome, answer = "cancelled", None
        if self.listener:
            self.listener.began(request_id, name, arguments, by)
        try:
            answer = await self._answer(name, request_id, arguments, progress)
            outcome = answer.error.code if answer.error else "ok"
            return answer
        finally:
            current_caller.reset(earlier)
            if self.listener:
                self.listener.ended(request_id, answer)
            # A name that is not one of ours is the caller's text, which the log never holds.
            known = self._known.get(name)
            given = [each for each in arguments if known and each in known.schema["properties"]]
            seconds = time.monotonic() - started
            self._audit.record(request_id, name if known else "?", given, outcome, seconds)

    def unknown_tool(self, name: str) -> Answer:
        """The answer to a call of a name that is not among `tools`."""
        return Answer.failed(name, "", self._unavailable(name))

    async def close(self) -> None:
        """Cancel the calls under way, and wait until they have cleaned up."""
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)

    async def _answer(
        self, name: str, request_id: str, arguments: Mapping[str, object], progress: Progress
    ) -> Answer:
        async def masked_progress(message: str) -> None:
            await progress(self.redactor.text(message))

        try:
            found = self._known.get(name)
            if found is None or self._removed_by(found):
                raise self._unavailable(name)
            call = found.function(self.context(masked_progress), **found.validate(arguments))
            result = redact(await self._run_in_own_task(call), self.redactor)
            text = to_text(result, self._answer_bytes, str(self.policy.workspace))
            return Answer(name, request_id, text, result)
        except InvivoError as failure:
            error = failure
        except Exception as defect:
            log.exception("request %s failed", request_id)
            what = f"invivo itself failed with {type(defect).__name__}"
            next_step = "The details are on its standard error; please report them"
            error = InvivoError(Code.INTERNAL, what, next_step)
        details = redact(error.details, self.redactor)
        what, next_step = map(self.redactor.text, (error.what, error.next_step))
        error = InvivoError(error.code, what, next_step, details)
        answer = Answer.failed(name, request_id, error)
        if details is None:
            return answer
        below = to_text(details, self._answer_bytes - cost(answer.text), str(self.policy.workspace))
        return replace(answer, text=f"{answer.text}\n{below}")

    async def _run_in_own_task(self, call: Awaitable[object]) -> object:
        # The MCP SDK cancels at every later await too, which would cut a tool's clean-up short.
        # In a task of its own, a tool is cancelled exactly once.
        task = asyncio.ensure_future(call)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            task.cancel()
            raise

    @property
    def _toolsets(self) -> set[str]:
        return {"all", *(each.toolset for each in self._known.values())}

    def _load_others(self) -> None:
        self._known |= {each.name: each for each in self._others()}

    def _removed_by(self, each: Tool) -> str | None:
        shared = (name for name in each.also_in if name in self.policy.toolsets)
        toolset = next(shared, each.toolset)
        return self.policy.removed_by(each.name, toolset, each.effect, each.needs)

    def _unavailable(self, name: str) -> InvivoError:
        if name not in self._known:
            self._load_others()
        if (found := self._known.get(name)) is None:
            names = ", ".join(each.name for each in self.tools)
            return InvivoError(Code.NOT_FOUND, f"there is no tool `{name}`", f"Use one of {names}")
        what = f"`{name}` is turned off by {self._removed_by(found)}"
        return InvivoError(Code.PERMISSION_DENIED, what, ONLY_THE_USER)


def _check_names(flag: str, given: frozenset[str], known: set[str]) -> None:
    if unknown := given - known:
        what = f"{flag} does not know {', '.join(sorted(unknown))}"
        raise InvivoError(Code.BAD_ARGUMENTS, what, f"Use one of {', '.join(sorted(known))}")
