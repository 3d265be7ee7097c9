"""Tools, flags and JSON keys change only on purpose."""

from scripts.snapshot import files


def test_the_public_interface_is_as_recorded():
    for path, text in files().items():
        assert text == path.read_text("utf-8"), f"if {path.name} should change, run `make snapshot`"
