import pytest

from osdre import example

DRIFT = "/v1/models/example/drift"


def test_the_route_gives_the_python_apis_answer(http, model, rng):
    window = example.orders(1000, rng, drift=1)
    answer = http.post(DRIFT, json=window.to_pylist()).json()
    assert list(answer) == [
        "rows",
        "kl",
        "kl_interval",
        "p_value",
        "drifted",
        "columns",
        "warnings",
        "blamed_rows",
    ]
    assert answer["kl"] == pytest.approx(model.drift(window).kl)
    assert [column["name"] for column in answer["columns"][:2]] == ["amount", "channel"]
    assert answer["drifted"]
    assert not http.post(DRIFT, json=window.to_pylist(), params={"min_kl": 5}).json()["drifted"]


def test_kl_is_not_the_mean_log_ratio(http, rng):
    away_from_target = example.orders(1000, rng, drift=-0.9).to_pylist()
    answer = http.post("/v1/models/pair/drift", json=away_from_target).json()
    assert answer["mean_log_ratio"] < -0.5 < 0.5 < answer["kl"]


@pytest.mark.parametrize("params", [{"alpha": 2}, {"alpha": "nan"}, {"min_kl": "inf"}, {}])
def test_bad_settings_and_small_windows_are_refused(http, params):
    response = http.post(DRIFT, json=[example.ROW], params=params)
    assert response.status_code == 422
    assert next(iter(params), "at least 20 rows") in response.json()["error"]
