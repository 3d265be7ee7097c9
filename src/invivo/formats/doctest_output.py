"""doctest has one output stream for all its reporters. This takes the XML reporter's part out."""

import re

_DECLARATION = b'<?xml version="1.0" encoding="UTF-8"?>\n'
# The console reporter resets the colour after its last line break.
_XML_LINE = re.compile(
    rb"""((?:\x1b\[[0-9;]*m)*+)
    (?: <doctest[ >] | </doctest>$
      | [ ]{2}(?: <Options\ order_by=" | <TestSuite(?:>$|\ name=") | </TestSuite>$ )
      | [ ]{4}(?: <TestCase\ (?:name|filename)=".*line="\d | </TestCase>$ )
      | [ ]{2,}+(?: <OverallResults(?:Asserts|TestCases)\ successes="
                  | <(?:TestCase|SubCase)\ name="[^"]*$
                  | <SubCase\ (?:name|filename)=".*line="\d | </SubCase>$
                  | <(Expression(?=\ success=") | Message(?=\ type=") | Exception(?=\ crash="))
                )
    )""",
    re.VERBOSE,
)


class Separator:
    """Splits the XML from a stream that arrives in pieces. Reporters switch only at line ends."""

    def __init__(self) -> None:
        self.xml = bytearray()
        self._unfinished = bytearray()
        self._has_declaration = False
        self._in_attribute = False
        # The last line of the element whose text is being read.
        self._end_tag = b""

    def feed(self, data: bytes) -> bytes:
        """Return what the other reporters wrote. Empty data marks the end of the stream."""
        self._unfinished += data
        if data and b"\n" not in data:
            return b""
        *lines, rest = bytes(self._unfinished).split(b"\n")
        self._unfinished = bytearray(rest if data else b"")
        others = [self._route(line + b"\n") for line in lines]
        if not data and not (self._end_tag or self._in_attribute):
            others.append(rest)
        return b"".join(others)

    def _route(self, line: bytes) -> bytes:
        if self._end_tag:
            self.xml += line
            if line.endswith(self._end_tag):
                self._end_tag = b""
            return b""
        if self._in_attribute:
            self._add_tag(line)
            return b""
        if not self._has_declaration and line.endswith(_DECLARATION):
            self._has_declaration = True
            return line.removesuffix(_DECLARATION)
        if not (match := _XML_LINE.match(line)):
            return line
        self._add_tag(line[match.end(1) :])
        if match[2] and not line.endswith(b"/>\n"):
            self._end_tag = b"</%b>\n" % match[2]
        return match[1]

    def _add_tag(self, line: bytes) -> None:
        self.xml += line
        if line.count(b'"') % 2:
            self._in_attribute = not self._in_attribute
