"""The examples of the page on rules."""

from markdown_it import MarkdownIt

from osdre.rules.files import read_rules
from tests.tools import ROOT


def blocks(page, language):
    found = MarkdownIt().parse((ROOT / "docs" / page).read_text())
    return [each.content for each in found if each.type == "fence" and each.info == language]


def test_the_first_example_of_rules_prints_what_the_page_shows(capsys):
    exec(blocks("rules.md", "python")[0], {})
    assert capsys.readouterr().out == blocks("rules.md", "text")[0]


def test_the_files_of_the_page_are_read_whole(tmp_path):
    counts = []
    for text in blocks("rules.md", "yaml"):
        (path := tmp_path / "rules.yaml").write_text(text)
        rules, warnings = read_rules(path)
        counts.append((len(rules), warnings))
    assert counts == [(9, []), (5, [])]
