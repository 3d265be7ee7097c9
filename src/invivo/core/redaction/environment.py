"""Which variables of an environment hold secrets."""

import os
from collections.abc import Iterator, Mapping

from invivo.core.redaction.looks import is_secret, looks_random, names_a_place
from invivo.core.redaction.names import hint_of_setting
from invivo.core.redaction.scanning import secrets_in_text


def secrets_in_variable(name: str, value: str) -> list[str]:
    """The whole value if the name says so, or parts of it, such as the password of a URL."""
    if names_a_place(name, value):
        return []
    if value and is_secret(hint_of_setting(name), value):
        return [value]
    return [value[start:stop] for start, stop in secrets_in_text(value)]


def may_hold_a_secret(name: str, value: str) -> bool:
    """Whether to keep a variable out of storage. Any random value counts, but a commit hash."""
    is_hash = len(value) in (40, 64) and name.upper().endswith(("SHA", "COMMIT", "HASH", "REF"))
    is_random = looks_random(value) and not is_hash and not os.path.exists(value)
    return is_random or bool(secrets_in_variable(name, value))


def secrets_in_environment(environment: Mapping[str, str]) -> Iterator[str]:
    """All secrets but those shown anyway, such as a password that is also the user's name."""
    found = {name: secrets_in_variable(name, value) for name, value in environment.items()}
    shown = {value for name, value in environment.items() if not found[name] and value.isalpha()}
    for name, secrets in found.items():
        in_name = name.lower().split("_")
        yield from (each for each in secrets if each not in shown and each.lower() not in in_name)
