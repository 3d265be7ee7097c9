import re

from invivo.core.errors import Code
from scripts.generate_docs import DOCS, pages


def test_generated_pages_are_current():
    stale = [path.name for path, text in pages().items() if path.read_text("utf-8") != text]
    assert stale == [], "run `make docs`"


def test_every_error_code_is_explained():
    text = "".join(
        (DOCS / page).read_text("utf-8") for page in ("reference/answers.md", "how-to/game.md")
    )
    assert [code for code in Code if f"| `{code}` |" not in text] == []


def test_links_lead_somewhere():
    for page in [*DOCS.rglob("*.md"), DOCS.parent / "README.md"]:
        links = re.findall(r"\]\(([^):#]+)[)#]", page.read_text("utf-8"))
        assert [each for each in links if not (page.parent / each).exists()] == []
