"""Validators for pydantic, and its errors as one short sentence."""

from pydantic import ValidationError

_MAX_PROBLEMS = 5


def text_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise ValueError("it must name an encoding, such as gbk, cp1252 or shift_jis") from None
    return name


def describe(error: ValidationError) -> str:
    """Name each bad field without repeating its value, which may be a secret."""
    problems = []
    for problem in error.errors()[:_MAX_PROBLEMS]:
        name = ".".join(str(part)[:60] for part in problem["loc"])
        if problem["type"] == "extra_forbidden":
            problems.append(f"`{name}` is unknown")
        elif problem["type"] == "missing":
            problems.append(f"`{name}` is missing")
        else:
            message = problem["msg"].removeprefix("Value error, ")
            problems.append(f"`{name}`: {message[0].lower()}{message[1:]}")
    return "; ".join(problems)
