"""The shipped configuration, rules and panels, in a real Prometheus and Alertmanager."""

import json
import math
import re
import shutil
import subprocess
import time
from contextlib import contextmanager, suppress
from urllib.parse import quote

import httpx
import numpy as np
import pytest
import yaml

import osdre
from osdre import example
from tests.postgres import free_port
from tests.processes import run, serving, wait_for
from tests.receiver import receiving
from tests.tools import ROOT, tool

FILES = ROOT / "docker/prometheus"
GRAFANA = json.loads((ROOT / "docker/grafana/dashboards/osdre.json").read_text())
KEY = "a-key-for-prometheus"
DRIFTING = 'orders "EU" \\ <b>{{ é }}'
OUTCOME = 'large "€" \\ order'


@contextmanager
def running(program, settings, folder, *options):
    """Prometheus or Alertmanager, on a free loopback port."""
    address = f"127.0.0.1:{free_port()}"
    (folder / "settings.yml").write_text(yaml.safe_dump(settings))
    options += f"--config.file={folder / 'settings.yml'}", f"--web.listen-address={address}"
    process = subprocess.Popen([tool(program), *options, "--log.level=warn"])

    def ready():
        assert process.poll() is None
        with suppress(httpx.ConnectError):
            return http.get("/-/ready").is_success

    try:
        with httpx.Client(base_url=f"http://{address}", timeout=60, trust_env=False) as http:
            wait_for(ready)
            yield http
    finally:
        process.kill()
        process.wait(30)


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    """A model of the example's orders with every role, so that every series has a value."""
    path = tmp_path_factory.mktemp("models") / "example"
    table = orders(2000, np.random.default_rng(1)).append_column("in app", [[True, False] * 1000])
    roles = {"by": ["channel"], "given": ["country"], "label": "in app", "prediction": ["chance"]}
    table = table.append_column(OUTCOME, [table["amount"].to_numpy() > 100])
    osdre.baseline(table, outcome=[OUTCOME], **roles).save(path.with_name("roles"))
    shutil.copytree(example.BUNDLE, path)
    return path.parent


def orders(rows, rng, drift=0):
    return example.orders(rows, rng, drift).append_column("chance", [rng.random(rows)])


@pytest.fixture(scope="module")
def receiver():
    with receiving() as running:
        yield running


@pytest.fixture(scope="module")
def alertmanager(receiver, tmp_path_factory):
    """The shipped settings, with their receivers filled in and no waiting."""
    folder = tmp_path_factory.mktemp("alertmanager")
    settings = yaml.safe_load((ROOT / "docker/alertmanager/alertmanager.yml").read_text())
    for one in settings["receivers"]:
        one["webhook_configs"] = [{"url": receiver.url}]
    for route in (settings["route"], *settings["route"]["routes"]):
        route |= {"group_wait": "0s", "group_interval": "1s"}
    options = f"--storage.path={folder}", "--cluster.listen-address="
    with running("prometheus-alertmanager", settings, folder, *options) as http:
        yield http


@pytest.fixture(scope="module")
def scraper(alertmanager, tmp_path_factory):
    """Only targets and intervals differ from what docker-compose.yml mounts.

    It starts before the service, since it takes 5 s to find its targets.
    """
    folder, port = tmp_path_factory.mktemp("prometheus"), free_port()
    settings = yaml.safe_load((FILES / "prometheus.yml").read_text())
    settings["global"] = {"scrape_interval": "1s", "evaluation_interval": "200ms"}
    (job,), (sink,) = settings["scrape_configs"], settings["alerting"]["alertmanagers"]
    job["static_configs"] = [{"targets": [f"127.0.0.1:{port}"]}]
    sink["static_configs"] = [{"targets": [f"127.0.0.1:{alertmanager.base_url.port}"]}]
    (folder / "api-key").write_text(KEY)
    shutil.copy(FILES / "alerts.yml", folder)
    options = f"--storage.tsdb.path={folder / 'data'}", "--rules.alert.resend-delay=1s"
    with running("prometheus", settings, folder, *options) as http:
        yield http, port


@pytest.fixture(scope="module")
def service(bundle, scraper):
    """With one monitor that is drifting, and a calm one that has refused a batch."""
    rng, env = np.random.default_rng(0), {"OSDRE_API_KEY": KEY, "OSDRE_PORT": str(scraper[1])}
    with serving("serve", "--models", bundle, env=env) as server:
        server.http.headers["Authorization"] = f"Bearer {KEY}"
        for name, drift in {"calm": 0, DRIFTING: 1.5}.items():
            path = f"/v1/monitors/{quote(name)}"
            server.http.put(path, json={"model": "roles", "window_rows": 200}).raise_for_status()
            rows = orders(400, rng, drift).to_pylist()
            server.http.post(f"{path}/rows", json=rows).raise_for_status()
        assert server.http.post("/v1/monitors/calm/rows", json=[{"price": 1}]).is_client_error
        server.http.post("/v1/models/example/score?monitor=absent", json=[example.ROW])
        yield server


@pytest.fixture(scope="module")
def prometheus(service, scraper):
    """Once it has scraped all that the service was sent."""
    http, _ = scraper
    now = time.time()
    wait_for(lambda: query(http, f"up == 1 and timestamp(up) > {now}"))
    return http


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


@pytest.mark.parametrize(
    ("to", "name", "monitor", "words"),
    [
        ("ticket", "OsdreDrift", DRIFTING, "amount ("),
        ("page", "OsdreIncident", "calm", "schema"),
    ],
)
def test_an_alert_goes_through_alertmanager_to_its_receiver(
    prometheus, receiver, to, name, monitor, words
):
    def arrived():
        group = {"alertname": name, "job": "osdre"}.items()
        return [body for body in receiver.taken if group <= body["groupLabels"].items()]

    for body in wait_for(arrived):
        (alert,) = body["alerts"]
        assert (body["receiver"], alert["labels"]["monitor"]) == (to, monitor)
        assert monitor in alert["annotations"]["summary"]
        assert words in " ".join(alert["annotations"].values())


def test_alertmanager_holds_back_what_a_page_already_says(alertmanager):
    alerts = [
        {"alertname": "OsdreIncident", "monitor": "broken", "severity": "critical"},
        {"alertname": "OsdreDrift", "monitor": "broken", "severity": "warning"},
        {"alertname": "OsdreDrift", "monitor": "drifting", "severity": "warning"},
    ]
    body = [{"labels": labels | {"job": "other"}} for labels in alerts]
    alertmanager.post("/api/v2/alerts", json=body).raise_for_status()

    def fate(labels):
        (found,) = [x for x in alertmanager.get("/api/v2/alerts").json() if x["labels"] == labels]
        return None if found["status"]["inhibitedBy"] else found["receivers"][0]["name"]

    expected = ["page", None, "ticket"]
    assert wait_for(lambda: [fate(alert["labels"]) for alert in body] == expected)


def test_the_rules_select_series_that_the_service_has(prometheus):
    """A rule on a misspelt metric or route would pass its unit test, and never fire."""
    groups = yaml.safe_load((FILES / "alerts.yml").read_text())["groups"]
    text = " ".join(rule["expr"] for group in groups for rule in group["rules"])
    text = re.sub(r"ALERTS{.*?}", "", text)  # Prometheus's own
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
