"""The dashboard in a browser, against the real service."""

import re
import shutil
import signal
import sys
from pathlib import Path
from urllib.parse import quote, urlencode

import numpy as np
import pyarrow as pa
import pytest
from playwright.sync_api import expect

from osdre import baseline, example
from osdre.model.bundle import Bundle
from osdre.tables.schema import Column
from tests.dashboard.browser import (
    MARKUP,
    PHONE,
    across,
    feed,
    findings,
    heat,
    pixels_of,
    watching,
    windows,
)
from tests.processes import run, serving, wait_for

COLUMNS = ["<script>alert(1)</script>", "two\nlines", "__proto__", f"\"'{MARKUP}", "a&b=c#d %41"]
CATEGORIES = (MARKUP, "say \"hi\"\nand 'bye'", "missing")


def dated(table, first):
    """With a row in each hour, the `first` so many hours into 2024."""
    hours = np.datetime64("2024-01-01", "s") + 3600 * (first + np.arange(len(table)))
    return table.append_column("at", pa.array(hours))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The example model, the same under names that look like code, and one with a time."""
    folder = tmp_path_factory.mktemp("dashboard")
    shutil.copytree(example.BUNDLE, folder / "example")
    bundle = Bundle.load(example.BUNDLE)
    columns = tuple(
        Column(name=name, kind=column.kind, categories=column.categories)
        if column.name != "channel"
        else Column(name=name, kind=column.kind, categories=CATEGORIES)
        for name, column in zip(COLUMNS, bundle.manifest.columns, strict=True)
    )
    manifest = bundle.manifest.model_copy(update={"columns": columns})
    Bundle.build(manifest, bundle.graph, bundle.arrays).save(folder / "names")
    reference = dated(example.orders(1000, np.random.default_rng(1)), 0)
    baseline(reference, time="at").save(folder / "dated")
    return folder


@pytest.fixture(scope="module")
def running(browser, folder):
    with serving("serve", "--models", folder) as server:
        yield server


@pytest.fixture
def server(running):
    """With no monitors."""
    for monitor in running.http.get("/v1/monitors").json()["monitors"]:
        running.http.delete(f"/v1/monitors/{quote(monitor['name'])}").raise_for_status()
    return running


def drifting(rng):
    return example.orders(600, rng), example.orders(600, rng, drift=1)


def shown_kl(page):
    return page.locator("#readout .headline strong")


def show(page, server, name, **parts):
    page.goto(f"{server.url}/#{urlencode({'monitor': name, **parts})}")


def expect_windows(page, count):
    expect(page.locator("#chart")).to_have_attribute("aria-valuemax", str(count))


def test_with_a_broken_bundle_and_no_monitor_the_steps_work_in_order(browser, rng, tmp_path):
    shutil.copytree(example.BUNDLE, tmp_path / "it's/old")
    (tmp_path / "it's/old/model.onnx").write_bytes(b"cut short")
    for name, rows in ("normal", 300), ("rows", 30):
        example.orders(rows, rng).to_pandas().to_csv(tmp_path / f"{name}.csv", index=False)
    with (
        serving("serve", "--models", tmp_path / "it's", ready=False) as server,
        watching(browser, server) as page,
    ):
        page.goto(server.url)
        expect(page.locator(".notice")).to_contain_text("The bundle old is broken")
        assert re.fullmatch(r"osdre demo --port \d+", page.locator("code").inner_text())
        setting = f"export no_proxy=127.0.0.1 PATH={Path(sys.executable).parent}:$PATH\n"
        first, *others = page.locator(".steps pre").all_inner_texts()
        assert run("-ec", setting + first, command=["sh"], cwd=tmp_path).returncode == 0
        expect(page.locator(".steps pre")).to_have_text(others)
        for i, command in enumerate(others):
            expect(page.locator(".steps pre").last).to_have_text(others[-1])
            assert run("-ec", setting + command, command=["sh"], cwd=tmp_path).returncode == 0
            if i == 0:
                expect(page.locator("#first-window pre")).to_have_text(others[1:])
        expect(page.locator(".steps")).to_have_count(0)
        page.get_by_role("link", name="my-monitor").click()
        expect(page.locator("#summary dd").nth(2)).to_have_text("30")
        expect_windows(page, 1)
        expect(page.locator(".legend")).to_contain_text("The latest 30 rows")


def test_a_drifting_monitor_is_listed_with_its_alarm_and_columns(page, server, rng):
    feed(server, "calm", example.orders(400, rng))
    feed(server, "empty")
    monitor = feed(server, "orders", *drifting(rng))
    alarm = monitor["open_alarm"]
    page.goto(server.url)
    heads = ["emptyNo rows", "ordersDriftingLearning", "calmLearning"]
    expect(page.locator(".monitors h3")).to_have_text(heads)
    expect(page).to_have_title("No incident needs attention · osdre")
    expect(page.locator("#monitors .caption")).to_contain_text(["Drifting: ", "Learning: "])
    expect(page.locator("#unwatched .caption")).to_have_count(0)

    page.get_by_role("link", name="orders").click()
    expect(page.locator(".notice.alarm")).to_contain_text(re.compile(r"since about \d+ \w+ 20"))
    expect(page.locator("#alarms tbody tr")).to_contain_text([f"row {alarm['row']:,}"])
    expect(shown_kl(page)).to_have_text(f"{monitor['last_window']['kl']:.3f}")
    expect(page.get_by_label("Column", exact=True)).to_have_value(alarm["columns"][0]["name"])
    before, after = np.array_split(heat(page, "amount"), 2)
    assert after[2:].min() > max(before[:-2].max(), heat(page, "country").max())
    lane, bar = (page.locator(each).bounding_box() for each in (".lane.alarms", ".lane.alarms a"))
    place = (bar["x"] - lane["x"]) / lane["width"]
    assert place == pytest.approx(alarm["change_row"] / 1200, abs=0.005)


def test_calm_looks_calm(page, server, rng):
    feed(server, "calm", example.orders(1000, rng))
    show(page, server, "calm")
    expect(page.locator("#timeline")).to_contain_text("KL says how far rows are")
    expect(page.locator("#blame, .notice, .badge.bad, .badge.warn")).to_have_count(0)
    assert pixels_of(page.locator("#chart"), "bad").size == 0


def test_the_page_follows_new_rows_and_keeps_the_users_place(page, server, rng):
    feed(server, "b", example.orders(400, rng))
    page.set_viewport_size({"width": 1280, "height": 600})
    show(page, server, "b")
    page.get_by_role("link", name="country").click()
    expect(page.locator(".bars .name")).to_have_text(["DE", "FR", "NL", "ES"])
    expect(page.locator(".bars")).to_be_in_viewport(ratio=1)

    (choice := page.get_by_label("Column", exact=True)).focus()
    feed(server, "b", example.orders(400, rng))
    expect_windows(page, 4)
    expect(choice).to_be_focused()
    page.reload()
    expect(choice).to_have_value("country")


def picture(page):
    """What two people who open one address must both see."""
    expect(page.locator(".bars")).to_be_visible()
    parts = "#readout .headline", "#readout .facts", "#blame .facts", "#blame h3", ".bars"
    windows = page.locator("#chart").get_attribute("aria-valuemax")
    return [windows, *(page.locator(each).text_content() for each in parts)]


def reopen(page, address):
    """As someone else would, with nothing of the sender's tab."""
    page.goto("about:blank")
    page.goto(address)


def test_an_address_gives_the_same_picture_whatever_follows(page, server, rng):
    first = feed(server, "orders", *drifting(rng), retain_rows=400)["open_alarm"]
    show(page, server, "orders", column="channel")
    sent, copied = picture(page), page.url
    own_rows = first["row"] + 1 - first["change_row"]
    expect(page.locator(".legend")).to_contain_text(f"The chosen alarm {own_rows} rows")

    later = example.orders(600, rng), example.orders(600, rng, drift=-1)
    assert feed(server, "orders", *later, retain_rows=400)["open_alarm"]["row"] > first["row"]
    page.reload()
    expect_windows(page, 12)  # the sender's tab goes on following
    server.http.post("/v1/monitors/orders/rebase", json={}).raise_for_status()
    reopen(page, copied)
    assert picture(page) == sent
    expect(page.locator("#blame")).to_contain_text("no longer retained")
    expect(page.locator("#blame")).to_contain_text("an earlier baseline")
    page.get_by_role("link", name="Go to the present").press("Enter")
    expect_windows(page, 12)
    assert page.url.endswith("#monitor=orders")

    reopen(page, f"{server.url}/#monitor=orders&blame=alarm-{first['row']}")
    own = windows(server, "orders")[first["row"] // 200]
    expect(page.locator("#readout")).to_contain_text(f"The alarm's window{own['kl']:.3f}")

    server.http.delete("/v1/monitors/orders").raise_for_status()
    feed(server, "orders")
    reopen(page, copied)
    expect(page.locator("h1")).to_contain_text("of this address has been deleted")


def test_the_page_opens_on_the_present_though_its_alarm_is_old(page, server, rng):
    rows = example.orders(206 * 30, rng, drift=3)
    assert feed(server, "old", rows, window_rows=30)["open_alarm"]["row"] < 6 * 30
    show(page, server, "old")
    present = re.compile(f"^Latest window.*from row {205 * 30:,}")
    expect(page.locator("#readout")).to_contain_text(present)
    page.get_by_role("link", name="Drifting").click()
    expect(page.locator("#readout")).to_contain_text("The alarm's window")
    page.get_by_role("button", name="Latest").click()
    expect(page.locator("#readout")).to_contain_text(present)


def test_keyboard_and_pointer_read_earlier_windows_and_a_chosen_one_stays(page, server, rng):
    feed(server, "orders", *drifting(rng))
    kls = [f"{window['kl']:.3f}" for window in windows(server, "orders")]
    show(page, server, "orders")
    expect(shown_kl(page)).to_have_text(kls[-1])
    page.get_by_role("button", name="Go").focus()
    for key in ("Tab", "ArrowLeft", "ArrowLeft"):
        page.keyboard.press(key)
    expect(shown_kl(page)).to_have_text(kls[-3])
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_label("Column", exact=True)).to_have_value("account_age_days")

    for track in (page.locator(".u-over"), page.locator(".strip").first):
        for i in (4, 1):
            track.hover(position=across(track, (i + 0.5) / 6))
            expect(page.locator("#readout")).to_contain_text(f"200 from row {200 * i}")
    track.click(position=across(track, 0.6))
    expect(page.locator(".legend")).to_contain_text("The chosen window 200 rows")
    page.mouse.move(0, 0)
    expect(page.locator("#readout")).to_contain_text(re.compile("^Chosen window.*200 from row 600"))


def test_a_tap_reads_out_a_bin(browser, server, rng):
    feed(server, "orders", example.orders(200, rng))
    read_out = "all => all.filter(x => getComputedStyle(x, '::after').content !== 'none')"
    with watching(browser, server, has_touch=True) as page:
        page.set_viewport_size(PHONE)
        show(page, server, "orders", column="amount")
        bins = page.locator(".histogram li")
        for tapped in bins.first, bins.last:
            tapped.tap()
            titles = bins.evaluate_all(f"{read_out}.map(x => x.title)")
            assert titles == [tapped.get_attribute("title")]


def test_names_stay_text(page, server, rng):
    name = f"{MARKUP} \"'&#?%41"
    channel = pa.array(rng.choice([*CATEGORIES, "<b>new</b>"], 600))
    table = example.orders(600, rng, drift=2).set_column(3, "channel", channel)
    assert feed(server, name, table.rename_columns(COLUMNS), model="names")["open_alarm"]
    page.goto(server.url)
    page.locator(".monitors h3 a").click()

    expect(page.locator("#columns a")).to_have_count(len(COLUMNS))
    assert page.locator("h1").text_content() == name
    assert page.locator("#columns a").all_text_contents() == sorted(COLUMNS)
    for i, column in enumerate(sorted(COLUMNS)):
        page.locator("#columns a").nth(i).click()
        expect(page.get_by_label("Column", exact=True)).to_have_value(column)
    page.get_by_label("Column", exact=True).select_option(index=3)
    expect(page.locator(".bars .special")).to_have_text(["new: <b>new</b>"])
    assert page.locator(".bars :not(.special) > .name").all_text_contents() == list(CATEGORIES)
    assert page.locator("main :is(img, script, b)").count() == 0


def place_of_mark(page):
    """Of the upright line in the chart, across it."""
    places, heights = np.unique(pixels_of(page.locator("#chart"), "muted")[0], return_counts=True)
    return places[heights.argmax()]


def test_a_new_baseline_needs_a_confirmation_and_leaves_the_history(browser, server, rng):
    # The rows have times of their own, so that the axis does not depend on when they are sent.
    def send(*tables):
        for table in tables:
            first = feed(server, "orders", model="dated")["rows_seen"]
            feed(server, "orders", dated(table, first), model="dated")

    send(example.orders(20, rng))
    with watching(browser, server, allowed=["net::ERR_FAILED"]) as page:
        show(page, server, "orders")
        offer, confirm = (page.get_by_role("button", name=x) for x in ("New baseline", "Make the"))
        offer.click()
        expect(page.locator("dialog .failure")).to_contain_text("needs at least")
        expect(confirm).to_be_disabled()
        page.keyboard.press("Escape")
        send(example.orders(380, rng), *(example.orders(400, rng, drift=x) for x in (2, -2)))
        expect_windows(page, 6)
        offer.click()
        page.keyboard.press("Enter")
        expect(page.locator("dialog")).to_be_hidden()
        assert feed(server, "orders", model="dated")["state"] == "drifting"

        offer.press("Enter")
        rows = page.locator("#preview dd").first
        assert int(rows.inner_text()) == pytest.approx(400, abs=10), "since the second change"
        assert findings(page) == []
        page.get_by_role("radio", name="advised").press("ArrowDown")
        expect(rows).to_have_text(re.compile(r"^[78]\d\d$"))
        page.get_by_role("radio", name="The beginning of a day").check()
        page.get_by_label("First day").fill("2024-02-07")
        expect(page.locator("#preview dd")).to_contain_text(["312", "7 Feb 2024, 00:00:00"])

        page.route("**/rebase", lambda route: route.abort(), times=1)
        confirm.press("Enter")
        expect(page.locator("dialog .failure")).to_contain_text("Not saved")
        confirm.press("Enter")
        expect(page.locator("#summary")).to_contain_text("its own rows since 7 Feb 2024, 00:00:00")
        expect(page.locator(".notice.alarm")).to_have_count(0)
        expect(page.locator("#distribution")).to_contain_text("The baseline has changed since")
        send(example.orders(400, rng, drift=-2))
        expect_windows(page, 8)
        expect(page.locator("#distribution .remark")).to_have_count(0)
        assert place_of_mark(page) == pytest.approx(1200 / 1600, abs=0.005)


def test_a_new_baseline_is_offered_though_the_search_for_changes_fails(browser, server, rng):
    alarm = feed(server, "orders", *drifting(rng))["open_alarm"]
    with watching(browser, server, allowed=["net::ERR_"]) as page:
        page.route(re.compile("search=true"), lambda route: route.abort("timedout"))
        show(page, server, "orders")
        page.get_by_role("button", name="New baseline").click()
        expect(page.locator("dialog")).to_contain_text("could not be searched for later changes")
        expect(page.locator("#preview dd").first).to_have_text(str(1200 - alarm["change_row"]))
        page.get_by_role("button", name="Make the baseline").click()
        expect(page.locator("dialog")).to_be_hidden()
    assert feed(server, "orders")["rebased_since_row"] == alarm["change_row"]


def test_a_window_with_too_few_rows_says_so(page, server, rng):
    feed(server, "slow", example.orders(3, rng), window_rows=None, window_seconds=0.1)
    (window,) = wait_for(lambda: windows(server, "slow"))
    show(page, server, "slow", blame="window-0")
    expect(page.locator("#readout .headline")).to_have_text("–Too few rows")
    expect(page.locator("#blame .remark")).to_have_text(window["warnings"])


def test_a_link_to_what_is_not_there_says_so(browser, server):
    feed(server, "orders")
    with watching(browser, server, allowed=["status of 404"]) as page:
        show(page, server, MARKUP)
        expect(page.locator("h1")).to_have_text(f"There is no monitor “{MARKUP}”.")
        show(page, server, "orders", incident=3)
        expect(page.locator("h1")).to_have_text("The monitor “orders” has no incident 3.")
        show(page, server, "orders", blame="window-7")
        expect(page.locator("#blame")).to_contain_text("There is no window at row 7.")
        expect(page.locator("#connection")).to_have_text("Live")


def test_a_long_list_is_filtered_and_long_names_are_whole(page, server):
    names = [f"{'shop-' * 24}{i:02}" for i in range(42)]
    for name in names:
        feed(server, name)
    page.goto(server.url)
    expect(page.locator(".monitors li")).to_have_count(40)
    page.get_by_role("button", name="Show more").click()
    expect(page.locator(".monitors a")).to_have_text(names)
    page.get_by_label("Filter monitors").press_sequentially("P-41")
    expect(page.locator(".monitors a")).to_have_text(names[41:])
    assert page.locator(".monitors h3").evaluate("name => name.scrollWidth <= name.clientWidth")


def test_the_chart_follows_the_theme(page, server, rng):
    feed(server, "orders", *drifting(rng))
    show(page, server, "orders")
    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        wait_for(lambda: pixels_of(page.locator("#chart"), "accent").size)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2


def test_the_page_says_when_the_service_hangs_or_is_gone(browser, folder, rng, tmp_path):
    env = {"OSDRE_MODELS": str(folder), "OSDRE_STORE": f"sqlite:///{tmp_path}/store.db"}
    with (
        serving("serve", env=env) as first,
        watching(browser, first, allowed=["net::ERR_", "status of 503"]) as page,
    ):
        feed(first, "orders", example.orders(200, rng))
        show(page, first, "orders")
        expect(page.locator("#connection")).to_have_text("Live")
        first.process.send_signal(signal.SIGSTOP)
        try:
            expect(page.get_by_role("alert")).to_contain_text("The service does not answer")
        finally:
            first.process.send_signal(signal.SIGCONT)
        first.process.terminate()
        first.process.wait(30)
        expect(page.get_by_role("alert")).to_contain_text("The service cannot be reached")
        expect(shown_kl(page)).to_be_visible()
        with serving("serve", "--port", first.http.base_url.port, env=env):
            expect(page.locator("#connection")).to_have_text("Live")
            expect(page.locator("#problem")).to_be_hidden()


@pytest.fixture
def guarded():
    with serving("serve", "--models", example.BUNDLE, env={"OSDRE_API_KEY": "right"}) as server:
        server.http.headers["Authorization"] = "Bearer right"
        yield server


def test_a_401_asks_for_the_key_and_the_tab_keeps_it_for_the_api_too(browser, guarded, rng):
    feed(server := guarded, "orders", example.orders(200, rng))
    with watching(browser, server, allowed=["status of 401"]) as page:
        show(page, server, "orders")
        key = page.get_by_label("API key")
        expect(key).to_be_focused()
        expect(page.locator(".failure")).to_be_hidden()
        key.press_sequentially("wrong")
        key.press("Enter")
        expect(page.locator(".failure")).to_be_visible()
        key.fill("right")
        key.press("Enter")
        expect(shown_kl(page)).to_be_visible()
        page.reload()
        expect(shown_kl(page)).to_be_visible()
        assert page.evaluate("localStorage.length") == 0
        assert "right" not in page.url

        page.get_by_role("link", name="API").click()
        page.locator("#operations-monitors-list_monitors .opblock-summary-control").click()
        for name in ("Try it out", "Execute"):
            page.get_by_role("button", name=name).click()
        expect(page.locator(".live-responses-table")).to_contain_text('"name": "orders"')


def test_the_summary_shows_the_rates_the_calendar_and_the_destinations(page, server):
    def summary(name, **settings):
        server.http.put(f"/v1/monitors/{name}", json={"model": "example", **settings})
        show(page, server, name)
        expect(page.locator("#summary h1")).to_have_text(name)
        return " ".join(page.locator("#summary").inner_text().split())

    plain = summary("plain", mute=[{"column": "amount"}])
    assert re.search("No rows.*Learning.*Muted. All incidents in amount", plain)
    assert "No baseline" in summary("unstarted", model=None)
    assert "Alarms 1 in 90 days by chance" in plain
    assert [word for word in ("Holidays", "Notifies", "Time zone") if word in plain] == []

    own = summary("own", false_alarm_rows=5000, holidays="DE-BY", timezone="CET", notify=[])
    assert "Time zone CET Holidays DE-BY" in own
    assert "Alarms 1 in 5,000 rows by chance Notifies no one" in own
    days = [f"2024-12-2{day}" for day in range(4)]
    assert "Holidays 2024-12-20, 2024-12-21" in summary("few", holidays=days[:2])
    assert "Holidays 4 dates" in summary("many", holidays=days)
