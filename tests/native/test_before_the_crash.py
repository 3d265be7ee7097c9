"""What a report shows of a crash's past: a throw, unflushed output, an unloaded library."""

import shutil

import pytest

from tests.harness import line_of

exhaustive = pytest.mark.exhaustive
TRACED = {"probes": [{"where": "main"}]}


def places(frames):
    return [f"{x.file.rpartition('/')[2]}:{x.line}" for x in frames if not x.library]


def values(frames):
    return {x.name: x for frame in reversed(frames) for x in frame.variables or ()}


def check_first_throw(report):
    (stack,) = report.failures[0].related
    assert places(stack.frames)[:2] == [line_of("rethrown.cpp", x) for x in ("THROW", "CALL")]
    return stack


def test_an_exception_from_another_thread_leads_with_its_first_throw(invivo, build):
    answer = invivo.run(command=[build("rethrown.cpp"), "future"], dump=True)
    stack = check_first_throw(answer.result)
    assert answer.text.splitlines()[1] == "  first thrown in another thread:"
    assert line_of("rethrown.cpp", "GET") in answer.text.partition("ended the program")[2]
    found = values(stack.frames)
    assert (found["doubled"].text, found["parcels"].text) == ("1400", "7")
    # Its characters were on the heap, and have been freed since.
    assert (found["label"].status, found["label"].note) == ("unreadable", "not kept")
    thrower = next(each for each in stack.frames if not each.library)
    assert "grams = 700" in invivo.inspect(target=answer.result.id, frame=thrower.index).text


@pytest.mark.parametrize(
    ("mode", "options"),
    [
        ("among-others with-a-handler", {}),
        ("again", TRACED),
        *(pytest.param(x, {}, marks=exhaustive) for x in ("destructor", "fiber", "crowd")),
    ],
)
def test_the_first_throw_is_that_of_the_same_object(invivo, build, mode, options):
    command = [build("rethrown.cpp"), *mode.split()]
    stack = check_first_throw(invivo.run(command=command, **options).result)
    assert (stack.title, values(stack.frames)["grams"].text) == ("first thrown", "700")


@pytest.mark.parametrize(
    ("mode", "has_a_note"),
    [
        ("made", False),
        pytest.param("forgotten", True, marks=exhaustive),
        pytest.param("direct", False, marks=exhaustive),
    ],
)
def test_no_other_throw_is_shown(invivo, build, mode, has_a_note):
    report = invivo.run(command=[build("rethrown.cpp"), mode]).result
    assert (report.failures[0].summary, report.failures[0].related) == (
        "uncaught std::range_error",
        (),
    )
    assert any("was not recorded" in each for each in report.notes) == has_a_note


@pytest.mark.parametrize(
    ("mode", "summary", "title"),
    [
        ("nested", "uncaught std::runtime_error", "caused by"),
        pytest.param("handler-aborts", "SIGABRT", "while handling", marks=exhaustive),
    ],
)
def test_the_exception_behind_a_failure(invivo, build, mode, summary, title):
    report = invivo.run(command=[build("rethrown.cpp"), mode]).result
    stack = check_first_throw(report)
    assert report.failures[0].summary == summary
    assert (stack.title, stack.message) == (f"{title} std::range_error", "too heavy")


@exhaustive
@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("clang++", ()),
        ("clang++", ("-stdlib=libc++", "-O2")),
        ("g++", ("-static-libstdc++",)),
        ("g++", ("-static-libstdc++", "-static-libgcc")),
        ("g++", ("-static-libstdc++", "-static-libgcc", "-no-pie")),
        ("g++", ("-fsanitize=address",)),
    ],
    ids=str,
)
def test_first_throws_in_other_builds(invivo, build, compiler, flags):
    program = build("rethrown.cpp", *flags, compiler=compiler)
    for mode in ("future", "again", "destructor", "nested"):
        # The second start of a file is not seen by the server.
        command = ["sh", "-c", f'"$0" none; "$0" {mode}', program]
        check_first_throw(invivo.run(command=command).result)


def output(report):
    return [each.text for each in report.output_tail]


def test_unflushed_output_goes_on_from_what_was_written(invivo, build):
    report = invivo.run(command=[build("unflushed.cpp"), "rows", "x9Tq27LmZ"]).result
    ending = ["password=<redacted>", "no end"]
    assert output(report) == [*(f"row {each}" for each in range(802, 1000)), *ending]
    written = sum(len(f"row {each}\n") for each in range(1000))
    assert report.output_bytes == written + len("password=x9Tq27LmZ\nno end\n")


def test_unflushed_output_of_each_kind_of_stream(invivo, build):
    report = invivo.run(command=[build("unflushed.cpp"), "streams"], **TRACED).result
    assert {(each.stream, each.text) for each in report.output_tail} == {
        ("stdout", "from wprintf"),
        ("stdout", "from cout"),
        ("stderr", "from clog"),
    }


@pytest.mark.parametrize(
    ("mode", "rest"),
    [
        ("fork", ["after the child"]),
        pytest.param("hang", [], marks=exhaustive),
        pytest.param("orphan", [], marks=exhaustive),
    ],
)
def test_what_a_fork_has_inherited_is_shown_once(invivo, build, mode, rest):
    command = [build("unflushed.cpp"), mode]
    if mode == "orphan":
        # The shell waits until the orphan has closed the pipe.
        command = ["sh", "-c", '{ "$0" "$1" 4>&1 >&3 | cat; } 3>&1', *command]
    report = invivo.run(command=command, timeout_s=1 if mode == "hang" else 30).result
    assert output(report) == ["before the fork", "in the child", *rest]


@exhaustive
def test_output_that_was_meant_for_a_file_is_left_out(invivo, build):
    report = invivo.run(
        command=["sh", "-c", 'exec "$0" fork > file', build("unflushed.cpp")]
    ).result
    assert (len(report.failures), output(report)) == (1, [])


@pytest.fixture
def plugin(build, tmp_path):
    def built(name, *flags):
        library = build("unloading.cpp", "-shared", "-fPIC", f"-DLIBRARY={name}", *flags)
        shutil.copy(library, tmp_path / f"lib{name}.so")
        return f"./lib{name}.so"

    return built


@pytest.mark.parametrize(
    ("mode", "others", "options", "reason"),
    [
        ("call", [], {}, "bell::ring(int) of libbell.so"),
        ("virtual", [], TRACED, "vtable for bell::Bell+16 of libbell.so"),
        pytest.param(
            "replaced", ["horn"], {}, "in an earlier build of libbell.so", marks=exhaustive
        ),
        pytest.param("variable", [], {}, "bell::volume of libbell.so", marks=exhaustive),
        pytest.param(
            *("call", ["horn"], {}),
            "horn::ring(int) of libhorn.so or bell::ring(int) of libbell.so",
            marks=exhaustive,
        ),
    ],
)
def test_an_address_in_an_unloaded_library_is_named(
    invivo, build, plugin, mode, others, options, reason
):
    command = [build("unloading.cpp"), mode, *map(plugin, ["bell", *others])]
    summary = invivo.run(command=command, **options).result.failures[0].summary
    assert summary.endswith(f" ({reason}, which dlclose has unloaded)")


def test_an_address_that_is_mapped_again_is_not_the_librarys(invivo, build, plugin):
    answer = invivo.run(command=[build("unloading.cpp"), "reused", plugin("bell")])
    assert answer.result.failures[0].summary.endswith(" (read-only)")


@exhaustive
def test_a_call_of_unloaded_code_that_also_crashes_the_sanitizer(invivo, build, plugin):
    command = [build("unloading.cpp", "-fsanitize=address"), "call", plugin("bell")]
    assert "bell::ring(int) of libbell.so" in invivo.run(command=command).result.failures[0].summary


@pytest.mark.parametrize("options", [{}, pytest.param(TRACED, marks=exhaustive)])
def test_a_leak_in_an_unloaded_library_has_its_lines(invivo, build, plugin, options):
    # The second library takes the same addresses, but has no call at that one.
    libraries = plugin("bell"), plugin("gong", "-DSHIFTED")
    command = [build("unloading.cpp", "-fsanitize=leak"), "leak", *libraries]
    frames = invivo.run(command=command, **options).result.failures[0].threads[0].user_frames
    assert places(frames)[:2] == [line_of("unloading.cpp", x) for x in ("RESERVE", "LOSE")]
    assert (frames[0].function, frames[0].module) == ("bell::reserve", "libbell.so")


@exhaustive
def test_a_leak_that_may_be_of_two_libraries_is_given_to_neither(invivo, build, plugin):
    command = [build("unloading.cpp", "-fsanitize=leak"), "leak", plugin("bell"), plugin("horn")]
    answer = invivo.run(command=command)
    assert "RESERVE" not in answer.text
    assert "(libhorn.so, libbell.so)" in answer.text


@pytest.mark.parametrize(
    ("sanitizer", "mode", "markers"),
    [
        ("address", "free", ["ERASE", "CLEAR", "TIDY", "BLAME", "START"]),
        pytest.param("thread", "race", ["COUNT", "SELL", "HIRE"], marks=exhaustive),
    ],
)
def test_a_sanitizers_other_stacks_have_all_the_users_frames(
    invivo, build, sanitizer, mode, markers
):
    command = ["setarch", "-R", build("culprits.cpp", f"-fsanitize={sanitizer}"), mode]
    answer = invivo.run(command=command)
    for text in (answer.text, invivo.inspect(target=answer.result.id).text):
        assert [x for x in markers if f"{line_of('culprits.cpp', x)} in " not in text] == []
        assert "/include/" not in text
        assert ".h:" not in text
    assert (answer.result.output_tail, answer.result.notes) == ((), ())


@exhaustive
def test_a_stack_that_the_sanitizer_has_cut_is_pointed_out(invivo, build):
    command = ["setarch", "-R", build("culprits.cpp", "-fsanitize=address"), "free"]
    answer = invivo.run(command=command, env={"ASAN_OPTIONS": "malloc_context_size=5"})
    assert "malloc_context_size=100" in answer.text
