"""Links in the manual lead somewhere, and the pages of a newcomer are short and plain."""

import re
from functools import cache
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

from tests.tools import ROOT

README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").glob("*.md"))
JOBS = (
    *("compare-two-tables", "gate-a-pipeline", "watch-a-table", "watch-a-model"),
    *("score-rows", "answer-a-page", "run-the-service"),
)
FIRST_PAGES = README, *(ROOT / f"docs/{job}.md" for job in JOBS)
TERMS = (
    *("alarm", "backtest", "baseline", "bundle", "drift", "flush", "incident", "KL", "monitor"),
    *("rebase", "reference", "replay", "replica", "segment", "slice", "store", "window"),
)
"""Words that have a meaning of their own here. A page sets one in italics where it explains it."""


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def anchors(page):
    """Those that GitHub gives to its headings. A repeated one is numbered."""
    found = set()
    for opening, heading in zip(tokens(page), tokens(page)[1:], strict=False):
        if opening.type == "heading_open":
            words = "".join(child.content for child in heading.children).lower()
            anchor = re.sub(r"[^\w\- ]", "", words).replace(" ", "-")
            names = [anchor, *(f"{anchor}-{i + 1}" for i in range(len(found)))]
            found.add(next(name for name in names if name not in found))
    return found


def links(page):
    """The file and the anchor of each relative link and image."""
    for child in (child for token in tokens(page) for child in token.children or []):
        if address := child.attrs.get("href") or child.attrs.get("src"):
            scheme, _, path, _, anchor = urlsplit(address)
            if not scheme:
                yield (page.parent / unquote(path)).resolve() if path else page, unquote(anchor)


def broken(page):
    return [
        f"{file.name}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]


def test_every_link_and_anchor_resolves():
    pages = README, ROOT / "CHANGELOG.md", *PAGES
    assert {page.name: found for page in pages if (found := broken(page))} == {}


def test_the_readme_links_to_every_page():
    assert {page.resolve() for page in PAGES} - {file for file, _ in links(README)} == set()


def test_a_missing_file_or_heading_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# The `p`-value, twice\n# The p-value twice\n```\n# Code\n```\n\n"
        "[a](#the-p-value-twice) [b](page.md#the-p-value-twice-1) [c](https://example.com/#c)\n\n"
        "| [d](#code) | ![e](gone.png) |\n|---|---|\n"
    )
    assert broken(page) == ["page.md#code", "gone.png#"]


def unexplained(page):
    """The terms whose first use in a page's prose is not in italics."""
    first_uses, in_italics = {}, False
    for child in (child for token in tokens(page) for child in token.children or []):
        if child.type in ("em_open", "em_close"):
            in_italics = child.type == "em_open"
        elif child.type == "text":
            for term in TERMS:
                if re.search(rf"\b{term}(s|es|d|ed|ing)?\b", child.content, re.IGNORECASE):
                    first_uses.setdefault(term, in_italics)
    return [term for term, explained in first_uses.items() if not explained]


def test_a_newcomer_reads_under_ten_thousand_words():
    assert sum(len(page.read_text().split()) for page in FIRST_PAGES) < 10_000


def test_a_newcomer_meets_no_term_before_it_is_explained(tmp_path):
    assert {page.name: found for page in FIRST_PAGES if (found := unexplained(page))} == {}
    (page := tmp_path / "page.md").write_text("A *monitor* has windows. Monitors cut a *window*.")
    assert unexplained(page) == ["window"]
