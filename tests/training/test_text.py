"""A network leaves text out, and its model still measures the drift of that text."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from osdre.errors import InputError
from osdre_training import fit
from osdre_training.sampling.sample import sample_pieces
from tests.processes import serving
from tests.sentences import NEW_TOPIC, sentences


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    return {"message": sentences(300, rng), "a": rng.normal(size=300), "b": rng.normal(size=300)}


@pytest.fixture(scope="module")
def model(rows):
    return fit(rows, steps=20, progress=False)


def test_scores_and_samples_need_no_text_and_drift_reads_it(model, rows):
    scores = model.score(rows, explain=True)
    assert list(scores.shares) == ["a", "b"]
    assert_allclose(model.score(np.c_[rows["a"], rows["b"]]).log_density, scores.log_density)
    assert next(sample_pieces(model, 5, "ode", 0)).column_names == ["a", "b"]
    assert model.drift(rows | {"message": rows["message"] + NEW_TOPIC}).columns[0].name == "message"


def test_the_service_scores_rows_with_their_text_or_without(model, tmp_path):
    model.save(tmp_path / "m")
    expected = model.score([{"a": 1, "b": 2}]).log_ratio
    matrix = {"inputs": [{"name": "rows", "datatype": "FP64", "shape": [1, 2], "data": [1, 2]}]}
    with serving("serve", "--models", tmp_path) as server:
        for row in {"a": 1, "b": 2}, {"a": 1, "b": 2, "message": "Where is it?"}:
            assert_allclose(
                server.http.post("/v1/models/m/score", json=[row]).json()["log_ratio"],
                expected,
                atol=1e-4,
            )
        assert_allclose(
            server.http.post("/v2/models/m/infer", json=matrix).json()["outputs"][0]["data"],
            expected,
            atol=1e-4,
        )


def test_text_alone_cannot_be_trained_on(rows):
    with pytest.raises(InputError, match=r"only text.*osdre baseline"):
        fit({"message": rows["message"]})
