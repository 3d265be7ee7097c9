"""Reads files of labelled texts. The benchmark of redaction has one too."""

import re

# Stands in for §, so that no file here holds what looks like a real key.
RANDOM = "h7Tq2Vx9Lm4Zr8Kd3Wn6Bs1Yc5Pf0GjAe2Ru"


def read(path):
    """Each file's name, with its marked text."""
    lines = path.read_text("utf-8").replace("§", RANDOM).splitlines()
    rows = (each.split(maxsplit=1) for each in lines if not each.startswith("# "))
    return [(name, text.replace("⏎", "\n")) for name, text in rows]


def unmarked(sample):
    return re.sub("[⟦⟧]", "", sample)
