"""What every expression parser does with its tokens, whatever its grammar."""

from invivo.core.errors import InvivoError
from invivo.core.expressions.lexer import Token, syntax_error, too_large

MAX_DEPTH = 100


class TokenCursor:
    """The base of a parser: its place in the tokens, of which the last has the kind `end`."""

    def __init__(self, source: str, tokens: list[Token]) -> None:
        self._source = source
        self._tokens = tokens
        self._at = 0
        self._depth = 0

    @property
    def _next(self) -> Token:
        return self._tokens[self._at]

    def _take(self) -> Token:
        if self._next.kind == "end":
            raise self._unexpected()
        self._at += 1
        return self._tokens[self._at - 1]

    def _accept(self, *texts: str) -> bool:
        if found := self._next.text in texts:
            self._at += 1
        return found

    def _expect(self, text: str) -> None:
        if not self._accept(text):
            raise syntax_error(self._source, self._next.column, f"`{text}` is missing")

    def _unexpected(self) -> InvivoError:
        token = self._next
        problem = "an operand is missing" if token.kind == "end" else f"unexpected `{token.text}`"
        return syntax_error(self._source, token.column, problem)

    def _deepen(self) -> None:
        # Chains count like brackets, because evaluators recurse over both.
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise too_large(self._source, f"nests more than {MAX_DEPTH} levels")
