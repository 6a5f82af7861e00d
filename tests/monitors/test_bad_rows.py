import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from osdre.schemas.monitors import RowPage
from osdre.tables import read_body
from osdre.tables.read.formats.arrow import ARROW, write_arrow
from tests.streams import feed, history, put, timeless

CELLS = {"amount": ["1.5", "abc", "inf", None], "country": ["DE"] * 4}


def parquet(table):
    pq.write_table(table, sink := io.BytesIO())
    return sink.getvalue()


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("text/csv", b"amount,country\n1.5,DE\nabc,DE\ninf,DE\n,DE\n"),
        ("application/json", json.dumps(CELLS | {"amount": [1.5, "abc", {"a": 1}, None]}).encode()),
        (ARROW, bytes(write_arrow(pa.table(CELLS)))),
        ("application/vnd.apache.parquet", parquet(pa.table(CELLS))),
    ],
    ids=["csv", "json", "arrow", "parquet"],
)
def test_bad_cells_and_absent_columns_are_kept_as_missing(monitors, kind, body):
    put(monitors, on_bad_rows="keep")
    monitors.ingest("m", lambda schema: read_body(body, kind, schema))
    rows = monitors.rows("m", RowPage())[0].select(["amount", "items", "country"]).to_pydict()
    assert rows == {"amount": [1.5, None, None, None], "items": [None] * 4, "country": ["DE"] * 4}
    assert monitors.flush("m").windows[0].warnings[1:] == [
        'absent columns count as missing: "account_age_days" in 4 rows; "channel" in 4 rows; '
        '"items" in 4 rows',
        'bad cells count as missing: 2 in "amount", such as "abc"',
    ]


def test_trouble_belongs_to_the_window_of_its_rows(monitors, story):
    amount = [str(number) for number in story["amount"][:300].to_pylist()]
    amount[120], amount[199] = "first", "second"
    for size in 7, 300:
        put(monitors, str(size), window_rows=100, on_bad_rows="keep")
        feed(monitors, story[:300].set_column(0, "amount", pa.array(amount)), size, str(size))
    assert timeless(*history(monitors, "7")) == timeless(*history(monitors, "300"))
    found = [[text for text in w.warnings if "bad" in text] for w in history(monitors, "7")[0]]
    assert found == [[], ['bad cells count as missing: 2 in "amount", such as "first"'], []]


def test_good_rows_are_the_same_whether_bad_ones_are_kept(monitors, story):
    for policy in "keep", "refuse":
        put(monitors, policy, on_bad_rows=policy)
        feed(monitors, story[2000:3000], name=policy)
    assert timeless(*history(monitors, "keep")) == timeless(*history(monitors, "refuse"))
