"""Options on a runner's command line."""

from collections.abc import Sequence


def option_values(arguments: Sequence[str], *names: str) -> list[str]:
    """Return the values of an option that is written `NAME VALUE` or `NAME=VALUE`."""
    values: list[str] = []
    for at, argument in enumerate(arguments):
        name, equals, value = argument.partition("=")
        if name in names:
            values += [value] if equals else arguments[at + 1 : at + 2]
    return values
