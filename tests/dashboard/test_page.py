"""The dashboard in a browser, against the real service."""

import shutil
from urllib.parse import quote, urlencode

import numpy as np
import pyarrow as pa
import pytest
from playwright.sync_api import expect

from osdre import example
from osdre.model.bundle import Bundle
from osdre.tables.schema import Column
from tests.dashboard.browser import MARKUP, feed, watching, windows
from tests.processes import run, serving, wait_for

COLUMNS = ["<script>alert(1)</script>", "two\nlines", "__proto__", f"\"'{MARKUP}", "a&b=c#d %41"]
CATEGORIES = (MARKUP, "say \"hi\"\nand 'bye'", "missing")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The example model, and the same under names that look like code."""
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


def heat(page, column):
    """How far from grey each window's cell is."""
    pixels = (
        page.locator("#map a", has_text=column)
        .locator("canvas")
        .evaluate("canvas => [...canvas.getContext('2d').getImageData(0, 0, canvas.width, 1).data]")
    )
    return np.ptp(np.reshape(pixels, (-1, 4))[:, :3], axis=1)


def pixels_of(page, variable):
    """The places across the chart, from 0 to 1, that have a pixel of one of the theme's colours."""
    return page.locator("#chart canvas").evaluate(
        """(canvas, variable) => {
          const hex = getComputedStyle(canvas).getPropertyValue(variable).trim().slice(1);
          const { left, width } = canvas.parentNode.querySelector(".u-over").style;
          const [from, wide] = [left, width].map(parseFloat);
          const { data } = canvas.getContext("2d").getImageData(from, 0, wide, canvas.height);
          const pixels = new DataView(data.buffer), places = [];
          for (let i = 0; i < data.length / 4; i++) {
            if (pixels.getUint32(4 * i) === parseInt(`${hex}ff`, 16)) places.push(i % wide / wide);
          }
          return places;
        }""",
        variable,
    )


def test_with_no_monitor_the_page_gives_commands_that_work(page, server, rng, tmp_path):
    page.goto(server.url)
    expect(page.get_by_role("heading", name="No monitors yet")).to_be_visible()
    rows = example.orders(30, rng).drop_null().to_pandas()
    rows.to_csv(tmp_path / "rows.csv", index=False)
    commands = "export no_proxy=127.0.0.1\n" + page.locator("#commands").inner_text()
    assert run("-ec", commands, command=["sh"], cwd=tmp_path).returncode == 0
    expect(page.get_by_role("heading", name="my-monitor")).to_be_visible()
    expect(page.locator("#summary dd").nth(2)).to_have_text(str(len(rows)))
    expect(page.locator("#no-windows")).to_be_visible()


def test_a_drifting_monitor_comes_first_with_its_alarm_and_columns(page, server, rng):
    feed(server, "calm", example.orders(400, rng))
    feed(server, "empty")
    monitor = feed(server, "orders", *drifting(rng))
    alarm = monitor["open_alarm"]
    page.goto(server.url)

    expect(page.locator("#monitors .name")).to_have_text(["orders", "calm", "empty"])
    expect(page.locator("#monitors .badge")).to_have_text(["Drifting", "OK", "No rows"])
    expect(page).to_have_title("1 drifting · osdre")
    expect(page.locator(".notice.alarm")).to_contain_text(f"from row {alarm['change_row']:,}")
    expect(page.locator("#alarms tbody tr")).to_contain_text([f"row {alarm['row']:,}"])
    expect(shown_kl(page)).to_have_text(f"{monitor['last_window']['kl']:.3f}")
    expect(page.locator("#column")).to_have_value(alarm["columns"][0]["name"])
    since = monitor["rows_seen"] - alarm["change_row"]
    expect(page.locator(".legend")).to_contain_text(f"the latest {since:,} rows")

    amount = heat(page, "amount")
    assert amount[3:6].min() > max(amount[:3].max(), heat(page, "country").max())
    # The alarm's line is the tallest red thing in the chart, and lies at its row.
    places, heights = np.unique(pixels_of(page, "--bad"), return_counts=True)
    assert places[heights.argmax()] == pytest.approx(alarm["row"] / 200 / len(amount), abs=0.005)


def test_the_page_follows_new_rows_and_keeps_the_users_place(page, server, rng):
    feed(server, "a", example.orders(200, rng))
    feed(server, "b", example.orders(400, rng))
    page.goto(server.url)
    page.locator("#monitors a").last.click()
    expect(page.get_by_role("heading", name="b", exact=True)).to_be_visible()
    country = page.locator("#map a", has_text="country")
    country.click()
    expect(page.locator(".bars .name")).to_have_text(["DE", "FR", "NL", "ES"])

    feed(server, "a", *drifting(rng))
    feed(server, "b", example.orders(400, rng, drift=0.5))
    expect(page.locator("#chart")).to_have_attribute("aria-valuemax", "4")
    expect(page.locator("#monitors .badge").first).to_have_text("Drifting")
    expect(country).to_be_focused()
    page.reload()
    expect(page.get_by_role("heading", name="b", exact=True)).to_be_visible()
    expect(page.locator("#column")).to_have_value("country")


def test_only_the_chosen_number_of_windows_is_kept(page, server, rng):
    feed(server, "orders", example.orders(60 * 20, rng), window_rows=20)
    page.goto(server.url)
    expect(page.locator("#chart")).to_have_attribute("aria-valuemax", "60")
    page.get_by_label("Windows shown").select_option("50")
    expect(page.locator("#chart")).to_have_attribute("aria-valuemax", "50")
    feed(server, "orders", example.orders(55 * 20, rng), window_rows=20)
    expect(page.locator("#readout")).to_contain_text(f"20 from {114 * 20:,}")
    page.locator("#chart").press("Home")
    expect(page.locator("#readout")).to_contain_text(f"20 from {65 * 20:,}")


def test_keyboard_and_pointer_both_read_earlier_windows(page, server, rng):
    feed(server, "orders", *drifting(rng))
    kls = [f"{window['kl']:.3f}" for window in windows(server, "orders")]
    page.goto(server.url)
    expect(shown_kl(page)).to_have_text(kls[-1])
    page.get_by_label("Windows shown").focus()
    for key in ("Tab", "ArrowLeft", "ArrowLeft"):
        page.keyboard.press(key)
    expect(shown_kl(page)).to_have_text(kls[-3])
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#column")).to_have_value("items")

    for target in (page.locator(".u-over"), page.locator("#map canvas").first):
        slot = target.bounding_box()["width"] / len(heat(page, "amount"))
        for i in (4, 1):
            target.hover(position={"x": (i + 0.5) * slot, "y": 5})
            expect(page.locator("#readout")).to_contain_text(f"200 from {200 * i}")


def test_names_stay_text(page, server, rng):
    name = f"{MARKUP} \"'&#?%41"
    channel = pa.array(rng.choice([*CATEGORIES, "<b>new</b>"], 600))
    table = example.orders(600, rng, drift=2).set_column(3, "channel", channel)
    assert feed(server, name, table.rename_columns(COLUMNS), model="names")["open_alarm"]
    page.goto(server.url)

    expect(page.locator("#map a")).to_have_count(len(COLUMNS))
    assert page.locator("h1.name, #monitors .name").all_text_contents() == [name, name]
    assert page.locator("#map .name").all_text_contents() == COLUMNS
    for i, column in enumerate(COLUMNS):
        page.locator("#map a").nth(i).click()
        expect(page.locator("#column")).to_have_value(column)
    page.get_by_label("Column", exact=True).select_option(index=3)
    expect(page.locator(".bars .special")).to_have_text(["new: <b>new</b>"])
    assert page.locator(".bars .name:not(.special)").all_text_contents() == list(CATEGORIES)
    assert page.locator("#dashboard :is(img, script, b)").count() == 0


def test_a_line_marks_a_new_baseline_before_and_after_its_first_window(page, server, rng):
    feed(server, "orders", example.orders(600, rng))
    feed(server, "orders", model="names")
    page.goto(server.url)
    for count in (3, 4):
        expect(page.locator("#chart")).to_have_attribute("aria-valuemax", str(count))
        places, heights = np.unique(
            wait_for(lambda: pixels_of(page, "--muted")), return_counts=True
        )
        assert places[heights.argmax()] == pytest.approx(3 / 12, abs=0.005)
        feed(server, "orders", example.orders(200, rng).rename_columns(COLUMNS), model="names")


def test_a_window_with_too_few_rows_says_so(page, server, rng):
    feed(server, "slow", example.orders(3, rng), window_rows=None, window_seconds=0.1)
    (window,) = wait_for(lambda: windows(server, "slow"))
    page.goto(server.url)
    expect(shown_kl(page)).to_have_text("–")
    expect(page.locator("#remarks p")).to_have_text(window["warnings"])


def test_a_link_to_no_monitor_says_so(page, server):
    feed(server, "orders")
    page.goto(f"{server.url}/#{urlencode({'monitor': MARKUP})}")
    expect(page.locator("#absent")).to_contain_text(f"There is no monitor “{MARKUP}”")
    page.locator("#monitors a").click()
    expect(page.get_by_role("heading", name="orders")).to_be_visible()


def test_a_long_list_is_filtered_and_an_idle_monitor_is_stale(page, server, rng):
    for i in range(9):
        feed(server, f"shop-{i}")
    last = feed(server, "shop-7", example.orders(5, rng))["last_row_at"]
    page.clock.set_system_time(np.datetime64(last[:19]).astype(int).item() + 7300)
    page.goto(server.url)
    page.get_by_label("Filter monitors").fill("P-7")
    expect(page.locator("#monitors a")).to_have_text(["shop-7Stale2 hours ago"])


def test_the_chart_follows_the_theme_and_fits_a_phone(page, server, rng):
    feed(server, "a-long-name-" * 10, *drifting(rng))
    page.goto(server.url)
    expect(shown_kl(page)).to_be_visible()
    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        wait_for(lambda: pixels_of(page, "--accent"))
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2
    page.set_viewport_size({"width": 360, "height": 740})
    wait_for(lambda: page.evaluate("document.documentElement.scrollWidth") <= 360)


def test_the_page_says_when_the_service_is_gone_and_recovers(browser, folder, rng, tmp_path):
    env = {"OSDRE_MODELS": str(folder), "OSDRE_STORE": f"sqlite:///{tmp_path}/store.db"}
    with (
        serving("serve", env=env) as first,
        watching(browser, first, allowed=["net::ERR_", "status of 503"]) as page,
    ):
        feed(first, "orders", example.orders(200, rng))
        page.goto(first.url)
        expect(page.locator("#connection")).to_have_text("Live")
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


def test_a_401_asks_for_the_key_and_the_tab_keeps_it(browser, guarded, rng):
    feed(server := guarded, "orders", example.orders(200, rng))
    with watching(browser, server, allowed=["status of 401"]) as page:
        page.goto(server.url)
        key = page.get_by_label("API key")
        expect(key).to_be_focused()
        expect(page.locator("#refused")).to_be_hidden()
        key.fill("wrong")
        key.press("Enter")
        expect(page.locator("#refused")).to_be_visible()
        key.fill("right")
        key.press("Enter")
        expect(shown_kl(page)).to_be_visible()
        page.reload()
        expect(shown_kl(page)).to_be_visible()
        assert page.evaluate("localStorage.length") == 0
        assert "right" not in page.url
