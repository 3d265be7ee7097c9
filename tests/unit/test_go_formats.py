"""What is read of Go's commands, test messages and reports."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from invivo.engines.gotest.events import MARKER, JsonEvents, MarkedEvents
from invivo.engines.gotest.transcript import Transcript
from invivo.formats import go_commands, go_journal, go_messages, go_races, tracebacks

RACE = """\
==================
WARNING: DATA RACE
Write at 0x00c000096198 by goroutine 7:
  app.(*Tally).Add()
      /my work/tally.go:10 +0xc4

Previous read at 0x00c000096198 by main goroutine:
  [failed to restore the stack]

Goroutine 7 (running) created at:
  main.main()
      /my work/main.go:5 +0x164
==================""".splitlines()
PANIC = ["panic: boom", "", "goroutine 6 [running]:", "app.f(0x1)", "\t/app/f.go:3 +0x1d"]
MARKED = [
    f"{MARKER}=== RUN   TestA\n",
    f"{MARKER}=== RUN   TestA/b\n",
    "    a_test.go:4: got 1, want 2\n",
    f"printed{MARKER}--- FAIL: TestA/b (0.00s)\n",
    f"{MARKER}=== NAME  TestA\n",
    f"{MARKER}--- FAIL: TestA (0.00s)\n",
    f"{MARKER}FAIL\n",
]


def transcript_of(lines, events, lists_packages=False):
    transcript = Transcript(is_verbose=False, lists_packages=lists_packages)
    for event in [*(each for line in lines for each in events.read(line)), *events.end(1)]:
        transcript.handle_event(event)
    transcript.end(1)
    return "".join(transcript.stdout), "".join(transcript.journal).encode()


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("got 3, want 4", ("4", "3")),
        ("Sum(1, 2) = 4; want 3", ("3", "4")),
        ("Sum(a = 1): got: [1 2] want: [1 3]", ("[1 3]", "[1 2]")),
        ("size: expected 3 but got 4", ("3", "4")),
        ("Expected: 3, Actual: 4", ("3", "4")),
        ("got 3 (want 4)", ("4", "3")),
        ("got=3, want=4", ("4", "3")),
        ("text\nhave a\nb\nwant a\nc", ("a\nc", "a\nb")),
        ('Quote() = "we got, want", wanted "x"', ('"x"', '"we got, want"')),
        ("mismatch (-want +got):\n- 1\n+ 2", None),
        ("got 1, want 2; got 3, want 4", None),
        ("expected the total to be 3, got 4", None),
        ("a = 1, b = 2, want 3", None),
        ("unexpected error, got EOF", None),
        ("got 3, want 3", None),
        ("expected an error", None),
    ],
)
def test_expected_and_actual(text, values):
    assert go_messages.compared(text) == values


@pytest.mark.parametrize(
    ("words", "packages", "rest"),
    [
        ("-run X -v ./a ./b -count=1", ["./a", "./b"], []),
        ("-tags slow", [], []),
        ("-update ./a", [], []),
        ("./a -v word -c", ["./a"], ["word", "-c"]),
        (". -args -c", ["."], ["-args", "-c"]),
    ],
)
def test_packages_are_told_from_other_arguments(words, packages, rest):
    arguments = go_commands.parse(words.split())
    assert (arguments.packages, arguments.rest, arguments.value("c")) == (packages, rest, "")


def test_the_last_flag_counts():
    arguments = go_commands.parse(["-v", "--test.v=false", "-run", "A", "-run=B"])
    assert (arguments.value("v"), arguments.value("run")) == ("", "B")


@given(st.lists(st.sampled_from(["-run", "-v", "-x=1", "-own", "./a", "--", "-", ""])))
def test_no_argument_is_lost(words):
    arguments = go_commands.parse(words)
    kept = [*arguments.words_without(), *arguments.packages, *arguments.rest]
    assert sorted(kept) == sorted(words)


def test_a_race_has_its_stacks_and_its_lines():
    (race,) = go_races.races(["before", *RACE, "after"])
    assert race.lines == range(1, len(RACE) + 1)
    assert [(each.title, [x[:3] for x in each.frames]) for each in race.stacks] == [
        ("write by goroutine 7", [("app.(*Tally).Add", "/my work/tally.go", 10)]),
        ("previous read by main goroutine", []),
        ("goroutine 7 created", [("main.main", "/my work/main.go", 5)]),
    ]


def test_each_package_has_its_own_panic():
    found = tracebacks.go([*PANIC, "FAIL\tone", *PANIC])
    assert [each.lines for each in found] == [range(5), range(6, 11)]


@given(st.lists(st.sampled_from(RACE) | st.text(max_size=8), max_size=30))
def test_races_stay_inside_the_output(lines):
    assert all(0 <= x.lines.start < x.lines.stop <= len(lines) for x in go_races.races(lines))


@given(st.lists(st.sampled_from(["    a.go:1: ", "got ", "want ", "\n", '"', "\tError: \t", "x"])))
def test_a_value_is_part_of_its_message(pieces):
    for entry in go_messages.entries("".join(pieces)):
        assert all(each is None or each in entry.text for each in (entry.expected, entry.actual))


def test_a_journal_that_is_cut_anywhere_has_no_status():
    text, journal = transcript_of(MARKED, MarkedEvents("app"))
    assert text == (
        "printed--- FAIL: TestA (0.00s)\n    --- FAIL: TestA/b (0.00s)\n"
        "        a_test.go:4: got 1, want 2\nFAIL\n"
    )
    assert go_journal.parse(journal).status == 1
    assert {go_journal.parse(journal[:end]).status for end in range(len(journal) - 1)} == {None}
    assert go_journal.parse(b"[1]\n" + journal).status is None


@given(st.lists(st.sampled_from(MARKED) | st.text(max_size=8), max_size=20))
def test_any_output_gives_a_whole_journal(lines):
    assert go_journal.parse(transcript_of(lines, MarkedEvents("app"))[1]).status == 1


def test_a_build_failure_before_go_1_24():
    text, journal = transcript_of(["FAIL\tapp [build failed]\n"], JsonEvents(), lists_packages=True)
    assert text == "FAIL\tapp [build failed]\nFAIL\n"
    assert [(x.name, x.state) for x in go_journal.parse(journal).packages] == [("app", "fail")]
