"""The frames of a Java exception have the values of the throw, or say that they do not."""

import pytest

from invivo.answers.formatting import inline
from tests.harness import line_of
from tests.hosted.java_programs import java_command, jdks
from tests.runtimes import JDWP

DIVIDE = int(line_of("java/Cleanup.java", "DIVIDE").partition(":")[2])


def variables(frame):
    return {each.name: inline(each, 200) for each in frame.variables}


@pytest.mark.parametrize("version", jdks("17"))
def test_values_are_those_before_any_handler(invivo, tmp_path, version):
    command = [*java_command("Cleanup", tmp_path, version), "once", "5"]
    (failure,) = invivo.run(command=command, timeout_s=60).result.failures
    send, retry, main = failure.related[0].frames
    assert variables(send) == {
        "rows": "ArrayList(2) [8222, 0]",
        "batch": 'Cleanup.Batch {state = "open"}',
        "step": '"sending"',
    }
    assert variables(retry)["log"] == variables(main)["log"] == '"began"'
    assert variables(failure.threads[0].frames[0])["log"] == '"began failed twice"'
    assert not any(each.ran_handler for each in (send, retry, main))


@pytest.mark.exhaustive
def test_a_throw_that_repeats_is_marked(invivo, tmp_path):
    answer = invivo.run(command=[*java_command("Cleanup", tmp_path), "same", "0"], timeout_s=90)
    send = answer.result.failures[0].related[0].frames[0]
    assert (send.function, send.line) == ("Cleanup.send", DIVIDE)
    # On a slow machine even the variables of the last throws are not recorded.
    assert send.ran_handler or send.variables is None
    assert "8222" not in answer.text.replace("List.of(8222", "")


@pytest.mark.exhaustive
def test_another_throw_is_exact_after_very_many(invivo, tmp_path):
    command = [*java_command("Cleanup", tmp_path), "other", "20000"]
    (failure,) = invivo.run(command=command, timeout_s=200).result.failures
    frame = failure.threads[0].user_frames[0]
    assert (variables(frame), frame.ran_handler) == ({"counts": "[3]"}, False)


def test_a_rethrow_in_an_attached_jvm_is_marked(invivo, tmp_path, start):
    java, *rest = java_command("Cleanup", tmp_path)
    child = start(java, JDWP, *rest, "serve", "0")
    invivo.attach(target=child.pid, control=True)
    child.stdin.close()
    answer = invivo.control(target=child.pid, action="wait", timeout_s=60)
    frame = answer.result.report.failures[0].threads[0].user_frames[0]
    assert frame.source.startswith("Objects.checkIndex")
    assert (variables(frame), frame.ran_handler) == ({"counts": "[-1]"}, True)
    assert "Cleanup.other ran a handler" in answer.text
