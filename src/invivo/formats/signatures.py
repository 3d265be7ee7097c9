"""What a native function takes and returns, and where the System V ABI for x86-64 puts it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from invivo.core.slots import Slot

INTEGER_REGISTERS = ("rdi", "rsi", "rdx", "rcx", "r8", "r9")
FLOAT_REGISTERS = tuple(f"xmm{number}" for number in range(8))
RESULT = "result"

# One class for each eight bytes in registers, or one of the last three for the whole.
Passing = Sequence[Literal["integer", "float", "memory", "reference", "unknown"]]


@dataclass(frozen=True)
class Shape:
    """How much of a type a trace reads, and how.

    `characters` are stored in place; a `c_string`, a `buffer` and a `pointer` are an address; a
    `string` holds an address at `data_at` and a length at `length_at`. A buffer's `length` names a
    parameter, or the result. A string that `may_be_short` is libc++'s: with its lowest bit clear,
    the rest of the first byte is its length, and the text follows. A `sequence` of `target`s is
    like a string, but `length_at` holds the address of its end if `length_is_an_end`.

    An `optional` holds a `target` if its byte at `tag_at` is set. A `variant` is the one of its
    `members` whose entry in `tags` its `slot` has at `tag_at`, or else the `untagged` one. A `unit`
    has no bytes.
    """

    kind: Literal[
        "scalar",
        "characters",
        "c_string",
        "buffer",
        "string",
        "sequence",
        "pointer",
        "record",
        "optional",
        "variant",
        "unit",
        "opaque",
    ]
    type: str
    size: int
    slot: Slot | None = None
    target: "Shape | None" = None
    members: "tuple[StructField, ...]" = ()
    is_whole: bool = True
    data_at: int = 0
    length_at: int = 0
    length: str = ""
    may_be_short: bool = False
    length_is_an_end: bool = False
    label: str = ""
    tag_at: int = 0
    tags: Mapping[str, int] = field(default_factory=dict)
    untagged: str = ""


@dataclass(frozen=True)
class StructField:
    """A member of a struct that a trace reads."""

    name: str
    offset: int
    shape: Shape


@dataclass(frozen=True)
class Parameter:
    """A parameter or the result of a function."""

    name: str
    shape: Shape
    passing: Passing = ("integer",)
    # From debug information, which overrules the ABI: registers, a constant as `=19`,
    # `optimized_out` or `unknown`. A result that is `if_used` may have been optimised away.
    stated: Sequence[str] = ()
    is_output: bool = False  # What it points to is read when the call returns.
    alignment: int = 8
    # For Rust, which gives each scalar a register of its own: where each lies in the value.
    offsets: Sequence[int] = ()

    @property
    def may_be_removed(self) -> bool:
        return list(self.stated) == ["if_used"]


@dataclass(frozen=True)
class Signature:
    """The parameters and the result of a native function."""

    parameters: tuple[Parameter, ...]
    result: Parameter | None
    is_variadic: bool = False


@dataclass(frozen=True)
class Location:
    """Where a value is: in `registers`, at `stack` bytes above the return address, or lost."""

    registers: Sequence[str] = ()
    stack: int | None = None
    is_indirect: bool = False
    constant: int | None = None
    reason: str = ""  # Why it cannot be read.


_HIDDEN = Location(reason="the ABI hides where it is")


def locate_parameters(signature: Signature) -> list[Location]:
    free = {"integer": list(INTEGER_REGISTERS), "float": list(FLOAT_REGISTERS)}
    returns = signature.result.passing[0] if signature.result else ""
    if returns in ("memory", "reference"):
        free["integer"].pop(0)
    # One parameter of unknown passing leaves the places of all later ones unknown.
    is_lost = returns == "unknown"
    stack, found = 8, []
    for parameter in signature.parameters:
        is_indirect = "reference" in parameter.passing
        classes: list[str] = ["integer"] if is_indirect else list(parameter.passing)
        is_lost = is_lost or "unknown" in classes
        fits = all(classes.count(x) <= len(free.get(x, ())) for x in classes)
        # Rust splits a pair between the last register and the stack.
        is_lost = is_lost or (len(parameter.offsets) > 1 and not fits)
        if is_lost:
            location = _HIDDEN
        elif fits:
            location = Location([free[each].pop(0) for each in classes], None, is_indirect)
        else:
            stack += -(stack - 8) % max(1 if is_indirect else parameter.alignment, 8)
            location = Location((), stack, is_indirect)
            stack += 8 if is_indirect else -(-parameter.shape.size // 8) * 8
        found.append(_as_stated(parameter, location))
    return found


def locate_result(result: Parameter) -> Location:
    """Where the result is at the return. One in memory is where `rdi` pointed at the entry."""
    if (result.stated and not result.may_be_removed) or "unknown" in result.passing:
        return _as_stated(result, _HIDDEN)
    if result.passing[0] in ("memory", "reference"):
        return Location(["rdi"], is_indirect=True)
    free = {"integer": ["rax", "rdx"], "float": ["xmm0", "xmm1"]}
    return Location([free[each].pop(0) for each in result.passing])


def signature_from_data(data: dict[str, Any]) -> Signature:
    """Rebuild a signature from the JSON that the code inside gdb makes."""

    def shape(fields: dict[str, Any]) -> Shape:
        listed = fields.get("members", ())
        return replace(
            Shape(**fields),
            slot=Slot(**fields["slot"]) if "slot" in fields else None,
            target=shape(fields["target"]) if "target" in fields else None,
            members=tuple(StructField(name, at, shape(each)) for name, at, each in listed),
        )

    def parameter(fields: dict[str, Any]) -> Parameter:
        return replace(Parameter(**fields), shape=shape(fields["shape"]))

    result = parameter(data["result"]) if data["result"] else None
    return Signature(tuple(map(parameter, data["parameters"])), result)


def _as_stated(parameter: Parameter, location: Location) -> Location:
    match list(parameter.stated):
        case []:
            return location
        case ["optimized_out"]:
            return Location(reason="optimized_out")
        case [constant] if constant.startswith("="):
            return Location(constant=int(constant[1:]))
        case registers if set(registers) <= {*INTEGER_REGISTERS, *FLOAT_REGISTERS}:
            return Location(registers)
    return Location(reason="the optimiser has changed how it is passed")
