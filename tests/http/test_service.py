import shutil

import pytest
from prometheus_client.parser import text_string_to_metric_families

from osdre import example
from osdre.engines.registry import Registry
from osdre.errors import NotReadyError
from tests.processes import serving, wait_for


def metric(http, name, **labels):
    families = text_string_to_metric_families(http.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


def test_a_broken_bundle_leaves_the_others_serving(http):
    listed = http.get("/v1/models").json()
    assert [model["name"] for model in listed["models"]] == ["example", "pair"]
    assert "do not match" in listed["broken"][0]["error"]
    assert metric(http, "osdre_model_broken", model="broken") == 1
    response = http.post("/v1/models/broken/score", json=[])
    assert (response.status_code, response.json()["code"]) == (503, "broken_bundle")


def test_a_service_with_only_broken_bundles_is_not_ready(models, tmp_path):
    shutil.copytree(models / "broken", tmp_path / "broken")
    with serving("serve", env={"OSDRE_MODELS": str(tmp_path)}, ready=False) as server:
        wait_for(lambda: "broken" in server.http.get("/readyz").text)
        assert server.http.get("/readyz").status_code == 503


def test_models_are_not_ready_before_they_are_loaded(models):
    registry = Registry(models)
    for ask in (registry.check_ready, lambda: registry["example"]):
        with pytest.raises(NotReadyError, match="loading"):
            ask()


def test_a_model_describes_itself(http, model):
    info = http.get("/v1/models/example").json()
    assert (info["kind"], info["device"]) == ("reference_only", "cpu")
    assert info["version"] == model.version
    assert [column["name"] for column in info["columns"]] == list(example.ROW)
    assert info["diagnostics"]["warnings"] == []


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [("GET", "/v1/models/absent", 404), ("GET", "/absent", 404), ("PUT", "/healthz", 405)],
)
def test_every_error_has_one_shape(http, method, path, status):
    response = http.request(method, path)
    assert response.status_code == status
    assert set(response.json()) == {"error", "code"}


def test_the_examples_in_the_spec_work(http):
    operation = http.get("/openapi.json").json()["paths"]["/v1/models/{model}/score"]["post"]
    content = operation["requestBody"]["content"]
    requests = [{"json": e["value"]} for e in content["application/json"]["examples"].values()]
    csv = {"content": content["text/csv"]["example"], "headers": {"Content-Type": "text/csv"}}
    answers = [http.post("/v1/models/example/score", **r).json() for r in [*requests, csv]]
    assert len(answers[0]["log_ratio"]) == 1
    assert answers[0] == answers[1] == answers[2]
    assert http.get("/docs").is_success


def test_metrics_count_rows_and_requests(http, model):
    route = "/v1/models/{model}/score"

    def counts():
        return [
            metric(http, "osdre_rows_scored_total", model="example"),
            metric(http, "osdre_log_ratio_bucket", model="example", le="+Inf"),
            metric(http, "osdre_http_requests_total", route=route, status="200"),
            metric(http, "osdre_http_request_duration_seconds_count", route=route),
        ]

    before = counts()
    http.post("/v1/models/example/score", json=[example.ROW] * 7)
    assert [now - then for now, then in zip(counts(), before, strict=True)] == [7, 7, 1, 1]
    assert metric(http, "osdre_model_info", model="example", version=model.version, device="cpu")


def test_an_incident_that_has_ended_is_still_shown_to_prometheus(http):
    path = "/v1/monitors/brief"
    http.put(path, json={"model": "example", "window_rows": 20})
    assert http.post(f"{path}/rows", json=[{"price": 1}]).status_code == 422
    http.delete(path).raise_for_status()
    assert metric(http, "osdre_incidents_open", monitor="brief") == 0
    assert metric(http, "osdre_incidents_just_opened", monitor="brief", kind="schema") == 1


def test_a_muted_incident_is_not_shown_as_just_opened(http):
    path = "/v1/monitors/hushed"
    http.put(path, json={"model": "example", "mute": [{"kind": "schema"}]})
    http.post(f"{path}/rows", json=[{"price": 1}])
    assert http.delete(path).json()["open_incidents"]
    assert metric(http, "osdre_incidents_just_opened", monitor="hushed") == 0


@pytest.mark.parametrize(("settings", "days"), [({}, 1), ({"window_seconds": 7 * 86400}, 7)])
def test_a_monitor_is_not_stale_between_two_runs_of_its_job(http, settings, days):
    http.put("/v1/monitors/job", json={"model": "example", **settings})
    http.post("/v1/monitors/job/rows", json=[example.ROW]).raise_for_status()
    limit = metric(http, "osdre_monitor_stale_after_seconds", monitor="job")
    http.delete("/v1/monitors/job")
    assert days < limit / 86400 <= 2 * days


def test_callers_cannot_add_series(http):
    http.get("/v1/models/made-up")
    http.get("/made-up")
    assert "made-up" not in http.get("/metrics").text
