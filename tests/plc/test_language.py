"""The parser and the checker of Structured Text, and the XML under it."""

import pytest
from hypothesis import given
from hypothesis import strategies as some

from invivo.domains.plc.formats.st.analysis import Analysis
from invivo.domains.plc.formats.st.lexer import T, scan
from invivo.domains.plc.formats.st.pages import Kind, Page, Project, join, split
from invivo.domains.plc.formats.st.parser import parse
from invivo.domains.plc.formats.st.scopes import line_of
from invivo.formats.xml import tree
from invivo.formats.xml.editing import Editor

SHARED = """
TYPE Colour : (Red, Green) INT; END_TYPE
TYPE Point : STRUCT x, y : REAL; END_STRUCT END_TYPE
FUNCTION_BLOCK Base VAR_INPUT go : BOOL; END_VAR VAR_OUTPUT n : INT; END_VAR END_FUNCTION_BLOCK
FUNCTION_BLOCK Pump EXTENDS Base END_FUNCTION_BLOCK
"""
VARIABLES = """i : INT; r : LREAL; b : BOOL; s : STRING(20); p : Point; c : Colour; pump : Pump;
t : TON; at_ AT %IX0.1 : BOOL; q : POINTER TO Point; ref : REFERENCE TO INT; 计数 : WORD;
grid : ARRAY[1..2, 0..3] OF INT := [2(1), 3];"""
WORDS = """PROGRAM FUNCTION_BLOCK METHOD TYPE STRUCT VAR END_VAR END_TYPE END_STRUCT END_PROGRAM IF
THEN ELSE END_IF CASE OF END_CASE FOR TO DO END_FOR ARRAY POINTER INT a 中 1 T#1s 'x' ' (* *) { } //
( ) [ ] .. . , ; : := => ^ + NOT # %IX0"""


def findings(code, libraries=()):
    text = f"PROGRAM Main VAR {' '.join(VARIABLES.split())} END_VAR\n{code}\nEND_PROGRAM"
    pages = Page("main.st", text), Page("shared.st", SHARED)
    found = Analysis(Project(pages, libraries)).findings(pages[0])
    problems = [(line_of(text, each.offset) - 1, each.message) for each in found.problems]
    return problems, [each.message for each in found.unchecked]


@pytest.mark.parametrize(
    "code",
    [
        "i := 16#FF + 2#1010_0000 - INT#5; r := 1.5E-3 * i; b := 计数.3 XOR NOT b;",
        "s := 'it$'s (* no comment *)'; (* one (* in another *) *) /* third */ // last",
        "t(IN := b, PT := T#1h2m3s4ms, Q => b); b S= t.Q; b R= t.Q;",
        "CASE c OF Colour.Red, Green: ; ELSE RETURN; END_CASE CASE i OF -1..5: i := 0; END_CASE",
        "FOR i := 9 TO 0 BY -1 DO CONTINUE; END_FOR REPEAT EXIT; UNTIL b END_REPEAT",
        "q := ADR(p); q^.x := grid[1, i]; ref REF= i; PUMP(GO := TRUE); I := pump.N;",
        "IF b AND_THEN (i := i + 1) > 2 OR_ELSE b THEN r := TO_LREAL(i); END_IF;",
        "{IF defined(X)} nowhere := 1; {END_IF} c := Colour#Red;",
    ],
)
def test_dialects_have_no_false_error(code):
    assert findings(code) == ([], [])


@pytest.mark.parametrize(
    ("code", "line", "message"),
    [
        ("i := 1\ni := 2;", 1, "expected `;`"),
        ("i := 1;\nj := 2;", 2, "`j` is not declared"),
        ("p.z := 1;", 1, "Point has no member `z`"),
        ("q.x := 1;", 1, "dereference it with `^`"),
        ("pump(stop := TRUE);", 1, "no parameter `stop`"),
        ("t(IN := b, IN := b);", 1, "given twice"),
        ("i := 'one';", 1, "`i` takes INT, not"),
        ("p := 1;", 1, "takes Point"),
        ("IF s THEN ; END_IF", 1, "a condition takes BOOL"),
        ("i := 1;\n(* never closed", 2, "never closed"),
        ("IF b THEN\ni := 1;\nELSE IF i > 1 THEN\ni := 2;\nEND_IF\ni := 3;", 3, "ELSIF"),
    ],
)
def test_one_fault_is_one_error_at_its_line(code, line, message):
    ((at, reported),), _ = findings(code)
    assert at == line
    assert message in reported


def test_what_a_library_may_declare_is_unchecked():
    assert findings("i := F_Scale(LIMIT_HIGH);", ["Util"]) == ([], ["F_Scale", "LIMIT_HIGH"])
    assert findings("nowhere := 1;", ["Util"])[0] == [(1, "`nowhere` is not declared")]


@pytest.mark.parametrize("opener", ["(", "IF b THEN ", "NOT ", "grid[", "- "])
def test_depth_is_bounded(opener):
    problems, _ = findings(("" if "IF" in opener else "i := ") + opener * 50_000)
    assert problems


@given(
    some.lists(some.sampled_from([*WORDS.split(), "\n"]), max_size=40),
    some.sampled_from([None, *Kind]),
)
def test_any_text_is_parsed_and_checked(words, kind):
    page = Page("A", " ".join(words), kind)
    found = Analysis(Project((page,))).findings(page)
    assert all(0 <= each.offset <= len(page.text) for each in found.problems)
    assert set(parse(page.text, kind).problems) <= set(found.problems)


@given(some.text(some.characters(exclude_characters="\ufeff\x1a")))
def test_tokens_cover_all_but_space(text):
    tokens = list(scan(text))
    assert tokens[-1].kind is T.END
    assert all(text[each.start : each.stop] == each.text for each in tokens)
    assert "".join("".join(each.text for each in tokens).split()) == "".join(text.split())


@given(some.text("ab \n;"), some.text("ab \n;"))
def test_a_page_splits_into_what_it_was_joined_from(declaration, code):
    assert split(join(f"PROGRAM P{declaration}", code))[2:] == (f"PROGRAM P{declaration}", code)


@given(
    some.lists(some.sampled_from(["a", "\n", "]]>", "<", "&", "中", " ", '"'])).map("".join),
    some.sampled_from(["<b/>", "<b>x\r\n&#65;</b>", "<b><![CDATA[x\r\ny]]></b>"]),
)
def test_any_text_survives_in_xml(text, element):
    document = tree.parse(f"<a z = '1'>{element}<!-- kept --></a>".encode())
    editor = Editor(document)
    editor.set_text(document.root.children[0], text)
    editor.set(document.root, "y", text)
    result = editor.result()
    root = tree.parse(result).root
    assert (root.children[0].text, root.get("y")) == (text, text)
    assert result.startswith(b"<a z = '1' y=")
    assert result.endswith(b"<!-- kept --></a>")
