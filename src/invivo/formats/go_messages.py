"""Parses the messages of failed Go tests. Go has no assertions, so it goes by convention."""

import re
from typing import NamedTuple

# Expected and actual values are not looked for in a longer message.
_MAX_COMPARED = 1 << 20
_ENTRY = re.compile(r"^    ([^\s:][^:\n]*):(\d{1,9}): ", re.MULTILINE)
_TESTIFY_LABEL = re.compile(r"^\t([A-Z][A-Za-z ]+): *\t", re.MULTILINE)
_TESTIFY_MARGIN = re.compile(r"\n\t +\t")
_TESTIFY_VALUES = re.compile(r"^expected ?: (.*)\nactual *: (.*)", re.MULTILINE | re.DOTALL)
_PLACE = re.compile(r"(\S.*):(\d{1,9})$", re.MULTILINE)
_EXAMPLE = re.compile(r"got:\n(.*)\nwant(?: \(unordered\))?:\n(.*)\n", re.DOTALL)
_STRING = re.compile(r'"(?:[^"\\\n]|\\.)*"?|`[^`]*`')
_WANT = re.compile(r"(?<![^\s(,;])(?:want(?:ed|s)?|expect(?:ed|ing|s)?)(?: *[:=]|\s)", re.I)
_GOT = re.compile(r"(?<![^\s(,;])(?:got|have|actual|received)(?: *[:=]|\s)", re.I)
_RESULT_OF_A_CALL = re.compile(r" (?:==?|=>|returned) ")
_LINKING_WORDS = ("but", "instead")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")


class Entry(NamedTuple):
    """One call of `t.Error`, `t.Fatal` or `t.Log`. Go does not say which of them it was."""

    text: str
    places: list[tuple[str, int]]  # Files and lines, the innermost first.
    expected: str | None = None
    actual: str | None = None
    is_a_check: bool = False  # It is worded like a failed check.


def entries(log: str) -> list[Entry]:
    parts = _ENTRY.split(_COLOUR.sub("", log))[1:]
    return [
        _entry(text.replace("\n        ", "\n").rstrip(), (file, int(line)))
        for file, line, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True)
    ]


def example(printed: str) -> Entry | None:
    """Parse what a failed example printed, and what its `// Output:` comment expects."""
    found = _EXAMPLE.match(printed, max(printed.find("got:\n"), 0))
    return found and Entry("its output differs", [], found[2].strip(), found[1].strip(), True)


def compared(text: str) -> tuple[str, str] | None:
    """The expected and the actual value, if the text names each of them once."""
    if len(text) > _MAX_COMPARED:
        return None
    # The words inside a string are part of a value.
    words = _STRING.sub(lambda found: "_" * len(found[0]), text)
    wants, gots = list(_WANT.finditer(words)), list(_GOT.finditer(words))
    if len(wants) != 1:
        return None
    gots = gots or list(_RESULT_OF_A_CALL.finditer(words, 0, wants[0].start()))
    if len(gots) != 1:
        return None
    want, got = wants[0], gots[0]
    first, second = (got, want) if got.start() < want.start() else (want, got)
    middle, end = _without_link(text[first.end() : second.start()]), text[second.end() :].strip()
    if words[second.start() - 1] == "(":
        end = end.removesuffix(")")
    expected, actual = (end, middle) if first is got else (middle, end)
    # As in "expected the total to be 3", where the value is only part of a sentence.
    is_a_sentence = re.search(r"(?:^| )to ", _STRING.sub("", expected))
    if is_a_sentence or not expected or not actual or expected == actual:
        return None
    return expected, actual


def _without_link(text: str) -> str:
    text = text.strip()
    for word in _LINKING_WORDS:
        text = text.removesuffix(f" {word}").removesuffix(f"\n{word}")
    return text.rstrip().rstrip(",;(").rstrip()


def _entry(text: str, place: tuple[str, int]) -> Entry:
    parts = _TESTIFY_LABEL.split(_TESTIFY_MARGIN.sub("\n", text))[1:]
    fields = {label: each.strip() for label, each in zip(parts[::2], parts[1::2], strict=True)}
    if "Error Trace" in fields and "Error" in fields:
        return _of_testify(fields, place)
    if values := compared(text):
        return Entry(text.strip(), [place], *values, is_a_check=True)
    return Entry(text.strip(), [place])


def _of_testify(fields: dict[str, str], place: tuple[str, int]) -> Entry:
    places = [(file, int(line)) for file, line in _PLACE.findall(fields["Error Trace"])]
    error = fields["Error"].partition("\n\nDiff:\n")[0]
    expected = actual = None
    if values := _TESTIFY_VALUES.search(error):
        error, expected, actual = error[: values.start()].rstrip(": \n"), values[1], values[2]
    if note := fields.get("Messages"):
        error = f"{note}: {error}"
    return Entry(error, places or [place], expected, actual, is_a_check=True)
