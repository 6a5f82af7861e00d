"""The examples of /docs, sent as Swagger UI fills them in."""

import shutil

import numpy as np
import pytest

import osdre
from osdre import example
from tests.processes import serving

MONITOR = "/v1/monitors/docs-example"


def first_example(part):
    return next(iter(part["examples"].values()))["value"]


def send(http, spec, method, path, **typed):
    """`typed` are the parameters that have no example, and that a person must fill in."""
    operation, places = spec[path][method], {"path": {}, "query": {}, "header": {}}
    for parameter in operation.get("parameters", []):
        name, place = parameter["name"], places[parameter["in"]]
        if "examples" in parameter:
            place[name] = first_example(parameter)
        elif parameter.get("required"):
            place[name] = typed[name]
        elif "default" in parameter["schema"]:
            place[name] = parameter["schema"]["default"]
    body = None
    if "requestBody" in operation:
        kind, content = next(iter(operation["requestBody"]["content"].items()))
        assert kind == "application/json"
        body = first_example(content)
    return http.request(method, path.format(**places["path"]), params=places["query"], json=body)


@pytest.fixture(scope="module")
def http(tmp_path_factory):
    models = tmp_path_factory.mktemp("models")
    shutil.copytree(example.BUNDLE, models / "example")
    rng = np.random.default_rng(0)
    table = example.orders(500, rng).append_column("order_id", [[f"o{n}" for n in range(500)]])
    table = table.append_column("returned", [rng.choice(["no", "yes"], 500)])
    table = table.append_column("risk", [rng.random(500)])
    osdre.baseline(table, id="order_id", label="returned", prediction=["risk"]).save(models / "ids")
    with serving("serve", "--models", models) as server:
        yield server.http


@pytest.fixture(scope="module")
def spec(http):
    return http.get("/openapi.json").json()["paths"]


def test_every_example_works_and_none_harms_a_monitor(http, spec, model, rng):
    users = http.put("/v1/monitors/orders", json={"model": "ids"}).json()
    defaults = http.put(MONITOR, json={"model": "example"}).json()
    assert send(http, spec, "put", "/v1/monitors/{name}").json() == defaults
    http.post(f"{MONITOR}/rows", json=example.orders(500, rng).to_pylist()).raise_for_status()
    http.post(f"{MONITOR}/rows", json=[{"price": 1}])  # for an incident to acknowledge

    operations = [(method, path) for path in spec for method in spec[path]]
    operations.remove(delete := ("delete", "/v1/monitors/{name}"))
    operations.remove(("post", "/v1/monitors/{name}/labels"))  # the example model has no label
    # These leave no rows to weigh.
    operations.sort(key=lambda each: each[1].endswith(("/rebase", "/reference")))
    answers = {each: send(http, spec, *each, version=model.version) for each in operations}
    assert {each: answer.text for each, answer in answers.items() if answer.is_error} == {}

    monitor = send(http, spec, *delete).json()
    assert (monitor["mute"], monitor["retain_days"]) == ([], None)
    assert http.get("/v1/monitors").json()["monitors"] == [users]


def test_the_example_of_labels_works_with_the_model_that_it_describes(http, spec):
    http.put(MONITOR, json={"model": "ids"}).raise_for_status()
    answer = send(http, spec, "post", "/v1/monitors/{name}/labels")
    http.delete(MONITOR)
    assert answer.json() == {"matched": 0, "unmatched": 1, "repeated": 0}
