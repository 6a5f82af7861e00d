"""Rows to a false alarm, in whole monitors with windows of 1,000 rows."""

import numpy as np
import pandas as pd

import osdre
from benchmarks.common import data_file, print_table
from benchmarks.monitoring import monitoring
from benchmarks.windows import autoregressive

REFERENCE_ROWS = 20_000
STREAM_ROWS = {1000: 100_000, 100_000: 1_000_000}
SEEDS = 3


def gaussian(phi=0.0, shift=0.0):
    def source(rows, rng):
        reference = autoregressive(REFERENCE_ROWS, phi, rng)
        return reference, autoregressive(rows, phi, rng) + shift, phi > 0

    return source


def adult(rows, rng):
    whole = pd.concat(pd.read_csv(data_file(f"adult_{part}.csv")) for part in ("train", "test"))
    whole = whole.sample(frac=1, random_state=rng, ignore_index=True)
    stream = whole[REFERENCE_ROWS:].sample(rows, replace=True, random_state=rng)
    return whole[:REFERENCE_ROWS], stream, False


def count(source, asked, seed):
    """Alarms, and the rows during which none was open."""
    rows = STREAM_ROWS[asked]
    reference, stream, ordered = source(rows, np.random.default_rng(seed))
    model = osdre.baseline(reference, ordered=ordered, seed=seed)
    with monitoring(model, false_alarm_rows=asked) as ingest:
        alarms = ingest(stream).alarms
    return len(alarms), rows - sum((alarm.resolved_row or rows) - alarm.row for alarm in alarms)


def measure():
    sources = {
        "Independent": gaussian(),
        "Independent, every mean off by 0.02 sd": gaussian(shift=0.02),
        "AR(1), φ = 0.9": gaussian(phi=0.9),
        "Adult, shuffled": adult,
    }
    for name, source in sources.items():
        for asked, rows in STREAM_ROWS.items():
            alarms, watched = np.transpose([count(source, asked, seed) for seed in range(SEEDS)])
            means = (
                f"{total / max(alarms.sum(), 1):,.0f}" for total in (sum(watched), SEEDS * rows)
            )
            yield name, f"{asked:,}", *means, ", ".join(map(str, alarms))


if __name__ == "__main__":
    header = ["Stream", "Asked", "Rows to an alarm", "With rows under alarm", "Alarms by seed"]
    print_table(header, measure())
