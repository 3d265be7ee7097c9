"""Looks for `expect` in a program's output, as whole words and whole numbers."""

import re

COLOUR = re.compile(rb"\x1b\[[0-9;]*[mK]")
# Bytes on each side of a match that decide whether it is whole, with room for colour codes.
_CONTEXT = 64
_LOOKAHEAD = 2


class ExpectedText:
    """Searches a stream for a text. `total 10` is not in `subtotal 10` or `total 10.5`."""

    def __init__(self, text: str) -> None:
        wanted = _plain(text.encode())
        before = after = b""
        if re.match(rb"\w", wanted):
            before = rb"(?<!\w)(?<!\d[.,])(?<!(?<!\w)-)" if wanted[:1].isdigit() else rb"(?<!\w)"
        if re.match(rb"\w", wanted[-1:]):
            after = rb"(?!\w|[.,]\d)" if wanted[-1:].isdigit() else rb"(?!\w)"
        self._wanted = wanted
        self._pattern = re.compile(before + re.escape(wanted) + after)
        self._recent: dict[str, bytes] = {}
        self.is_seen = False

    def feed(self, stream: str, data: bytes) -> None:
        if not self.is_seen:
            self._search(stream, data, is_last=False)

    def close(self) -> None:
        for stream in list(self._recent):
            self._search(stream, b"", is_last=True)

    def _search(self, stream: str, data: bytes, is_last: bool) -> None:
        recent = self._recent.get(stream, b"")
        window = _plain(recent + data)
        kept = len(self._wanted) + 2 * _CONTEXT
        # A match near the start of what was kept has been judged, with what stood before it.
        start = _CONTEXT // 2 if len(recent) == kept else 0
        # The next bytes may make a longer word of a match at the end.
        end = len(window) if is_last else len(window.removesuffix(_open_code(window))) - _LOOKAHEAD
        found = self._pattern.search(window, start) if self._wanted in window else None
        if found and found.end() <= end:
            self.is_seen = True
        self._recent[stream] = window[-kept:]


def appears_in(output: str, text: str) -> bool:
    expected = ExpectedText(text)
    expected.feed("", output.encode())
    expected.close()
    return expected.is_seen


def _plain(data: bytes) -> bytes:
    return COLOUR.sub(b"", data).replace(b"\r\n", b"\n")


def _open_code(window: bytes) -> bytes:
    """Return the unfinished colour code at the end of the window, if there is one."""
    found = re.search(rb"\x1b(?:\[[0-9;]*)?$", window[-_CONTEXT:])
    return found[0] if found else b""
