"""Drift in a column of text, as a user asks for it."""

import io
import re
from functools import cache

import numpy as np
import pandas as pd
import pytest

import osdre
from osdre.drift.testing.bunches import copies
from osdre.errors import InputError
from osdre.tables.read import pieces, samples
from tests.sentences import NEW_TOPIC, sentences, unspaced

SPANISH = [
    "dónde",
    "está",
    "mi",
    "tarjeta",
    "quiero",
    "saber",
    "por",
    "qué",
    "falla",
    "el",
    "pago",
    "hoy",
]
FAULTS = {
    "topic": (0.05, lambda text, _: text + NEW_TOPIC, r'"\w+", "\w+", "\w+" 0% → 5%'),
    "Spanish": (
        1,
        lambda _, rng: " ".join(rng.choice(SPANISH, 9)) + "?",
        r'mostly new words \(".+"\) 0% → 100%, as in another language',
    ),
    "all cut": (1, lambda text, _: text[:20], r"median length \d\d → 20, as if cut short"),
    "some cut": (0.04, lambda text, _: text[:20], "cut short at 20 characters 0% → 4%"),
    "decoded": (0.04, lambda text, _: text.replace("e", "Ã©"), "wrongly decoded 0% → 4%"),
    "markup": (0.04, lambda text, _: f"<p>{text}</p>", "with markup 0% → 4%"),
    "script": (0.04, lambda *_: "Где моя карта?", "in Cyrillic script 0% → 4%"),
    "message": (
        0.04,
        lambda *_: "Upstream timeout, retry later.",
        r'one repeated text \("\w+", "\w+"\) 0% → 4%',
    ),
    "empty": (0.04, lambda *_: "", "missing 0% → 4%"),
    "vanished": (1, lambda text, _: text.replace("parcel", "refund"), r'"parcel" 1\d% → 0%'),
}


def table(rows, rng):
    return {"message": sentences(rows, rng), "amount": rng.normal(size=rows)}


def broken(columns, share, change, rng):
    texts, count = columns["message"].copy(), round(share * len(columns["message"]))
    texts[:count] = [change(text, rng) for text in texts[:count]]
    return columns | {"message": texts}


def with_topic(columns, share=0.08):
    return broken(columns, share, FAULTS["topic"][1], None)


@cache
def model():
    return osdre.baseline(table(2000, np.random.default_rng(1)))


def test_unchanged_windows_do_not_drift(rng):
    drifts = [model().drift(table(500, rng)) for _ in range(25)]
    assert sum(drift.p_value < 0.05 for drift in drifts) <= 4
    assert sum(drift.drifted for drift in drifts) <= 1
    assert np.median([drift.kl for drift in drifts]) < 0.005


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_found_named_and_blamed(fault, rng):
    share, change, words = FAULTS[fault]
    drift = model().drift(broken(table(500, rng), share, change, rng))
    assert drift.drifted
    assert [column.name for column in drift.columns] == ["message", "amount"]
    assert re.fullmatch(words, drift.columns[0].change)
    assert max(drift.blamed_rows[:15]) < share * 500


def test_a_change_in_another_column_is_not_laid_to_the_text(rng):
    drift = model().drift(table(500, rng) | {"amount": rng.normal(1, size=500)})
    assert [(each.name, bool(each.change)) for each in drift.columns] == [
        ("amount", True),
        ("message", False),
    ]


@pytest.mark.parametrize(
    ("rows", "added"), [(19, " Ask Moriarty."), (100, " Ask moriarty@crime.example now.")]
)
def test_rare_words_and_addresses_are_not_named(rows, added, rng):
    drift = model().drift(broken(table(500, rng), rows / 500, lambda text, _: text + added, rng))
    assert drift.drifted
    assert not re.search("moriarty|crime|example", drift.model_dump_json(), re.IGNORECASE)


def test_a_report_without_rows_has_common_words_and_no_text(rng, tmp_path):
    current = broken(table(500, rng), 0.08, lambda text, _: f"{text} Reactivate.", rng)
    current = broken(current, 19 / 500, lambda text, _: f"{text} Moriarty", rng)
    model().drift(current).save_html(path := tmp_path / "report.html", rows=False)
    page = path.read_text().lower()
    assert "reactivate" in page
    assert "moriarty" not in page
    assert not any(text.lower() in page for text in current["message"])


def test_a_bundle_holds_no_text_and_no_rare_word(rng, tmp_path):
    texts = sentences(400, rng)
    texts[:19] += " Moriarty"
    texts[19:90] += " holmes@baker.example"
    osdre.baseline({"message": texts}).save(tmp_path / "m")
    loaded = osdre.load(tmp_path / "m")
    arrays = np.load(io.BytesIO(loaded.files["arrays.npz"]))
    kept = {word for key in arrays if arrays[key].dtype.kind in "SU" for word in arrays[key]}
    assert "parcel" in kept
    assert not re.search("moriarty|holmes|baker| ", "".join(kept))
    assert not re.search("parcel|moriarty", loaded.files["manifest.json"].decode(), re.IGNORECASE)
    assert (loaded.manifest.format_version, model().manifest.format_version) == (3, 3)
    assert osdre.baseline({"x": rng.normal(size=200)}).manifest.format_version == 2


def test_a_language_without_spaces(rng):
    letters = "我的卡还没有到请问什么时候可以转账失败为"
    reference, current = ({"message": unspaced(rows, rng, letters)} for rows in (600, 300))
    chinese = osdre.baseline(reference)
    assert not chinese.drift(current).drifted
    drift = chinese.drift(broken(current, 0.1, lambda text, _: "退款" + text, rng))
    assert re.match('"[退款]', drift.columns[0].change)


def test_bunches_of_copies_and_stock_phrases_are_no_drift(rng):
    stock = sentences(5, rng)

    def retried(texts):
        bunches = sentences(texts, rng).repeat(rng.geometric(0.3, texts))
        return {"message": rng.permutation(np.r_[bunches, rng.choice(stock, texts)])}

    bunched = osdre.baseline(retried(500))
    assert sum(bunched.drift(retried(120)).drifted for _ in range(10)) <= 1
    assert bunched.drift(with_topic(retried(120))).drifted
    assert bunched.drift(broken(retried(120), 0.1, FAULTS["message"][1], rng)).drifted


def test_copies_in_the_window_alone_are_no_drift(rng):
    def asked(rows):
        """Each has words of its own, as real texts do."""
        own = ["".join(letters) for letters in rng.choice(list("klmnoprstu"), (3 * rows, 7))]
        return sentences(rows, rng) + [" " + " ".join(own[i::rows]) for i in range(rows)]

    distinct, pool = osdre.baseline({"message": asked(2500)}), asked(600)
    windows = [{"message": rng.choice(pool, 400)} for _ in range(10)]
    assert sum(distinct.drift(each).p_value < 0.01 for each in windows) <= 1
    assert distinct.drift(with_topic(windows[0])).drifted


def test_several_messages_stand_clear_unless_the_other_side_has_such_bunches():
    def side(first, *sizes):
        rows = [*sizes, *[2] * 50, *[1] * 800]
        return np.arange(first, first + len(rows), dtype=np.uint32).repeat(rows)

    def dropped(ours, theirs):
        return [len(rows) for rows in copies(side(1, *ours), side(10_000, *theirs))]

    assert dropped([30, 20], []) == [50, 50]
    assert dropped([30], [40]) == [50, 50]
    assert dropped([30, 20], [40, 25]) == [50 + 48, 50 + 63]


def test_words_that_follow_the_context_are_no_drift_given_it(rng):
    def by_channel(rows, share):
        is_chat = rng.random(rows) < share
        texts = sentences(rows, rng) + np.where(is_chat, " Thanks mate.", " Kind regards.")
        return {"message": texts, "channel": np.where(is_chat, "chat", "mail")}

    given, chats = osdre.baseline(by_channel(1500, 0.4), given="channel"), by_channel(400, 0.95)
    assert not given.drift(chats).drifted
    (column,) = given.drift(with_topic(chats)).columns
    assert re.fullmatch('given the context, ".+" 0% → 8%', column.change)
    with pytest.raises(InputError, match='"message", which holds text'):
        osdre.baseline(chats, given="message")


def test_ordered_rows_in_segments(rng):
    def by_shop(rows):
        return table(rows, rng) | {"shop": np.where(np.arange(rows) < rows / 4, "new", "old")}

    reference = pd.DataFrame(by_shop(2000)).sample(frac=1, random_state=0)
    ordered = osdre.baseline(reference, by="shop", ordered=True)
    current = by_shop(400)
    assert re.fullmatch('".+" 0% → 8%', ordered.drift(with_topic(current)).columns[0].change)
    segment = ordered.drift(broken(current, 0.1, FAULTS["markup"][1], rng)).segments[0]
    assert (segment.value, segment.columns[0].change) == ("new", "with markup 0% → 40%")


def test_a_large_file_is_sampled_with_its_words(rng, tmp_path, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 30_000)
    monkeypatch.setattr(samples, "MAX_ROWS", 500)
    pd.DataFrame(with_topic(table(2000, rng))).to_csv(path := tmp_path / "rows.csv", index=False)
    drift = model().drift(path)
    assert drift.drifted
    assert drift.sampled_rows < drift.rows == 2000
    assert max(drift.blamed_rows[:15]) < 160


def test_rows_to_blame_keep_their_text_and_id_beside_an_embedding(rng, tmp_path):
    def rows(count):
        numbers = {f"x{i}": rng.normal(size=count) for i in range(30)}
        vectors = {"vector": list(rng.normal(size=(count, 8))), "key": np.arange(count) + 70_000}
        return pd.DataFrame(numbers | vectors | {"message": sentences(count, rng)})

    current = rows(200)
    current["vector"] = [each + 3 * (i < 40) for i, each in enumerate(current.vector)]
    drift = osdre.compare(rows(400), current, id="key")
    drift.save_html(path := tmp_path / "report.html")
    first = current.iloc[drift.blamed_rows[0]]
    assert drift.columns[0].name == "vector"
    assert first.message in path.read_text()
    assert str(first.key) in path.read_text()


def test_weights_and_change_points_follow_the_shape(rng):
    before, after = table(300, rng), broken(table(300, rng), 1, lambda text, _: text[:55], rng)
    weights = model().weights(before, after).weights
    is_long = np.array([len(text) > 55 for text in before["message"]])
    assert weights[is_long].mean() < weights[~is_long].mean() / 5
    both = pd.concat(map(pd.DataFrame, (before, after)))
    (point,) = model().changepoints(both).changepoints
    assert abs(point.row - 300) < 10
    assert point.columns[0].name == "message"
