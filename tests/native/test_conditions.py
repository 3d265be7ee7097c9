"""Compiled conditions say what the interpreter says at the same stop, or nothing."""

import json
import random
from types import SimpleNamespace

import pytest

from invivo.core.expressions import parse
from invivo.core.values import Status
from invivo.engines.ptrace.conditions import Undecided, load
from invivo.targets.api.control import IN_A_HIT
from invivo.targets.api.protocols import Scope
from invivo.targets.native.linux.target import NativeTarget
from invivo.targets.native.symbols.gdb.conditions import compile_condition
from tests.harness import line_of

BUILDS = [(compiler, level) for compiler in ("gcc", "clang") for level in ("-O0", "-O2")]


class Stop:
    """Decides conditions both ways. An answer is True, False, or None if there is none."""

    def __init__(self, portal, target):
        self._portal = portal
        self._target = target

    def answers(self, conditions):
        return self._portal.call(self._answers, [parse(each) for each in conditions])

    async def _answers(self, conditions):
        target, scope = self._target, Scope(frame=0)
        snapshot, _unwinder, tid, _frame = await target.enter(scope)
        (registers,) = (each.registers for each in snapshot.threads if each.id == tid)
        thread = SimpleNamespace(register=registers.__getitem__, read=snapshot.read)
        compiled = []
        for each in conditions:
            data = await compile_condition(target.reader, target.index, each, registers["rip"])
            try:
                compiled.append(data and load(json.loads(json.dumps(data)))(thread))
            except Undecided:
                compiled.append(None)
        truths = [parse(f"({x.text}) || false") for x in conditions]
        values = (await target.evaluate([*truths, parse("1")], scope, IN_A_HIT)).values[:-1]
        interpreted = [x.text != "false" if x.status is Status.OK else None for x in values]
        return {x.text: (a, b) for x, a, b in zip(conditions, compiled, interpreted, strict=True)}

    def check(self, true=(), failing=(), optional=()):
        """`true` must compile, `failing` is an error, and `optional` need only not disagree."""
        expected = dict.fromkeys(true, (True, True)) | dict.fromkeys(failing, (None, None))
        expected |= {f"!({each})": (False, False) for each in true}
        wrong = [f"{x}: {got}" for x, got in self.answers(expected).items() if got != expected[x]]
        answers = self.answers(optional)
        wrong += [f"{x}: {got}" for x, got in answers.items() if got[0] not in (None, got[1])]
        assert not wrong, "\n".join(wrong)
        return answers


@pytest.fixture
def stop_in(invivo, portal, monkeypatch):
    targets, evaluate = [], NativeTarget.evaluate

    def spy(target, *arguments):
        targets.append(target)
        return evaluate(target, *arguments)

    def stopped(program, where):
        text = invivo.launch(command=[program], name="app", probes=[{"where": where}]).text
        assert text.startswith("stopped: probe 1")
        invivo.values("app", "1")
        return Stop(portal, targets[-1])

    monkeypatch.setattr(NativeTarget, "evaluate", spy)
    return stopped


@pytest.fixture
def stop_at(build, stop_in):
    def stopped(source, where, *flags, compiler=None):
        program = build(source, *flags, compiler=compiler)
        return stop_in(program, line_of(source, where) if where.isupper() else where)

    return stopped


@pytest.mark.parametrize(("compiler", "level"), BUILDS)
def test_c(stop_at, compiler, level):
    stop_at("conditions.c", "SERVE", level, compiler=compiler).check(
        true=[
            "count == 5 && shadowed == 10 && ::shadowed == 1 && calls == 4",
            "flags & 0x80 && count % 2 == 1 && -count / 2 == -2 && count << 2 == 20",
            "price > 2.4 && rate == 0.25 && (int)price == 2 && price * count == 12.5",
            "tenth == 0.1f && tenth != 0.1 && not_a_number != not_a_number",
            "pair.weight == 0.5",
            "order->id == 7 && order->next->id == 8 && !order->next->next && order != NULL",
            "order == &first && (*order).whole == 9 && order[0].grid[1][count - 3] == 6",
            "order->low == 5 && order->offset == -3 && order->wide >> 39 && order->is_paid",
            "order->colour == BLUE && slope == DOWN && slope < 0",
            'order->name == "carol" && order->title != "te" && order->code == "full"',
            'strcmp(order->name, "d") < 0 && strlen(order->title) == 3',
            "order->name.contains(\"aro\") && order->name[1] == 'a' && len(primes) == 4",
            "*cursor == 3 && cursor[-1] == 2 && cursor - primes == 1 && *(cursor + 2) == 7",
            "*(int *)anything == 2 && sizeof(struct pair) == 16 && sizeof(count) == 4",
            "tiny < 0 && octet > 127 && debt < smallest && npos > all_ones && yes && !no",
            "octet + octet == 400 && yes + 1 == 2 && no < 1 && -yes == -1 && ~octet == -201",
            "order->low - 6 < 0 && BLUE - 8 < 0 && all_ones == -1 && port << 4 > port",
            "per_thread == 12",
            'handle != 0 && at_the_edge == "ab"',
            "conditions.c!zero == 0 && conditions!port == 65535",
            "(count > 3 ? order->id : 0) == 7",
            "(no ? octet : brief) == 4294966996u && (yes ? order->low : 0) - 6 < 0",
            "count == 5 || misspelt",
            "!(no_name && *no_name) && !(zero && extended > 1)",
        ],
        failing=[
            "order->next->next->id == 1",
            *("count / zero", "smallest / -1", "1 << 40", "1 >> -1"),
            "primes[count] == 1",
            "primes[-1] == 1",
            'no_name == "x"',
            'over_the_edge == "x"',
            "misspelt == 1",
            "misspelt && 0",
            "count == 5 && order->misspelt",
            "first == 1",
            "price % 2",
            "*count",
            "*anything",
            *["later == 1"] * (level == "-O0"),
        ],
        optional=[
            *("pair.left == 1", "pair.right == -1", "later == 1", "extended == 3", "&count == 0"),
            *('packet == "ok"', "npos == -1", "serve == 0"),
            *("primes[0..2][1] == 3", "(char &)first == 7", "order->name == order->title"),
            *("wire.port == 80", "wire.load == 2", "is_many", "!is_many"),
            "primes[" * 30 + "0" + "] & 1" * 30,
        ],
    )


@pytest.mark.parametrize(("compiler", "level"), BUILDS)
@pytest.mark.parametrize(
    ("where", "true", "optional"),
    [
        ("serve", ["count == 5", "price == 2.5"], ["shadowed == 10", "pair.right == -1"]),
        ("INLINED", ["shadowed == 10"], ["amount == 6", "count == 5", "later == 10"]),
        ("ALIGNED", ["block[0] == 3"], ["seventh == 70", "sized[1] == 2", "sized[3] == 0"]),
    ],
)
def test_places(stop_at, compiler, level, where, true, optional):
    stop_at("conditions.c", where, level, compiler=compiler).check(true, optional=optional)


@pytest.mark.parametrize(("compiler", "level"), BUILDS)
def test_cpp(stop_at, compiler, level):
    compiler = {"gcc": "g++", "clang": "clang++"}[compiler]
    stop_at("conditions.cpp", "ADD", level, "-std=c++17", compiler=compiler).check(
        true=[
            "id == 2 && this->id == 2 && base->id == 1 && uses == 3",
            "line.cents == 100 && total == 31",
            "made == 21 && Cart::made == 21 && shop::stock == 40",
            "stock == 40",
            "state == shop::State::Closed",
            'name == "carol" && line.label > name && name.size() == 5 && blank.empty()',
            "note == \"gift\" && note[0] == 'g' && note.back() == 't'",
            'with_nul != "a" && with_nul.length() == 3 && strlen(with_nul) == 1',
            'lines.size() == 2 && lines[1].cents == 250 && lines.front().label == "tea"',
            'lines.at(1).label.contains("too long") && none.empty() && rows[1][1] == -3',
            'view == "tea" && view.size() == 3 && no_view.empty() && no_view != view',
            "triple[2] == 9 && triple.size() == 3 && visits == 4 && is_busy",
            "owned->cents == 5 && owned != nullptr && !vacant && (*shared).cents == 6",
            'shared->label == "shared" && shared.get() != owned.get()',
        ],
        failing=[
            *("lines[2].cents", "none.back()", "vacant->cents", "missing->size()", "name[5]"),
            *("missing == 0", "name == 1", "lines", "(*carts)[0].made"),
            *("bad_vector->size()", "bad_string->size()", '*bad_string == "x"'),
        ],
        optional=[
            *("twice == 1", "twice == 2", "common == 6", "base->uses == 3", "LIMIT == 12"),
            *("bits[0]", "prices[1] == 2", "prices.size() == 1", "this->Named::id == 1"),
            *("(Counted *)this == this", "(Cart *)base == this", "missing == nullptr"),
            "alias == 40",
        ],
    )


def test_addresses_that_an_inlined_function_was_given(stop_at):
    stop_at("conditions.cpp", "WEIGH", "-O2").check(
        ["local->uses == 3", "same.uses == 3", "&same == local", "global == 40"]
    )


def test_a_function_of_the_c_library(stop_at):
    stop_at("conditions.c", "munmap", "-O0", compiler="gcc").check(
        ["first.id == 7", "per_thread == 11"], failing=["count == 5"]
    )


def test_a_program_without_debug_information(stop_at):
    stop_at("conditions.c", "serve", "-g0").check(["1 < 2"], failing=["count", "zero == 0"])


@pytest.mark.parametrize("level", ["0", "2"])
def test_rust(stop_at, level):
    stop_at("conditions.rs", "SERVE", f"-Copt-level={level}").check(
        true=[
            "count == 5 && self.id == 7 && is_new && mark == 'é' && count as u8 == 5",
            "self.pair.0 == -1 && self.pair.1 > 2.0 && self.triple[2] == 9",
            'who == "bob" && who.len() == 3 && self.name == "carol" && owner != who',
            "parts.len() == 2 && parts[1] == 9 && !parts.is_empty()",
            'self.lines.len() == 2 && self.lines[1].cents == -250 && self.bytes == "ok"',
            "self.boxed.cents == 1 && self.cell == 4 && self.visits == 6",
            "self.counted.cents == 2 && self.shared.cents == 3 && self.guarded.cents == 5",
            "self.state == State::Closed && self.state != conditions::State::Open",
            "STOCK == 40",
            "count - 1 == 4 && count > -1 && -STOCK / 3 == -13 && self.cell << 14 == 0",
        ],
        failing=["parts[2] == 0", "self.lines[count].cents", "self.misspelt"],
        optional=["self.coupon.0 == 3", "self.coupon == 3", "count - 6 < 0", "self.id - 8 > 0"],
    )


NUMBERS = """
    tiny octet letter brief port smallest zero all_ones debt npos yes no slope count flags
    order->low order->offset order->wide order->is_paid order->colour BLUE DOWN per_thread
    0 1 2 3 7 31 -1 255 4294967295 1u 2ll 3ull 16777217 9007199254740993 'a' true false
"""
OTHERS = "tenth huge not_a_number price rate 0.5 1.5f 0.0 cursor primes anything no_name nullptr"
TYPES = "i8,u8,short,u16,int,unsigned,long,size_t,bool,char,float,double,enum colour,int *"
SIGNS = "+ - * / % << >> & | ^ == != < <= > >= && ||"


def random_expression(choose, depth):
    if not depth:
        return choose(choose([NUMBERS, NUMBERS, NUMBERS, OTHERS]).split())
    a, b, c = (f"({random_expression(choose, choose(range(depth)))})" for _ in range(3))
    binary = [f"{a} {choose(SIGNS.split())} {b}"] * 7
    others = [f"{choose('-+~!')}{a}", f"({choose(TYPES.split(','))}){a}", f"{a} ? {b} : {c}"]
    return choose([*binary, *others, others[1], f"primes[{a}]"])


def test_random_expressions(stop_at):
    choose = random.Random(1).choice
    conditions = []
    for _ in range(300):
        text = random_expression(choose, 3)
        # A wrong number would seldom show in its truth alone.
        conditions += [text, f"(double)({text}) < 0", f"(long)({text}) >> {choose(range(64))} & 1"]
    answers = stop_at("conditions.c", "SERVE", "-O0", compiler="gcc").check(optional=conditions)
    decided = [compiled for compiled, truth in answers.values() if truth is not None]
    assert min(decided.count(True), decided.count(False)) > len(conditions) / 10
    assert decided.count(None) < len(decided) / 2
