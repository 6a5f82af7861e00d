"""Windows of time stand at their dates, in whatever order their rows came."""

import re
from datetime import timedelta

import numpy as np
import pyarrow as pa
import pytest
from playwright.sync_api import expect

from osdre import Client, baseline
from tests.dashboard.browser import across, findings, heat, pixels_of
from tests.dashboard.days import DAY, ROWS, START, date, day, days_of_bar
from tests.processes import serving, wait_for


def in_cents(table):
    return table.set_column(0, "amount", pa.array(100 * table["amount"].to_numpy()))


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("periods")
    baseline(day(0, 2000, seed=9), time="at").save(folder / "dated")
    with serving("serve", "--models", folder) as running:
        yield running


@pytest.fixture
def client(server):
    """With a monitor "m" of daily windows."""
    with Client(server.url) as client:
        for monitor in client.monitors():
            client.delete_monitor(monitor.name)
        client.put_monitor("m", "dated", window_seconds=DAY, false_incident_windows=1e4)
        yield client


def send(client, *tables):
    for table in tables:
        client.ingest("m", table, replay=True)
    client.flush("m")


def replace(client, number, table):
    client.ingest("m", table, replay=True, replace=date(number))
    client.flush("m")


def show(page, server, parts=""):
    page.goto(f"{server.url}/#monitor=m{parts}")
    return page.locator("#readout"), page.locator("#chart .u-over")


def test_swapped_days_and_late_rows_stand_at_their_dates(page, server, client):
    send(client, *map(day, [0, 1, 2, 4]), day(3, drift=2), day(5), day(1, 50, seed=1))
    readout, over = show(page, server)
    expect(readout).to_contain_text(re.compile("^Latest window.*6 Jan 2024"))
    expect(readout).not_to_contain_text("Revised")
    for number, rows in (4, 200), (3, 200), (1, 250):
        over.hover(position=across(over, (number + 0.5) / 6))
        expect(readout).to_contain_text(f"Rows{rows}Began{number + 1} Jan 2024")
    expect(readout).to_contain_text("Revisedonce")
    expect(page.locator("#timeline > .caption")).to_contain_text("Revised since")
    assert np.median(pixels_of(page.locator("#chart"), "text")[0]) == pytest.approx(0.25, abs=0.01)
    days = np.array([part.mean() for part in np.array_split(heat(page, "amount"), 6)])
    assert days[3] > 2 * np.delete(days, 3).max()

    page.locator("#revised").get_by_role("link", name="2 Jan 2024").press("Enter")
    expect(page.locator("#blame")).to_contain_text("has been revised once")
    expect(page.locator(".legend")).to_contain_text("The chosen window 250 rows")
    assert findings(page) == []


def test_a_replaced_old_day_keeps_its_date_and_its_link(page, server, client):
    send(client, *map(day, range(20)))
    client.rebase("m")
    send(client, *map(day, range(20, 30)))
    readout, over = show(page, server)
    over.click(position=across(over, 2.5 / 30))
    page.mouse.move(0, 0)
    expect(page.locator("#blame")).to_contain_text("did not drift")

    copied = page.url
    replace(client, 2, day(2, 1500, drift=2))
    expect(readout).to_contain_text(re.compile("^Chosen.*Rows1,500Began3 Jan.*Revised"))
    expect(page.locator("#blame h2")).to_contain_text("What moved in the window of 3 Jan 2024")
    expect(page.locator("#blame tbody tr")).to_have_count(50)
    places, heights = np.unique(pixels_of(page.locator("#chart"), "muted")[0], return_counts=True)
    assert places[heights > 100] == pytest.approx([20 / 30], abs=0.005), "one new baseline"

    page.goto("about:blank")
    page.goto(copied)
    expect(page.locator("#blame")).to_contain_text("changed once since this address was copied")

    page.get_by_role("button", name="Latest").click()
    expect(readout).to_contain_text(re.compile("^Latest window.*30 Jan 2024"))
    expect(page.locator(".legend")).to_contain_text("The latest 1,000 rows")
    over.drag_to(over, source_position=across(over, 1.5 / 30), target_position=across(over, 0.15))
    expect(page.locator("#timeline > .caption")).to_contain_text("KL of 4 windows")
    over.hover(position=across(over, 1.5 / 4))
    expect(readout).to_contain_text("Rows1,500Began3 Jan")


def test_an_incident_and_its_alarm_stay_when_their_day_is_repaired(page, server, client):
    send(client, *map(day, range(30)), in_cents(day(30)), *map(day, range(31, 34)))
    replace(client, 30, day(30))
    (incident,), (alarm,) = client.incidents("m"), client.alarms("m")
    readout, _ = show(page, server)
    expect(readout).to_contain_text(re.compile("^Latest window.*3 Feb 2024"))
    assert days_of_bar(page, "incidents", 34) == [30, 31]
    times = [(time - START) / timedelta(1) for time in (alarm.change_time, alarm.resolved_time)]
    assert days_of_bar(page, "alarms", 34) == times
    page.locator("#alarms a").click()
    expect(page.locator("#blame")).to_contain_text("Their period was replaced.")

    page.get_by_role("link", name=incident.change).click()
    expect(page.locator("#trace")).to_contain_text("first window have been replaced since")
    page.get_by_role("link", name="See this time").click()
    expect(readout).to_contain_text(re.compile("^Chosen window.*Not drifted.*31 Jan 2024"))


def test_empty_days_are_a_gap_with_their_silence(page, server, client):
    send(client, *map(day, range(30)))
    client.flush("m", until=date(33))
    (silence,) = client.incidents("m")
    readout, _ = show(page, server)
    expect(readout).to_contain_text(re.compile("^Latest window.*30 Jan 2024"))
    assert days_of_bar(page, "incidents", 33) == [30, 33]
    assert page.locator("#summary .notice").inner_text().count("since 31 Jan 2024") == 1

    send(client, *map(day, range(33, 36)))
    expect(readout).to_contain_text("5 Feb 2024")
    expect(page.locator("#timeline > .caption")).to_contain_text("A gap is a time without rows")
    assert days_of_bar(page, "incidents", 36) == [30, 33]
    drawn = 36 * pixels_of(page.locator("#chart"), "accent")[0]
    assert (drawn.max() > 35, ((drawn > 30) & (drawn < 33)).any()) == (True, False)
    painted = [part.any() for part in np.array_split(heat(page, "amount"), 36)]
    assert [painted[number] for number in (28, 31, 34)] == [True, False, True]

    page.get_by_role("link", name=silence.change).click()
    expect(page.locator("#trace")).to_contain_text("A period without rows has no window")
    began = np.median(pixels_of(page.locator("#trace"), "bad")[0])
    assert 36 * began == pytest.approx(30, abs=0.1)
    page.get_by_role("link", name="See this time").click()
    expect(readout).to_contain_text(re.compile("^Chosen window.*30 Jan 2024"))


def test_a_large_window_has_its_sample_and_its_rows_to_blame(page, server, client):
    client.put_monitor("m", "dated", window_seconds=DAY, retain_rows=100)
    large = day(1, 300_000, drift=2)
    send(client, day(0), large)
    window = client.windows("m")[1]
    readout, _ = show(page, server, f"&blame=window-{window.start_row}")
    expect(readout).to_contain_text(f"Rows300,000Sample{window.sampled_rows:,} rows")
    expect(page.locator("#distribution")).to_contain_text("a sample of the rows is counted")
    numbers = page.locator("#blame td:first-child")
    expect(numbers).to_have_text([f"{row:,}" for row in window.blamed_rows])
    amount = page.locator("#blame th").all_text_contents().index("amount")
    shown = float(page.locator("#blame td").nth(amount).inner_text())
    assert shown == pytest.approx(large["amount"][window.blamed_rows[0] - ROWS].as_py())

    client.put_monitor("m", "dated", window_seconds=DAY, retain_rows=0)
    expect(numbers).to_have_count(0)


def test_stray_rows_from_far_ahead_are_not_the_latest(page, server, client):
    send(client, *map(day, range(5)), pa.concat_tables([day(5), day(300, 1)]))
    readout, _ = show(page, server)
    expect(readout).to_contain_text(re.compile("^Latest window.*6 Jan 2024"))
    expect(page.locator("#timeline > .caption")).to_contain_text("KL of 6 windows")
    page.get_by_role("button", name="All").click()
    expect(page.locator("#timeline > .caption")).to_contain_text("KL of 7 windows")


def test_an_address_says_that_its_time_has_been_deleted(page, server, client):
    send(client, *map(day, range(6)))
    first, third = (round(1000 * date(number).timestamp()) for number in (0, 2))
    client.put_monitor("m", "dated", window_seconds=DAY, retain_days=1.5)
    wait_for(lambda: len(client.windows("m")) < 4)
    show(page, server, f"&from={first}&to={third}")
    expect(page.locator("#showing")).to_contain_text("All of the time that this address names")


def test_a_watched_table_is_named_with_its_last_reading(page, server, client):
    looked = {"now": START.timestamp(), "is_history": True, "bookmark": "", "source": "the table t"}
    server.http.post("/v1/monitors/m/source/advance", json=looked).raise_for_status()
    show(page, server)
    expect(page.locator("#summary")).to_contain_text("Sourcethe table tLast read")


def test_a_silence_says_that_its_day_came_late(page, server, client):
    send(client, *map(day, [*range(30), 31, 30]))
    show(page, server, "&incident=1")
    expect(page.locator("main")).to_contain_text("The rows of that time came later.")
    expect(page.locator("#standing")).to_have_text("Ended, as good rows came for its time.")


def test_a_history_stays_whole_when_the_kind_of_windows_changes(page, server, client):
    send(client, *map(day, [0, 2, 1]))
    readout, _ = show(page, server)
    steps = ({"window_rows": 100}, 3, 5), ({"window_seconds": DAY}, 4, 6)
    for settings, number, count in steps:
        client.put_monitor("m", "dated", **settings)
        send(client, day(number))
        expect(readout).to_contain_text(re.compile(f"^Latest window.*Began{number + 1} Jan"))
        expect(page.locator("#chart")).to_have_attribute("aria-valuemax", str(count))
