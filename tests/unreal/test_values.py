"""`evaluate`, `ue_objects` and `ue_worlds` give the same answers for every build."""

import re

import pytest

HERO = '0x… → BP_Hero_C {name = "Hero_0", …}'
LAMP = '0x… → Lamp {name = "Lamp", …}'
LEVEL = "/Game/UEDPIE_0_Arena.Arena:PersistentLevel"


def test_names_and_strings(arena):
    arena.check(
        {
            "Plain": '"Fire"',
            "Numbered": '"Door_7"',
            "Wide": '"용사"',
            "Cased": '"FIRE"',
            "NoName": '"None"',
            "Greeting": '"안녕 😀\\n"',
            "Empty": '""',
            "GreetingPointer": '0x… → "안녕 😀\\n"',
            "Bag.Pair": '["Fire", "Door_7"]',
        }
    )


def test_containers(arena):
    arena.check(
        {
            "NoSquares": "TArray(0) []",
            "Few": "TArray(3) [0, 1, 2]",
            "Spilt": "TArray(6) [0, 1, 2, 3, 4, 5]",
            "Words": 'TArray(3) ["ann", "gone", "bob"]',
            "Grid": "TArray(3) [TArray(1) [0], TArray(2) [0, 1], TArray(3) [0, 1, 4]]",
            "Seen": 'TSet(2) ["ann", "bob"]',
            "Compact": "TCompactSet(3) [0, 10, 20]",
            "Scores": 'TMap(2) {"ann": 10, "bob": 12}',
            "Wins": "TMap(1) {Red: 9}",
            "Threat": f"TMap(1) {{{LAMP}: 0.5}}",
        }
    )


def test_pointers_and_enums(arena):
    arena.check(
        {
            "Hero->Owner->path": f'"{LEVEL}.Lamp"',
            "Handle->name": '"Hero_0"',
            "HeroClass->path": '"/Game/BP_Hero.BP_Hero_C"',
            "Weak->Health": "72.5",
            "NoHandle": "nullptr",
            "NoWeak": "nullptr",
            "Expired": "stale",
            "Reused": "stale",
            "Unresolved": "<unsupported: the engine has not resolved this pointer yet>",
            "Soft": f'{{path = "{LEVEL.replace("UEDPIE_0_", "")}.Lamp", cached = {LAMP}}}',
            "Unloaded": '{path = "/Game/Arena.Arena", cached = nullptr}',
            "Hero->Team": "Red",
            "GWorld.World->WorldType": "PIE",
        }
    )
    assert arena.lines("Doomed", depth=0)[0].startswith(
        'Doomed = 0x… → Actor (garbage) {name = "Doomed", …}'
    )


def test_delegates(arena):
    toggle = f'{{function = "Toggle", object = {LAMP}}}'
    arena.check(
        {
            "Dynamic": toggle,
            "NoDynamic": "unbound",
            "NoNative": "unbound",
            "Hero->OnHit[0]": toggle,
            "Hero->OnHit[1].object->Lives": "-3",
            "Hero->OnBeginOverlap": f'bindings(1) [{{function = "Touch", object = {HERO}}}]',
            "Lamp->OnEndOverlap[0].function": '"Leave"',
            "Lamp->OnBeginOverlap": "bindings(0) []",
            "OnTick.size()": "3",
            "OnTick[1].object == &TheHud": "true",
        }
    )
    native, functor, *several = (
        re.sub(r"\(float\)", "", each)
        for each in arena.answer("evaluate", expressions=["Native", "Lambda", "OnTick"]).split("\n")
    )
    assert native.startswith(f"Native = UObject method {{function = AHero::Tick, object = {HERO}}}")
    # clang puts no symbol into a PDB for the vtable of a local class.
    assert ("it is bound, but no symbol says" if arena.has_pdb else "= lambda {") in functor
    assert several[1] == "  [0] = static {function = Autosave}"
    assert several[2].startswith("  [1] = raw method {function = Hud::Draw, object = 0x…")
    assert several[3] == f"  [2] = UObject method {{function = AHero::Regenerate, object = {HERO}}}"


def test_an_object_has_its_reflected_properties_first(arena):
    lines = arena.lines("Hero")
    assert lines[0].startswith("Hero = 0x… → BP_Hero_C   (AHero")
    assert [each.strip() for each in lines[1:24]] == [
        'name = "Hero_0"',
        f'path = "{LEVEL}.Hero_0"',
        "Lives = -3",
        "Top Speed = 6.25",
        "bAsleep = false",
        "bArmed = true",
        # The game's enums have no names that are decoded, and this one is not in C++.
        "Mood = 7" if arena.is_game else "Mood = E_Mood::Angry",
        "Rival = Red",
        'Motto = "Onward"',
        "ApiToken = <redacted>",
        f"Target = {LAMP}",
        f"LastSeen = {LAMP}",
        'Skin = {path = "/Game/Arena.Arena", cached = nullptr}',
        "Home = {X = 1.0, Y = 2.0, Z = 3.5}",
        'Purse = {Gold = 15, Kind = "Coins"}',
        "Chests = TArray(2) [{…}, {…}]",
        'Badges = TSet(2) ["Dash", "Heal"]',
        'Cooldowns = TMap(2) {"Dash": 0.5, "Heal": 2.5}',
        "Kills = TMap(1) {Red: 4}",
        "Ammo = [-1, 0, 1]",
        f'OnDone = {{function = "Toggle", object = {LAMP}}}',
        f'OnLevelUp = bindings(1) [{{function = "Toggle", object = {LAMP}}}]',
        "Unknown = <unsupported: a VerseProperty is not decoded>",
    ]
    assert {"  Health = 72.5", "  bHidden = 0", "  bCanBeDamaged = 1"} < set(lines)
    assert lines.count("  Health = 72.5") == 1


def test_reflection_stands_in_for_a_class_that_is_missing_or_differs(arena):
    assert "  Brightness = 0.1" in arena.lines("Lamp")
    assert "  Charge = 80" in arena.lines("Stale")


def test_expressions_reach_through_everything(arena):
    arena.check(
        {
            "Squares[7] + 1": "50",
            "Squares[Few[2]]": "4",
            "Squares[2..5]": "TArray(3) [4, 9, 16]",
            "*&Squares[3]": "9",
            "Grid[2].back()": "4",
            "Words[2].c_str()": '"bob"',
            "Words.front()": '"ann"',
            "Sparse[149]": "299",
            "Sparse.size()": "150",
            "Sparse.contains(7) && !Sparse.contains(8)": "true",
            "NoSquares.empty()": "true",
            "GreetingPointer->size()": "5",
            'Greeting.contains("녕")': "true",
            'Plain == "fire"': "true",
            "Plain != Cased": "false",
            'Scores["BOB"]': "12",
            "Scores.at(Words[0])": "10",
            "Stock[-7].Id": '"Rope"',
            "Wins[ETeam::Red]": "9",
            'Wins["Red"]': "9",
            "Threat[Lamp]": "0.5",
            "Crowd[-9] + OddCrowd[99]": "-99",
            "Hero->Lives * 2": "-6",
            "*(int*)&Hero->lives": "-3",
            "Hero->`Top Speed` / 2": "3.125",
            "Hero->Chests[1].Gold": "99",
            'Hero->Cooldowns["Heal"]': "2.5",
            'Hero->Kills["Red"]': "4",
            "Hero->Rival == ETeam::Red": "true",
            "Hero->bArmed ? Hero->Motto : Plain": '"Onward"',
            "Handle->Items[1].Count": "20",
            "(*Handle).bCanBeDamaged": "1",
            "((AHero*)Weak.get())->Health": "72.5",
            "Soft->Brightness": "0.1",
            "Weak == Hero": "true",
            "NoWeak && NoWeak->Lives": "false",
            "sizeof(Hero->Motto)": "16",
            "Squares.ArrayMax": "512",
        }
    )


def test_a_wrong_step_says_why(arena):
    arena.check(
        {
            "Squares[300]": "<unreadable: index 300 is out of range: the length is 300>",
            'Squares["a"]': "<unsupported: a number is needed here, not a string>",
            'Scores["gone"]': "<unreadable: there is no such entry>",
            "Scores[1]": "<unsupported: its keys cannot be compared with a number;"
            " page it with `offset`>",
            "Expired->Tags": "<unreadable: the pointer is stale>",
            "Plain == 3": "<unsupported: a string compares only with a string>",
            "Words[1] + Few": "<unsupported: it is not a number, a string or a pointer>",
        }
    )
    refusal = arena.invivo.refusal("evaluate", target=arena.pid, expressions=["Hero->Lifes"])
    assert refusal.startswith("not_found: BP_Hero_C has no member `Lifes`; it has name, Lives, ")
    refusal = arena.invivo.refusal("evaluate", target=arena.pid, expressions=["Nobody[1].Tags"])
    assert refusal.startswith("not_found: no symbol `Nobody`")


def test_pages_and_depth(arena):
    assert "TArray(300) […, 88804, 89401]" in arena.lines("Squares", offset=298)[0]
    first, rest = arena.lines("Sparse", offset=100, limit=2)[:2]
    assert "TSparseSet(150) […, 201, 203, …]" in first
    assert rest == "  … 48 more: offset=102"
    assert '…"defg"… (length 3,000)' in arena.lines("Long", offset=2603, limit=4)[0]
    assert "BP_Hero_C {…, Lives = -3, …}" in arena.lines("Hero", offset=2, limit=1)[0]
    assert "TArray(3) […]" in arena.lines("Words", depth=0)[0]
    actors = "GWorld.World->PersistentLevel->Actors"
    assert arena.lines(actors)[1:3] == [f"  [0] = {HERO}", f"  [1] = {LAMP}"]
    assert "    Lives = -3" in arena.lines(actors, depth=3, limit=1)


def test_damaged_values_fail_alone(arena):
    lines = [each.strip().replace("<unreadable: not valid: ", "<") for each in arena.lines("Bad")]
    assert lines[2].startswith("InsideAnEntry = <the name pool has no entry")
    assert lines[1:2] + lines[3:15] == [
        "BeyondThePool = <the name pool has no entry 0x…>",
        "Unended = <the string does not end where its length says>",
        "Overfull = <it has 513 elements and room for 512>",
        "Negative = <it has -1 elements and room for 512>",
        "Wild = <unreadable: no memory at 0x10>",
        "Overflowing = <it has 6 elements and room for 4 in itself>",
        "Miscounted = <150 of its 300 slots are in use and 151 free>",
        "Unflagged = <it has 300 slots and 299 allocation flags>",
        "Crammed = <it has 7 elements and room for 6>",
        "Weak = <a weak pointer has index 1073741824 and serial number 1073741824>",
        "Native = <its binding has no vtable>",
        "Sparse = <it says that it is bound, but the engine has no bindings for it>",
        "Intact = 42",
    ]
    assert "is not in the object array" in arena.lines("Freed")[0]
    assert "not valid: a NameProperty has 4 bytes" in arena.lines("Hero->Shrunk")[0]
    assert "not valid: the property is at" in arena.lines("Hero->Outside")[0]
    assert "still has its raw members" in lines[-1]
    arena.check({"Bad.Overfull.ArrayNum": "513"})
    assert "not valid" in arena.lines("Bad.Overfull[1] + 1")[0]


def test_objects_are_found_by_class_and_name(arena):
    def names(**query):
        found = arena.invivo.ue_objects(target=arena.pid, **query).result.objects
        return [each.path.rpartition(".")[2] for each in found]

    assert names(class_name="Actor") == ["Hero_0", "Lamp", "Battery", "Doomed", "Rules"]
    assert names(class_name="AActor", offset=1, limit=2) == ["Lamp", "Battery"]
    assert names(class_name="bp_hero") == names(class_name="BP_*") == ["Hero_0"]
    assert names(class_name="Hero", defaults=True) == ["Default__Hero", "Hero_0"]
    assert names(name="oom") == names(name="D*d") == ["Doomed"]
    assert names(name="lamp", class_name="Class") == ["Lamp"]
    assert names(name="Freed") == []
    assert "no object has such a class" in arena.answer("ue_objects", class_name="Act")
    assert arena.answer("ue_objects", class_name="Actor", limit=1).splitlines() == [
        "5 matches in 29 objects",
        "most common: Actor 2, BP_Hero_C 1, Lamp 1, Stale 1",
        f'  (AHero*)0x…   BP_Hero_C   "{LEVEL}.Hero_0"',
        "… 4 more: offset=1",
        "note: read while running",
        "note: left out: 1 class default object; pass defaults=true",
    ]
    (hero,) = arena.invivo.ue_objects(target=arena.pid, name="Hero_0").result.objects
    arena.check({f"({hero.expression})->Lives": "-3"})


def test_worlds(arena):
    lines = arena.answer("ue_worlds").splitlines()
    assert [each.strip() for each in lines] == [
        "2 worlds",
        '(UWorld*)0x…   World   "/Game/Arena.Arena"',
        "WorldType = Editor",
        "TimeSeconds = 0.0",
        "Levels = TArray(1)",
        "PersistentLevel->Actors = TArray(0)",
        '(UWorld*)0x…   World   "/Game/UEDPIE_0_Arena.Arena"   (GWorld)',
        "WorldType = PIE",
        "TimeSeconds = 12.5",
        "Levels = TArray(1)",
        "PersistentLevel->Actors = TArray(5)",
        'AuthorityGameMode = 0x… → Actor {name = "Rules", …}',
        "note: read while running",
    ]


def test_a_number_is_found_in_its_bucket(arena):
    if arena.is_game:
        pytest.skip("a compact set is searched in order")
    # These lie past the entries that a search in order reads.
    expected = {"Crowd[749988]": "249999", "Crowd.contains(749987)": "false"}
    arena.check(expected | {"OddCrowd[57]": "-57", "OddCrowd.contains(100)": "false"})
