"""Formats a declaration that is stored as elements."""

from invivo.domains.plc.formats.plcopen.vocabulary import QUALIFIERS, SECTIONS
from invivo.domains.plc.formats.st.pages import DIVIDER, Kind
from invivo.formats.xml.tree import Element

_INDENT = "    "
_NOTHING = Element("", {}, 0, None)


def declaration(element: Element, kind: Kind, name: str) -> str:
    face = element.first("interface") or element
    lines = _comments(prose(face.first("documentation") or element.first("documentation")))
    lines += _pragmas(face)
    if kind is Kind.TYPE:
        return "\n".join([*lines, *_definition(element, name), "END_TYPE"])
    if kind is Kind.GLOBALS:
        blocks = element.all("addData/data/MixedAttrsVarList/globalVars") or [element]
        if element.tag != "globalVars":
            lines, blocks = [], [x for x in element.all("globalVars") if not x.get("name")]
    else:
        access = face.first("addData/data/AccessModifiers") or _NOTHING
        words = [x.upper() for x, is_set in access.attributes.items() if is_set == "true"]
        if kind is not Kind.ACCESSOR:
            words = [kind, *words, name]
        if returned := face.first("returnType"):
            words += [":", _type(returned)]
        if words:
            lines.append(" ".join(words + _inheritance(face)))
        blocks = [each for each in face.children if each.tag in SECTIONS]
    for block in blocks:
        flags = [word for flag, word in QUALIFIERS.items() if block.get(flag) in ("true", "1")]
        lines += [" ".join([SECTIONS[block.tag], *flags]), *_variables(block), "END_VAR"]
    return "\n".join(lines)


def prose(holder: Element | None) -> str:
    """The text in an element's XHTML."""
    return "".join(x.text for x in holder.walk() if not x.children) if holder else ""


def _optional(template: str, value: str) -> str:
    return template.format(value) if value else ""


def _inheritance(holder: Element) -> list[str]:
    bases = holder.first("Inheritance", "addData/data/Inheritance") or _NOTHING
    listed = ((tag, [x.text.strip() for x in bases.all(tag)]) for tag in ("Extends", "Implements"))
    return [f"{tag.upper()} {', '.join(names)}" for tag, names in listed if names]


def _definition(element: Element, name: str) -> list[str]:
    head = " ".join(["TYPE", name, *_inheritance(element), ":"])
    base, initial = element.first("baseType") or _NOTHING, _initial(element)
    if element.tag == "union":
        return [head, "UNION", *_variables(element), "END_UNION"]
    if struct := base.first("struct"):
        return [head, "STRUCT", *_variables(struct), "END_STRUCT"]
    if not (enum := base.first("enum")):
        return [f"{head} {_type(base)}{initial};"]
    documented = element.all("addData/data/EnumValueDocumentation/EnumValue")
    notes = {prose(x.first("Name")): prose(x.first("Documentation")) for x in documented}
    values, lines = enum.all("values/value"), []
    for each in values:
        line = _enum_value(each) if each is values[-1] else f"{_enum_value(each)},"
        lines += _commented([], line, notes.get(each.get("name"), ""))
    return [head, "(", *lines, f"){_enum_base(enum)}{initial};"]


def _variables(block: Element) -> list[str]:
    lines = []
    for each in block.all("variable"):
        address = _optional(" AT {}", each.get("address"))
        given = [
            " := ".join(filter(None, (prose(x.first("Name")), prose(x.first("Value")))))
            for x in each.all("addData/data/InputAssignments/InputAssignment")
        ]
        typed = _type(each.first("type") or _NOTHING) + (f"({', '.join(given)})" if given else "")
        line = f"{each.get('name')}{address} : {typed}{_initial(each)};"
        lines += _commented(_pragmas(each), line, prose(each.first("documentation")))
    return lines


def _commented(pragmas: list[str], line: str, documentation: str) -> list[str]:
    comments = _comments(documentation)
    if len(comments) == 1:
        line = f"{line} {comments.pop()}"
    return [_INDENT + each for each in (*comments, *pragmas, line)]


def _comments(text: str) -> list[str]:
    lines = text.rstrip().lstrip("\n").replace("\r", "").split("\n") if text.strip() else []
    comments = (f"// {each.removeprefix(' ')}".rstrip() for each in lines)
    return [f"{each}." if each == DIVIDER else each for each in comments]


def _pragmas(holder: Element) -> list[str]:
    return [
        f"{{attribute '{x.get('Name')}'" + _optional(" := '{}'", x.get("Value")) + "}"
        for x in holder.all("addData/data/Attributes/Attribute")
    ]


def _type(holder: Element) -> str:
    found = holder.first("*") or _NOTHING
    base = _type(inner) if (inner := found.first("baseType")) else ""
    ranges = (f"{x.get('lower')}..{x.get('upper')}" for x in found.children if x is not inner)
    match found.tag:
        case "derived":
            return found.get("name")
        case "string" | "wstring":
            return found.tag.upper() + _optional("({})", found.get("length"))
        case "array":
            return f"ARRAY[{', '.join(ranges)}] OF {base}"
        case "pointer":
            return f"POINTER TO {base}"
        case "subrangeSigned" | "subrangeUnsigned":
            return f"{base}({', '.join(ranges)})"
        case "enum":
            return f"({', '.join(map(_enum_value, found.all('values/value')))}){_enum_base(found)}"
        case "struct":
            return "\n".join(["STRUCT", *_variables(found), "END_STRUCT"])
    return found.tag


def _enum_value(value: Element) -> str:
    return value.get("name") + _optional(" := {}", value.get("value"))


def _enum_base(enum: Element) -> str:
    return f" {_type(base)}" if (base := enum.first("baseType")) else ""


def _initial(holder: Element) -> str:
    value = _value(holder.first("initialValue") or _NOTHING)
    if value[:1] not in "'" and holder.first("type/string") and _is_of_beremiz(holder):
        # It adds the quotes when it compiles.
        value = f"'{value}'"
    return _optional(" := {}", value)


def _is_of_beremiz(element: Element) -> bool:
    if element.tag == "project":
        return bool(element.get("xmlns:xhtml"))
    return bool(element.parent and _is_of_beremiz(element.parent))


def _value(holder: Element) -> str:
    found = holder.first("*") or _NOTHING
    if found.tag == "structValue":
        fields = (f"{each.get('member')} := {_value(each)}" for each in found.children)
        return f"({', '.join(fields)})"
    if found.tag != "arrayValue":
        return found.get("value")
    items = ((each.get("repetitionValue"), _value(each)) for each in found.children)
    return f"[{', '.join(x if times in ('', '1') else f'{times}({x})' for times, x in items)}]"
