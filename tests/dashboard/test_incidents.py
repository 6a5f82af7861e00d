"""From a page to its cause, and to an answer. Also each kind of page, for axe-core and Firefox."""

import re
import signal
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pytest
from playwright.sync_api import expect
from selenium.webdriver import Keys

from benchmarks.performance import ROLES, classified
from osdre import Client, baseline, example
from tests.dashboard.browser import (
    MARKUP,
    PHONE,
    feed,
    findings,
    firefox,
    heat,
    pixels_of,
    printed,
    red_marks,
    watching,
)
from tests.processes import serving, wait_for

START = datetime(2026, 3, 2, tzinfo=UTC)
TOKYO = ZoneInfo("Asia/Tokyo")
DAILY = {"model": "shop", "window_rows": None, "window_seconds": 6 * 3600, "retain_rows": 5000}


def traffic(hours, **options):
    return example.traffic(START, hours, np.random.default_rng(hours.start), **options)[::4]


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    """`orders` has one incident, of France's amounts, and `model` a loss."""
    folder, rng = tmp_path_factory.mktemp("incidents"), np.random.default_rng(0)
    baseline(traffic(range(168)), time="at", by=["country"]).save(folder / "shop")
    scored = [classified(rows, rng).assign(load=rng.normal(size=rows)) for rows in (2000, 1500)]
    baseline(scored[0], id="id", given=["load"], **ROLES).save(folder / "watched")
    scored[1].loc[1000:, "label"] = 1 - scored[1]["label"][1000:]
    with serving("serve", "--models", folder) as running:
        feed(running, "orders", traffic(range(168, 672)), **DAILY)
        feed(running, "orders", traffic(range(672, 685), cents="FR"), **DAILY)
        feed(running, "model", pa.table(scored[1]), model="watched", window_rows=500)
        yield running


@pytest.fixture(scope="module")
def incident(server):
    (found,) = server.http.get("/v1/monitors/orders").json()["open_incidents"]
    return found


def test_the_front_page_leads_to_an_incidents_evidence(page, server, incident):
    page.goto(server.url)
    expect(page).to_have_title("2 monitors need attention · osdre")
    assert findings(page) == []
    page.get_by_role("link", name=incident["change"]).click()
    expect(page.locator("h1")).to_have_text(incident["change"])
    assert page.url.endswith(f"#monitor=orders&incident={incident['id']}")
    expect(page.locator("#trace h2")).to_have_text(re.compile("amount: .*above.*country FR"))
    expect(page.locator("#trace")).to_contain_text(re.compile(r"window 100\.0%, where .* expected"))
    expect(page.locator("#sides .histogram li").last).to_have_attribute(
        "title", re.compile(r"→ 100\.0%")
    )
    assert set(page.locator("#examples td:nth-child(6)").all_text_contents()) == {"FR"}
    assert findings(page) == []

    page.get_by_role("link", name="See this time").click()
    began = datetime.fromisoformat(incident["start_time"])
    expect(page.locator("#readout")).to_contain_text(f"Began{began:%-d %b %Y, %H:%M:%S}")
    assert heat(page, "country FR")[-3] > 3 * heat(page, "country DE").max()
    assert findings(page) == []


def test_leaving_an_incident_while_it_refreshes_asks_for_no_other(page, server, incident):
    page.goto(f"{server.url}/#monitor=orders&incident={incident['id']}")
    expect(page.locator("h1")).to_have_text(incident["change"])
    page.evaluate("dispatchEvent(new Event('refresh')); location.hash = '#monitor=orders'")
    expect(page.locator("#readout")).to_be_visible()
    expect(page.locator("#problem")).to_be_hidden()


def test_an_incident_prints_with_its_mark(page, server, incident, tmp_path):
    page.goto(f"{server.url}/#monitor=orders&incident={incident['id']}")
    expect(page.locator("#trace canvas")).to_be_visible()
    (trace,) = (pixels for text, pixels in printed(page, tmp_path) if "What came" in text)
    assert 0.8 < red_marks(trace).max() < 0.92


def test_the_usual_range_holds_the_usual_windows(server, incident):
    query = {"monitor": "orders", "id": incident["id"]}
    readings = server.http.get("/ui/incident", params=query).json()["readings"]
    rows, _, observed, expected, low, high = np.transpose(readings)
    is_broken = rows >= incident["start_row"]
    assert (len(rows), is_broken.sum()) == (49, 2)
    assert ((low <= expected + 1e-6) & (expected <= high)).all()
    np.testing.assert_array_equal((observed < low) | (observed > high), is_broken)


def test_estimated_and_realised_metrics_share_a_chart(page, server):
    with Client(server.url) as client:
        last, (loss,) = client.windows("model")[-1], client.incidents("model")
    page.goto(f"{server.url}/#monitor=model")
    accuracy = page.locator("#performance .beside", has_text="Accuracy")
    expect(accuracy).to_contain_text(f"Realised{last.performance['accuracy'].realised:.3g}")
    expect(page.locator("#context strong")).to_have_text(f"{last.context_kl:.3f}")
    x, y = pixels_of(accuracy, "bad")
    assert x.min() > 2 / 3
    assert y.min() > max(pixels_of(accuracy, tone)[1].max() for tone in ("accent", "text")) + 30
    page.locator("#incidents a").click()
    expect(page.locator("h1")).to_have_text(loss.change)
    expect(page.locator("#trace")).to_contain_text("Realised")


def test_the_api_is_documented_without_another_host(page, server):
    page.goto(f"{server.url}/docs")
    expect(page.locator(".opblock").first).to_be_visible()
    assert findings(page) == []


@pytest.mark.heavy
def test_firefox_draws_the_main_pages_and_takes_a_note(server, incident, tmp_path):
    rng = np.random.default_rng(0)
    model = baseline(example.orders(500, rng))
    model.drift(example.orders(500, rng, drift=1)).save_html(tmp_path / "drift.html")
    pages = {
        f"{server.url}/": "#attention a",
        f"{server.url}/#monitor=orders": "#chart canvas",
        f"{server.url}/#monitor=orders&incident={incident['id']}": "#trace canvas",
        f"{server.url}/docs": ".opblock",
        (tmp_path / "drift.html").as_uri(): ".histogram i.current",
    }
    with firefox() as driver:
        for url, part in pages.items():
            driver.get(url)
            drawn = wait_for(lambda part=part: driver.find_elements("css selector", part))
            assert max(each.size["height"] for each in drawn[:8]) > 10

        def shown(part):
            return wait_for(lambda: driver.find_elements("css selector", part))[0]

        with_new_column(server, "typed")
        driver.get(f"{server.url}/#monitor=typed&incident=1")
        shown("#by").send_keys("Ops", Keys.TAB, "a typed note")
        driver.refresh()
        shown("#note").send_keys(Keys.ENTER)
        assert shown(".notes p").text == "a typed note"
        shown("#respond .controls + .controls button").click()
        assert "coupon" in shown(".mutes").text
        assert shown("#standing").text.endswith("Ops has it.")
    server.http.delete("/v1/monitors/typed").raise_for_status()


def test_a_page_of_another_origin_cannot_acknowledge(browser, server, incident, tmp_path):
    path = f"/v1/monitors/orders/incidents/{incident['id']}/acknowledge"
    form = tmp_path / "form.html"
    form.write_text(f'<form method="post" action="{server.url}{path}"><button>Go</button></form>')
    with browser.new_context() as context:
        (page := context.new_page()).goto(form.as_uri())
        page.get_by_role("button").click()
        expect(page.locator("body")).to_contain_text("cross_origin")
    assert server.http.get("/v1/monitors/orders").json()["open_incidents"] == [incident]


def with_new_column(server, name):
    """A monitor whose first incident is of a column that the baseline lacks."""
    rows = traffic(range(1))
    feed(server, name, rows.append_column("coupon", pa.nulls(len(rows))), **DAILY)


def places_of_buttons(page):
    return page.locator("#respond .controls button").evaluate_all(
        "all => all.map(each => [each.offsetLeft, each.offsetTop])"
    )


def test_an_incident_is_muted_acknowledged_and_expected_by_keyboard(browser, server):
    with_new_column(server, "form")
    assert server.http.post("/v1/monitors/form/rows", json=[{"amount": 1}]).status_code == 422
    with watching(browser, server) as page, Client(server.url) as client:
        page.set_viewport_size(PHONE)
        page.goto(f"{server.url}/#monitor=form&incident=1")
        page.get_by_label("Your name").press_sequentially("<b>Ops")
        page.keyboard.press("Tab")
        page.keyboard.type(MARKUP)
        page.reload()
        expect(page.get_by_label("Note")).to_have_value(MARKUP)
        places = places_of_buttons(page)
        page.get_by_label("Note").press("Tab")
        expect(page.get_by_role("button", name="Acknowledge")).to_be_focused()
        steps = ("Mute", "Muted"), ("Lift", "Open"), ("Acknowledge", "Acknowledged")
        for name, state in steps:
            page.get_by_role("button", name=name).press("Enter")
            expect(page.locator(".facts .badge")).to_have_text(state)
            expect(page.locator(".notes p")).to_have_text([MARKUP])
            assert places_of_buttons(page) == places
        expect(page.locator("#standing")).to_contain_text("<b>Ops has it.")
        assert page.locator("main :is(img, b)").count() == 0
        page.get_by_role("button", name="Mark as expected").press("Enter")
        expect(page.locator(".facts .badge")).to_have_text("Expected")
        added, refused = client.incidents("form")
        assert (added.note, added.acknowledged_by, added.ending) == (MARKUP, "<b>Ops", "expected")

        page.goto(f"{server.url}/#monitor=form&incident={refused.id}")
        expect(page.get_by_role("heading", level=1)).to_contain_text("batches are refused")
        expect(page.get_by_role("button", name="Mark as expected")).to_be_disabled()
        page.get_by_label("What to mute").select_option(index=1)
        page.get_by_role("button", name="Mute").dblclick()
        expect(page.locator(".mutes span")).to_contain_text(f"All incidents in {refused.column}")
        assert not client.incidents("form")[1].acknowledged
        page.get_by_role("link", name="Monitors").click()
        listed = page.locator("#attention li", has_text="form")
        expect(listed.locator("h3 .badge")).to_contain_text(["Incident", "Refusing rows", "Muted"])
        page.goto("about:blank")
        client.delete_monitor("form")


def test_two_people_write_through_two_replicas(browser, postgres, rng):
    env = {"OSDRE_STORE": postgres.new_database(), "OSDRE_MODELS": str(example.BUNDLE)}
    with (
        serving("serve", env=env) as one,
        serving("serve", env=env) as other,
        watching(browser, one) as first,
        watching(browser, other, allowed=["net::ERR_"]) as second,
    ):
        rows = example.orders(30, rng)
        feed(one, "orders", rows.append_column("coupon", pa.nulls(30)), timezone="Asia/Tokyo")
        for page, server, person in (first, one, "Day"), (second, other, "Night"):
            page.goto(f"{server.url}/#monitor=orders&incident=1")
            page.get_by_label("Your name").press_sequentially(person)
            page.get_by_label("Note").press_sequentially(f"from {person}")
        first.get_by_role("button", name="Acknowledge").click()
        expect(first.locator(".notes p")).to_have_text(["from Day"])

        other.process.send_signal(signal.SIGSTOP)
        try:
            second.get_by_role("button", name="Save the note").click()
            expect(second.get_by_role("status")).to_contain_text("Not saved yet")
            expect(second.get_by_label("Note")).to_have_value("from Night")
        finally:
            other.process.send_signal(signal.SIGCONT)
        expect(second.locator(".notes p")).to_have_text(["from Day", "from Night"])
        (stored,) = one.http.get("/v1/monitors/orders").json()["open_incidents"]
        assert (stored["note"], stored["acknowledged_by"]) == ("from Night", "Day")
        written = datetime.fromisoformat(stored["notes"][1]["time"]).astimezone(TOKYO)
        expect(second.locator(".notes small").last).to_have_text(
            re.compile(f"Night, .*{written:%H:%M:%S}")
        )

        other.process.terminate()
        second.get_by_label("Note").press_sequentially("kept")
        other.process.wait(30)
        second.keyboard.press("Enter")
        expect(second.get_by_role("status")).to_contain_text("Not saved. The service cannot be")
        expect(second.get_by_label("Note")).to_have_value("kept")

        first.get_by_role("link", name="Monitors").click()
        expect(first.locator("h1")).to_have_text("1 monitor has an open incident")
        expect(first.locator("#open li")).to_contain_text(re.compile("Asia/Tokyo.*Day has it"))


def test_a_silence_goes_on_counting(page, server):
    page.goto(f"{server.url}/#monitor=orders")
    page.clock.set_fixed_time(START + timedelta(hours=5))
    began, later = START.isoformat(), (START + timedelta(minutes=9)).isoformat()
    found = "no rows for 60.1 seconds; the usual gap is up to 2 seconds"
    silence = {"kind": "silence", "change": found, "start_time": began}
    recounted = """async ([incident, lastRowAt]) => {
      (await import("./ui/static/silence.js")).recount([incident], lastRowAt);
      return incident.change;
    }"""
    for end, last_row_at, words in (
        (None, began, "for 5 hours"),
        (later, later, "for 9 minutes"),
        (None, later, "since 2 Mar 2026, 00:00:00"),
    ):
        shown = page.evaluate(recounted, [silence | {"end_time": end}, last_row_at])
        assert shown == found.replace("for 60.1 seconds", words)


def test_a_monitor_with_no_baseline_says_so_and_shows_its_broken_rule(page, server):
    with Client(server.url) as client:
        client.put_monitor("young", rules=[{"column": "price", "min": 0}])
        client.ingest("young", {"price": [3, -5]})
        page.goto(f"{server.url}/#monitor=young")
        expect(page.locator("#summary")).to_contain_text("No baseline. It waits for two weeks")
        expect(page.locator("#summary")).to_contain_text("price: 1 row below 0")
        page.goto("about:blank")
        client.delete_monitor("young")
