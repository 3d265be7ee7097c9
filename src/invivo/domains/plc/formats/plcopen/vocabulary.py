"""The elements that stand for the keywords of Structured Text."""

from invivo.domains.plc.formats.st.pages import Kind

VENDOR = "http://www.3s-software.com/plcopenxml/"
SECTIONS = {
    "localVars": "VAR",
    "inputVars": "VAR_INPUT",
    "outputVars": "VAR_OUTPUT",
    "inOutVars": "VAR_IN_OUT",
    "tempVars": "VAR_TEMP",
    "externalVars": "VAR_EXTERNAL",
    "globalVars": "VAR_GLOBAL",
}
QUALIFIERS = {
    "constant": "CONSTANT",
    "retain": "RETAIN",
    "nonretain": "NON_RETAIN",
    "persistent": "PERSISTENT",
}
POU_TYPES = {
    "program": Kind.PROGRAM,
    "functionBlock": Kind.FUNCTION_BLOCK,
    "function": Kind.FUNCTION,
}
KINDS = {
    "dataType": Kind.TYPE,
    "union": Kind.TYPE,
    "Interface": Kind.INTERFACE,
    "globalVars": Kind.GLOBALS,
    "Method": Kind.METHOD,
    "Property": Kind.PROPERTY,
    "GetAccessor": Kind.ACCESSOR,
    "SetAccessor": Kind.ACCESSOR,
    "action": Kind.ACTION,
    "transition": Kind.TRANSITION,
}
TYPE_TAGS = frozenset(
    {"BOOL", "BYTE", "WORD", "DWORD", "LWORD", "REAL", "LREAL", "TIME", "DATE", "DT", "TOD"}
    | {sign + size for sign in ("", "U") for size in ("SINT", "INT", "DINT", "LINT")}
)
# The order of sibling elements that the schema requires.
ORDER = (
    "fileHeader contentHeader dataTypes dimension returnType type baseType resource task",
    "types pous initialValue interface Inheritance",
    " ".join([*SECTIONS, "variable", "instances", "actions", "Methods"]),
    "pouInstance transitions Properties GetAccessor SetAccessor",
    "body accessVars configVars",
    "InterfaceAsPlainText",
    "addData",
    "documentation",
)
