from datetime import date
from zoneinfo import ZoneInfo

import pytest

import osdre


@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Tokyo"])
@pytest.mark.parametrize("written", [lambda day: day, str], ids=["date", "text"])
def test_a_date_is_that_day_in_any_zone(rng, zone, written):
    def rows(days):
        dates = [written(date(2024, 1, day)) for day in days for _ in range(100)]
        return {"day": dates, "x": rng.normal(size=len(dates))}

    model = osdre.baseline(rows(range(1, 8)), time="day")
    windows = model.backtest(rows([20, 21]), window_seconds=86_400, timezone=zone).windows
    assert [each.start_time.astimezone(ZoneInfo(zone)).day for each in windows] == [20, 21]
