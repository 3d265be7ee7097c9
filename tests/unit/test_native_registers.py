"""Outside `arch` and the ports, native code asks `Arch` for a register instead of naming it."""

import ast
import re
from pathlib import Path

from invivo.targets import native

MAY_NAME_REGISTERS = {"arch", "linux", "windows"}
REGISTER = re.compile(
    r"\b(?:(?:orig_)?[re](?:[a-d]x|[sd]i|[sbi]p)|r[89]|r1[0-5]|xmm\d*|st0|dr[0-7]|[fg]s_base|eflags)\b"
)


def test_shared_native_code_names_no_register():
    root = Path(native.__file__).parent
    named = [
        f"{path.relative_to(root)}:{node.lineno}: {found[0]}"
        for path in root.rglob("*.py")
        if path.relative_to(root).parts[0] not in MAY_NAME_REGISTERS
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Constant) and (found := REGISTER.search(str(node.value)))
    ]
    assert not named
