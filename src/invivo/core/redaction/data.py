"""Masks the secrets in free-form JSON data."""

from invivo.core.policy import Secrecy
from invivo.core.redaction.known import Origin
from invivo.core.redaction.looks import is_secret
from invivo.core.redaction.names import Hint, hint_in, hint_of_item
from invivo.core.redaction.redactor import Redactor
from invivo.core.redaction.spans import MASK


def redact_json(data: object, redactor: Redactor) -> object:
    """Mask JSON data by its keys, as a `Value` is masked by its name."""
    if redactor.secrecy is Secrecy.SHOW_SECRETS:
        return data
    before = redactor.known.additions
    redacted = _masked(data, Hint.NONE, redactor)
    return redacted if redactor.known.additions == before else _masked(data, Hint.NONE, redactor)


def _masked(data: object, hint: Hint, redactor: Redactor) -> object:
    if isinstance(data, str):
        if not data or not is_secret(hint, data):
            return redactor.text(data)
        redactor.known.add(data, Origin.VARIABLE)
        return MASK
    if hint is Hint.ALWAYS and data is not None and not isinstance(data, bool):
        return MASK
    if isinstance(data, dict):
        fields = {str(key).lower(): each for key, each in data.items()}
        named = _hint_of(fields.get("name", fields.get("key")))
        return {
            redactor.text(key): _masked(
                each, max(hint, named if key.lower() == "value" else hint_in(key)), redactor
            )
            for key, each in data.items()
        }
    if isinstance(data, list):
        most = Hint.ALWAYS if len(data) == 2 else Hint.IF_CREDENTIAL
        hints = [_hint_of(x) if str(x)[:1] == "-" else min(_hint_of(x), most) for x in _texts(data)]
        named_items = zip(data, [Hint.NONE, *hints], strict=False)
        return [_masked(each, max(hint, own), redactor) for each, own in named_items]
    return data


def _texts(items: list[object]) -> list[str]:
    return [each if isinstance(each, str) else "" for each in items]


def _hint_of(name: object) -> Hint:
    return hint_of_item(name) if isinstance(name, str) else Hint.NONE
