"""The tools serve the pages of a format that they know nothing of."""

import json

import pytest

from invivo.documents.manager import DocumentManager
from invivo.documents.protocols import Store, Text
from tests.source.anchors import anchor_of, replace, shown


class Books(Store):
    """A JSON object of pages, whose own spelling has no spaces at the end of a line."""

    suffixes, language_service = (".book",), None

    def __init__(self, language_service):
        self.language_service = language_service

    def pages(self, files, file):
        return list(json.loads(files.read(file)))

    def read(self, files, address):
        content = json.loads(files.read(address.file)).get(address.page)
        return None if content is None else Text(content)

    def write(self, files, address, content):
        self._change(files, address, {address.page: content.replace(" \n", "\n")})

    def move(self, files, address, to):
        self._change(
            files, address, {to.page: self.read(files, address).content, address.page: None}
        )

    def remove(self, files, address):
        self._change(files, address, {address.page: None})

    def _change(self, files, address, pages):
        merged = json.loads(files.read(address.file)) | pages
        files.put(address.file, json.dumps({x: y for x, y in merged.items() if y}).encode())


@pytest.fixture
def invivo(session, monkeypatch):
    found = DocumentManager.stores.func
    monkeypatch.setattr(
        DocumentManager.stores,
        "func",
        lambda documents: [Books((x := found(documents))[-1].language_service), *x],
    )
    return session()


def test_every_tool_takes_a_page(invivo, put, ripgrep):
    original = '{"主程序": "a\\nb\\n",  "Other": "b\\n"}'
    file = put("shop.book", original)
    assert invivo.read(path="shop.book").text.splitlines()[1:] == [
        "shop.book#主程序",
        "shop.book#Other",
    ]
    hits = invivo.search(pattern="b").text
    assert hits.startswith("2 lines, in 2 files\nshop.book#主程序:2\n")
    (one, _), (two, _) = shown(hits)
    edited = invivo.edit(
        path="shop.book#主程序",
        edits=[[one, one, "c "]],
        files=[{"path": "shop.book#Other", "edits": [[two, two, "d"]]}],
    )
    assert [line for _, line in shown(edited.text)] == ["c", "d"]
    invivo.write(path="shop.book#New", content="e\n")
    invivo.move(path="shop.book#Other", to="shop.book#Moved")
    assert shown(invivo.read(path="shop.book#Moved").text) == [(anchor_of(edited.text, "d"), "d")]
    invivo.remove(path="shop.book#主程序")
    replace(invivo, "shop.book#New", "e", "f")
    assert json.loads(file.read_text()) == {"New": "f\n", "Moved": "d\n"}
    assert invivo.refusal("read", path="shop.book#Other").startswith("not_found")
    assert invivo.refusal("write", path="shop.book", content="x").startswith("bad_arguments")
    assert invivo.refusal("move", path="shop.book#New", to="a.txt").startswith("unsupported")
    for _ in range(5):
        invivo.undo()
    assert file.read_text() == original
