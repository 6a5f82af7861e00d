"""The one verdict: its first sentence holds the gravest finding, in every view."""

import html
import re
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

import osdre
from osdre.schemas.backtests import Backtest
from osdre.schemas.changepoints import ChangePoints
from osdre.schemas.drift import Drift, Segment
from osdre.schemas.incidents import Incident
from osdre.schemas.monitors import Alarm, Window
from osdre.schemas.scope import Scope
from osdre.schemas.verdicts import verdict_of
from osdre.views.scope import without_folders
from osdre.views.terminal.text import literal_console, print_verdict
from tests.views.test_report import data_of

NOON = datetime(2024, 5, 1, 12, tzinfo=UTC)
TEMP = {"name": "temp", "kl": 1.1, "change": "median 38 → 30"}
CALM = {"rows": 1000, "kl": 0, "kl_interval": (0, 0.1), "p_value": 0.5, "drifted": False}
CALM |= {"columns": [{"name": "temp", "kl": 0}], "warnings": []}
DRIFTED = {"kl": 1.5, "p_value": 1e-9, "drifted": True, "columns": [TEMP]}
DRIFT_IN_WORDS = 'Drifted, most of all in "temp": median 38 → 30'
BROKEN = {"rule": {"column": "price", "min": 0}, "column": "price", "rows": 3}
BROKEN |= {"change": "price: 3 rows are below 0", "summary": "price: 3 rows are below 0"}


def drift(**fields):
    return Drift(**CALM | fields)


def window(**fields):
    place = {"start_row": 0, "end_row": 1000, "start_time": NOON, "end_time": NOON, "version": ""}
    return Window(**CALM | place | fields)


def incident(id, change, **fields):
    start = {"start_row": 1000 * id, "start_time": NOON + timedelta(days=id)}
    return Incident(id=id, kind="values", column="x", segment=None, change=change, **start | fields)


def carrier(value, rows, *columns):
    figures = {"rows": rows, "kl": max(each["kl"] for each in columns), "p_value": 0}
    return {"column": "carrier", "value": value, "drifted": True, "columns": columns, **figures}


def accuracy(estimate, **labelled):
    interval = estimate - 0.02, estimate + 0.02
    return {"accuracy": {"reference": 0.83, "estimate": estimate, "interval": interval, **labelled}}


@pytest.mark.parametrize(
    ("fields", "start", "tone"),
    [
        ({}, "Not drifted.", "good"),
        ({"kl": 0.01, "p_value": 0.001}, "Not drifted: a real change, but too small", "good"),
        ({"kl": 35, "p_value": 0.001}, "Not drifted: a real change, but under the thres", "warn"),
        ({"kl": 18, "p_value": 0.0104}, "Too uncertain to say: the rows differ by 18 nats", "warn"),
        ({"outside_rows": 400}, "Not drifted, but 400 rows are outside the context", "warn"),
        (DRIFTED, DRIFT_IN_WORDS, "bad"),
        (DRIFTED | {"broken_rules": [BROKEN]}, "1 rule is broken: price: 3 rows", "bad"),
    ],
)
def test_changed_unchanged_or_too_uncertain_to_say(fields, start, tone):
    verdict = verdict_of(drift(**fields))
    assert (verdict.headline[: len(start)], verdict.tone) == (start, tone)


def test_a_large_kl_is_never_good_and_the_words_agree_with_the_gate(rng):
    for _ in range(300):
        kl, p_value, min_kl = 10 ** rng.uniform([-3, -4, -2], [2, 0, 1])
        rules = [BROKEN] * rng.integers(2)
        has_drifted = p_value < 0.01 and kl >= min_kl
        result = drift(kl=kl, p_value=p_value, drifted=has_drifted, broken_rules=rules)
        findings, tone, _ = verdict_of(result)
        assert (tone == "bad") == result.fails_gate(0.01)
        assert tone != "good" or kl <= 0.1
        assert any(each.startswith("Drifted") for each in findings) == has_drifted
        assert tone != "bad" or not any(each.startswith("Not drifted") for each in findings)


def test_one_broken_carrier_comes_before_the_weather(rng):
    def flights(rows, temp):
        carriers = rng.choice(["AA", "B6", "DL", "UA"], rows)
        numbers = {"temp": rng.normal(temp, 1, rows), "miles": rng.normal(1000, 100, rows)}
        return pd.DataFrame({"carrier": carriers, **numbers})

    now = flights(600, temp=1)
    now.loc[now.carrier == "DL", "miles"] *= 1.3
    first, second = verdict_of(osdre.compare(flights(800, temp=0), now, by=["carrier"])).findings
    assert re.match(r'Drifted where "carrier" is "DL", in "miles": median [\d,]+ → 1,[23]', first)
    assert second.startswith('Drifted as a whole too, most of all in "temp"')


def test_a_change_that_most_segments_share_is_blamed_on_none():
    segments = [carrier(name, 300, TEMP | {"kl": kl}) for name, kl in [("DL", 5), ("UA", 4)]]
    assert verdict_of(drift(**DRIFTED, segments=segments)).findings == [f"{DRIFT_IN_WORDS}."]


@pytest.mark.parametrize(
    ("labelled", "end"),
    [
        ({}, "an estimated 0.67 (no row has a label)."),
        ({"realised": 0.66, "labelled_rows": 1000}, "0.66, on 1,000 labels."),
        ({"realised": 0.5, "labelled_rows": 200}, "an estimated 0.67 (200 of 1,000 rows have"),
    ],
)
def test_harder_traffic_is_in_the_headline_with_its_labels(labelled, end):
    verdict = verdict_of(drift(**DRIFTED, performance=accuracy(0.67, **labelled)))
    harm = f"harder traffic takes the model's accuracy from 0.83 to {end}"
    assert verdict.headline.startswith(f"{DRIFT_IN_WORDS}; {harm}")


def test_a_few_hard_labels_are_no_loss_but_a_loss_comes_first():
    hard = {"realised": 0.625, "labelled_rows": 200, "concept_change": 0.01}
    assert verdict_of(drift(performance=accuracy(0.83, **hard)))[:2] == (["Not drifted."], "good")
    worse = hard | {"concept_change": -0.2, "loss_p_value": 1e-5}
    assert verdict_of(drift(**DRIFTED, performance=accuracy(0.83, **worse))).findings == [
        "The model is worse: its accuracy is 0.625 on 200 labels, where 0.825 was expected.",
        f"{DRIFT_IN_WORDS}.",
    ]


def test_a_window_leads_with_the_incidents_that_page():
    incidents = [incident(1, "x: known", muted=True), incident(2, "y: missing 0% → 40%")]
    findings = ["y: missing 0% → 40%.", "x: known (muted).", f"{DRIFT_IN_WORDS}."]
    assert verdict_of(window(**DRIFTED, incidents=incidents, end_row=3000))[:2] == (findings, "bad")
    assert verdict_of(window(**DRIFTED)).tone == "warn"
    assert verdict_of(window(rows=3, kl=None, kl_interval=None, p_value=None)).tone == "warn"


def test_times_are_in_the_zone_and_rows_stand_in_only_without_times():
    times = {"time": NOON, "change_time": NOON, "resolved_time": NOON + timedelta(days=1)}
    alarm = Alarm(row=70, change_row=50, resolved_row=90, columns=[TEMP], **times)
    assert verdict_of(alarm, timezone="America/New_York") == (
        [f"{DRIFT_IN_WORDS}."],
        "warn",
        "The stream left its reference at about 2024-05-01 08:00 EDT. "
        "The alarm ended at 2024-05-02 08:00 EDT.",
    )
    assert verdict_of(incident(2, "x"), timezone=None).detail == "It began at row 2,000."


def test_a_backtest_names_its_gravest_incident_and_change_points_their_largest():
    brief, long = incident(1, "x: a blip"), incident(2, "y: missing 0% → 40%")
    windows = [window(incidents=each) for each in ([brief], [long, brief], [long])]
    assert verdict_of(Backtest(windows=windows, alarms=[], incidents=[brief, long])).headline == (
        "2 incidents in 3 windows, the gravest from 2024-05-03 12:00 UTC: y: missing 0% → 40%."
    )
    points = [
        {"row": row, "kind": "level", "p_value": 0, "kl": kl, "columns": [{"name": name, "kl": kl}]}
        for row, kl, name in [(10, 1, "x"), (50, 3, "y")]
    ]
    result = ChangePoints(rows=99, ordered=False, changepoints=points, warnings=[])
    assert verdict_of(result).headline == (
        '2 change points in 99 rows, the largest at row 50: a change of level, most of all in "y".'
    )


def test_the_terminal_and_the_report_have_the_same_words_as_text(capsys, tmp_path):
    result = drift(kl=18, columns=[{"name": "<b>[red]" + "x" * 30, "kl": 16}])
    verdict = verdict_of(result)
    print_verdict(literal_console(), verdict)
    assert capsys.readouterr().out.splitlines() == [verdict.headline[:-1], verdict.detail]
    result.save_html(path := tmp_path / "report.html")
    assert '<header class="verdict warn">' in path.read_text()
    assert f"<h1>{html.escape(verdict.headline)}</h1>" in path.read_text()


def test_a_report_says_what_it_compared_when_and_what_it_left_out(rng, tmp_path):
    def orders(rows, start):
        times = pd.date_range(start, periods=rows, freq="h", tz="Europe/Paris")
        return pd.DataFrame(
            {"at": times, "x": rng.random(rows), "id": np.arange(rows), "mail": "m"}
        )

    def said(result):
        result.save_html(tmp_path / "report.html")
        scope = data_of(tmp_path / "report.html")["scope"]
        return dict(scope["facts"]), " ".join(scope["notices"])

    orders(240, "2024-01-01").to_parquet(past := tmp_path / "past.parquet")
    now, options = orders(48, "2024-02-01"), {"time": "at", "ignore": ["mail"]}
    facts, notices = said(osdre.compare(past, now, **options))
    february = "48 rows, 2024-02-01 00:00 to 2024-02-02 23:00 (Europe/Paris)"
    assert facts["Table"] == f"a pandas DataFrame, {february}"
    assert facts["Reference"].startswith("past.parquet, 240 rows, 2024-01-01 00:00 to 2024-01-10")
    assert "ignore = mail; time = at" in facts["Options"]
    assert facts["Columns left out"] == "id, mail"
    assert 'column "id" is left out' in notices
    made = datetime.fromisoformat(facts["Made"][:16]).replace(tzinfo=UTC)
    assert abs(datetime.now(UTC) - made) < timedelta(minutes=5)

    facts, _ = said(osdre.baseline(past, **options).backtest(now, window_seconds=86400))
    assert facts["Table"].startswith("a pandas DataFrame, 48 rows, 2024-02-01 00:00 to 2024-02-03")
    assert "window_seconds = 86400" in facts["Options"]
    assert facts["Columns left out"] == "id, mail"

    facts, _ = said(osdre.find_changepoints(past, **options))
    assert facts["Table"].startswith("past.parquet, 240 rows, 2024-01-01T00:00")
    assert facts["Columns left out"] == "id, mail"


@pytest.mark.parametrize(("share", "factor"), [(0.52, 100), (0.7, 1.6)])
def test_a_broken_segment_is_named_though_it_has_most_rows(rng, share, factor):
    def sales(factor):
        is_north = rng.random(2000) < share
        prices = rng.lognormal(3, 0.5, 2000) * np.where(is_north, factor, 1)
        return {"shop": np.where(is_north, "north", "south"), "price": prices}

    drift = osdre.compare(sales(1), sales(factor), by=["shop"])
    assert verdict_of(drift).findings[0].startswith('Drifted where "shop" is "north", in "price"')


def test_a_later_window_of_an_incident_has_its_own_figures():
    def headline(fields, **about):
        known = incident(0, "first figures").model_copy(update=about)
        return verdict_of(
            window(**fields, incidents=[known], start_row=1000, end_row=2000)
        ).headline

    opening = "Incident 0 was still open"
    assert headline(DRIFTED, column="temp") == f'{opening}: "temp": median 38 → 30.'
    segments = {"segments": [carrier("UA", 100, TEMP | {"change": "median 38 → 3"})]}
    place = {"column": "temp", "slice": [Segment(column="carrier", value="UA")]}
    opening += ' where "carrier" is "UA"'
    assert headline(DRIFTED | segments, **place) == f'{opening}: "temp": median 38 → 3.'
    assert headline(DRIFTED, **place) == f'{opening}. In all rows, "temp": median 38 → 30.'
    unmeasured = f"{opening}, in a window of 1,000 rows. When it began: first figures."
    assert headline({}, **place) == unmeasured
    loss = accuracy(0.83, realised=0.6, labelled_rows=900, concept_change=-0.23, loss_p_value=0)
    assert "accuracy is 0.6 on 900 labels" in headline({"performance": loss}, kind="performance")


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        (["/data/now.csv", "/data/then.csv"], ["now.csv", "then.csv"]),
        (["/data/may/a.csv", "/data/june/a.csv"], ["may/a.csv", "june/a.csv"]),
        (["/data/a.csv", "/data/a.csv"], ["a.csv", "a.csv"]),
        (["s3://lake/orders/*/*.parquet", "/data/may/"], ["orders/*/*.parquet", "may"]),
        (["a NumPy ndarray", "the bundle /data/shop"], ["a NumPy ndarray", "the bundle shop"]),
    ],
)
def test_a_report_names_files_by_as_little_as_tells_them_apart(given, shown):
    table, reference = given
    scope = without_folders(Scope(table, reference=reference, options={"labels": "/data/y.csv"}))
    assert [scope.table, scope.reference, scope.options["labels"]] == [*shown, "y.csv"]
