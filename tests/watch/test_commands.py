"""`osdre init` and `osdre watch`, as an operator runs them."""

import json
import os
import re

import pandas as pd
import pytest

from osdre.errors import InputError, OsdreError
from osdre.sql.addresses import Address
from osdre.sql.connecting import connect
from osdre.watch.file import read_watch_file
from tests.postgres import free_port
from tests.processes import run, serving, wait_for
from tests.receiver import receiving
from tests.warehouses import PostgresDatabase
from tests.watch.shop import orders

PASSWORD = "s3cr@t/p#ss+w%rd"


def drafted(folder, *arguments, **options):
    done = run("init", *arguments, **options)
    assert done.returncode == 0, done.stderr
    (file := folder / "watch.yaml").write_text(done.stdout)
    return file


def test_two_commands_give_a_dashboard_of_three_tables_with_their_history(duck, tmp_path):
    for table in "orders", "no", 'odd: "name"/x':
        duck.load(table, orders(0, 20, 40).assign(updated_at=pd.Timestamp("2024-06-01")))
    duck.load("countries", pd.DataFrame({"code": ["DE"]}))
    file = drafted(tmp_path, duck.address, fresh=True)
    assert "# countries has no column of times" in file.read_text()
    with serving("watch", file, fresh=True) as server:

        def windows():
            monitors = server.http.get("/v1/monitors").json()["monitors"]
            pages = (server.http.get(f"/v1/monitors/{x['name']}/windows") for x in monitors)
            return [len(page.json()["windows"]) for page in pages]

        wait_for(lambda: windows() == [20] * 3)
        assert server.http.get("/ui/overview").json()["counts"] == {"learning": 3}


def test_the_suggested_rules_are_those_that_every_row_has_kept(warehouse, tmp_path):
    rows = orders(0, 20).assign(change=1.0, code=lambda x: x["order_id"] % 1000)
    rows.loc[len(rows) - 1, ["change", "country"]] = -1.0, None
    warehouse.load("orders", rows)
    file = drafted(tmp_path, warehouse.address, "--table", "orders")
    assert read_watch_file(file)[0][0].settings.rules == []
    file.write_text(re.sub(r"# (rules:|  -)", r"\1", file.read_text()))
    assert [rule.model_dump() for rule in read_watch_file(file)[0][0].settings.rules] == [
        {"column": "order_id", "unique": True, "max_missing": 0},
        {"column": "price", "min": 0, "max_missing": 0},
        {"column": "country", "values": ("DE", "FR", "NA")},
        {"column": "change", "max_missing": 0},
        {"column": "code", "min": 0, "max_missing": 0},
    ]


@pytest.mark.parametrize("has_service", [False, True])
def test_a_job_is_told_what_was_judged_and_a_receiver_is_paged_once(duck, tmp_path, has_service):
    history = orders(0, 16)
    duck.load("orders", history.assign(price=history["price"].mask(history.index == 900, -1)))
    (tmp_path / "rules.yaml").write_text("- {column: price, min: 0}")
    file = drafted(tmp_path, duck.address)
    file.write_text(file.read_text() + "    rules: rules.yaml\n")
    (models := tmp_path / "models").mkdir()
    with (
        receiving() as receiver,
        serving("serve", "--models", models, "--notify", receiver.url) as server,
    ):
        place = ["--store", f"sqlite:///{tmp_path}/store.db", "--notify", receiver.url]

        def job(until):
            options = ["--once", "--json", "--fail-on-incident", "--until", until]
            done = run("watch", file, *options, *(["--url", server.url] if has_service else place))
            found = json.loads(done.stdout)["monitors"]["orders"]
            return done.returncode, len(found["windows"]), len(found["incidents"])

        assert job("2024-01-17") == (0, 16, 1)
        duck.load("orders", orders(16).replace({"price": {orders(16)["price"][0]: -3}}))
        assert [job("2024-01-18"), job("2024-01-18T09:00")] == [(1, 1, 1), (1, 0, 1)]
        (event,) = wait_for(lambda: receiver.taken)
        assert (event["event"], event["incident"]["kind"]) == ("incident.opened", "rule")


def test_a_password_is_in_no_file_answer_or_log(postgres, tmp_path):
    (warehouse := PostgresDatabase(postgres.new_database())).load("orders", orders(0, 15, 40))
    address = warehouse.address.replace("osdre@", f"osdre:{PASSWORD}@")
    assert read_watch_file(drafted(tmp_path, address))[0][0].address.text == warehouse.address

    env = os.environ | {"OSDRE_WAREHOUSE": address}
    file = drafted(tmp_path, address, env=env)
    assert "source: ${OSDRE_WAREHOUSE}" in file.read_text()
    done = run("watch", file, "--once", cwd=tmp_path, env=env)
    assert "windows judged: 15" in done.stdout

    env["OSDRE_WAREHOUSE"] = down = re.sub(r":\d+/", f":{free_port()}/", address)
    runs = run("watch", file, "--once", "--json", cwd=tmp_path, env=env), run("init", down)
    assert "refused" in runs[0].stdout
    told = "".join(each.stdout + each.stderr for each in runs)
    assert not re.search("s3cr|p#ss|w%rd", told + (tmp_path / "osdre.db").read_text("latin-1"))


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        (f"postgresql://me:{PASSWORD}@db:5432/shop", "postgresql://me:***@db:5432/shop"),
        (
            "trino://db:8080/a?user=me@x.org&access_token=abc",
            "trino://db:8080/a?user=me@x.org&access_token=***",
        ),
        (
            "postgresql://me:pw@db/a?application_name=a@b",
            "postgresql://me:***@db/a?application_name=a@b",
        ),
        ("data/orders.duckdb", "data/orders.duckdb"),
    ],
)
def test_an_address_is_shown_without_its_secrets(given, shown):
    assert str(Address(given)) == shown


@pytest.mark.parametrize(
    "given",
    [
        "host=db password=s3cret dbname=shop",
        "jdbc:postgresql://me:s3cret@db/shop",
        "'postgresql://me:s3cret@db/shop'",
        "postgresql:/me:s3cret@db/shop",
        "me:s3cret@db/shop",
    ],
)
def test_a_source_that_is_no_address_is_not_repeated(given):
    with pytest.raises(OsdreError, match="neither a path") as refusal:
        connect(Address(given))
    assert "s3cret" not in str(refusal.value)


GOOD = """monitors:
  orders:
    source: shop.duckdb
    table: orders
    columns: {time: at}
"""


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (GOOD + "    window_second: 60", 6, "try window_seconds"),
        (GOOD + "    window_rows: 500", 6, "read by periods"),
        (GOOD + "    query: SELECT 1", 6, "not both"),
        (GOOD + "    timezone: Mars", 6, "not a time zone"),
        (
            GOOD + "    rules:\n      - {column: a, min: 0}\n      - {column: a, pattern: (}",
            8,
            "RE2",
        ),
        (GOOD + "    rules: absent.yaml", 6, "absent.yaml"),
        (GOOD + "  orders: {}", 6, "on line 2 too"),
        (GOOD.replace("time:", "tim:"), 5, "tim"),
        (GOOD.replace("{time: at}", "{}"), 5, "dates its rows"),
        (GOOD.replace("shop.duckdb", "${OSDRE_UNSET}"), 3, "no OSDRE_UNSET"),
        (GOOD.replace("shop.duckdb", "!!python/object/apply:os.getpid []"), 3, "tag"),
        ("", 1, "monitors"),
    ],
)
def test_a_mistake_in_the_file_is_refused_with_its_line(tmp_path, text, line, words):
    (file := tmp_path / "watch.yaml").write_text(text)
    with pytest.raises(InputError, match=rf"watch.yaml, line {line}: .*{words}"):
        read_watch_file(file)


def test_nothing_changes_for_a_file_whose_last_monitor_has_a_mistake(tmp_path):
    (tmp_path / "watch.yaml").write_text(GOOD + "  more: {source: x, late_days: -1}")
    done = run("watch", "watch.yaml", "--once", cwd=tmp_path)
    assert (done.returncode, "line 6" in done.stderr) == (2, True)
    assert not (tmp_path / "osdre.db").exists()
