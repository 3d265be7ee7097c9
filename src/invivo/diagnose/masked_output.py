"""Masks secrets in a program's output, even those that are cut or span several lines."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from invivo.core.policy import Secrecy
from invivo.core.redaction import Redactor, redact
from invivo.core.redaction.streams import LineMasker
from invivo.targets.api.output import LONGEST_LINE
from invivo.targets.api.report import Line, Report


class OutputMasker:
    """Masks the output of one run, which it is given in order."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._streams = defaultdict[str, LineMasker](lambda: LineMasker(redactor, LONGEST_LINE))

    def mask(self, lines: Sequence[Line]) -> list[Line]:
        if self._redactor.secrecy is not Secrecy.HIDE_SECRETS:
            return redact(list(lines), self._redactor)
        masked = list(lines)
        waiting = defaultdict[str, list[int]](list)

        def mask_waiting(is_cut: bool) -> None:
            for stream, places in waiting.items():
                texts = self._streams[stream].mask([lines[at].text for at in places], is_cut)
                for at, text in zip(places, texts, strict=True):
                    if text != lines[at].text:
                        masked[at] = replace(lines[at], text=text)
            waiting.clear()

        for at, line in enumerate(lines):
            if line.stream != "gap":
                waiting[line.stream].append(at)
                continue
            mask_waiting(is_cut=True)
            for each in self._streams.values():
                each.skip()
        mask_waiting(is_cut=False)
        return masked


def without_secrets(
    report: Report, lines: Sequence[Line], redactor: Redactor
) -> tuple[Report, list[Line]]:
    """Redact the report and then the output, since its variables show what is secret there."""
    redacted = redact(report, redactor)
    masked = OutputMasker(redactor).mask(lines)
    in_context = dict(zip(map(id, lines), masked, strict=True))
    pairs = zip(report.output_tail, redacted.output_tail, strict=True)
    tail = tuple(in_context.get(id(line), alone) for line, alone in pairs)
    return replace(redacted, output_tail=tail), masked
