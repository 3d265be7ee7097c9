"""What probes record beyond a frame's variables, and expressions that call the program."""

import pytest

from invivo.core.values import Status

pytestmark = pytest.mark.needs("control")


@pytest.mark.needs("$return")
def test_results_callers_and_probes_without_hits(invivo, till):
    probes = [
        {"where": "add", "show": ["total", "n", "$return"], "when": "$return > total + 5"},
        {"where": till.at("SUM"), "show": ["doubled"], "when": "n == 2", "callers": 1},
        {"where": till.at("CHARGE")},
        {"where": "nonesuch"},
    ]
    answer = invivo.run(command=till.command("sum"), probes=probes, timeout_s=60)
    returns, line, _unreached, _unbound = answer.result.probes
    rows = [[each.text for each in hit.values] for hit in returns.hits]
    assert rows == [["6", "3", "12"], ["12", "4", "20"], ["20", "5", "30"]]
    ((caller,),) = (hit.callers for hit in line.hits)
    assert f"{till.source.name}:{caller.line}" == till.at("LOOP")
    *_, unreached, unbound = (x for x in answer.text.splitlines() if x.startswith("probe "))
    assert unreached.endswith("0 hits (bound, but never reached)")
    assert unbound.endswith("(never bound)")


@pytest.mark.needs("evaluate")
def test_calls_and_an_expression_that_fails_alone(invivo, till, stopped, supports):
    stopped("sum", {"where": till.at("LOOP"), "when": "n == 3"})
    asked = {"target": "till", "expressions": ["total", "add(total, 10)", "n +", "n"]}
    total, call, broken, n = invivo.evaluate(**asked).result.values
    assert (total.text, n.text) == ("6", "3")
    assert broken.status is Status.UNSUPPORTED
    assert (call.name, call.status) == ("add(total, 10)", Status.UNSUPPORTED)
    assert "calls" in call.note
    deep = ["n", "-(" * 150 + "n" + ")" * 150]
    n, too_deep = invivo.evaluate(target="till", expressions=deep).result.values
    assert (n.text, too_deep.status) == ("3", Status.UNSUPPORTED)
    if supports("calls"):
        values = invivo.evaluate(**asked, calls=True).result.values
        assert [each.text for each in values] == ["6", "26", "", "3"]
    else:
        assert invivo.refusal("evaluate", **asked, calls=True).startswith("unsupported")
    ended = invivo.control(target="till", action="continue", timeout_s=30)
    assert ended.result.report.output_tail[-1].text == "total 30"
