"""Keeps the secrets of a run's environment out of its report, and finds them for a replay."""

import os
from collections.abc import Mapping
from dataclasses import replace

from invivo.core.errors import Code, InvivoError
from invivo.core.redaction import Redactor
from invivo.core.redaction.environment import may_hold_a_secret, secrets_in_variable
from invivo.core.text import printable
from invivo.targets.api.report import Invocation
from invivo.targets.common.archive import Record


def secret_variables(environment: Mapping[str, str], redactor: Redactor) -> dict[str, str]:
    return {
        name: value
        for name, value in environment.items()
        if may_hold_a_secret(name, value) or redactor.known.spans(value)
    }


def restored(record: Record, given: Mapping[str, str]) -> tuple[Invocation, list[str]]:
    """The run as it was, and notes on how its environment may differ.

    A secret comes from `given`, else from this server's memory, else from its environment.
    """
    invocation, withheld = record.invocation(), record.withheld()
    names = [*withheld.given, *withheld.inherited]
    if not withheld.is_listed:
        # An older report does not say which inherited secrets it left out.
        names = [x for x, y in os.environ.items() if secrets_in_variable(x, y)]
    inherited = {name: os.environ[name] for name in names if name in os.environ}
    env = inherited | invocation.env | withheld.remembered | dict(given)
    if missing := [name for name in withheld.given if name not in env]:
        what = f"{record.id} ran with {_listed(missing)}, and secrets are not stored"
        next_step = "Give `env` with the same values (at a shell, --env NAME=VALUE)"
        raise InvivoError(Code.BAD_ARGUMENTS, what, next_step)
    remarks = {
        "taken from invivo's environment, not from the run's `env`": [
            x for x in withheld.given if x not in withheld.remembered and x not in given
        ],
        "set for the run but not for the replay, and can be given as `env`": [
            x for x in withheld.inherited if x not in env
        ],
        "not as in the run": changed_variables(record, given),
    }
    notes = [f"{_listed(found)}: {remark}" for remark, found in remarks.items() if found]
    return replace(invocation, env=env), notes


def changed_variables(record: Record, given: Mapping[str, str]) -> list[str]:
    """The names in `given` that differ from the run's. Only its own server knows its secrets."""
    withheld = record.withheld()
    known = record.invocation().env | withheld.remembered
    unknown = {*withheld.given, *withheld.inherited} - set(known)
    return [x for x in given if x not in unknown and known.get(x) != given[x]]


def _listed(names: list[str]) -> str:
    return ", ".join(f"`{printable(each)}`" for each in names)
