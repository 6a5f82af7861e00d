"""A column of text in a monitor: its incidents, what is kept of it, and what never leaves."""

import json
from contextlib import closing

import numpy as np
import pyarrow as pa
import pytest
import sqlalchemy as sql

import osdre
from osdre.engines.engine import Engine
from osdre.engines.registry import Registry
from osdre.monitors import footprint
from osdre.monitors.intake import Intake
from osdre.monitors.memory_monitor import MemoryMonitor
from osdre.monitors.service import Monitors
from osdre.monitors.store.database import Database
from osdre.monitors.store.tables import chunks
from osdre.profiles.basis import carried_over
from osdre.schemas.monitors import MonitorSettings
from tests.processes import run, serving, wait_for
from tests.questions import messages
from tests.receiver import receiving
from tests.streams import feed, history, put

DAY, ROWS = 86_400, 400
ERROR = "The upstream server closed the connection."


def day_of(number, texts, **others):
    """Its rows have only a date, which tells none of them apart."""
    dates = np.full(len(texts), 19_723 + number).astype("M8[D]").astype("M8[s]")
    return pa.table({"at": dates, "message": pa.array(texts, pa.string()), **others})


def broken(texts, change, every=16):
    return [text if i % every else change(text) for i, text in enumerate(texts)]


def send(monitor, number, texts):
    table = day_of(number, texts)
    monitor.take(Intake.of(table, monitor.engine.manifest, monitor.state.settings))
    monitor.pass_time((19_724 + number) * DAY)
    return list(monitor.store.incidents.values())


@pytest.fixture(scope="module")
def learnt():
    """A monitor of nothing but text, after four weeks."""
    rng = np.random.default_rng(0)
    reference = pa.concat_tables(day_of(number, messages(ROWS, rng)) for number in range(-5, 0))
    engine = Engine(osdre.baseline(reference, time="at"))
    monitor = MemoryMonitor.new(engine, MonitorSettings(model="", window_seconds=DAY), 0)
    monitor.measures_drift = False
    for number in range(28):
        assert send(monitor, number, messages(ROWS, rng)) == []
    return monitor


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda x: x[:30], "texts cut short"),
        (lambda x: f"“{x}”".encode().decode("latin-1"), "wrongly decoded texts 0% → 6%"),
        (lambda x: "Где моя карта? " * (len(x) % 4 + 1), "texts in Cyrillic script 0% → 6%"),
        (lambda x: f"<p>{x}</p>", "texts with markup 0% → 6%"),
        (lambda x: ERROR, 'one repeated text ("'),
        (lambda x: f"Request {len(x)} has timed out", 'one repeated text ("'),
        (lambda x: f"E_TIMEOUT id={len(x)}", "one repeated text 0% → 6%"),
        (lambda x: f"{x[:-1][::-1]}?", "texts mostly of new words"),
        (lambda x: x.replace(" the ", " reactivated "), '"reactivated" 0% → 6%'),
        (lambda x: " ", "missing 0% → 6%"),
    ],
)
def test_a_fault_is_one_incident_that_says_which_and_ends_with_its_repair(
    learnt, change, words, rng
):
    monitor = learnt.fork()
    for number in 28, 29:
        (incident,) = send(monitor, number, broken(messages(ROWS, rng), change))
    assert incident.column == "message"
    assert incident.change.startswith(f"message: {words}")
    for number in range(30, 33):
        (incident,) = send(monitor, number, messages(ROWS, rng))
    assert incident.ending == "recovered"


def test_texts_that_are_all_cut_are_told_by_their_median(learnt, rng):
    (incident,) = send(learnt.fork(), 28, [text[:19] for text in messages(ROWS, rng)])
    assert incident.change.startswith("message: median length 58 → 19; texts cut short at 19 ")


@pytest.mark.parametrize(
    "text", ["Timeout", "Bad gateway", "Write to jo@example.com, 0171 5550123"]
)
def test_the_words_of_a_repeated_text_never_spell_it_out(learnt, text, rng):
    (incident,) = send(learnt.fork(), 28, broken(messages(ROWS, rng), lambda _: text))
    assert "one repeated text" in incident.change
    assert incident.change.count('"') // 2 <= len(text.split()) // 2
    assert not any(piece in incident.change for piece in ("jo", "example", "0171", "imeout"))


def test_a_word_of_19_rows_is_not_named(learnt, rng):
    texts = messages(ROWS, rng)
    texts[:19] = [f"Zbigniew: {text}" for text in texts[:19]]
    (incident,) = send(learnt.fork(), 28, texts)
    assert "bigniew" not in incident.change


def test_texts_of_one_shape_are_no_repeats_and_a_batch_sent_twice_is(learnt, rng):
    texts = messages(ROWS, rng)
    (incident,) = send(learnt.fork(), 28, texts + texts[:120])
    assert (incident.column, incident.change[:13]) == (None, "repeated rows")


def test_a_basis_keeps_its_words_until_the_language_changes(rng):
    def model(texts, **others):
        return osdre.baseline(pa.table({"message": texts, **others}))

    basis, later = model(messages(600, rng)), messages(500, rng)
    assert carried_over(basis, model(later), ()) is basis
    known = basis.reference_rows().words["message"]
    wider = carried_over(basis, model(later, age=rng.normal(size=500)), ())
    assert np.array_equal(wider.reference_rows().words["message"].terms.hashes, known.terms.hashes)
    foreign = carried_over(basis, model([text[::-1] for text in later]), ())
    words = foreign.reference_rows().words["message"]
    assert (len(words.terms), "tnemyap" in words.names.values()) == (600, True)
    assert Engine(foreign).metrics.layout.metrics != Engine(basis).metrics.layout.metrics


def test_a_backtest_plants_the_faults_of_text(learnt, rng):
    days = pa.concat_tables(day_of(number, messages(1000, rng)) for number in range(24))
    result = learnt.engine.bundle.backtest(days, window_seconds=DAY, plant_faults=True)
    found = {x.fault: x.caught == x.tried for x in result.sensitivity if x.column == "message"}
    assert (len(found), [x for x in found if not found[x]]) == (7, ["20% from other rows"])


def test_whole_texts_are_only_in_example_rows(tmp_path, rng):
    """From a monitor that starts itself, through a fault and a late row, to new baselines."""

    def rows(number, texts):
        ids = [f"{number}-{i}" for i in range(len(texts))]
        table = day_of(number, texts, key=ids, vector=list(rng.normal(size=(len(texts), 4))))
        return [row | {"at": row["at"].isoformat()} for row in table.to_pylist()]

    secret = "<b>Dear Ms Okonkwo, your parcel waits at the harbour.</b>"
    settings = {
        "columns": {"time": "at", "id": "key"},
        "window_seconds": DAY,
        "rules": [
            {"column": "message", "pattern": "[^<]*"},
            {"column": "message", "max_missing": 0.5},
        ],
    }
    (tmp_path / "models").mkdir()
    flags = "--models", tmp_path / "models", "--store", f"sqlite:///{tmp_path}/db"
    with receiving() as receiver, serving("serve", *flags, "--notify", receiver.url) as server:
        http, url = server.http, "/v1/monitors/m"
        http.put(url, json=settings).raise_for_status()
        for number in range(40):
            http.post(f"{url}/rows", json=rows(number, messages(150, rng))).raise_for_status()
        for number, text in enumerate([ERROR, ERROR, secret, secret], 40):
            texts = broken(messages(150, rng), lambda _, text=text: text, 2)
            http.post(f"{url}/rows", json=rows(number, texts)).raise_for_status()
        refused = http.post(f"{url}/rows", json=[rows(44, [""])[0] | {"message": [[secret]]}])
        assert refused.status_code == 422

        incidents = http.get(f"{url}/incidents").json()["incidents"]
        (alarm,) = http.get(f"{url}/alarms").json()["alarms"]
        assert [(x["kind"], x["column"]) for x in incidents] == [
            (kind, "message") for kind in ("values", "rule", "schema")
        ]
        assert [column["name"] for column in alarm["columns"]][:1] == ["message"]
        wait_for(lambda: len(receiver.taken) >= 4)
        told = json.dumps([receiver.taken, incidents, alarm]) + http.get("/metrics").text
        told += server.log.read_text()
        assert "one repeated text" in told
        assert "message[" not in told
        for piece in "upstream server closed", "Dear Ms Okonkwo", "parcel waits":
            assert piece.lower() not in told.lower()

        page = http.get("/ui/incident", params={"monitor": "m", "id": 1}).raise_for_status()
        assert ERROR in page.text
        assert '"40-' in page.text
        window = next(x for x in http.get(f"{url}/windows").json()["windows"] if x["drifted"])
        assert "one repeated text" in window["columns"][0]["change"]
        where = {"monitor": "m", "kind": "window", "key": window["start_row"]}
        blamed = http.get("/ui/blame", params=where).raise_for_status().json()["rows"]
        cells = dict(zip(blamed["columns"], blamed["rows"][0][1], strict=True))
        assert (cells["message"], cells["key"][:3]) == (ERROR, "40-")

        def texts_of_model():
            columns = http.get(f"{url}/model").json()["columns"]
            return {each["part_of"] for each in columns if each.get("measure")}

        done = run("baseline", "--reference", server.url + url, "--out", tmp_path / "new")
        assert done.returncode == 0, done.stderr
        assert list(osdre.load(tmp_path / "new").manifest.texts) == ["message"]
        http.post(f"{url}/rebase", json={"since_row": 3000}).raise_for_status()
        assert texts_of_model() == {"message"}
        http.post(f"{url}/reference", json=rows(0, messages(2000, rng))).raise_for_status()
        assert texts_of_model() == {"message"}


@pytest.fixture
def stored(learnt, tmp_path):
    """A new monitor of text, and its store."""
    learnt.engine.bundle.save(tmp_path / "models/texts")
    (registry := Registry(tmp_path / "models")).load()
    with closing(Database(f"sqlite:///{tmp_path}/db")) as database:
        put(monitors := Monitors(database, registry), model="texts", window_seconds=DAY)
        yield monitors, database


def test_late_texts_are_judged_with_their_day_and_can_be_replaced(stored, rng):
    monitors, _ = stored
    for number in range(3):
        feed(monitors, day_of(number, messages(200, rng)))
    feed(monitors, day_of(0, [ERROR] * 100))
    feed(monitors, day_of(3, messages(200, rng)))
    late = history(monitors)[0][0]
    assert (late.rows, late.columns[0].change[:17]) == (300, "one repeated text")
    monitors.ingest("m", lambda _: day_of(0, messages(200, rng)), replace=late.start_time)
    monitors.flush("m")
    replaced = min(history(monitors)[0], key=lambda window: window.start_time)
    assert (replaced.rows, replaced.drifted) == (200, False)


def test_a_warning_does_not_quote_a_bad_cell_of_text(stored):
    monitors, _ = stored
    put(monitors, "lenient", model="texts", window_seconds=DAY, on_bad_rows="keep")
    for number in range(3):
        day = day_of(number, [""] * 50).set_column(1, "message", [[["Dear Ms Okonkwo"]] * 50])
        feed(monitors, day, name="lenient")
    window = history(monitors, "lenient")[0][0]
    assert 'bad cells count as missing: 50 in "message"' in window.warnings
    assert "Okonkwo" not in window.model_dump_json()


def test_long_texts_count_towards_the_bound_on_retained_bytes(stored, rng, monkeypatch):
    monkeypatch.setattr(footprint, "MAX_KEPT_BYTES", 2**20)
    monkeypatch.setattr(footprint, "_STEP_BYTES", 2**15)
    monkeypatch.setattr(footprint, "_BYTES_PER_RETAINED_ROW", 1)
    monitors, database = stored
    for number in range(8):
        feed(monitors, day_of(number, [f"{text} " * 150 for text in messages(40, rng)]))
    with database.transaction() as connection:
        size = connection.scalar(sql.select(sql.func.sum(sql.func.length(chunks.c.content))))
    assert 2**19 < size < 1.3 * 2**20
