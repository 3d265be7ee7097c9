"""Builds Windows programs with their PDBs. The commands work on Linux and inside Wine."""

import subprocess
from functools import cache

from tests.harness import ON_WINDOWS, require
from tests.windows.compiler import remote_command

PROCESSORS = {64: "x86_64", 32: "i686"}


@cache
def _libgcc(bits):
    gcc = require(f"{PROCESSORS[bits]}-w64-mingw32-g++-posix")
    found = subprocess.check_output([gcc, "-print-libgcc-file-name"], text=True)
    return found.rpartition("/")[0]


def mingw_command(source, output, *flags, bits=64):
    """With the Windows headers and libstdc++, in the Itanium ABI."""
    if ON_WINDOWS:
        return remote_command("mingw", bits, source, output, flags)
    require("ld.lld-19")
    is_c, gcc = str(source).endswith(".c"), _libgcc(bits)
    target = f"{PROCESSORS[bits]}-w64-mingw32"
    headers = [f"{gcc}/include/c++/{each}" for each in ("", target, "backward")]
    cpp = ["-std=c++20", "-nostdinc++", *(f"-isystem{each}" for each in headers)]
    return [
        require("clang-19" if is_c else "clang++-19"),
        f"--target={target}",
        *["-w", "-g", "-gcodeview", "-fstandalone-debug", "-femulated-tls", *cpp * (not is_c)],
        *["-fuse-ld=lld", "-static", "-pthread", f"-L{gcc}"],
        # Without -s, mingw's libraries would bring their DWARF.
        *[f"-Wl,--pdb={str(output).rpartition('.')[0]}.pdb", "-Wl,-s"],
        *map(str, [source, "-o", output, *flags]),
    ]


def msvc_command(source, output, *flags, bits=64):
    """In MSVC's ABI, without headers or RTTI. The program begins at `start`."""
    if ON_WINDOWS:
        return remote_command("msvc", bits, source, output, flags)
    require("lld-link-19")
    libraries = f"/usr/{PROCESSORS[bits]}-w64-mingw32/lib"
    return [
        require("clang++-19"),
        f"--target={PROCESSORS[bits]}-pc-windows-msvc",
        *["-w", "-g", "-gcodeview", "-fstandalone-debug", "-std=c++20", "-fno-rtti"],
        *["-fno-stack-protector", "-mno-stack-arg-probe", "-fno-threadsafe-statics"],
        *["-fuse-ld=lld", "-nostdlib", "-Wl,/entry:start,/subsystem:console,/safeseh:no"],
        *[f"-Wl,{libraries}/lib{each}.a" for each in ("kernel32", "msvcrt-os", "ucrtbase")],
        *map(str, [source, "-o", output, *flags]),
    ]


COMMANDS = {"mingw": mingw_command, "msvc": msvc_command}


def windows_command(source, output, *flags, bits=64, abi="mingw"):
    return COMMANDS[abi](source, output, *flags, bits=bits)


def compile_for_windows(source, output, *flags, **options):
    subprocess.run(windows_command(source, output, *flags, **options), check=True)
    return output
