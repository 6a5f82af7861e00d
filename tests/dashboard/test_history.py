"""Any part of a long history can be reached, in each kind of store."""

import re
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pytest
from playwright.sync_api import expect

from osdre import baseline, example
from tests.dashboard.browser import across, feed, pixels_of, watching
from tests.dashboard.histories import repeat
from tests.processes import serving

START, DAYS = datetime(2020, 1, 1, tzinfo=UTC), 250


def dated(table, seconds):
    return table.append_column("at", pa.array(int(START.timestamp()) + seconds, pa.timestamp("s")))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rows = (
        tmp_path_factory.mktemp("history"),
        example.orders(1000, np.random.default_rng(1)),
    )
    baseline(dated(rows, np.arange(1000)), time="at").save(folder / "dated")
    return folder


@pytest.fixture
def server(folder, store):
    with serving("serve", "--models", folder, "--store", store) as running:
        yield running


def test_the_oldest_of_many_windows_and_alarms_can_be_reached(page, server, store, rng):
    """Each day has 8 windows of 100 rows, and an alarm in its third."""
    parts = example.orders(200, rng), example.orders(100, rng, drift=2), example.orders(500, rng)
    day = dated(pa.concat_tables(parts), 108 * np.arange(800))
    feed(server, "m", day, model="dated", window_rows=None, window_seconds=3 * 3600)
    server.http.post("/v1/monitors/m/flush").raise_for_status()
    repeat(store, "m", DAYS)
    page.goto(f"{server.url}/#monitor=m")
    caption, readout = page.locator("#timeline > .caption"), page.locator("#readout")
    expect(caption).to_contain_text("KL of 200 windows")

    page.get_by_role("button", name="All").click()
    expect(caption).to_contain_text("KL of 2,000 windows")
    points = server.http.get("/ui/timeline", params={"monitor": "m", "start": 0}).json()
    assert len(points["kl"]) <= 502
    assert sum(points["drifted"]) == DAYS
    page.get_by_role("link", name="Show earlier ones").click()
    expect(page.locator("#alarms tbody tr")).to_have_count(DAYS - 200)
    page.locator("#alarms a").last.click()
    expect(page.locator("#blame h2")).to_contain_text("alarm of 1 Jan 2020, 06:")
    expect(page.locator(".legend")).to_contain_text("The chosen alarm")

    page.get_by_label("Date").fill("2020-05-17")
    page.keyboard.press("Enter")
    expect(readout).to_contain_text(re.compile(r"^Chosen window.*(16 May 2020, 2|17 May 2020, 00)"))
    page.get_by_label("Zoom in").click()
    expect(caption).to_contain_text(re.compile(r"KL of 6\d windows"))
    over = page.locator("#chart .u-over")
    over.drag_to(over, source_position=across(over, 0.25), target_position=across(over, 0.75))
    expect(caption).to_contain_text(re.compile(r"KL of 3\d windows"))
    page.get_by_role("button", name="Latest").click()
    expect(readout).to_contain_text(re.compile("^Latest window.*Rows100Began6 Sept? 2020, 21:"))


@pytest.mark.parametrize("store", ["sqlite"], indirect=True)
def test_the_axis_is_of_time_and_one_wrong_clock_does_not_bend_it(browser, server, rng):
    hours = np.repeat([0, 1, 20 * 8760, 3, 18, 19], 100)
    rows = dated(example.orders(600, rng), 3600 * hours + np.tile(36 * np.arange(100), 6))
    feed(server, "m", rows, model="dated", window_rows=100)
    with watching(browser, server) as page:
        page.goto(f"{server.url}/#monitor=m")
        over = page.locator("#chart .u-over")
        for hour, row in (0.5, 0), (2.5, 200), (3.5, 300), (18.5, 400), (19.5, 500):
            over.hover(position=across(over, hour / 20))
            expect(page.locator("#readout")).to_contain_text(f"100 from row {row}")
        assert pixels_of(page.locator("#chart"), "accent").size
