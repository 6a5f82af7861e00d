"""`POST …/events`, with what KServe's and Seldon Core's loggers send."""

import base64
import gzip
import json
import random
import sqlite3
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

import osdre
from tests.processes import python, serving, wait_for

KSERVE, SELDON = "org.kubeflow.serving.inference", "io.seldon.serving.inference"
KEY = {"Authorization": "Bearer the-key"}
NOON = "2026-03-02T12:00:00.123456789Z"
INPUTS = {"age": 39.0, "income": 0.1}
REQUEST, RESPONSE = {"instances": [[39, 0.1]]}, {"predictions": [0.25]}


def tensor(name, shape, data, datatype="FP32"):
    return {"name": name, "shape": shape, "datatype": datatype, "data": data}


def answering_within(seconds):
    """The command, with another wait before it answers `queued`, which a busy machine can reach."""
    setting = f"osdre.http.events.routes._ANSWER_SECONDS = {seconds}"
    return python(f"import osdre.cli, osdre.http.events.routes; {setting}; osdre.cli.main()")


PATIENT = answering_within(50)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("models"), np.random.default_rng(0)
    inputs = {"age": rng.normal(40, 9, 600), "income": rng.normal(size=600)}
    osdre.baseline(inputs, ordered=False).save(folder / "inputs")
    risks = {"risk": rng.random(600), **inputs, "bad": rng.choice(["no", "yes"], 600)}
    risks |= {"id": [f"r{n}" for n in range(600)], "at": 1.77e9 + 60 * np.arange(600)}
    roles = {"id": "id", "label": "bad", "prediction": ["risk"], "model_version": "version"}
    osdre.baseline(risks, time="at", **roles).save(folder / "risk")
    shares = dict(zip(["pa", "pb", "pc"], rng.dirichlet([1, 1, 1], 600).T, strict=True))
    kinds = inputs | shares | {"kind": rng.choice(list("abc"), 600)}
    osdre.baseline(kinds, label="kind", prediction=["a=pa", "b=pb", "c=pc"]).save(folder / "kinds")
    osdre.baseline(inputs | {"risk": risks["risk"]}, prediction=["risk"]).save(
        folder / "unlabelled"
    )
    both = inputs | {"p0": 1 - risks["risk"], "p1": risks["risk"], "bad": risks["bad"]}
    osdre.baseline(both, label="bad", prediction=["no=p0", "yes=p1"]).save(folder / "both")
    return folder


@pytest.fixture(scope="module")
def server(models, tmp_path_factory):
    store = tmp_path_factory.mktemp("store") / "osdre.db"
    options = "--models", models, "--store", f"sqlite:///{store}"
    with serving("serve", *options, command=PATIENT, env={"OSDRE_API_KEY": "the-key"}) as running:
        running.store = store
        yield running


class Watched:
    """A new monitor, and a logger that has only its token."""

    def __init__(self, server, model="risk", **settings):
        self.http, self.name = server.http, uuid.uuid4().hex
        self.path = f"/v1/monitors/{self.name}"
        made = self.http.put(self.path, json={"model": model, **settings}, headers=KEY)
        self.token = made.raise_for_status().json()["events_token"]

    def send(self, half, data, id="e1", family=KSERVE, query=None, http=None, **attributes):
        attributes = {"type": f"{family}.{half}", "id": id, "time": NOON} | attributes
        if family == KSERVE:
            attributes.setdefault("component", "predictor")
        else:
            attributes |= {"id": uuid.uuid4().hex, "requestid": id}
        return (http or self.http).post(
            f"{self.path}/events",
            params={"token": self.token, **(query or {})},
            content=data if isinstance(data, bytes) else json.dumps(data),
            headers={f"Ce-{name}": value for name, value in attributes.items()},
        )

    def pair(self, request=REQUEST, response=RESPONSE, **options):
        answers = (
            self.send("request", request, **options),
            self.send("response", response, **options),
        )
        return [answer.json().get("outcomes", [answer.json()])[0] for answer in answers]

    def get(self, path=""):
        return self.http.get(self.path + path, headers=KEY).raise_for_status().json()

    def post(self, path, **options):
        return self.http.post(self.path + path, headers=KEY, **options).raise_for_status().json()

    def rows(self, *names):
        page = self.get("/rows")
        rows = [dict(zip(page["columns"], row, strict=True)) for row in page["data"]]
        return [tuple(row[name] for name in names) for row in rows] if names else rows


COLUMNS = [tensor("income", [1], [0.1]), tensor("age", [1, 1], [[39]], "INT64")]
BINARY = {"name": "x", "shape": [1, 2], "datatype": "FP64", "parameters": {"binary_data_size": 16}}
FORMS = {
    "lists": (REQUEST, RESPONSE),
    "objects": ({"instances": [INPUTS]}, {"predictions": [{"risk": 0.25, "other": 0.5}]}),
    "both classes": ({"inputs": [[39, 0.1]]}, {"predictions": [[0.75, 0.25]]}),
    "classes by name": (REQUEST, {"predictions": [{"yes": 0.25, "no": 0.75}]}),
    "columnar": ({"inputs": {"age": [39], "income": [0.1]}}, {"outputs": [[0.25]]}),
    "frames": ({"instances": [{"age": [39], "income": [0.1]}]}, RESPONSE),
    "matrix": (
        {"inputs": [tensor("input-0", [1, 2], [39, 0.1])]},
        {"outputs": [tensor("output-0", [1], [0.25])]},
    ),
    "flat tensors": (
        {"inputs": [tensor("input-0", [2], [39, 0.1])]},
        {"outputs": [tensor("output-0", [2], [0.75, 0.25])]},
    ),
    "class and probabilities": (
        {"inputs": COLUMNS},
        {"outputs": [tensor("label", [1], [0], "INT64"), tensor("p", [1, 2], [0.75, 0.25])]},
    ),
    "binary": (json.dumps({"inputs": [BINARY]}).encode() + np.array([39, 0.1]).tobytes(), RESPONSE),
    "gzip": (REQUEST, gzip.compress(json.dumps(RESPONSE).encode())),
    "ndarray": (
        {"data": {"names": ["income", "age"], "ndarray": [[0.1, 39]]}},
        {"data": {"names": ["t:0", "t:1"], "ndarray": [[0.75, 0.25]]}, "meta": {}},
    ),
    "tensor": (
        {"data": {"tensor": {"shape": [1, 2], "values": [39, 0.1]}}},
        {"data": {"names": [], "ndarray": [0.25]}},
    ),
    "jsonData": ({"jsonData": INPUTS}, {"jsonData": {"risk": 0.25}}),
    "no protocol": (INPUTS, {"probability": 0.25}),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_row(server, form):
    watched = Watched(server)
    assert watched.pair(*FORMS[form]) == ["waiting", "taken"]
    (row,) = watched.rows()
    assert {name: row[name] for name in ("age", "income", "risk", "id")} == INPUTS | {
        "risk": 0.25,
        "id": "e1",
    }
    assert row["at"].startswith("2026-03-02T12:00:00.12")
    assert watched.get()["open_incidents"] == []


def message(rng):
    return " ".join(rng.choice(["my", "card", "was", "not", "sent", "please", "help", "why"], 9))


def test_unnamed_inputs_keep_their_order_around_a_text_also_after_a_rebase(server, rng):
    watched = Watched(server, None)
    rows = [[rng.normal(), message(rng), rng.normal()] for _ in range(300)]
    watched.post("/reference", json={"columns": ["age", "note", "income"], "data": rows})
    assert watched.pair({"instances": rows}) == ["taken", "passed_over"]
    watched.post("/rebase", json={})
    assert watched.pair({"instances": rows[:1]}, id="e2") == ["taken", "passed_over"]
    assert watched.rows("age", "note", "income")[-1] == tuple(rows[0])


@pytest.mark.parametrize("has_baseline", [False, True])
def test_nested_fields_fill_columns_in_any_role(server, rng, has_baseline):
    roles = {"id": "meta.id", "time": "meta.at", "prediction": ["scores.risk"]}
    watched = Watched(server, None, columns=roles)
    inputs = [
        {"meta": {"id": f"r{n}", "at": 1.77e9 + n}, "user": {"age": rng.normal()}}
        for n in range(300)
    ]
    outputs = [{"scores": {"risk": rng.random(), "other": rng.random()}} for _ in inputs]
    if has_baseline:
        watched.post("/reference", json=[a | b for a, b in zip(inputs, outputs, strict=True)])
    assert watched.pair({"instances": inputs}, {"predictions": outputs}) == ["waiting", "taken"]
    bare = {"instances": [{"meta": {}, "user": {"age": 39}}]}
    watched.pair(bare, {"predictions": [0.25]}, id="e2", time="2026-02-02T03:00:00Z")
    watched.post("/flush", json={"until": "2026-03-01T00:00:00Z"})
    *_, given, filled = watched.rows("meta.id", "meta.at", "user.age", "scores.risk")
    own = inputs[-1]["user"]["age"], outputs[-1]["scores"]["risk"]
    assert given == ("r299", "2026-02-02T02:44:59+00:00", *own)
    assert filled == ("e2", "2026-02-02T03:00:00+00:00", 39, 0.25)


def test_a_requests_own_date_wins_over_its_events(server):
    watched = Watched(server, "inputs", window_seconds=3600)
    watched.pair({"instances": [INPUTS | {"age": n, "osdre:sent_at": 1.77e9} for n in range(30)]})
    assert watched.post("/flush")["windows"][0]["start_time"] == "2026-02-02T02:00:00Z"
    assert "schema" not in [each["kind"] for each in watched.get("/incidents")["incidents"]]


def test_classes_fill_their_columns_in_order_or_by_name(server):
    watched, request = Watched(server, "kinds"), {"instances": [[1, 2], [3, 4]]}
    watched.pair(request, {"predictions": [[0.1, 0.2, 0.7], [0.5, 0.5, 0]]})
    named = {"data": {"names": ["c", "a", "b"], "ndarray": [[0.7, 0.1, 0.2]]}}
    watched.pair(REQUEST, named, id="e2", family=SELDON)
    expected = [(1, 0.1, 0.2, 0.7), (3, 0.5, 0.5, 0), (39, 0.1, 0.2, 0.7)]
    assert watched.rows("age", "pa", "pb", "pc") == expected


def test_a_request_with_no_rows_or_only_gaps_is_no_fault(server):
    watched = Watched(server)
    assert watched.pair({"instances": []}, {"predictions": []}) == ["waiting", "taken"]
    watched.pair({"instances": [[None, None]]}, {"predictions": [None]}, id="e2")
    assert watched.rows("age", "risk", "id") == [(None, None, "e2")]
    assert watched.get()["open_incidents"] == []


def test_a_few_unanswered_requests_page_no_one_where_all_were_answered(server, rng):
    watched = Watched(server, window_seconds=3600)
    for hour in range(40):
        request = {"instances": np.c_[rng.normal(40, 9, 100), rng.normal(size=100)].tolist()}
        time = f"2026-03-{1 + hour // 24:02}T{hour % 24:02}:30:00Z"
        watched.pair(request, {"predictions": rng.random(100).tolist()}, id=time, time=time)
        if hour == 37:
            watched.pair(REQUEST, {"error": "timeout"}, time=time)
    assert watched.post("/flush")["rows_seen"] == 4001
    assert watched.get("/incidents")["incidents"] == []


def test_every_column_that_was_given_as_a_prediction_is_filled(server):
    unlabelled, both = Watched(server, "unlabelled"), Watched(server, "both")
    for watched in unlabelled, both:
        watched.pair(REQUEST, {"predictions": [[0.75, 0.25]]})
    assert unlabelled.rows("age", "risk") == [(39, 0.25)]
    assert both.rows("age", "p0", "p1") == [(39, 0.75, 0.25)]


def test_structured_and_batched_events(server):
    watched = Watched(server)
    request = {"specversion": "1.0", "id": "a", "type": f"{KSERVE}.request", "data": REQUEST}
    data = base64.b64encode(json.dumps(RESPONSE).encode()).decode()
    response = {"specversion": "1.0", "id": "a", "type": f"{KSERVE}.response", "data_base64": data}
    assert watched.post("/events", json=response) == {"outcomes": ["waiting"]}
    assert watched.post("/events", json=[request, request])["outcomes"] == ["taken", "repeated"]
    assert watched.rows("age", "risk") == [(39, 0.25)]


def test_a_monitor_of_inputs_alone_does_not_wait(server):
    watched = Watched(server, "inputs", window_seconds=3600)
    assert watched.pair({"instances": [{"age": 39}] * 30}) == ["waiting", "taken"]
    assert watched.pair(id="e2") == ["taken", "passed_over"]
    assert watched.rows("age", "income")[-2:] == [(39, None), (39, 0.1)]
    assert watched.post("/flush")["windows"][0]["start_time"] == "2026-03-02T12:00:00Z"


def test_an_inference_counts_once_whoever_logs_it(server):
    watched = Watched(server)
    for component in "transformer", "explainer":
        assert watched.pair(component=component, id=component) == ["passed_over"] * 2
    assert watched.send("outlier", REQUEST).json()["outcomes"] == ["passed_over"]
    assert watched.send("request", b"").json()["outcomes"] == ["passed_over"]
    assert watched.pair() == ["waiting", "taken"]
    assert watched.pair() == ["repeated", "passed_over"]
    for node in "router", "model":
        watched.pair(id="e2", family=SELDON, modelid=node)
    watched.pair(id="e3", component="transformer", query={"component": "transformer"})
    assert watched.rows("id") == [("e1",), ("e2",), ("e3",)]


def test_requests_that_the_model_failed_count_and_page_no_one(server):
    watched = Watched(server)
    watched.send("request", REQUEST, id="lost")
    assert watched.send("request", {"instances": [[1, 2, 3]]}, id="wide").status_code == 422
    assert watched.send("request", b"\x00\xff", id="noise").status_code == 422
    watched.send("request", {"instances": [["old", 2]]}, id="text")
    watched.send("response", RESPONSE, id="alone")
    watched.pair(REQUEST, {"error": "out of memory"}, id="failed")
    with closing(sqlite3.connect(server.store)) as store, store:
        store.execute("UPDATE halves SET created = created - 60")
    metric = f'{{monitor="{watched.name}",outcome="no_response",source="events"}} 1.0'
    wait_for(lambda: metric in server.http.get("/metrics", headers=KEY).text)
    assert watched.rows("id", "age", "risk") == [("failed", 39, None), ("lost", 39, None)]
    assert watched.get("/incidents")["incidents"] == []
    watched.send("request", REQUEST, id="flushed")
    assert watched.post("/flush")["rows_seen"] == 3


@pytest.mark.parametrize(
    ("halves", "words"),
    [
        (({"instances": [[1, 2, 3]]}, RESPONSE), "3 unnamed inputs and the monitor has 2"),
        (({"instances": [{"image": "a"}]}, RESPONSE), "none of the monitor's columns"),
        ((REQUEST, {"predictions": [[0.2, 0.3, 0.5]]}), "none of the response's outputs"),
        ((REQUEST, {"predictions": [{"p": 0.2, "q": 0.3}]}), "several of the response's outputs"),
        (({"instances": [[1, 2]] * 2}, RESPONSE), "the request has 2 rows"),
        ((REQUEST, {"predictions": [7]}), "not a probability"),
    ],
)
def test_an_answered_request_that_does_not_fit_is_an_incident(server, halves, words):
    watched = Watched(server)
    assert words in watched.pair(*halves)[1]["error"]
    assert [each["kind"] for each in watched.get()["open_incidents"]] == ["schema"]


def test_mangled_events_get_no_5xx(server):
    watched, rng = Watched(server), random.Random(0)

    def mangled(node):
        if rng.random() < 0.12:
            return rng.choice([None, [], {}, "a", -1, 1e99, True, [[]], [{}], [None, [1]], 2**70])
        if isinstance(node, dict):
            return {key: mangled(value) for key, value in node.items()}
        return [mangled(each) for each in node] if isinstance(node, list) else node

    for number in range(80):
        for half, data in zip(("request", "response"), rng.choice([*FORMS.values()]), strict=True):
            answer = watched.send(half, data := mangled(data), id=str(number))
            assert answer.status_code < 500, (data, server.log.read_text()[-1500:])
    for body in b"[1]", b'{"age": 1}', b"a,b", b'{"type": "a", "id": "b", "data_base64": "?"}':
        answer = server.http.post(f"{watched.path}/events", content=body, headers=KEY)
        assert answer.json()["code"] == "bad_event"
    assert watched.send("request", gzip.compress(bytes(17 * 2**20))).status_code == 413


def test_labels_join_by_the_requests_id_and_come_from_feedback(server):
    watched = Watched(server)
    watched.pair({"id": "mine", "inputs": COLUMNS})
    watched.pair({"instances": [[1, 2]] * 2}, {"predictions": [0.1, 0.2]}, id="two")
    labels = [{"id": id, "bad": "no"} for id in ("mine", "two-0", "two-1")]
    assert watched.post("/labels", json=labels)["matched"] == 3

    watched = Watched(server, window_rows=40)
    watched.pair({"instances": [[1, 2]] * 40}, {"predictions": [0.9] * 40}, family=SELDON)
    truth = {"data": {"ndarray": [[0, 1]] * 30 + [[1, 0]] * 10}}
    feedback = {"response": {"meta": {"puid": "e1"}}, "truth": truth}
    assert watched.send("feedback", feedback, "other", "io.seldon.serving").is_success
    assert watched.get("/windows")["windows"][0]["performance"]["accuracy"]["realised"] == 0.75


@pytest.mark.parametrize("prediction", [[], ["risk"]])
def test_a_monitor_starts_itself_from_events(server, rng, prediction):
    watched = Watched(server, None, columns={"time": "at", "id": "id", "prediction": prediction})
    for day in range(1, 18):
        request = {"instances": np.c_[rng.normal(size=(60, 2)), np.ones(60)].tolist()}
        response = {"predictions": (risks := rng.random(60).tolist())}
        watched.pair(request, response, id=f"day-{day}", time=f"2026-03-{day:02}T00:00:00Z")
        watched.get()
    monitor = watched.get()
    assert monitor["version"]
    assert (monitor["rows_seen"], monitor["open_incidents"]) == (17 * 60, [])
    last = watched.rows("x1", *prediction or ["prediction"])[-1]
    assert last == (request["instances"][-1][1], risks[-1])


def test_the_token_allows_one_route_of_one_monitor_and_is_shown_nowhere_else(server):
    watched, other, http = Watched(server), Watched(server), server.http
    token, query = watched.token, {"token": watched.token}
    assert (
        http.put(watched.path, json={"model": "risk"}, headers=KEY).json()["events_token"] == token
    )
    refused = [
        http.post(f"{other.path}/events", params=query),
        http.post("/v1/monitors/none/events", params=query),
        http.post(f"{watched.path}/events"),
        http.post(f"{watched.path}/events", params={"token": ""}),
        http.post(f"{watched.path}/events", params={"token": "é"}),
        http.post(f"{watched.path}/events_token", params=query),
        http.post(f"{watched.path}/rows", params=query, json=[INPUTS]),
        http.get(f"{watched.path}/events", params=query),
        http.get(watched.path, headers={"Authorization": f"Bearer {token}"}),
    ]
    assert [answer.status_code for answer in refused] == [401] * len(refused)
    watched.pair({"instances": [[1]]})
    paths = "/metrics", "/ui/overview", f"/ui/monitor?monitor={watched.name}"
    shown = [http.get(path, headers=KEY) for path in (*paths, f"{watched.path}/source")]
    assert all(answer.is_success for answer in shown)
    assert token not in "".join(answer.text for answer in refused + shown) + server.log.read_text()

    renewed = watched.post("/events_token")["events_token"]
    assert watched.send("request", REQUEST).status_code == 401
    watched.token = renewed
    assert watched.send("request", REQUEST).status_code == 200
    http.delete(watched.path, headers=KEY)
    assert watched.send("request", REQUEST).status_code == 401


def test_events_wait_in_memory_while_the_store_is_locked(models, tmp_path):
    path, command = tmp_path / "osdre.db", answering_within(0.2)
    options = "--models", models / "risk", "--store", f"sqlite:///{path}", "--max-queue", 4
    with (
        serving("serve", *options, command=command) as server,
        closing(sqlite3.connect(path)) as store,
    ):
        watched = Watched(server)
        store.execute("BEGIN IMMEDIATE")
        with ThreadPoolExecutor(12) as pool:  # more than --max-queue
            halves = [(half, f"e{n}") for half in ("request", "response") for n in range(6)]
            data = {"request": REQUEST, "response": RESPONSE}
            answers = list(pool.map(lambda x: watched.send(x[0], data[x[0]], id=x[1]), halves))
        store.rollback()
        assert [answer.json() for answer in answers] == [{"outcomes": ["queued"]}] * 12
        wait_for(lambda: watched.rows("risk") == [(0.25,)] * 6)


def test_halves_meet_across_replicas_and_a_restart(models, store):
    options = "serve", "--models", models / "risk", "--store", store
    with serving(*options, command=PATIENT) as first:
        with serving(*options, command=PATIENT) as second:
            watched = Watched(first)
            events = [(h, n) for n in range(40) for h in ("request", "response") for _ in "ab"]
            random.Random(0).shuffle(events)

            def send(place):
                half, n = events[place]
                data = {"instances": [[n, 0]]} if half == "request" else {"predictions": [n / 64]}
                http = (first, second)[place % 2].http
                watched.send(half, data, id=str(n), http=http).raise_for_status()

            with ThreadPoolExecutor(8) as pool:
                list(pool.map(send, range(len(events))))
            # A pod's name for the service needs no --allow-host, where it has the token.
            second.http.headers["Host"] = "osdre.monitoring.svc"
            assert second.http.post(f"{watched.path}/events").status_code == 403
            watched.send("request", {"instances": [[40, 0]]}, id="40", http=second.http)
        watched.send("response", {"predictions": [40 / 64]}, id="40")
        assert sorted(watched.rows("age", "risk")) == [(n, n / 64) for n in range(41)]


def test_monitors_of_an_earlier_store_get_a_token_each(models, tmp_path):
    options = "serve", "--models", models / "risk", "--store", f"sqlite:///{tmp_path}/osdre.db"
    with serving(*options) as server:
        watched, _ = Watched(server), Watched(server)
    with closing(sqlite3.connect(tmp_path / "osdre.db")) as store:
        store.executescript(
            "DROP TABLE halves; ALTER TABLE monitors DROP COLUMN events_token;"
            "UPDATE osdre_version SET version_num = '6'"
        )
    with serving(*options, command=PATIENT) as server:
        monitors = server.http.get("/v1/monitors").json()["monitors"]
        assert len({monitor["events_token"] for monitor in monitors}) == 2
        watched.http = server.http
        watched.token = watched.get()["events_token"]
        assert watched.pair() == ["waiting", "taken"]
