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
        ("/ui/columns?monitor=absent", 404),
        ("/ui/distribution?monitor=orders&position=5&rows=10", 404),
        ("/ui/distribution?monitor=orders&position=-1&rows=10", 422),
        ("/ui/blame?monitor=orders&kind=window&row=0", 404),
        ("/ui/blame?monitor=orders&kind=alarm&row=0", 404),
        ("/ui/blame?monitor=orders&kind=other&row=0", 422),
    ],
)
def test_a_bad_request_gets_the_usual_error(http, path, status):
    response = http.get(path)
    assert (response.status_code, set(response.json())) == (status, {"error", "code"})


def test_a_distribution_is_of_the_latest_rows(http):
    query = {"monitor": "orders", "position": list(example.ROW).index("channel"), "rows": 4}
    assert http.get("/ui/distribution", params=query).json()["current_rows"] == 0
    rows = [example.ROW | {"channel": one} for one in ("store", "app", "app", "phone", None)]
    http.post("/v1/monitors/orders/rows", json=rows).raise_for_status()
    bars = http.get("/ui/distribution", params=query).json()["bars"]
    assert {bar["label"]: bar["current"] for bar in bars} == {
        "web": 0,
        "app": 0.5,
        "store": 0,
        "new: phone": 0.25,
        "missing": 0.25,
    }
