"""Combines the pictures of a program's windows into one."""

import io
from collections.abc import Sequence

from PIL import Image

from invivo.core.errors import Code, InvivoError

LONGEST_SIDE = 1600
_BACKGROUND = 128, 128, 128

# The left and top edges on the screen, and the pixels.
Placed = tuple[int, int, Image.Image]


def collage(parts: Sequence[Placed]) -> bytes:
    """A PNG with each picture at its place, the last on top."""
    if not parts:
        what = "the program has no window on the screen"
        raise InvivoError(Code.NOT_FOUND, what, "Call again once it has opened one")
    left, top = min(x for x, _, _ in parts), min(y for _, y, _ in parts)
    right = max(x + image.width for x, _, image in parts)
    bottom = max(y + image.height for _, y, image in parts)
    whole = Image.new("RGB", (right - left, bottom - top), _BACKGROUND)
    for x, y, image in parts:
        whole.paste(image, (x - left, y - top))
    whole.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    whole.save(png := io.BytesIO(), "PNG")
    return png.getvalue()
