import re

from invivo.core.errors import Code
from scripts.generate_docs import DOCS, pages

ROOT = DOCS.parent
PAGES = [*DOCS.rglob("*.md"), *ROOT.glob("*.md"), ROOT / "examples/README.md"]


def prose_of(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text("utf-8"))


def links_of(page):
    """The file and the section of each link within the repository."""
    for path, section in re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", prose_of(page)):
        yield (page.parent / (path or page.name)).resolve(), section


def sections_of(page):
    """The ids that GitHub gives to its headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


def test_generated_pages_are_current():
    stale = [path.name for path, text in pages().items() if path.read_text("utf-8") != text]
    assert stale == [], "run `make docs`"


def test_every_error_code_is_explained():
    text = prose_of(DOCS / "reference/answers.md") + prose_of(DOCS / "how-to/game.md")
    assert [code for code in Code if f"| `{code}` |" not in text] == []


def test_links_lead_somewhere():
    broken = [
        f"{page.name}: {file.name}#{section}"
        for page in PAGES
        for file, section in links_of(page)
        if not file.exists() or (section and section not in sections_of(file))
    ]
    assert broken == []


def test_the_index_lists_every_page():
    index = DOCS / "README.md"
    listed = {file for file, _ in links_of(index)} | {index.resolve()}
    assert [page.name for page in DOCS.rglob("*.md") if page.resolve() not in listed] == []


def test_pages_that_the_source_names_exist():
    files = [*ROOT.glob("src/**/*.py"), *ROOT.glob("src/**/*.toml"), *ROOT.glob("benchmarks/*.py")]
    named = {x for file in files for x in re.findall(r"docs/[\w/.-]+\.md", file.read_text("utf-8"))}
    assert [each for each in named if not (ROOT / each).exists()] == []
