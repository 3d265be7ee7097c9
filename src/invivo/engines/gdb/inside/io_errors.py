"""Rust's `io::Error`, which packs one of four variants into a single word."""

from __future__ import annotations

import re
from contextlib import suppress

import gdb

from .forms import Wrapper
from .records import bare

NAME = re.compile(r"(?:std|core)::io::error::Error$")

# By the word's two lowest bits. The first two are pointers, and the others are in its upper half.
_VARIANTS = ("SimpleMessage", "Custom", "Os", "Simple")


def shape_of(value: gdb.Value) -> Wrapper | None:
    """The variant as the library would unpack it. A marker beside the word names their enum."""
    with suppress(gdb.error, RuntimeError, KeyError):
        word = int(value["repr"]["__0"]["pointer"])
        unpacked = bare(value["repr"]["__1"]).template_argument(0)
        variant = unpacked[_VARIANTS[word % 4]].type
        field = None if variant is None else variant["__0"]
        if variant is not None and field and field.type is not None:
            content = word - word % 4 if word % 4 < 2 else word >> 32
            data = (content << (field.bitpos or 0)).to_bytes(variant.sizeof, "little")
            return Wrapper("io::Error", gdb.Value(data, variant), hides_type=True)
    return None
