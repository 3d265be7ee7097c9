"""Compares a value with the text that gdb's own `info locals` has for it."""

import re
import struct
from collections import Counter

from invivo.core.values import Kind, Status

_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)+'|[^"']""")
_REFERENCE = re.compile(r"(?:\(.*?&\) )?@?(?:(?<=@)0x[0-9a-f]+|<synthetic pointer>): ")
_ABSENT = re.compile(r"<optimized out>|<synthetic pointer>|<error|Cannot access")


def parts_of(text):
    """What is between the commas of `{a = 1, b = {2, 3}}`."""
    parts, depth = [""], 0
    for token in _TOKEN.findall(text[text.index("{") + 1 : -1]):
        depth += (token in "{<(") - (token in "}>)")
        if token == "," and not depth:
            parts.append("")
        else:
            parts[-1] += token
    return [each.strip() for each in parts]


def members_of(text):
    """With those of the bases and of anonymous members."""
    found = {}
    for part in parts_of(text):
        if base := re.match(r"(?:<.*?> = )?(?=\{)", part):
            found |= members_of(part[base.end() :])
        else:
            found.update([part.partition(" = ")[::2]])
    return found


class Comparison:
    """`counts` has the outcomes of the numbers, pointers and strings, and `wrong` says which."""

    def __init__(self):
        self.counts = Counter()
        self.wrong = []

    def add(self, path, value, text):
        text = text[found.end() :] if (found := _REFERENCE.match(text)) else text
        if value.status is Status.OK and value.kind is Kind.RECORD and text.startswith("{"):
            members = members_of(text)
            for each in value.children:
                if each.name in members:
                    self.add(f"{path}.{each.name}", each, members[each.name])
        elif value.status is Status.OK and value.kind is Kind.SEQUENCE and text.endswith("}"):
            for each, part in zip(value.children, parts_of(text), strict=False):
                self.add(path + each.name, each, re.sub(r"^\[\d+\] = ", "", part))
        else:
            self.counts[outcome := _outcome(value, text)] += 1
            if outcome == "wrong":
                self.wrong.append(
                    f"{path} is {text[:80]}, not {value.text or value.status!r} {value.note}"
                )


def _outcome(value, text):
    if value.status is not Status.OK:
        if _ABSENT.search(text):
            return "missing in both"
        # gdb shows what is in the memory, whether or not that is a value.
        return "withheld" if value.note.startswith(("not yet", "not valid")) else "wrong"
    if text.startswith("<error reading"):
        # A pretty-printer has followed the pointer to an object that is not constructed.
        return "not compared"
    if "<synthetic pointer>" in text and value.kind in (Kind.POINTER, Kind.NULL):
        is_equal = value.text == "(no address)"
    elif value.kind in (Kind.POINTER, Kind.NULL) and (found := re.search(r"0x[0-9a-f]+", text)):
        address = re.match(r"0x[0-9a-f]+", value.text)
        is_equal = found[0] == (address[0] if address else "0x0")
    elif value.kind is Kind.TEXT and (found := re.match(r'"([^"\\]*)', text)):
        is_equal = value.text[: len(found[1])] == found[1][: len(value.text)]
        is_equal &= bool(value.text) == bool(found[1]) or text.startswith('"\\')
    elif value.kind in (Kind.SCALAR, Kind.CHARACTER):
        is_equal = _is_same_scalar(value, text)
    elif _ABSENT.match(text) and value.kind in (Kind.POINTER, Kind.NULL, Kind.TEXT):
        is_equal = False
    else:
        return "not compared"
    return "equal" if is_equal else "wrong"


def _is_same_scalar(value, text):
    ours, theirs = value.text.split()[0], text.split()[0]
    if re.fullmatch(r"-?\d+\.\d+(?:e.*)?|.*\de[-+]\d+", ours) and not _ABSENT.match(text):
        layout = "f" if "float" in value.type else "d"
        return struct.pack(layout, float(ours)) == struct.pack(layout, float(theirs))
    return ours == theirs
