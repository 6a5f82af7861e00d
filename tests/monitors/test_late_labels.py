"""Labels that come only by their ids, to a monitor that has started itself."""

import numpy as np
import pytest

import osdre
from benchmarks.canary import ROLES, flipped, served
from osdre.errors import OsdreError

ROWS = 500


@pytest.fixture
def name(request, client):
    yield (name := "late-" + "".join(filter(str.isalnum, request.node.name))[-50:])
    client.delete_monitor(name)


def start(client, name):
    client.flush(name, until="2200-01-01")
    assert client.monitor(name).version


def accuracy(table):
    return pytest.approx(((table.risk >= 0.5) == table.label).mean())


def test_labels_that_come_before_the_baseline_are_part_of_it(client, server, name, rng):
    client.put_monitor(name, columns=ROLES, window_rows=ROWS)
    table = served(rng, 2 * ROWS)
    words = table.label.map({0: "good", 1: "late"})
    client.ingest(name, table.drop(columns="label"))
    assert client.send_labels(name, table[["id"]].assign(label="good")).unmatched == len(table)
    with osdre.Logger(server.url, name) as log:
        for id, label in zip(table.id.tolist(), words, strict=True):
            log.label({"id": id, "label": label})
    start(client, name)
    first, second = (window.performance["accuracy"] for window in client.windows(name))
    assert (first.realised, second.realised) == (accuracy(table[:ROWS]), accuracy(table[ROWS:]))
    assert first.reference == accuracy(table)


def test_labels_after_an_unlabelled_baseline_name_a_worse_version(client, name, rng):
    client.put_monitor(name, columns=ROLES, window_rows=ROWS)
    client.ingest(name, served(rng, ROWS).drop(columns="label"))
    start(client, name)
    table = served(rng, 6 * ROWS, 0.4, flipped)
    client.ingest(name, table.drop(columns="label"))
    assert client.send_labels(name, table[["id", "label"]]).matched == len(table)
    window, last = client.windows(name)[-1], table[-ROWS:]
    assert window.performance["accuracy"].realised == accuracy(last)
    assert window.performance["accuracy"].estimate is None
    assert window.versions[1].performance["accuracy"].realised == accuracy(last[last.model == "v2"])
    assert [(x.kind, x.segment.value) for x in client.incidents(name)] == [("performance", "v2")]

    client.rebase(name, since_row=ROWS)
    (window,) = client.ingest(name, served(rng, ROWS).drop(columns="label")).windows
    assert window.performance["accuracy"].estimate


@pytest.mark.parametrize(
    ("prediction", "spelling"),
    [
        ("risk", [False, True]),
        ("late=risk", ["good", "late"]),
        ("0=risk", [1, 0]),
        ("risk", None),
    ],
)
def test_the_task_is_known_from_the_predictions(client, name, rng, prediction, spelling):
    columns = {"id": "id", "label": "label", "prediction": [prediction]}
    client.put_monitor(name, columns=columns, window_rows=ROWS)
    table = served(rng, ROWS, is_regression=not spelling).drop(columns="model")
    client.ingest(name, table.drop(columns="label"))
    start(client, name)
    labels = np.take(spelling, table.label) if spelling else table.label
    client.send_labels(name, table[["id"]].assign(label=labels))
    (window,) = client.windows(name)
    if spelling:
        assert window.performance["accuracy"].realised == accuracy(table)
    else:
        errors = abs(table.label - table.risk).mean()
        assert window.performance["mae"].realised == pytest.approx(errors)
    client.rebase(name, since_row=0)
    (window,) = client.ingest(name, table.drop(columns="label")).windows
    assert all(each.estimate for each in window.performance.values())


def test_labels_need_their_columns_to_be_named(client, name):
    client.put_monitor(name, columns={"id": "id"})
    with pytest.raises(OsdreError, match="need `id`, `label` and `prediction`"):
        client.send_labels(name, {"id": [1], "label": [1]})
