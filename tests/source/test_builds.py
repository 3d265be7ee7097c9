import shutil
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from invivo.formats.build_output import BuildReader
from tests.harness import EXAMPLES, PROGRAMS, require
from tests.runtimes import ENGINES
from tests.source.anchors import anchor_of, replace

pytestmark = pytest.mark.usefixtures("native")

BAD_C = "int main(void) {\n  int unused;\n  return missing;\n}\n"
UNLINKED = "int gone(void);\nint main(void) {\n  return gone();\n}\n"
CMAKE = "cmake_minimum_required(VERSION 3.10)\nproject(a C)\nadd_executable(a src/a.c)\n"
CARGO = '[package]\nname = "a"\nversion = "0.1.0"\n'


def read(output):
    reader = BuildReader(lambda name, folders: name)
    for line in output.splitlines():
        reader.feed(line)
    return [(x.file, x.line, x.severity, x.code, x.message) for x in reader.finish()]


@pytest.mark.parametrize(
    ("files", "command", "first", "part"),
    [
        ({"a b.c": BAD_C}, ["gcc", "-Wall", "a b.c"], "a b.c:3:10", "undeclared"),
        ({"a.c": BAD_C}, ["clang", "-fcolor-diagnostics", "a.c"], "a.c:3:10", "undeclared"),
        ({"a.c": UNLINKED}, ["gcc", "-g", "a.c"], "a.c:3", "undefined reference to `gone'"),
        ({"a.c": UNLINKED}, ["gcc", "a.c"], "a.c", "undefined reference to `gone'"),
        ({"a.c": "int main() {}"}, ["gcc", "a.c", "-lnone"], "", "cannot find -lnone"),
        (
            {"A.java": "class A {\n  int f() { return y; }\n}"},
            ["javac", "A.java"],
            "A.java:2",
            "variable y",
        ),
        (
            {"a.py": "x = 1\ndef f(:\n"},
            [sys.executable, "-m", "py_compile", "a.py"],
            "a.py:2",
            "Syntax",
        ),
        (
            {"Makefile": "all:\n\t$(MAKE) -C src a\n", "src/a.c": BAD_C},
            "make",
            "src/a.c:3:10",
            "missing",
        ),
        ({"Makefile": "all:\n  true\n"}, "make", "Makefile:2", "missing separator"),
        ({"CMakeLists.txt": CMAKE, "src/a.c": BAD_C}, "cmake", "src/a.c:3:10", "undeclared"),
        ({"CMakeLists.txt": CMAKE}, "cmake", "CMakeLists.txt:3", "Cannot find source file"),
        (
            {"Cargo.toml": CARGO, "src/main.rs": 'fn main() {\n    let _x: u32 = "a";\n}\n'},
            "cargo",
            "src/main.rs:2:19",
            "expected `u32`, found `&str` [E0308]",
        ),
        (
            {"go.mod": "module a\n", "b/b.go": "package b\n\nvar X = y\n"},
            "go",
            "b/b.go:3:9",
            "undefined: y",
        ),
    ],
)
def test_the_first_cause_comes_first(invivo, put, files, command, first, part):
    is_detected = isinstance(command, str)
    require(command if is_detected else command[0])
    for name, content in files.items():
        put(name, content)
    head, cause, *_ = invivo.build(command=None if is_detected else command).text.splitlines()
    assert head.startswith(f"failed: {command if is_detected else ''}")
    assert cause.startswith(f"  {first}: error: " if first else "  error: ")
    assert part in cause


def test_an_error_can_be_edited_at_once_and_verify_builds_what_is_stale(invivo, put):
    require("cmake")
    put("CMakeLists.txt", CMAKE), put("src/a.c", "int main(void) {\n  return *(int *)0;\n}\n")
    assert invivo.build(path="src/a.c").text.startswith("passed: cmake --build build in ")
    assert invivo.run(command=["build/a"]).text.startswith("crashed")
    replace(invivo, "src/a.c", "return", "  return zero;")
    text = invivo.verify().text
    assert text.startswith("build_failed: cmake --build build exited with status 2\n  src/a.c:2:10")
    assert invivo.verify(build=[]).text.startswith("same_failure")
    anchor = anchor_of(text, "zero")
    invivo.edit(path="src/a.c", edits=[[anchor, anchor, "  return 0;"]])
    assert invivo.verify().text.startswith("fixed")


def test_verify_leaves_a_makefile_alone_that_the_run_does_not_need(invivo, put, tmp_path):
    put("Makefile", "deploy:\n\ttouch deployed\n"), put("a.py", "1 / 0\n")
    invivo.run(command=[sys.executable, "a.py"])
    put("a.py", "1\n")
    assert invivo.verify().text.startswith("fixed")
    assert not (tmp_path / "deployed").exists()


@pytest.mark.slow
@pytest.mark.exhaustive
def test_maven(invivo, put, tmp_path):
    require("mvn")
    shutil.copy(PROGRAMS / "maven/pom.xml", tmp_path)
    put(".mvn/maven.config", f"--offline\n-Dmaven.repo.local={ENGINES}/maven\n")
    file = put("src/main/java/A.java", "class A {\n  int x = y;\n}\n")
    head, cause, *_ = invivo.build().text.splitlines()
    assert head.endswith("; 1 error")
    assert cause == "  src/main/java/A.java:2:11: error: cannot find symbol: variable y"
    file.write_text("class A { public static void main(String[] a) { a[0].trim(); } }")
    assert invivo.build().text.startswith("passed")
    assert invivo.run(command=["java", "-cp", "target/classes", "A"]).text.startswith("crashed")
    file.write_text("class A { public static void main(String[] a) {} }")
    assert invivo.verify().text.startswith("fixed")


def test_what_is_not_recognised_or_not_known(session, put):
    assert session().build().text.startswith("unknown: no CMakeLists.txt, Makefile")
    put("invivo.toml", 'build = ["sleep", "60"]\n[limits]\nbuild_timeout_s = 2\n')
    invivo = session()
    assert invivo.build().text.startswith("unknown: sleep 60 was ended at its timeout")
    text = invivo.build(command=["sh", "-c", "seq 5000; echo out of luck; exit 3"]).text
    assert text.startswith("failed: ")
    assert text.endswith("  | out of luck")
    lying = ["sh", "-c", "echo 'a.c:1:1: error: no'"]
    assert invivo.build(command=lying).text.startswith("unknown: ")
    assert invivo.refusal("build", command=["no-such-compiler"]).startswith("not_found")


@pytest.mark.slow
def test_an_error_in_the_middle_of_a_flood(invivo):
    warnings = "seq -f 'a.c:%g:1: warning: unused [-Wunused]' 30000"
    script = f"{warnings}; echo 'b.c:7:2: error: the cause'; {warnings}; exit 1"
    text = invivo.build(command=["sh", "-c", script]).text
    assert text.splitlines()[1] == "  b.c:7:2: error: the cause"
    assert "only the first 500 warnings are counted" in text


def test_msvc_lld_and_other_languages():
    output = r"""
C:\src\my app\a.cpp(12,5): error C2065: 'x': undeclared identifier [C:\src\a.vcxproj]
  1>a.cpp(3): warning C4101: 'y': unreferenced local variable
a.cpp(1): fatal error C1083: Cannot open include file: 'b.h': No such file or directory
a.obj : error LNK2019: unresolved external symbol f referenced in function main
a.exe : fatal error LNK1120: 1 unresolved externals
ld.lld: error: undefined symbol: gone
>>> referenced by a.c:3 (/src/a.c:3)
clang: error: linker command failed with exit code 1 (use -v to see invocation)
b.c:4:2: 错误：‘x’未声明
a.cpp:9:7:   required from here
/usr/include/c++/12/bits/stl_algo.h:1938:50: error: no match for 'operator-'
"""
    assert [each[:4] for each in read(output)] == [
        (r"C:\src\my app\a.cpp", 12, "error", "C2065"),
        ("a.cpp", 3, "warning", "C4101"),
        ("a.cpp", 1, "error", "C1083"),
        ("a.obj", None, "error", "LNK2019"),
        ("/src/a.c", 3, "error", ""),
        ("b.c", 4, "error", ""),
        ("/usr/include/c++/12/bits/stl_algo.h", 1938, "error", ""),
    ]
    assert read(output)[0][4] == "'x': undeclared identifier"
    assert read(output)[-1][4].endswith("(required from a.cpp:9)")


@given(st.lists(st.sampled_from([*"a.c:(), \n[]|^9", "error", "warning", " --> ", ".go:", "ld: "])))
def test_any_output_is_read_and_hides_no_later_error(pieces):
    assert ("z.c", 7, "error", "", "cause") in read("".join(pieces) + "\nz.c:7:1: error: cause")


@pytest.mark.parametrize(
    ("example", "build", "run", "faulty", "mended"),
    [
        (
            "bank.cpp",
            ["g++", "-g", "bank.cpp", "-o", "bank"],
            ["./bank"],
            "account->balance -= amount",
            "    if (account)\n        account->balance -= amount;",
        ),
        (
            "orders.py",
            [sys.executable, "-m", "py_compile", "orders.py"],
            [sys.executable, "orders.py"],
            "COUPONS.get",
            "    percent = COUPONS.get(order.coupon, 0)",
        ),
        (
            "Shelf.java",
            ["javac", "-g", "Shelf.java"],
            ["java", "Shelf"],
            "i <= boxes",
            "        for (int i = 0; i < boxes.size(); i++) {",
        ),
    ],
    ids=["c++", "python", "java"],
)
@pytest.mark.slow
def test_from_fault_to_fix(session, runtimes, tmp_path, example, build, run, faulty, mended):
    require(build[0])
    shutil.copy(EXAMPLES / example, tmp_path)
    client = session(toolsets=frozenset({"debug", "source"}))
    assert client.build(command=build).text.startswith("passed")
    assert f"{example}:" in client.run(command=run).text
    assert client.verify().text.startswith("same_failure")
    assert replace(client, example, faulty, mended).text.startswith(f"edited {example}")
    assert client.build(command=build).text.startswith("passed")
    assert client.verify().text.startswith("fixed")
