import json
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import osdre
from osdre import example
from tests.processes import python, run, serving

CSV = {"Content-Type": "text/csv"}
WITH_LITTLE_WORK = python(
    "import osdre.http.routes.changepoints as route; route.REQUEST_WORK = 2_000_000;"
    "import osdre.cli; osdre.cli.main()"
)


@pytest.fixture(scope="module")
def http():
    with serving("serve", "--models", example.BUNDLE) as server:
        yield server.http


@pytest.fixture
def orders(rng):
    """Orders that change at row 400, with the time of each."""
    runs = [example.orders(400, rng).to_pandas(), example.orders(300, rng, drift=2).to_pandas()]
    table = pd.concat(runs, ignore_index=True)
    return table.assign(at=pd.date_range("2024-01-01", periods=700, freq="min").astype(str))


@pytest.fixture
def file(orders, tmp_path):
    orders.to_csv(tmp_path / "orders.csv", index=False)
    return tmp_path / "orders.csv"


def test_the_command_the_route_and_python_agree(http, model, orders, file):
    printed = run("changepoints", file, "--model", example.BUNDLE, "--time", "at", "--json").stdout
    url = "/v1/changepoints?model=example&time=at"
    answer = http.post(url, content=file.read_bytes(), headers=CSV).json()
    records = json.loads(orders.to_json(orient="records"))
    assert answer == json.loads(printed) == http.post(url, json=records).json()
    assert answer == model.changepoints(orders, time="at").model_dump()
    (point,) = answer["changepoints"]
    assert point["row"] == pytest.approx(400, abs=5)
    assert point["time"] == orders["at"][point["row"]]


def test_column_options_mean_the_same_everywhere(http, orders, file):
    orders[["amount", "channel"]].assign(code=[11] * 250 + [12] * 450, n=range(700)).to_csv(
        file, index=False
    )
    options = {"ignore": ["amount", "channel", "n"], "categorical": ["code"]}
    flags = [part for flag, names in options.items() for n in names for part in (f"--{flag}", n)]
    found = osdre.find_changepoints(file, **options)
    assert [(point.row, point.kind) for point in found.changepoints] == [(250, "categories")]
    assert json.loads(run("changepoints", file, *flags, "--json").stdout) == found.model_dump()
    with osdre.Client(str(http.base_url)) as client:
        assert client.changepoints(None, file, **options) == found


def test_requests_at_once_get_the_same_answer(http, file):
    def post(_):
        return http.post("/v1/changepoints?ordered=true", content=file.read_bytes(), headers=CSV)

    with ThreadPoolExecutor(4) as pool:
        (text,) = {response.text for response in pool.map(post, range(4))}
    answer = json.loads(text)
    assert (answer["rows"], answer["ordered"]) == (700, True)
    assert set(answer["changepoints"][0]) == {"row", "kind", "p_value", "kl", "columns"}


@pytest.mark.parametrize(
    ("query", "rows", "status", "code"),
    [
        ("", 5, 422, "too_few_rows"),
        ("?model=absent", 50, 404, "unknown_model"),
        ("?model=example", 50, 422, "missing_column"),
        ("?time=absent", 50, 422, "missing_column"),
        ("?ignore=absent", 50, 422, "missing_column"),
        ("?ordered=perhaps", 50, 422, "bad_parameter"),
    ],
)
def test_bad_requests(http, query, rows, status, code):
    response = http.post(f"/v1/changepoints{query}", json=[{"x": 0.5}] * rows)
    assert (response.status_code, response.json()["code"]) == (status, code)


def test_a_request_past_the_limit_is_refused_and_the_next_is_served(file):
    with serving("serve", "--models", example.BUNDLE, command=WITH_LITTLE_WORK) as server:
        response = server.http.post("/v1/changepoints", content=file.read_bytes(), headers=CSV)
        assert (response.status_code, response.json()["code"]) == (413, "too_much_work")
        assert server.http.post("/v1/changepoints", json=[{"x": 0.5}] * 50).is_success


def test_the_report_gives_its_verdict_first_and_keeps_names_harmless(orders, file):
    orders.rename(columns={"amount": "\x1b[2J[red]x", "at": "\x07at"}).to_csv(file, index=False)
    result = run("changepoints", file, fresh=True)
    assert result.returncode == 0
    assert result.stdout.startswith("1 change point in 700 rows, at row")
    assert r"\x1b[2J[red]x (" in result.stdout
    assert "is left out" in result.stdout
    assert " level " in result.stdout
    assert not {"\x1b", "\x07"} & set(result.stdout)


def test_a_file_without_changes_and_one_too_short(orders, file):
    orders[:400].to_csv(file, index=False, sep=";", decimal=",", encoding="utf-16")
    result = run("changepoints", file, "--time", "at", "--encoding", "utf-16", "--decimal", ",")
    assert result.stdout == "No change points in 400 ordered rows\n"
    orders[:3].to_csv(file, index=False)
    result = run("changepoints", file)
    assert (result.returncode, result.stdout) == (2, "")
    assert "at least 15 rows" in result.stderr
