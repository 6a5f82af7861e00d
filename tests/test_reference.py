"""The options, keywords, routes and metrics that the manual shows exist, and are so named."""

import inspect
import re

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families
from typer.main import get_command

import osdre
from osdre import example
from osdre.cli import application
from tests.processes import serving
from tests.tools import ROOT

MONITOR = "/v1/monitors/shop"
FIRST_CELL = r"(?m)^\| (`.*?) \|(?: |$)"


def section(page, heading):
    """The text below a heading, up to the next."""
    text = (ROOT / "docs" / page).read_text()
    return re.split(r"(?m)^#+ ", re.split(rf"(?m)^#+ {heading}$", text)[1])[0]


def flags(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text))


def flags_of(command):
    parameters = get_command(application()).commands[command].params
    return {flag for each in parameters for flag in (*each.opts, *each.secondary_opts)}


def test_each_command_takes_the_options_of_its_synopsis():
    synopses = re.findall(r"(?m)^\| `osdre (\w+)(.*?)`", section("reference.md", "Commands"))
    assert {name for name, _ in synopses} == set(get_command(application()).commands)
    for name, synopsis in synopses:
        assert flags(synopsis) <= flags_of(name), name


@pytest.mark.parametrize(
    ("commands", "options"),
    [
        ("score drift weights changepoints mi train replay", "--encoding --decimal --format"),
        ("mi", "--seed --categorical --numeric --time --ordered --steps"),
        ("sample", "--sampler --seed"),
        ("serve", "--threads --max-queue"),
    ],
)
def test_commands_take_the_options_of_their_own_pages(commands, options):
    for name in commands.split():
        assert flags(options) <= flags_of(name), name


def test_training_takes_its_options_as_flags_and_as_keywords():
    from osdre_training import fit

    shown = flags(" ".join(re.findall(FIRST_CELL, section("training.md", "Options"))))
    assert {"--kernel", "--objective", "--ordered"} <= shown <= flags_of("train")
    parameters = inspect.signature(fit).parameters
    keywords = {flag[2:].replace("-", "_") for flag in shown} - {"no_ordered"}
    assert keywords | {"progress"} <= set(parameters)


def test_each_call_takes_the_arguments_that_are_shown(model):
    owners, checked = {"osdre": osdre, "model": model, "client": osdre.Client}, 0
    for cell in re.findall(FIRST_CELL, section("reference.md", "Python")):
        owner = owners.get(re.match(r"`(\w+)", cell)[1])
        for name, arguments in re.findall(r"\.(\w+)\((.*?)\)`", cell) if owner else ():
            shown = set(re.findall(r"(?:^|, )([a-z_]+)", arguments))
            assert shown <= set(inspect.signature(getattr(owner, name)).parameters), name
            checked += 1
    assert checked > 25


def test_a_loaded_model_can_be_a_key(model):
    assert {model: 1}[osdre.load(example.BUNDLE)] == 1


@pytest.fixture(scope="module")
def moved():
    return example.orders(400, np.random.default_rng(2), drift=2)


@pytest.fixture(scope="module")
def http(tmp_path_factory, moved):
    """A service with a broken bundle, and a monitor that has an outcome and an open alarm."""
    folder, orders = tmp_path_factory.mktemp("shop"), example.orders(400, np.random.default_rng(1))
    reference = orders.append_column("large", [orders["amount"].to_numpy() > 60])
    for name in ("shop", "broken"):
        osdre.baseline(reference, outcome=["large"]).save(folder / name)
    (folder / "broken/arrays.npz").write_bytes(b"")
    osdre.load(example.BUNDLE).save(folder / "example")
    with serving("serve", "--models", folder) as server:
        rows, settings = moved.to_pylist(), {"model": "shop", "window_rows": 200}
        server.http.put(MONITOR, json=settings).raise_for_status()
        server.http.post(f"{MONITOR}/rows", json=rows).raise_for_status()
        server.http.post("/v1/models/example/score?monitor=other", json=rows).raise_for_status()
        server.http.get("/v1/monitors/other")  # which waits for those rows
        yield server.http


MODEL = "kind columns outcomes version settings diagnostics device"
WEIGHTS = "weights effective_sample_size clipped_share max_weight outside_share current_rows"


@pytest.mark.parametrize(
    ("method", "path", "fields"),
    [
        ("GET", "/v1/models", "models broken"),
        ("GET", "/v1/models/shop", MODEL),
        ("POST", "/v1/models/shop/drift?alpha=0.05&min_kl=0.1", "kl kl_interval p_value outcomes"),
        ("POST", "/v1/changepoints?model=shop&ordered=true", "changepoints"),
        ("GET", "/v1/monitors", "monitors"),
        ("GET", MONITOR, "state rows_seen alarms_total last_window open_alarm warnings"),
        ("GET", f"{MONITOR}/model", MODEL),
        ("POST", f"{MONITOR}/weights?last_rows=100", WEIGHTS),
        ("GET", f"{MONITOR}/windows?limit=1&order=desc&after=400", "windows next"),
        ("GET", f"{MONITOR}/alarms", "alarms next"),
        ("GET", f"{MONITOR}/rows?row=1&row=0", "columns data"),
    ],
)
def test_a_route_answers_with_its_fields(http, moved, method, path, fields):
    answer = http.request(method, path, json=moved.to_pylist() if method == "POST" else None)
    assert set(fields.split()) <= set(answer.raise_for_status().json())


def test_each_metric_has_its_labels(http):
    shown = {}
    rows = re.findall(r"(?m)^\| (`osdre_.*?) \|(.*?)\|", section("reference.md", "Metrics"))
    for names, labels in rows:
        shown |= {name: set(re.findall(r"\w+", labels)) for name in re.findall(r"\w+", names)}
    served = {
        re.sub("_bucket$", "", sample.name): set(sample.labels) - {"le"}
        for family in text_string_to_metric_families(http.get("/metrics").text)
        for sample in family.samples
    }
    # These need a model with segments, a context or predictions, or else an incident.
    others = re.compile("osdre_(segment|context|performance|incidents)")
    expected = {name: labels for name, labels in shown.items() if not others.match(name)}
    assert len(expected) > 20
    assert {name: served.get(name) for name in expected} == expected
