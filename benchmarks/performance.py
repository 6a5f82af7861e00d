"""A watched model's metrics: without labels beside NannyML, with them, and what a join costs.

Name some of `acs`, `regression`, `concept` and `join` to run only those.
"""

import logging
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import sqlalchemy as sql
from scipy.special import expit
from sklearn import metrics
from sklearn.ensemble import HistGradientBoostingRegressor

import osdre
from benchmarks.common import data_file, print_table, tilt
from benchmarks.peers import ask
from benchmarks.tilts import TILTS
from tests.postgres import running_postgres
from tests.processes import serving

REGRESSIONS = {
    "adult_train.csv": "capital_gain",
    "beijing_pm25.csv": "DEWP",
    "noaa_weather.csv": "feat_6",
    "nyc_taxi.csv": "tip",
}
ROLES = {"label": "label", "prediction": ["probability"]}


def nannyml(reference, later, *sizes):
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{i}.parquet") for i in range(2)]
        for table, file in zip((reference, later), files, strict=True):
            pq.write_table(pa.table(table.reset_index(drop=True)).replace_schema_metadata(), file)
        return ask("nannyml", *files, *sizes)


def acs(sizes=(2000, 10_000)):
    names = {"employed": "label", "predicted_probability": "probability"}
    reference, later, labels = (
        pd.read_parquet(data_file(f"acs_{part}.parquet")).rename(columns=names)
        for part in ("reference", "analysis", "analysis_labels")
    )
    codes = [name for name in reference if name.isupper() and name != "AGEP"]
    model = osdre.baseline(
        reference, ignore=["id", "year", "prediction"], categorical=codes, **ROLES
    )
    truths = {
        "accuracy": lambda y, p: metrics.accuracy_score(y, p >= 0.5),
        "f1": lambda y, p: metrics.f1_score(y, p >= 0.5),
        "roc_auc": metrics.roc_auc_score,
    }

    def measure():
        for size, theirs in zip(sizes, nannyml(reference, later, *sizes), strict=True):
            parts = [slice(i, i + size) for i in range(0, len(later) - size + 1, size)]
            found = [model.drift(later[part]).performance for part in parts]
            for name, true in truths.items():
                truth = np.array([true(labels.label[i], later.probability[i]) for i in parts])
                low, high = np.transpose([each[name].interval for each in found])
                guesses = [each[name].estimate for each in found], theirs[name][: len(truth)]
                ours, cbpe = (np.abs(guess - truth).mean() for guess in guesses)
                covered = np.mean((low <= truth) & (truth <= high))
                yield size, name, f"{ours:.5f}", f"{cbpe:.5f}", ours / cbpe, f"{covered:.0%}"

    print_table(["Rows", "Metric", "osdre", "CBPE", "Ratio", "Covered"], measure())


def regression(splits=4):
    def measure():
        for name, target in REGRESSIONS.items():
            errors = np.hstack([mae_errors(name, target, seed) for seed in range(splits)])
            ours, theirs = errors.mean(axis=1).tolist()
            yield name, target, errors.shape[1], f"{ours:.4g}", f"{theirs:.4g}", ours / theirs

    print_table(["Table", "Target", "Windows", "osdre", "DLE", "Ratio"], measure())


def mae_errors(name, target, seed, rows=500, repeats=6):
    """A third of a table trains the watched model, one is the reference, and one is tilted."""
    rng = np.random.default_rng(seed)
    table = pd.read_csv(data_file(name)).dropna(subset=target).sample(frac=1, random_state=rng)
    table = table.drop(columns=["No", "total", "pickup", "dropoff"], errors="ignore")
    x = table.drop(columns=target).select_dtypes("number")
    watched = HistGradientBoostingRegressor(random_state=0).fit(x[::3], table[target][::3])
    table = table.assign(prediction=watched.predict(x), label=table[target])
    pool, reference = table[1::3], table[2::3].drop(columns=target)
    kept = (tilt(pool, weight(pool), rng)[0] for _, _, weight in TILTS[name] * repeats)
    windows = [each.sample(rows, replace=len(each) < rows, random_state=rng) for each in kept]
    truth = np.array([(each.label - each.prediction).abs().mean() for each in windows])
    windows = [each.drop(columns=[target, "label"]) for each in windows]
    model = osdre.baseline(reference, label="label", prediction=["prediction"])
    ours = [model.drift(each).performance["mae"].estimate for each in windows]
    (theirs,) = nannyml(reference, pd.concat(windows), rows)
    return np.abs([ours, theirs["mae"]] - truth)


def classified(rows, rng, shift=0.0, first_id=0):
    """The watched model knows nothing of `c`, and is too sure of itself."""
    a, b, c = rng.normal(size=(3, rows)) + shift * np.array([[0.5], [0], [1]])
    label = rng.random(rows) < expit(2 * a - b + np.tanh(c) * b + c / 2)
    columns = {"a": a, "b": b, "c": c, "probability": expit(2.5 * a - b), "label": 1.0 * label}
    return pd.DataFrame({"id": first_id + np.arange(rows), **columns})


def concept(seeds=8, windows=10):
    shifted, flipped = [], []
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        model = osdre.baseline(classified(10_000, rng), id="id", **ROLES)
        for _ in range(windows):
            table = classified(3000, rng, shift=0.8)
            interest = table.c - table.probability.sub(0.5).abs() * 4 + rng.normal(size=len(table))
            table["label"] = table.label.where(interest > interest.quantile(0.7))
            shifted.append(model.drift(table).performance)
            table = classified(1000, rng)
            table["label"] = table.label.mask(rng.random(len(table)) < 0.1, 1 - table.label)
            flipped.append(model.drift(table).performance)

    def share(found, name, level):
        return f"{np.mean([each[name].concept_p_value < level for each in found]):.1%}"

    rows = ((name, share(shifted, name, 0.05), share(flipped, name, 0.01)) for name in shifted[0])
    print_table(["Metric", "Shift and biased labels: p < 0.05", "10% flipped: p < 0.01"], rows)


def join(waiting=1_000_000, labelled=100_000, window=1000):
    """The labels are of rows all over the stream, so that every window changes."""
    rng = np.random.default_rng(0)
    table = classified(waiting, rng)
    labels, rows = (
        table[["id", "label"]].sample(labelled, random_state=0),
        table.drop(columns="label"),
    )

    def measure(folder, stores):
        for name, store in stores.items():
            with serving("serve", "--models", folder, "--store", store) as server:
                client, seconds = osdre.Client(server.url), []
                client.put_monitor("m", "model", window_rows=window)
                for start in range(0, waiting, labelled):
                    began = time.perf_counter()
                    client.ingest("m", rows[start : start + labelled])
                    seconds.append(time.perf_counter() - began)
                began = time.perf_counter()
                assert client.send_labels("m", labels).matched == labelled
                ours, ingestion = time.perf_counter() - began, float(np.median(seconds))
            yield name, ours, ingestion, ingestion / ours, round(stored_bytes(store) / waiting)

    with tempfile.TemporaryDirectory() as folder, running_postgres() as postgres:
        osdre.baseline(classified(10_000, rng), id="id", **ROLES).save(Path(folder, "model"))
        stores = {"SQLite": f"sqlite:///{folder}/db", "PostgreSQL": postgres.new_database()}
        header = ["Store", "Join, s", "Ingestion, s", "Ratio", "Bytes a waiting row"]
        print_table(header, measure(Path(folder, "model"), stores))


def stored_bytes(store):
    """Of the whole store, as it lies after the join."""
    if store.startswith("sqlite"):
        return sum(f.stat().st_size for f in Path(store[10:]).parent.glob("db*"))
    url = sql.make_url(store).set(drivername="postgresql+psycopg")
    sizes = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
    with sql.create_engine(url).connect() as connection:
        return int(connection.scalar(sql.text(sizes)))


if __name__ == "__main__":
    logging.getLogger("osdre").setLevel(logging.ERROR)
    parts = {part.__name__: part for part in (acs, regression, concept, join)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
