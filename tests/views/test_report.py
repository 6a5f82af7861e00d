"""The HTML report, as a file in a browser and as a notebook's output."""

import html
import json
import re
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from jupyter_client.manager import start_new_kernel
from playwright.sync_api import expect

import osdre
from benchmarks.performance import ROLES, classified
from osdre import example
from osdre.schemas.drift import Drift
from osdre.schemas.verdicts import verdict_of
from tests.checks import test_slices as slices
from tests.dashboard.browser import MARKUP, PHONE, findings, pixels_of, printed, red_marks, watching
from tests.dashboard.days import day, days_of_bar
from tests.processes import python, run
from tests.streams import refusal

SCRIPT = "</script><!--<script>alert(1)</script>\u2028{data}"


@pytest.fixture
def opened(browser, tmp_path):
    def open_(result, **options):
        result.save_html(tmp_path / "report.html", **options)
        page.goto((tmp_path / "report.html").as_uri())
        return page

    with watching(browser) as page:
        yield open_


@pytest.fixture(scope="module")
def backtest():
    start, rng = datetime(2026, 3, 2, tzinfo=UTC), np.random.default_rng(0)
    week, *parts = (
        example.traffic(start, range(*hours), rng, cents)[::4]
        for *hours, cents in [(0, 168, ""), (168, 672, ""), (672, 684, "FR"), (684, 720, "")]
    )
    model = osdre.baseline(week, time="at", by=["country"])
    return model.backtest(pa.concat_tables(parts), window_seconds=6 * 3600, timezone="Asia/Tokyo")


def data_of(path):
    return json.loads(re.search(r'application/json">(.*?)</script>', path.read_text(), re.S)[1])


def test_a_drift_has_its_verdict_columns_segments_rows_and_metrics(opened, rng):
    before, now = (
        classified(rows, rng).assign(**{SCRIPT: rng.choice([MARKUP, "b"], rows), "size": sizes})
        for rows, sizes in ((2000, rng.normal(size=2000)), (1000, rng.normal(size=1000)))
    )
    now.loc[now[SCRIPT] == MARKUP, "size"] += 3
    drift = osdre.compare(before, pl.from_pandas(now), by=[SCRIPT], id="id", **ROLES)
    page = opened(drift)

    expect(page.locator("h1")).to_contain_text(f'is "{MARKUP}", in "size": median')
    expect(page.locator("#scope")).to_contain_text("a Polars DataFrame, 1,000 rows")
    expect(page.locator("#performance h3")).to_have_text(
        "On the 1,000 of 1,000 rows that have labels"
    )
    expect(page.get_by_label("Metrics on the labelled rows")).to_contain_text("As expected")
    assert page.locator("#columns h3").all_text_contents() == [c.name for c in drift.columns]
    expect(page.locator("#segments tbody tr").first).to_contain_text(f"{MARKUP}")
    expect(page.locator("#segments .tile h3")).to_have_text(["size"])
    row, size = page.locator("#blame td").all_text_contents()[:2]
    assert row == f"{drift.blamed_rows[0]:,}"
    assert size == f"{now['size'][drift.blamed_rows[0]]:.6g}"
    expect(page.locator("#performance")).to_contain_text(
        f"{drift.performance['roc_auc'].realised:.3g}"[:4]
    )
    assert page.locator("main :is(img, script)").count() == 0
    assert findings(page) == []


def test_rows_can_be_left_out_and_ignored_columns_always_are(backtest, rng, tmp_path):
    before, now = (
        example.orders(500, rng, drift).append_column("mail", pa.array(["secret"] * 500))
        for drift in (0, 2)
    )
    drift, path = osdre.compare(before, now, ignore=["mail"]), tmp_path / "report.html"
    drift.save_html(path)
    assert len(data_of(path)["blamed"]["rows"]) == 50
    assert "secret" not in path.read_text()
    drift.save_html(path, rows=False)
    assert data_of(path)["blamed"] is None
    backtest.save_html(path, rows=False)
    assert {evidence["examples"] for _, evidence, _ in data_of(path)["evidence"]} == {None}


def test_many_columns_come_a_few_at_a_time(opened, rng):
    before, now = rng.normal(size=(2, 200, 60))
    page = opened(osdre.compare(before, now))
    expect(page.locator("h1")).to_contain_text("Not drifted")
    expect(page.locator(".tile")).to_have_count(24)
    page.get_by_role("button", name="Show more").click()
    expect(page.locator(".tile")).to_have_count(60)
    page.get_by_label("Filter columns").fill("59")
    expect(page.locator(".tile")).to_have_count(1)


def test_a_backtest_has_its_timeline_and_its_incidents(opened, backtest, tmp_path):
    page, incident = opened(backtest), backtest.incidents[-1]
    expect(page.locator("h1")).to_contain_text(incident.change)
    expect(page.locator("#particulars h2")).to_contain_text(incident.change)
    assert pixels_of(page.locator("#trace"), "bad").size
    expect(page.locator("#particulars")).to_contain_text("30 Mar 2026, 06:00:00 Asia/Tokyo")
    expect(page.locator("#examples time").first).to_contain_text("30 Mar 2026, 09:")
    assert findings(page) == []

    (trace,) = (pixels for text, pixels in printed(page, tmp_path) if "What came" in text)
    assert 0.75 < red_marks(trace).max() < 0.92
    page.locator("#incidents a").click()
    page.get_by_label("Date").fill("2026-03-10")
    page.keyboard.press("Enter")
    expect(page.locator("#readout")).to_contain_text("10 Mar 2026, 00:00:00")
    expect(page.locator("#incidents")).not_to_contain_text(incident.change)
    expect(page.locator("#trace")).to_have_count(0)
    page.get_by_label("Date").fill("2026-03-29")
    page.keyboard.press("Enter")
    expect(page.locator("#particulars h2")).to_contain_text(incident.change)

    page.locator("#chart").hover(position={"x": 100, "y": 50})
    expect(page.locator("#readout h3")).to_have_text("Window")
    page.evaluate("location.hash = ''")
    expect(page.locator("#readout h3")).to_have_text("Latest window")

    page.set_viewport_size(PHONE)
    assert min(each.bounding_box()["height"] for each in page.locator("button, input").all()) >= 44
    bins = page.locator("#sides .histogram li")
    read_out = "bins => bins.map(bin => getComputedStyle(bin, '::after').content)"
    assert re.search(r"or more: 0\.\d% → 4\d\.\d%", bins.evaluate_all(read_out)[-1])
    bins.nth(3).click()
    page.mouse.move(0, 0)
    page.keyboard.press("ArrowRight")
    shown = [text for text in bins.evaluate_all(read_out) if text != "none"]
    assert shown == [f'"{bins.nth(4).get_attribute("title")}"']
    expect(page.locator("#sides .levels small")).to_have_text(["50%", "25%", "0%"])


def test_labels_of_the_hardest_rows_do_not_make_a_healthy_model_look_worse(opened, rng):
    model = osdre.baseline(classified(3000, rng), id="id", **ROLES)
    rows = classified(4000, rng)
    doubt = (rows["probability"] - 0.5).abs().groupby(rows.index // 1000).rank()
    rows["label"] = rows["label"].where(doubt <= 200)
    rows.loc[3000:, "label"] = 1.0 * (rows["probability"] < 0.5)
    result = model.backtest(rows, window_rows=1000)
    page, first = opened(result), result.windows[0].performance["accuracy"]
    accuracy = page.locator("#performance .beside", has_text="Accuracy")
    expect(page.locator("#performance .finding")).to_contain_text(
        "WorseThis window has 1,000 labels"
    )
    assert pixels_of(accuracy, "bad")[0].min() > 3 / 4
    expect(page.locator("#trace .finding")).to_contain_text("WorseThis window has 1,000 labels")
    assert pixels_of(page.locator("#trace .beside", has_text="Accuracy"), "bad")[0].min() > 3 / 4
    assert findings(page) == []
    page.locator("#chart").press("Home")
    expect(page.locator("#performance .finding")).to_contain_text(
        "No clear lossThis window has 200 labels"
    )
    assert first.realised < first.estimate - 0.1
    expected = first.realised - first.concept_change
    assert float(accuracy.locator("dd").last.inner_text()) == pytest.approx(expected, abs=1e-3)


def test_an_incident_shows_its_slice_and_charts_the_rows_that_its_sentence_names(opened):
    last = slices.orders(25)
    is_inside = (last["shop"] == "south") & (last["pay"] == "cash")
    last.loc[is_inside, "latency"] = -1000 * last["latency"]
    rows = pa.concat_tables(map(pa.table, [slices.days(0, 25), last]))
    model = osdre.baseline(slices.days(-10, 0), time="at")
    page = opened(model.backtest(rows, window_seconds=86400, false_incident_windows=1e4))
    expect(page.locator("#particulars")).to_contain_text("where shop is south and pay is cash")
    expect(page.locator("#sides h2")).to_have_text(
        "Distribution of latency, within shop south, pay cash"
    )
    title = page.locator("#trace h2").inner_text()
    cut = re.match(r"latency: rows (?:at or )?below (-?[\d.,]*\d)", title)[1].replace(",", "")
    charted = last[last["shop"] == "south"] if "south" in title else last
    share = (charted["latency"] <= float(cut)).mean()
    drawn = re.search(r"first window ([\d.]+)%", page.locator("#trace").inner_text())
    assert float(drawn[1]) == pytest.approx(100 * share, abs=0.5)


def test_a_backtest_shows_which_planted_faults_would_be_missed(opened, backtest, rng):
    assert opened(backtest).locator("#sensitivity").count() == 0
    table = pa.table({SCRIPT: rng.choice(["b", MARKUP], 4000, p=[0.7, 0.3])})
    model = osdre.baseline(table[:1000])
    page = opened(model.backtest(table[:400], window_rows=200, plant_faults=True))
    expect(page.locator("#sensitivity")).to_contain_text("no faults were planted")

    result = model.backtest(table, window_rows=200, plant_faults=True)
    page, tried = opened(result, rows=False), result.sensitivity[0].tried
    cells = page.locator("#sensitivity tbody tr", has_text="renamed").locator("td")
    column, never, _, always = cells.all_text_contents()
    assert column == SCRIPT
    assert f"0 of {tried}20% from other rows" in never
    assert f'{tried} of {tried}"{MARKUP}" renamed' in always
    assert page.locator("main :is(img, script)").count() == 0
    assert findings(page) == []


def test_a_backtests_silence_lies_on_its_empty_days(opened):
    model = osdre.baseline(day(0, 2000, seed=9), time="at")
    rows = pa.concat_tables(map(day, [*range(30), *range(33, 36)]))
    page = opened(model.backtest(rows, window_seconds=86400, false_incident_windows=1e4))
    assert days_of_bar(page, "incidents", 36) == [30, 33]


def test_change_points_have_curves_and_both_sides(opened, rng):
    rows = pa.concat_tables([example.orders(400, rng), example.orders(600, rng, drift=2)])
    page = opened(found := osdre.find_changepoints(rows))
    (point,) = found.changepoints
    expect(page.locator("h1")).to_contain_text(f"1 change point in 1,000 rows, at row {point.row}:")
    expect(page.locator(".legend").first).to_have_text(
        f"Before {point.row} rowsAfter {1000 - point.row} rows"
    )
    expect(page.locator("#change-1")).to_contain_text("A step to a new level")
    places = pixels_of(page.locator(".chart").first, "bad")[0]
    assert np.median(places) == pytest.approx(point.row / 1000, abs=0.005)
    assert findings(page) == []


def test_change_points_have_dates_gaps_spikes_and_close_ups_also_on_paper(opened, rng, tmp_path):
    hours = np.r_[0:300, 500:1400]
    x, y = rng.normal(size=(2, 1200))
    x[100], y[600:800] = 777, np.nan
    x[1100:] += 6
    at = pa.array(1_767_225_600 + 3600 * hours, pa.timestamp("s", "Asia/Tokyo"))
    found = osdre.find_changepoints(pa.table({"at": at, "x": x, "y": y}), time="at")
    assert [point.row for point in found.changepoints] == [600, 800, 1100]
    page = opened(found)
    of_x = page.locator("#curves .tile", has_text="to 777")
    drawn = pixels_of(of_x, "accent")[0] * 1400
    assert drawn.min() < 300
    assert not ((drawn > 310) & (drawn < 490)).any()
    assert np.median(pixels_of(of_x, "heat")[0]) == pytest.approx(100 / 1400, abs=0.01)
    expect(page.locator("#change-1")).to_contain_text("Share of missing values")
    page.get_by_role("link", name="3. At 24 Feb 2026, 13:00:00").click()
    expect(page.locator("#change-3 .chart").first).to_be_in_viewport()

    sheets = printed(page, tmp_path)
    assert "Change 3, at 24 Feb 2026" in "".join(text for text, _ in sheets)
    (overview, *_) = (pixels for text, pixels in sheets if "to 777" in text)
    assert 0.83 < red_marks(overview).max() < 0.92
    found.save_html(tmp_path / "report.html", rows=False)
    data = data_of(tmp_path / "report.html")
    curves = [curve for each in [data["overview"], *data["close_ups"]] for curve in each["curves"]]
    assert not any(curve["extremes"] for curve in curves)


def test_a_wide_table_keeps_its_columns_on_paper(opened, rng, tmp_path):
    names = [f"a_long_name_{i}" for i in range(8)]
    before, now = (pa.table(list(rng.normal(mean, size=(8, 200))), names) for mean in (0, 2))
    page = opened(osdre.compare(before, now))
    of_rows = "".join(text for text, _ in printed(page, tmp_path)).split("Rows to blame")[-1]
    assert all(name in of_rows for name in names)
    expect(page.locator("#blame table")).to_have_count(1)


def test_a_result_is_the_same_with_its_details_and_reports_without_them(opened, model, rng):
    drift = model.drift(example.orders(300, rng, drift=1))
    bare = Drift.model_validate_json(drift.model_dump_json())
    assert bare == drift
    expect(opened(bare).locator(".tile")).to_have_count(len(example.ROW))
    empty = model.backtest(example.orders(0, rng))
    expect(opened(empty).locator("h1")).to_contain_text("no rows")


def test_a_report_that_cannot_be_written_leaves_the_older_one(model, rng, tmp_path):
    example.orders(300, rng).to_pandas().to_csv(tmp_path / "rows.csv", index=False)
    (tmp_path / "report.html").write_text("older")
    limited = python(
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000));"
        "import osdre.cli; osdre.cli.main()"
    )
    arguments = "drift", example.BUNDLE, "rows.csv", "--html", "report.html"
    done = run(*arguments, command=limited, cwd=tmp_path)
    assert (done.returncode, "cannot write the report" in done.stderr) == (3, True)
    assert {file.name for file in tmp_path.iterdir()} == {"rows.csv", "report.html"}
    assert (tmp_path / "report.html").read_text() == "older"
    with refusal("unwritable"):
        model.drift(example.orders(30, rng)).save_html(tmp_path)


@pytest.mark.parametrize(
    ("command", "kind"),
    [
        (["compare", "rows.csv"], "drift"),
        (["drift", example.BUNDLE, "--no-html-rows"], "drift"),
        (["backtest", example.BUNDLE], "backtest"),
        (["changepoints"], "changepoints"),
    ],
)
def test_each_command_writes_a_report_beside_its_answer(command, kind, rng, tmp_path):
    example.orders(300, rng).to_pandas().to_csv(tmp_path / "rows.csv", index=False)
    done = run(*command, tmp_path / "rows.csv", "--html", "report.html", "--json", cwd=tmp_path)
    assert json.loads(done.stdout)
    assert data_of(tmp_path / "report.html")["kind"] == kind
    for folder in tmp_path, example.BUNDLE.parent:
        assert str(folder) not in (tmp_path / "report.html").read_text()


def test_a_report_does_not_take_the_place_of_a_table(tmp_path):
    (tmp_path / "rows.csv").write_text("a\n1\n")
    done = run("changepoints", "rows.csv", "--html", "rows.csv", cwd=tmp_path)
    assert (done.returncode, "would replace" in done.stderr) == (2, True)


def test_a_verdict_tells_of_a_loss_though_the_columns_are_calm(rng):
    now = classified(2000, rng)
    now.loc[:400, "label"] = 1 - now["label"][:401]
    drift = osdre.compare(classified(2000, rng), now, id="id", **ROLES)
    (sentence, _), tone, _ = verdict_of(drift)
    assert (drift.drifted, tone) == (False, "bad")
    accuracy = drift.performance["accuracy"].realised
    assert sentence.startswith(
        f"The model is worse: its accuracy is {accuracy:.3g} on 2,000 labels"
    )


def test_a_notebook_shows_it_in_a_frame_whose_links_stay_there(browser, tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    code = """
        import numpy, osdre, osdre.example
        rows = osdre.example.orders(1000, numpy.random.default_rng(0))
        osdre.load(osdre.example.BUNDLE).backtest(rows, window_rows=50)
    """
    (manager, kernel), messages = start_new_kernel(), []
    try:
        kernel.execute_interactive(code, output_hook=messages.append, timeout=60)
    finally:
        kernel.stop_channels()
        manager.shutdown_kernel(now=True)
    (shown,) = (m["content"]["data"] for m in messages if m["msg_type"] == "execute_result")
    assert "in 20 windows" in html.unescape(shown["text/html"])
    (tmp_path / "notebook.html").write_text(f'<meta charset="utf-8">{shown["text/html"]}')
    with watching(browser) as page:
        page.goto(url := (tmp_path / "notebook.html").as_uri())
        frame = page.frame_locator("iframe")
        frame.get_by_label("Zoom in").click()
        expect(frame.locator("#timeline")).to_contain_text("KL of 7 windows")
        assert page.url == url


def test_a_report_without_rows_withholds_a_version_that_few_rows_have(rng, tmp_path):
    past = {"x": rng.normal(size=300)}
    today = {"x": rng.normal(size=300), "model": ["rare-name"] + ["common-name"] * 299}
    drift = osdre.compare(past, today, model_version="model")
    drift.save_html(path := tmp_path / "report.html", rows=False)
    assert "common-name" in path.read_text()
    assert "rare-name" not in path.read_text()


def test_the_verdict_and_the_figures_write_a_p_value_alike(opened, model, rng):
    drift = model.drift(example.orders(300, rng))
    for p_value, written in (1e-9, "< 0.001"), (0.00096, "< 0.001"), (0.0234, "0.023"):
        page = opened(drift.model_copy(update={"p_value": p_value}))
        expect(page.locator(".verdict .detail")).to_contain_text(f" {written}, 300 rows")
        expect(page.locator("dt:text-is('p-value') + dd")).to_have_text(written)


@pytest.mark.parametrize("id", [1234567890123, 1234567890123.0, 1234567890123456, 2**62 + 1])
def test_an_example_row_has_its_whole_id(opened, id):
    rows = pa.table({"id": [id + i for i in range(200)], "x": np.arange(200.0) * 37 % 101})
    page = opened(osdre.compare(rows, rows, id="id", rules=[{"column": "x", "min": 1}]))
    expect(page.locator("#rules td").first).to_have_text(str(int(id)))
    expect(page.locator("#rules .notice")).to_contain_text(str(int(id)))
