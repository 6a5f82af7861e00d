import numpy as np
import pytest

from osdre.tables import bind, infer_schema, read_file, read_times

FILES = {
    "adult_train.csv": (32_561, 6, 9, ()),
    "adult_test.csv": (16_281, 6, 9, ()),
    "acs_reference.parquet": (68_785, 5, 15, ("id",)),
    "nyc_taxi.csv": (6_433, 6, 6, ("pickup", "dropoff")),
    "penguins.csv": (344, 4, 3, ()),
    "bike_hourly.csv": (17_379, 15, 0, ("instant", "dteday")),
    "beijing_pm25.csv": (43_824, 10, 1, ("No", "year")),
    "electricity.csv": (45_312, 7, 0, ()),
    "noaa_weather.csv": (18_159, 9, 0, ()),
    "household_power.txt": (37_283, 7, 0, ("Date", "Time")),
}


@pytest.mark.parametrize("name", FILES)
def test_rows_and_kinds_of_columns(data, name):
    schema, _ = infer_schema(read_file(data / name))
    rows = bind(read_file(data / name, schema), schema)
    kinds = [len(schema.positions(kind)) for kind in ("numeric", "categorical")]
    assert (len(rows), *kinds, schema.left_out) == FILES[name]
    assert not rows.unseen


@pytest.mark.parametrize("rows", [100, 300, 1_000])
def test_a_small_reference_keeps_its_measurements(data, rows):
    for name in ("adult_train.csv", "nyc_taxi.csv"):
        assert infer_schema(read_file(data / name)[:rows])[0].left_out == FILES[name][-1]


def test_day_first_dates(data):
    days = np.unique(read_times(read_file(data / "household_power.txt"), "Date"))
    assert (np.diff(days) == 86_400).all()
