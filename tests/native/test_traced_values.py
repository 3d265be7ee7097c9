"""A trace shows the arguments and results that the compiler passed, or says that it cannot."""

import os

import pytest

from invivo.core.values import Status
from invivo.formats.symbol_names import plain_name, without_template_arguments
from tests.harness import compile_program, gist
from tests.native.passed_types import Cpp, Rust, is_right

exhaustive = pytest.mark.exhaustive


@pytest.mark.parametrize(
    ("language", "compiler", "flags", "count", "least"),
    [
        (Rust, None, (), 60, 0.85),
        (Cpp, None, (), 24, 0.8),
        pytest.param(Rust, None, (), 400, 0.85, marks=exhaustive),
        pytest.param(Rust, None, ("-O", "-Zmerge-functions=disabled"), 200, 0.1, marks=exhaustive),
        pytest.param(Cpp, None, ("-O2", "-fno-ipa-icf"), 100, 0.7, marks=exhaustive),
        pytest.param(Cpp, "clang++", ("-std=c++20",), 100, 0.6, marks=exhaustive),
        pytest.param(Cpp, "clang++", ("-std=c++20", "-stdlib=libc++"), 100, 0.5, marks=exhaustive),
    ],
)
def test_random_types(invivo, tmp_path, monkeypatch, language, compiler, flags, count, least):
    monkeypatch.setenv("RUSTC_BOOTSTRAP", "1")
    program = language(int(os.environ.get("INVIVO_SEED", count)), count)
    source = tmp_path / f"passing{program.SUFFIX}"
    source.write_text(program.source())
    binary = compile_program(source, tmp_path / "passing", *flags, compiler=compiler)
    calls = invivo.run(command=[binary], trace=["echo_*"], timeout_s=120).result.trace.calls
    wrong, read = [], []
    for call, (name, sample) in zip(calls, program.calls(), strict=True):
        assert call.function.endswith(name)
        given = {each.name: each for each in call.arguments}
        pairs = (given.get("value"), sample.shown), (given.get("after"), "77")
        for value, shown in (*pairs, (call.result, sample.shown)):
            read.append(value is None or value.status is Status.OK)
            if value and not is_right(value, shown):
                wrong.append(f"{value.type}: {sample.literal} in {gist(call)}")
    assert not wrong
    assert sum(read) >= least * len(read)


def test_clones_templates_and_unnamed_parameters(invivo, build):
    names = ["fee", "total", "ignored", "larger", "Box::get", "title", "second", "either"]
    calls = invivo.run(command=[build("clones.cpp", "-O3")], trace=names).result.trace.calls
    changed = "<unsupported: the optimiser has changed how it is passed>"
    assert list(map(gist, calls)) == [
        f"total(line={changed}) → 1203",
        "fee(cents=1203, percent=7) → 84",
        "fee(cents=1, percent=7) → 0",
        f"ignored(line={changed}) → <optimized_out: the optimiser may have removed it>",
        "larger<int>(a=1, b=5) → 5",
        "larger<double>(a=1.5, b=0.5) → 1.5",
        "Box<long>::get(this=0x… → {held = 41}) → 41",
        'title(page=1) → "page 1"',
        "second(2.5, 1, on=true) → 3",
        "either(wanted?=1, wanted?=9) → 9",
    ]


@pytest.mark.parametrize(
    ("symbol", "plain", "bare"),
    [
        ("tax.constprop.0.isra.0", "tax", "tax"),
        ("label[abi:cxx11](int)", "label", "label"),
        ("unsigned int ns::max<int>(int, int) [clone .isra.0]", "ns::max<int>", "ns::max"),
        (
            "std::pair<a, b> Box<f<1> >::get<void (*)()>() const",
            "Box<f<1> >::get<void (*)()>",
            "Box::get",
        ),
        ("(anonymous namespace)::f(int)", "(anonymous namespace)::f", "(anonymous namespace)::f"),
        ("bool operator< <int>(A<int>, int)", "operator< <int>", "operator<"),
        (
            "A::operator long int() const",
            "A::operator long int",
            "A::operator long int",
        ),
        ("A::operator()(int)", "A::operator()", "A::operator()"),
        ("<a::Shape<T> as b::Draw>::area", "<a::Shape<T> as b::Draw>::area", "a::Shape::area"),
        ("a::run::<fn(u8) -> u8>", "a::run::<fn(u8) -> u8>", "a::run"),
    ],
)
def test_names(symbol, plain, bare):
    assert plain_name(symbol) == plain
    assert without_template_arguments(plain) == bare
