"""A canary and a column of text, in a report and on the dashboard."""

import numpy as np
import pytest
from playwright.sync_api import expect

import osdre
from benchmarks import performance
from benchmarks.canary import ROLES, served
from tests.dashboard.browser import MARKUP, findings, watching
from tests.sentences import sentences


def traffic(rng, rows, share=0.0):
    """Its canary has markup for a name, answers at random, and gets its messages cut short."""
    table = served(rng, rows, share, lambda rng, table: rng.random(len(table)))
    is_new = table.model == "v2"
    messages = [x[:12] if cut else x for x, cut in zip(sentences(rows, rng), is_new, strict=True)]
    return table.assign(model=np.where(is_new, MARKUP, "v1"), message=messages)


@pytest.fixture(scope="module")
def reference():
    return traffic(np.random.default_rng(0), 1500)


def test_a_report_names_the_worse_version_and_shows_the_texts(browser, reference, rng, tmp_path):
    drift = osdre.compare(reference, now := traffic(rng, 1000, share=0.3), **ROLES)
    drift.save_html(path := tmp_path / "report.html")
    with watching(browser) as page:
        page.goto(path.as_uri())
        expect(page.locator("h1")).to_contain_text(f'Version "{MARKUP}" is worse')
        new = page.locator("#versions tbody tr", has_text=MARKUP)
        expect(new).to_contain_text("30.0%")
        expect(new).to_contain_text(f"{drift.versions[1].performance['accuracy'].realised:.3g}")
        expect(page.locator("#columns .tile", has_text="message")).to_contain_text("cut short")
        expect(page.locator("#blame")).to_contain_text(now.message[drift.blamed_rows[0]].strip())
        assert findings(page) == []


def test_the_dashboard_shows_versions_texts_and_rules(page, server, client, reference, rng):
    rules = [{"min_rows": 100}, {"column": "message", "min_length": 13}]
    client.put_monitor("canary", columns=ROLES, window_rows=500, rules=rules)
    client.rebase("canary", reference=reference)
    for share in 0, 0.2, 0.4:
        client.ingest("canary", traffic(rng, 500, share))
    page.goto(f"{server.url}/#monitor=canary")
    shares = page.locator("#versions .readout").first
    expect(shares.locator("dd")).to_have_text(["40.0%", "60.0%"])
    page.locator("#chart").focus()
    page.keyboard.press("ArrowLeft")
    expect(shares.locator("dd")).to_have_text(["20.0%", "80.0%"])
    page.keyboard.press("Enter")
    expect(page.locator("#window-versions tbody tr").last).to_contain_text(f"{MARKUP}100")
    expect(page.locator("#summary")).to_contain_text("Read as textmessage")
    expect(page.locator("#rules tbody tr")).to_contain_text(
        ["messageat least 13 charactersBroken", "at least 100 rowsNo open incident"]
    )

    client.ingest("canary", traffic(rng, 400).drop(columns=ROLES["label"]))
    asked = {"monitor": "canary", "since_row": 1500}
    unlabelled = server.http.get("/ui/baseline", params=asked).json()
    assert (unlabelled["rows"], unlabelled["labelled_rows"]) == (400, 0)
    assert "estimate performance" in unlabelled["losses"][0]
    client.delete_monitor("canary")


def test_after_two_changes_the_dialog_advises_the_last_and_says_what_is_lost(page, server, client):
    rng = np.random.default_rng(0)
    client.put_monitor("twice", columns=performance.ROLES, window_rows=200)
    client.rebase("twice", reference=performance.classified(1000, rng))
    client.ingest("twice", performance.classified(200, rng))
    for shift in 2, -2:
        rows = performance.classified(400, rng).drop(columns="label")
        client.ingest("twice", rows.assign(a=rows.a + shift))
    page.goto(f"{server.url}/#monitor=twice")
    page.get_by_role("button", name="New baseline").click()
    expect(page.get_by_role("radio", name='when "a" changed (advised)')).to_be_checked()
    expect(page.locator("#preview .notice")).to_contain_text(["Lost: too few retained rows have"])
    expect(page.get_by_role("button", name="Make the baseline anyway")).to_be_enabled()
    page.get_by_role("radio", name="the retained rows begin").check()
    expect(page.locator("#preview .facts")).to_contain_text("Rows1,000With labels200")
    expect(page.locator("#preview")).not_to_contain_text("Lost")
    page.goto("about:blank")
    client.delete_monitor("twice")
