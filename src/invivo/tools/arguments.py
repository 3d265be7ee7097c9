"""Argument types that several tools share, with their limits."""

from typing import Annotated

from pydantic import AfterValidator, Field, PlainValidator
from pydantic_core import PydanticCustomError


def _text(longest: int, allow_nul: bool = False) -> PlainValidator:
    """pydantic's own check refuses the surrogates that stand for bytes which are not UTF-8."""

    def check(given: object) -> str:
        # Agents often send a pid or an address as a number.
        text = str(given) if type(given) in (int, float) else given
        if not isinstance(text, str):
            raise ValueError("input should be a string")
        if len(text) > longest:
            raise PydanticCustomError("too_long", "it has over {n} characters", {"n": longest})
        if "\0" in text and not allow_nul:
            raise ValueError("it must not contain NUL")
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
Target = Annotated[Text, Field(description="A pid, an attached name, a report id or a core file")]
Runtime = Annotated[Text | None, Field(description="Overrides the detected one, e.g. native")]
Command = Annotated[list[Word], Field(min_length=1, max_length=10_000)]
Environment = Annotated[dict[str, Word], AfterValidator(_variable_names)]
Input = Annotated[str, _text(16 << 20, allow_nul=True)]
Index = Annotated[int, Field(ge=0)]
