"""A credential that has been met is masked in documents too, where no name marks it."""

import sys

from tests.source.anchors import text_of

SECRET = "Tr0ub4dor3xyz"
CALL = f'open_gate("north", "{SECRET}")\n'


def test_what_a_run_had_as_a_password_is_masked_in_its_source(invivo, put):
    file = put("app.py", source := f"def open_gate(name, password):\n    raise OSError\n{CALL}")
    invivo.run(command=[sys.executable, "app.py"])
    assert SECRET not in invivo.search(pattern="north").text
    assert SECRET not in invivo.rewrite(pattern="open_gate($A, $B)", replacement="f($B)").text
    text = text_of(invivo, "app.py")
    assert 'open_gate("north", "<redacted:' in text
    assert SECRET not in invivo.write(path="app.py", content=text.replace("north", "south")).text
    assert file.read_text() == source.replace("north", "south")


def test_a_copy_in_the_same_file_is_masked_and_can_be_moved(invivo, put):
    file = put("app.py", f'{CALL}password = "{SECRET}"\n')
    call, setting = text_of(invivo, "app.py").splitlines(keepends=True)
    assert SECRET not in call
    assert SECRET not in invivo.write(path="app.py", content=setting + call).text
    assert file.read_text() == f'password = "{SECRET}"\n{CALL}'


def test_a_named_secret_keeps_its_name_though_this_server_would_mask_it(invivo, put):
    put("app.py", f'password = "{SECRET}"\n')
    renamed = text_of(invivo, "app.py").replace("password", "word")
    assert "no longer be masked" in invivo.refusal("write", path="app.py", content=renamed)


def test_a_password_that_could_be_a_name_hides_no_code(invivo, put):
    put("app.py", 'password = "open_gate"\ndef open_gate(): ...\n')
    assert text_of(invivo, "app.py").endswith("\ndef open_gate(): ...\n")
