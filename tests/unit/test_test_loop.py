"""What the other tests and the benchmarks rely on: the cache of programs, samples and ratios."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.published import comparison, published_ratios
from tests import cache
from tests.harness import compile_command, require, samples


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setattr(cache, "CACHE", tmp_path / "cache")


def test_a_program_is_built_again_only_when_an_input_changes(native, put, tmp_path, monkeypatch):
    source = put("a b/main.c", '#include "outer.h"\nint main() { return INNER + FLAG; }\n')
    put("a b/outer.h", '#include "inner.h"\n')
    put("a b/inner.h", "#define INNER 1\n")
    require("gcc")

    def status_and_builds(flag):
        program = cache.build_program(
            "main", source, tmp_path / "out/main", lambda x: compile_command(source, x, flag)
        )
        assert program.stat().st_mtime >= source.stat().st_mtime
        return subprocess.run([program]).returncode, len(list(cache.CACHE.glob("*.ready")))

    assert status_and_builds("-DFLAG=10") == (11, 1)
    os.utime(source)
    assert status_and_builds("-DFLAG=10") == (11, 1)
    assert status_and_builds("-DFLAG=20") == (21, 2)
    put("a b/inner.h", "#define INNER 2\n")
    assert status_and_builds("-DFLAG=20") == (22, 3)
    monkeypatch.setattr(cache, "compiler_version", lambda compiler: "a later one")
    assert status_and_builds("-DFLAG=20") == (22, 4)


def test_workers_that_ask_at_once_share_one_build():
    builds = []

    def make(folder):
        builds.append(folder)
        subprocess.run([require("cp"), __file__, folder / "made"], check=True)

    def is_complete(_worker):
        return (cache.cached("shared", [], make) / "made").exists()

    with ThreadPoolExecutor(8) as workers:
        assert all(workers.map(is_complete, range(8)))
    assert len(builds) == 1


def test_a_build_that_failed_leaves_nothing_for_the_next():
    def fail(folder):
        (folder / "half").touch()
        raise ChildProcessError

    with pytest.raises(ChildProcessError):
        cache.cached("a", [], fail)
    assert os.listdir(cache.cached("a", [], lambda x: (x / "whole").touch())) == ["whole"]


def test_samples_fail_without_files(monkeypatch, tmp_path, put):
    monkeypatch.delenv("INVIVO_SAMPLES", raising=False)
    with pytest.raises(pytest.fail.Exception, match="set INVIVO_SAMPLES"):
        samples("*.e")
    monkeypatch.setenv("INVIVO_SAMPLES", str(tmp_path))
    with pytest.raises(pytest.fail.Exception, match=r"has no \*\.e"):
        samples("*.e")
    file = put("deep/a.e", "")
    assert samples("*.e", "*.ec") == [file]


def test_a_benchmark_is_compared_with_the_published_table():
    published = published_ratios()
    slower, new = comparison({"Detach": published["Detach"] * 1.5, "Other": 2}, published)
    assert slower.startswith(" +50%  Detach: ")
    assert new == "  new  Other: 2×"
