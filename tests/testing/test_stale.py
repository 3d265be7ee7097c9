"""A pass of something that was built before the change is no fix."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.harness import require

pytestmark = pytest.mark.usefixtures("native")

# Each program fails until the file `ready` is there, so that it passes without a rebuild.
MAIN_C = """#include <unistd.h>
#include "limit.h"
int part(void);
int main(void) { return access("ready", F_OK) ? LIMIT : 0; }
"""
MAIN_JAVA = """class Main {
    public static void main(String[] words) {
        System.exit(new java.io.File("ready").exists() ? 0 : 3);
    }
}
"""


@pytest.fixture
def shell(tmp_path):
    return lambda script: subprocess.run(["sh", "-ec", script], cwd=tmp_path, check=True)


@pytest.fixture
def doubt_after(invivo, put, tmp_path):
    """Runs the command, edits the file, and gives what `verify` says without a build."""

    def verified(command, edited, build=()):
        assert invivo.run(command=command).result.exit_status
        put("ready", "")
        put(edited, (tmp_path / edited).read_text() + "\n")
        return invivo.verify(build=list(build)).text

    return verified


def assert_stale(text, product, source):
    assert text.startswith(
        f"not_verified: the source is newer than the binary {product} ({source})"
    ), text


@pytest.mark.parametrize("flags", ["-g", ""])
def test_a_header_with_only_macros(put, shell, doubt_after, invivo, flags):
    put("include/limit.h", '#include "deeper.h"\n')
    put("include/deeper.h", "#define LIMIT 3\n")
    put("main.c", MAIN_C)
    build = f"cc {flags} -Iinclude main.c -o main"
    shell(build)
    assert_stale(doubt_after(["./main"], "include/deeper.h"), "main", "deeper.h")
    assert invivo.verify(build=build.split()).text.startswith("fixed")


def test_a_source_of_another_program_is_no_doubt(put, shell, doubt_after):
    put("limit.h", "#define LIMIT 3\n")
    put("main.c", MAIN_C)
    put("other.c", "int main(void) {}\n")
    shell("cc -g main.c -o main")
    assert doubt_after(["./main"], "other.c").startswith("fixed")


def test_an_old_object_in_a_new_link(put, shell, doubt_after):
    put("limit.h", "#define LIMIT 3\n")
    put("main.c", MAIN_C)
    shell("cc -g -c main.c && cc main.o -o main")
    text = doubt_after(["./main"], "limit.h", build=["cc", "main.o", "-o", "main"])
    assert_stale(text, "main.o", "limit.h")


def test_a_library_that_python_loads(put, shell, doubt_after):
    put("limit.h", "#define LIMIT 3\n")
    put("main.c", MAIN_C)
    shell("cc -g -shared -fPIC main.c -o libmain.so")
    script = "import ctypes; exit(ctypes.CDLL('./libmain.so').main())"
    assert_stale(doubt_after([sys.executable, "-c", script], "main.c"), "libmain.so", "main.c")


@pytest.mark.parametrize(
    ("arguments", "product"),
    [
        (["-cp", "out", "Main"], "Main.class"),
        pytest.param(["-jar", "lib/app.jar"], "app.jar", marks=pytest.mark.exhaustive),
        pytest.param(["-cp", "lib/*", "Main"], "app.jar", marks=pytest.mark.exhaustive),
    ],
)
def test_a_class_or_a_jar(runtimes, put, shell, doubt_after, arguments, product):
    put("src/Main.java", MAIN_JAVA)
    shell(f"{require('javac')} -d out src/Main.java")
    if product.endswith(".jar"):
        shell("mkdir lib && jar cfe lib/app.jar Main -C out .")
    assert_stale(doubt_after(["java", *arguments], "src/Main.java"), product, "Main.java")


def test_javascript_that_was_compiled_from_typescript(put, doubt_after, invivo, tmp_path):
    source = put("src/main.ts", "process.exit(require('fs').existsSync('ready') ? 0 : 3);\n")
    put("dist/main.js", source.read_text())
    text = doubt_after([require("node"), "dist/main.js"], "src/main.ts")
    assert_stale(text, "main.js", "main.ts")
    shutil.copyfile(source, tmp_path / "dist/main.js")
    assert invivo.verify().text.startswith("fixed")


def test_a_source_that_was_newer_before_the_report_is_only_a_note(put, shell, invivo, tmp_path):
    put("limit.h", "#define LIMIT 3\n")
    put("main.c", MAIN_C)
    shell("cc -g main.c -o main")
    os.utime(tmp_path / "main", (1, 1))
    invivo.run(command=["sh", "-c", "sleep 0.1; exec ./main"])
    put("ready", "")
    text = invivo.verify(build=[]).text
    assert text.startswith("fixed")
    assert "the source is newer than the binary main" in text


def test_a_jar_that_names_libraries_is_still_known_to_be_old(runtimes, put, shell, invivo):
    code = "class Main { public static void main(String[] a) { throw new Error(); } }\n"
    put("Main.java", code)
    put("manifest", "Class-Path: library.jar\n")
    shell(f"{require('javac')} -d out Main.java && jar cfme app.jar manifest Main -C out .")
    shell("touch -d '1 minute ago' app.jar && touch -d '30 seconds ago' Main.java")
    (failure,) = invivo.run(command=["java", "-jar", "app.jar"]).result.failures
    assert failure.threads[0].frames[0].stale
