"""The journal, stack traces and test declarations of JavaScript."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from invivo.formats.javascript.declarations import Declarations
from invivo.formats.javascript.stacks import Place, parse_stack, place_in_message
from invivo.targets.api.platform import Program
from invivo.targets.testing.collector import TestCollector
from invivo.targets.testing.frameworks.jest import Jest
from invivo.targets.testing.javascript.journal import parse_journal

SOURCE = r"""describe("one", () => {
  // it("same", () => {
  const close = /[)"]\)/, text = ")'";
  it("same", () => {});
  it.each`
    a    | b
    ${1} | ${f(2)}
  `("sums $a and $b", () => {});
});
describe.each([["x"]])("two %s", (name) => {
  it.concurrent.only(
    'same',
    () => /a/.test("b"),
  );
  test.skipIf(isSlow())('it\'s', () => {});
  test(`has ${name}`, () => {});
  test(names[0], () => {});
});
"""
JOURNAL = [
    {"begin": {"filters": []}},
    {"file": "/a.test.js", "tests": [{"key": 0, "titles": ["a"], "outcome": "unfinished"}]},
    {"file": "/a.test.js", "tests": [{"key": 0, "titles": ["a"], "outcome": "passed"}]},
    {"end": True},
]
JSON = st.recursive(
    st.none() | st.integers() | st.sampled_from(["passed", "\ud800", "a"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(
                ["tests", "file", "key", "titles", "outcome", "begin", "end", "errors"]
            ),
            inner,
        )
    ),
    max_leaves=8,
)


@pytest.mark.parametrize(
    ("titles", "line"),
    [
        (["one", "same"], 4),
        (["one", "sums 1 and 2"], 5),
        (["two x", "same"], 11),
        (["two x", "it's"], 15),
        (["two x", "has x"], 16),
        (["two x", "computed"], 17),
        (["one", "elsewhere"], None),
    ],
)
def test_a_declaration_is_found_by_its_titles(titles, line):
    found = Declarations(SOURCE).find(titles, 0, [])
    assert (found and found.line) == line


def test_the_stack_chooses_among_tests_with_computed_titles():
    source = "test(a, () => {\n  check();\n});\ntest(b, () => {\n  check();\n});\n"
    assert Declarations(source).find(["any"], 0, [5]).line == 4
    assert Declarations(source).find(["any"], 0, []) is None


@given(st.lists(st.sampled_from([*"()'\"`/\\\n,[", "it(", "it.each(", "'a'", "/*", "%s"])))
def test_any_source_gives_a_line_of_its_own_or_none(pieces):
    source = "".join(pieces)
    found = Declarations(source).find(["a"], 0, [1])
    assert found is None or "it" in source.split("\n")[found.line - 1]


def test_a_stack_has_paths_and_no_urls():
    stack = """Error: at noon
    at Cart.total [as sum] (/my (old) shop/cart.js:3:9)
    at async file:///my%20shop/a.mjs?v=1:7:1
    at /my (old) shop/b.js:8:2
    at new Promise (<anonymous>)
    at run (file:///C:/shop/a.mjs:2:1)
    at node:internal/timers:5:1 {"""
    assert parse_stack(stack) == [
        Place("Cart.total [as sum]", "/my (old) shop/cart.js", 3),
        Place("", "/my shop/a.mjs", 7),
        Place("", "/my (old) shop/b.js", 8),
        Place("run", "C:/shop/a.mjs", 2),
        Place("", "node:internal/timers", 5),
    ]


@pytest.mark.parametrize(
    "message",
    [
        "src/a.ts: Unexpected token (3:48)",
        "src/a.ts:3:48 - error TS1109: Expression expected.",
        "src/a.ts(3,48): error TS1109: Expression expected.",
        "  x Expression expected\n   ,-[src/a.ts:3:1]",
    ],
)
def test_a_compiler_names_the_place(message):
    assert place_in_message(message) == Place("", "src/a.ts", 3)


@settings(max_examples=30)
@given(st.lists(JSON, max_size=4))
def test_strange_records_do_not_hide_the_others(records):
    lines = map(json.dumps, [*records, *JOURNAL])
    journal = parse_journal("\n".join(lines).encode())
    assert journal.has_ended
    assert any(file.path == "/a.test.js" for file in journal.files)


def test_a_journal_that_is_cut_anywhere_did_not_finish():
    whole = "\n".join(map(json.dumps, JOURNAL)).encode()
    for length in [*range(0, len(whole), 7), len(whole)]:
        collector = TestCollector([Jest])
        program = Program(1, "/bin/node", ("node", "bin/jest.js"), "/", {}, 0)
        variable = collector.at_exec(program).env["INVIVO_TEST_JOURNAL"]
        with open(json.loads(variable)["path"], "wb") as file:
            file.write(whole[:length])
        run = collector.finish()
        collector.close()
        if length < len(whole):
            assert run.problems[0].startswith("jest did not finish")
    assert (run.counts, run.problems) == ({"passed": 1}, ())
