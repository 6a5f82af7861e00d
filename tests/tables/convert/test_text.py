"""Which columns are text, and the shape and the words that are read of them."""

import re
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest

from osdre.errors import InputError, TooLargeError
from osdre.tables import as_table, bind, infer_schema
from osdre.tables.convert.text import characters
from osdre.tables.convert.text.characters import SCRIPTS
from osdre.tables.convert.text.shape import MEASURES, shapes
from osdre.tables.convert.text.words import MIN_NAMED_WORD_ROWS, Terms, is_pair, spelled
from osdre.tables.limits import MAX_CELL_BYTES, MAX_WORDED_CHARACTERS
from tests.sentences import sentences, unspaced

ROWS, rng = 300, np.random.default_rng(0)
NAMES = ["".join(rng.choice(list("aeilmnorst"), 6)).title() for _ in range(ROWS + 1)]
HAN = "我的卡还没有到请问什么时候可以转账失败为"
TEXTS = {
    "questions": sentences(ROWS, rng),
    "shouted": [text.upper() for text in sentences(ROWS, rng)],
    "queries": [f"cheap {name.lower()} for sale" for name in NAMES[:ROWS]],
    "templates": [f"the parcel came {i % 150} days later than promised" for i in range(ROWS)],
    "mostly empty": [text if i % 10 == 0 else "" for i, text in enumerate(sentences(ROWS, rng))],
    "Chinese": unspaced(ROWS, rng, HAN),
    "Japanese": unspaced(ROWS, rng, "カードがまだ届いていません送金"),
    "Thai": unspaced(ROWS, rng, "บัตรของฉันยังไม่มาถึง"),
}
LEFT_OUT = {
    "names": [f"{a} van {b}" for a, b in pairwise(NAMES)],
    "Chinese names": ["".join(rng.choice(list(HAN), 3)) for _ in range(ROWS)],
    "addresses": [f"{i} {NAMES[i]} Street, North London, NW{i % 9} 6XE" for i in range(ROWS)],
    "long addresses": [
        f"{i} {NAMES[i]} Luther King Street, Salt Lake City, United States" for i in range(ROWS)
    ],
    "user agents": [
        f"Mozilla/5.0 (iPhone; CPU iPhone OS 17_{i} like Mac OS X) (KHTML, like Gecko) Safari/604.1"
        for i in range(ROWS)
    ],
    "French addresses": [f"{i} rue de la {NAMES[i]}, Paris" for i in range(ROWS)],
    "mail": [f"{name}@example.com" for name in NAMES[:ROWS]],
    "links": [f"https://example.com/how-to-find-my/{name}/now" for name in NAMES[:ROWS]],
}
CATEGORIES = {
    "phrases": np.resize(sentences(30, rng), ROWS),
    "shops": [f"{i % 40} {NAMES[i % 40]} Street, North London, NW1 6XE" for i in range(ROWS)],
}


def cells(*texts):
    return pa.array(texts, pa.large_string())


def words_of(text):
    texts = cells(*[text] * MIN_NAMED_WORD_ROWS)
    hashes = Terms.of(texts).hashes
    return set(spelled(texts, hashes[~is_pair(hashes)]).values())


def test_sentences_are_text_and_nothing_else_is():
    schema, _ = infer_schema(as_table(TEXTS | LEFT_OUT | CATEGORIES))
    assert list(schema.texts) == list(TEXTS)
    assert schema.left_out == tuple(LEFT_OUT)
    assert schema.categorical_names == list(CATEGORIES)
    assert not schema.lists
    assert schema.without_texts().names == schema.names[:2] == list(CATEGORIES)


def test_an_option_settles_the_type():
    table = as_table(
        {"names": LEFT_OUT["names"], "questions": TEXTS["questions"], "n": range(ROWS)}
    )
    assert any('--text "names"' in notice for notice in infer_schema(table)[1])
    schema, _ = infer_schema(table, text=["names", "n"], categorical=["questions"])
    assert (list(schema.texts), schema.categorical_names) == (["names", "n"], ["questions"])
    assert bind(table, schema).texts["n"][12].as_py() == "12"
    with pytest.raises(InputError, match="not a single value"):
        infer_schema(pa.table({"tags": [["a"], ["b"]]}), text=["tags"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Pay 20 NOW", {"length": 10, "digits": 0.2, "capitals": 0.67, "cut_at": 10}),
        ("Où est ma carte ? « Payé »…", {"garbled": 0, "markup": 0, "unfinished": 1}),
        ("Is 3 < 5, and 5 > 3? R&D asks; fine.", {"markup": 0, "unfinished": 0, "cut_at": 0}),
        ("Где моя VISA карта?", {"script": list(SCRIPTS).index("Cyrillic")}),
        ("カードが届きません", {"script": list(SCRIPTS).index("Chinese or Japanese")}),
        ("👍 100", {"length": 5, "script": 0}),
        *[(text, {"markup": 1}) for text in ("<p>Hi", "a<br/>b", "I&#39;m", "Dear {{name}}")],
        *[
            (text.encode().decode(encoding, "replace"), {"garbled": 1})
            for text in ("café", "it’s", "карта", "我的卡")
            for encoding in ("latin-1", "cp1252", "ascii")
        ],
    ],
)
def test_shape(text, expected):
    found = dict(zip(MEASURES, shapes(cells(text))[0], strict=True))
    assert {name: found[name] for name in expected} == expected


def test_an_empty_text_is_missing_and_a_long_one_is_measured():
    schema, _ = infer_schema(as_table({"m": TEXTS["questions"]}))
    longest = "word " * (MAX_CELL_BYTES // 5 - 1) + "last"
    rows = bind(pa.table({"m": [None, "", "  ", "NULL", longest]}), schema)
    assert np.isnan(rows.values[:4]).all()
    assert rows.values[4, 0] == len(longest)
    assert np.diff(Terms.of(rows.texts["m"]).offsets).tolist() == [0, 0, 0, 0, 2]
    with pytest.raises(TooLargeError, match="the limit is"):
        bind(pa.table({"m": [longest + " too many"]}), schema)


def test_words_are_runs_of_letters_in_lower_case():
    assert words_of("Don’t top-up, ÉLAN!") == {"don't", "top", "up", "élan"}
    assert words_of("卡3没到") == {"卡", "没", "到"}


@pytest.mark.parametrize(
    "private",
    [
        *("john@gmail.com", "<john.doe+a@mail.example>", "张三@公司.cn", "@john"),
        *("https://bank.example/john?q=a", "www.john.example", "john.example", "C:\\john\\doe"),
        *("10.0.0.1", "fe80::abcd:ef", "GB29NWBK60161331926819", "٤٥٦", "(555)call"),
        *("sk_live_abcdef", "ABCD-EFGH-IJKL", "xKqRtbWm", "deadbeefcafe", "k" * 40, "pass=hunter"),
    ],
)
def test_no_piece_of_an_address_a_number_or_a_key_is_a_word(private):
    texts = cells(*[f"use {private} now"] * MIN_NAMED_WORD_ROWS)
    assert set(spelled(texts, Terms.of(texts).hashes).values()) == {"use", "now", "use … now"}


def test_nor_where_a_long_text_is_cut():
    assert words_of("a " * (MAX_WORDED_CHARACTERS // 2 - 2) + "john@gmail.com") == {"a"}


def test_a_word_is_named_only_if_enough_rows_have_it():
    texts = cells(*["rare rare common"] * (MIN_NAMED_WORD_ROWS - 1), "common")
    hashes = Terms.of(texts).hashes
    assert list(spelled(texts, hashes).values()) == ["common"]
    assert "rare" in spelled(texts, hashes, dict.fromkeys(hashes.tolist(), 1)).values()


def test_any_text_is_read_alike_alone_and_among_others(rng, monkeypatch):
    monkeypatch.setattr(characters, "_PIECE_BYTES", 200)
    alphabet = list("ab cD 1.@-'’/\n\té卡ก😀\0İ")
    texts = [None, *("".join(rng.choice(alphabet, size)) for size in rng.integers(1, 20, 150))]
    terms, found = Terms.of(cells(*texts)), shapes(cells(*texts))
    for i, text in enumerate(texts):
        assert terms.take(slice(i, i + 1)).hashes.tolist() == Terms.of(cells(text)).hashes.tolist()
        np.testing.assert_array_equal(found[i], shapes(cells(text))[0])
    names = spelled(cells(*texts * MIN_NAMED_WORD_ROWS), terms.hashes)
    assert names.keys() == set(terms.hashes.tolist())
    assert not re.search(r"[1@./]", "".join(names.values()))
