"""Compares the ratios of a run with those that docs/explanation/performance.md publishes."""

import re
from pathlib import Path

PAGE = Path(__file__).parent.parent / "docs/explanation/performance.md"


def published_ratios():
    """By the title of each row that has a ratio."""
    rows = re.findall(r"(?m)^\| ([^|]+) \|[^|]*\|[^|]*\| ([\d.]+)× \|", PAGE.read_text("utf-8"))
    return {title: float(ratio) for title, ratio in rows}


def comparison(measured, published):
    """A line for each measured ratio. A lower ratio is the better one."""
    for title, ratio in measured.items():
        if before := published.get(title):
            yield f"{ratio / before - 1:+5.0%}  {title}: {ratio:.2g}×, published {before:g}×"
        else:
            yield f"  new  {title}: {ratio:.2g}×"
