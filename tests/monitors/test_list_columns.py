"""A list column from training to a monitor, and from its retained rows to training again."""

import json

import numpy as np
import pyarrow as pa
import pytest

from osdre.errors import InputError
from osdre.tables import as_table, infer_schema
from osdre.tables.read.formats.arrow import ARROW
from osdre_training import fit
from osdre_training.mutual_information.estimate import mutual_information
from osdre_training.sampling.sample import sample, sample_pieces
from tests.processes import serving


def table(rows, rng, shift=0.0):
    return as_table({"emb": rng.normal(shift, size=(rows, 12)), "age": rng.normal(size=rows)})


@pytest.fixture(scope="module")
def bundle():
    return fit(table(600, np.random.default_rng(1)), steps=20, progress=False)


def test_a_monitor_keeps_and_blames_the_list_as_one_column(bundle, tmp_path, rng):
    bundle.save(tmp_path / "models/texts")
    records = table(300, rng, shift=1).to_pylist()
    records[5]["emb"] = None
    with serving("serve", "--models", tmp_path / "models") as server:
        http, monitor = server.http, "/v1/monitors/m"
        http.put(monitor, json={"model": "texts", "window_rows": 200}).raise_for_status()
        answer = http.post(f"{monitor}/rows", json=records).json()
        uneven = http.post(f"{monitor}/rows", json=[{"emb": [1, 2], "age": 0}])
        kept = http.get(f"{monitor}/rows?limit=300", headers={"Accept": ARROW}).content
    assert [column["name"] for column in answer["windows"][0]["columns"]] == ["emb", "age"]
    assert [column["name"] for column in answer["alarms"][0]["columns"]] == ["emb"]
    assert uneven.status_code == 422
    retained = pa.ipc.open_stream(kept).read_all()
    assert retained.to_pylist() == records
    assert infer_schema(retained)[0].columns == bundle.manifest.columns


def test_samples_hold_lists(bundle):
    drawn = sample(bundle, 200)
    assert drawn.column_names == ["emb", "age"]
    assert np.array(drawn["emb"].to_pylist()).std(axis=0) == pytest.approx(np.ones(12), abs=0.25)
    (written,) = sample_pieces(bundle, 200)
    assert [json.loads(cell) for cell in written["emb"].to_pylist()] == drawn["emb"].to_pylist()


def test_mutual_information_refuses_a_list(rng):
    with pytest.raises(InputError, match='column "emb" holds lists'):
        mutual_information(table(200, rng), ["emb"], ["age"])
