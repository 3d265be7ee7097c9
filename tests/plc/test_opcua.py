"""A live controller over OPC UA, served by node-opcua on loopback."""

import asyncio
import datetime
import logging
import socket
import time
from types import SimpleNamespace

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from hypothesis import given
from hypothesis import strategies as some

from invivo.core.errors import InvivoError
from invivo.domains.plc.target import values
from tests.harness import until
from tests.plc.controller import controller
from tests.source.anchors import tree

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with controller(tmp_path_factory.mktemp("opcua")) as running:
        yield running


@pytest.fixture
def writes(server):
    """Those that reached the server since the test began."""
    start = server.log.stat().st_size
    lines = lambda: server.log.read_bytes()[start:].decode().splitlines()  # noqa: E731
    return lambda: [each.removeprefix("write ") for each in lines() if each.startswith("write ")]


@pytest.fixture
def invivo(session):
    return session(enable_online=True)


def test_variables_are_found_by_any_end_of_their_path(invivo, server):
    found = invivo.symbols(target=server.url, pattern="speed").text
    assert "DeviceSet.`Mixer PLC`.Application.GVL.Speed   INT" in found
    assert found.startswith("2 matches")
    names = "gvl.温度", "Application.GVL.Total", "Label", "Since", "Levels[1]", "Main.axes[2]"
    expected = ["21.5", "4294967301", '"it\'s\\n"', "DT#2025-01-31-12:30:00", "20", "1.5"]
    assert invivo.values(server.url, *names) == expected
    whole = invivo.evaluate(target=server.url, expressions=["GVL"]).text
    assert "BadSensorFailure" in whole
    assert "hunter2" not in whole

    def refusal(expression):
        return invivo.refusal("evaluate", target=server.url, expressions=[expression])

    assert "ambiguous" in refusal("Speed")
    assert refusal("GVL.Nothing").startswith("not_found")
    assert "takes no operators" in refusal("GVL.Lamp := TRUE")


def test_an_agent_watches_writes_and_undoes(serve, server, writes):
    agent = serve("--enable-online")
    watched = {"target": server.url, "expressions": ["Main.Cycles", "GVL.温度"]}
    cursor = agent.watch(**watched).text.split("cursor")[1].split()[0].strip("=:")
    assert "Main.Cycles" in agent.watch(**watched, cursor=cursor, wait_s=10).text
    assert "21.5" in agent.set_value(target=server.url, expression="GVL.温度", value="0.25").text
    agent.set_value(target=server.url, expression="Levels[2]", value="-1", expected="30")
    assert agent.values(server.url, "温度", "Levels[1]", "Levels[2]") == ["0.25", "20", "-1"]
    agent.undo()
    serve("--enable-online").undo(change="c1")
    assert writes() == ["温度 Float 0.25", "Levels Int32 -1", "Levels Int32 30", "温度 Float 21.5"]


def test_a_watch_does_not_connect_again_after_detach(invivo, server):
    watched = {"target": server.url, "expressions": ["Main.Cycles"]}
    cursor = invivo.watch(**watched).result.cursor
    invivo.detach(target=server.url)
    # The time of several samples.
    time.sleep(1)
    assert "is not open" in invivo.refusal("detach", target=server.url)
    assert invivo.watch(**watched, cursor=cursor).result.resync


def test_a_write_that_is_in_doubt_is_not_sent(invivo, server, writes):
    def refusal(expression, value, **more):
        return invivo.refusal(
            "set_value", target=server.url, expression=expression, value=value, **more
        )

    assert "from -32768 to 32767" in refusal("GVL.Speed", "32768")
    assert "no value of the type INT" in refusal("GVL.Speed", "1.5")
    assert refusal("GVL.Speed", "1", expected="2").startswith("stale")
    assert "has members" in refusal("Levels", "1")
    assert "count from 0 to 2" in refusal("Levels[3]", "1")
    assert "BadSensorFailure" in refusal("Sensor", "1")
    assert not writes()
    assert "BadNotWritable" in refusal("Serial", "8")


@pytest.fixture
def cut_line(portal, server, cleanup):
    """Passes all on, but hangs up once the server has been sent the first write."""
    state = SimpleNamespace(is_cut=False)
    write_request = b"\x01\x00\xa1\x02"

    async def pipe(source, sink, other_sink):
        while data := await source.read(1 << 16):
            is_due = data[24:28] == write_request and not state.is_cut
            state.is_cut |= is_due
            if is_due:
                other_sink.close()
            sink.write(data)
        other_sink.close()

    async def relay(reader, writer):
        theirs = await asyncio.open_connection("127.0.0.1", server.port)
        there, back = pipe(reader, theirs[1], writer), pipe(theirs[0], writer, theirs[1])
        await asyncio.wait(
            both := [*map(asyncio.create_task, (there, back))], return_when="FIRST_COMPLETED"
        )
        await asyncio.sleep(0.5 * state.is_cut)
        theirs[1].close()
        await asyncio.gather(*both, return_exceptions=True)

    listener = portal.call(asyncio.start_server, relay, "127.0.0.1", 0)
    cleanup.callback(portal.call, listener.close)
    return f"opc.tcp://127.0.0.1:{listener.sockets[0].getsockname()[1]}"


def test_a_connection_that_drops_mid_write_leaves_it_unknown(cut_line, invivo, writes):
    refusal = invivo.refusal("set_value", target=cut_line, expression="GVL.Lamp", value="TRUE")
    assert refusal.startswith("outcome_unknown")
    assert "c1 is unresolved" in refusal
    until(lambda: invivo.values(cut_line, "GVL.Lamp") == ["TRUE"])
    assert writes() == ["Lamp Boolean true"]
    invivo.undo()
    assert invivo.values(cut_line, "GVL.Lamp") == ["FALSE"]


def test_a_password_reaches_no_log(invivo, server, home, caplog):
    caplog.set_level(logging.DEBUG)
    target = server.url.replace("//", "//张工:p%40ss%2Fhorse@")
    answers = [invivo.refusal("attach", target=target.replace("p%40ss", "wrong"))]
    assert answers[0].startswith("permission_denied")
    answers += [invivo.set_value(target=target, expression="GVL.Speed", value="41").text]
    answers += [invivo.undo().text, invivo.status().text, invivo.events().text, caplog.text]
    answers += [invivo.refusal("attach", target="opc.tcp://a:b/horse@127.0.0.1:1")]
    assert not [each for each in (*answers, *map(repr, tree(home).values())) if "horse" in each]


def test_a_password_goes_unencrypted_only_when_asked_for(invivo, tmp_path_factory):
    with controller(tmp_path_factory.mktemp("opcua"), passwords="clear") as careless:
        target = careless.url.replace("//", "//张工:p%40ss%2Fhorse@")
        assert "unencrypted, so none was sent" in invivo.refusal("attach", target=target)
        assert "login" not in careless.log.read_text()
        assert invivo.values(f"{target}?clear_password=yes", "Serial") == ["7"]
        assert "login" in careless.log.read_text()


def test_certificates_secure_the_channel_and_name_the_user(invivo, server, put):
    key = rsa.generate_private_key(65537, 2048)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "invivo test")])
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(1)
    uri = x509.SubjectAlternativeName([x509.UniformResourceIdentifier("urn:invivo:test")])
    usage = x509.KeyUsage(True, True, True, True, False, True, False, False, False)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    made = builder.add_extension(uri, False).add_extension(usage, False).sign(key, hashes.SHA256())
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    put("证书.pem", made.public_bytes(pem))
    put("key.pem", key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain))
    secure = f"{server.url}?security=Basic256Sha256&certificate=证书.pem&key=key.pem"
    assert invivo.values(secure, "Serial") == ["7"]
    assert invivo.values(f"{secure}&user_certificate=证书.pem&user_key=key.pem", "Serial") == ["7"]
    assert invivo.refusal("attach", target=f"{secure}&server_certificate=证书.pem")
    assert "go together" in invivo.refusal("attach", target=f"{server.url}?key=key.pem")


def test_nothing_connects_without_the_flag_or_a_server(session, invivo, server):
    assert "needs --enable-online" in session().refusal("attach", target=server.url)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        nobody = f"opc.tcp://127.0.0.1:{closed.getsockname()[1]}"
        assert "does not answer" in invivo.refusal("attach", target=nobody)


@given(
    some.tuples(some.sampled_from(["STRING", "WSTRING"]), some.text())
    | some.tuples(some.just("REAL"), some.floats(width=32, allow_nan=False))
    | some.tuples(some.just("LREAL"), some.floats(allow_nan=False))
    | some.tuples(
        some.sampled_from(["TIME", "LTIME", "TOD", "DWORD"]), some.integers(0, 86_399_999)
    )
)
def test_a_literal_reads_back_as_its_value(typed):
    kind, value = typed
    assert values.parse_literal(kind, values.format_literal(kind, value)) == value


@given(some.sampled_from(sorted(values.TYPES)), some.text("TD#16.-_:ms'$e[]`a "))
def test_any_text_is_a_value_and_a_path_or_is_refused(kind, text):
    try:
        literal = values.format_literal(kind, values.parse_literal(kind, text))
        assert values.format_literal(kind, values.parse_literal(kind, literal)) == literal
    except InvivoError:
        pass
    try:
        path = values.parse_path(text)
    except InvivoError:
        return
    assert values.parse_path(str(path)) == path
