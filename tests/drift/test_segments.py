"""Segments: which there are, that each is judged by its own rows, and where they are shown."""

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families
from scipy.signal import lfilter
from typer import Exit

import osdre
from osdre.cli.commands.drift import compare
from osdre.drift.features.segments import MAX_SEGMENTS
from osdre.engines.registry import Registry
from osdre.errors import InputError
from osdre.http import monitor_metrics
from osdre.monitors.retraining.inherit_schema import inherit_schema
from osdre.monitors.retraining.retained import Retained
from osdre.monitors.service import Monitors
from osdre.monitors.store.database import Database
from osdre.schemas.columns import ColumnOptions
from tests.streams import feed, history, put

SHOPS = np.array(["a", "b", "c", "[bold]d\x1b", "e"])


def sales(rows, seed, shares=None, change=None, phi=0):
    """Each shop's prices lie far from the others'. `change` alters those of the fourth."""
    rng = np.random.default_rng(seed)
    shop, noise = rng.choice(5, rows, p=shares), rng.normal(size=(rows, 3))
    noise = lfilter([np.sqrt(1 - phi**2)], [1, -phi], noise, axis=0)
    noise[:, 2] = 0.9 * noise[:, 1] + 0.44 * noise[:, 2]
    if change:
        noise[shop == 3] = change(noise[shop == 3])
    price, weight, volume = noise.T
    return pa.table(
        {"shop": SHOPS[shop], "price": 100 * shop + price, "weight": weight, "volume": volume}
    )


def dearer(noise):
    return noise + np.array([1.5, 0, 0])


def drifted(drift):
    return [each.value for each in drift.segments if each.drifted]


@pytest.fixture(scope="module")
def shops():
    return osdre.baseline(sales(3000, 0), by=["shop"])


def test_a_shift_is_found_in_its_segment_alone(shops):
    drift = shops.drift(sales(1000, 1, change=dearer))
    first = drift.segments[0]
    assert (first.column, drifted(drift)) == ("shop", [SHOPS[3]])
    assert first.kl == pytest.approx(1.5**2 / 2, rel=0.25)
    assert [(c.name, c.change[:10]) for c in first.columns] == [("price", "median 300")]
    assert sum(each.rows for each in drift.segments) == 1000
    assert [each.p_value for each in drift.segments] == sorted(e.p_value for e in drift.segments)
    assert not any(each.columns for each in drift.segments[1:])


def test_a_broken_relation_names_both_columns(shops):
    window = sales(1000, 2, change=lambda x: np.c_[x[:, :2], x[::-1, 2]])
    first = shops.drift(window).segments[0]
    assert (first.value, first.drifted) == (SHOPS[3], True)
    assert {column.name: column.change for column in first.columns} == {
        "weight": 'its relation to "volume" has changed',
        "volume": 'its relation to "weight" has changed',
    }


@pytest.mark.parametrize("phi", [0, 0.95])
def test_a_new_mix_drifts_the_whole_and_no_segment(phi):
    shares = np.array([0.5, 0.3, 0.1, 0.07, 0.03])
    model = osdre.baseline(sales(6000, 0, shares, phi=phi), by=["shop"], ordered=phi > 0)
    found = [model.drift(sales(300, seed, shares[::-1], phi=phi)) for seed in range(1, 21)]
    assert all(each.drifted for each in found)
    assert sum(each.segments[0].p_value < 0.05 for each in found) <= 3


def test_the_mix_of_one_by_column_does_not_flag_the_segments_of_another(rng):
    def table(rows, seed, share):
        return sales(rows, seed).append_column("member", [rng.random(rows) < share])

    drift = osdre.compare(table(2000, 0, 0.2), table(500, 1, 0.8), by=["shop", "member"])
    assert (drift.drifted, drifted(drift), len(drift.segments)) == (True, [], 7)


def test_short_segments_are_left_out_and_new_values_have_no_reference(shops):
    window = sales(300, 3, [0.5, 0.49, 0.01, 0, 0])
    strangers = sales(50, 4).set_column(0, "shop", [["z"] * 50])
    drift = shops.drift(pa.concat_tables([window, strangers]))
    assert {each.value for each in drift.segments} == {"a", "b"}
    assert "segments" not in shops.drift(sales(30, 5)).model_dump()


def test_without_by_there_is_no_field():
    assert "segments" not in osdre.compare(sales(200, 0), sales(100, 1)).model_dump_json()


def test_a_new_category_is_named_in_the_segment_that_has_it(rng):
    past, now = sales(1000, 0), sales(500, 1)
    kinds = np.where((np.array(now["shop"]) == "b") & (rng.random(500) < 0.5), "gift", "sale")
    past = past.append_column("kind", [["sale"] * 1000])
    drift = osdre.compare(past, now.append_column("kind", [kinds]), by=["shop"])
    assert drifted(drift) == ["b"]
    assert drift.segments[0].columns[0].change.startswith('new ("gift") 0% →')


def test_a_wide_list_is_judged_by_its_components(rng):
    def table(rows, shift):
        shop, vectors = rng.integers(0, 2, rows), rng.normal(size=(rows, 80))
        vectors[shop == 1] += shift
        return pa.table({"shop": shop, "vector": vectors.tolist()})

    drift = osdre.compare(table(800, 0), table(200, 0.7), by=["shop"])
    assert drifted(drift) == ["1"]
    assert drift.segments[0].columns[0].name == "vector"


def test_thousands_of_values_make_few_segments(rng, caplog):
    users = np.r_[np.repeat(np.arange(40), 50), 100 + np.arange(3000)]
    table = pa.table({"user_id": users, "order_id": np.arange(5000), "x": rng.normal(size=5000)})
    drift = osdre.compare(table, table.take(np.arange(0, 5000, 2)), by=["user_id", "order_id"])
    users = [each.value for each in drift.segments if each.column == "user_id"]
    assert (len(users), "(other)" in users) == (MAX_SEGMENTS + 1, True)
    assert 'column "order_id" has no value that is common enough' in caplog.text


def test_a_table_of_by_columns_alone_says_that_it_has_no_segments(caplog):
    table = sales(200, 0).select(["shop"])
    assert osdre.compare(table, table, by="shop").segments == []
    assert "every column is given to --by" in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": ["store"]}, '--by names "store", which is not a column'),
        ({"by": ["shop"], "ignore": ["shop"]}, '"shop" is given to both --ignore and --by'),
        ({"by": ["price"], "numeric": ["price"]}, '"price" is given to both --numeric and --by'),
        ({"by": ["price"], "time": "price"}, '"price" is given to both --time and --by'),
        ({"by": ["price"], "outcome": ["price"]}, '"price" is given to both --outcome and --by'),
        ({"by": ["vector"]}, '--by names "vector", which holds lists'),
        ({"by": ["shop", "price", "weight", "volume", "vector"]}, "5 columns .* limit is 4"),
    ],
)
def test_a_column_that_cannot_have_segments_is_refused(options, message, rng):
    table = sales(200, 0).append_column("vector", [rng.normal(size=(200, 2)).tolist()])
    with pytest.raises(InputError, match=message):
        osdre.baseline(table, **options)


def test_a_drifted_segment_is_reported_and_fails_the_command(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("osdre.cli.commands.drift.end_quietly_under_head", lambda: None)
    files = tmp_path / "past.csv", tmp_path / "now.csv"
    pyarrow.csv.write_csv(sales(1500, 0), files[0])
    pyarrow.csv.write_csv(sales(500, 1, change=dearer), files[1])
    with pytest.raises(Exit) as stopped:
        compare(*files, fail_on_drift=True, by=["shop"], min_kl=0.6)
    report = capsys.readouterr().out
    assert stopped.value.exit_code == 1
    assert report.startswith('Drifted where "shop" is "[bold]d\\u001b", in "price": median 300')
    assert report.splitlines()[1] == "Drifted in 1 segment, but not as a whole"
    assert "drifted: 1 of 5\n  shop [bold]d\\x1b: KL" in report
    assert "\n    price: median 300 → 30" in report


def test_a_monitor_stores_shows_and_inherits_segments(shops, tmp_path, monkeypatch):
    shops.save(tmp_path / "models/shops")
    registry, database = Registry(tmp_path / "models"), Database(f"sqlite:///{tmp_path}/db")
    registry.load()
    monitors, window = Monitors(database, registry), sales(1000, 1, change=dearer)
    put(monitors, model="shops")
    feed(monitors, window, size=400)
    (stored,), _ = history(monitors)
    assert stored.segments == shops.drift(window).segments

    monkeypatch.setattr(monitor_metrics, "MAX_SEGMENTS", 2)
    text = generate_latest(monitor_metrics.MonitorMetrics(monitors)).decode()
    families = {each.name: each.samples for each in text_string_to_metric_families(text)}
    assert [(s.labels, s.value) for s in families["osdre_segment_kl_nats"]] == [
        ({"monitor": "m", "column": "shop", "value": each.value}, each.kl)
        for each in stored.segments[:2]
    ]

    retained = {"reference": Retained(monitors.rebase("m", 0), shops.manifest, window, 0)}
    for given, by in [
        (ColumnOptions(), ["shop"]),
        (ColumnOptions(categorical=["SHOP"]), ["shop"]),
        (ColumnOptions(ignore=["shop"]), []),
        (ColumnOptions(by=["price"]), ["price"]),
    ]:
        assert inherit_schema(given, window.column_names, retained).by == by
    (later,) = feed(monitors, sales(1000, 2, change=dearer)).windows
    assert (len(later.segments), drifted(later)) == (5, [])
    database.close()
