"""The self-test of the IDE, for `invivo doctor`."""

from collections.abc import Callable

from invivo.core.policy import Policy


def self_test(
    policy: Policy, call: Callable[[str, dict[str, str]], str]
) -> tuple[bool, str] | None:
    if not policy.codesys.path:
        return None
    text = call("plc_project", {"action": "test"})
    return text.startswith("passed"), f"self-test of the IDE: {text}"
