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
    """The file is not a valid source map."""


class Entry(BaseModel):
    """The source line of the code from `start` up to `end`, as offsets in the loaded module."""

    start: _Offset = Field(validation_alias=AliasChoices("start", "start_rva"))
    end: _Offset = Field(validation_alias=AliasChoices("end", "end_rva"))
    file: _Path
    source_sha256: _Digest
    line: int = Field(ge=1)
    function: str = Field(default="", max_length=1000)


class SourceMap(BaseModel):
    """The line table of one build of one module."""

    version: Literal[1] = 1
    module: _Path = Field(validation_alias=AliasChoices("module", "module_path"))
    module_sha256: _Digest
    entries: list[Entry] = Field(min_length=1)


def parse_source_map(data: bytes) -> SourceMap:
    """Parse and check a source map, and sort its entries by address."""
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
            what = f"the entries at {first.start:#x} and {second.start:#x} overlap"
            raise BadSourceMapError(what)
    return found
