"""What was changed for display never reaches a file, and stands for what it was shown for."""

import codecs
import json
import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from invivo.core.policy import Secrecy
from invivo.documents.display import PLACEHOLDER, character_of, show_line
from tests.source.anchors import anchor_of, anchors, shown, text_of, tree

INI = "[test]\npassword = oak-test-71\n[live]\npassword = elm-live-48\n"
KEY = "-----BEGIN PRIVATE KEY-----\n" + "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC\n" * 3
KEY += "-----END PRIVATE KEY-----\n"


def lines_of(caller, path, **options):
    return [line for _, line in shown(caller.read(path=path, **options).text)]


def test_a_mask_says_nothing_of_its_secret(session, put):
    put("a.ini", "password = oak-test-71\nsecret = oak-test-71\napi_key = x\n")
    first, again = (lines_of(session(), "a.ini") for _ in range(2))
    masks = [re.fullmatch(r"\w+ = (<redacted:\w{5}>)", line)[1] for line in first]
    assert len(set(masks)) == 3
    assert again == first
    assert "oak-test-71" in session(secrecy=Secrecy.SHOW_SECRETS).read(path="a.ini").text


def test_reading_stores_no_text(invivo, put, home):
    put("a.ini", INI)
    invivo.read(path="a.ini")
    stored = b"".join(filter(None, tree(home).values()))
    assert b"oak-test" not in stored
    assert b"[live]" not in stored


def test_masks_move_with_their_lines(invivo, put):
    file = put("a.ini", INI)
    (a, *_, d), (test, oak, live, elm) = anchors(invivo, "a.ini"), lines_of(invivo, "a.ini")
    invivo.edit(path="a.ini", edits=[[a, d, "\n".join([live, elm, test, oak])]])
    assert file.read_text() == "[live]\npassword = elm-live-48\n[test]\npassword = oak-test-71\n"
    invivo.write(path="a.ini", content=f"{test}\n  {oak.replace('password = ', 'db_secret=')}\n")
    assert file.read_text() == "[test]\n  db_secret=oak-test-71\n"


def test_a_line_is_cut_in_one_command_and_pasted_in_the_next(cli, put, tmp_path):
    def call(tool, **arguments):
        done = cli("call", tool, json.dumps(arguments), "--toolsets", "source")
        assert done.returncode == 0, done.stderr
        assert "elm-live" not in done.stdout
        return done.stdout

    put("a.ini", INI)
    *_, (anchor, line) = shown(call("read", path="a.ini"))
    call("edit", path="a.ini", edits=[[anchor, anchor, ""]])
    call("write", path="b.ini", content=f"{line}\n")
    assert (tmp_path / "b.ini").read_text() == "password = elm-live-48\n"


@pytest.mark.parametrize("call", ["move", "remove"])
def test_a_mask_outlives_its_file(invivo, put, tmp_path, call):
    put("a.ini", INI)
    text = text_of(invivo, "a.ini")
    getattr(invivo, call)(path="a.ini", **({"to": "b.ini"} if call == "move" else {}))
    invivo.write(path="c.ini", content=text)
    assert (tmp_path / "c.ini").read_text() == INI


def test_what_cannot_be_resolved_or_would_be_uncovered_is_refused(invivo, put, tmp_path):
    put("a.ini", INI), put("long.py", f'x = ["{"y" * 790}", dict(password="ash-long-93")]\n')
    put("gone.ini", "password = fir-gone-26\n"), put("key.txt", KEY)
    mask = lines_of(invivo, "a.ini")[1].removeprefix("password = ")
    (gone,), key_line = lines_of(invivo, "gone.ini"), lines_of(invivo, "key.txt")[1]
    (cut,) = lines_of(invivo, "long.py", column=812)
    put("gone.ini", "password = fir-next-27\n")
    before = tree(tmp_path)
    for content, reason in (
        (f"print('{mask}')", "would no longer be masked in line 1 of b.py"),
        (f"x = 1\nhost = '{mask}'", "would no longer be masked in line 2"),
        (key_line, "would no longer be masked"),
        (cut[cut.index("<redacted") :], "would no longer be masked"),
        ('password = "<redacted>"', "start them with ⟦U+003C⟧"),
        ('password = "<redacted:Zz0zz>"', "stands for a secret, which would be lost"),
        (f'password = "{mask[:-2]}>"', "stands for a secret, which would be lost"),
        ("x = y… (+12 characters: column=801)", "the rest of a line that was shown cut"),
        (gone, "its line in gone.ini has changed"),
        (f"{anchors(invivo, 'a.ini')[0]}│[test]", "has anchors"),
        ("    →│x = 1", "has anchors"),
    ):
        assert reason in invivo.refusal("write", path="b.py", content=content)
    assert tree(tmp_path) == before


def test_a_cut_that_hides_a_secret_does_not_uncover_it(invivo, put):
    file = put("a.py", before := f'f("{"y" * 784}", password="ash-long-93")\n')
    ((anchor, line),) = shown(invivo.read(path="a.py").text)
    assert 'password="… (+' in line
    edits = [[anchor, anchor, line.replace("password", "host")]]
    assert "no longer be masked" in invivo.refusal("edit", path="a.py", edits=edits)
    invivo.edit(path="a.py", edits=[[anchor, anchor, line.replace("f(", "g(")]])
    assert file.read_text() == "g" + before[1:]


def test_a_neighbour_cannot_uncover_a_secret(invivo, put):
    put("a.yaml", "env:\n  - name: DB_PASSWORD\n    value: oak-test-71\n")
    anchor = anchor_of(invivo.read(path="a.yaml").text, "name:")
    refusal = invivo.refusal("edit", path="a.yaml", edits=[[anchor, anchor, "  - name: DB"]])
    assert "would no longer be masked in line 3" in refusal


def test_a_new_file_name_cannot_uncover_a_secret(invivo, put):
    put("a.ini", INI)
    assert "no longer be masked in line 2 of a.py" in invivo.refusal(
        "move", path="a.ini", to="a.py"
    )
    invivo.move(path="a.ini", to="a.ini.old")


def test_rewrite_keeps_secrets_masked(invivo, put, ripgrep):
    file = put("a.py", 'dial("db", password="oak-$A-71")\nlogin(\n    api_key="elm-live-48",\n)\n')
    mask = re.search("<redacted:.*?>", invivo.read(path="a.py").text)[0]
    uncovering = {"pattern": "dial($H, password=$P)", "replacement": "dial($H, $P)"}
    preview = invivo.rewrite(**uncovering).text
    assert '→│dial("db", "<redacted>")' in preview
    assert "`apply` will be refused" in preview
    assert "no longer be masked" in invivo.refusal("rewrite", **uncovering, apply=True)
    copying = {"pattern": "login($$$A)", "replacement": f'enter(password="{mask}", $$$A)'}
    for apply in (False, True):
        assert not re.search("oak|elm", invivo.rewrite(**copying, apply=apply).text)
    assert 'enter(password="oak-$A-71", api_key="elm-live-48",' in file.read_text()
    assert "Match the text around it" in invivo.refusal("search", pattern=mask)


def test_a_formatter_gets_true_text_once(session, put, tmp_path, engines_on_path):
    put("invivo.toml", "format_on_write = true\n")
    put("a.py", "password='oak-test-71'\nmask='<redacted>'\n")
    invivo = session()
    assert "oak-test" not in invivo.write(path="a.py", content=text_of(invivo, "a.py")).text
    assert (tmp_path / "a.py").read_text() == 'password = "oak-test-71"\nmask = "<redacted>"\n'


def test_both_ends_of_a_cut_line_and_a_hit(invivo, put, ripgrep):
    file = put("a.txt", "a" * 900 + "old" + "b" * 2000 + "\n")
    ((anchor, middle),) = shown(invivo.read(path="a.txt", column=801).text)
    invivo.edit(path="a.txt", edits=[[anchor, anchor, middle.replace("old", "new")]])
    ((anchor, hit),) = shown(invivo.search(pattern="new").text)
    invivo.edit(path="a.txt", edits=[["after", anchor, f"#{hit}"]])
    assert file.read_text().split("\n#") == [line := "a" * 900 + "new" + "b" * 2000, f"{line}\n"]


def test_a_line_of_escapes_still_fits(invivo, put):
    put("a.txt", "\x01" * 5000 + "\n")
    for limit in 1, 100:
        answer = invivo.read(path="a.txt", limit=limit).text
        assert len(answer.encode()) <= 8192
        assert re.search(r"│(⟦U\+0001⟧)+… \(\+\d+ characters", answer)


def test_a_file_with_a_mask_of_its_own(invivo, put):
    file = put("a.py", 'MASK = "<redacted>"\n')
    assert lines_of(invivo, "a.py") == ['MASK = "⟦U+003C⟧redacted>"']
    invivo.write(path="a.py", content='MASK = "<redacted>"\nOTHER = "⟦U+003C⟧redacted>"\n')
    assert file.read_text() == 'MASK = "<redacted>"\nOTHER = "<redacted>"\n'


LOOKALIKES = (
    *("<redacted>", "<redacted:Ab3Cd>", "⟦U+001B⟧", "⟦0xE9⟧", "\\x0c", "\ufffd", "Ab3Cd│"),
    *("… (+5 characters: column=3 #Ab3Cd)", "(+5 characters #Ab3Cd) …", "⟦", "…"),
)
CONTROLS = "\t", "\f", "\x1b", "\x7f", "\x85", "\u2028", "\u202e", "\ufeff"


@given(st.lists(st.sampled_from([*LOOKALIKES, *CONTROLS, "\udce9", "<", "a", " "]), max_size=8))
def test_what_is_shown_has_one_meaning(pieces):
    text = show_line(line := "".join(pieces), (), 0, 1000, None)
    assert text.replace("\t", "").isprintable()
    assert PLACEHOLDER.sub(character_of, text) == line


SAVED = (
    *((b"", each) for each in ("utf-8", "gbk", "cp1252", "shift_jis", "cp1251", "big5")),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


def random_line(chance, codec):
    words = *LOOKALIKES, *CONTROLS, "Größe", "温度", "Порог", "x = 1", " ", "}"
    line = "".join(chance.choices(words, k=chance.randrange(4)))
    secret = f"oak{chance.randrange(10**8)}"
    line = chance.choice(
        [
            *(line, line, "", "}"),
            f'password = "{secret}"',
            f'f("{"y" * chance.randrange(770, 800)}", api_key="{secret}", z="{"z" * 50}")',
            line + "w" * chance.randrange(700, 3000) + line,
        ]
    )
    stray = b"\xe9 " if codec == "utf-8" and chance.random() < 0.05 else b""
    return stray + line.lstrip("\ufeff").encode(codec, "ignore")


def all_lines(caller, path):
    lines, offset = [], 1
    while offset:
        answer = caller.read(path=path, offset=offset)
        assert "oak" not in answer.text
        lines, offset = lines + shown(answer.text), answer.result.next_offset
    return lines


@pytest.mark.parametrize("seed", range(45))
def test_shown_lines_stand_for_the_true_ones(session, put, seed):
    chance, (mark, codec) = random.Random(seed), SAVED[seed % len(SAVED)]
    ends = chance.choice([["\n"], ["\r\n"], ["\r"], ["\n", "\r\n"]])
    bodies = [random_line(chance, codec) for _ in range(chance.randrange(2, 16))]
    end_of = {each: chance.choice(ends).encode(codec) for each in bodies}

    def saved(order):
        return mark + b"".join(bodies[at] + end_of[bodies[at]] for at in order)

    order = list(range(len(bodies)))
    file = put("a.txt", saved(order))
    texts = [text for _, text in all_lines(session(), "a.txt")]
    for tool in "write", "edit", "write", "edit":
        # The placeholders are those of the first reading, by a server that is gone.
        invivo, content = session(), "".join(f"{texts[at]}\n" for at in order)
        (first, _), *_, (last, _) = all_lines(invivo, "a.txt")
        arguments = {"content": content} if tool == "write" else {"edits": [[first, last, content]]}
        assert "oak" not in getattr(invivo, tool)(path="a.txt", **arguments).text
        assert file.read_bytes() == saved(order)
        chance.shuffle(order)
