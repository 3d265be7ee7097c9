"""The source lines of one object file, and of the calls that were inlined in it."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import NamedTuple

from invivo.formats.binary import DamagedError, unpack
from invivo.formats.pdb.globals import Locate

_LINES, _FILES, _INLINEES = 0xF2, 0xF4, 0xF6
_HIDDEN = 0, 0xFEEFEE, 0xF00F00
_ALGORITHMS = {1: "md5", 2: "sha1", 3: "sha256"}
# A compressed number whose first byte is below the limit has this width and these bits.
_COMPRESSED = (0x80, 1, 0x7F), (0xC0, 2, 0x3FFF), (0xE0, 4, 0x1FFFFFFF)


class SourceFile(NamedTuple):
    """A source file, with its checksum at the time that it was compiled."""

    path: str
    algorithm: str = ""
    digest: bytes = b""


class Line(NamedTuple):
    """A line of a source file."""

    file: SourceFile
    number: int


class Lines:
    """The line table of one object file."""

    def __init__(self, data: bytes, locate: Locate, string: Callable[[int], str]) -> None:
        self._data, self._string = data, string
        self._files = 0
        self._known: dict[int, SourceFile] = {}
        self._ranges: list[tuple[int, int, int, int]] = []
        self._inlinees: dict[int, tuple[int, int]] = {}
        at = 0
        while at + 8 <= len(data):
            kind, size = unpack("II", data, at)
            at += 8
            if kind == _FILES:
                self._files = at
            elif kind == _LINES:
                offset, section, length = unpack("IH2xI", data, at)
                if (start := locate(section, offset)) is not None:
                    self._ranges.append((start, length, at + 12, at + size))
            elif kind == _INLINEES:
                self._read_inlinees(at, at + size)
            at += size + -size % 4
        self._ranges.sort()

    def at(self, offset: int) -> Line | None:
        index = bisect_right(self._ranges, offset, key=lambda each: each[0]) - 1
        if index < 0 or offset >= sum(self._ranges[index][:2]):
            return None
        start, _, first, stop = self._ranges[index]
        best = -1, 0, 0
        for row in self._rows(first, stop):
            if best[0] <= row[0] <= offset - start and row[2] not in _HIDDEN:
                best = row
        return Line(self._file(best[1]), best[2]) if best[0] >= 0 else None

    def rows(self, start: int = 0, stop: int = 1 << 32) -> Iterator[tuple[int, Line]]:
        """Yield where each line begins, in the functions that start between these offsets."""
        first = bisect_right(self._ranges, start - 1, key=lambda each: each[0])
        for base, _, *table in takewhile(lambda each: each[0] < stop, self._ranges[first:]):
            shown = (each for each in self._rows(*table) if each[2] not in _HIDDEN)
            yield from ((base + at, Line(self._file(file), line)) for at, file, line in shown)

    def inlined_rows(self, inlinee: int, annotations: bytes) -> Iterator[tuple[int, Line]]:
        """Yield where each line of an inlined call begins, from the function's start."""
        file, line = self._inlinees.get(inlinee, (0, 0))
        for start, _stop, in_file, step in _annotated(annotations, file) if line else ():
            yield start, Line(self._file(in_file), line + step)

    def inlined_at(self, inlinee: int, annotations: bytes, offset: int) -> Line | bool:
        """Find the line of an inlined call at `offset` from the function's start.

        Return False if the offset is outside the call, and True if its line is not known.
        """
        file, line = self._inlinees.get(inlinee, (0, 0))
        for start, stop, in_file, step in _annotated(annotations, file):
            if start <= offset < stop:
                return Line(self._file(in_file), line + step) if line and line + step > 0 else True
        return False

    def _rows(self, at: int, stop: int) -> Iterator[tuple[int, int, int]]:
        while at + 12 <= stop:
            file, count, size = unpack("III", self._data, at)
            pairs = unpack(f"{2 * count}I", self._data, at + 12)
            rows = zip(pairs[::2], pairs[1::2], strict=True)
            yield from ((offset, file, line & 0xFFFFFF) for offset, line in rows)
            at += max(size, 12)

    def _read_inlinees(self, at: int, stop: int) -> None:
        has_more_files, at = unpack("I", self._data, at)[0], at + 4
        while at + 12 <= stop:
            inlinee, file, line = unpack("III", self._data, at)
            self._inlinees[inlinee] = file, line
            at += 12 + (4 + 4 * unpack("I", self._data, at + 12)[0] if has_more_files else 0)

    def _file(self, at: int) -> SourceFile:
        if at not in self._known:
            name, size, algorithm = unpack("IBB", self._data, self._files + at)
            (digest,) = unpack(f"{size}s", self._data, self._files + at + 6)
            self._known[at] = SourceFile(self._string(name), _ALGORITHMS.get(algorithm, ""), digest)
        return self._known[at]


def _annotated(annotations: bytes, file: int) -> Iterator[tuple[int, int, int, int]]:
    """The start, end and file of each piece of code, and how far its line is from the first."""
    operands, code, line = _compressed(annotations), 0, 0
    piece: tuple[int, int, int] | None = None
    while operation := next(operands, 0):
        operand, length = next(operands, 0), None
        match operation:
            case 1:
                code = operand
            case 3:
                code += operand
            case 4:
                if piece:
                    yield piece[0], piece[0] + operand, *piece[1:]
                code, piece = code + operand, None
            case 5:
                file = operand
            case 6:
                line += _signed(operand)
            case 11:
                code, line = code + (operand & 15), line + _signed(operand >> 4)
            case 12:
                code, length = code + next(operands, 0), operand
        if operation in (3, 11, 12):
            if piece:
                yield piece[0], code, *piece[1:]
            piece = code, file, line
            if length is not None:
                yield code, code + length, file, line
                piece = None


def _compressed(data: bytes) -> Iterator[int]:
    at = 0
    while at < len(data):
        if data[at] >= 0xE0:
            raise DamagedError("damaged: an inlined call has no valid extent")
        width, mask = next((x, y) for limit, x, y in _COMPRESSED if data[at] < limit)
        yield int.from_bytes(data[at : at + width], "big") & mask
        at += width


def _signed(number: int) -> int:
    return -(number >> 1) if number & 1 else number >> 1
