import time
from datetime import UTC, date, datetime

import pyarrow as pa
import pytest

from osdre.errors import InputError
from osdre.tables import read_times
from osdre.tables.convert.times import time_unit

MIDNIGHT = datetime(2024, 1, 31, tzinfo=UTC).timestamp()


@pytest.fixture(autouse=True)
def far_from_utc():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "Asia/Tokyo")
        time.tzset()
        yield
    time.tzset()


def times(*cells):
    return read_times(pa.table({"At": list(cells)}), "at").tolist()


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-01-31", "2024/1/31", "2024-01-31 00:00", "2024-01-31T00:00:00.000Z"),
        *("2024-01-31T05:30:00+05:30", "2024-01-30 16:00:00-0800", "2024-01-31 00:00:00 UTC"),
        *("31/01/2024", "31.1.2024 0:00", "1/31/2024 12:00:00 AM", 20240131),
        *(2024013100, 202401310000, "20240131000000", 20240131000000000, "2024-01-31T00"),
        *("20240131T000000Z", "20240131_0000", "20240131T0530+0530", "1/31/2024 12:00\u202fAM"),
        *("31 Jan 2024", "31-JAN-24", "31JAN2024:00:00:00", "January 31st, 2024 at 12:00 a.m."),
        *("31/01/24", "1/31/24 0:00", "31.01.24", "2024-Jan-31", "2024-W05-3"),
        *("Wed, 31 Jan 2024 00:00:00 GMT", "31/Jan/2024:01:00:00 +0100", "Jan 30 2024 7:00 PM EST"),
        *("Wed Jan 31 00:00:00 UTC 2024", "Wed Jan 31 2024 01:00:00 GMT+0100 (CET)"),
        *("2024-01-31 00:00:00,000", "2024-01-31 01:00:00 +0100 CET"),
        *(MIDNIGHT, str(MIDNIGHT), MIDNIGHT * 1e3, int(MIDNIGHT) * 10**9),
        *(date(2024, 1, 31), datetime(2024, 1, 31)),
        datetime.fromisoformat("2024-01-31T09:00+09:00"),
    ],
)
def test_one_instant_however_it_is_written(cell):
    assert times(cell) == [MIDNIGHT]


def test_one_date_settles_the_order_for_the_column():
    assert times("31/01/2024", "01/02/2024") == [MIDNIGHT, MIDNIGHT + 86_400]


@pytest.mark.parametrize(
    ("cells", "problem"),
    [
        (["01/01/2024", "01/02/2024"], "day or the month first"),
        (["31/01/2024", "01/31/2024"], "not a date"),
        (["2024-01-31", "2024-02-30"], "not a date"),
        (["01/01/24", "01/02/24"], "day or the month first"),
        (["2024-01-31", "24/01/30", "24/01/31"], "year first"),
        (["2024-01-31", "Jan-30", "Jan-31"], "a day or a year"),
        (["2024-01-31", "2024-01-31 09:00 IST"], "zone"),
        (["2024-W52", "2024-W53"], "not a date"),
        (["2024-01-31", "soon"], "not a time"),
        (["2024-01-31", "NA"], "missing"),
        ([1.0, float("nan")], "missing"),
    ],
)
def test_doubtful_times_are_refused(cells, problem):
    with pytest.raises(InputError, match=f'"at", row 1: .*{problem}'):
        times(*cells)


def test_cells_that_arrow_does_not_cast_together():
    cells = "2024-01-31", "2024-01-31T01:00+01:00", "2024-01-30T23:59:60.000000000"
    assert times(*cells) == [MIDNIGHT] * 3


def test_a_wrong_date_among_digits_does_not_make_epochs_of_the_rest():
    with pytest.raises(InputError, match='row 20: "20240230093000" is not a date'):
        times(*[20240131093000] * 20, 20240230093000)


def test_a_name_is_enough_to_tell_days_and_months():
    assert read_times(pa.table({"order_date": [45_322.5]}), "order_date") == MIDNIGHT + 43_200
    assert read_times(pa.table({"month": [202402]}), "month") == MIDNIGHT + 86_400


def test_each_epoch_has_the_unit_of_its_own_size():
    assert times(MIDNIGHT, MIDNIGHT * 1e3, MIDNIGHT * 1e9) == [MIDNIGHT] * 3


def test_a_slice_of_timestamps_keeps_its_rows():
    table = pa.table({"at": pa.array([None, 1500, 2500], pa.timestamp("ms", "Asia/Tokyo"))})
    assert read_times(table[1:], "at").tolist() == [1.5, 2.5]
    with pytest.raises(InputError, match="row 0: the time is missing"):
        read_times(table, "at")


def test_no_rows():
    assert times() == []


@pytest.mark.parametrize(
    "cell", ["2024-04", "04/2024", "Apr 2024", "Apr-24", "2024M04", "2024Q2", "Q2 2024", "2024-W14"]
)
def test_a_period_is_its_start(cell):
    assert times(cell) == [datetime(2024, 4, 1, tzinfo=UTC).timestamp()]


@pytest.mark.parametrize("kind", [pa.string(), pa.timestamp("s")])
def test_dates_that_a_spreadsheet_has_turned_into_numbers_keep_their_times(kind):
    reference = pa.table({"at": pa.array(["2024-01-30 00:00:00"]).cast(kind)})
    unit = time_unit(reference, "at")
    for number in 45322.5, 1_706_702_400:
        assert read_times(pa.table({"at": [number]}), "at", unit).tolist() == [1_706_702_400]
    assert time_unit(pa.table({"at": pa.array([45322], pa.timestamp("s"))}), "at") is None
