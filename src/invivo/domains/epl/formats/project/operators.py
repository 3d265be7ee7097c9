"""The core commands that are written as operators."""

from typing import NamedTuple


class Operator(NamedTuple):
    """A binary operator. A lower `level` binds tighter. A run of one that `is_flat` is one call."""

    number: int
    sign: str
    printed: str
    level: int
    is_flat: bool = False


_ALL = (
    Operator(15, "*", "×", 2, True),
    Operator(16, "/", "÷", 2, True),
    Operator(17, "\\", "＼", 3, True),
    Operator(18, "%", "％", 4, True),
    Operator(19, "+", "＋", 5, True),
    Operator(20, "-", "－", 5, True),
    Operator(38, "=", "＝", 6),
    Operator(39, "<>", "≠", 6),
    Operator(40, "<", "＜", 6),
    Operator(41, ">", "＞", 6),
    Operator(42, "<=", "≤", 6),
    Operator(43, ">=", "≥", 6),
    Operator(44, "?=", "≈", 6),
    Operator(45, "且", "且", 7, True),
    Operator(46, "或", "或", 8, True),
)
BY_SIGN = {each.sign: each for each in _ALL}
BY_NUMBER = {each.number: each for each in _ALL}
TIGHTEST, LOOSEST = 1, 8
