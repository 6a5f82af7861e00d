from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from osdre.profiles.periods import Periods

HOUR, DAY = 3600, 86_400


def windows(zone, seconds, day):
    """The local start, and the hours, of each period of a local day."""
    periods, local = Periods(seconds, zone), ZoneInfo(zone)
    times = datetime.fromisoformat(day).timestamp() + np.arange(-2 * DAY, 2 * DAY, 600.0)
    bounds = [periods.bounds(number) for number in np.unique(periods.numbers(times))]
    starts = [(datetime.fromtimestamp(a, local), (b - a) / HOUR) for a, b in bounds]
    return [(f"{start:%H:%M}", hours) for start, hours in starts if f"{start:%F}" == day]


@pytest.mark.parametrize(
    ("zone", "day", "start", "hours"),
    [
        ("America/New_York", "2024-03-10", "00:00", 23),
        ("America/New_York", "2024-11-03", "00:00", 25),
        ("America/Havana", "2024-11-03", "00:00", 25),  # whose midnight comes twice
        ("America/Havana", "2024-03-10", "01:00", 23),  # or not at all
        ("Asia/Kolkata", "2024-06-01", "00:00", 24),
    ],
)
def test_a_day_ends_at_local_midnight(zone, day, start, hours):
    assert windows(zone, DAY, day) == [(start, hours)]


def test_shorter_periods_follow_the_local_clock():
    assert windows("Asia/Kolkata", HOUR, "2024-06-01") == [(f"{h:02}:00", 1) for h in range(24)]
    autumn = windows("Europe/Paris", HOUR, "2024-10-27")
    assert (len(autumn), autumn[2:4]) == (25, [("02:00", 1)] * 2)
    quarters = [("00:00", 7), ("06:00", 6), ("12:00", 6), ("18:00", 6)]
    assert windows("Europe/Paris", 6 * HOUR, "2024-10-27") == quarters


@pytest.mark.parametrize("zone", ["UTC", "America/Santiago", "Australia/Lord_Howe", "Pacific/Apia"])
@pytest.mark.parametrize("seconds", [700, HOUR, 5400, DAY, 7 * DAY])
def test_every_time_lies_within_its_periods_bounds(zone, seconds):
    periods, times = Periods(seconds, zone), np.arange(1.314e9, 1.335e9, 1800)
    numbers, places = np.unique(periods.numbers(times), return_inverse=True)
    start, end = np.array([periods.bounds(number) for number in numbers])[places].T
    assert (np.diff(places) >= 0).all()
    assert ((start <= times) & (times < end)).all()
