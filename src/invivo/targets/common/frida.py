"""Frida's line in `status`."""

from importlib import metadata

from invivo.core.errors import InvivoError
from invivo.engines.frida import client as frida
from invivo.targets.api.model import Engine


def frida_engine() -> Engine:
    purpose = "native tracing at full speed"
    try:
        folder = frida.find()
    except InvivoError as error:
        return Engine("Frida", purpose, remedy=error.next_step, optional=True)
    found = metadata.distributions(name="frida", path=[str(folder)])
    version = next((each.version for each in found), "")
    return Engine("Frida", purpose, version, str(folder / "frida"), optional=True)
