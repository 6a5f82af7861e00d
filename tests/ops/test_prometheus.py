"""The shipped configuration, rules and panels, in a real Prometheus that scrapes the service."""

import json
import math
import re
import shutil
import socket
import subprocess
from contextlib import contextmanager, suppress
from urllib.parse import quote

import httpx
import numpy as np
import pytest
import yaml

from osdre import example
from osdre.model.bundle import Bundle
from osdre.tables.convert.outcomes import Outcome
from tests.processes import run, serving, wait_for
from tests.tools import ROOT, tool

FILES = ROOT / "docker/prometheus"
GRAFANA = json.loads((ROOT / "docker/grafana/dashboards/osdre.json").read_text())
KEY = "a-key-for-prometheus"
DRIFTING = 'orders "EU" \\ <b>{{ é }}'
OUTCOME = 'large "€" \\ order'


@contextmanager
def scraping(server, folder):
    """Only the target and the intervals differ from what docker-compose.yml mounts."""
    settings = yaml.safe_load((FILES / "prometheus.yml").read_text())
    settings["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    settings["scrape_configs"][0]["static_configs"][0]["targets"] = [server.url.split("//")[1]]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(settings))
    (folder / "api-key").write_text(KEY)
    shutil.copy(FILES / "alerts.yml", folder)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    process = subprocess.Popen(
        [
            tool("prometheus"),
            f"--config.file={folder / 'prometheus.yml'}",
            f"--storage.tsdb.path={folder / 'data'}",
            f"--web.listen-address={address}",
            "--log.level=warn",
        ]
    )

    def ready():
        assert process.poll() is None
        with suppress(httpx.ConnectError):
            return http.get("/-/ready").is_success

    try:
        with httpx.Client(base_url=f"http://{address}", timeout=60, trust_env=False) as http:
            wait_for(ready)
            yield http
    finally:
        process.terminate()
        process.wait(30)


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    """The example model, with an outcome: whether an order is over 100."""
    plain, path = Bundle.load(example.BUNDLE), tmp_path_factory.mktemp("models") / "example"
    manifest = plain.manifest.model_copy(update={"outcomes": (Outcome(name=OUTCOME),)})
    large = (plain.arrays["drift/values"][:, :1] > 100).astype(float)
    Bundle.build(manifest, plain.graph, {**plain.arrays, "outcomes": large}).save(path)
    return path


@pytest.fixture(scope="module")
def service(bundle):
    """With one calm monitor and one that is drifting."""
    tool("prometheus")
    rng = np.random.default_rng(0)
    with serving("serve", "--models", bundle, env={"OSDRE_API_KEY": KEY}) as server:
        server.http.headers["Authorization"] = f"Bearer {KEY}"
        for name, drift in {"calm": 0, DRIFTING: 1.5}.items():
            path = f"/v1/monitors/{quote(name)}"
            server.http.put(path, json={"model": "example", "window_rows": 200}).raise_for_status()
            rows = example.orders(400, rng, drift).to_pylist()
            server.http.post(f"{path}/rows", json=rows).raise_for_status()
        yield server


@pytest.fixture(scope="module")
def prometheus(service, tmp_path_factory):
    with scraping(service, tmp_path_factory.mktemp("prometheus")) as http:
        wait_for(lambda: query(http, "up == 1"))
        yield http


def query(prometheus, expression):
    response = prometheus.get("/api/v1/query", params={"query": expression})
    assert response.is_success, response.text
    return response.json()["data"]["result"]


def test_the_rules_pass_their_unit_tests():
    done = run("test", "rules", FILES / "alerts.test.yml", command=[tool("promtool")])
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_rule_is_tested_and_documented():
    names = set(re.findall(r"- alert: (\w+)", (FILES / "alerts.yml").read_text()))
    for file in (FILES / "alerts.test.yml", ROOT / "docs/observability.md"):
        assert set(re.findall(r"\bOsdre[A-Z]\w+", file.read_text())) == names


def test_promtool_accepts_the_metrics(service):
    text = service.http.get("/metrics").text
    done = run("check", "metrics", command=[tool("promtool")], input=text)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_scraped_kl_is_the_last_windows(service, prometheus):
    series = query(prometheus, "osdre_drift_kl_nats")
    monitors = service.http.get("/v1/monitors").json()["monitors"]
    assert {one["metric"]["monitor"]: float(one["value"][1]) for one in series} == {
        monitor["name"]: monitor["last_window"]["kl"] for monitor in monitors
    }


def test_the_panel_of_outcomes_draws_the_last_windows_figures(service, prometheus):
    (panel,) = [panel for panel in GRAFANA["panels"] if panel["title"].startswith("Outcomes")]
    found = service.http.get("/v1/monitors/calm").json()["last_window"]["outcomes"][OUTCOME]
    drawn = {}
    for target in panel["targets"]:
        (series,) = query(prometheus, target["expr"].replace("$monitor", "calm"))
        assert series["metric"] == {"monitor": "calm", "outcome": OUTCOME}
        drawn[target["legendFormat"].partition(", ")[2] or "estimate"] = float(series["value"][1])
    low, high = found.pop("interval")
    assert drawn == found | {"low": low, "high": high}


def test_the_drift_alert_fires_for_the_drifting_monitor_alone(prometheus):
    def firing():
        alerts = prometheus.get("/api/v1/alerts").json()["data"]["alerts"]
        return [alert for alert in alerts if alert["state"] == "firing"]

    (alert,) = wait_for(firing)
    assert (alert["labels"]["alertname"], alert["labels"]["monitor"]) == ("OsdreDrift", DRIFTING)
    assert DRIFTING in alert["annotations"]["summary"]
    assert "amount (" in alert["annotations"]["description"]


def test_the_rules_select_series_that_the_service_has(prometheus):
    """A rule on a misspelt metric or route would pass its unit test, and never fire."""
    groups = yaml.safe_load((FILES / "alerts.yml").read_text())["groups"]
    text = " ".join(rule["expr"] for group in groups for rule in group["rules"])
    selectors = re.findall(r"osdre_\w+", text)
    selectors += [f"{{{label}}}" for label in re.findall(r'\w+="[^"]*"', text)]
    assert selectors
    assert [selector for selector in selectors if not query(prometheus, selector)] == []


@pytest.mark.parametrize("panel", GRAFANA["panels"], ids=lambda panel: panel["title"])
def test_each_grafana_panel_has_data(service, prometheus, panel):
    everything = GRAFANA["templating"]["list"][0]["allValue"]

    def has_data(target):
        # A quantile is NaN until there is traffic between two scrapes.
        service.http.post("/v1/models/example/score", json=[example.ROW]).raise_for_status()
        filled = target["expr"].replace("$monitor", everything).replace("$__rate_interval", "1m")
        return any(math.isfinite(float(one["value"][1])) for one in query(prometheus, filled))

    assert wait_for(lambda: all(map(has_data, panel["targets"])))


def test_grafanas_list_of_monitors_has_them_all(prometheus):
    (variable,) = GRAFANA["templating"]["list"]
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
    assert {one["metric"][label] for one in query(prometheus, metric)} == {"calm", DRIFTING}
