"""Devices, their parameters and their I/O channels."""

from __future__ import unicode_literals

import re

import scriptengine

from . import tree
from .common import RefusalError, bad_arguments, expect, text

_BITS = {"SINT": 8, "INT": 16, "DINT": 32, "LINT": 64}
_BITS_WITHOUT_SIGN = {"BYTE": 8, "WORD": 16, "DWORD": 32, "LWORD": 64}
_BITS_WITHOUT_SIGN.update(("U" + name, bits) for name, bits in _BITS.items())
_SHAPES = {
    "BOOL": r"(?i)(TRUE|FALSE)\Z",
    "BIT": r"(?i)(TRUE|FALSE|0|1)\Z",
    "REAL": r"[-+]?\d+(\.\d+)?([eE][-+]?\d+)?\Z",
    "STRING": r"'([^'$]|\$.)*'\Z",
}
_SHAPES["LREAL"] = _SHAPES["REAL"]


def row(name, *facts):
    return [text(name), [[key, text(value)] for key, value in facts if value is not None]]


def remove(project, item):
    guid = text(item.guid)
    item.remove()
    expect("its presence", guid in [text(x.guid) for x in project.get_children(True)], False)


def _named(project):
    return [(tree.name_of(each), each) for each in tree.find(project, "device")]


def _devices(project, arguments):
    def told(device, above):
        parents = [tree.name_of(each) for each in above if tree.kind_of(each) == "device"]
        return row(
            tree.name_of(device),
            ("type", tree.device_title(device)),
            ("under", parents[-1] if parents else None),
            ("enabled", None if device.is_enabled() else "false"),
            ("simulation", "true" if not parents and device.get_simulation_mode() else None),
        )

    return [told(x, above) for x, above in tree.walk(project) if tree.kind_of(x) == "device"]


def _installed(project, arguments):
    return [
        row(
            each.device_info.name,
            ("identity", tree.identity(each.device_id)),
            ("vendor", each.device_info.vendor),
        )
        for each in scriptengine.device_repository.get_all_devices()
    ]


def _add(project, arguments):
    name, identity = arguments["name"], arguments["settings"]["identity"]
    named, above = _named(project), arguments["device"]
    parent = tree.choose("device", above, named) if above else project
    if name.lower() in [each.lower() for each, _ in named]:
        raise bad_arguments("there is a device %s already" % name, "Give another `name`")
    installed = (each.device_id for each in scriptengine.device_repository.get_all_devices())
    found = [each for each in installed if tree.identity(each) == identity]
    if not found:
        raise bad_arguments(identity + " is not installed", "action=installed lists what is")

    def write():
        parent.add(name, found[0].type, found[0].id, found[0].version)
        added = [x for x in tree.find(parent, "device") if tree.name_of(x) == name]
        told = ", ".join(tree.identity(each.get_device_identification()) for each in added)
        expect("the identity of " + name, told, identity)

    return write


def _set(project, arguments):
    device, settings = (
        tree.choose("device", arguments["name"], _named(project)),
        arguments["settings"],
    )

    def write():
        if "enabled" in settings:
            (device.enable if settings["enabled"] else device.disable)()
            expect("`enabled`", bool(device.is_enabled()), settings["enabled"])
        if "simulation" in settings:
            device.set_simulation_mode(settings["simulation"])
            expect("`simulation`", bool(device.get_simulation_mode()), settings["simulation"])

    return write


def _remove(project, arguments):
    device = tree.choose("device", arguments["name"], _named(project))
    if tree.find(device, "application"):
        what = arguments["name"] + " holds an application, with all its code"
        raise bad_arguments(what, "Remove a controller in the IDE")
    return lambda: remove(project, device)


def mapped(device):
    """Each channel that has a variable, with that variable."""
    channels = ((name, each[0]) for name, each in _elements_of(device) if each[0].is_mappable_io)
    found = ((name, text(element.io_mapping.variable)) for name, element in channels)
    return [each for each in found if each[1]]


def remap(device, channel, was, to):
    mapping = dict(_elements_of(device))[channel][0].io_mapping
    expect("the variable of " + channel, text(mapping.variable), was)
    mapping.variable = to
    expect("the variable of " + channel, text(mapping.variable), to)


def _elements(project, arguments):
    return _elements_of(tree.choose("device", arguments["device"], _named(project)))


def _elements_of(device):
    """Names such as Bit0 repeat, so each goes by its connector, parameter id and path."""

    def below(name, element, parameter):
        yield name, (element, parameter)
        for inner in element if element.has_sub_elements else ():
            for each in below(name + "." + text(inner.identifier), inner, parameter):
                yield each

    sets = [("device", device.device_parameters)]
    sets += [(text(each.connector_id), each.host_parameters) for each in device.connectors]
    return [
        each
        for place, parameters in sets
        for parameter in parameters or ()
        for each in below(place + "/" + text(parameter.id), parameter, parameter)
    ]


def _is_channel(parameter):
    return text(parameter.channel_type) != "None"


def _settable(project, arguments):
    found = _elements(project, arguments)
    return [(n, x) for n, x in found if not _is_channel(x[1]) and not x[0].has_sub_elements]


def _is_writable(parameter):
    return "Write" in text(parameter.offline_access_rights)


def _choices(element):
    return ", ".join("%s=%s" % (text(x.identifier), text(x.value)) for x in element.allowed_values)


def _parameters(project, arguments):
    def told(name, element, parameter):
        is_ranged = element.is_range_type
        return row(
            name,
            (text(element.visible_name) or "value", element.value),
            ("unit", element.unit or None),
            ("type", element.base_type),
            ("range", "%s..%s" % (element.min_value, element.max_value) if is_ranged else None),
            ("one of", _choices(element) if element.is_enumeration else None),
            ("access", None if _is_writable(parameter) else "read-only"),
        )

    return [told(name, *each) for name, each in _settable(project, arguments)]


def _number(literal):
    match = re.match(r"(?:(2|8|16)#)?([-+]?[0-9A-Fa-f]+)\Z", text(literal).replace("_", ""))
    try:
        return int(match.group(2), int(match.group(1) or 10)) if match else float(literal)
    except ValueError:
        return None


def _validated(element, value):
    """The IDE takes any text and only flags it, so reading it back would prove nothing."""
    kind = text(element.base_type).upper().split(":")[-1].split("(")[0]
    if element.is_enumeration:
        for each in element.allowed_values:
            if value in (text(each.identifier), text(each.value)):
                return text(each.value)
        raise bad_arguments("`%s` is not allowed" % value, "Give one of " + _choices(element))
    bounds, number = None, _number(value)
    if kind in _BITS:
        bounds = -(2 ** (_BITS[kind] - 1)), 2 ** (_BITS[kind] - 1) - 1
    elif kind in _BITS_WITHOUT_SIGN:
        bounds = 0, 2 ** _BITS_WITHOUT_SIGN[kind] - 1
    elif kind not in _SHAPES:
        what = "a value of type %s cannot be checked" % (kind or "unknown")
        raise RefusalError("unsupported", what, "Set it in the IDE")
    is_whole = number is not None and not isinstance(number, float)
    if not (is_whole if bounds else re.match(_SHAPES[kind], value)):
        raise bad_arguments("`%s` is no %s" % (value, kind), "Give an IEC literal of that type")
    if element.is_range_type:
        bounds = _number(element.min_value), _number(element.max_value)
    if bounds and not bounds[0] <= number <= bounds[1]:
        raise bad_arguments("%s is out of range" % value, "Give a value in %s..%s" % bounds)
    return value


def _set_parameter(project, arguments):
    name = arguments["name"]
    element, parameter = tree.choose("parameter", name, _settable(project, arguments))
    if not _is_writable(parameter):
        raise RefusalError("permission_denied", name + " is read-only", "Leave it as it is")
    value = _validated(element, arguments["settings"]["value"])

    def write():
        element.value = value
        found = text(element.value)
        if _number(value) is None or _number(found) != _number(value):
            expect(name, found, value)

    return write


def _mappable(project, arguments):
    return [(name, each) for name, each in _elements(project, arguments) if each[0].is_mappable_io]


def _channels(project, arguments):
    def told(name, element, parameter):
        mapping = element.io_mapping
        is_fixed = not mapping.automatic_iec_address
        return row(
            name,
            ("name", element.visible_name),
            ("direction", parameter.channel_type),
            ("bits", element.bit_size),
            ("address", mapping.manual_iec_address if is_fixed else None),
            ("variable", mapping.variable or None),
        )

    return [told(name, *each) for name, each in _mappable(project, arguments)]


def _map(project, arguments):
    element, parameter = tree.choose("channel", arguments["name"], _mappable(project, arguments))
    settings = arguments["settings"]
    address = settings.get("address")
    area = "%I" if text(parameter.channel_type) == "Input" else "%Q"
    if address and not address.startswith(area):
        raise bad_arguments(address + " is in the wrong area", "Give an address in " + area)

    def write():
        if "variable" in settings:
            element.io_mapping.variable = settings["variable"]
            expect("the variable", text(element.io_mapping.variable), settings["variable"])
        if address is not None:
            element.io_mapping.manual_iec_address = address or None
            mapping = element.io_mapping
            found = "" if mapping.automatic_iec_address else text(mapping.manual_iec_address)
            expect("the address", found, address)

    return write


ACTIONS = {
    ("device", "list"): _devices,
    ("device", "installed"): _installed,
    ("device", "add"): _add,
    ("device", "set"): _set,
    ("device", "remove"): _remove,
    ("parameter", "list"): _parameters,
    ("parameter", "set"): _set_parameter,
    ("io", "list"): _channels,
    ("io", "set"): _map,
}
