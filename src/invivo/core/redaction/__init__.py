"""Keeps secrets out of everything that invivo shows or stores.

`scanning` finds them in a text, by `names`, `shapes` and the `looks` of a value. A `Redactor` adds
those that are `known` already, and `results` applies it to an answer. This guards against
accidents, not against a caller who knows where a secret lies in memory.
"""

from invivo.core.redaction.names import looks_secret
from invivo.core.redaction.redactor import Redactor
from invivo.core.redaction.results import (
    COMMAND_LINE,
    SOURCE_CODE,
    SOURCE_LINE,
    TARGET_TEXT,
    redact,
    redact_json,
)
from invivo.core.redaction.spans import MASK, merged

__all__ = [
    "COMMAND_LINE",
    "MASK",
    "SOURCE_CODE",
    "SOURCE_LINE",
    "TARGET_TEXT",
    "Redactor",
    "looks_secret",
    "merged",
    "redact",
    "redact_json",
]
