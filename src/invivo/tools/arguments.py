"""Argument types that several tools share, with their limits."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PlainValidator
from pydantic_core import PydanticCustomError

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions import uses_result
from invivo.core.validation import text_encoding
from invivo.targets.api import protocols
from invivo.targets.api.control import MAX_CALLERS, MAX_PROBES, Probe
from invivo.targets.api.tracing import Selector
from invivo.targets.common.serving import require


def _text(longest: int, allow_nul: bool = False, allow_empty: bool = True) -> PlainValidator:
    """A string validator that allows the surrogates of non-UTF-8 bytes, unlike pydantic's own."""

    def check(given: object) -> str:
        # Agents often send a pid or an address as a number.
        text = str(given) if type(given) in (int, float) else given
        if not isinstance(text, str):
            raise ValueError("input should be a string")
        if len(text) > longest:
            raise PydanticCustomError("too_long", "it has over {n} characters", {"n": longest})
        if "\0" in text and not allow_nul:
            raise ValueError("it must not contain NUL")
        if not text and not allow_empty:
            raise ValueError("it must not be empty")
        text.encode(errors="surrogateescape")
        return text

    return PlainValidator(check, json_schema_input_type=str)


def _variable_names(environment: dict[str, str]) -> dict[str, str]:
    if not all(name and "=" not in name and "\0" not in name for name in environment):
        raise ValueError("a name must not be empty or contain `=`")
    return environment


Text = Annotated[str, _text(4096)]
# Linux's own limit for one argument.
Word = Annotated[str, _text(128 << 10)]
Name = Annotated[str, _text(512, allow_empty=False)]
Pattern = Annotated[str, _text(16 << 10, allow_empty=False)]
Prose = Annotated[str, _text(4 << 20, allow_empty=False)]
Encoding = Annotated[str, _text(64), AfterValidator(text_encoding)]
Content = Annotated[str, _text(32 << 20)]
Target = Annotated[Text, Field(description="Pid, name or report id")]
Live = Annotated[Text, Field(description="Pid or name")]
Runtime = Text | None
Command = Annotated[list[Word], Field(min_length=1, max_length=10_000)]
Environment = Annotated[dict[str, Word], AfterValidator(_variable_names)]
Input = Annotated[str, _text(16 << 20, allow_nul=True)]
Index = Annotated[int, Field(ge=0)]
FrameNumber = Annotated[int, Field(ge=0, le=10_000_000)] | None
Times = Annotated[int, Field(ge=1, le=1000)]
Revision = int | None
Wait = Annotated[float, Field(ge=0, le=600)]
Functions = Annotated[list[Text], Field(max_length=256)]
Signatures = dict[str, Text]


class ProbeArgument(BaseModel):  # noqa: D101 - a docstring would get into the tools' schemas
    model_config = ConfigDict(extra="forbid", defer_build=True)

    where: Text | None = Field(None, description="file:line or function")
    changes: Text | None = Field(None, description="Expression to watch")
    throws: Text | None = Field(None, description="Exception type, panic or *")
    when: Text | None = None
    hits: int | None = Field(None, ge=1, description="Act from this hit on")
    show: list[Text] | None = Field(None, max_length=16, description="Expressions or $return")
    callers: int | None = Field(None, ge=0, le=MAX_CALLERS)
    stop: bool | None = Field(None, description="True unless it logs")


Probes = Annotated[list[ProbeArgument], Field(max_length=MAX_PROBES)]


def probes_of(given: list[ProbeArgument] | None, may_stop: bool = True) -> list[Probe]:
    probes = []
    for each in given or ():
        if bool(each.where or each.changes) == bool(each.throws):
            what = "a probe needs `where`, `changes` or `throws`, and `throws` goes alone"
            raise InvivoError(Code.BAD_ARGUMENTS, what, 'Write {"where": "main.c:12"}')
        if not (each.where or "").isprintable():
            what = "`where` must be one line"
            raise InvivoError(Code.BAD_ARGUMENTS, what, "Give file:line or a function")
        show = tuple(each.show or ())
        callers = each.callers or 0
        stop = may_stop and (not (show or callers) if each.stop is None else each.stop)
        texts = (each.where or "", each.changes or "", each.throws or "", each.when or "")
        where, changes, throws, when = (text.strip() for text in texts)
        probe = Probe(where, changes, throws, when, each.hits or 1, show, stop, callers)
        if uses_result(changes) or (probe.is_at_return and not probe.is_on_a_function):
            what = "`$return` is for the `show` and `when` of a probe on a function"
            next_step = 'Write {"where": "parse", "show": ["$return"]}'
            raise InvivoError(Code.BAD_ARGUMENTS, what, next_step)
        probes.append(probe)
    return probes


def selectors(functions: list[str] | None, signatures: dict[str, str] | None) -> list[Selector]:
    if not functions and not signatures:
        return []
    # The parser of C is slow to import.
    from invivo.targets.common.trace_sets import selectors_of

    return selectors_of(functions or (), signatures or {})


def check_revision(target: protocols.Target, revision: int | None) -> None:
    if revision is not None:
        require(target, protocols.Controlled).check_revision(revision)
