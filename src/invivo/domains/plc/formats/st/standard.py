"""The types, functions and function blocks that every project has."""

import re
from enum import Enum, auto


class TypeClass(Enum):
    """A group of types that are taken to convert to each other."""

    UNKNOWN = auto()
    BOOL = auto()
    INTEGER = auto()
    REAL = auto()
    STRING = auto()
    DURATION = auto()
    DATE = auto()
    ENUM = auto()
    ARRAY = auto()
    POINTER = auto()
    STRUCT = auto()
    INSTANCE = auto()
    NAMESPACE = auto()


def _table(rows: dict[TypeClass, str]) -> dict[str, TypeClass]:
    return {name: type_class for type_class, names in rows.items() for name in names.split()}


ELEMENTARY = _table(
    {
        TypeClass.BOOL: "BOOL BIT",
        TypeClass.INTEGER: "SINT INT DINT LINT USINT UINT UDINT ULINT BYTE WORD DWORD LWORD",
        TypeClass.REAL: "REAL LREAL",
        TypeClass.STRING: "STRING WSTRING",
        TypeClass.DURATION: "TIME LTIME",
        TypeClass.DATE: "DATE LDATE DT LDT TOD LTOD DATE_AND_TIME LDATE_AND_TIME TIME_OF_DAY "
        "LTIME_OF_DAY",
        TypeClass.UNKNOWN: "CHAR WCHAR XINT UXINT XWORD PVOID ANY ANY_BIT ANY_INT ANY_REAL ANY_NUM "
        "ANY_DATE ANY_STRING ANY_ELEMENTARY ANY_DERIVED ANY_MAGNITUDE",
    }
)
_FUNCTIONS = _table(
    {
        TypeClass.UNKNOWN: "ABS ADD SUB MUL DIV MOD MOVE AND OR XOR SHL SHR ROL ROR SEL MUX MIN "
        "MAX LIMIT ADR ADRINST BITADR REF INDEXOF INI TEST_AND_SET EXPT NULL ADD_TIME SUB_TIME "
        "ADD_TOD_TIME ADD_DT_TIME SUB_DATE_DATE SUB_TOD_TIME SUB_TOD_TOD SUB_DT_TIME SUB_DT_DT "
        "MULTIME DIVTIME CONCAT_DATE_TOD",
        TypeClass.BOOL: "GT GE EQ LE LT NE",
        TypeClass.INTEGER: "LEN FIND SIZEOF XSIZEOF TRUNC TRUNC_INT LOWER_BOUND UPPER_BOUND",
        TypeClass.REAL: "SQRT LN LOG EXP SIN COS TAN ASIN ACOS ATAN",
        TypeClass.STRING: "LEFT RIGHT MID CONCAT INSERT DELETE REPLACE",
    }
)
_CONVERSION = re.compile(r"(?:(\w+?)_)??TO_(\w+)")

# An input has the names of both the standard and CODESYS.
BLOCKS = "\n".join(
    f"FUNCTION_BLOCK {name} VAR_INPUT {inputs} END_VAR VAR_OUTPUT {outputs} END_VAR "
    "VAR M : BOOL; StartTime : TIME; END_VAR END_FUNCTION_BLOCK"
    for names, inputs, outputs in (
        ("TON TOF TP", "IN : BOOL; PT : TIME;", "Q : BOOL; ET : TIME;"),
        ("R_TRIG F_TRIG", "CLK : BOOL;", "Q : BOOL;"),
        ("SR", "S1, R, SET1, RESET : BOOL;", "Q1 : BOOL;"),
        ("RS", "S, R1, SET, RESET1 : BOOL;", "Q1 : BOOL;"),
        ("CTU", "CU, R, RESET : BOOL; PV : INT;", "Q : BOOL; CV : INT;"),
        ("CTD", "CD, LD, LOAD : BOOL; PV : INT;", "Q : BOOL; CV : INT;"),
        ("CTUD", "CU, CD, R, LD, RESET, LOAD : BOOL; PV : INT;", "QU, QD : BOOL; CV : INT;"),
    )
    for name in names.split()
)


def is_operator(key: str) -> bool:
    """Whether a name is reserved. The string and date functions are a library's, and are not."""
    type_class = _FUNCTIONS.get(key)
    if type_class is TypeClass.STRING or key in ("LEN", "FIND", "REF", "NULL"):
        return False
    return key in _FUNCTIONS or (not key.startswith("__") and built_in(key) is not None)


def built_in(key: str) -> TypeClass | None:
    """What a standard function, an operator or a type of that name gives."""
    if key.startswith("__"):
        return TypeClass.UNKNOWN
    conversion = _CONVERSION.fullmatch(key)
    if conversion and (conversion[1] or "ANY") in ELEMENTARY:
        return ELEMENTARY.get(conversion[2])
    return _FUNCTIONS.get(key) or ELEMENTARY.get(key)
