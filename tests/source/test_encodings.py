"""A file is read and written in the encoding that it has, or the doubt is told."""

import codecs
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from invivo.formats.encodings import (
    BinaryError,
    EncodingChoice,
    WrongEncodingError,
    decode_exactly,
    decode_file,
)
from tests.source.anchors import anchors, replace, shown, text_of

CODE = "int f(int x) { return x + 1; }\n" * 300
LEGACY = [
    ("latin-1", "Maßstab prüfen", "Länge"),
    ("gbk", "读取温度", "阈值"),
    ("shift_jis", "温度を測る", "下限"),
    ("cp1251", "Длина очереди", "Порог"),
    ("big5", "讀取溫度", "下限"),
    ("euc_kr", "온도 읽기", "하한"),
    ("cp1250", "Délka řádku", "Šířka"),
]


@pytest.mark.parametrize(
    ("mark", "codec", "word"),
    [
        (b"", "utf-8", "😀"),
        (codecs.BOM_UTF8, "utf-8", "订单"),
        (codecs.BOM_UTF16_LE, "utf-16-le", "😀"),
        (codecs.BOM_UTF16_BE, "utf-16-be", "订单"),
        (b"", "gbk", "订单"),
        (b"", "cp1252", "résumé"),
    ],
)
@pytest.mark.parametrize("ends", [("\n", "\n", "\n"), ("\r\n", "\r\n", ""), ("\r", "\r\n", "\n")])
def test_a_file_keeps_the_way_it_was_saved(invivo, put, mark, codec, word, ends):
    def saved(*lines):
        return mark + "".join(map(str.__add__, lines, ends)).encode(codec)

    name = "源 码/C#/a#1.txt"
    file = put(name, saved(word, "b\f", "c"))
    assert [line for _, line in shown(invivo.read(path=name).text)] == [word, "b⟦U+000C⟧", "c"]
    _, b, c = anchors(invivo, name)
    invivo.edit(path=name, edits=[[b, c, f"{word}1\r\n{word}2\n"]])
    assert file.read_bytes() == saved(word, f"{word}1", f"{word}2")
    invivo.write(path=name, content=f"x\n{word}1\ny" + ends[-1][-1:])
    assert file.read_bytes() == saved("x", f"{word}1", "y")
    invivo.undo(), invivo.undo()
    assert file.read_bytes() == saved(word, "b\f", "c")


@pytest.mark.parametrize("around", ["{}\n", 'name = "{}"\n', "// {}\n" + CODE])
@pytest.mark.parametrize(
    ("codec", "words"),
    [
        ("cp1252", "Müller größe für élève año don’t"),
        ("gbk", "订单 你好 价格 余额不足 蜂鸣器 第1行：失败！"),
        ("cp932", "設定を保存"),
        ("cp1251", "Размер"),
    ],
)
def test_the_guess_is_right_for_one_word(around, codec, words):
    for word in words.split():
        text = around.replace("{}", word)
        found, encoding = decode_exactly(text.encode(codec))
        assert (found, encoding.is_guess) == (text, True)
        assert decode_file(text.encode(codec) * 9) == text * 9


@pytest.mark.parametrize(("codec", "old", "new"), LEGACY)
def test_new_text_needs_the_encoding_confirmed(invivo, put, codec, old, new):
    file = put("a.c.txt", before := f"/* {old} */\nint n = 1;\n".encode(codec))
    answer = invivo.read(path=file.name).text
    assert "(encoding guessed: " in answer
    (first, guessed), (second, _) = shown(answer)
    edits = [["after", first, f"/* {new} */"]]
    assert "encoding is a guess" in invivo.refusal("edit", path=file.name, edits=edits)
    assert "is a guess" in invivo.refusal("write", path=file.name, content=new)
    assert file.read_bytes() == before
    # What was shown keeps its bytes, even if the guess is wrong.
    invivo.edit(path=file.name, edits=[[second, second, f"int n = 2; {guessed}"]])
    invivo.edit(path=file.name, edits=edits, encoding=codec)
    text = f"/* {old} */\n/* {new} */\nint n = 2; /* {old} */\n"
    assert file.read_bytes() == text.encode(codec)
    answer = invivo.read(path=file.name, encoding=codec).text
    assert "guess" not in answer
    assert shown(answer)[0] == (first, f"/* {old} */")


@pytest.mark.parametrize(("codec", "old", "new"), LEGACY)
def test_the_setting_is_for_every_file_that_is_not_utf_8(session, put, ripgrep, codec, old, new):
    put("invivo.toml", f'encoding = "{codec}"\n')
    legacy, modern = put("a.txt", f"{old}\n".encode(codec)), put("b.txt", f"{old}\n")
    invivo = session()
    found = invivo.search(pattern=old).text
    assert found.startswith("2 lines, in 2 files")
    assert "guess" not in found
    for name in "a.txt", "b.txt":
        invivo.edit(path=name, edits=[["after", "end", new]])
    assert legacy.read_bytes() == f"{old}\n{new}\n".encode(codec)
    assert modern.read_bytes() == f"{old}\n{new}\n".encode()


@pytest.mark.parametrize(("codec", "old", "new"), LEGACY)
def test_search_takes_an_encoding(invivo, put, ripgrep, codec, old, new):
    put("a.txt", f"x\n{old}\n".encode(codec)), put("b.txt", f"{old}\n")
    assert [x for _, x in shown(invivo.search(pattern=old, encoding=codec).text)] == [old, old]
    assert shown(invivo.search(pattern=old, path="a.txt", encoding=codec).text)[0][1] == old
    assert "the encoding of a.txt is a guess" in invivo.search(pattern=old).text


def test_search_reads_a_file_as_read_does(invivo, put, ripgrep):
    put("a.txt", "Größe = 1\n".encode("latin-1")), put("b.txt", "x\n订单\n".encode("gbk"))
    put("c.bin", b"\xff" + b"x\n" * 100_000 + b"\0")
    for query, line in (
        ({"pattern": "Größe"}, "Größe = 1"),
        ({"pattern": "GRÖ", "ignore_case": True}, "Größe = 1"),
        ({"pattern": r"^Gr\w+e\b", "regex": True}, "Größe = 1"),
        ({"pattern": r"\p{Han}", "regex": True}, "订单"),
    ):
        answer = invivo.search(**query).text
        assert answer.startswith("1 line, in 1 file\n")
        assert [text for _, text in shown(answer)] == [line]


@pytest.mark.parametrize(
    "head",
    ["# coding: {}", "#!/bin/x\n# -*- coding: {} -*-", '<?xml version="1.0" encoding="{}"?>'],
)
def test_a_declaration_is_no_guess(invivo, tmp_path, head):
    text = head.format("euc-kr") + "\n온도\n"
    invivo.write(path="a.txt", content=text)
    assert "(EUC_KR)" in invivo.read(path="a.txt").text
    replace(invivo, "a.txt", "온도", "하한")
    assert (tmp_path / "a.txt").read_bytes() == text.replace("온도", "하한").encode("euc-kr")


def test_an_encoding_that_would_mix_two_is_refused(invivo, put):
    korean, modern = put("k.txt", "온도 읽기\n".encode("euc_kr")), put("m.txt", "订单\n")
    before = korean.read_bytes(), modern.read_bytes()
    misread = text_of(invivo, "k.txt")
    for path, encoding, content, reason in (
        ("k.txt", "utf-8", "하한\n", "k.txt is not in the encoding UTF-8"),
        ("k.txt", "euc_kr", misread, "when read as GBK and not as EUC_KR"),
        ("k.txt", "euc_kr", "a\n😀\n", "has no U+1F600 for line 2"),
        ("m.txt", "gbk", "阈值\n", "m.txt is UTF-8"),
        ("m.txt", "klingon", "x\n", "must name an encoding"),
        ("m.txt", "base64", "x\n", "must name an encoding"),
    ):
        assert reason in invivo.refusal("write", path=path, content=content, encoding=encoding)
    assert (korean.read_bytes(), modern.read_bytes()) == before


def test_utf_16_without_its_mark(invivo, put, ripgrep):
    file = put("a.txt", "a\r\nGröße\r\n".encode("utf-16-le"))
    assert "or `encoding`" in invivo.refusal("read", path="a.txt")
    ((anchor, _),) = shown(invivo.search(pattern="Grö", path="a.txt", encoding="utf-16-le").text)
    invivo.edit(path="a.txt", edits=[[anchor, anchor, "Maß"]], encoding="utf-16-le")
    assert file.read_bytes() == "a\r\nMaß\r\n".encode("utf-16-le")


def test_a_stray_byte_does_not_hide_utf_8(invivo, put):
    file = put("a.txt", before := "订单订单 ".encode() + b"\xff 1\n")
    answer = invivo.read(path="a.txt")
    assert "(UTF-8 with stray bytes)" in answer.text
    assert answer.envelope()["result"]["lines"][0]["text"] == "订单订单 ⟦0xFF⟧ 1"
    invivo.write(path="a.txt", content="订单订单 ⟦0xFF⟧ 2\n")
    assert file.read_bytes() == before.replace(b"1", b"2")


def test_a_character_with_two_codes_keeps_its_own():
    data = "温度を測って記録する".encode("cp932") + b"\x87\x90\x81\xe0\n"
    text, encoding = decode_exactly(data, EncodingChoice("cp932"))
    assert text == "温度を測って記録する\udc87\udc90≒\n"
    assert encoding.encode(text) == data


@given(st.binary(max_size=30), st.sampled_from(["utf-8", "utf-16", "utf-16-be", "big5", "cp932"]))
def test_a_named_encoding_is_exact_or_refused(data, name):
    try:
        text, encoding = decode_exactly(data, EncodingChoice(name))
    except (BinaryError, WrongEncodingError):
        assert data
    else:
        assert encoding.encode(text) == (data or encoding.mark)


@pytest.mark.parametrize(
    ("codec", "head", "setting", "word", "is_guess"),
    [
        ("cp1252", "", "", "Müller", True),
        ("cp1252", "", "", "größe", True),
        ("gbk", "", "", "读取温度", True),
        ("euc_kr", "// coding: euc-kr", "", "온도", False),
        ("big5", "", "big5", "讀取溫度", False),
        ("utf-8-sig", "", "big5", "讀取溫度", False),
    ],
)
def test_a_report_quotes_source_as_read_shows_it(
    session, native, put, tmp_path, codec, head, setting, word, is_guess
):
    line = f"return *none; // {word}"
    put("src/a.cpp", f"{head}\r\nint *none;\r\nint main() {{\r\n{line}\r\n}}\r\n".encode(codec))
    if setting:
        put("invivo.toml", f'encoding = "{setting}"')
    subprocess.run(["g++", "-g", "src/a.cpp"], cwd=tmp_path, check=True)
    invivo = session()
    report = invivo.run(command=["./a.out"]).text
    assert line in report
    assert line in invivo.read(path="src/a.cpp").text
    assert ("is a guess for a.cpp" in report) == is_guess
