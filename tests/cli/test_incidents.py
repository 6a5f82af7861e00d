"""From a backtest to a first page, as an operator would go."""

import json
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

import osdre
from osdre import example
from tests.processes import run, serving, wait_for
from tests.receiver import receiving

START = datetime(2024, 1, 1, tzinfo=UTC)


def traffic(hours, cents=""):
    table = example.traffic(START, hours, np.random.default_rng(hours.start), cents)
    return table.take(np.arange(0, len(table), 20))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A model, and six weeks of the past, of which one day is broken."""
    folder = tmp_path_factory.mktemp("shop")
    parts = traffic(range(840)), traffic(range(840, 864), "FR"), traffic(range(864, 1008))
    pyarrow.csv.write_csv(pa.concat_tables(parts), folder / "past.csv")
    osdre.baseline(traffic(range(336)), time="at", by=["country"]).save(folder / "models/shop")
    return folder


def backtest(folder, *options, **more):
    settings = "--window-seconds", 86400, "--false-incident-windows", 1000
    return run("backtest", "models/shop", "past.csv", *settings, *options, cwd=folder, **more)


def test_a_backtest_lists_the_pages_of_the_past(folder):
    done = backtest(folder, "--fail-on-incident", fresh=True)
    assert (done.returncode, done.stdout.split(" in ")[0]) == (1, "1 incident")
    assert "2024-02-05 00:00   values   amount, country FR: median" in done.stdout

    done = backtest(folder, "--json", "--fail-on-incident", "--mute", '{"column": "amount"}')
    found = json.loads(done.stdout)
    assert (done.returncode, len(found["windows"]), found["incidents"][0]["muted"]) == (0, 42, True)
    assert found["windows"][35]["incidents"] == found["incidents"]


@pytest.mark.parametrize(
    ("option", "value", "named"),
    [
        ("--timezone", "Mars/Olympus", "Mars/Olympus"),
        ("--mute", '{"kind": "stuk"}', "stuk"),
        ("--mute", '{"column": "price"}', "price"),
        ("--mute", "amount", "not JSON"),
        ("--window-rows", 3, "window_rows"),
    ],
)
def test_a_bad_setting_is_named(folder, option, value, named):
    done = backtest(folder, option, value)
    assert (done.returncode, named in done.stderr, done.stdout) == (2, True, "")


def test_a_backtest_without_times_has_windows_of_rows(model, rng):
    with pytest.raises(osdre.OsdreError, match="no time column"):
        model.backtest(example.orders(100, rng), window_seconds=60)
    frame = model.backtest(example.orders(250, rng), window_rows=100).to_pandas()
    assert (frame["rows"].tolist(), frame["incidents"].tolist()) == ([100, 100, 50], [[]] * 3)
    assert model.backtest(example.orders(0, rng)).windows == []


def test_a_warmed_monitor_pages_for_tonight_and_can_be_answered(folder):
    with (
        receiving() as receiver,
        serving("serve", "--models", folder / "models", "--notify", receiver.url) as server,
        osdre.Client(server.url) as client,
    ):

        def command(*words, **options):
            done = run(*words, "--url", server.url, "--monitor", "m", **options)
            assert done.returncode == 0, done.stderr
            return done.stdout

        def told():
            return [(b["event"], b["incident"]["id"]) for b in receiver.taken if "incident" in b]

        def paging():
            lines = server.http.get("/metrics").text.splitlines()
            return [line for line in lines if line.startswith("osdre_incidents_open")]

        client.put_monitor("m", "shop", window_seconds=86400, false_incident_windows=1000)
        assert "amount, country FR" in command("replay", folder / "past.csv")
        client.ingest("m", traffic(range(1008, 1032)))
        client.ingest("m", traffic(range(1032, 1065), "DE"))  # and enough of the next day to end it
        assert wait_for(told) == [("incident.opened", 2)]
        assert paging() == ['osdre_incidents_open{column="amount",kind="values",monitor="m"} 1.0']

        muted = command("mute", "--segment", "country=DE", "--hours", 1, fresh=True)
        assert (muted.startswith('Muted: all incidents in country "DE"'), paging()) == (True, [])
        client.put_monitor("m", "shop", window_seconds=86400, false_incident_windows=1000)
        assert command("mute") == muted
        assert command("mute", "--segment", "country=DE", "--lift") == "Nothing is muted.\n"
        assert command("mute") == "Nothing is muted.\n"
        vague = run("mute", "--hours", 1, "--url", server.url, "--monitor", "m")
        assert (vague.returncode, "--all" in vague.stderr) == (2, True)
        assert command("mute", "--all") == "Muted: all incidents\n"
        assert command("mute", "--all", "--lift") == "Nothing is muted.\n"
        (listed,) = json.loads(command("incidents", "--open", "--json"))["incidents"]
        assert (listed["id"], listed["muted"]) == (2, False)
        assert "(open, acknowledged, \\x1bon it)" in command(
            "acknowledge", 2, "--note", "\x1bon it"
        )
        assert paging() == []
        assert client.acknowledge("m", 2, expected=True).ending == "expected"
        assert command("incidents").endswith("Open: 0.\n")
        wait_for(lambda: told() == [("incident.opened", 2), ("incident.resolved", 2)])


def test_planted_faults_lead_with_what_would_be_missed(folder):
    pyarrow.csv.write_csv(traffic(range(24 * 24)), folder / "short.csv")
    command = "backtest", "models/shop", "short.csv", "--window-seconds", "86400", "--plant-faults"
    command += "--mute", '{"column": "amount"}'
    found = json.loads(run(*command, "--json", cwd=folder).stdout)["sensitivity"]
    assert {"column": "amount", "fault": "5% missing", "tried": 1, "caught": 0} in found

    lines = [line.split() for line in run(*command, cwd=folder).stdout.splitlines()]
    first = lines.index(["Column", "Missed", "fault", "Caught"]) + 2
    assert (lines[first][0], lines[first][-3:]) == ("amount", ["0", "of", "1"])
    missed = sum(each["caught"] < each["tried"] for each in found)
    assert sum(line[-2:-1] == ["of"] for line in lines[first:]) == missed
