"""An outline of a loop, the same for every language: what it reads, sets and calls."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

# Calls that have no state of their own, so that their operands stand for them.
_ELEMENT = re.compile(r"charAt|at|get")
_LENGTH = re.compile(r"len|size|length")
_PURE = re.compile(
    r"(?i)is\w*|empty|abs|fabs|min|max|ord|chr|int|float|type|range|enumerate|zip|reversed|items"
    r"|keys|values|iter|chars|bytes|as_\w+|begin|end|str(?:n?cmp|len|chr|str)|memcmp|equals|r?find"
    r"|contains|index_?of|(?:starts|ends)_?with|has(?:prefix|suffix)|(?:to_?)?(?:lower|upper)"
    r"|[lr]?strip|trim|load|(?:un)?likely|some|ok"
)
_COUNTS_UP = re.compile(
    r"range\([^,]*(?:,[^,]*)?\)|enumerate\(.*|.*\.enumerate\(\)|[^()]*\.\.(?!.*rev\().*"
)
# They return at once or sleep, so a thread that is busy in one calls it again and again.
_BRIEF = re.compile(
    r"(?i)f?read(?:line|into)?|recv(?:from|msg)?|f?write|send|f?get(?:c|s|char|line)|peek|[lf]?seek"
    r"|tell|p?poll|select|epoll_wait|accept4?|waitpid|sched_yield|time|monotonic|clock_gettime"
    r"|(?:str(?:n?len|n?cmp|r?chr)|mem(?:cpy|move|set|cmp|chr))_\w+|f?printf?|f?puts|append|pop"
    r"|sleep|charAt|Gosched|yield(?:_now)?"
)
_KEYWORD = re.compile(r"if|elif|while|for|switch|not|and|or|in|range")
_LONGEST_EXPRESSION = 80
_CONSTANT = re.compile(r"[A-Z][A-Z0-9_]+|None|_")


class Role(Enum):
    """What a `Node` does."""

    READ = auto()
    CALL = auto()
    ASSIGN = auto()
    BRANCH = auto()
    SWITCH = auto()  # A branch that a `break` leaves.
    LOOP = auto()
    BREAK = auto()
    CONTINUE = auto()
    EXIT = auto()  # It leaves every loop: `return`, `throw`, or a jump to a label.


@dataclass(frozen=True)
class Node:
    """A part of a loop. Operators, literals and nested functions are left out.

    `text` is the expression that is read or assigned to, or the name that is called. `head` has a
    condition, a call's operands, or the parts of an expression such as `text[at]`.
    """

    role: Role
    text: str = ""
    head: Sequence["Node"] = ()
    body: Sequence["Node"] = ()
    step: int = 0  # 1 or -1 if an assignment counts up or down by a constant.
    is_length: bool = False  # It reads the length of its one part.
    items: Sequence[str] = ()  # The variables of a loop over a collection, which `head` then has.
    lines: range = range(0)  # Of a loop.


def walk(nodes: Iterable[Node]) -> Iterator[Node]:
    for node in nodes:
        yield node
        yield from walk(node.head)
        yield from walk(node.body)


def has_a_call(line: str) -> bool:
    """Whether a line of source calls something that can take long."""
    return not all(map(is_brief, re.findall(r"(\w+)\(", line)))


def is_brief(function: str) -> bool:
    """Whether it is known that one call of a library's function keeps no thread busy for long."""
    name = re.sub(r"^.*(?:\.|::)|^_+(?:(?:GI|libc|IO|new)_+)*", "", function)
    return name != "load" and any(x.fullmatch(name) for x in (_LENGTH, _PURE, _BRIEF, _KEYWORD))


def read(text: str, parts: Sequence[Node] = ()) -> list[Node]:
    """A constant is nothing to watch."""
    if _CONSTANT.fullmatch(re.split(r"\.|->|::", text)[-1]):
        return list(parts)
    if len(text) > _LONGEST_EXPRESSION or any(x.role is not Role.READ for x in walk(parts)):
        return list(parts)
    return [Node(Role.READ, text, parts)]


def member(text: str, name: str, owner: Sequence[Node], owner_text: str) -> list[Node]:
    """`owner.name`. A path such as `a.b.c` is one variable, and has no parts."""
    if [(x.role, x.text) for x in owner] != [(Role.READ, owner_text)]:
        return list(owner)
    return read(text, owner if name == "length" else owner[0].head)


def call(text: str, name: str, operands: Sequence[Node]) -> list[Node]:
    """The receiver is the first of `operands`."""
    are_read = bool(operands) and all(each.role is Role.READ for each in operands)
    if are_read and len(operands) == 1 and _LENGTH.fullmatch(name):
        is_direct = text in (f"{name}({operands[0].text})", f"{operands[0].text}.{name}()")
        return [Node(Role.READ, text, operands, is_length=is_direct)]
    if are_read and len(operands) == 2 and _ELEMENT.fullmatch(name):
        return read(text, operands)
    if _PURE.fullmatch(name) and (operands or name == "range"):
        return list(operands)
    return [Node(Role.CALL, name, operands)]


def assignment(target: str, operator: str, value: str, reads: Sequence[Node]) -> Node:
    """`reads` are those of the value."""
    if found := re.fullmatch(rf"{re.escape(target)} ?([+-]) ?(\d+)", value):
        operator, value = f"{found[1]}=", found[2]
    is_constant = operator in ("++", "--") or (value.isdecimal() and value.strip("0") != "")
    step = {"++": 1, "+=": 1, "--": -1, "-=": -1}.get(operator, 0) if is_constant else 0
    target = target[:_LONGEST_EXPRESSION]
    if operator not in ("=", ":="):
        reads = [Node(Role.READ, target), *reads]
    return Node(Role.ASSIGN, target, body=reads, step=step)


def for_each(
    items: Sequence[str], collection: str, head: Sequence[Node], body: Sequence[Node], lines: range
) -> Node:
    counts = bool(_COUNTS_UP.fullmatch(collection))
    sets = [Node(Role.ASSIGN, x, step=int(counts and not at)) for at, x in enumerate(items)]
    return Node(Role.LOOP, head=head, body=[*sets, *body], items=items or ("_",), lines=lines)
