"""Which probes and expressions are Go's."""

import re

from invivo.targets.api.runtime import Language


def _check(text: str) -> object:
    from invivo.targets.runtimes.go.expressions import syntax

    return syntax.parse(text)


GO = Language("go", "Go", (".go",), _check, re.compile("::|!"), is_sole_tracer=True, can_probe=True)
