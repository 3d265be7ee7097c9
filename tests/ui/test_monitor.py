"""The page in real Chromium, over a real server and real programs."""

import http.client
import json
import re
import shutil
import sys
from contextlib import closing
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.harness import EXAMPLES, PROGRAMS, until
from tests.source.anchors import replace
from tests.ui.desktop import ref_of

MARKUP = "<img src=x onerror=alert(1)></pre><script>alert(2)</script>"
expect.set_options(timeout=30_000)


@pytest.fixture
def visit(cleanup, chromium):
    """Fails the test if the page logs an error, opens a dialog or leaves its own server."""
    browser = cleanup.enter_context(sync_playwright()).chromium.launch(executable_path=chromium)
    problems = []

    def opened(url, **options):
        permissions = ["clipboard-read", "clipboard-write"]
        page = browser.new_context(permissions=permissions, **options).new_page()
        home = urlsplit(url).netloc
        page.on("pageerror", problems.append)
        page.on("dialog", problems.append)
        page.on("console", lambda x: "Failed to load" in x.text or problems.append(x.text))
        page.on("request", lambda x: urlsplit(x.url).netloc == home or problems.append(x.url))
        page.goto(url)
        return page

    yield opened
    browser.close()
    assert problems == []


@pytest.fixture
def monitored(serve):
    def served(*flags):
        agent = serve("--monitor", "--toolsets", "all", *flags)
        (agent.url,) = re.findall(r"http://127\S+#\S+", agent.status().text)
        return agent

    return served


def tab(page, name):
    page.get_by_role("tab", name=name).click()
    return page.get_by_role("tabpanel", name=name)


def test_an_agent_clicks_and_a_person_sees_the_calls(monitored, visit, screen, form):
    agent = monitored()
    page = visit(agent.url)
    expect(page.get_by_text("Nothing has happened yet")).to_be_visible()
    assert "#" not in page.url
    traced = ["on_order", "price", "unit_price", "shipping"]
    agent.launch(command=[form], name="form", env=screen, trace=traced)
    cursor = re.search(r"cursor=(\S+)", agent.watch(target="form", expressions=["takings"]).text)[1]
    shown = agent.ui_snapshot(target="form", timeout_s=60).text
    agent.ui_act(target="form", ref=ref_of(shown, "Item"), action="set_text", value="bolt")
    agent.ui_act(target="form", ref=ref_of(shown, "Order"), action="click")
    calls = until(lambda: "on_order" in (x := agent.events(kinds=["call"]).text) and x)
    number, call = re.search(
        r'(\d+)\. .* (price\(name="bolt", count=1, is_express=0\) → 460)', calls
    ).groups()
    agent.note(text="The price is right", events=[int(number)])
    agent.watch(target="form", expressions=["takings"], cursor=cursor, wait_s=10)

    rows = tab(page, "Calls").get_by_role("treeitem")
    expect(rows).to_have_text(
        [re.compile(re.escape(x)) for x in ("on_order(", call, "unit_", "shipping")]
    )
    assert [each.get_attribute("aria-level") for each in rows.all()] == ["1", "2", "3", "3"]
    rows.nth(1).click()
    expect(page.locator("#details")).to_contain_text('name"bolt"')
    page.keyboard.press("ArrowLeft")
    expect(rows).to_have_count(2)
    expect(tab(page, "Watches").get_by_role("img", name="takings: 0 to 460")).to_be_visible()
    activity = tab(page, "Agent")
    expect(activity.locator(".judgement")).to_contain_text("not an observation")
    activity.get_by_text("action=click").click()
    expect(activity.get_by_text("delivered: click")).to_be_visible()
    expect(activity).to_contain_text("action=set_text value=…")
    activity.get_by_role("button", name=f"#{number}").click()
    expect(page.get_by_role("option", selected=True)).to_contain_text(call)


def test_stepping_by_keyboard_and_what_was_changed(monitored, visit, build, tmp_path):
    agent = monitored()
    agent.launch(command=[build("bank.cpp")], name="bank", probes=[{"where": "settle"}])
    page = visit(agent.url, viewport={"width": 390, "height": 800}, color_scheme="dark")
    expect(page.get_by_role("tab", name="Debugger stopped")).to_be_attached()
    page.keyboard.press("3")
    expect(page.locator(".current")).to_contain_text("charge(find(accounts, who), 30);")
    page.locator("summary", has_text="accounts").first.click()
    page.locator(".values .values summary", has_text='"bob"').click()
    expect(page.get_by_text("balance45")).to_be_visible()
    page.get_by_role("button", name="main").first.click()
    expect(page.locator(".current")).to_contain_text("settle(accounts, who);")
    page.get_by_label("Expression", exact=True).fill("accounts.size()")
    page.keyboard.press("Enter")
    expect(page.get_by_text("accounts.size()2")).to_be_visible()
    agent.set_value(target="bank", expression='accounts["bob"].balance', value="7")
    expect(page.get_by_text("accounts.size()2")).to_be_hidden()
    page.get_by_role("tab", name="Debugger").focus()
    page.keyboard.press("s")
    expect(page.locator(".current")).to_contain_text("accounts.find(name)")
    assert "in find" in agent.control(target="bank", action="wait").text
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    expect(tab(page, "Changes").locator(".added")).to_contain_text("= 7")
    (tmp_path / "a.txt").write_text('one\ntwo\npassword = "hunter22"\n')
    replace(agent, "a.txt", "two", MARKUP)
    expect(page.locator("#diff .line")).to_have_text(
        ["11 one", "2−two", f"2+{MARKUP}", '33 password = "<redacted>"']
    )
    agent.breakpoints(target="bank", remove=[1])
    tab(page, "Debugger").get_by_role("button", name="Continue").click()
    expect(tab(page, "Report").get_by_role("heading", level=1)).to_contain_text("SIGSEGV")
    expect(tab(page, "Agent").get_by_text("from this page")).to_have_count(2)


def test_pause_and_detach_go_through_the_policy(monitored, visit, start, build):
    program, agent = start("sh", "-c", "echo; while read x; do echo $x; done"), monitored()
    agent.attach(target=program.pid, control=True)
    view = tab(visit(agent.url), "Debugger")
    view.get_by_role("button", name="Pause").click()
    expect(view.locator("button.frame").first).to_be_visible()
    view.get_by_role("button", name="Detach").click()
    expect(view.get_by_text("No program is open")).to_be_visible()
    assert program.tell("alive") == "alive"

    reader = monitored("--read-only")
    reader.attach(target=program.pid)
    view = tab(visit(reader.url), "Debugger")
    view.get_by_role("button", name="Read stacks").click()
    expect(view.locator("button.frame").first).to_be_visible()
    expect(view.get_by_role("button", name="Pause")).to_be_disabled()
    pause = {"tool": "control", "arguments": {"target": program.pid, "action": "pause"}}
    assert "--read-only" in post(reader.url, "/api/act", pause)[1]


def test_tasks_are_listed_with_their_waits_and_variables(monitored, visit, start):
    command = [sys.executable, PROGRAMS / "crossed_tasks.py", MARKUP]
    agent = monitored()
    agent.attach(target=start(*command).pid)
    page = visit(agent.url)
    view = tab(page, "Debugger")
    view.get_by_role("button", name="Read stacks").click()
    expect(view.get_by_text("deadlock: 2 tasks wait for each other")).to_be_visible()
    expect(view.locator("details.thread").nth(1)).to_contain_text(MARKUP)
    expect(view.locator(".variables")).to_contain_text("-300")
    agent.run(command=command, timeout_s=1)
    report = tab(page, "Report")
    expect(report.get_by_role("heading", name='"refund" waits for stock')).to_be_visible()


def test_the_timeline_loses_nothing_and_markup_stays_text(monitored, visit):
    agent = monitored()
    page = visit(agent.url)
    rows = page.get_by_role("option")
    agent.run(command=["echo", MARKUP, "token=abcdefgh"])
    expect(rows).to_have_count(3)
    rows.nth(1).click()
    expect(page.locator("#details pre")).to_have_text(f"{MARKUP} token=<redacted>")
    page.get_by_role("button", name="Pause view").click()
    agent.run(command=["echo", "second"])
    expect(page.get_by_role("button", name="Resume (3 new)")).to_be_visible()
    expect(rows).to_have_count(3)
    page.get_by_role("button", name="Clear view").click()
    page.get_by_role("button", name="Resume").click()
    expect(rows.nth(1)).to_contain_text("second")
    page.get_by_role("button", name="Show again").click()
    page.get_by_role("button", name="output").click()
    expect(rows).to_have_count(2)
    page.keyboard.press("/")
    page.keyboard.type("SECOND")
    expect(rows).to_have_count(1)
    page.get_by_role("button", name="Copy", exact=True).click()
    expect(page.get_by_text("Copied 1 event")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()").endswith(" output second\n")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert json.loads(download.value.path().read_text())["summary"] == "stdout"
    for name in ("Report", "Agent"):
        page.get_by_role("button", name="r1 exited").click()
        expect(tab(page, name)).to_contain_text(MARKUP)
    assert "abcdefgh" not in page.content()
    assert page.locator("main img, main script").count() == 0
    page.reload()
    expect(rows).to_have_count(6)


def test_a_full_log_and_what_it_lost(monitored, visit):
    agent = monitored()
    # Each run stays within the rate of live output.
    for _ in range(13):
        agent.run(command=["seq", "8000"])
    page = visit(agent.url)
    expect(page.get_by_role("tab", name="Timeline 100,000")).to_be_visible(timeout=90_000)
    expect(page.locator("#lost")).to_contain_text("4,026 older events")
    rows = page.get_by_role("option")
    expect(rows.last).to_contain_text("report r13")
    assert rows.count() < 60
    page.get_by_role("listbox").press("Home")
    expect(rows.first).to_contain_text("4,026 events lost here")
    page.get_by_role("searchbox").fill("7999")
    expect(rows).to_have_count(14)


def post(url, path, body, method="POST", **headers):
    parts = urlsplit(url)
    with closing(http.client.HTTPConnection(parts.netloc)) as connection:
        headers = {"Authorization": f"Bearer {parts.fragment}", **headers}
        connection.request(method, path, json.dumps(body) if body else None, headers)
        response = connection.getresponse()
        return response.status, response.read().decode(), response.headers


def test_who_is_refused(monitored, visit):
    url = monitored().url
    for path, method in (("/api/feed", "GET"), ("/api/act", "POST")):
        assert post(url, path, None, method, Authorization="")[0] == 401
    for path in ("/", "/api/feed"):
        assert post(url, path, None, "GET", Host="example.invalid")[0] == 421
        assert post(url, path, None, "GET", Origin="http://127.0.0.1:1")[0] == 403
    assert post(url, "/..%2fserver.py", None, "GET")[0] == 404
    policy = post(url, "/", None, "GET")[2]["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    run = {"tool": "run", "arguments": {"command": ["true"]}}
    assert "permission_denied" in post(url, "/api/act", run)[1]
    assert post(url, "/api/event", {"number": "x"})[0] == 400
    assert post(url, "/api/act", {"tool": "x" * 70_000})[0] == 413
    expect(visit(url.partition("#")[0]).get_by_text("This page needs its token")).to_be_visible()


def test_a_report_as_one_file(cli, visit, tmp_path, runtimes):
    shutil.copy(EXAMPLES / "orders.py", tmp_path)
    script = f"echo '{MARKUP}'; {sys.executable} orders.py"
    assert cli("run", "--html", "报告.html", "--", "sh", "-c", script).returncode == 1
    page = visit((tmp_path / "报告.html").as_uri(), java_script_enabled=False)
    expect(page.get_by_role("heading", level=1)).to_contain_text("uncaught TypeError")
    expect(page.locator(".current").first).to_contain_text("return order.cents")
    page.locator("summary", has_text="carol").first.click()
    expect(page.get_by_text('coupon"WINTER"').first).to_be_visible()
    expect(page.locator(".stdout")).to_have_text(MARKUP)
    assert cli("run", "--html", "none/a.html", "--", "touch", "ran").returncode == 2
    assert not (tmp_path / "ran").exists()


def test_a_report_of_failed_tests_shows_their_differences(cli, visit, put, tmp_path, runtimes):
    check = f"self.assertEqual('a\\nb', {'a' + chr(10) + MARKUP!r})"
    put("test_a.py", f"import unittest\nclass A(unittest.TestCase):\n  def test_a(self): {check}")
    assert cli("run", "--html", "r.html", "--", sys.executable, "-m", "unittest").returncode == 1
    page = visit((tmp_path / "r.html").as_uri(), java_script_enabled=False)
    expect(page.get_by_role("heading", level=1)).to_contain_text("1 of 1 test")
    expect(page.get_by_role("heading", name="test_a.A.test_a failed")).to_be_visible()
    expect(page.locator(".removed")).to_contain_text(MARKUP)
    expect(page.locator(".added")).to_contain_text("+ b")


def test_a_later_server_masks_the_source_of_a_report(monitored, visit, invivo, put):
    code = 'def connect(user, password):\n    raise OSError\nconnect("admin", "Tr0ub4dor3xyz")\n'
    put("app.py", code)
    invivo.run(command=[sys.executable, "app.py"])
    put("app.py", f"# moved\n{code}")
    page = visit(monitored().url)
    page.get_by_text("uncaught OSError").first.click()
    expect(page.locator(".source").first).to_contain_text('connect("admin", "<redacted>")')
    assert "Tr0ub" not in page.content()
