"""Outcomes, rows to blame and list columns, in a browser and against the real service."""

import gzip
import re
import shutil

import numpy as np
import pyarrow as pa
import pytest
from playwright.sync_api import expect

from osdre import baseline, example
from tests.dashboard.browser import MARKUP, across, feed, pixels_of, watching, windows
from tests.processes import serving
from tests.tools import ROOT

VECTOR, TEXT, LABEL = "<b>vector</b>", "<script>alert(1)</script>", f"z{MARKUP}"
SHARE, MEAN = "__proto__", f'"{MARKUP}'


def reviews(rows, rng, *, size=0, shift=0, text="plain"):
    return pa.table(
        {
            "size": rng.normal(size, 1, rows).round(3),
            TEXT: rng.choice(["other", text], rows),
            VECTOR: list(rng.normal(shift, 1, (rows, 6))),
        }
    )


@pytest.fixture(scope="module")
def reference():
    table = reviews(1000, np.random.default_rng(1))
    size = table["size"].to_numpy()
    table = table.append_column(SHARE, pa.array(np.where(size > 0.5, LABEL, "a")))
    return table.append_column(MEAN, pa.array(5000 + size))


@pytest.fixture(scope="module")
def server(browser, reference, tmp_path_factory):
    folder = tmp_path_factory.mktemp("explanations")
    shutil.copytree(example.BUNDLE, folder / "example")
    baseline(reference, outcome=[SHARE, MEAN]).save(folder / "reviews")
    with serving("serve", "--models", folder) as running:
        yield running


def shown_rows(page):
    rows = page.locator("#blame tbody tr")
    return rows.evaluate_all("rows => rows.map(row => [...row.cells].map(td => td.textContent))")


def expect_rows(page, numbers):
    expect(page.locator("#blame td:first-child")).to_have_text([f"{row:,}" for row in numbers])


def statements(record):
    return [f"{one['name']}: {one['change']}" for one in record["columns"] if "change" in one]


def test_outcomes_follow_the_window_and_outlast_their_model(page, server, rng):
    feed(server, "outcomes", reviews(600, rng), reviews(600, rng, size=1), model="reviews")
    first, *_, last = (window["outcomes"] for window in windows(server, "outcomes"))
    page.goto(f"{server.url}/#monitor=outcomes")

    titles = [f"{SHARE}, share of “{LABEL}”", f"{MEAN}, mean"]
    expect(page.locator("#outcomes .headline > span")).to_have_text(titles)
    expect(page.locator("#outcomes")).to_contain_text("given the columns, has not changed")
    share, mean = page.locator("#outcomes .beside").all()
    (low, high), level = last[SHARE]["interval"], last[SHARE]["reference"]
    expect(share.locator("dd")).to_have_text([f"{low:.1%} to {high:.1%}", f"{level:.1%}"])
    shown = float(mean.locator("strong").inner_text().replace(",", ""))
    assert shown == pytest.approx(last[MEAN]["estimate"], abs=0.06)
    (x, y), dashed = pixels_of(share, "accent"), np.median(pixels_of(share, "muted")[1])
    assert dashed - y[x > 0.6].mean() > 3 * abs(dashed - y[x < 0.4].mean())
    share.locator(".u-over").hover(position={"x": 5, "y": 5})
    expect(share.locator("strong")).to_have_text(f"{first[SHARE]['estimate']:.1%}")
    assert page.locator("main :is(img, script, b)").count() == 0

    page.mouse.move(0, 0)
    feed(server, "outcomes", example.orders(200, rng))
    expect(page.locator("#outcomes strong")).to_have_text(["–", "–"])


def test_the_alarm_or_the_chosen_window_shows_what_moved_and_its_rows(page, server, rng):
    parts = reviews(400, rng), reviews(200, rng, size=1), reviews(200, rng, text=MARKUP)
    table = pa.concat_tables(parts)
    alarm = feed(server, "blame", table, model="reviews")["open_alarm"]
    window = windows(server, "blame")[3]
    page.goto(f"{server.url}/#monitor=blame")
    expect_rows(page, alarm["blamed_rows"])
    expect(page.locator(".statements li")).to_have_text(statements(alarm))

    over = page.locator("#chart .u-over")
    over.click(position=across(over, 3.5 / 4))
    expect_rows(page, window["blamed_rows"])
    page.reload()
    expect(page.locator(".statements li")).to_have_text(statements(window))
    heads = page.locator("#blame th").all_text_contents()
    assert heads[:2] == ["Row", TEXT]
    for cells in shown_rows(page):
        shown = dict(zip(heads, cells, strict=True))
        (sent,) = table.slice(int(shown["Row"]), 1).to_pylist()
        assert (shown[TEXT], float(shown["size"])) == (MARKUP, sent["size"])
        head, rest = shown[VECTOR][1:].split(", …] ")
        assert [*map(float, head.split(", "))] == pytest.approx(sent[VECTOR][:3], rel=0.01)
        assert rest == "6 numbers"
    assert page.locator("main :is(img, script, b)").count() == 0

    for key in ("Home", "Enter"):
        page.locator("#chart").press(key)
    expect(page.locator("#blame")).to_contain_text(
        "This window did not drift, so no rows are blamed."
    )
    page.locator("#alarms a").last.click()
    expect_rows(page, alarm["blamed_rows"])


def test_rows_that_are_gone_or_from_an_earlier_model_are_said_to_be(page, server, rng):
    alarm = feed(server, "old", example.orders(400, rng, drift=2), retain_rows=100)["open_alarm"]
    feed(server, "old", model="reviews", retain_rows=100)
    kept = [row for row in windows(server, "old")[1]["blamed_rows"] if row >= 300]
    page.goto(f"{server.url}/#monitor=old&blame=window-200")
    expect_rows(page, kept)
    notes = page.locator("#blame :is(.remark, .quiet)")
    expect(notes).to_contain_text(["earlier baseline", f"{50 - len(kept)} of the 50 rows to blame"])
    assert set(page.locator("#blame th").all_text_contents()) == {"Row", *example.ROW}

    page.locator("#alarms a").last.click()
    expect(notes).to_contain_text(["earlier baseline", "The rows to blame are no longer retained"])
    expect(page.locator(".statements li")).to_have_text(statements(alarm))
    expect(page.locator("#blame table")).to_have_count(0)


def test_a_list_is_one_column_and_shows_its_distances(page, server, reference, rng):
    table = reviews(400, rng, shift=2)
    feed(server, "lists", table, model="reviews")
    page.goto(f"{server.url}/#monitor=lists&blame=window-200")
    expect(page.locator("#distribution option")).to_have_text(["size", TEXT, VECTOR])
    expect(page.locator("#columns a")).to_have_text([VECTOR, TEXT, "size"])
    expect(page.locator("#distribution select")).to_have_value(VECTOR)
    expect(page.locator("#distribution")).to_contain_text("distance from the reference's mean")

    last = page.locator(".histogram li").last
    edge, share = re.match(r"(.+) or more: .+ → (.+)%", last.get_attribute("title")).groups()
    mean = np.mean(reference[VECTOR].to_pylist(), axis=0)
    distances = np.linalg.norm(np.array(table[VECTOR][200:].to_pylist()) - mean, axis=1)
    assert float(share) == pytest.approx(100 * np.mean(distances >= float(edge)), abs=3)
    page.get_by_label("Column", exact=True).select_option("size")
    expect(page.locator("#distribution")).not_to_contain_text("distance")


def test_an_alarm_from_an_earlier_release_is_drawn_from_its_retained_rows(browser, tmp_path):
    store = shutil.copy(ROOT / "tests/fixtures/store-1.sqlite", tmp_path)
    with (
        serving("serve", "--models", example.BUNDLE, "--store", f"sqlite:///{store}") as server,
        watching(browser, server) as page,
    ):
        page.goto(server.url)
        page.locator(".monitors h3 a").first.click()
        expect(page.locator("#blame")).to_contain_text("No rows to blame were recorded.")
        expect(page.locator(".legend")).to_contain_text("The chosen alarm")
        expect(page.locator("#readout")).to_contain_text("Latest window")


@pytest.mark.parametrize(
    "fixture",
    [
        "store-1.sqlite",
        "store-2.sqlite",
        "store-5.sqlite",
        "release-0.1/store.sqlite",
        "release-0.2/store.sqlite.gz",
    ],
)
def test_an_old_store_shows_whole(browser, fixture, tmp_path):
    content, store = (ROOT / "tests/fixtures" / fixture).read_bytes(), tmp_path / "store.sqlite"
    store.write_bytes(gzip.decompress(content) if fixture.endswith(".gz") else content)
    with (
        serving("serve", "--models", example.BUNDLE, "--store", f"sqlite:///{store}") as server,
        watching(browser, server) as page,
    ):
        (monitor,) = server.http.get("/v1/monitors").json()["monitors"]
        name, stored = monitor["name"], windows(server, monitor["name"])
        page.goto(f"{server.url}/#monitor={name}&blame=window-{stored[-1]['start_row']}")
        expect(page.locator("#chart")).to_have_attribute("aria-valuemax", str(len(stored)))
        drawn = f"chosen window {stored[-1]['rows']} rows"
        words = drawn if monitor["retain_rows"] else "None was stored"
        expect(page.locator("#distribution")).to_contain_text(words)
        for kind in "alarms", "incidents":
            records = server.http.get(f"/v1/monitors/{name}/{kind}").json()[kind]
            expect(page.locator(f"#{kind} tbody tr")).to_have_count(len(records))
            expect(page.locator(f".lane.{kind} a")).to_have_count(len(records))
