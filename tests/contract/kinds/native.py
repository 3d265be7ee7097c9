from tests.contract.kinds import Commands, Kind
from tests.harness import require


def commands(source, version):
    program = str(source.with_suffix(""))
    build = [require("g++"), "-g", "-std=c++20", "-pthread", str(source), "-o", program]
    return Commands([program], build)


KIND = Kind("targets.native.linux.backend", "native", "till.cpp", "nullptr", commands)
