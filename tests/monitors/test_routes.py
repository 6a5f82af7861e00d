from urllib.parse import quote

import numpy as np
import pandas as pd
import pyarrow.csv
import pytest
from prometheus_client.parser import text_string_to_metric_families

import osdre
from tests.postgres import free_port
from tests.processes import run, serving
from tests.streams import refusal


def samples(http, monitor):
    families = text_string_to_metric_families(http.get("/metrics").text)
    found = (s for family in families for s in family.samples if s.labels.get("monitor") == monitor)
    return {(s.name, s.labels.get("column")): s.value for s in found}


def test_pages_go_both_ways(client, http, story):
    client.put_monitor("paged", "example", window_rows=100, retain_rows=250)
    client.ingest("paged", story[:500])

    def starts(**query):
        page = http.get("/v1/monitors/paged/windows", params=query).json()
        return [window["start_row"] for window in page["windows"]], page["next"]

    assert starts(limit=2) == ([0, 100], 100)
    assert starts(after=100, limit=3) == ([200, 300, 400], None)
    assert starts(order="desc", limit=2) == ([400, 300], 300)
    assert starts(order="desc", after=100) == ([0], None)

    page = http.get("/v1/monitors/paged/rows?order=desc&after=400&limit=2").json()
    assert (page["first_row"], page["next"]) == (399, 398)
    assert page["data"] == [[*row.values()] for row in story.take([399, 398]).to_pylist()]
    everything = http.get("/v1/monitors/paged/rows").json()
    assert http.post("/v1/models/example/drift", json=everything).json()["rows"] == 250
    assert http.get("/v1/monitors/paged/rows?after=499").json()["data"] == []


def test_a_key_counts_a_batch_once(client, http, story):
    client.put_monitor("keyed", "example")
    request = {"json": story[:30].to_pylist(), "headers": {"Idempotency-Key": "batch 1"}}
    answers = [http.post("/v1/monitors/keyed/rows", **request).json() for _ in range(2)]
    assert answers == [{"rows_seen": 30, "windows": [], "alarms": [], "incidents": []}] * 2
    for _ in range(2):
        assert client.ingest("keyed", story[:20], key="é\n").rows_seen == 50


def test_settings_without_their_content_type_are_explained(http):
    assert "Content-Type" in http.put("/v1/monitors/m", data={"model": "example"}).json()["error"]


@pytest.mark.parametrize(
    "settings",
    [{"window_rows": 5}, {"window_size": 100}, {"false_alarm_rows": 0}, {"model": "a\0"}],
)
def test_bad_settings_make_no_monitor(http, settings):
    answer = http.put("/v1/monitors/bad", json={"model": "example", **settings})
    assert answer.is_client_error
    assert next(iter(settings)) in answer.json()["error"]
    assert http.get("/v1/monitors/bad").json()["code"] == "unknown_monitor"


@pytest.mark.parametrize("name", ["x" * 129, "a\0b", "a\nb", " "])
def test_bad_names_are_refused(http, name):
    path = f"/v1/monitors/{quote(name)}"
    assert http.put(path, json={"model": "example"}).json()["code"] == "bad_name"
    assert http.get(path).status_code == 404


@pytest.mark.parametrize("name", ["'; DROP TABLE monitors; --", '<b>"é"\\ 100%?#'])
def test_names_stay_text(client, http, story, name):
    client.put_monitor(name, "example")
    client.ingest(name, story[:10])
    assert name in [monitor.name for monitor in client.monitors()]
    assert samples(http, name)["osdre_monitor_rows_total", None] == 10
    client.delete_monitor(name)
    assert not samples(http, name)


def test_metrics_are_right_after_a_restart(models, store, story):
    with serving("serve", "--models", models, "--store", store) as server:
        client = osdre.Client(server.url)
        client.put_monitor("m", "example")
        window = client.ingest("m", story[:4000]).windows[-1]
        arrived = client.monitor("m").last_row_at.timestamp()
        (alarm,) = client.alarms("m")
    with serving("serve", "--models", models, env={"OSDRE_STORE": store}) as server:
        assert samples(server.http, "m") == {
            ("osdre_drift_kl_nats", None): window.kl,
            ("osdre_drift_kl_low_nats", None): window.kl_interval[0],
            ("osdre_drift_kl_high_nats", None): window.kl_interval[1],
            **{("osdre_column_kl_nats", column.name): column.kl for column in window.columns},
            ("osdre_drift_alarm", None): 1,
            ("osdre_alarm_change_timestamp_seconds", None): alarm.change_time.timestamp(),
            **{("osdre_alarm_column_kl_nats", column.name): column.kl for column in alarm.columns},
            ("osdre_alarms_total", None): 1,
            ("osdre_incidents_total", None): 0,
            ("osdre_monitor_stale_after_seconds", None): 36 * 3600,
            ("osdre_monitor_learning", None): 1,
            ("osdre_monitor_rows_total", None): 4000,
            ("osdre_monitor_last_row_timestamp_seconds", None): arrived,
        }


def test_the_client_answers_as_a_loaded_model_does(client, model, story):
    rows = story[2000:3000]
    unnamed = [[*row.values()] for row in rows.to_pylist()]
    for table in (rows, rows.to_pandas(), pd.DataFrame(unnamed), unnamed):
        assert client.drift("example", table) == model.drift(rows)
    scores = client.score("example", rows)
    np.testing.assert_allclose(scores.log_density, model.score(rows).log_density, rtol=1e-6)
    assert client.changepoints("example", rows) == model.changepoints(rows)
    assert [point.row for point in client.changepoints(None, rows).changepoints] == pytest.approx(
        [500], abs=10
    )
    assert client.score("pair", rows).log_density is None
    with refusal("missing_column"):
        client.score("example", rows.drop_columns("amount"))


def test_the_client_says_when_nothing_answers():
    with refusal("unreachable"):
        osdre.Client(f"http://127.0.0.1:{free_port()}", retry_seconds=0.2).monitors()


def test_replay_sends_a_file_and_prints_its_alarms(server, client, story, tmp_path):
    pyarrow.csv.write_csv(story, file := tmp_path / "orders.csv")
    command = "replay", file, "--url", server.url, "--monitor", "replayed"
    assert "add --model" in run(*command).stderr
    done = run(*command, "--model", "example")
    (alarm,) = client.alarms("replayed")
    assert f"Alarm at row {alarm.row:,}" in done.stdout
    assert "Windows closed: 8, drifted: 3" in done.stdout

    file.write_text(file.read_text() + "abc,1,1,web,DE\n")
    failed = run(*command)
    assert (failed.returncode, client.monitor("replayed").rows_seen) == (2, 8000)
    assert "row 8000" in failed.stderr
