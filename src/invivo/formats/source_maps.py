"""A source map: the lines of code that has no debug information, as its compiler lists them."""

import json
from itertools import pairwise
from typing import Annotated, Literal

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, ValidationError

from invivo.core.validation import describe
from invivo.formats.encodings import decode_file

LARGEST_FILE = 32 << 20

_Offset = Annotated[
    int, BeforeValidator(lambda x: int(x, 0) if isinstance(x, str) else x), Field(ge=0, lt=1 << 48)
]
_Digest = Annotated[str, Field(pattern=r"^[0-9a-fA-F]{64}$")]
_Path = Annotated[str, Field(min_length=1, max_length=4096, pattern=r"^[^\x00]*$")]


class BadSourceMapError(ValueError):
    pass


class Entry(BaseModel):
    """From `start` up to `end`, counted from the module's first byte in memory."""

    start: _Offset = Field(validation_alias=AliasChoices("start", "start_rva"))
    end: _Offset = Field(validation_alias=AliasChoices("end", "end_rva"))
    file: _Path
    source_sha256: _Digest
    line: int = Field(ge=1)
    function: str = Field(default="", max_length=1000)


class SourceMap(BaseModel):
    version: Literal[1] = 1
    module: _Path = Field(validation_alias=AliasChoices("module", "module_path"))
    module_sha256: _Digest
    entries: list[Entry] = Field(min_length=1)


def parse_source_map(data: bytes) -> SourceMap:
    """The entries come in the order of their addresses."""
    try:
        found = SourceMap.model_validate(json.loads(decode_file(data)))
    except ValidationError as error:
        raise BadSourceMapError(describe(error)) from None
    except (ValueError, RecursionError) as error:
        raise BadSourceMapError(f"it is not JSON ({error})") from None
    found.entries.sort(key=lambda each: each.start)
    if empty := next((each for each in found.entries if each.end <= each.start), None):
        raise BadSourceMapError(f"the entry at {empty.start:#x} ends before it starts")
    for first, second in pairwise(found.entries):
        if first.end > second.start:
            raise BadSourceMapError(
                f"the entries at {first.start:#x} and {second.start:#x} overlap"
            )
    return found
