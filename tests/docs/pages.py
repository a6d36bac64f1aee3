"""The manual's pages, and the fenced examples in them."""

import re

from tests.support.files import ROOT

DOCS = ROOT / "docs"
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(DOCS.rglob("*.md"))]
WALKTHROUGHS = [ROOT / "README.md", DOCS / "quickstart.md", *sorted((DOCS / "guides").glob("*.md"))]
"""Pages that are followed from top to bottom. On the others, each example stands alone."""


def name_of(page):
    return str(page.relative_to(ROOT))


def blocks(language):
    """Return the examples in this language that stand alone."""
    return [
        block
        for page in PAGES
        if page not in WALKTHROUGHS
        for block in re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    ]
