"""A program written against release 0.1 keeps working. Add to these tests, and never edit them."""

import json
import re
import shutil

import httpx
import numpy as np
import pyarrow.csv
import pytest
from prometheus_client.parser import text_string_to_metric_families
from typer.main import get_command

import osdre
import osdre_training
from osdre import example
from osdre.cli import application
from tests.processes import run, serving

READING = "--encoding --decimal"
FLAGS = {
    "train": "--reference --target --out --since-change --seed --ignore --categorical --numeric "
    f"--outcome --time --ordered --kernel --path --objective --device --steps {READING}",
    "score": READING,
    "drift": f"--json --fail-on-drift --alpha --min-kl {READING}",
    "weights": f"--current {READING}",
    "changepoints": f"--model --time --ordered --json {READING}",
    "mi": f"--x --y --json --seed --categorical --numeric --time --ordered --steps {READING}",
    "sample": "--rows --sampler --seed",
    "serve": "--models --host --port --store --device --threads --max-queue",
    "replay": f"--url --monitor --model --batch-rows --skip {READING}",
    "rebase": "--url --monitor --wait",
    "demo": "--port",
}
DRIFT = "rows kl kl_interval p_value drifted columns warnings"
SETTINGS = {"window_rows": 200, "false_alarm_rows": 5000, "min_kl": 0.03, "retain_rows": 900}
MONITOR = f"model {' '.join(SETTINGS)} state rows_seen alarms_total last_window open_alarm warnings"
MODEL = "kind columns outcomes version settings diagnostics device"
WEIGHTS = "weights effective_sample_size clipped_share max_weight outside_share current_rows"
METRICS = {
    "osdre_rows_scored_total": "model",
    "osdre_log_ratio_bucket": "model le",
    "osdre_model_info": "model version device",
    "osdre_model_broken": "model",
    "osdre_http_requests_total": "route status",
    "osdre_http_request_duration_seconds_count": "route",
    **{f"osdre_drift_kl{end}_nats": "monitor" for end in ("", "_low", "_high")},
    "osdre_column_kl_nats": "monitor column",
    **{f"osdre_outcome_{x}": "monitor outcome" for x in ("estimate", "low", "high", "reference")},
    "osdre_drift_alarm": "monitor",
    "osdre_alarm_change_timestamp_seconds": "monitor",
    "osdre_alarm_column_kl_nats": "monitor column",
    "osdre_alarms_total": "monitor",
    "osdre_monitor_rows_total": "monitor",
    "osdre_monitor_last_row_timestamp_seconds": "monitor",
    "osdre_store_up": "",
}


def has(result, names):
    fields = result if isinstance(result, dict) else dir(result)
    return set(names.split()) <= set(fields)


@pytest.fixture(scope="module")
def moved():
    return example.orders(400, np.random.default_rng(2), drift=2)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, orders = (
        tmp_path_factory.mktemp("released"),
        example.orders(400, np.random.default_rng(1)),
    )
    fitted = osdre_training.fit(
        orders.append_column("large", [orders["amount"].to_numpy() > 60]),
        None,
        **{"seed": 1, "ignore": [], "categorical": ["country"], "numeric": ["items"]},
        **{"outcome": ["large"], "time": None, "ordered": False, "kernel": "gaussian"},
        **{"path": None, "objective": "tsm", "device": "cpu", "steps": 5, "progress": False},
    )
    fitted.save(folder / "shop")
    loaded = osdre.load(folder / "shop")
    assert (fitted.version, fitted.manifest) == (loaded.version, loaded.manifest)
    for name in ("next", "broken"):
        shutil.copytree(folder / "shop", folder / name)
    (folder / "broken/model.onnx").write_bytes(b"")
    return folder


@pytest.fixture(scope="module")
def server(folder):
    with serving("serve", "--models", folder, "--host", "127.0.0.1", "--device", "cpu") as running:
        yield running


def test_a_loaded_model(folder, moved):
    model = osdre.load(folder / "shop")
    assert has(model.score(table=moved), "numerator denominator log_ratio log_density percentile")
    drift = model.drift(table=moved, alpha=0.01, min_kl=0.02)
    assert has(drift, f"{DRIFT} mean_log_ratio blamed_rows")
    assert has(drift.columns[0], "name kl change")
    assert has(drift.outcomes["large"], "reference estimate interval")
    assert has(model.weights(table=moved, current=moved), WEIGHTS)
    assert model.changepoints(table=moved, time=None, ordered=False).rows == 400
    assert {model: 1}[model] == 1
    with pytest.raises(osdre.OsdreError) as caught:
        model.score(moved.drop_columns("amount"))
    assert caught.value.code == "missing_column"


def test_the_client(server, moved):
    client = osdre.Client(url=server.url, api_key=None, timeout=60, retry_seconds=30)
    assert len(client.score(model="shop", table=moved).percentile) == 400
    assert client.drift("shop", moved, alpha=0.01, min_kl=0.02).drifted
    assert [client.changepoints(model, moved).rows for model in ("shop", None)] == [400, 400]
    assert has(client.put_monitor(name="c", model="shop", **SETTINGS), MONITOR)
    assert has(client.ingest(name="c", table=moved, key=1), "rows_seen windows alarms")
    assert client.monitor(name="c") in client.monitors()
    assert [window.start_row for window in client.windows("c", after=0)] == [200]
    (alarm,) = client.alarms("c", after=-1)
    assert has(alarm, "row time change_row change_time columns blamed_rows resolved_row")
    assert (len(client.rows("c")), len(client.rows("c", numbers=[3, 1]))) == (400, 2)
    assert has(client.weights("c", moved, last_rows=100), WEIGHTS)
    after = client.rebase(name="c", model="next", version=None, wait_seconds=30)
    assert (after.model, after.state, after.window_rows) == ("next", "ok", 200)
    client.delete_monitor(name="c")
    assert "c" not in [monitor.name for monitor in client.monitors()]


def test_the_routes_and_their_metrics(http, moved):
    rows, monitor = moved.to_pylist(), "/v1/monitors/r"
    for path in ("/", "/healthz", "/readyz", "/docs", "/openapi.json", "/v2", "/v2/models/shop"):
        assert http.get(path).status_code == 200
    for method, path, body, fields in [
        ("GET", "/v1/models", None, "models broken"),
        ("GET", "/v1/models/shop", None, MODEL),
        ("POST", "/v1/models/shop/score", rows, "log_ratio log_density percentile"),
        ("POST", "/v1/models/shop/drift?alpha=0.05&min_kl=0.1", rows, f"{DRIFT} outcomes"),
        ("POST", "/v1/changepoints?model=shop&ordered=true", rows, "changepoints"),
        ("PUT", monitor, {"model": "shop", **SETTINGS}, MONITOR),
        ("POST", f"{monitor}/rows", rows, "rows_seen windows alarms"),
        ("POST", f"{monitor}/weights?last_rows=100", rows, WEIGHTS),
        ("GET", "/v1/monitors", None, "monitors"),
        ("GET", monitor, None, MONITOR),
        ("GET", f"{monitor}/model", None, MODEL),
        ("GET", f"{monitor}/windows?limit=1&order=desc&after=400", None, "windows next"),
        ("GET", f"{monitor}/alarms", None, "alarms next"),
        ("GET", f"{monitor}/rows?row=1&row=0", None, "columns data"),
    ]:
        assert has(http.request(method, path, json=body).raise_for_status().json(), fields), path
    families = text_string_to_metric_families(http.get("/metrics").text)
    labels = {sample.name: set(sample.labels) for family in families for sample in family.samples}
    assert {name: labels.get(name) for name in METRICS} == {
        name: set(names.split()) for name, names in METRICS.items()
    }
    assert has(http.delete(monitor).json(), MONITOR)
    gone = http.get(monitor)
    assert (gone.status_code, set(gone.json())) == (httpx.codes.NOT_FOUND, {"error", "code"})


def test_every_flag_is_still_taken():
    commands = get_command(application()).commands
    for name, flags in FLAGS.items():
        taken = {flag for parameter in commands[name].params for flag in parameter.opts}
        assert set(flags.split()) <= taken, name


def test_the_commands(server, folder, moved, tmp_path, capfd):
    def printed(*arguments):
        application()([*map(str, arguments)], standalone_mode=False)
        return capfd.readouterr().out

    pyarrow.csv.write_csv(moved, file := tmp_path / "moved.csv")
    shop, monitor = folder / "shop", ("--url", server.url, "--monitor", "cli")
    assert "Rows sent: 400." in printed("replay", file, *monitor, "--model", "shop")
    assert re.match('The monitor "cli" is on "next"', printed("rebase", "next", *monitor))
    done = run("drift", shop, file, "--json", "--fail-on-drift")
    assert (done.returncode, has(json.loads(done.stdout), DRIFT)) == (1, True)
    assert run("drift", shop, tmp_path / "absent.csv").returncode == 2
