"""An engine that is large, damaged or not the one that the decoders know."""

import pytest

from invivo.core.values import Limits
from invivo.targets.native.linux.target import NativeTarget

EVERYTHING = [
    "Hero",
    "Lamp",
    "Scores",
    "Sparse",
    "Threat",
    "OnTick",
    "Soft",
    "Hero->Chests[1].Kind",
]


def test_endless_lists_and_a_damaged_object_array(own_arena):
    arena = own_arena
    arena.tell("loop")
    arena.check(
        {
            "*Hero": "<unreadable: not valid: the list of properties does not end>",
            "*Lamp": "<unreadable: not valid: its base classes form a cycle>",
            "Stale->path": "<unreadable: not valid: its outer objects form a cycle>",
            "Hero->Health": "72.5",
        }
    )
    answer = arena.answer("ue_objects", class_name="Actor")
    assert answer.startswith("3 matches")
    assert "Stale   <not valid: its outer objects form a cycle>" in answer
    assert "left out: 2 objects not valid" in answer

    arena.tell("wreck")
    assert "the object array has -5 of" in arena.invivo.refusal("ue_worlds", target=arena.pid)
    assert "the object array has -5 of" in arena.lines("Weak")[0]
    arena.check({"Words[2]": '"bob"'})


def test_the_first_call_takes_a_key_for_a_key(own_arena):
    own_arena.check({"Wins[0]": "<unreadable: there is no such entry>"})


def test_random_damage_never_fails_a_call(own_arena):
    before = own_arena.answer("evaluate", expressions=EVERYTHING, depth=3)
    for _round in range(3):
        own_arena.tell("fuzz")
        after = own_arena.answer("evaluate", expressions=[*EVERYTHING, "Bad.Intact"], depth=3)
        assert "Bad.Intact = 42" in after
        for tool in ("ue_objects", "ue_worlds"):
            answer = own_arena.invivo.begin(tool, target=own_arena.pid).result()
            assert not answer.error or answer.text.startswith("unsupported"), answer.text
    assert after.count("Hero_0") < before.count("Hero_0")


def test_many_objects_take_few_reads(open_arena, monkeypatch):
    reads, read = [], NativeTarget.read
    monkeypatch.setattr(NativeTarget, "read", lambda *x: reads.append(x) or read(*x))
    with open_arena() as arena:
        arena.tell("crowd")
        answer = arena.answer("ue_objects", name="Extra_*", offset=69_999)
    assert answer.startswith("70,000 matches in 70,029 objects")
    assert "PersistentLevel.Extra_69999" in answer
    assert len(reads) < 100


def test_objects_that_point_to_each_other_end_with_the_budget(open_arena):
    def size(value):
        return 1 + sum(map(size, value.children))

    with open_arena() as arena:
        answer = arena.invivo.evaluate(target=arena.pid, expressions=["Hero"], depth=10)
    assert Limits.nodes <= size(answer.result.values[0]) < 2 * Limits.nodes


def test_renamed_members_are_errors(open_arena):
    renamed = "-DNumFreeIndices=Holes", "-DOffset_Internal=Place", "-DDelegateSize=Units"
    with open_arena(*renamed) as arena:
        arena.check(
            {
                "Scores": "<unsupported: this engine's TSparseArray has no member NumFreeIndices>",
                "*Hero": "<unsupported: this engine's FProperty has no member Offset_Internal>",
                "Native": "<unsupported: this engine's TDelegate has no member DelegateSize>",
                "Words[0]": '"ann"',
            }
        )


@pytest.mark.parametrize("renamed", ["GNameBlocksDebug", "InternalIndex"])
def test_objects_are_not_listed_without_what_that_needs(open_arena, renamed):
    with open_arena(f"-D{renamed}=Other") as arena:
        refusal = arena.invivo.refusal("ue_objects", target=arena.pid)
    assert refusal.startswith("unsupported: the objects cannot be listed")
    assert renamed in refusal
