"""A report without rows names no value that fewer than five rows have."""

import re

import numpy as np
import pandas as pd
import pytest

import osdre
from osdre.schemas.drift import Drift
from osdre.snapshots.histograms import Counts
from osdre.views.withholding import Withholder
from tests.views.test_report import data_of


def visits(rows, rng, spoil=()):
    """Each value that a few rows have holds `secret`, or is 424242."""
    towns = rng.choice(["Ayr", "Bath", "Cork"], rows).astype(object)
    floors = rng.integers(3, size=rows)
    towns[:5], floors[0] = ["secret one", *["secret four"] * 4], 424242
    towns[rows - len(spoil) :] = spoil
    shops = rng.choice(["east", "west"], rows)
    return pd.DataFrame({"town": towns, "floor": floors, "shop": shops, "x": rng.random(rows)})


NEW = ["Derby"] * 120 + [f"secret {i}" for i in range(80)]


def reports(result, tmp_path):
    for rows in True, False:
        result.save_html(tmp_path / "report.html", rows=rows)
        yield (tmp_path / "report.html").read_text()


def test_of_a_drift(rng, tmp_path):
    drift = osdre.compare(visits(1000, rng), visits(600, rng, NEW), by=["shop"])
    whole, without = reports(drift, tmp_path)
    assert all(value in whole for value in ("secret one", "secret four", "secret 0", "424242"))
    assert not re.search("secret|424242", without)

    data = data_of(tmp_path / "report.html")
    assert data["drift"]["columns"][0]["change"].startswith('new ("Derby", [withheld], ')
    assert "[withheld]" in re.search("<h1>.*</h1>", without)[0]
    bars = data["distributions"][0]["bars"]
    labels = {"Ayr", "Bath", "Cork", "other values", "new categories"}
    assert {bar["label"] for bar in bars} == labels
    assert sum(bar["reference"] for bar in bars) == pytest.approx(1)

    _, bare = reports(Drift.model_validate_json(drift.model_dump_json()), tmp_path)
    assert "secret" not in bare


def test_of_a_backtest(rng, tmp_path):
    model = osdre.baseline(visits(1000, rng))
    rows = pd.concat([visits(12_000, rng), visits(600, rng, NEW)])
    whole, without = reports(model.backtest(rows, window_rows=600), tmp_path)
    assert "secret 0" in whole
    assert not re.search("secret|424242", without)
    assert "Ayr" in without


def test_of_change_points(rng, tmp_path):
    rows = visits(500, rng, ["Derby"] * 200)
    whole, without = reports(osdre.find_changepoints(rows), tmp_path)
    assert "secret one" in whole
    assert "secret" not in without
    assert "Derby" in without
    assert np.diff(data_of(tmp_path / "report.html")["stretches"]).min() >= 5


def test_a_value_must_be_common_in_each_column_and_quotes_do_not_confuse():
    withholder = Withholder(['5" disk'], [("a", 9), ("b", 9), ("b", 1), ('c"', 4)])
    found = withholder.sentence('5" disk: new ("a", "b", "c\\"", "d")')
    assert found == '5" disk: new ("a", [withheld], [withheld], [withheld])'


def test_stored_counts_keep_the_number_of_new_categories_and_few_names():
    first, second = (
        Counts(columns=[[1]], unseen={"town": list(map(str, range(*ends)))})
        for ends in ((0, 50), (40, 87))
    )
    assert len((first + second).unseen["town"]) == 87
    stored = Counts.unpack((first + second).pack())
    assert (stored.unseen, stored.least_unseen) == ({"town": list("01234")}, {"town": 87})
    assert (stored + Counts.unpack(second.pack())).least_unseen == {"town": 87}
