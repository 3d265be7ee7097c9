"""The text of values of the standard library, made from their fields without running code."""

import ipaddress
from collections.abc import Mapping

from invivo.formats import go_times
from invivo.formats.go_times import UTC, Zone
from invivo.targets.runtimes.go.expressions.arithmetic import EvaluationError
from invivo.targets.runtimes.go.values.scope import FrameScope, integer_of
from invivo.targets.runtimes.go.values.variables import Shape, Variable

TIME_FIELDS = ["wall", "ext", "loc"]

_LONGEST_MESSAGE = 4096
_MAX_ERRORS = 16
_MAX_WORDS = 64
# The `Error` methods of these types. A name in braces is a string or an error among its fields.
_MESSAGES = {
    "*errors.errorString": "{s}",
    "*fmt.wrapError": "{msg}",
    "*fmt.wrapErrors": "{msg}",
    "*io/fs.PathError": "{Op} {Path}: {Err}",
    "*os.LinkError": "{Op} {Old} {New}: {Err}",
    "*os.SyscallError": "{Syscall}: {Err}",
    "*os/exec.Error": 'exec: "{Name}": {Err}',
    "*net/url.Error": '{Op} "{URL}": {Err}',
    "*strconv.NumError": 'strconv.{Func}: parsing "{Num}": {Err}',
    "*encoding/json.SyntaxError": "{msg}",
    "*github.com/pkg/errors.fundamental": "{msg}",
    "*github.com/pkg/errors.withMessage": "{msg}: {cause}",
    "*github.com/pkg/errors.withStack": "{error}",
    "context.deadlineExceededError": "context deadline exceeded",
    "*internal/poll.DeadlineExceededError": "i/o timeout",
}


async def time_text(scope: FrameScope, fields: Mapping[str, Variable]) -> str:
    wall, ext = integer_of(fields["wall"]), integer_of(fields["ext"])
    zone = None
    if not fields["loc"].is_nil:
        location = await scope.fields(fields["loc"])
        zone = await _zone(scope, location, go_times.unix_seconds(wall, ext))
    return go_times.time_text(wall, ext, zone or UTC)


async def number_text(scope: FrameScope, variable: Variable) -> str | None:
    """For a `big.Int` or an address. None for any other type, and for a very long number."""
    if variable.type == "net.IP" and variable.items in (4, 16):
        address = ipaddress.ip_address(await scope.bytes_of(variable, 0, variable.items))
        return str(getattr(address, "ipv4_mapped", None) or address)
    if variable.type != "math/big.Int":
        return None
    fields = await scope.fields(variable)
    if fields["abs"].items > _MAX_WORDS or fields["abs"].problem:
        return None
    words = await scope.items(fields["abs"], 0, _MAX_WORDS)
    size = sum(integer_of(each) << 64 * at for at, each in enumerate(words))
    return str(-size if fields["neg"].text == "true" else size)


async def error_text(scope: FrameScope, error: Variable) -> bytes | None:
    """What its `Error` method would return, or None if only that method can tell."""
    try:
        return await _Messages(scope).of(error)
    except (EvaluationError, KeyError):
        return None


async def method_result(scope: FrameScope, receiver: Variable, method: str) -> bytes | None:
    """What `Error` or `String` would return. Delve cannot call them, as they are optimised."""
    if method == "Error":
        return await error_text(scope, receiver)
    while receiver.reference and receiver.shape in (Shape.POINTER, Shape.INTERFACE):
        receiver = await scope.content(receiver)
    if receiver.type == "time.Duration":
        return go_times.duration_text(integer_of(receiver)).encode()
    text = await number_text(scope, receiver)
    if receiver.type == "time.Time":
        text = await time_text(scope, await scope.fields(receiver))
    return text.encode() if text else None


def is_a_known_error(variable: Variable) -> bool:
    others = "*errors.joinError", "syscall.Errno"
    return (variable.type in _MESSAGES or variable.type in others) and not variable.is_nil


class _Messages:
    def __init__(self, scope: FrameScope) -> None:
        self._scope = scope
        self._room = _MAX_ERRORS

    async def of(self, error: Variable) -> bytes:
        scope = self._scope
        if error.shape is Shape.INTERFACE:
            error = await scope.content(error)
        self._room -= 1
        if self._room < 0:
            raise EvaluationError("it wraps too many errors")
        if error.type == "syscall.Errno":
            listed = await scope.look_up(f"syscall.errors[{integer_of(error)}]")
            return await self._string(listed) or f"errno {error.number}".encode()
        if error.type == "*errors.joinError":
            joined = await scope.items((await scope.fields(error))["errs"], 0, _MAX_ERRORS)
            return b"\n".join([await self.of(each) for each in joined])
        start, *parts = _MESSAGES[error.type].split("{")
        fields, message = await scope.fields(error), start.encode()
        for name, _, words in (each.partition("}") for each in parts):
            field = fields[name]
            text = await (self._string(field) if field.type == "string" else self.of(field))
            if words.startswith('"') and (b'"' in text or not text.decode("latin-1").isprintable()):
                raise EvaluationError("Go would escape it")
            message += text + words.encode()
        return message

    async def _string(self, variable: Variable) -> bytes:
        if variable.shape is not Shape.STRING:
            raise EvaluationError("it is unreadable")
        data = await self._scope.bytes_of(variable, 0, _LONGEST_MESSAGE)
        return data if len(data) == variable.string[1] else data + "…".encode()


async def _zone(scope: FrameScope, location: Mapping[str, Variable], seconds: int) -> Zone | None:
    """None if the program has not loaded the zone, as it does not until a local time is needed."""

    async def described(zone: Variable) -> Zone:
        fields = await scope.fields(zone)
        return Zone(fields["name"].string[0].decode(errors="replace"), integer_of(fields["offset"]))

    async def change(at: int) -> dict[str, Variable]:
        return await scope.fields((await scope.items(location["tx"], at, 1))[0])

    is_cached = integer_of(location["cacheStart"]) <= seconds < integer_of(location["cacheEnd"])
    if is_cached and not location["cacheZone"].is_nil:
        return await described(location["cacheZone"])
    passed, end = 0, location["tx"].items
    while passed < end:
        middle = (passed + end) // 2
        if integer_of((await change(middle))["when"]) <= seconds:
            passed = middle + 1
        else:
            end = middle
    if not passed:
        return None
    if passed == location["tx"].items and (rule := location["extend"].string[0]):
        return go_times.zone_by_rule(rule, seconds)
    index = integer_of((await change(passed - 1))["index"])
    return await described((await scope.items(location["zone"], index, 1))[0])
