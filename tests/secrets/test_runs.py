"""What real programs hold and print, in answers, events and the state folder."""

import json
import sys
import textwrap
from itertools import pairwise

import hypothesis
import pytest
from hypothesis import strategies as st

from invivo.core.policy import Secrecy
from invivo.core.redaction import Redactor, redact
from invivo.core.values import Kind, Value
from invivo.diagnose.masked_output import OutputMasker
from invivo.targets.api.output import Output
from tests.harness import posix_only
from tests.secrets.samples import RANDOM

SECRET = "Tr0ub4dor3xyz"
LONG = "".join(f"q{n:03}Zk" for n in range(150))
KEY_LINES = [(RANDOM[n:] + RANDOM * 2)[:64] for n in range(4)] + ["Qw9x=="]
KEY = "\n".join(["-----BEGIN " + "PRIVATE KEY-----", *KEY_LINES, "-----END " + "PRIVATE KEY-----"])


@pytest.fixture
def program(put):
    """Its `given` comes from a file, so that neither its source nor its command has it."""

    def made(code, given=SECRET):
        put("given", given)
        put("app.py", 'import os, sys\ngiven = open("given").read()\n' + textwrap.dedent(code))
        return [sys.executable, "app.py"]

    return made


def everything(home, *answers):
    stored = b"".join(each.read_bytes() for each in home.rglob("*") if each.is_file())
    return stored.decode("latin-1") + "".join(x.text + json.dumps(x.envelope()) for x in answers)


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        ('[("Accept", "x"), ("Cookie", given)]', '[["Accept", "x"], ["Cookie", <redacted>]]'),
        ('{"name": "DB_PASS", "value": given}', '{"name": "DB_PASS", "value": <redacted>}'),
        ('["pg", "--password", given, "db"]', '["pg", "--password", "<redacted>", "db"]'),
        ('["mysql", "-p" + given]', '["mysql", "-p<redacted>"]'),
        ('{"token": given, "next_token": ">>="}', '{"token": <redacted>, "next_token": ">>="}'),
        ('{"pwd": given, "PWD": "/srv/c++"}', '{"pwd": <redacted>, "PWD": "/srv/c++"}'),
        ('{"token": "total_2024"}', '{"token": "total_2024"}'),
        ('{"pass": 2, "password": ""}', '{"pass": 2, "password": ""}'),
        ('f"pg://ann:{given}@db/x"', '"pg://ann:<redacted>@db/x"'),
        ('("password", "email")', '["password", "email"]'),
    ],
)
def test_a_value_goes_by_what_stands_beside_it(invivo, program, home, value, shown):
    command = program(f"def fail(value):\n    raise OSError\nfail({value})")
    answer = invivo.run(command=command)
    (found,) = invivo.values("r1", "value")
    assert found.replace("tuple(2) ", "") == shown
    if "given" in value:
        assert SECRET not in everything(home, answer)


@pytest.mark.parametrize(
    ("given", "code"),
    [
        (SECRET, 'print("x" * 1985 + " password=" + given + " end")'),
        (SECRET, 'print("x" * 1995 + " password=" + given + " end")'),
        (LONG * 4, 'print("Authorization: Bearer " + given); print("end")'),
        (LONG * 90, 'print("api_key=" + given); print("end")'),
        (KEY, 'print(given); print("end")'),
        (KEY, 'for x in [*given.split("\\n"), "end"]: print(x, flush=True); time.sleep(0.02)'),
        (KEY, 'for x in [*given.split("\\n"), "end"]: print("12:00 INFO app:", x)'),
        (SECRET, 'print("secret: |\\n  a b\\n  " + given[:5] + " " + given[5:] + "\\nend")'),
        (SECRET, 'for x in "password=" + given + "\\nend\\n": print(x, end="", flush=True)'),
    ],
    ids=range(9),
)
def test_output_is_masked_before_it_is_cut(invivo, program, home, given, code):
    answer = invivo.run(command=program(f"import time\n{code}", given))
    live, stored = invivo.events(limit=1000), invivo.events(target="r1", limit=1000)
    seen = everything(home, answer, live, stored)
    parts = KEY_LINES if given == KEY else [given[:5], given[-8:], given[2100:2110] or given]
    assert [each for each in parts if each in seen] == []
    assert answer.result.output_tail[-1].text.endswith("end")


def test_a_long_secret_is_masked_on_every_page_of_another_string(invivo, program, home):
    code = """
        def send(api_token):
            request = "GET /orders?x=" + api_token + " HTTP/1.1"
            return request
        send(open("given").read())
    """
    answers = [
        invivo.launch(command=program(code, LONG), name="app", probes=[{"where": "app.py:6"}])
    ]
    for offset, limit in [(0, 16), (0, 2000), (20, 30), (500, 100), (900, 100)]:
        page = {"offset": offset, "limit": limit, "frame": 0}
        answers.append(invivo.evaluate(target="app", expressions=["request"], **page))
    assert [x.result.values[0].text for x in answers[1:]] == [
        "GET /orders?x=<redacted>",
        "GET /orders?x=<redacted> HTTP/1.1",
        "<redacted>",
        "<redacted>",
        "<redacted> HTTP/1.1",
    ]
    assert "q000" not in everything(home, *answers)


def test_probes_and_traces_mask_a_secret_under_its_other_names(invivo, program, home):
    code = """
        def sign(body):
            return len(body)
        def send(password):
            return sign("user=ann&x=" + password)
        send(given)
    """
    probes = [{"where": "sign", "show": ["body"]}]
    answer = invivo.run(command=program(code, LONG), probes=probes, trace=["send", "sign"])
    assert "user=ann&x=<redacted>" in answer.text
    assert "q000" not in everything(home, answer, invivo.events())


def test_an_error_is_masked_too(invivo):
    refusal = invivo.refusal("inspect", target=f"pg://ann:{SECRET}@db")
    assert SECRET not in refusal
    assert SECRET not in invivo.refusal("run", command=[f"password={SECRET}"])


@pytest.mark.parametrize(
    ("env", "printed", "shown"),
    [
        ({"POSTGRES_PASSWORD": "postgres"}, "postgres in /var/lib/postgresql", None),
        ({"DB_PASSWORD": "orders", "DB_NAME": "orders"}, "no table orders", None),
        (
            {"DB_PASSWORD": "walrus"},
            "/srv/walrus/walruses walrus",
            "/srv/walrus/walruses <redacted>",
        ),
        ({"DB_PASSWORD": 'a"b/c d9'}, 'a\\"b/c d9 a%22b%2Fc%20d9', "<redacted> <redacted>"),
        ({"DB": f"pg://a:{SECRET}@h"}, f"with {SECRET}", "with <redacted>"),
        ({"OLDPWD": "/srv/c++ (2)"}, "in /srv/c++ (2)", None),
    ],
)
def test_a_known_secret_is_masked_where_that_tells_nothing(invivo, program, env, printed, shown):
    report = invivo.run(command=program("print(given)", printed), env=env).result
    assert report.output_tail[0].text == (shown or printed)


NEEDS_ITS_SECRET = 'assert os.environ.get("API_TOKEN") != open("given").read()'


def test_verify_takes_a_secret_from_memory_its_environment_or_env(
    session, program, home, monkeypatch
):
    first = session()
    command = program("def f():\n    " + NEEDS_ITS_SECRET + "\ndel given\nf()")
    answers = [first.run(command=command, env={"API_TOKEN": SECRET, "MODE": "fast"})]
    answers.append(first.verify())
    assert "`API_TOKEN`" in session().refusal("verify", report="r1")
    assert "`API_TOKEN`" in session().refusal("verify", report="r2")
    answers.append(session().verify(report="r1", env={"API_TOKEN": SECRET}))
    monkeypatch.setenv("API_TOKEN", SECRET)
    answers.append(session().verify(report="r1"))
    assert [each.result.verdict for each in answers[1:]] == ["same_failure"] * 3
    assert "`API_TOKEN`: taken from invivo's environment" in answers[-1].text
    assert SECRET not in everything(home, *answers)


@pytest.mark.parametrize("secrecy", [Secrecy.HIDE_SECRETS, Secrecy.SHOW_SECRETS])
def test_no_secret_variable_is_stored(session, program, home, monkeypatch, secrecy):
    monkeypatch.setenv("DATABASE_URL", f"postgres://ann:{SECRET}@db/x")
    env = {"SIGNER": KEY, "PAYMENTS": RANDOM[::-1], "CONFIG": '{"password": "walrus"}'}
    session(secrecy=secrecy).run(command=program("sys.exit(3)"), env=env)
    stored = everything(home)
    assert [x for x in (SECRET, KEY_LINES[1], RANDOM[::-1], "walrus") if x in stored] == []
    monkeypatch.delenv("DATABASE_URL")
    assert "`DATABASE_URL`: set for the run but not" in session().verify(env=env).text


@pytest.mark.parametrize("password", [SECRET, "swordfish", "welcome", "blue horse"], ids=range(4))
def test_the_page_of_a_report_masks_a_secret_in_the_source(cli, put, home, tmp_path, password):
    code = f"""
        def connect(user, password):
            raise OSError("refused")
        # was ("admin", "{password}")
        connect("admin", "{password}")
    """
    put("app.py", textwrap.dedent(code))
    cli("run", "--cwd", tmp_path, "--html", tmp_path / "r.html", sys.executable, "app.py")
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "# was (" in page
    assert password not in page + everything(home)


@posix_only
def test_a_native_program_has_its_secrets_masked_too(invivo, put, build, home):
    source = put(
        "app.cpp",
        """
        #include <cstdio>
        #include <cstdlib>
        #include <string>
        #include <vector>
        int main() {
            char password[1000] = "";
            fscanf(fopen("given", "r"), "%s", password);
            std::string request = std::string("GET /?x=") + password, token = "velocity";
            std::vector<std::pair<std::string, std::string>> headers{{"Cookie", password + 800}};
            puts(request.c_str());
            fflush(stdout);
            abort();
        }
        """,
    )
    put("given", LONG)
    answer = invivo.run(command=[build(source)])
    assert invivo.values("r1", "token") == ['"velocity"']
    seen = everything(home, answer, invivo.events())
    assert [each for each in ("q000", "q140") if each in seen] == []


def test_a_key_in_a_followed_log(invivo, put):
    put("app.log", f"start\n{KEY}\nend\n")
    cursor = invivo.follow_log(path="app.log", from_start=True).result.cursor
    events = invivo.events(cursor=cursor, wait_s=10).result.events
    assert [each.text for each in events][2:-2] == ["<redacted>"] * len(KEY_LINES)


def test_an_array_of_characters_is_a_string_too():
    letters = tuple(Value(kind=Kind.CHARACTER, text=f"'{each}'") for each in SECRET)
    values = Value("pw", kind=Kind.SEQUENCE, children=letters), Value(kind=Kind.TEXT, text=SECRET)
    hidden, copy = redact(values, Secrecy.HIDE_SECRETS)
    assert (hidden.status, copy.text) == ("redacted", "<redacted>")


@hypothesis.given(st.lists(st.integers(0, 400), max_size=6))
def test_a_key_is_masked_however_its_output_is_split(cuts):
    data, masker, seen = (
        f"start\n{KEY}\nend\n".encode(),
        OutputMasker(Redactor(Secrecy.HIDE_SECRETS)),
        [],
    )
    output = Output(on_lines=lambda lines: seen.extend(masker.mask(lines)))
    for start, stop in pairwise([0, *sorted(cuts), len(data)]):
        output.feed("stdout", data[start:stop])
    assert [each.text for each in seen][2:-2] == ["<redacted>"] * len(KEY_LINES)
    assert seen[-1].text == "end"


def test_a_search_of_events_does_not_find_what_is_masked(invivo, program):
    code = 'def f(password):\n    print("trying", password)\n    raise OSError\nf(given)'
    invivo.run(command=program(code))
    assert invivo.events(contains=SECRET[:4]).result.events == ()
    assert "trying <redacted>" in invivo.events(contains="trying").text
