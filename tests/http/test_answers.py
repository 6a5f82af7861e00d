import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest

from osdre import example
from osdre.tables.read.formats.arrow import ARROW


@pytest.mark.parametrize("name", ["example", "pair"])
def test_binary_answers_hold_the_scores_of_json(http, rng, name):
    def ask(accept, query=""):
        answer = http.post(f"/v1/models/{name}/score{query}", json=rows, headers={"Accept": accept})
        assert answer.headers["content-type"] in f"{accept} application/json"
        return answer

    rows = example.orders(20, rng).to_pylist()
    scores = ask("*/*").json()
    assert ask("*/*", "?decimal=.").json() == scores
    table = pa.ipc.open_stream(ask(f"application/x-npy;q=0, {ARROW};q=0.9").content).read_all()
    array = np.load(io.BytesIO(ask("application/x-npy").content))
    assert table.schema.metadata[b"numerator"].decode() == scores["numerator"]
    assert (
        {*table.column_names}
        == {*array.dtype.names}
        == scores.keys() - {"numerator", "denominator"}
    )
    order = ["log_ratio", "log_density", "percentile", "outlier_score"]
    order = order if name == "example" else order[:1]
    assert table.column_names == [*array.dtype.names] == order
    for column in table.column_names:
        assert (np.float32(scores[column]) == array[column]).all()
        assert (table[column].to_numpy() == array[column]).all()


def test_requests_that_run_together_get_their_own_answers(http, client, rng):
    rows = example.orders(300, rng)
    expected = {name: client.score(name, rows).log_ratio for name in ("example", "pair")}

    def check(i):
        name, records = [*expected][i % 2], rows[i : i + i % 4].to_pylist()
        is_bad, bad = i % 7 == 0, [{"amount": "abc"}]
        answer = http.post(f"/v1/models/{name}/score", json=bad if is_bad else records)
        if is_bad:
            return answer.status_code == 422
        return answer.json()["log_ratio"] == pytest.approx(expected[name][i : i + i % 4], abs=1e-4)

    with ThreadPoolExecutor(32) as pool:
        assert all(pool.map(check, range(296)))
