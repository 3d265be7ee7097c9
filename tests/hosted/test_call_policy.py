"""What the policy does to expressions that call the program's code."""

import sys

from invivo.core.policy import Secrecy

PROGRAM = """
def refuse():
    raise ValueError("card " + "4111")

print("stop here")
"""


def test_hidden_text_stays_hidden_in_what_a_call_raises(session, put):
    invivo = session(secrecy=Secrecy.HIDE_TEXT)
    command = [sys.executable, put("shop.py", PROGRAM)]
    invivo.launch(command=command, name="shop", probes=[{"where": "shop.py:5"}], timeout_s=60)
    asked = {"target": "shop", "expressions": ["refuse()"], "calls": True}
    text = invivo.evaluate(**asked).text
    assert "it raised ValueError" in text
    assert "4111" not in text
    assert "each page would run the code again" in invivo.refusal("evaluate", **asked, offset=5)


def test_read_only_refuses_calls(session):
    asked = {"target": "r1", "expressions": ["f()"], "calls": True}
    assert "--read-only" in session(read_only=True).refusal("evaluate", **asked)
