"""The object tree. A project file is compressed JSON, so only the IDE can read it."""

from __future__ import unicode_literals

import json
import re
import uuid
import zlib

import world
from world import Bag, Strict

TYPES = {
    "pou": "6f9dac99-8de1-4efc-8465-68ac443b7d08",
    "dut": "2db5746d-d284-4425-9f7f-2663a34b0ebc",
    "gvl": "ffbfa93a-b94d-45fc-a329-229860183b1d",
    "interface": "6654496c-404d-479a-aad2-8551054e5f1e",
    "method": "f8a58466-d7f6-439f-bbb8-d4600e41d099",
    "property": "5a3b8626-d3e9-4f37-98b5-66420063d91e",
    "accessor": "792f2eb6-721e-4e64-ba20-bc98351056db",
    "action": "8ac092e5-3128-4e26-9e7e-11016c6684f2",
}
LIBRARIES = "Standard, 3.5.11.0 (System)", "Util, 3.5.11.0 (System)"
DEVICES = {"10f4 0002": "AM600", "10f4 0100": "GL10-1600END", "0000 0001": "Control Win V3"}
HOLDERS = "project", "application", "folder"


def identity(key):
    return Bag(type=4102, id=key, version="3.5.11.11")


def stored(key, kind=None):
    """A setting. One that is named as the fault `ignore` is accepted and not kept."""

    def write(self, value):
        assert kind is None or isinstance(value, kind), "%s has the wrong type" % key
        self._project._is_dirty = True
        if world.fault("ignore") != key:
            self._data[key] = value

    return property(lambda self: self._data.get(key), write)


class Part(Strict):
    def __init__(self, project, data):
        self._project, self._data = project, data


class Document(Strict):
    def __init__(self, item, which):
        self._item, self._which = item, which

    @property
    def text(self):
        return self._item._data[self._which]

    def replace(self, text):
        world.meet("replace")
        setattr(self._item, "_" + self._which, text)


class Watchdog(Part):
    enabled, time, time_unit = stored("enabled", bool), stored("time", type("")), stored("unit")


class Calls(Part):
    def __iter__(self):
        return iter([(each, None) for each in self._data])

    def add(self, name, comment):
        self._changed().append(name)

    def replace(self, index, name, comment):
        self._changed()[index] = name

    def remove(self, index):
        assert world.RELEASE != "SP11", "a call cannot be removed"
        del self._changed()[index]

    def _changed(self):
        self._project._is_dirty = True
        return self._data


class Libraries(Part):
    @property
    def references(self):
        told = {"is_placeholder": False, "system_library": False}
        return [Bag(name=each, namespace=each.split(",")[0], **told) for each in self._data]

    def add_library(self, library):
        self._project._is_dirty = True
        self._data.append(library.displayname)

    def remove_library(self, name):
        self._project._is_dirty = True
        self._data.remove(name)


class Mapping(Part):
    variable, manual_iec_address = stored("variable"), stored("address")
    automatic_iec_address = property(lambda self: not self._data.get("address"))


class Parameter(Part):
    """Like the real one, it takes any text as its value."""

    value = stored("value", type(""))
    has_sub_elements = is_enumeration = False
    unit, bit_size, min_value, max_value, offline_access_rights = "", 1, "1", "100", "ReadWrite"
    id = property(lambda self: self._data["id"])
    visible_name = property(lambda self: self._data["name"])
    channel_type = property(lambda self: self._data.get("channel", "None"))
    is_mappable_io = property(lambda self: "channel" in self._data)
    is_range_type = property(lambda self: "channel" not in self._data)
    base_type = property(lambda self: "BOOL" if self.is_mappable_io else "UINT")
    io_mapping = property(lambda self: Mapping(self._project, self._data))


class Item(Part):
    _declaration, _implementation = stored("declaration"), stored("implementation")
    _name, kind_of_task = stored("name"), stored("kind_of_task")
    priority, interval_unit = stored("priority", type("")), stored("interval_unit", type(""))
    interval = stored("interval", type(""))
    guid = property(lambda self: uuid.UUID(self._data["id"]))
    type = property(lambda self: TYPES.get(self._data["kind"], "0"))
    has_textual_declaration = property(lambda self: "declaration" in self._data)
    has_textual_implementation = property(lambda self: "implementation" in self._data)
    textual_declaration = property(lambda self: Document(self, "declaration"))
    textual_implementation = property(lambda self: Document(self, "implementation"))
    watchdog = property(lambda self: Watchdog(self._project, self._data.setdefault("dog", {})))
    pous = property(lambda self: Calls(self._project, self._data.setdefault("calls", [])))
    has_library_manager = property(lambda self: "libraries" in self._data)
    device_parameters = ()

    def __getattr__(self, name):
        if name[3:] in ("folder", "device", "application", "libman", "task", "task_configuration"):
            return self._data["kind"] == name[3:]
        raise AttributeError(name)

    @property
    def connectors(self):
        parameters = [Parameter(self._project, each) for each in self._data.get("parameters", ())]
        return [Bag(connector_id=1, host_parameters=parameters)]

    def get_name(self):
        return self._name

    def get_children(self, is_recursive):
        found = []
        for each in self._data.get("children", ()):
            found.append(Item(self._project, each))
            found += found[-1].get_children(True) if is_recursive else []
        return found

    def export_native(self, path, is_recursive):
        values = "".join("<Single>%s</Single>" % each for each in self._data["values"])
        with open(path, "wb") as target:
            target.write(values.encode("utf-8"))

    def rename(self, name):
        self._name = name

    def remove(self):
        self._project._is_dirty = True
        for each in [self._project] + self._project.get_children(True):
            children = each._data.get("children", [])
            children[:] = [x for x in children if x is not self._data]

    def move(self, parent, index):
        self.remove()
        parent._data.setdefault("children", []).append(self._data)

    def create_pou(self, name, sort, language, returned, base, interfaces):
        assert (sort == "Function") == bool(returned)
        assert isinstance(language, uuid.UUID)
        return self._new(HOLDERS, "pou", name, declaration="PROGRAM " + name, implementation="")

    def create_dut(self, name, sort, base):
        return self._new(HOLDERS, "dut", name, declaration="TYPE %s : INT; END_TYPE" % name)

    def create_gvl(self, name):
        return self._new(HOLDERS, "gvl", name, declaration="VAR_GLOBAL\nEND_VAR")

    def create_interface(self, name):
        return self._new(HOLDERS, "interface", name, declaration="INTERFACE " + name)

    def create_method(self, name):
        code = {} if self._data["kind"] == "interface" else {"implementation": ""}
        return self._new(("pou", "interface"), "method", name, declaration="METHOD " + name, **code)

    def create_property(self, name):
        made = self._new(("pou",), "property", name, declaration="PROPERTY %s : INT" % name)
        for each in ("Get", "Set"):
            made._new(("property",), "accessor", each, declaration="", implementation="")
        return made

    def create_action(self, name):
        return self._new(("pou",), "action", name, implementation="")

    def create_folder(self, name):
        self._new(HOLDERS, "folder", name)

    def create_task(self, name):
        return self._new(("task_configuration",), "task", name)

    def add(self, name, sort, key, version):
        self._new(("device",), "device", name, device=key)

    def get_device_identification(self):
        return identity(self._data["device"])

    def is_enabled(self):
        return True

    def get_simulation_mode(self):
        return False

    def get_library_manager(self):
        self._project._is_dirty |= not self.has_library_manager
        return Libraries(self._project, self._data.setdefault("libraries", []))

    def build(self):
        self._compile("build")

    def generate_code(self):
        self._compile("generate_code")

    def _compile(self, step):
        import compiler

        assert self.is_application
        world.log(step)
        world.meet(step)
        compiler.run(self._project, step)
        self._project._is_dirty = True

    def _new(self, holders, kind, name, **more):
        assert self._data["kind"] in holders, "a %s cannot be here" % kind
        assert re.match(r"(?u)[^\W\d][\w ]*\Z", name), "invalid name"
        assert name not in [each._name for each in self.get_children(False)], "duplicate name"
        self._project._is_dirty = True
        data = dict(more, id="%s" % uuid.uuid4(), kind=kind, name=name)
        self._data.setdefault("children", []).append(data)
        return Item(self._project, data)


class Project(Item):
    def __init__(self, path, projects):
        with open(path, "rb") as source:
            Item.__init__(self, self, json.loads(zlib.decompress(source.read())))
        self._path, self._projects = path, projects
        # SP11 stands for an IDE that finds something to update on opening.
        self._is_dirty = world.RELEASE == "SP11"

    path = property(lambda self: self._path)
    dirty = property(lambda self: self._is_dirty)

    def save(self):
        world.meet("save")
        self.save_as(self._path)

    def save_as(self, path):
        self._data["saves"] = self._data.get("saves", 0) + 1
        self.save_archive(path)
        self._path, self._is_dirty = path, False

    def save_archive(self, path):
        with open(path, "wb") as target:
            target.write(zlib.compress(json.dumps(self._data)))

    def close(self):
        self._projects.primary = None
