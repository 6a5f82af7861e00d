import csv
import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

from osdre import example
from osdre.model.manifest import Diagnostics, Manifest
from osdre.model.scores import PER_ROW
from osdre.model.shares import STAND_INS, Explainer, StandIns
from osdre.tables import Column
from osdre.tables.read.formats.arrow import ARROW
from osdre_training import fit
from tests.processes import run

SCORE = "/v1/models/example/score?explain=true"


def explainer(kind, reference, *outputs):
    columns = [Column(name=name, kind="numeric") for name in "ab"]
    manifest = Manifest(columns=columns, kind=kind, settings={}, diagnostics=Diagnostics())
    return Explainer(manifest, reference, lambda x: [output(x) for output in outputs])


def test_a_linear_log_ratio_is_shared_out_exactly(rng):
    reference, rows = rng.integers(5, size=(500, 2)).astype(float), rng.normal(size=(9, 2))
    shares = explainer("pair", reference, lambda x: x @ [2, -1])(rows, rows @ [2, -1])
    assert_allclose(pd.DataFrame(shares), (rows - reference.mean(0)) * [2, -1], atol=1e-5)


def test_a_cell_is_judged_given_the_rest_of_its_row(rng):
    normal = multivariate_normal(cov=[[1, 0.8], [0.8, 1]])
    rows = np.array([[1.0, -1], [1, 0.8]])
    shares = explainer(
        "reference_only",
        normal.rvs(20_000, rng),
        lambda x: normal.logpdf(x) + (x**2).sum(1) / 2,
        lambda x: -normal.logpdf(x),
    )(rows, -normal.logpdf(rows))
    residuals = (rows[:, 1] - 0.8 * rows[:, 0]) / 0.6
    assert_allclose(shares["b"], (residuals**2 - 1) / 2, atol=0.1)


def test_stand_ins_keep_rare_values_and_gaps_where_they_can(rng):
    few = StandIns.of(np.c_[[np.nan, 3, np.nan] + [1] * 997], [0])
    assert_allclose(np.c_[few.cells, few.weights], [[1, 0.997], [3, 0.001], [np.nan, 0.002]])
    many = StandIns.of(rng.normal(size=(1000, 3)), [1, 2])
    assert many.cells.shape == (STAND_INS, 2)
    assert many.weights.sum() == 1


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("amount", 1e5),
        ("items", -4),
        ("account_age_days", 9000),
        ("channel", "fax"),
        ("country", None),
    ],
)
def test_a_broken_cell_has_the_largest_share(model, rng, column, cell):
    rows = example.orders(100, rng).to_pandas().assign(**{column: cell})
    shares = pd.DataFrame(model.score(rows, explain=True).shares)
    assert list(shares) == list(example.ROW)
    assert np.mean(shares.idxmax(axis=1) == column) > 0.9


def test_every_way_in_gives_the_same_shares(model, client, http, rng):
    table = example.orders(5, rng)
    expected = model.score(table, explain=True)
    assert model.score(table).shares is client.score("example", table).shares is None
    assert len(model.score(table[:0], explain=True).shares["items"]) == 0
    arrow, npy = (
        http.post(SCORE, json=table.to_pylist(), headers={"Accept": kind}).content
        for kind in (ARROW, "application/x-npy")
    )
    for got in (
        client.score("example", table, explain=True).flat(),
        pa.ipc.open_stream(arrow).read_pandas(),
        np.load(io.BytesIO(npy)),
    ):
        assert_allclose(pd.DataFrame(got), pd.DataFrame(expected.flat()), atol=1e-4)


def test_a_request_for_too_many_is_refused(http):
    answer = http.post(SCORE, json={"data": [[*example.ROW.values()]] * 80_001})
    assert (answer.status_code, answer.json()["code"]) == (413, "too_much_work")


def test_the_command_names_any_column_and_a_list_once(tmp_path, rng):
    odd = '=größe, "net"'
    table = pa.table({odd: rng.normal(size=60), "vector": rng.normal(size=(60, 3)).tolist()})
    fit(table, steps=1, progress=False).save(tmp_path / "model")
    table.to_pandas().to_parquet(tmp_path / "rows.parquet")
    printed = run("score", tmp_path / "model", tmp_path / "rows.parquet", "--explain").stdout
    header, *rows = csv.reader(io.StringIO(printed))
    assert header == [*PER_ROW, f"share:{odd}", "share:vector"]
    assert np.array(rows, float).shape == (60, 6)
