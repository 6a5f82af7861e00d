"""Monthly windows of weather, against ordered models of the years before them."""

import pandas as pd

import osdre
from benchmarks.common import data_file, print_table
from benchmarks.monitoring import monitoring

CALENDAR = ["No", "year", "month", "day", "hour"]


def measure():
    noaa = pd.read_csv(data_file("noaa_weather.csv"))
    beijing = pd.read_csv(data_file("beijing_pm25.csv")).drop(columns=CALENDAR)
    cases = {"NOAA": (noaa, 365, 10, 5), "Beijing": (beijing, 24 * 365, 3, 2)}
    for name, (table, year, before, after) in cases.items():
        model = osdre.baseline(table[: before * year], ordered=True)
        with monitoring(model, window_rows=year // 12) as ingest:
            answer = ingest(table[before * year : (before + after) * year])
        drifted = sum(window.drifted for window in answer.windows)
        yield name, before, len(answer.windows), drifted, len(answer.alarms)


if __name__ == "__main__":
    print_table(["Table", "Reference years", "Windows", "Drifted", "Alarms"], measure())
