"""Masks the secrets in texts and results."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import accumulate, pairwise

from invivo.core.policy import Secrecy
from invivo.core.redaction.environment import secrets_in_environment
from invivo.core.redaction.known import KnownSecrets, Origin
from invivo.core.redaction.looks import is_secret, looks_like_credential
from invivo.core.redaction.names import hint_of_setting
from invivo.core.redaction.scanning import secrets_in_file, secrets_in_text
from invivo.core.redaction.shapes import cut_secret, in_context
from invivo.core.redaction.spans import Span, lazy, masked, masked_lines, split, tidy
from invivo.core.redaction.syntax import Syntax

# A backend cuts a long message without saying so.
_MAY_BE_CUT = 300
_FLAG = lazy(r"--?[\w.-]{1,100}")


class Redactor:
    """Finds the secrets in a text: by a name, by their shape, or because it has met them before.

    A server has one, so what one answer shows to be a secret is masked in all later ones.
    """

    def __init__(self, secrecy: Secrecy) -> None:
        self.secrecy = secrecy

    @cached_property
    def known(self) -> KnownSecrets:
        known = KnownSecrets()
        for secret in secrets_in_environment(os.environ):
            known.add(secret, Origin.ENVIRONMENT)
        return known

    def expect(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        """Remembers the secrets that a program is started with, before it can print them."""
        for secret in secrets_in_environment(environment):
            self.known.add(secret, Origin.ENVIRONMENT)
        self.arguments(command)

    def spans(
        self, text: str, syntax: Syntax = Syntax.TEXT, is_cut: bool = False, is_rest: bool = False
    ) -> list[Span]:
        """Find the secrets. `is_cut` and `is_rest` say that the text's end or start is missing."""
        if self.secrecy is Secrecy.SHOW_SECRETS:
            return []
        if text.endswith("…"):
            text, is_cut = text[:-1], True
        spans = secrets_in_text(text, syntax)
        if syntax is Syntax.TEXT:
            for start, stop in spans:
                if looks_like_credential(text[start:stop]):
                    self.known.add(text[start:stop], Origin.TEXT, is_cut and stop == len(text))
        spans += self.known.spans(text, is_cut, is_rest)
        if is_cut:
            spans += cut_secret(text)
        return tidy(text, spans) if spans else spans

    def text(self, text: str, syntax: Syntax = Syntax.TEXT) -> str:
        return masked(text, self.spans(text, syntax, is_cut=len(text) >= _MAY_BE_CUT))

    def source(self, lines: Sequence[str], file_name: str | None) -> list[str]:
        """Mask source lines, given without their ends. Without a file name, they count as code."""
        if self.secrecy is Secrecy.SHOW_SECRETS or not lines:
            return list(lines)
        text = "\n".join(lines)
        if file_name:
            spans = secrets_in_file(text, file_name)
        else:
            spans = secrets_in_text(text, Syntax.CODE)
        spans += self.known.spans(text.removesuffix("…"), text.endswith("…"))
        return masked_lines(text, tidy(text, spans))

    def in_document(self, text: str, file_name: str) -> list[Span]:
        """Find the secrets that a name or a shape marks, and remember the credentials."""
        if self.secrecy is Secrecy.SHOW_SECRETS:
            return []
        spans = secrets_in_file(text, file_name)
        for start, stop in spans:
            if looks_like_credential(text[start:stop]):
                self.known.add(text[start:stop], Origin.DOCUMENT)
        return spans

    def arguments(self, words: Sequence[str]) -> list[str]:
        """Mask a command line, in which a flag names the word after it."""
        if self.secrecy is Secrecy.SHOW_SECRETS:
            return list(words)
        spans = [self.spans(each) for each in words]
        for at, (flag, word) in enumerate(pairwise(words), 1):
            is_value = _FLAG().fullmatch(flag) and not word.startswith("--")
            if is_value and is_secret(hint_of_setting(flag), word):
                self.known.add(word, Origin.VARIABLE)
                spans[at] = [(0, len(word))]
        # What `-p` means depends on the program. Each word stays one word in the joined line.
        line = " ".join(each.replace(" ", "_") for each in words)
        starts = list(accumulate((len(each) + 1 for each in words), initial=0))
        in_line = in_context(line, line.encode("ascii", "replace").lower())
        pieces = split(in_line, starts, [len(each) for each in words])
        for word, found in zip(words, pieces, strict=True):
            for start, stop in found:
                self.known.add(word[start:stop], Origin.VARIABLE)
        together = zip(words, spans, pieces, strict=True)
        return [masked(word, tidy(word, own + more)) for word, own, more in together]
