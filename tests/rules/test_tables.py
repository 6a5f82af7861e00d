"""Rules in comparisons: from Python, the command line and the client, on tables of any size."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from playwright.sync_api import expect

import osdre
from benchmarks.performance import ROLES, classified
from osdre import example
from tests.dashboard.browser import MARKUP, findings, watching
from tests.processes import run
from tests.rules.pieces import InPieces
from tests.sparks import session
from tests.tools import tool

ROWS = 900
RULES = [
    {"column": "amount", "min": 0},
    {"column": "order_id", "unique": True},
    {"column": "zip", "pattern": "[0-9]{5}"},
    {"column": "region", "values": ["EU", "NA"], "max_missing": 0},
]
BROKEN = [("amount", 1, 700), ("order_id", 1, 800), ("zip", 1, 5)]


def orders(is_broken=True):
    table = example.orders(ROWS, np.random.default_rng(4)).to_pydict()
    table["order_id"] = [f"order-{row}" for row in range(ROWS)]
    table["zip"], table["region"] = [f"{row:05}" for row in range(ROWS)], ["NA"] * ROWS
    if is_broken:
        table["amount"][700], table["order_id"][800], table["zip"][5] = -5, "order-3", MARKUP
    return pa.table(table)


def places(drift):
    return [(each.column, each.rows, each.row) for each in drift.broken_rules]


def test_a_table_gives_the_same_whole_in_pieces_and_through_a_client(model, client):
    whole = model.drift(orders(), rules=RULES)
    assert places(whole) == BROKEN
    assert whole.broken_rules[0].change == "amount: 1 row below 0, such as -5 in row 700"
    assert whole.broken_rules[1].example["zip"] == "00800"
    assert not any("not compared" in warning for warning in whole.warnings)
    for other in (
        model.drift(InPieces(orders()), rules=RULES),
        client.drift("example", orders(), rules=RULES),
    ):
        assert (other.broken_rules, other.warnings) == (whole.broken_rules, whole.warnings)
    assert "broken_rules" not in model.drift(orders(False), rules=RULES).model_dump()


def test_a_folder_is_read_with_the_columns_of_rules(model, tmp_path):
    for part in range(3):
        pq.write_table(orders().slice(300 * part, 300), tmp_path / f"{part}.parquet")
    assert places(model.drift(tmp_path, rules=RULES)) == BROKEN
    windows = model.backtest(tmp_path, window_rows=450, rules=RULES).windows
    assert list(map(places, windows)) == [[("zip", 1, 5)], [("amount", 1, 700)]]


def test_a_csv_file_keeps_its_zeros_and_its_codes(model, tmp_path):
    pyarrow.csv.write_csv(orders(False), path := tmp_path / "now.csv")
    assert model.drift(path, rules=RULES).broken_rules == []
    assert osdre.compare(path, path, rules=RULES).broken_rules == []
    assert model.backtest(path, rules=RULES).incidents == []


def test_a_matrix_lacks_the_columns_of_rules(rng):
    drift = osdre.compare(*rng.normal(size=(2, 300, 2)), rules=[RULES[2]])
    assert [each.change for each in drift.broken_rules] == ["zip: the column is absent"]


def test_a_metric_is_judged_on_the_labels_or_said_to_be_unchecked(rng):
    model, table = osdre.baseline(classified(2000, rng), id="id", **ROLES), classified(500, rng)
    rules = [{"metric": "accuracy", "min": 0.99}, {"metric": "roc_auc", "min": 0.5}]
    (found,) = model.drift(table, rules=rules).broken_rules
    assert found.change.endswith("on 500 labelled rows, below 0.99")
    unlabelled = model.drift(table.drop(columns="label"), rules=rules)
    assert unlabelled.broken_rules == []
    assert "the rule of accuracy is not checked" in " ".join(unlabelled.warnings)


def test_the_commands_fail_for_a_broken_rule(tmp_path):
    (rules := tmp_path / "rules.json").write_text(json.dumps(RULES))
    for name, is_broken in ("good", False), ("bad", True):
        pyarrow.csv.write_csv(orders(is_broken), tmp_path / f"{name}.csv")
    good, bad, gate = (
        tmp_path / "good.csv",
        tmp_path / "bad.csv",
        ("--rules", rules, "--fail-on-drift"),
    )
    assert run("compare", good, good, *gate).returncode == 0
    failed = run("drift", example.BUNDLE, bad, *gate)
    assert failed.returncode == 1
    assert failed.stdout.startswith("3 rules are broken, among them: amount")
    assert "Not drifted" not in failed.stdout

    past = json.loads(run("backtest", bad, "--rules", rules, "--json").stdout)
    assert [(x["column"], x["rows"]) for x in past["windows"][0]["broken_rules"]] == [
        each[:2] for each in BROKEN
    ]
    rules.write_text("- {column: amount, min: 0}\n- {colum: zip}")
    refused = run("compare", good, good, *gate)
    assert refused.returncode == 2
    assert 'line 2: a rule has no "colum"; try column' in refused.stderr


def test_a_report_leads_with_broken_rules_and_may_withhold_their_rows(model, browser, tmp_path):
    drift, path = model.drift(orders(), rules=RULES), tmp_path / "report.html"
    drift.save_html(path)
    with watching(browser) as page:
        page.goto(path.as_uri())
        expect(page.locator(".verdict.bad h1")).to_contain_text(
            "3 rules are broken, among them: amount"
        )
        expect(page.locator("#rules")).to_contain_text("such as -5 in row 700")
        expect(page.locator("#rules table").last).to_contain_text(MARKUP)
        assert findings(page) == []
    for result in drift, model.backtest(orders(), rules=RULES):
        result.save_html(path, rows=False)
        assert "amount: 1 row below 0" in (text := path.read_text())
        assert not any(cell in text for cell in ("onerror=alert", "order-3", "such as -5"))


@pytest.mark.heavy
def test_spark_counts_every_row_and_its_own_repeats(model, tmp_path):
    tool("java")
    times = pa.array(np.arange(ROWS).astype("M8[m]").astype("M8[us]") + np.timedelta64(20_000, "D"))
    table = orders().append_column("at", times.cast(pa.timestamp("us", "UTC")))
    timed = osdre.baseline(table.select([*model.manifest.groups, "at"]), time="at")
    with session("local[1]") as spark:
        frame = spark.createDataFrame(table[:450]).union(spark.createDataFrame(table[450:]))
        drift = model.drift(frame, rules=RULES)
        (window,) = timed.backtest(frame, window_seconds=86_400, rules=RULES).windows
    assert places(drift) == [("amount", 1, 700), ("order_id", 1, None), ("zip", 1, 5)]
    assert (
        [each.example["order_id"] for each in window.broken_rules]
        == [each.example["order_id"] for each in drift.broken_rules]
        == ["order-700", "order-3", "order-5"]
    )
