import socket

import pytest

from osdre import example
from osdre.monitors.brief import Brief
from osdre.schemas.incidents import MAX_NOTES, Incident
from tests.processes import serving, wait_for


@pytest.fixture(scope="module")
def http():
    with serving("serve", "--models", example.BUNDLE) as server:
        server.http.put("/v1/monitors/orders", json={"model": "example"}).raise_for_status()
        yield server.http


def test_the_page_may_load_only_its_own_files(http):
    directives = http.get("/").headers["content-security-policy"].split("; ")
    assert "default-src 'none'" in directives
    sources = {source for one in directives if "-src " in one for source in one.split()[1:]}
    assert sources == {"'none'", "'self'"}


def test_a_file_that_has_not_changed_is_not_sent_again(http):
    first = http.get("/ui/static/main.js")
    assert first.headers["content-type"].startswith("text/javascript")
    again = http.get("/ui/static/main.js", headers={"If-None-Match": first.headers["etag"]})
    assert again.status_code == 304


def test_the_private_routes_are_not_in_the_spec(http):
    paths = http.get("/openapi.json").json()["paths"]
    assert [path for path in paths if path == "/" or path.startswith("/ui")] == []


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/ui/static/absent.js", 404),
        ("/ui/static/%2e%2e/routes.py", 404),
        ("/ui/static/%00", 404),
        ("/ui/static/vendor", 404),
        ("/ui/static/views/%2e%2e/document.py", 404),
        ("/ui/monitor?monitor=absent", 404),
        ("/ui/incident?monitor=orders&id=1", 404),
        ("/ui/distribution?monitor=orders&kind=window&key=5", 404),
        ("/ui/timeline?monitor=orders&start=-1000000000000000", 422),
        ("/ui/blame?monitor=orders&kind=period&key=0", 404),
        ("/ui/window?monitor=orders&time=nan", 422),
        ("/ui/blame?monitor=orders&kind=window&key=0", 404),
        ("/ui/blame?monitor=orders&kind=alarm&key=0", 404),
        ("/ui/blame?monitor=orders&kind=other&key=0", 422),
    ],
)
def test_a_bad_request_gets_the_usual_error(http, path, status):
    response = http.get(path)
    assert (response.status_code, set(response.json())) == (status, {"error", "code"})


def test_a_distribution_is_of_the_latest_rows(http):
    query = {"monitor": "orders", "column": "channel"}
    assert http.get("/ui/distribution", params=query).json()["distribution"] is None
    rows = [example.ROW | {"channel": one} for one in ("app", "app", "phone", None)]
    http.post("/v1/monitors/orders/rows", json=rows).raise_for_status()
    bars = http.get("/ui/distribution", params=query).json()["distribution"]["bars"]
    assert {bar["label"]: bar["current"] for bar in bars} == {
        "web": 0,
        "app": 0.5,
        "store": 0,
        "new: phone": 0.25,
        "missing": 0.25,
    }


def test_all_notes_are_kept_and_one_that_is_sent_again_is_kept_once(http):
    path = "/v1/monitors/noted"
    http.put(path, json={"model": "example"}).raise_for_status()
    assert http.post(f"{path}/rows", json=[example.ROW | {"amount": "abc"}]).status_code == 422

    def say(**body):
        return http.post(f"{path}/incidents/1/acknowledge", json=body)

    assert not say(note="a", by="Day", note_only=True).json()["acknowledged"]
    assert say(note_only=True).status_code == 422
    for body in {"note": "b", "by": "Night"}, {"note": "b", "by": "Night"}, {"note": "c"}, {}:
        last = say(**body).json()
    notes = [(note["text"], note["by"]) for note in last["notes"]]
    assert notes == [("a", "Day"), ("b", "Night"), ("c", None)]
    assert (last["note"], last["acknowledged_by"]) == ("c", "Night")
    stored_earlier = Incident(**{key: last[key] for key in last.keys() - {"notes"}})
    assert [(note.text, note.time) for note in stored_earlier.notes] == [("c", None)]

    statuses = [say(note=str(i)).status_code for i in range(MAX_NOTES - 2)]
    assert statuses == [200] * (MAX_NOTES - 3) + [422]
    assert say().is_success


def test_each_way_of_being_unwatched_is_named(http):
    def conditions(name):
        (listed,) = http.get("/ui/overview", params={"filter": name}).json()["monitors"]
        head = http.get("/ui/monitor", params={"monitor": name}).json()
        assert head["conditions"] == listed["conditions"]
        return listed["conditions"]

    http.put("/v1/monitors/bare", json={}).raise_for_status()
    assert conditions("bare") == ["waiting", "unstarted"]
    http.put(path := "/v1/monitors/young", json={"model": "example"}).raise_for_status()
    http.post(f"{path}/rows", json=[example.ROW]).raise_for_status()
    assert conditions("young") == ["learning"]
    http.post(f"{path}/mute", json={"column": "amount"}).raise_for_status()
    assert conditions("young") == ["muted", "learning"]
    muted = http.get("/ui/overview", params={"only": "muted"}).json()["monitors"]
    assert [each["name"] for each in muted] == ["young"]


@pytest.mark.parametrize(
    ("fields", "now", "conditions"),
    [
        ({}, 0, ["ok"]),
        ({}, 3601, ["stale"]),
        ({"is_unreadable": True}, 0, ["incident", "unreachable"]),
        ({"notifies_no_one": True}, 0, ["muted"]),
        ({"mutes": [{"until": 60}]}, 59, ["muted"]),
        ({"mutes": [{"until": 60}]}, 61, ["ok"]),
    ],
)
def test_a_brief_without_the_later_fields_reads(fields, now, conditions):
    stored = dict.fromkeys(["alarm", "kl", "window_seconds"]) | {"paging": 0, "incidents": []}
    brief = Brief(**stored, last_row_at=0, **fields)
    assert brief.conditions(now) == conditions
    assert "halted" in brief.conditions(now, is_halted=True)


def test_a_notification_that_cannot_be_delivered_shows():
    with socket.socket() as deaf:  # it is bound, and takes no connection
        deaf.bind(("127.0.0.1", 0))
        hook = f"http://127.0.0.1:{deaf.getsockname()[1]}/hook"
        with serving("serve", "--models", example.BUNDLE, "--notify", hook) as server:
            server.http.put("/v1/monitors/m", json={"model": "example"}).raise_for_status()
            server.http.post("/v1/monitors/m/rows", json=[example.ROW | {"amount": "abc"}])
            found = wait_for(lambda: server.http.get("/ui/overview").json()["undelivered"])
            assert found["count"] == 1
            assert "undelivered" in server.http.get("/ui/monitor?monitor=m").json()["conditions"]


@pytest.mark.parametrize("action", ["incidents/1/acknowledge", "mute", "rebase", "flush", "labels"])
@pytest.mark.parametrize(
    ("headers", "is_refused"),
    [
        ({"Sec-Fetch-Site": "cross-site"}, True),
        ({"Sec-Fetch-Site": "same-site"}, True),
        ({"Origin": "http://other.example"}, True),
        ({"Origin": "null"}, True),
        ({"Origin": "http://ours.example", "X-Forwarded-Host": "ours.example"}, False),
        ({"Origin": "https://ours.example", "Sec-Fetch-Site": "same-origin"}, False),
        ({}, False),
    ],
)
def test_a_page_of_another_origin_changes_nothing(http, action, headers, is_refused):
    response = http.post(f"/v1/monitors/absent/{action}", headers=headers, json={})
    expected = (403, "cross_origin") if is_refused else (404, "unknown_monitor")
    assert (response.status_code, response.json()["code"]) == expected
