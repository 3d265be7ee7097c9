"""A result that is an image. Front ends deliver it beside the text."""

import base64
import struct
from dataclasses import dataclass


@dataclass(frozen=True)
class Picture:
    """A PNG image. `png` is in base64."""

    title: str
    width: int
    height: int
    png: str
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, title: str, png: bytes, notes: tuple[str, ...] = ()) -> "Picture":
        width, height = struct.unpack_from(">II", png, 16)
        return cls(title, width, height, base64.b64encode(png).decode(), notes)
