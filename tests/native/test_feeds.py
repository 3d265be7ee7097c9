"""What feeds the event log: logs, a program's own events and notes. Also `watch`'s cursors."""

import http.client
import json
import os
from urllib.parse import urlsplit

import pytest

from invivo.diagnose import capture, logs, watches
from tests.harness import require, until


class Reader:
    def __init__(self, invivo, cursor):
        self._invivo, self._cursor = invivo, cursor

    def next(self, count):
        """The text of that many events, or the summary of those that have none."""
        found = []
        while len(found) < count:
            page = self._invivo.events(cursor=self._cursor, kinds=["log"], wait_s=20).result
            assert page.events
            found, self._cursor = found + [x.text or x.summary for x in page.events], page.cursor
        return found


def follow(invivo, path, **options):
    return Reader(invivo, invivo.follow_log(path=path, **options).result.cursor)


def append(path, data):
    with open(path, "ab") as file:
        file.write(data)


def post(url, body, token=None, **headers):
    address = urlsplit(url)
    connection = http.client.HTTPConnection(address.hostname, address.port, timeout=20)
    headers |= {"Authorization": f"Bearer {token}"} if token else {}
    try:
        connection.request(
            "POST", address.path, json.dumps(body) if isinstance(body, dict) else body, headers
        )
        return connection.getresponse().status
    finally:
        connection.close()


def test_a_log_through_rotation_and_truncation(invivo, tmp_path):
    path = tmp_path / "应用 log.txt"
    path.write_bytes(b"old\n")
    reader = follow(invivo, path.name)
    append(path, b"one\none\npassword=hunter2-hunter2\r\n")
    assert reader.next(3) == ["one", "one", "password=<redacted>"]
    with open(path, "ab", buffering=0) as old:
        old.write(b"before\n")
        path.rename(tmp_path / "rotated")
        append(path, b"in the new file\n")
        assert reader.next(2) == ["before", "in the new file"]
        old.write(b"late\n")
        assert reader.next(1) == ["late"]
    with open(path, "r+b") as same:
        same.write(b"overwritten by a text that is longer\n")
    assert reader.next(2) == [f"{path.name} was truncated", "overwritten by a text that is longer"]
    append(path, b"unfinished")
    assert invivo.follow_log(path=path.name, stop=True).text.startswith("following 0 logs")
    assert reader.next(1) == ["unfinished"]
    assert invivo.refusal("follow_log", path=path.name, stop=True).startswith("not_found")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16"])
def test_a_character_that_is_split_between_writes(invivo, tmp_path, encoding):
    path, data = tmp_path / "to come.log", "开始\r\n订单已收到\r\n".encode(encoding)
    answer = invivo.follow_log(path=path.name)
    assert "does not exist yet" in answer.text
    reader = Reader(invivo, answer.result.cursor)
    append(path, data[:-7])
    assert reader.next(1) == ["开始"]
    append(path, data[-7:])
    assert reader.next(1) == ["订单已收到"]


def test_of_a_huge_log_the_end_is_read_and_the_rest_counted(invivo, tmp_path):
    (tmp_path / "big.log").write_bytes((b"x" * 99 + b"\n") * (logs.LONGEST_LAG // 50) + b"last\n")
    invivo.follow_log(path="big.log", from_start=True)
    assert "dropped 7.9 MB of big.log" in invivo.events(kinds=["log"]).text
    assert "| last" in invivo.events(contains="last", wait_s=20).text


def test_which_logs_may_be_followed(session, start, tmp_path):
    (workspace := tmp_path / "workspace").mkdir()
    invivo, outside = session(workspace=workspace), tmp_path / "outside.log"
    child = start(
        "sh", "-c", f'exec 3>>"{outside}"; echo ready; while read x; do echo $x >&3; echo; done'
    )
    (workspace / "link").symlink_to(outside)
    os.mkfifo(workspace / "pipe")
    for path, code in {
        outside: "outside",
        "link": "outside",
        "pipe": "bad_file",
        "no/x": "not_found",
    }.items():
        assert invivo.refusal("follow_log", path=path).startswith(code)
    assert invivo.refusal("follow_log", path="/etc/passwd", target=child.pid).startswith("outside")
    invivo.follow_log(path=outside, target=child.pid)
    child.tell("hello")
    assert "log outside.log | hello" in invivo.events(target=child.pid, wait_s=20).text


def test_a_crash_shows_the_last_lines_and_captured_events(invivo, native):
    invivo.follow_log(path="app.log")
    send = f'{require("curl")} -s --noproxy "*" -H "Authorization: Bearer $INVIVO_CAPTURE_TOKEN"'
    script = f"""{send} -d '{{"status": 502}}' $INVIVO_CAPTURE_URL; echo; echo $INVIVO_CAPTURE_TOKEN
        echo giving up >>app.log; kill -SEGV $$"""
    text = invivo.run(command=["sh", "-c", script]).text
    assert 'last events:\n  capture | {"status": 502}\n  log app.log | giving up\n' in text
    assert text.count("| <redacted>") == 1


def test_a_token_is_for_one_run(invivo, native):
    invivo.launch(command=["sleep", "100"], name="first")
    invivo.launch(command=["sleep", "100"], name="second")
    first, second = (invivo.capture_endpoint(target=x).result for x in ("first", "second"))
    assert first.token != second.token
    assert urlsplit(first.url).hostname == "127.0.0.1"
    event = {"kind": "http.response", "data": {"body": "好\ncrashed: no", "api_key": {"id": 1}}}
    assert post(first.url, event, first.token) == 200
    assert post(first.url, {"token": second.token, "n": 2}) == 200
    assert invivo.events(target="first", kinds=["capture"]).text.endswith(
        r'| {"kind": "http.response", "data": {"body": "好\ncrashed: no", "api_key": "<redacted>"}}'
    )
    assert invivo.events(target="second", kinds=["capture"]).text.endswith('| {"n": 2}')
    invivo.detach(target="first", kill=True)
    assert post(first.url, event, first.token) == 410
    assert len(invivo.events(kinds=["capture"]).result.events) == 2


def test_what_the_endpoint_refuses(invivo, start):
    child = start("sh", "-c", "echo ready; read x")
    endpoint = invivo.capture_endpoint(target=child.pid).result
    url, token, room = endpoint.url, endpoint.token, capture.LARGEST_EVENT - len('{"a": ""}')
    assert [post(url, {}), post(url, {}, "wrong")] == [401, 401]
    assert [post(url, {}, token, **x) for x in ({"Origin": "null"}, {"Host": "example.test"})] == [
        403,
        403,
    ]
    assert [
        post(url, x, token) for x in (b"[1]", b"{", b"\xff", b'{"a":' * 99 + b"1" + b"}" * 99)
    ] == [400] * 4
    assert post(url, {"a": "x" * (room + 1)}, token) == 413
    assert post(url, iter([b"x" * 65536] * 17), token) == 413
    assert invivo.events(kinds=["capture"]).result.events == ()
    assert post(url, {"a": "x" * room}, token) == 200
    answer = invivo.events(kinds=["capture"])
    assert answer.text.endswith("… (of 1,048,576 characters)")
    assert len(json.loads(answer.result.events[0].text)["a"]) == room
    child.kill()
    until(lambda: post(url, {}, token) == 410)


def test_past_its_rate_a_sender_is_told_and_so_is_the_log(invivo, start, monkeypatch):
    monkeypatch.setattr(capture, "BURST", 2)
    monkeypatch.setattr(capture, "RATE", 0)
    endpoint = invivo.capture_endpoint(target=start("sh", "-c", "echo; read x").pid).result
    assert [post(endpoint.url, {}, endpoint.token) for _post in range(4)] == [200, 200, 429, 429]
    assert [x.kind for x in invivo.events(kinds=["capture"]).result.events] == ["capture"] * 2 + [
        "dropped"
    ]


def test_without_the_tool_nothing_listens(session, native):
    invivo = session(toolsets=frozenset({"debug"}))
    assert "| none" in invivo.run(command=["sh", "-c", "echo ${INVIVO_CAPTURE_URL:-none}"]).text


def test_a_note_is_a_judgement_that_cites_events(invivo, native):
    invivo.run(command=["echo", "total 7"])
    number = int(next(x for x in invivo.events().text.splitlines() if "total 7" in x).split(".")[0])
    added = invivo.note(text="wrong total\n12:00:00 1 fault SIGSEGV", events=[number]).result
    last = invivo.events(target=added.target).text.splitlines()[-1]
    assert last.endswith(
        f"note (a judgement, not an observation; cites {number})"
        r" | wrong total\n12:00:00 1 fault SIGSEGV"
    )
    assert invivo.refusal("note", text="x", events=[number, 999]).startswith(
        "not_found: there is no event 999"
    )
    for arguments in (
        {"events": []},
        {"events": [added.number]},
        {"events": [number], "text": " "},
    ):
        assert invivo.refusal("note", **{"text": "x", **arguments}).startswith("bad_arguments")


def test_a_watchs_cursor_that_cannot_be_followed(invivo, session, build, monkeypatch):
    monkeypatch.setattr(watches, "MAX_CHANGES", 3)
    invivo.launch(command=[build("shop.c")], name="shop")
    watched = {"target": "shop", "expressions": ["sales", "shop"]}
    first = invivo.watch(**watched).result.cursor
    changed = invivo.watch(**watched, cursor=first, wait_s=20).result
    assert changed.changes[0].after.name == "sales"
    assert until(lambda: invivo.watch(**watched, cursor=first).result.resync)
    latest = invivo.watch(**watched).result.cursor
    assert invivo.watch(target="shop", expressions=["shop.price"], cursor=latest).result.resync
    invivo.detach(target="shop", kill=True)
    invivo.launch(command=[build("shop.c")], name="shop")
    answer = invivo.watch(**watched, cursor=latest)
    assert answer.text.startswith("resync: ")
    assert "price = 250" in answer.text
    assert invivo.refusal("watch", **watched, cursor="nonsense").startswith("bad_arguments")
    assert invivo.refusal("watch", target="shop", expressions=["no_such"]).startswith("not_found")
