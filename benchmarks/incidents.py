"""Incidents: pages on untouched days, faults caught, and what a backtest costs.

Name some of `real`, `peers`, `generated`, `speed`, `planting` and `agreement` to run only those.
"""

import json
import logging
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import osdre
from benchmarks import faults
from benchmarks.common import cost, data_file, print_table
from benchmarks.peers import ask
from tests.planting import is_caught_in_file, trials_of
from tests.processes import OSDRE

STREAMS = {"Flights": faults.flights, "Retail": faults.retail}
DAY = 86400


def by_day(model, table, false_incident_windows=25):
    result = model.backtest(
        table, window_seconds=DAY, false_incident_windows=false_incident_windows
    )
    return {window.start_time.replace(tzinfo=None): window.incidents for window in result.windows}


def of(flags):
    return f"{sum(flags)} of {len(flags)} ({np.mean(flags):.1%})"


def real():
    for name, stream in STREAMS.items():
        traffic = stream()
        model = traffic.baseline()

        def untouched(traffic=traffic, model=model):
            for windows in 25, 100:
                found = by_day(model, traffic.table, windows)
                yield windows, of([bool(found[day]) for day in traffic.judged])

        def caught(traffic=traffic, model=model):
            for fault in traffic.faults:
                found = by_day(model, traffic.with_fault(fault))
                hits = [
                    [i for i in found[d][:3] if i.column == fault.column] for d in traffic.broken
                ]
                named = [is_in(hit[0], fault.segment) for hit in hits if hit]
                row = of([bool(hit) for hit in hits]), of(named) if fault.segment else ""
                yield f"`{fault.column}`: {fault.name}", *row

        print_table([f"{name}: windows asked for", "Untouched days that page"], untouched())
        print_table(["Fault", "Caught", "With its segment"], caught())


def is_in(incident, segment):
    return bool(incident.segment) and (incident.segment.column, incident.segment.value) == segment


class Files:
    """A stream, untouched and with each fault, where a peer can read it."""

    def __init__(self, traffic, folder):
        self.traffic, self.folder = traffic, Path(folder)
        self.tables = [traffic.table, *map(traffic.with_fault, traffic.faults)]
        self.paths = [str(self.folder / f"{i}.parquet") for i in range(len(self.tables))]
        self.columns = [name for name in traffic.table if name != traffic.time]
        for table, path in zip(self.tables, self.paths, strict=True):
            pd.DataFrame(table.to_dict("list")).to_parquet(path)  # with no dtypes of pandas 3

    def ask(self, peer, jobs):
        (self.folder / "jobs.json").write_text(json.dumps(jobs))
        return ask(peer, self.folder / "jobs.json", script=f"{peer}_days")

    def evidently(self, number, days, columns, weekly=False):
        def rows(start, length):
            ends = [start, start + pd.Timedelta(days=length)]
            return self.tables[number][self.traffic.time].searchsorted(ends).tolist()

        def before(day):
            week = rows(day - pd.Timedelta(days=7), 7)
            return week if weekly and week[1] > week[0] else [0, len(self.traffic.reference)]

        path = self.paths[number]
        return [[path, before(day), path, rows(day, 1), columns] for day in days]


def peers():
    """A peer pages if it flags any column, and catches a fault if it flags that fault's."""

    def measure(files):
        traffic, broken = files.traffic, list(enumerate(files.traffic.faults, 1))
        for weekly, name in enumerate(["Evidently, the reference", "Evidently, the week before"]):
            jobs = files.evidently(0, traffic.judged, files.columns, weekly)
            for number, fault in broken:
                jobs += files.evidently(number, traffic.broken, [fault.column], weekly)
            found = list(map(len, files.ask("evidently", jobs)["flagged"]))
            yield name, found[: len(traffic.judged)], found[len(traffic.judged) :]
        columns = [files.columns, *([fault.column] for _, fault in broken)]
        common = traffic.time, len(traffic.reference)
        jobs = [[path, *common, own] for path, own in zip(files.paths, columns, strict=True)]
        calm, *others = (list(answer.values()) for answer in files.ask("nannyml", jobs))
        pages = [sum(f"{day:%Y-%m-%d}" in days for days in calm) for day in traffic.judged]
        hits = [f"{day:%Y-%m-%d}" in days for (days,) in others for day in traffic.broken]
        yield "NannyML", pages, hits

    for name, stream in STREAMS.items():
        with tempfile.TemporaryDirectory() as folder:
            files = Files(stream(), folder)
            half = len(files.columns) / 2
            rows = (
                (peer, of([n > 0 for n in pages]), of([n >= half for n in pages]), of(hits))
                for peer, pages, hits in measure(files)
            )
            print_table([name, "Untouched days with a column", "With half", "Caught"], rows)


def generated(weeks=10):
    """Each fault lasts 12 hours, and one comes every week after the clocks have changed."""
    settings = {"window_seconds": 3600, "timezone": "Europe/Berlin"}

    def measure():
        for seed, rows in enumerate([200, 60, 1000] * 2):
            table = faults.hourly(weeks, seed, rows)
            hours = (table["at"] - table["at"][0].floor("h")) // pd.Timedelta(hours=1)
            model = osdre.baseline(table[hours < 2 * 168], time="at", by=["shop"])
            calm = model.backtest(table, **settings).windows[2 * 168 :]
            rng = np.random.default_rng(seed)
            starts = (4 + np.arange(6)) * 168 + rng.integers(140, size=6)
            for start, fault in zip(starts, faults.HOURLY_FAULTS, strict=True):
                table = fault.put(table, hours[table.index].between(start, start + 11), rng)
            windows = model.backtest(table, **settings).windows
            right = [is_one_incident(windows, start) for start in starts]
            missed = [f.name for f, ok in zip(faults.HOURLY_FAULTS, right, strict=True) if not ok]
            yield rows, of([bool(w.incidents) for w in calm]), sum(right), "; ".join(missed)

    header = ["Rows an hour", "Windows with an incident", "Of 6 faults, just right", "Others"]
    print_table(header, measure())


def is_one_incident(windows, start):
    """It opens in the fault's first window, and has ended within two of the repair."""
    held = [{incident.id for incident in w.incidents} for w in windows[start - 1 : start + 15]]
    new = set().union(*held[1:13]) - held[0]
    return len(new) == 1 and all(new <= ids for ids in held[1:13]) and not new & held[15]


def speed():
    traffic = faults.flights()
    with tempfile.TemporaryDirectory() as folder:
        traffic.baseline().save(Path(folder, "model"))
        arguments = (
            Path(folder, "model"),
            data_file("flights_2013.parquet"),
            "--window-seconds",
            DAY,
        )
        ours = cost([*OSDRE, "backtest", *arguments])
        files = Files(traffic, folder)
        theirs = files.ask("evidently", files.evidently(0, traffic.judged[:30], files.columns))
    row = (
        ours.seconds,
        ours.peak_bytes // 10**6,
        theirs["seconds"],
        theirs["seconds"] / ours.seconds,
    )
    print_table(["The year, seconds", "MB", "Evidently on 30 days, seconds", "Ratio"], [row])


def planting():
    """What planted faults add to a backtest, in CPU seconds."""
    traffic, rng = faults.flights(), np.random.default_rng(0)
    year = traffic.table
    noise = pd.DataFrame(rng.normal(size=(len(year), 90))).add_prefix("noise ")
    wide = faults.Traffic(year.join(noise), traffic.time, traffic.by, [])
    cases = [
        ("A year, daily", traffic, 365, DAY),
        ("90 days, hourly", traffic, 90, 3600),
        ("90 days, daily, 100 columns", wide, 90, DAY),
    ]

    def measure():
        for name, own, days, seconds in cases:
            model, table = own.baseline(), own.table[own.day.dt.day_of_year <= days]
            model.backtest(table[:5000], window_seconds=seconds)  # the model is loaded once
            taken = []
            for plant_faults in False, True:
                start = time.process_time()
                result = model.backtest(table, window_seconds=seconds, plant_faults=plant_faults)
                taken.append(time.process_time() - start)
            trials = sum(each.tried for each in result.sensitivity)
            yield name, *taken, taken[1] / taken[0], len(result.sensitivity), trials

    print_table(["Flights", "Plain", "With faults", "Ratio", "Faults", "Trials"], measure())


def agreement(each=12):
    """Whether trials give what a whole backtest does, with that one fault in the file."""
    traffic, rng = faults.flights(), np.random.default_rng(0)
    model, table = traffic.baseline(), traffic.table[traffic.day.dt.month <= 3]
    settings = {"window_seconds": DAY}
    plain, trials = trials_of(model, table, settings)

    def measure():
        for is_caught in True, False:
            own = [trial for trial in trials if trial.is_caught == is_caught]
            chosen = (own[i] for i in rng.choice(len(own), each, replace=False))
            found = [is_caught_in_file(x, model, table, settings, plain) for x in chosen]
            yield "Caught" if is_caught else "Missed", of([x == is_caught for x in found])

    print_table(["Trials in a quarter of flights", "The same in a whole backtest"], measure())


if __name__ == "__main__":
    logging.getLogger("osdre").setLevel(logging.ERROR)
    parts = {part.__name__: part for part in (real, peers, generated, speed, planting, agreement)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
