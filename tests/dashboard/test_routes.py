import pytest

from osdre import example
from tests.processes import serving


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
