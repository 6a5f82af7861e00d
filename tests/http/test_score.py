import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest

from osdre import example
from osdre.tables.limits import MAX_BODY_BYTES

SCORE = "/v1/models/example/score"
JSON = {"Content-Type": "application/json"}


def written(write):
    def to_bytes(table):
        write(table, sink := io.BytesIO())
        return sink.getvalue()

    return to_bytes


def write_stream(table, sink):
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)


def as_matrix(table):
    return json.dumps({"data": [[*row.values()] for row in table.to_pylist()]})


@pytest.mark.parametrize(
    ("content_type", "encode"),
    [
        ("application/json", lambda table: json.dumps(table.to_pylist())),
        ("application/json", as_matrix),
        ("text/csv; charset=utf-8", written(pyarrow.csv.write_csv)),
        ("application/vnd.apache.parquet", written(pyarrow.parquet.write_table)),
        ("application/vnd.apache.arrow.stream", written(write_stream)),
    ],
)
def test_every_format_gives_the_python_apis_scores(http, model, rng, content_type, encode):
    table = example.orders(50, rng)
    answer = http.post(SCORE, content=encode(table), headers={"Content-Type": content_type}).json()
    expected = model.score(table)
    assert (answer["numerator"], answer["denominator"]) == ("reference", "base")
    np.testing.assert_allclose(answer["log_ratio"], expected.log_ratio, rtol=1e-6)
    np.testing.assert_allclose(answer["log_density"], expected.log_density, rtol=1e-6)
    np.testing.assert_allclose(answer["percentile"], expected.percentile, rtol=1e-6)


def test_the_client_gives_percentiles_from_a_reference_only_model(client, model, rng):
    table = example.orders(50, rng)
    got = client.score("example", table).percentile
    np.testing.assert_allclose(got, model.score(table).percentile, rtol=1e-6)
    assert client.score("pair", table).percentile is None


def test_the_spec_names_every_field_of_the_answer(http):
    schema = http.get("/openapi.json").json()["components"]["schemas"]["Scores"]
    answer = http.post(SCORE, json=[example.ROW], params={"explain": True}).json()
    assert schema["properties"].keys() == answer.keys()
    assert "percentile" not in schema["required"]


def test_a_pair_model_scores_the_target_high(http, rng):
    def score(drift):
        rows = example.orders(500, rng, drift).to_pylist()
        return http.post("/v1/models/pair/score", json=rows).json()

    assert set(score(0)) == {"log_ratio", "numerator", "denominator"}
    assert np.mean(score(1)["log_ratio"]) > 0.4 > -0.4 > np.mean(score(0)["log_ratio"])


def test_no_rows_give_no_scores(http):
    assert http.post(SCORE, json=[]).json()["log_ratio"] == []


@pytest.mark.parametrize(
    ("request_", "status", "words"),
    [
        ({"json": [example.ROW, {**example.ROW, "amount": "abc"}]}, 422, ['"amount"', "row 1"]),
        ({"json": [{**example.ROW, "amount": 1e300}]}, 422, ['"amount"', "row 0"]),
        ({"json": [{"price": 1}]}, 422, ['"items"']),
        ({"content": b"[{", "headers": JSON}, 400, ["JSON"]),
        ({"content": b"<a/>", "headers": {"Content-Type": "text/xml"}}, 415, ["text/csv"]),
        ({"json": [], "params": {"decimal": "x"}}, 422, ["decimal"]),
    ],
)
def test_bad_input_gets_a_sentence(http, request_, status, words):
    response = http.post(SCORE, **request_)
    assert response.status_code == status
    assert set(response.json()) - {"column", "row"} == {"error", "code"}
    assert all(word in response.json()["error"] for word in words), response.text


@pytest.mark.parametrize("chunked", [False, True])
def test_a_body_past_the_limit_is_refused(http, chunked):
    pieces = (MAX_BODY_BYTES >> 20) + 1
    length = {} if chunked else {"Content-Length": str(pieces << 20)}
    body = (b" " * (1 << 20) for _ in range(pieces))
    response = http.post(SCORE, content=body, headers=JSON | length)
    assert (response.status_code, response.json()["code"]) == (413, "too_large")
