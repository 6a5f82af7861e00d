"""A bundle with no network, in a real service."""

import numpy as np
import pytest

import osdre
from osdre import example
from tests.processes import serving, wait_for

CSV = {"Content-Type": "text/csv"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("baselines")
    for name in ("shop", "reloaded"):
        osdre.baseline(example.orders(500, np.random.default_rng(1))).save(folder / name)
    return folder


@pytest.fixture(scope="module")
def server(folder):
    with serving("serve", "--models", folder) as running:
        yield running


def test_it_is_listed_measures_drift_and_is_monitored(http, client, folder, rng):
    local, moved = osdre.load(folder / "shop"), example.orders(300, rng, drift=2)
    assert http.get("/v1/models/shop").json()["kind"] == "baseline"
    info = f'osdre_model_info{{device="cpu",model="shop",version="{local.version}"}} 1'
    assert info in http.get("/metrics").text
    assert client.drift("shop", moved).kl == pytest.approx(local.drift(moved).kl, rel=1e-3)

    client.put_monitor("m", "shop", window_rows=300)
    answer = client.ingest("m", moved)
    assert (answer.windows[0].drifted, len(answer.alarms)) == (True, 1)
    assert client.weights("m", example.orders(200, rng)).weights.std() > 0.5
    shown = http.get(
        "/ui/distribution",
        params={
            "monitor": "m",
        },
    ).json()["distribution"]
    assert (shown["reference_rows"], shown["current_rows"]) == (500, 300)


def test_scoring_says_that_it_needs_training(http):
    tensor = {"name": "rows", "datatype": "FP64", "shape": [1, 5], "data": [0] * 5}
    for path, body in [
        ("/v1/models/shop/score", [example.ROW]),
        ("/v1/models/shop/score?decimal=.", [example.ROW]),
        ("/v2/models/shop/infer", {"inputs": [tensor]}),
    ]:
        answer = http.post(path, json=body)
        assert (answer.status_code, answer.json()["code"]) == (422, "needs_training")
        assert "osdre train" in answer.json()["error"]
    assert http.get("/v2/models/shop").json()["outputs"] == []


def test_a_new_one_is_loaded_while_the_service_runs(http, folder, rng):
    (new := osdre.baseline(example.orders(200, rng))).save(folder / "reloaded")
    assert wait_for(lambda: http.get("/v1/models/reloaded").json()["version"] == new.version)


def test_a_column_that_the_model_lacks_is_named_in_its_windows_alone(http, client, rng):
    rows, named = example.orders(300, rng), 'not compared: "coupon"'
    wider = rows.append_column("coupon", [rng.random(300)])
    assert (
        named in http.post("/v1/models/shop/drift", json=wider.to_pylist()).json()["warnings"][-1]
    )
    client.put_monitor("wider", "shop", window_rows=100)
    for batch in (rows[:110], wider[110:120], rows[120:]):
        client.ingest("wider", batch)
    assert [named in "".join(w.warnings) for w in client.windows("wider")] == [False, True, False]


def test_an_error_carries_its_column_and_row_where_it_has_them(http, client):
    rows = [example.ROW] * 30 + [example.ROW | {"amount": "abc"}]
    body = http.post("/v1/models/shop/drift", json=rows).json()
    assert (body["column"], body["row"]) == ("amount", 30)
    assert set(http.post("/v1/models/shop/drift", json=rows[:5]).json()) == {"error", "code"}
    for table, place in [(rows[::-1], ("amount", 0)), (rows[:5], (None, None))]:
        with pytest.raises(osdre.OsdreError) as caught:
            client.drift("shop", table)
        assert (caught.value.column, caught.value.row) == place
