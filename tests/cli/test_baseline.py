"""Training on a monitor's rows, and moving the monitor to the new model."""

import logging
import resource
import shutil
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest

import osdre
from osdre import example
from osdre.cli import application
from osdre.client import monitor_schema
from osdre.model.bundle import Bundle
from osdre.monitors.retraining import retained
from osdre.monitors.retraining.remote import Address, monitor_address
from osdre_training import fit
from osdre_training.fit import MIN_ROWS
from tests.postgres import free_port
from tests.processes import run, serving
from tests.streams import refusal

KEY = "open-sesame"
SETTINGS = {"window_rows": 150, "false_alarm_rows": 5000, "min_kl": 0.05, "retain_rows": 900}


def sales(start, stop, shift=0):
    """`serial` looks like a counter, and `shop` like a number."""
    rng, rows = np.random.default_rng(start), np.arange(start, stop)
    price = rng.normal(shift, 1, len(rows))
    return pa.table(
        {
            "id": rows,
            "at": pa.array(1_700_000_000 + 60 * rows, pa.timestamp("s")),
            "price": price,
            "shop": rng.choice([10, 20, 30], len(rows)),
            "serial": rng.permutation(400)[: len(rows)],
            "vector": rng.normal(size=(len(rows), 2)).tolist(),
            "returned": price > 0,
        }
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    options = {"categorical": ["shop"], "numeric": ["serial"], "time": "at"}
    osdre.baseline(sales(0, 400), ignore=["id"], outcome=["returned"], **options).save(
        folder / "sales"
    )
    fit(sales(0, 60).select(["price"]), steps=1, progress=False).save(folder / "tiny")
    osdre.baseline(sales(0, 120).select(["price"])).save(folder / "prices")
    for name in ("example", "broken"):
        shutil.copytree(example.BUNDLE, folder / name)
    (folder / "broken/model.onnx").write_bytes(b"cut short")
    return folder


@pytest.fixture(scope="module")
def server(folder):
    with serving("serve", "--models", folder, env={"OSDRE_API_KEY": KEY}) as running:
        yield running


@pytest.fixture
def client(server, monkeypatch):
    monkeypatch.setenv("OSDRE_API_KEY", KEY)
    with osdre.Client(server.url, retry_seconds=0) as client:
        yield client
        for monitor in client.monitors():
            client.delete_monitor(monitor.name)


@pytest.fixture
def url(server, client):
    """Of the monitor "m", whose 600 rows change at row 300."""
    client.put_monitor("m", "sales", **SETTINGS)
    client.ingest("m", pa.concat_tables([sales(400, 700), sales(700, 1000, shift=4)]))
    return f"{server.url}/v1/monitors/m"


def command(*arguments):
    """In this process, which has torch loaded already."""
    application()([*map(str, arguments)], standalone_mode=False)


@pytest.fixture
def train(tmp_path, caplog):
    caplog.set_level(logging.INFO, "osdre")

    def train(reference, *options, out=tmp_path / "new"):
        command("train", "--reference", reference, *options, "--out", out, "--steps", 1)
        return Bundle.load(out)

    return train


def kinds(bundle):
    return {column.group: column.kind for column in bundle.manifest.columns}


def everything(client):
    return client.monitor("m"), client.windows("m"), client.alarms("m"), client.rows("m")


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("http://h:1/v1/monitors/m", Address("http://h:1", "m", -1)),
        ("http://h/v1/monitors/rows/", Address("http://h", "rows", -1)),
        ("https://u:p@h/a/b/v1/monitors/m/rows/?after=7", Address("https://u:p@h/a/b", "m", 7)),
        ("http://[::1]:1/v1/monitors/%C3%A9%20%3F%25@", Address("http://[::1]:1", "é ?%@", -1)),
        ("exports/past.csv", None),
    ],
)
def test_addresses(text, address):
    assert monitor_address("reference", text) == address


def test_a_new_baseline_under_the_same_name(url, client, server, folder, train, caplog, capsys):
    out = shutil.copytree(folder / "sales", folder / "retrained")
    client.rebase("m", "retrained")
    before, windows, (alarm,), rows = everything(client)
    assert alarm.change_row == pytest.approx(300, abs=5)

    bundle = train(url, "--since-change", "--ignore", "id", out=out)
    assert bundle.manifest.columns[2:] == Bundle.load(folder / "sales").manifest.columns[2:]
    assert (kinds(bundle)["shop"], bundle.manifest.time) == ("categorical", "at")
    prices = rows["price"].to_numpy()[alarm.change_row :]
    np.testing.assert_array_equal(bundle.reference_rows().values[:, 0], prices)
    assert f"from row {alarm.change_row} to row 599" in caplog.text
    assert 'will not estimate "returned"' in caplog.text
    assert "lies among them" not in caplog.text
    assert "normal again" not in caplog.text

    for words in ("from row 600.", "already."):
        command("rebase", out, "--url", server.url, "--monitor", "m")
        assert capsys.readouterr().out.endswith(f"version {bundle.version}, {words}\n")
    after, *history = everything(client)
    assert after == before.model_copy(
        update={"version": bundle.version, "warnings": after.warnings}
    )
    assert after.model_dump(include=set(SETTINGS)) == SETTINGS
    assert history == [windows, [alarm], rows]
    answer = client.ingest("m", sales(1000, 1300, shift=4))
    assert (answer.alarms, [window.drifted for window in answer.windows]) == ([], [False, False])


def test_options_win_and_a_change_among_the_rows_is_named(url, client, train, caplog):
    bundle = train(f"{url}/rows?after=99", "--numeric", "SHOP", "--ignore", "vector")
    assert kinds(bundle) == {"price": "numeric", "shop": "numeric", "serial": "numeric"}
    assert len(bundle.reference_rows().values) == 500
    assert f"lies among them, at row {client.alarms('m')[0].change_row}," in caplog.text
    assert not any(KEY.encode() in x or b"127.0.0.1" in x for x in bundle.files.values())


def test_a_baseline_of_a_monitor_knows_what_its_senders_send(server, client, folder, tmp_path):
    def daily(start, stop):
        return sales(start, stop).set_column(1, "at", [np.arange(start, stop) + 45_000])

    osdre.baseline(daily(0, 200).rename_columns({"at": "day"}), time="day").save(folder / "daily")
    client.put_monitor("m", "prices")
    client.rebase("m", "daily")
    client.ingest("m", daily(200, 400).rename_columns({"at": "day"}))
    command("baseline", "--reference", f"{server.url}/v1/monitors/m", "--out", tmp_path)
    client.rebase("m")
    old = Bundle.load(folder / "daily").manifest
    for new in (Bundle.load(tmp_path).manifest, monitor_schema(client, "m")):
        assert (new.kind, new.time, new.time_unit) == ("baseline", "day", "days")
        assert {*new.left_out} == {*old.left_out} > {"day"}


def test_a_drift_that_has_passed_is_named(url, client, caplog):
    client.ingest("m", sales(1000, 1300))
    retained.fetch(monitor_address("reference", url), "reference", since_change=True)
    assert f"normal again by row {client.alarms('m')[0].resolved_row}," in caplog.text


def test_as_target_it_types_the_file_and_keeps_its_outcome(url, train, tmp_path):
    pyarrow.csv.write_csv(sales(0, 400).drop_columns("vector"), tmp_path / "past.csv")
    bundle = train(tmp_path / "past.csv", "--target", url, "--since-change")
    manifest = bundle.manifest
    assert kinds(bundle) == {"price": "numeric", "shop": "categorical", "serial": "numeric"}
    assert (manifest.kind, manifest.time, manifest.outcomes[0].name) == ("pair", "at", "returned")


def test_rows_that_lack_a_column_or_a_time(server, client, train, caplog):
    name = "é ?#%"
    client.put_monitor(name, "prices")
    client.ingest(name, sales(0, 130))
    client.rebase(name, "sales")
    client.ingest(name, sales(130, 250))
    client.ingest(name, sales(250, 370).drop_columns("at"))
    address = f"{server.url}/v1/monitors/{quote(name)}/"
    bundle = train(address)
    assert len(bundle.reference_rows().values) == 240
    assert (bundle.manifest.time, bundle.manifest.ordered) == (None, True)
    assert "rows before 130 are left out" in caplog.text

    client.rebase(name, "prices")  # which can read them all
    bundle = train(address)
    assert (bundle.manifest.names, len(bundle.reference_rows().values)) == (["price"], 370)


@pytest.mark.parametrize("settings", [{"window_rows": 100}, {"window_seconds": 6000}])
def test_rows_are_left_out_up_to_a_move_within_a_window(server, client, folder, settings, caplog):
    narrow = sales(0, 400).select(["at", "price"])
    osdre.baseline(narrow, time="at").save(folder / "dated")
    client.put_monitor("m", "sales", **settings)
    client.ingest("m", sales(0, 350))
    client.rebase("m", "dated")
    client.ingest("m", sales(350, 680).select(["at", "price"]))
    client.rebase("m", "sales")
    client.ingest("m", sales(680, 1000))
    found = retained.fetch(Address(server.url, "m", -1), "reference", since_change=False)
    assert (found.start, len(found.table), found.table["shop"].null_count) == (680, 320, 0)
    assert "rows before 680 are left out" in caplog.text


def test_a_rebase_is_not_taken_for_the_end_of_a_drift(url, client, caplog):
    client.ingest("m", sales(1000, 1100, shift=4))
    client.rebase("m")
    (window,) = client.flush("m").windows
    assert (window.drifted, window.end_row) == (False, client.alarms("m")[0].resolved_row)
    retained.fetch(monitor_address("reference", url), "reference", since_change=True)
    assert "normal again" not in caplog.text


def test_a_rebase_on_a_file(url, server, client, tmp_path, capsys):
    client.put_monitor("m", "prices", **SETTINGS)
    prices = sales(2000, 2400, shift=9)["price"].to_pylist()
    lines = ["price", *(f'"{price:.3f}"'.replace(".", ",") for price in prices)]
    (file := tmp_path / "training").write_text("\n".join(lines), "utf-16")
    arguments = "rebase", "--url", server.url, "--monitor", "m", "--reference", file
    for words in ("from row 600.", "already."):
        command(*arguments, "--format", "csv", "--encoding", "utf-16", "--decimal", ",")
        version = client.monitor("m").version
        assert capsys.readouterr().out.endswith(f"400 rows, version {version}, {words}\n")
    answer = client.ingest("m", sales(1000, 1300, shift=9).select(["price"]))
    assert [window.drifted for window in answer.windows] == [False, False]
    for more in (["prices"], ["--since-row", 0]):
        with pytest.raises(osdre.OsdreError, match="leave out MODEL and --since-row"):
            command(*arguments, *more)


def test_a_replay_counts_a_revised_window_once(server, client, tmp_path, capsys):
    """The rows are a minute apart, so the file has late rows for two windows of 100."""
    client.put_monitor("m", "sales", window_seconds=6000)
    rows = sales(67, 367)
    client.ingest("m", rows, replay=True)
    pyarrow.parquet.write_table(rows[:200], tmp_path / "late.parquet")
    command(
        "replay",
        tmp_path / "late.parquet",
        "--url",
        server.url,
        "--monitor",
        "m",
        "--batch-rows",
        25,
    )
    assert [window.revision > 1 for window in client.windows("m")] == [True, True]
    assert "Windows closed: 2," in capsys.readouterr().out


def test_refusals(url, server, client, train, monkeypatch):
    client.put_monitor("none", "example", retain_rows=0)
    nowhere, none = f"127.0.0.1:{free_port()}", f"{server.url}/v1/monitors/none"
    for arguments, words in [
        ([f"{url}?after=449"], "at least 200 rows.* retains 150 from row 450 on"),
        ([f"{url}?after=999"], "retains 0 from row 1,000 on"),
        ([url, "--target", f"{url}?after=559"], "target needs at least 50 rows.* retains 40"),
        ([none], "at least 100 rows.* raise its retain_rows"),
        ([none, "--since-change"], "has raised none"),
        (["past.csv", "--since-change"], "give its address"),
        ([f"{url}x"], 'no monitor "mx"; choose from "m".* "none"'),
        ([url, "--outcome", "returned"], "retains no outcomes"),
        ([url, "--numeric", "id"], 'does not retain "id"'),
        ([f"{url}?key=hunter2"], "OSDRE_API_KEY"),
        ([f"http://me:hunter2@{nowhere}/v1/monitors/m"], f"no answer from {nowhere}"),
        ([f"http://me:hunter2@{nowhere}"], "a monitor's address"),
        ([f"http://me:hunter2/@{nowhere}/v1/monitors/m"], "percent-encoded"),
        ([f"me:hunter2@{nowhere}/v1/monitors/m"], "http://"),
        (["http://127.0.0.1:hunter2/v1/monitors/m"], "not valid"),
    ]:
        with pytest.raises(osdre.OsdreError, match=words) as caught:
            train(*arguments)
        assert "hunter2" not in str(caught.value)
    with monkeypatch.context() as patch:
        patch.delenv("OSDRE_API_KEY")
        with pytest.raises(osdre.OsdreError, match="set OSDRE_API_KEY"):
            train(url)


def test_a_refusal_is_one_line_and_status_2(url, tmp_path):
    result = run("train", "--reference", f"{url}x", "--out", tmp_path / "new")
    assert (result.returncode, result.stderr) == (
        2,
        'error: there is no monitor "mx"; choose from "m"\n',
    )


def test_the_fewest_rows_of_a_target_are_those_of_training():
    assert retained.MIN_ROWS["target"] == (MIN_ROWS, MIN_ROWS)


def test_a_failed_change_leaves_the_monitor_as_it_was(url, client, server):
    client.ingest("m", sales(1000, 1040, shift=4))  # an open window, beside the open alarm
    before = everything(client)
    assert before[0].state == "drifting"
    for model, version, code in [
        ("absent", None, "unknown_model"),
        ("prices", "0123456789abcdef", "unknown_model"),
        ("sales", None, "unknown_model"),
        ("broken", None, "broken_bundle"),
        ("tiny", None, "too_few_rows"),
    ]:
        with refusal(code):
            client.rebase("m", model, version=version, wait_seconds=0)
        assert everything(client) == before
    with refusal("unknown_monitor"):
        client.rebase("other", "prices")

    if hasattr(resource, "prlimit"):  # a full disk
        pid, unlimited = server.process.pid, resource.RLIM_INFINITY
        limits = resource.prlimit(pid, resource.RLIMIT_FSIZE, (1, unlimited))
        try:
            with refusal("store_unavailable"):
                client.rebase("m", "prices")
        finally:
            resource.prlimit(pid, resource.RLIMIT_FSIZE, limits)
    assert everything(client) == before
    (window,) = client.ingest("m", sales(1040, 1150, shift=4)).windows
    assert (window.start_row, window.rows, window.version) == (600, 150, before[0].version)

    assert client.rebase("m", "prices").state == "ok"
    ended = {"resolved_row": 750, "resolved_time": window.end_time}
    assert client.alarms("m") == [before[2][0].model_copy(update=ended)]
